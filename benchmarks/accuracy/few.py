"""Models with two or three parameters."""

import numpy as np
from scipy import special, stats

from benchmarks.accuracy import parts, quadrature
from benchmarks.accuracy.parts import Model, by_quadrature, count, pick, spread
from benchmarks.accuracy.quadrature import Quantity


def _location_and_scale(family, y, location, scale):
    text, derived = parts.plus("mu", 1.5, "sigma")
    if family == "Laplace(":
        location.axis.cut(y)
        # Lines along mu would cross the kinks at places that move with sigma.
        derived = Quantity(derived.value, lambda mu, g: (g - mu) / 1.5, 1)
    return by_quadrature(
        {"mu": location, "sigma": scale},
        {"y": f"{family}mu, sigma)"},
        {"y": y},
        lambda mu, sigma: sum(parts.log_pdf(family, v, mu, sigma) for v in y),
        (text, derived),
    )


def location_scale(rng, unit, families=parts.SMOOTH):
    family, centre = pick(rng, families), unit * pick(rng, [0, -30, 1e4])
    y = centre + unit * parts.noise(rng, family, count(rng, 7, 40))
    location = parts.on_line(rng, centre + unit, unit * spread(rng, 1, 30), parts.SMOOTH[1:])
    return _location_and_scale(family, y, location, parts.positive(rng, unit))


def kinked(rng, unit):
    return location_scale(rng, unit, ["Laplace("])


def conflict(rng, unit):
    """Either the prior's location or its scale must give way."""
    y = unit * (spread(rng, 5, 40) + rng.normal(size=count(rng, 4, 12)))
    location = parts.on_line(rng, 0.0, unit, ["StudentT(4, ", "Logistic("])
    location.axis.cut(y.mean() + unit * np.array([-3, 0, 3]))
    return _location_and_scale("Normal(", y, location, parts.log_normal(unit, 0.8))


def clusters(rng, unit):
    gap = spread(rng, 15, 1000)
    y = unit * (np.repeat([0, gap], 3) + rng.normal(size=6))
    location = parts.normal(0.0, 2 * gap * unit)
    location.axis.cut(y)
    return _location_and_scale("Cauchy(", y, location, parts.log_normal(unit, 0.3))


def lifetimes(rng, unit):
    life = unit * rng.weibull(rng.uniform(0.8, 4), count(rng, 10, 40))
    end = np.quantile(life, rng.uniform(0.4, 0.9))

    def log_likelihood(scale, shape):
        seen = sum(stats.weibull_min.logpdf(v, shape, scale=scale) for v in life[life <= end])
        return seen + (life > end).sum() * stats.weibull_min.logsf(end, shape, scale=scale)

    b10 = Quantity(lambda s, k: s * 0.105 ** (1 / k), lambda g, k: g / 0.105 ** (1 / k))
    return by_quadrature(
        {"scale": parts.log_normal(unit, rng.uniform(0.5, 2)), "shape": parts.positive(rng, 2)},
        {"y": "Censored(Weibull(shape=shape, scale=scale), right=running)"},
        {"y": np.minimum(life, end), "running": (life > end).astype(int)},
        log_likelihood,
        ("scale * 0.105 ^ (1 / shape)", b10),
    )


def truncated(rng, unit):
    cut = rng.uniform(-1.5, 1)
    y = unit * stats.truncnorm.rvs(cut, np.inf, size=count(rng, 8, 40), random_state=rng)

    def log_likelihood(mu, sigma):
        seen = sum(stats.norm.logpdf(v, mu, sigma) for v in y)
        return seen - len(y) * stats.norm.logsf(cut * unit, mu, sigma)

    return by_quadrature(
        {"mu": parts.normal(0.0, 3 * unit), "sigma": parts.log_normal(unit, 0.7)},
        {"y": f"Truncated(Normal(mu, sigma), lower={cut * unit})"},
        {"y": y},
        log_likelihood,
        parts.plus("mu", 1, "sigma"),
    )


def dose_response(rng, unit):
    """Small samples may be separated."""
    x, n = rng.normal(rng.uniform(0, 1), 1, count(rng, 4, 12)) * unit, count(rng, 1, 100)
    y = rng.binomial(n, special.expit(rng.normal() + rng.normal(0, 2) * x / unit))

    def log_likelihood(a, b):
        rows = zip(x, y, strict=True)
        return sum(stats.binom.logpmf(k, n, special.expit(a + b * v)) for v, k in rows)

    return by_quadrature(
        {"a": parts.normal(0.0, spread(rng, 1, 5)), "b": parts.normal(0.0, 3 / unit)},
        {"y": f"Binomial({n}, logit=a + b * x)"},
        {"y": y, "x": x},
        log_likelihood,
        parts.plus("a", unit, "b"),
    )


def zero_inflated(rng, _):
    n, rate = count(rng, 15, 300), spread(rng, 1, 10)
    y = rng.poisson(rate, n) * (rng.random(n) < rng.uniform(0.5, 1))

    def log_likelihood(rate, p):
        cells = zip(*np.unique(y, return_counts=True), strict=True)
        return sum(
            m * np.log(p * stats.poisson.pmf(k, rate) + (1 - p) * (k == 0)) for k, m in cells
        )

    return by_quadrature(
        {"rate": parts.positive(rng, rate), "p": parts.proportion(rng)},
        {"y": "Mixture([p, 1 - p], [Poisson(rate), Fixed(0)])"},
        {"y": y},
        log_likelihood,
        parts.times("rate", "p"),
    )


def two_components(rng, unit):
    """Nearly equal weights, so that both labellings hold mass."""
    w, n = rng.uniform(0.4, 0.5), count(rng, 8, 30)
    y = unit * (spread(rng, 2, 20) * (rng.random(n) < w) + rng.normal(size=n))

    def log_likelihood(a, b):
        return sum(
            np.log(w * stats.norm.pdf(v, a, unit) + (1 - w) * stats.norm.pdf(v, b, unit)) for v in y
        )

    priors = {"a": parts.normal(0.0, 10 * unit), "b": parts.normal(unit, 10 * unit)}
    for prior in priors.values():
        prior.axis.cut(np.quantile(y, [0, 0.25, 0.75, 1]))
    return by_quadrature(
        priors,
        {"y": f"Mixture([{w}, {1 - w}], [Normal(a, {unit}), Normal(b, {unit})])"},
        {"y": y},
        log_likelihood,
        parts.plus("a", -1, "b"),
    )


def frequency(rng, unit):
    """Narrow, separated modes that no symmetry relates."""
    t = np.sort(rng.uniform(0, spread(rng, 5, 300), count(rng, 5, 20))) * unit
    y = np.sin(rng.uniform(1, 4) * t / unit) + 0.25 * rng.normal(size=len(t))
    axis = quadrature.within(0, 5 / unit).cut(np.linspace(0, 5 / unit, int(t.max() / unit) + 40))
    return by_quadrature(
        {
            "size": parts.log_normal(1, 0.5),
            "w": parts.Prior(f"Uniform(0, {5 / unit})", stats.uniform(0, 5 / unit), axis),
        },
        {"y": "Normal(size * sin(w * t), 0.25)"},
        {"y": y, "t": t},
        lambda size, w: sum(
            stats.norm.logpdf(v, size * np.sin(w * at), 0.25) for v, at in zip(y, t, strict=True)
        ),
        parts.logarithm("size"),
    )


def signal(rng, unit):
    """A narrow component of unknown place and weight, on a wide background."""
    wide, n = unit * spread(rng, 10, 1000), count(rng, 10, 40)
    y = np.where(np.arange(n) < 4, wide / 2 + unit * rng.normal(size=n), rng.normal(0, wide, n))
    place = parts.normal(0.0, wide)
    place.axis.cut(y[:, None] + unit * np.array([-5, 0, 5]))
    weight = parts.Prior("Beta(2, 4)", stats.beta(2, 4), quadrature.within(0, 1))

    def log_likelihood(mu, w):
        return sum(
            np.log(w * stats.norm.pdf(v, mu, unit) + (1 - w) * stats.norm.pdf(v, 0, wide))
            for v in y
        )

    return by_quadrature(
        {"mu": place, "w": weight},
        {"y": f"Mixture([w, 1 - w], [Normal(mu, {unit}), Normal(0, {wide})])"},
        {"y": y},
        log_likelihood,
        ("w / (2 - w)", Quantity(lambda _, w: w / (2 - w), lambda _, g: 2 * g / (1 + g), 1)),
    )


def ridge(rng, unit):
    """Only the product is measured."""
    sd = unit * spread(rng, 0.05, 0.5)
    return by_quadrature(
        {"a": parts.normal(unit, unit * rng.uniform(0.3, 1)), "b": parts.log_normal(1, 0.5)},
        {"y": f"StudentT(4, a * b, {sd})"},
        {"y": 1.3 * unit},
        lambda a, b: stats.t.logpdf(1.3 * unit, 4, a * b, sd),
        parts.plus("a", unit, "b"),
    )


def ordered(rng, unit):
    """Integrated over the lower mean and the gap."""
    family = pick(rng, parts.SMOOTH[:3])
    y, z = unit * (rng.normal(size=(2, count(rng, 2, 12))) + np.array([[0], [rng.normal()]]))
    low, high = parts.normal(0.0, 2 * unit), parts.normal(unit * rng.normal(), 3 * unit)
    log_prior_mass = stats.norm.logsf(0, high.law.mean(), np.sqrt(13) * unit)

    def log_density(a, gap):
        own = low.law.logpdf(a) + high.law.logpdf(a + gap) - log_prior_mass
        own += sum(parts.log_pdf(family, v, a, unit) for v in y)
        return own + sum(parts.log_pdf(family, v, a + gap, unit) for v in z)

    spec = parts.spec_of(
        {"a": low.text, "b": high.text},
        {"y": f"{family}a, {unit})", "z": f"{family}b, {unit})"},
        {"y": y, "z": z},
        parameter_space={"b": {"lower": "a"}},
    )
    quantities = {"a": 0, "b": parts.plus("a", 1, "gap")[1], "derived": 1}
    axes = [low.axis, quadrature.above(0, unit)]
    return Model(spec, "b - a", quadrature.integrate(log_density, axes, quantities))


def threshold(rng, unit):
    """A wall along one axis: the smallest observation bounds the minimum."""
    y = unit * (1 + rng.pareto(3, count(rng, 6, 60)))
    prior, axis = parts.log_normal(unit, 1), quadrature.within(0, y.min())
    return by_quadrature(
        {"least": parts.Prior(prior.text, prior.law, axis), "shape": parts.log_normal(3, 0.5)},
        {"y": "Pareto(shape=shape, minimum=least)"},
        {"y": y},
        lambda least, shape: sum(stats.pareto.logpdf(v, shape, scale=least) for v in y),
        parts.logarithm("shape", 1),
    )


def slanted_walls(rng, unit):
    """Each wall involves both parameters. Integrated over the two ends of the range."""
    y = unit * rng.uniform(2, 4, count(rng, 6, 60))
    centre, half = parts.normal(0.0, 5 * unit), parts.log_normal(unit, 1)
    middle, least = (y.max() + y.min()) / 2, np.ptp(y) / 2

    def log_density(over, under):
        h = least + (over + under) / 2
        own = centre.law.logpdf(middle + (over - under) / 2) + half.law.logpdf(h)
        return own - len(y) * np.log(2 * h) - np.log(2)

    quantities = {
        "half": Quantity(lambda o, u: least + (o + u) / 2, lambda h, u: 2 * (h - least) - u),
        "centre": Quantity(lambda o, u: middle + (o - u) / 2, lambda c, u: 2 * (c - middle) + u),
        "derived": Quantity(lambda o, _: y.max() + o, lambda top, _: top - y.max()),
    }
    # A quantile's line crosses the wall, which leaves a corner that only many panels resolve.
    axes = [quadrature.above(0, unit / len(y)) for _ in range(2)]
    axes[1].cut(unit / len(y) * np.geomspace(0.02, 60, 200))
    spec = parts.spec_of(
        {"centre": centre.text, "half": half.text},
        {"y": "Uniform(centre - half, centre + half)"},
        {"y": y},
    )
    return Model(spec, "centre + half", quadrature.integrate(log_density, axes, quantities))


def imperfect_test(rng, _):
    sizes = count(rng, 100, 2000), count(rng, 20, 200), count(rng, 50, 400)
    seen = rng.binomial(sizes, [rng.uniform(0.05, 0.3), 0.88, 0.97])

    def log_likelihood(p, hit, clear):
        chances = p * hit + (1 - p) * (1 - clear), hit, clear
        return sum(map(stats.binom.logpmf, seen, sizes, chances, strict=True))

    def flat():
        return parts.Prior("Beta(1, 1)", stats.uniform(), quadrature.within(0, 1))

    return by_quadrature(
        {"p": flat(), "hit": flat(), "clear": flat()},
        {
            "y": f"Binomial({sizes[0]}, p * hit + (1 - p) * (1 - clear))",
            "caught": f"Binomial({sizes[1]}, hit)",
            "cleared": f"Binomial({sizes[2]}, clear)",
        },
        dict(zip(["y", "caught", "cleared"], seen, strict=True)),
        log_likelihood,
        parts.times("p", "hit"),
    )


def saturation(rng, unit):
    """Michaelis and Menten's curve. Integrated over its height at x = 2, which is well known."""
    x = np.geomspace(0.3, spread(rng, 2, 20), count(rng, 8, 20))
    y = unit * (x / (1 + x) + 0.08 * rng.normal(size=len(x)))
    priors = {
        "top": parts.log_normal(unit, 0.7),
        "k": parts.log_normal(1, 0.7),
        "sigma": parts.log_normal(0.1 * unit, 0.7),
    }

    def log_density(height, k, sigma):
        top = height * (k + 2)
        own = sum(p.law.logpdf(v) for p, v in zip(priors.values(), (top, k, sigma), strict=True))
        squares = sum((v - top * at / (k + at)) ** 2 for v, at in zip(y, x, strict=True))
        seen = -squares / (2 * sigma**2) - len(y) * np.log(np.sqrt(2 * np.pi) * sigma)
        return own + np.log(k + 2) + seen

    top = Quantity(lambda h, k, _: h * (k + 2), lambda h, top, _: top / h - 2, 1)
    spec = parts.spec_of(
        {name: prior.text for name, prior in priors.items()},
        {"y": "Normal(top * x / (k + x), sigma)"},
        {"y": y, "x": x},
    )
    quantities = {"top": top, "k": 1, "sigma": 2, "derived": 0}
    axes = [prior.axis for prior in priors.values()]
    return Model(spec, "top / (k + 2)", quadrature.integrate(log_density, axes, quantities))


def robust_difference(rng, unit):
    family = pick(rng, parts.SMOOTH[1:])
    y, z = unit * parts.noise(rng, family, (2, count(rng, 5, 20)))
    return by_quadrature(
        {
            "a": parts.normal(0.0, 3 * unit),
            "b": parts.normal(0.0, 3 * unit),
            "sigma": parts.log_normal(unit, 0.5),
        },
        {"y": f"{family}a, sigma)", "z": f"{family}b, sigma)"},
        {"y": y, "z": z},
        lambda a, b, sigma: (
            sum(parts.log_pdf(family, v, a, sigma) for v in y)
            + sum(parts.log_pdf(family, v, b, sigma) for v in z)
        ),
        parts.plus("a", -1, "b"),
    )


RECIPES = {
    location_scale: 24,
    kinked: 8,
    conflict: 12,
    clusters: 8,
    lifetimes: 12,
    truncated: 8,
    dose_response: 12,
    zero_inflated: 8,
    two_components: 10,
    frequency: 10,
    signal: 8,
    ridge: 8,
    ordered: 8,
    threshold: 6,
    slanted_walls: 4,
    imperfect_test: 6,
    saturation: 6,
    robust_difference: 6,
}
