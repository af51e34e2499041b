# Units that were still running when the test stopped are suspensions: their life is only known
# to be longer. The hours are made up.
description: Bearing life, and the age by which a tenth have failed
define:
  b10: life * (-log(0.9)) ** (1 / shape)
prior:
  shape: LogNormal(0.5, 0.5)
  life: LogNormal(7, 1)
sampling_model:
  hours: Censored(Weibull(shape=shape, scale=life), right=suspended)
data:
  hours: [410, 655, 790, 880, 1020, 1150, 1200, 1200, 1200, 1200]
  suspended: [0, 0, 0, 0, 0, 0, 1, 1, 1, 1]
report:
  probabilities:
    wears_out: shape > 1
    meets_rating: b10 > 300
