# Which page to ship. A loss is the conversion rate given up by not shipping the best one.
description: A three-arm test with a decision
parameter_space:
  rate: {per: page}
define:
  best: argmax(rate)
prior:
  rate: Beta(2, 38)
sampling_model:
  orders: Binomial(visits, rate[page])
data:
  page: [current, short, video]
  visits: [3000, 2950, 3020]
  orders: [147, 171, 160]
report:
  decisions:
    ship:
      losses:
        current: max(rate) - rate["current"]
        short: max(rate) - rate["short"] + 0.002   # a change costs 0.2 points
        video: max(rate) - rate["video"] + 0.002
