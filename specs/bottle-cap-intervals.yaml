# The credible interval beside three confidence intervals, for 9 upright tosses in 10.
# The Wald interval runs past 1; the bootstrap's is [0.7, 1].
description: Credible and confidence intervals for a bottle cap
prior:
  pi: Beta(1, 1)
sampling_model:
  upright: Binomial(10, pi)
data:
  upright: 9
report:
  frequentist: {test: {pi: 0.5}}   # also the p-value for a fair cap
  curves: true                     # prior, likelihood and posterior, ready to plot
