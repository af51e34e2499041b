# Tag 40 fish, come back, and count the tags in a catch of 35. The parameter is a whole number.
description: The number of fish in a pond
prior:
  fish: DiscreteUniform(66, 600)
sampling_model:
  tagged: Hypergeometric(population=fish, successes=40, draws=35)
data:
  tagged: 9
report:
  probabilities:
    over_200: fish > 200
