# Record pamr's class thresholds, heterogeneity, gene lists and survival functions, with the
# survival package's statistics, in pamr_options.json.gz.
#
# From the repository root, after make.R, whose data sets and folds it uses:
#
#   Rscript tests/reference/make_pamr.R srbct.csv tests/reference
#
# The conventions are those of make.R. pamr's survival classes run from the earliest events to the
# latest, and are recorded in that order.

packages <- c("pamr", "survival")
suppressMessages(for (name in packages) library(name, character.only = TRUE))
arguments <- commandArgs(trailingOnly = TRUE)

quietly <- function(expression) {
  capture.output(value <- expression)
  value
}

read_set <- function(name) {
  recorded <- jsonlite::fromJSON(gzfile(file.path(arguments[2], paste0(name, ".json.gz"))))
  set <- recorded$data
  if (is.null(set)) {
    table <- unname(as.matrix(read.csv(arguments[1], header = FALSE)))
    train <- table[, 1] == 0
    set <- list(X = table[train, -(1:2)], y = table[train, 2], X_test = table[!train, -(1:2)])
  }
  list(
    data = list(x = t(set$X), y = factor(set$y), geneid = seq_len(ncol(set$X)) - 1),
    x_test = t(set$X_test), folds = unname(split(seq_along(set$y), recorded$folds))
  )
}

record_path <- function(set, data, ...) {
  fit <- quietly(pamr.train(data, ...))
  cv <- quietly(pamr.cv(fit, data, folds = set$folds))
  cells <- lapply(c(3, 11, 21), function(index) {
    ask <- function(type) pamr.predict(fit, set$x_test, fit$threshold[index], type)
    list(
      index = index - 1, held_out = cv$prob[, , index], proba = ask("posterior"),
      support = I(ask("nonzero") - 1)
    )
  })
  list(
    thresholds = fit$threshold, n_genes = fit$nonzero, errors = round(cv$error * ncol(data$x)),
    cells = cells
  )
}

# pamr.adaptthresh repeats the call that made the fit, so that call holds the data themselves.
record_adaptive <- function(set) {
  fit <- quietly(do.call("pamr.train", list(set$data)))
  search <- quietly(pamr.adaptthresh(fit, full.out = TRUE))
  list(
    scales = unname(search$scales), areas = search$rocs, best = unname(search$opt.scale),
    genes_at_last_threshold = tail(fit$nonzero, 1)
  )
}

record_list <- function(set, ...) {
  fit <- quietly(pamr.train(set$data, ...))
  table <- quietly(pamr.listgenes(fit, set$data, fit$threshold[16]))
  table <- unname(apply(table, 2, as.numeric))
  list(threshold = fit$threshold[16], genes = table[, 1], scores = table[, -1])
}

# Whole-number times give ties, among events and between events and censored times.
record_survival <- function(set) {
  x <- set$data$x
  risk <- round(colMeans(x[1:5, ]), 1)
  death <- ceiling(rexp(ncol(x), exp(as.integer(set$data$y)) / 150))
  end <- ceiling(runif(ncol(x), 0, 60))
  time <- pmin(death, end)
  event <- as.integer(death <= end)
  index <- concordance(Surv(time, event) ~ risk, reverse = TRUE)
  list(
    time = time, event = event, death = death, risk = risk,
    concordance = unname(index$concordance), standard_error = sqrt(c(index$var)),
    log_rank = survdiff(Surv(time, event) ~ set$data$y)$chisq,
    groups = sapply(c("2", "3"), simplify = FALSE, function(count) {
      K <- as.integer(count)
      classes <- pamr.surv.to.class2(time, event, n.class = K)
      path <- function(time, event) {
        data <- list(x = x, survival.time = time, censoring.status = event)
        record_path(set, data, ngroup.survival = K)
      }
      list(
        cutoffs = I(unname(classes$cutoffs)), membership = unname(classes$prob),
        censored = path(time, event), uncensored = path(death, rep(1, ncol(x)))
      )
    })
  )
}

record <- function(name) {
  set <- read_set(name)
  scale <- c(1.6, 0.7, 1.2, 1)[seq_len(nlevels(set$data$y))]
  list(
    scale = scale,
    scaled = record_path(set, set$data, threshold.scale = scale),
    hetero = record_path(set, set$data, hetero = "1"),
    adaptive = record_adaptive(set),
    listed = record_list(set),
    listed_scaled = record_list(set, threshold.scale = scale),
    survival = if (name %in% c("two_wide", "three_wide")) record_survival(set)
  )
}

set.seed(2003)
output <- sapply(c("two_wide", "three_wide", "three_tall", "srbct"), record, simplify = FALSE)
output$versions <- sapply(packages, function(name) format(packageVersion(name)), simplify = FALSE)
file <- gzfile(file.path(arguments[2], "pamr_options.json.gz"), "w", compression = 9)
writeLines(jsonlite::toJSON(output, digits = I(13), auto_unbox = TRUE, null = "null"), file)
close(file)
