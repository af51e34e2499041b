# Does the new page sell better than the old one, and by how much? The counts are made up.
description: An A/B test of two checkout pages
define:
  lift: rate_new - rate_old   # built from parameters, so it is summarised like one
prior:
  rate_old: Beta(1, 1)
  rate_new: Beta(1, 1)
sampling_model:
  orders_old: Binomial(visits_old, rate_old)
  orders_new: Binomial(visits_new, rate_new)
data: {visits_old: 2400, orders_old: 118, visits_new: 2350, orders_new: 149}
report:
  probabilities:
    better: lift > 0
    better_by_a_point: lift > 0.01
