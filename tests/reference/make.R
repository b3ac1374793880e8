# Record what pamr, rda, sda and MASS compute, as one .json.gz for each data set.
#
# From the repository root:
#
#   PYTHONPATH=tests python -c "import reference; reference.export_srbct('srbct.csv')"
#   Rscript tests/reference/make.R srbct.csv tests/reference
#
# In the outputs, indices and class codes start at 0, samples are rows of probabilities, and classes
# are rows of per-gene tables. Per-gene values cover the genes listed in `genes`.

packages <- c("pamr", "rda", "sda", "MASS")
suppressMessages(for (name in packages) library(name, character.only = TRUE))
arguments <- commandArgs(trailingOnly = TRUE)

quietly <- function(expression) {
  capture.output(value <- expression)
  value
}

softmax <- function(scores) {
  weights <- exp(scores - apply(scores, 1, max))
  unname(weights / rowSums(weights))
}

# Genes in correlated blocks, with unequal means and deviations. Each class shifts its own genes.
simulate <- function(sizes, p, effect, n_test = 12) {
  K <- length(sizes)
  y <- sample(rep(seq_len(K), sizes))
  y_test <- rep_len(seq_len(K), n_test)
  n <- length(y) + n_test
  shifts <- matrix(0, K, p)
  for (k in seq_len(K)) shifts[k, sample(p, p / 20)] <- effect * sample(c(-1, 1), p / 20, TRUE)
  factors <- matrix(rnorm(n * 10), n)[, rep_len(1:10, p)]
  z <- 0.6 * factors + 0.8 * matrix(rnorm(n * p), n) + shifts[c(y, y_test), ]
  x <- round(t(t(z) * exp(rnorm(p, -0.3, 0.4)) + rnorm(p, 6)), 2)
  list(x = x[seq_along(y), ], y = y, x_test = x[-seq_along(y), ], y_test = y_test)
}

read_srbct <- function(path) {
  table <- unname(as.matrix(read.csv(path, header = FALSE)))
  train <- table[, 1] == 0
  x <- table[, -(1:2)]
  y <- table[, 2] + 1
  list(x = x[train, ], y = y[train], x_test = x[!train, ], y_test = y[!train])
}

record_pam <- function(set, ...) {
  data <- list(x = t(set$x), y = factor(set$y))
  fit <- quietly(pamr.train(data, ...))
  # pamr.cv takes the priors from the fit, but the offset and the sign only from its own arguments.
  cv <- quietly(pamr.cv(fit, data, folds = set$folds, ...))
  cells <- lapply(c(3, 11, 21), function(index) {
    ask <- function(type) pamr.predict(fit, t(set$x_test), fit$threshold[index], type)
    list(
      index = index - 1,
      held_out = cv$prob[, , index],
      proba = ask("posterior"),
      support = I(ask("nonzero") - 1),
      centroids = if (index == 11) t(ask("centroid")[set$genes, ])
    )
  })
  list(
    thresholds = fit$threshold, n_genes = fit$nonzero, errors = round(cv$error * nrow(set$x)),
    cells = cells
  )
}

record_rda <- function(set, ...) {
  fit <- quietly(rda(t(set$x), set$y, xnew = t(set$x_test), genelist = TRUE, ...))
  cv <- quietly(rda.cv(fit, t(set$x), set$y, folds = set$folds))
  cells <- lapply(list(c(1, 3), c(3, 1), c(5, 3), c(10, 10)), function(index) {
    list(
      index = index - 1,
      proba = softmax(fit$posterior[index[1], index[2], , ]), # `posterior` holds scores
      support = I(which(fit$gene.list[index[1], index[2], ] == 1) - 1)
    )
  })
  list(
    alphas = fit$alpha, thresholds = fit$delta, n_genes = fit$ngene, errors = cv$cv.err,
    mean_fold_genes = cv$ngene, cells = cells
  )
}

# predict.sda rounds its probabilities, so they are computed from the coefficients.
refit_sda <- function(set, genes, ...) {
  fit <- sda(set$x[, genes, drop = FALSE], factor(set$y), verbose = FALSE, ...)
  scores <- t(fit$beta %*% t(set$x_test[, genes, drop = FALSE]) + fit$alpha)
  list(n_genes = length(genes), intensities = unname(fit$regularization), proba = softmax(scores))
}

record_sda <- function(set, ...) {
  p <- ncol(set$x)
  rank_by <- function(score) {
    # Below 200 genes fdrtool warns that there are few.
    table <- suppressWarnings(sda.ranking(
      set$x, factor(set$y), ranking.score = score, verbose = FALSE, ...
    ))
    unclass(table)
  }
  in_gene_order <- function(table) table[order(table[, "idx"])[set$genes], ]
  rankings <- sapply(c("entropy", "avg", "max"), simplify = FALSE, function(score) {
    table <- rank_by(score)
    counts <- c(
      hc = which.max(table[seq_len(p %/% 10), "HC"]),
      # Only the run at the top: with three classes the lowest scores can have a small lfdr too.
      fndr = max(1, which(table[, "lfdr"] >= 0.8)[1] - 1),
      count = 15
    )
    genes <- in_gene_order(table)
    list(
      scores = genes[, "score"], lfdr = genes[, "lfdr"], hc = genes[, "HC"],
      n_small_lfdr = sum(table[, "lfdr"] < 0.8), top = table[seq_len(max(counts)), "idx"] - 1,
      refits = lapply(counts, function(count) refit_sda(set, table[seq_len(count), "idx"], ...))
    )
  })
  list(
    cat_scores = t(in_gene_order(rank_by("entropy"))[, 2 + seq_len(max(set$y))]),
    all_genes = refit_sda(set, seq_len(p), ...),
    rankings = rankings
  )
}

record_lda <- function(set, ...) {
  # With more genes than samples lda warns that they are collinear.
  result <- predict(suppressWarnings(lda(set$x, set$y, ...)), set$x_test)
  list(labels = as.integer(result$class) - 1, proba = result$posterior)
}

record <- function(name, set, store_data = TRUE) {
  K <- max(set$y)
  fold <- integer(length(set$y))
  fold[order(set$y, runif(length(set$y)))] <- rep_len(1:5, length(set$y))
  set$folds <- unname(split(seq_along(fold), fold))
  set$genes <- seq(1, ncol(set$x), by = ceiling(ncol(set$x) / 200))
  priors <- seq_len(K) / sum(seq_len(K))
  output <- list(
    versions = sapply(packages, function(name) format(packageVersion(name)), simplify = FALSE),
    data = if (store_data) {
      list(X = set$x, y = set$y - 1, X_test = set$x_test, y_test = set$y_test - 1)
    },
    folds = fold - 1, genes = set$genes - 1, priors = priors,
    pam = list(
      default = record_pam(set),
      priors = record_pam(set, prior = priors),
      offset = record_pam(set, offset.percent = 10),
      positive = record_pam(set, sign.contrast = "positive"),
      negative = record_pam(set, sign.contrast = "negative")
    ),
    scrda = list(
      covariance = record_rda(set, regularization = "S"),
      correlation = record_rda(set, regularization = "R"),
      priors = record_rda(set, regularization = "S", prior = priors)
    ),
    sda = list(
      full = record_sda(set),
      diagonal = record_sda(set, diagonal = TRUE),
      supplied = record_sda(set, lambda = 0.4, lambda.var = 0.2, lambda.freqs = 0)
    ),
    lda = list(default = record_lda(set), priors = record_lda(set, prior = priors))
  )
  file <- gzfile(file.path(arguments[2], paste0(name, ".json.gz")), "w", compression = 9)
  writeLines(jsonlite::toJSON(output, digits = I(13), auto_unbox = TRUE, null = "null"), file)
  close(file)
}

set.seed(2009)
record("two_wide", simulate(c(29, 11), p = 300, effect = 1.2))
record("three_wide", simulate(c(17, 9, 13), p = 300, effect = 1.3))
record("three_tall", simulate(c(70, 35, 50), p = 120, effect = 0.8))
record("srbct", read_srbct(arguments[1]), store_data = FALSE)
