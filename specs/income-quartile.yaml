# Bayes' rule over a partition: exactly one of four hypotheses is true.
# The rates are those of Hoff (2009), ch. 2, from the 1996 General Social Survey.
description: The income quartile of a person who has a college degree
prior:
  quartile: {lowest: 0.25, second: 0.25, third: 0.25, highest: 0.25}
sampling_model:
  degree:
    given: quartile   # one distribution for each hypothesis
    cases:
      lowest: Bernoulli(0.11)
      second: Bernoulli(0.19)
      third: Bernoulli(0.31)
      highest: Bernoulli(0.53)
data:
  degree: 1
report:
  probabilities:
    upper_half: quartile in ["third", "highest"]
