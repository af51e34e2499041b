# The test itself was checked on only a few samples, and that doubt carries into the prevalence.
description: Prevalence, from a test that is sometimes wrong
prior:
  prevalence: Beta(1, 1)
  sensitivity: Beta(1, 1)
  specificity: Beta(1, 1)
sampling_model:
  positive: Binomial(1200, prevalence * sensitivity + (1 - prevalence) * (1 - specificity))
  caught: Binomial(90, sensitivity)      # of 90 known cases
  cleared: Binomial(300, specificity)    # of 300 known to be healthy
data: {positive: 78, caught: 81, cleared: 294}
report:
  probabilities:
    over_3_percent: prevalence > 0.03
