# Partial pooling: each school's estimate is pulled towards the others'. Data from Rubin (1981).
description: The effect of coaching on test scores in eight schools
parameter_space:
  theta: {per: school}
prior:
  mu: Normal(0, 5)
  tau: HalfCauchy(5)
  theta: Normal(mu, tau)
sampling_model:
  estimate: Normal(theta[school], se)
data:
  school: [A, B, C, D, E, F, G, H]
  estimate: [28, 8, -3, 7, -1, 1, 18, 12]
  se: [15, 10, 16, 11, 9, 11, 10, 18]
report:
  probabilities:
    a_beats_c: theta["A"] > theta["C"]
