description: Every family and combinator, with awkward names, to hold two densities against each other
parameter_space:
  θ: {per: g}
  beta: {predictors: [x, log(x)]}
  real: {lower: m}
  s: {lower: 0.2, upper: 4}
  flat: {lower: 1, upper: 3}
  scale_free: {lower: 1, upper: 3}
define:
  residual: z - m
  spread: sd(residual) + max(θ) - mean(θ)
prior:
  m: StudentT(4, 0, 2)
  s: Normal(m, 2)
  real: Laplace(0, 2)
  p: LogitNormal(0, 1)
  q: Beta(mean=p, strength=5)
  lambda: Gamma(2, scale=1)
  target: Truncated(HalfCauchy(s), upper=9)
  h: HalfStudentT(3, s)
  θ: Normal(m, s)
  beta: Logistic(0, 1)
  w: 'Dirichlet({"A": 2, "B": 3, "C": 4})'
  v: Mixture([0.3, 0.7], [InverseGamma(3, s), Uniform(0, 5)])
  flat: Flat()
  scale_free: LogFlat()
  two: Fixed(2)
  least: Pareto(shape=two, minimum=0.1)
sampling_model:
  z: Normal(θ[g] + linear(beta) + 0.1 * lag(residual, 1), spread)
  b: Bernoulli(logit=m if x > 2 else real * (m > 0))
  k: Binomial(9, q)
  k2: BetaBinomial(9, lambda, h)
  k3: Truncated(Geometric(p, start=1), lower=2, upper=8)
  k4: Mixture([p, 1 - p], [Fixed(0), NegativeBinomial(successes=h, p=q)])
  k5: Censored(Truncated(NegativeBinomial(mean=v, dispersion=flat), lower=1), right=b)
  k6: Mixture([w["A"], w["B"], w["C"]], [DiscreteUniform(0, 3), Poisson(lambda),
    Hypergeometric(population=20, successes=7, draws=6)])
  t: Censored(Weibull(shape=flat, scale=target), right=right, left=left, until=until)
  t2: Mixture([q, 1 - q], [Fixed(0), LogNormal(m, s)])
  t3:
    given: g
    cases:
      A: Exponential(mean=scale_free)
      B: Truncated(HalfNormal(h), lower=0.5, upper=7)
      C: Pareto(shape=flat, minimum=least)
  t4: Truncated(Cauchy(m, s), lower=0)
  g: Categorical(w)
  counts: Multinomial(10, w)
data:
  g: [A, B, C, A, B]
  x: [1, 2, 3, 4, 5]
  z: [0.3, -1, 2, 0.5, null]
  b: [0, 1, 1, 0, 1]
  k: [1, 5, null, 3, 9]
  k2: [0, 2, 4, 6, 8]
  k3: [2, 3, 8, 4, 2]
  k4: [0, 0, 3, 1, 7]
  k5: [1, 2, 3, 1, 1]
  k6: [0, 3, 5, 9, 1]
  t: [1, 2, 3, 0.5, 1.5]
  right: [0, 1, 0, 0, 0]
  left: [0, 0, 1, 0, 0]
  until: [null, null, null, 2, null]
  t2: [0, 1.5, 2, 0, 0.2]
  t3: [1, 2, 3, 4, 5]
  t4: [1, 2, 3, 4, 5]
  counts: [2, 3, 5]
report:
  predict:
    pick: Categorical(w)
    next: Mixture([p, 1 - p], [Truncated(Poisson(lambda), lower=1), Geometric(q, start=1)])
    kept: Binomial(next, logit=m)
  probabilities:
    is_b: {event: pick == "B", given: kept > 0}
