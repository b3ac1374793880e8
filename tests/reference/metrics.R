# Prints the numbers that tests/test_metrics.py compares with. Usage: Rscript metrics.R
i <- 0:299
truth <- as.integer(i %% 3 == 0)
score <- round(truth + 1.5 * sin(i * 12.9898) + cos(i * 78.233), 1)
called <- as.integer(score > 0.5)
rate <- function(hits) c(mean(hits), binom.test(sum(hits), length(hits))$conf.int)
curve <- pROC::roc(truth, score, direction = "<", quiet = TRUE)
print(rbind(
  sensitivity = rate(called[truth == 1] == 1), specificity = rate(called[truth == 0] == 0),
  ppv = rate(truth[called == 1] == 1), npv = rate(truth[called == 0] == 0),
  auc = as.numeric(pROC::ci.auc(curve))[c(2, 1, 3)]
), digits = 10)
