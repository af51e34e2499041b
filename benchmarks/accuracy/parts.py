"""What the random models are made of: each part as a spec writes it, and as scipy computes it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from benchmarks.accuracy import quadrature
from benchmarks.accuracy.quadrature import Quantity, Reference

LOCATION_SCALE = {
    "Normal(": stats.norm(),
    "Logistic(": stats.logistic(),
    "StudentT(4, ": stats.t(4),
    "Cauchy(": stats.cauchy(),
    "Laplace(": stats.laplace(),
}
SMOOTH = [name for name in LOCATION_SCALE if name != "Laplace("]


@dataclass(frozen=True)
class Model:
    spec: dict[str, Any]
    derived: str
    references: list[Reference]  # a rough and a fine one, or one that is exact


@dataclass(frozen=True)
class Prior:
    text: str
    law: Any
    axis: quadrature.Axis


def pick(rng, options):
    return list(options)[rng.integers(len(options))]


def spread(rng, low, high):
    """Uniform in the logarithm."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def count(rng, low, high):
    return round(spread(rng, low, high))


def any_unit(rng):
    return pick(rng, [1.0, spread(rng, 1e-9, 1e9), spread(rng, 1e-9, 1e9)])


def log_pdf(family, x, location, scale):
    return LOCATION_SCALE[family].logpdf((x - location) / scale) - np.log(scale)


def noise(rng, family, size):
    return LOCATION_SCALE[family].rvs(size, random_state=rng)


def normal(centre, width):
    return Prior(
        f"Normal({centre}, {width})", stats.norm(centre, width), quadrature.real(centre, width)
    )


def log_normal(median, log_sd):
    text = f"LogNormal({np.log(median)}, {log_sd})"
    return Prior(text, stats.lognorm(log_sd, scale=median), quadrature.above(0, median))


def on_line(rng, centre, width, families=SMOOTH):
    family = pick(rng, families)
    standard = LOCATION_SCALE[family]
    law = standard.dist(*standard.args, loc=centre, scale=width)
    axis = quadrature.real(centre, width, 20).cut(centre)
    return Prior(f"{family}{centre}, {width})", law, axis)


def positive(rng, size):
    a, size = rng.uniform(1, 5), size * spread(rng, 0.5, 3)
    text, law = pick(
        rng,
        [
            (f"HalfNormal({size})", stats.halfnorm(scale=size)),
            (f"HalfCauchy({size})", stats.halfcauchy(scale=size)),
            (f"Exponential(mean={size})", stats.expon(scale=size)),
            (f"Gamma({a}, scale={size / a})", stats.gamma(a, scale=size / a)),
            (f"InverseGamma({a}, {size * a})", stats.invgamma(a, scale=size * a)),
            (f"Weibull(shape={a}, scale={size})", stats.weibull_min(a, scale=size)),
            (f"LogNormal({np.log(size)}, {a / 3})", stats.lognorm(a / 3, scale=size)),
        ],
    )
    return Prior(text, law, quadrature.above(0, size))


def proportion(rng):
    a, b = pick(rng, [(1.0, 1.0), (0.5, 1.0), tuple(rng.uniform(1, 6, 2))])
    return Prior(f"Beta({a}, {b})", stats.beta(a, b), quadrature.share())


def logarithm(name, axis=0):
    return f"log({name})", Quantity(lambda *x: np.log(x[axis]), lambda *x: np.exp(x[axis]), axis)


def squashed(name, centre, width):
    quantity = Quantity(
        lambda x: stats.logistic.cdf(x, centre, width),
        lambda p: stats.logistic.ppf(np.clip(p, 0, 1), centre, width),
    )
    return f"inv_logit(({name} - {centre}) / {width})", quantity


def plus(first, weight, second):
    """Of the first two variables."""
    quantity = Quantity(lambda a, b, *_: a + weight * b, lambda g, b, *_: g - weight * b)
    return f"{first} + {weight} * {second}", quantity


def times(first, second):
    """Of the first two variables, the second being positive."""
    return f"{first} * {second}", Quantity(lambda a, b, *_: a * b, lambda g, b, *_: g / b)


def spec_of(priors, sampling_model, data, **more):
    lists = {name: np.asarray(column).tolist() for name, column in data.items()}
    return {"prior": priors, "sampling_model": sampling_model, "data": lists, **more}


def by_quadrature(priors, sampling_model, data, log_likelihood, derived):
    """A model whose parameters are the variables of integration."""

    def log_density(*x):
        own = sum(prior.law.logpdf(v) for prior, v in zip(priors.values(), x, strict=True))
        return own + log_likelihood(*x)

    quantities = {name: k for k, name in enumerate(priors)} | {"derived": derived[1]}
    return Model(
        spec_of({name: prior.text for name, prior in priors.items()}, sampling_model, data),
        derived[0],
        quadrature.integrate(log_density, [p.axis for p in priors.values()], quantities),
    )
