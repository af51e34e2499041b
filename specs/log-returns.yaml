# Heavy tails have no conjugate prior, so the grid solver takes over by itself.
description: Location and scale of daily log returns (simulated)
prior:
  location: Normal(0, 0.01)
  scale: HalfCauchy(0.01)
sampling_model:
  log_return: Cauchy(location, scale)
data: data/log-returns.csv   # its header is "Log Return": case and spaces do not matter
report:
  probabilities:
    drifts_up: location > 0
