# The mean and spread of some measurements.
description: Are the bags filled to 500 g?

prior:
  mu: Normal(500, 20)     # the mean, give or take 20 g
  sigma: HalfNormal(10)   # the spread between bags, probably under 20 g

sampling_model:
  weight: Normal(mu, sigma)   # one term for each value

# Made-up values. For a file with a `weight` column, write: data: bags.csv
data:
  weight: [498.2, 503.1, 495.7, 499.4, 501.8, 496.3, 497.9, 500.6]

report:
  probabilities:
    underfilled: mu < 500
