"""Hierarchical models. The reference puts every group's effect on one shared set of panels."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from benchmarks.accuracy import parts, quadrature
from benchmarks.accuracy.parts import Model, count, pick, spread
from benchmarks.accuracy.quadrature import FINE, ROUGH, Law, Reference, Table

_CHECKED = 3  # groups whose own summaries are compared


@dataclass(frozen=True)
class Groups:
    sampling: str  # with {} for the effect
    y: np.ndarray  # (groups, rows)
    log_likelihood: Callable  # of one observation and the effect
    cuts: tuple = ()  # where the likelihood has corners, or needs short panels


def _references(groups, family, hypers, unit, names):
    """`hypers` holds tau, the effects' scale, and perhaps mu, their centre."""
    effect = quadrature.real(0.0, unit, 14).cut(groups.cuts)
    effect.cut(unit * np.linspace(-6, 6, 37)).cut(
        unit * np.outer([-1, 1], np.geomspace(6, 1e4, 24))
    )
    if "mu" not in hypers:
        effect.cut(unit * np.outer([-1, 1], np.geomspace(1e-13, 0.2, 36)))

    def inner(order):
        x, weights = effect.rule(order)
        logs = groups.log_likelihood(groups.y[..., None], x).sum(axis=1)
        tops = logs.max(axis=1, keepdims=True)
        likelihoods = np.exp(logs - tops) * weights

        def prior(tau, mu=0.0):
            return np.exp(parts.log_pdf(family, x, np.asarray(mu)[..., None], tau[..., None]))

        def log_density(*at):
            own = sum(h.law.logpdf(v) for h, v in zip(hypers.values(), at, strict=True))
            return own + np.log(prior(*at) @ likelihoods.T).sum(axis=-1) + tops.sum()

        return x, likelihoods, prior, log_density

    axes, references = [h.axis for h in hypers.values()], []
    quadrature.adapt(
        inner(4 if "mu" in hypers else ROUGH)[3], axes, 1e-4 if "mu" in hypers else None
    )
    for order in (ROUGH, FINE):
        x, likelihoods, prior, log_density = inner(order)
        table = Table(log_density, axes, order)
        laws = {name: table.law(k) for k, name in enumerate(hypers)}
        laws["derived"] = table.law(parts.logarithm("tau")[1])
        priors = prior(*table.points).reshape(-1, len(x))
        for name, own in zip(names, likelihoods, strict=False):
            masses = own * (np.nan_to_num(table.masses.ravel() / (priors @ own)) @ priors)
            laws[name] = Law(effect, masses[None], x[None])
        references.append(Reference(table.log_evidence, laws))
    return references


def _pooled(rng, unit, groups, family):
    """Written with `per`, so that the effects are integrated out."""
    if family == "Laplace(" or rng.random() < 0.7:
        tau = pick(rng, [parts.log_normal(unit, 0.7), _half_normal(unit)])
        hypers, centre = {"tau": tau}, 0
    else:
        hypers = {"tau": parts.log_normal(unit, 0.25), "mu": parts.normal(0.0, unit / 2)}
        hypers["tau"].axis.edges = np.linspace(-2, 2, 4)
        hypers["mu"].axis.edges = np.linspace(-2.8, 2.8, 5)
        centre = "mu"
    size, rows = groups.y.shape
    spec = parts.spec_of(
        {name: h.text for name, h in hypers.items()} | {"theta": f"{family}{centre}, tau)"},
        {"y": groups.sampling.format("theta[group]")},
        {"y": groups.y.ravel(), "group": np.repeat([f"g{k}" for k in range(size)], rows)},
        parameter_space={"theta": {"per": "group"}},
    )
    names = [f"theta[g{k}]" for k in range(_CHECKED)]
    return Model(spec, "log(tau)", _references(groups, family, hypers, unit, names))


def _half_normal(unit):
    return parts.Prior(
        f"HalfNormal({unit})", stats.halfnorm(0, unit), quadrature.above(0, unit, 28)
    )


def _counts(rng, unit, size):
    """Skewed: many groups have no events at all."""
    effects, n = rng.normal(size=(size, 1)), count(rng, 2, 60)
    if rng.random() < 0.5:
        return Groups(
            f"Binomial({n}, logit={{}} / {unit} - 1)",
            rng.binomial(n, special.expit(effects - 1)),
            lambda y, x: stats.binom.logpmf(y, n, special.expit(x / unit - 1)),
        )
    return Groups(
        f"Poisson({n / 4} * exp({{}} / {unit}))",
        rng.poisson(n / 4 * np.exp(effects)),
        lambda y, x: stats.poisson.logpmf(y, n / 4 * np.exp(np.minimum(x / unit, 50))),
    )


def _measurements(rng, unit, size, family, outlier=0.0):
    sd, effects = unit * spread(rng, 0.3, 1), rng.normal(size=(size, 1))
    effects[0] += outlier
    y = unit * effects + sd * parts.noise(rng, family, (size, rng.integers(1, 4))).clip(-25, 25)
    cuts = (*y.ravel(), *np.arange(y.min() - 8 * sd, y.max() + 8 * sd, sd))
    return Groups(f"{family}{{}}, {sd})", y, lambda y, x: parts.log_pdf(family, y, x, sd), cuts)


def skewed(rng, unit):
    return _pooled(rng, unit, _counts(rng, unit, count(rng, 4, 40)), "Normal(")


def heavy_effects(rng, unit):
    groups = _measurements(rng, unit, count(rng, 4, 15), "Normal(", pick(rng, [0, 5, 12]))
    return _pooled(rng, unit, groups, pick(rng, ["StudentT(4, ", "Cauchy("]))


def heavy_errors(rng, unit):
    """A group that is far out has two modes: one by the others and one by its data."""
    family = pick(rng, ["StudentT(4, ", "Cauchy("])
    groups = _measurements(rng, unit, count(rng, 4, 15), family, pick(rng, [0, 5, 12]))
    return _pooled(rng, unit, groups, pick(rng, ["Normal(", "StudentT(4, "]))


def kinked(rng, unit):
    effects, errors = pick(rng, [("Laplace(", "Normal("), ("Normal(", "Laplace(")])
    return _pooled(rng, unit, _measurements(rng, unit, count(rng, 4, 12), errors), effects)


def _squares(rng, unit, size):
    """Only the square of each effect, less a half, is measured: it has two modes."""
    sd = spread(rng, 0.1, 1)
    y = rng.normal((rng.normal(size=(size, 1)) - 0.5) ** 2, sd)
    return Groups(
        f"Normal(({{}} / {unit} - 0.5) ^ 2, {sd})",
        y,
        lambda y, x: stats.norm.logpdf(y, (x / unit - 0.5) ** 2, sd),
        tuple(unit * np.arange(-3.5, 4.5, sd / 2)),
    )


def two_modes(rng, unit):
    return _pooled(rng, unit, _squares(rng, unit, count(rng, 4, 10)), "Normal(")


def walls(rng, unit):
    """Rounded measurements hold each effect within an interval."""
    half = unit * spread(rng, 0.1, 2)
    y = unit * rng.normal(size=(count(rng, 4, 12), 1))
    y = y + rng.uniform(-half, half, (len(y), rng.integers(1, 4)))
    groups = Groups(
        f"Uniform({{0}} - {half}, {{0}} + {half})",
        y,
        lambda y, x: stats.uniform.logpdf(y, x - half, 2 * half),
        (*(y - half).ravel(), *(y + half).ravel()),
    )
    return _pooled(rng, unit, groups, pick(rng, ["Normal(", "StudentT(4, "]))


def contaminated(rng, unit):
    """Any reading may be junk, so each one gives its group a narrow mode."""
    sd = unit * spread(rng, 0.03, 0.3)
    y = rng.normal(unit * rng.normal(size=(count(rng, 4, 8), 1)), sd).repeat(3, axis=1)
    y = np.where(rng.random(y.shape) < 0.4, rng.normal(0, 2 * unit, y.shape), rng.normal(y, sd))
    groups = Groups(
        f"Mixture([0.6, 0.4], [Normal({{}}, {sd}), Normal(0, {2 * unit})])",
        y,
        lambda y, x: np.log(0.6 * stats.norm.pdf(y, x, sd) + 0.4 * stats.norm.pdf(y, 0, 2 * unit)),
        tuple(np.arange(y.min() - 8 * sd, y.max() + 8 * sd, 1.5 * sd)),
    )
    return _pooled(rng, unit, groups, "Normal(")


def _unrolled(unit, groups, family, log_sd):
    """Each effect is a parameter of its own, so that all of them are on the grid."""
    hypers = {"tau": parts.log_normal(unit, log_sd)}
    names = [f"theta{k}" for k in range(len(groups.y))]
    spec = parts.spec_of(
        {"tau": hypers["tau"].text} | dict.fromkeys(names, f"{family}0, tau)"),
        {f"y{k}": groups.sampling.format(name) for k, name in enumerate(names)},
        {f"y{k}": row for k, row in enumerate(groups.y)},
    )
    return Model(spec, "log(tau)", _references(groups, family, hypers, unit, names))


def unrolled(rng, unit):
    size, family = count(rng, 3, 16), pick(rng, parts.SMOOTH[:3])
    groups = pick(rng, [_counts(rng, unit, size), _measurements(rng, unit, size, "Logistic(")])
    return _unrolled(unit, groups, family, spread(rng, 0.2, 0.8))


def unrolled_modes(rng, unit):
    """Up to 32 modes."""
    return _unrolled(unit, _squares(rng, unit, rng.integers(2, 6)), "Normal(", 0.3)


RECIPES = {
    skewed: 12,
    heavy_effects: 8,
    heavy_errors: 8,
    kinked: 8,
    two_modes: 6,
    walls: 6,
    contaminated: 6,
    unrolled: 14,
    unrolled_modes: 8,
}
