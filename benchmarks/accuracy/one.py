"""Models with one parameter."""

import numpy as np
from scipy import special, stats

from benchmarks.accuracy import parts, quadrature
from benchmarks.accuracy.parts import Model, by_quadrature, count, pick, spread
from benchmarks.accuracy.quadrature import Reference


def _located(rng, family, y, sd, prior):
    prior.axis.cut(y).cut(np.median(y) + sd * np.array([-30, -5, 5, 30]))
    return by_quadrature(
        {"mu": prior},
        {"y": f"{family}mu, {sd})"},
        {"y": y},
        lambda mu: sum(parts.log_pdf(family, v, mu, sd) for v in y),
        parts.squashed("mu", float(np.median(y)), sd * spread(rng, 3, 10)),
    )


def location(rng, unit):
    """Any error law, kinked ones too, up to 10,000 sds from zero."""
    family, centre = pick(rng, parts.LOCATION_SCALE), unit * pick(rng, [0, -30, 1e4])
    y = centre + unit * parts.noise(rng, family, count(rng, 3, 60))
    families = [f for f in parts.LOCATION_SCALE if not f == family == "Normal("]
    prior = parts.on_line(rng, centre + unit, unit * spread(rng, 0.5, 100), families)
    return _located(rng, family, y, unit, prior)


def conflict(rng, unit):
    """The data lie 5 to 60 prior sds away."""
    family = pick(rng, ["StudentT(4, ", "Cauchy(", "Logistic("])
    y = unit * (spread(rng, 5, 60) + parts.noise(rng, family, count(rng, 2, 10)))
    return _located(rng, family, y, unit, parts.on_line(rng, 0.0, unit, parts.LOCATION_SCALE))


def clusters(rng, unit):
    gap = spread(rng, 10, 1e4)
    y = unit * (np.repeat([0, gap], rng.integers(2, 4)))
    y = y + unit * rng.normal(size=len(y))
    prior = parts.normal(0.0, 2 * gap * unit)
    prior.axis.cut(y[[0, -1], None] + unit * np.outer([-1, 1], 4.0 ** np.arange(7)).ravel())
    return _located(rng, "Cauchy(", y, unit, prior)


def frequency(rng, unit):
    """A sine wave seen at random times: hundreds of peaks, of which few hold mass."""
    t = np.sort(rng.uniform(0, spread(rng, 5, 1000), count(rng, 3, 40))) * unit
    y = np.sin(rng.uniform(1, 4) * t / unit) + 0.3 * rng.normal(size=len(t))
    axis = quadrature.within(0, 5 / unit).cut(np.linspace(0, 5 / unit, 12_000))
    return by_quadrature(
        {"w": parts.Prior(f"Uniform(0, {5 / unit})", stats.uniform(0, 5 / unit), axis)},
        {"y": "Normal(sin(w * t), 0.3)"},
        {"y": y, "t": t},
        lambda w: stats.norm.logpdf(y, np.sin(w[:, None] * t), 0.3).sum(axis=1),
        parts.squashed("w", 2.5 / unit, 1 / unit),
    )


def overdispersed(rng, unit):
    k, mean = rng.uniform(0.5, 8), spread(rng, 1, 1e4)
    y = rng.negative_binomial(k, k / (k + mean), count(rng, 8, 200))
    return by_quadrature(
        {"rate": parts.positive(rng, mean * unit)},
        {"y": f"NegativeBinomial(mean=rate / {unit}, dispersion={k})"},
        {"y": y},
        lambda r: stats.nbinom.logpmf(y, k, k / (k + r[:, None] / unit)).sum(axis=1),
        parts.logarithm("rate"),
    )


def censored(rng, unit):
    shape = rng.uniform(1, 4)
    life = unit * rng.weibull(shape, count(rng, 12, 80))
    end = np.quantile(life, rng.uniform(0.5, 0.9))
    failed = life[life <= end]

    def log_likelihood(scale):
        seen = stats.weibull_min.logpdf(failed, shape, scale=scale[:, None]).sum(axis=1)
        return seen + (life > end).sum() * stats.weibull_min.logsf(end, shape, scale=scale)

    return by_quadrature(
        {"scale": parts.positive(rng, unit)},
        {"y": f"Censored(Weibull(shape={shape}, scale=scale), right=running)"},
        {"y": np.minimum(life, end), "running": (life > end).astype(int)},
        log_likelihood,
        parts.logarithm("scale"),
    )


def truncated(rng, unit):
    cut = rng.uniform(-1, 3)
    y = unit * stats.truncnorm.rvs(cut, np.inf, size=count(rng, 3, 50), random_state=rng)

    def log_likelihood(mu):
        seen = stats.norm.logpdf(y, mu[:, None], unit).sum(axis=1)
        return seen - len(y) * stats.norm.logsf(cut * unit, mu, unit)

    return by_quadrature(
        {"mu": parts.normal(0.0, unit * spread(rng, 1, 20))},
        {"y": f"Truncated(Normal(mu, {unit}), lower={cut * unit})"},
        {"y": y},
        log_likelihood,
        parts.squashed("mu", 0.0, 5 * unit),
    )


def wall(rng, unit):
    """The largest observation bounds the parameter."""
    y = unit * rng.random(count(rng, 5, 500))
    prior = parts.positive(rng, unit)
    return by_quadrature(
        {"top": parts.Prior(prior.text, prior.law, quadrature.above(y.max(), unit, 45))},
        {"y": "Uniform(0, top)"},
        {"y": y},
        lambda top: -len(y) * np.log(top),
        parts.logarithm("top"),
    )


def misclassified(rng, _):
    n, false, true = count(rng, 5, 1e5), rng.uniform(0, 0.1), rng.uniform(0.7, 1)
    y = rng.binomial(n, false + (true - false) * spread(rng, 1e-3, 0.9))
    return by_quadrature(
        {"p": parts.proportion(rng)},
        {"y": f"Binomial({n}, {false} + {true - false} * p)"},
        {"y": y},
        lambda p: stats.binom.logpmf(y, n, false + (true - false) * p),
        parts.logarithm("p"),
    )


def contaminated(rng, unit):
    """A narrow signal, whose place is unknown, on a wide background."""
    wide, n = unit * spread(rng, 5, 300), count(rng, 5, 60)
    y = np.where(rng.random(n) < 0.3, wide / 2 + unit * rng.normal(size=n), rng.normal(0, wide, n))
    prior = parts.normal(0.0, wide)
    prior.axis.cut(y[:, None] + unit * np.array([-6, 0, 6]))

    def log_likelihood(mu):
        signal = stats.norm.pdf(y, mu[:, None], unit)
        return np.log(0.3 * signal + 0.7 * stats.norm.pdf(y, 0, wide)).sum(axis=1)

    return by_quadrature(
        {"mu": prior},
        {"y": f"Mixture([0.3, 0.7], [Normal(mu, {unit}), Normal(0, {wide})])"},
        {"y": y},
        log_likelihood,
        parts.squashed("mu", wide / 2, wide),
    )


def heavy_tailed(rng, unit):
    """A conjugate variance, forced onto the grid. Its mean or sd may not exist."""
    y = unit * rng.normal(size=rng.integers(1, 4))
    a, b = pick(rng, [0.2, 0.75, 1.25, 2.3]), unit**2
    shape, scale = a + len(y) / 2, b + (y**2).sum() / 2
    log_evidence = a * np.log(b) - shape * np.log(scale) - len(y) / 2 * np.log(2 * np.pi)
    log_evidence += special.gammaln(shape) - special.gammaln(a)
    laws = {"v": stats.invgamma(shape, scale=scale), "derived": stats.gamma(shape, scale=1 / scale)}
    spec = parts.spec_of(
        {"v": f"InverseGamma({a}, {b})"},
        {"y": "Normal(0, variance=v)"},
        {"y": y},
        solver={"name": "grid"},
    )
    return Model(spec, "1 / v", [Reference(log_evidence, laws)])


RECIPES = {
    location: 40,
    conflict: 20,
    clusters: 12,
    frequency: 12,
    overdispersed: 12,
    censored: 12,
    truncated: 12,
    wall: 12,
    misclassified: 16,
    contaminated: 16,
    heavy_tailed: 16,
}
