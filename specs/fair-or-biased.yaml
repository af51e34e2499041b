# One coin in ten from this bag is weighted. Posterior odds are prior odds times the Bayes factor.
description: A fair coin against a biased one, after 8 heads in 10 flips
prior:
  coin: {fair: 0.9, biased: 0.1}
  theta:
    given: coin
    cases:
      fair: Fixed(0.5)
      biased: Fixed(0.75)   # try Beta(1, 1) for a bias of unknown size
sampling_model:
  heads: Binomial(10, theta)
data:
  heads: 8
report:
  probabilities:
    is_biased: coin == "biased"
