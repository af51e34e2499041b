# Two proportions and their difference: an A/B test.
description: Does B convert better than A?

prior:
  rate_a: Beta(1, 1)   # every rate from 0 to 1 is as likely
  rate_b: Beta(1, 1)

# A definition that is built from parameters is summarised like one.
define:
  lift: rate_b - rate_a

sampling_model:
  orders_a: Binomial(visits_a, rate_a)
  orders_b: Binomial(visits_b, rate_b)

# Made-up values.
data: {visits_a: 1000, orders_a: 48, visits_b: 1000, orders_b: 63}

report:
  probabilities:
    b_is_better: lift > 0
