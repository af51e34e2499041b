# Each visit's posterior is the next visit's prior. `updates` shows the whole path.
description: An opinion of a restaurant, visit by visit
prior:
  good_meal: Beta(2, 2)
sampling_model:
  enjoyed: Bernoulli(good_meal)
data:
  enjoyed: [yes, yes, no, yes, yes, yes, no, yes]
report:
  updates: row
  probabilities:
    usually_good: good_meal > 0.5
