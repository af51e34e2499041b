# A bottle cap lands upright in 9 tosses of 10. How often would it in the long run?
description: The chance that a bottle cap lands upright
prior:
  pi: Beta(1, 1)   # every chance from 0 to 1 is as likely
sampling_model:
  upright: Bernoulli(pi)   # a list in `data` gives one observation for each entry
data:
  upright: [1, 1, 1, 0, 1, 1, 1, 1, 1, 1]
report:
  probabilities:
    favours_upright: pi > 0.5
  predict:
    next_toss: Bernoulli(pi)
