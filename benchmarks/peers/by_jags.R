# Eight schools, not centred: 4 chains of 1,000 draws, after 1,000 of adaptation.
if (!suppressMessages(require(rjags))) quit(status = 77)
columns <- lapply(strsplit(commandArgs(TRUE), ","), as.numeric)
program <- "model {
  mu ~ dnorm(0, 1 / 25)
  tau ~ dt(0, 1 / 25, 1) T(0, )
  for (j in 1:length(y)) {
    z[j] ~ dnorm(0, 1)
    theta[j] <- mu + tau * z[j]
    y[j] ~ dnorm(theta[j], 1 / se[j]^2)
  }
}"
seeds <- lapply(1:4, function(seed) list(.RNG.name = "base::Mersenne-Twister", .RNG.seed = seed))

means <- function() {
  data <- list(y = columns[[1]], se = columns[[2]])
  model <- jags.model(textConnection(program), data, seeds, n.chains = 4, quiet = TRUE)
  draws <- jags.samples(model, c("mu", "tau", "theta"), 1000, progress.bar = "none")
  c(mean(draws$mu), mean(draws$tau))
}

answer <- means()
seconds <- median(replicate(21, sum(system.time(means())[1:2])))
cat(sprintf('{"seconds": %g, "answer": [%s]}\n', seconds, paste(answer, collapse = ", ")))
