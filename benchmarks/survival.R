# pamr's survival analysis and glmnet's Cox model on the folds that survival.py wrote:
# Rscript survival.R FOLDER
#
# FOLDER holds job.json and x.bin (float64, one sample after another), and receives result.json.

folder <- commandArgs(trailingOnly = TRUE)[1]
job <- jsonlite::read_json(
  file.path(folder, "job.json"),
  simplifyVector = TRUE, simplifyDataFrame = FALSE, simplifyMatrix = FALSE
)
suppressMessages(for (name in c("pamr", "glmnet", "survival")) library(name, character.only = TRUE))
n <- length(job$time)
x <- matrix(readBin(file.path(folder, "x.bin"), "double", n * job$p), nrow = job$p)

# Neither package takes missing values, so they become the training samples' means, as ours do.
filled <- function(train) ifelse(is.na(x), rowMeans(x[, train], na.rm = TRUE), x)

tune_pamr <- function(x, train) {
  data <- list(x = x[, train], survival.time = job$time[train], censoring.status = job$event[train])
  fit <- pamr.train(data)
  list(fit = fit, cv = pamr.cv(fit, data))
}

# pamr leaves the threshold to the user. This takes the largest of those with the least error that
# keep a gene.
pamr_risk <- function(x, train, test) {
  tuned <- tune_pamr(x, train)
  error <- ifelse(tuned$fit$nonzero > 0, tuned$cv$error, Inf)
  best <- max(which(error == min(error)))
  proba <- pamr.predict(tuned$fit, x[, test], tuned$fit$threshold[best], "posterior")
  list(risk = log(proba[, 1]) - log(proba[, 2]), n_genes = tuned$fit$nonzero[best])
}

glmnet_risk <- function(x, train, test) {
  y <- Surv(job$time[train], job$event[train])
  fit <- cv.glmnet(t(x[, train]), y, family = "cox", alpha = 0.5, nfolds = 5)
  risk <- predict(fit, t(x[, test]), s = "lambda.min")
  list(risk = c(risk), n_genes = sum(coef(fit, s = "lambda.min") != 0))
}

# Centring each gene removes most of the effect of pamr's divisor on censored samples.
methods <- list(
  pamr = pamr_risk,
  "pamr, centred" = function(x, train, test) pamr_risk(x - rowMeans(x[, train]), train, test),
  glmnet = glmnet_risk
)

sink(nullfile())
set.seed(0)
whole <- filled(seq_len(n))
seconds <- min(replicate(3, sum(system.time(tune_pamr(whole, seq_len(n)))[1:2])))
held_out <- lapply(methods, function(method) {
  lapply(job$tests, function(test) {
    train <- setdiff(seq_len(n), test)
    suppressWarnings(method(filled(train), train, test))
  })
})
sink()
result <- list(seconds = seconds, held_out = held_out)
jsonlite::write_json(result, file.path(folder, "result.json"), digits = I(17), auto_unbox = TRUE)
