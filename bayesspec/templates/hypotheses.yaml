# Rival hypotheses, with their probabilities and Bayes factors.
description: Is the taster guessing?

prior:
  H: {guessing: 0.5, skilled: 0.5}   # a table of probabilities that sum to 1
  theta:                             # the chance of a right answer, under each hypothesis
    given: H
    cases:
      guessing: Fixed(0.5)
      skilled: Uniform(0.5, 1)

sampling_model:
  right: Binomial(cups, theta)

# Made-up values.
data: {cups: 12, right: 10}
