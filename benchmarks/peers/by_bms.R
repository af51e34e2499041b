# Inclusion probabilities over every subset, with g equal to the number of rows.
if (!suppressMessages(require(BMS))) quit(status = 77)
rows <- read.csv(commandArgs(TRUE))
used <- system.time(
  fit <- bms(rows, mcmc = "enumerate", g = "UIP", mprior = "uniform", nmodel = 10, user.int = FALSE)
)
inclusion <- coef(fit, order.by.pip = FALSE)[, "PIP"]
cat(sprintf('{"seconds": %g, "answer": [%s]}\n', sum(used[1:2]), paste(inclusion, collapse = ", ")))
