"""The member of a family that fits an expert's statements."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import special
lazy from scipy.optimize import least_squares

from bayesspec.arrays import Array
from bayesspec.errors import error
from bayesspec.families.domains import POSITIVE
from bayesspec.families.family import Family
from bayesspec.families.numerics.elementwise import Values, floats

# Rough arguments, in the order of the main form, from a centre m and a spread s.
_STARTS: Mapping[str, Callable[[float, float], tuple[float, ...]]] = {
    "Uniform": lambda m, s: (m - 2 * s, m + 2 * s),
    "Normal": lambda m, s: (m, s),
    "Cauchy": lambda m, s: (m, s),
    "Laplace": lambda m, s: (m, s),
    "Logistic": lambda m, s: (m, s),
    "StudentT": lambda m, s: (5, m, s),
    "HalfNormal": lambda m, s: (m,),
    "HalfCauchy": lambda m, s: (m,),
    "HalfStudentT": lambda m, s: (5, m),
    "LogNormal": lambda m, s: (np.log(m), s / m),
    "Exponential": lambda m, s: (1 / m,),
    "Gamma": lambda m, s: ((m / s) ** 2, m / s**2),
    "InverseGamma": lambda m, s: (2 + (m / s) ** 2, m * (1 + (m / s) ** 2)),
    "Weibull": lambda m, s: (m / s, m),
    "Pareto": lambda m, s: (1 + m / s, m * m / (m + s)),
    "Beta": lambda m, s: (m * m * (1 - m) / s**2, m * (1 - m) ** 2 / s**2),
    "LogitNormal": lambda m, s: (special.logit(m), s / (m * (1 - m))),
}
_EXACT = 1e-8  # the miss allowed when there are as many statements as arguments
# With more statements: the miss allowed in a probability, and as a factor on a small one.
_PROBABILITY_SLACK, _TAIL_FACTOR = 0.05, 1.5
_MEAN_SLACK = 0.1  # in spreads


@dataclass(frozen=True)
class _Statements:
    quantiles: list[tuple[float, float]]  # (p, value), ascending
    mean: float | None
    interval: tuple[float, float, float] | None  # the ends and mass, when the tails are free

    @property
    def count(self) -> int:
        return len(self.quantiles) + (self.mean is not None) + (self.interval is not None)

    @property
    def values(self) -> list[float]:
        stated = [value for _, value in self.quantiles] + list((self.interval or ())[:2])
        return stated if self.mean is None else [*stated, self.mean]


def elicit(
    family: type[Family],
    *,
    between: Sequence[float] | None = None,
    mass: float | None = None,
    mean: float | None = None,
    quantiles: Mapping[float, float] | None = None,
) -> dict[str, float]:
    """The arguments of the main form. `between` has equal tails unless `mean` is given."""
    name = family.__name__
    if name not in _STARTS:
        raise error("spec", f"Elicit cannot fit {name}; it fits {', '.join(_STARTS)}")
    stated = _read(between, mass, mean, quantiles or {})
    lower, upper = family.ends
    for value in stated.values:
        is_interval_end = stated.interval is not None and value in stated.interval[:2]
        if not (lower < value < upper or (is_interval_end and lower <= value <= upper)):
            raise error(
                "spec",
                f"{name} lies strictly between {lower:g} and {upper:g}, unlike {value:g}",
                hint="state a one-sided bound as a quantile, as in quantiles={0.95: ...}"
                if value in family.ends
                else None,
            )
    if stated.mean is not None and name.endswith("Cauchy"):
        raise error("spec", f"{name} has no mean; state its median, as quantiles={{0.5: ...}}")
    with np.errstate(all="ignore"):
        return _Fit(family, stated).solve()


def _read(
    between: Sequence[float] | None,
    mass: float | None,
    mean: float | None,
    quantiles: Mapping[float, float],
) -> _Statements:
    points = [(float(p), float(value)) for p, value in quantiles.items()]
    interval = None
    if (between is None) != (mass is None):
        raise error(
            "spec", "Elicit needs between and mass together, as in between=[1, 5], mass=0.9"
        )
    if between is not None and mass is not None:
        if len(between) != 2 or not between[0] < between[1]:
            raise error("spec", "between must be two numbers, the smaller first")
        if not 0 < mass < 1:
            raise error("spec", f"mass must be strictly between 0 and 1, not {mass:g}")
        if mean is None:
            points += [((1 - mass) / 2, float(between[0])), ((1 + mass) / 2, float(between[1]))]
        else:
            interval = (float(between[0]), float(between[1]), float(mass))
    points = sorted(set(points))
    for p, _ in points:
        if not 0 < p < 1:
            raise error("spec", f"a quantile's probability must be strictly between 0 and 1: {p:g}")
    if any(not (p < next_p and x < next_x) for (p, x), (next_p, next_x) in pairwise(points)):
        raise error("spec", "quantiles must rise with their probabilities")
    stated = _Statements(points, None if mean is None else float(mean), interval)
    if not stated.count:
        raise error("spec", "Elicit needs statements: between with mass, mean, or quantiles")
    return stated


class _Fit:
    """Least squares on the scale where the family's values are unbounded."""

    def __init__(self, family: type[Family], stated: _Statements) -> None:
        self.family, self.stated = family, stated
        domains = family.forms[0].arguments
        self.names = list(domains)
        self.positive = np.array([domain is POSITIVE for domain in domains.values()])
        self.link, unlink = _links(family.ends)
        linked = self.link(floats(stated.values))
        linked = linked[np.isfinite(linked)]
        middle = linked.mean() if stated.mean is None else self.link(stated.mean)
        self.spread = float(np.ptp(linked) / 2 or (abs(middle) if family.ends[0] else 0) or 1)
        self.centre = float(unlink(middle))
        self.width = float(unlink(middle + 1e-3 * self.spread) - self.centre) * 1e3

    def _arguments(self, start: Array, move: Array) -> Array:
        step = self.spread if self.family.location_argument else self.width
        return np.where(self.positive, start * np.exp(move), start + step * move)

    def _misses(self, move: Array, start: Array) -> Array:
        member, stated = self.family(*self._arguments(start, move)), self.stated
        p, values = floats(stated.quantiles).reshape(-1, 2).T
        misses = list((self.link(member.quantile(p)) - self.link(values)) / self.spread)
        if stated.mean is not None:
            misses.append((self.link(member.mean()) - self.link(stated.mean)) / self.spread)
        if stated.interval is not None:
            lower, upper, mass = stated.interval
            log_outside = np.logaddexp(member.logcdf(floats(lower)), member.logsf(floats(upper)))
            misses.append(special.ndtri_exp(log_outside) - special.ndtri(1 - mass))
        return floats(np.clip(np.nan_to_num(misses, nan=1e6), -1e6, 1e6))

    def solve(self) -> dict[str, float]:
        name, size = self.family.__name__, len(self.names)
        attempts = []
        for factor in (1, 0.25, 4, 0.02):
            start = floats(_STARTS[name](self.centre, self.width * factor))
            fit = least_squares(
                *(self._misses, np.zeros(size), "3-point"),
                args=(start,), xtol=1e-15, ftol=1e-15, gtol=1e-15, max_nfev=80,
            )  # fmt: skip
            attempts.append((fit.cost, self._arguments(start, fit.x), fit))
            if np.abs(fit.fun).max() < _EXACT:
                break
        _, best, fit = min(attempts, key=lambda attempt: attempt[0])
        member = self.family(*best)
        exact = np.abs(fit.fun).max() < _EXACT
        if exact and np.linalg.matrix_rank(fit.jac, rtol=1e-7) < size:
            raise error(
                "spec",
                f"these statements fit many {name} distributions, so add another, such as a "
                f"quantile: {self._account(member)}",
            )
        if not exact and not (self.stated.count > size and self._is_close(member)):
            raise error(
                "spec", f"no {name} fits these statements: the nearest, {self._account(member)}"
            )
        return dict(zip(self.names, map(float, best), strict=True))

    def _probabilities(self, member: Family) -> list[tuple[str, float, float]]:
        """Each event, with its probability under `member` and as stated."""
        events = [
            (f"below {x:g}", float(member.cdf(floats(x))), p) for p, x in self.stated.quantiles
        ]
        if self.stated.interval is not None:
            lower, upper, mass = self.stated.interval
            found = float(member.cdf(floats(upper)) - member.cdf(floats(lower)))
            events.append((f"between {lower:g} and {upper:g}", found, mass))
        return events

    def _is_close(self, member: Family) -> bool:
        mean = self.stated.mean
        return (
            mean is None or bool(abs(member.mean() - mean) <= _MEAN_SLACK * self.width)
        ) and all(
            abs(found - p) <= _PROBABILITY_SLACK
            and abs(special.logit(found) - special.logit(p)) <= np.log(_TAIL_FACTOR)
            for _, found, p in self._probabilities(member)
        )

    def _account(self, member: Family) -> str:
        arguments = ", ".join(f"{k}={float(v):.4g}" for k, v in member.arguments().items())
        gives = [
            f"probability {found:.3g} {event} (stated {p:.3g})"
            for event, found, p in self._probabilities(member)
        ]
        if self.stated.mean is not None:
            gives.append(f"mean {float(member.mean()):.4g} (stated {self.stated.mean:g})")
        return f"{self.family.__name__}({arguments}), gives {', '.join(gives)}"


def _links(ends: tuple[float, float]) -> tuple[Callable[[Values], Values], ...]:
    """A map of the support onto the whole line, and its inverse."""
    if ends[1] == 1:
        return special.logit, special.expit
    return (np.log, np.exp) if ends[0] == 0 else (floats, floats)
