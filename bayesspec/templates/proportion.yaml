# One proportion, from a count of successes.
description: What share of parts is faulty?

# What you believed before the data. `bayesspec families` lists the distributions.
prior:
  theta: Beta(mean=0.1, strength=10)   # about 10%, held as firmly as 10 inspected parts

# How the data comes about, given the parameters.
sampling_model:
  faulty: Binomial(inspected, theta)

# Made-up values. A path to a CSV file with these columns works too.
data:
  inspected: 40
  faulty: 3

report:
  probabilities:
    under_a_tenth: theta < 0.10
  predict:
    next_20: Binomial(20, theta)

# Would another prior change the answer? This varies each of its numbers in turn.
sensitivity: auto
