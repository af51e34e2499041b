# How common is an infection, after 20 people in a town all test negative?
# The setting and numbers follow Hoff (2009), A First Course in Bayesian Statistical Methods, ch. 1.
description: Prevalence of a rare infection after 20 negative tests

# Both spaces are optional. They say what the data and the parameter can be.
sample_space:
  y: {type: integer, lower: 0, upper: n}
parameter_space:
  theta: {lower: 0, upper: 1}

# Named numbers can be varied below, or changed with --set w=5.
define:
  theta0: 2 / 22   # the prior mean, from similar towns
  w: 22            # the prior counts for as much as this many people

prior:
  theta: Beta(mean=theta0, strength=w)   # the same as Beta(2, 20)
sampling_model:
  y: Binomial(n, theta)
data:
  n: 20
  y: 0

report:
  probabilities:
    low: theta < 0.10
    as_elsewhere: 0.05 < theta < 0.20

# What would someone with another prior conclude? One record for each pair of values.
sensitivity:
  surface:
    vary:
      theta0: {from: 0.02, to: 0.5, steps: 13}
      w: [1, 5, 10, 15, 22, 30]
    track: [posterior.theta.mean, probabilities.low.posterior]
