# Run an R package on the data that peers.py wrote: Rscript peers.R FOLDER
#
# FOLDER holds job.json and x.bin (float64, one sample after another), and receives result.json.
# Class codes, fold numbers and indices start at 1.

folder <- commandArgs(trailingOnly = TRUE)[1]
job <- jsonlite::read_json(
  file.path(folder, "job.json"),
  simplifyVector = TRUE, simplifyDataFrame = FALSE, simplifyMatrix = FALSE
)
suppressMessages(library(job$package, character.only = TRUE))

# Each package gets the layout that it asks for before the clock starts.
y <- job$y
x <- matrix(readBin(file.path(folder, "x.bin"), "double", length(y) * job$p), nrow = job$p)
if (job$package %in% c("sda", "glmnet")) x <- t(x)
folds <- if (length(job$folds)) unname(split(seq_along(y), job$folds))

elastic_net <- function(x, y, ...) {
  family <- if (length(unique(y)) == 2) "binomial" else "multinomial"
  cv.glmnet(x, factor(y), family = family, alpha = 0.5, ...)
}

# A gene counts once, however many classes use it.
count_genes <- function(fit) {
  length(unique(unlist(predict(fit, type = "nonzero", s = "lambda.min"))))
}

methods <- list(
  pamr = function() {
    data <- list(x = x, y = factor(y))
    fit <- pamr.train(data)
    cv <- pamr.cv(fit, data, folds = folds)
    list(thresholds = fit$threshold, errors = round(cv$error * length(y)), n_genes = fit$nonzero)
  },
  rda = function() {
    fit <- rda(x, y, regularization = job$regularization)
    cv <- rda.cv(fit, x, y, folds = folds)
    list(alphas = fit$alpha, thresholds = fit$delta, errors = cv$cv.err, n_genes = fit$ngene)
  },
  sda = function() {
    ranking <- sda.ranking(x, factor(y), verbose = FALSE)
    count <- which.max(ranking[seq_len(max(1, job$p %/% 10)), "HC"])
    genes <- ranking[seq_len(count), "idx"]
    sda(x[, genes, drop = FALSE], factor(y), verbose = FALSE)
    list(n_genes = unname(count), genes = I(sort(genes) - 1))
  },
  glmnet = function() list(n_genes = count_genes(elastic_net(x, y, foldid = job$folds)))
)

best_time <- function(method) {
  seconds <- Inf
  for (run in seq_len(job$repeats)) {
    gc()
    start <- Sys.time()
    result <- method()
    seconds <- min(seconds, as.numeric(Sys.time() - start, units = "secs"))
  }
  c(list(seconds = seconds, version = format(packageVersion(job$package))), result)
}

hold_out <- function(split) {
  set.seed(job$seed)
  # Stratified, as ours are: glmnet stops if a fold leaves it one sample of a class.
  folds <- rank(y[split$train], ties.method = "random") %% 5 + 1
  fit <- elastic_net(x[split$train, ], y[split$train], foldid = folds)
  response <- predict(fit, x[split$test, , drop = FALSE], type = "response", s = "lambda.min")
  seen <- sort(unique(y[split$train]))
  proba <- matrix(0, length(split$test), max(y))
  proba[, seen] <- if (length(seen) == 2) c(1 - response, response) else response
  list(proba = proba, n_genes = count_genes(fit))
}

# What evaluate does: in each outer fold, tune by 10-fold CV and call the held-out samples.
nested_pamr <- function() {
  wrong <- sapply(job$outer, function(test) {
    data <- list(x = x[, -test], y = factor(y[-test]))
    fit <- pamr.train(data)
    cv <- pamr.cv(fit, data, nfold = 10)
    usable <- which(fit$nonzero > 0)
    threshold <- max(cv$threshold[usable][cv$error[usable] == min(cv$error[usable])])
    sum(as.character(pamr.predict(fit, x[, test, drop = FALSE], threshold)) != y[test])
  })
  list(error = sum(wrong) / length(unlist(job$outer)))
}

sink(nullfile())
method <- if (is.null(job$outer)) methods[[job$package]] else nested_pamr
result <- if (is.null(job$splits)) best_time(method) else lapply(job$splits, hold_out)
sink()
jsonlite::write_json(result, file.path(folder, "result.json"), digits = I(17), auto_unbox = TRUE)
