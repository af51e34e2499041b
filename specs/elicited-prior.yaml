# "About 0.10, and between 0.05 and 0.20 with probability 2/3." Elicit finds the beta
# distribution that says so, and the result shows which one it is.
description: A prior from an expert's words
prior:
  theta: Elicit(Beta, mean=0.10, between=[0.05, 0.20], mass=2/3)
sampling_model:
  infected: Binomial(20, theta)
data:
  infected: 0
report:
  probabilities:
    in_range: 0.05 < theta < 0.20
