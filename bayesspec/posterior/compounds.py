"""Simplify a part: integrate out a parent in closed form, and split mixtures into components."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import Values, evaluate
from bayesspec.expressions.kinks import is_smooth
from bayesspec.expressions.structure import power_of
from bayesspec.expressions.tree import ONE, Name
from bayesspec.families import (
    Beta,
    BetaBinomial,
    Distribution,
    Exponential,
    Gamma,
    InverseGamma,
    Lomax,
    Mixture,
    NegativeBinomial,
    Normal,
    Power,
    StudentT,
)
from bayesspec.posterior.extremes import with_extreme
from bayesspec.posterior.limits import Stragglers
from bayesspec.posterior.odds import with_log_odds
from bayesspec.posterior.sources import Draw, Gate, Part
from bayesspec.posterior.tabulated import with_tabulated

MAX_PARTS = 64
Make = Callable[[Values], Distribution]


def simplified(part: Part, stragglers: Stragglers, budget: int = MAX_PARTS) -> Iterator[Part]:
    part = with_tabulated(with_log_odds(part))
    draws = [source for source in part.sources if isinstance(source, Draw)]
    is_alone = draws == [part.leaf] and len(part.sources) == 1
    if not draws or is_alone or _is_plainly_normal(part, draws):
        yield part
        return
    values = part.typical() if any(draw.parents for draw in draws) or len(draws) > 1 else {}
    for draw in draws:
        own = draw.make(values)
        if isinstance(own, Mixture) and len(own.components) <= budget and len(draws) <= 6:
            for k, component in enumerate(own.components):
                yield from simplified(
                    _component(part, draw, k, component), stragglers, budget // len(own.components)
                )
            return
    if extreme := with_extreme(part, values, stragglers):
        yield from simplified(extreme, stragglers, budget)
        return
    for parent in draws:
        children = [source for source in part.sources if parent.name in source.parents]
        if len(children) == 1 and parent.name not in part.expr.names and not parent.error:
            (child,) = children
            if isinstance(child, Draw) and (make := _compound(parent, child, values)):
                parents = (child.parents | parent.parents) - {parent.name}
                joined = Draw(child.name, parents, make, child.discrete)
                sources = [joined if s is child else s for s in part.sources if s is not parent]
                yield from simplified(replace(part, sources=tuple(sources)), stragglers, budget)
                return
    yield _as_power(part, draws) or part


def _is_plainly_normal(part: Part, draws: list[Draw]) -> bool:
    """Whether its last draw is normal, with no parent that is a mixture or could be a precision."""
    *others, last = draws
    if not last.is_normal or (others and last is not part.leaf) or any(x.parents for x in others):
        return False
    parents = (draw.make({}) for draw in others)
    return not any(isinstance(own, Mixture) or _as_gamma_power(own) for own in parents)


def _as_power(part: Part, draws: list[Draw]) -> Part | None:
    """A multiple of a power of a gamma variable is another, whose moments are known."""
    draw, target = draws[-1], Name(draws[-1].name)
    if len(draws) > 1 or draw.parents or draw is not part.sources[-1] or part.leaf:
        return None
    power = power_of(part.expr, draw.name, target.__eq__)
    if not power or part.expr.names != {draw.name} or not (gamma := _as_gamma_power(draw.make({}))):
        return None
    shape, rate, inner = gamma
    exponent = inner * power
    rate = rate * evaluate(part.expr, {draw.name: np.ones(1)}) ** (-1 / exponent)
    if not np.all((rate > 1e-150) & (rate < 1e150) & (evaluate(part.expr, {draw.name: rate}) > 0)):
        return None
    law = Power(Gamma(shape, rate), exponent)
    alone = replace(draw, make=lambda _: law, dist=None)
    return replace(part, expr=target, sources=(*part.sources[:-1], alone))


def _component(part: Part, draw: Draw, k: int, example: Distribution) -> Part:
    def mixture(values: Values) -> Mixture:
        own = draw.make(values)
        assert isinstance(own, Mixture)
        return own

    gate = Gate(draw.parents, lambda values: mixture(values).weights[k])
    chosen = replace(
        draw,
        make=lambda values: mixture(values).components[k],
        discrete=bool(example.discrete),
        dist=draw.dist.parts[k] if draw.dist and draw.dist.parts else None,
    )
    at = part.sources.index(draw)
    return replace(part, sources=(*part.sources[:at], gate, chosen, *part.sources[at + 1 :]))


def _compound(parent: Draw, child: Draw, typical: Values) -> Make | None:
    own, dist, target = parent.make(typical), child.dist, Name(parent.name)
    if isinstance(child.make(typical), Normal | Exponential):
        return _over_precision(parent, child, typical)
    if dist is None:
        return None
    trials = dist.args.get("n", ONE)
    if (
        isinstance(own, Beta)
        and dist.family in ("Bernoulli", "Binomial")
        and dist.args.get("p") == target
        and parent.name not in trials.names
    ):

        def beta_binomial(values: Values) -> Distribution:
            beta = parent.make(values)
            assert isinstance(beta, Beta)
            return BetaBinomial(evaluate(trials, values), beta.a, beta.b)

        return beta_binomial
    if (
        isinstance(own, Gamma)
        and dist.family == "Poisson"
        and power_of(dist.args["rate"], parent.name, target.__eq__) == 1
    ):

        def negative_binomial(values: Values) -> Distribution:
            gamma = parent.make(values)
            assert isinstance(gamma, Gamma)
            mean = evaluate(dist.args["rate"], {**values, parent.name: gamma.mean()})
            return NegativeBinomial(mean=mean, dispersion=gamma.shape)

        return negative_binomial
    return None


def _as_gamma_power(own: Distribution) -> tuple[Array, Array, float] | None:
    """Shape, rate and k, where the variable is a gamma variable to the power k."""
    if isinstance(own, Power) and isinstance(own.base, Gamma):
        return own.base.shape, own.base.rate, own.exponent
    if isinstance(own, InverseGamma):
        return own.shape, own.scale, -1.0
    return (own.shape, own.rate, 1.0) if isinstance(own, Gamma) else None


def _over_precision(parent: Draw, child: Draw, typical: Values) -> Make | None:
    """A normal whose precision is proportional to a gamma variable is a Student t. An exponential
    whose rate is so is a Lomax."""
    if _as_gamma_power(parent.make(typical)) is None or not all(map(is_smooth, child.arguments)):
        return None

    def at(values: Values, multiple: float) -> tuple[Array, Array, Array]:
        gamma = _as_gamma_power(parent.make(values))
        assert gamma is not None
        shape, rate, power = gamma
        own = child.make({**values, parent.name: np.atleast_1d(multiple * shape / rate) ** power})
        if isinstance(own, Exponential):
            return shape, np.zeros(()), multiple * shape * own.mean()
        return 2 * shape, own.mean(), np.sqrt(multiple * own.variance())

    _, location, scale = at(typical, 1)
    for multiple in (1e-3, 7.0):
        _, mean, sd = at(typical, multiple)
        if not np.all(
            np.abs(mean - location) + np.abs(sd - scale) <= 1e-10 * scale + 1e-13 * np.abs(mean)
        ):
            return None
    if isinstance(child.make(typical), Exponential):
        return lambda values: Lomax(*at(values, 1)[::2])
    return lambda values: StudentT(*at(values, 1))
