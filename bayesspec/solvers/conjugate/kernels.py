"""Conjugate kernels. Each has two numbers, which a prior sets and observations add to."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import Values, evaluate
from bayesspec.families import Beta, Distribution, Gamma, InverseGamma, Normal, Pareto, Power
from bayesspec.model.ir import Dist

type Pair = tuple[Array, Array]
FLAT = ("Flat", "Uniform")


class Kernel(ABC):
    name: str
    family: str | None  # of the posterior
    ends: ClassVar[tuple[float, float]] = (0.0, np.inf)
    combine: ClassVar[tuple[np.ufunc, np.ufunc]] = (np.add, np.add)

    @abstractmethod
    def priors(self) -> tuple[str, ...]: ...

    @abstractmethod
    def natural(
        self, family: str, args: dict[str, Array]
    ) -> tuple[Array | float, Array | float]: ...

    @abstractmethod
    def raised(self, pair: Pair, power: Array) -> Pair:
        """The numbers of the density to a power."""

    @abstractmethod
    def distribution(self, pair: Pair) -> Distribution: ...

    @abstractmethod
    def point(self, pair: Pair) -> Array:
        """Somewhere in the bulk, where densities are accurate."""

    def proper(self, pair: Pair) -> Array:
        return (pair[0] > 0) & (pair[1] > 0)

    def prior_weight(self, prior: Pair, posterior: Pair) -> Array | None:
        return None

    def start(self, dist: Dist, values: Values) -> Pair:
        first, second = self.natural(
            dist.family, {k: evaluate(x, values) for k, x in dist.args.items()}
        )
        return np.asarray(first), np.asarray(second)


@dataclass(frozen=True)
class BetaKernel(Kernel):
    """x^(a - 1) (1 - x)^(b - 1)."""

    name = "beta"
    family = "Beta"
    ends = (0.0, 1.0)

    def priors(self) -> tuple[str, ...]:
        return ("Beta", "LogFlat", *FLAT)

    def natural(self, family: str, args: dict[str, Array]) -> tuple[Array | float, Array | float]:
        return (args["a"], args["b"]) if family == "Beta" else (float(family != "LogFlat"), 1.0)

    def raised(self, pair: Pair, power: Array) -> Pair:
        return power * (pair[0] - 1) + 1, power * (pair[1] - 1) + 1

    def distribution(self, pair: Pair) -> Distribution:
        return Beta(*pair)

    def point(self, pair: Pair) -> Array:
        return np.clip(pair[0] / (pair[0] + pair[1]), 1e-300, 1 - 2**-53)

    def prior_weight(self, prior: Pair, posterior: Pair) -> Array:
        return (prior[0] + prior[1]) / (posterior[0] + posterior[1])


@dataclass(frozen=True)
class GammaKernel(Kernel):
    """x**exponent has a gamma distribution, with this shape and rate."""

    exponent: float

    @property
    def name(self) -> str:  # type: ignore[override]
        return "gamma" if self.exponent > 0 else "inverse-gamma"

    @property
    def family(self) -> str | None:  # type: ignore[override]
        return {1.0: "Gamma", -1.0: "InverseGamma"}.get(self.exponent)

    def priors(self) -> tuple[str, ...]:
        own = {1.0: ("Gamma", "Exponential"), -1.0: ("InverseGamma",)}.get(self.exponent, ())
        return (*own, "LogFlat", *FLAT)

    def natural(self, family: str, args: dict[str, Array]) -> tuple[Array | float, Array | float]:
        if family in (*FLAT, "LogFlat"):
            return (family != "LogFlat") / self.exponent, 0.0
        return args.get("shape", 1.0), args["scale" if family == "InverseGamma" else "rate"]

    def raised(self, pair: Pair, power: Array) -> Pair:
        return power * pair[0] + (1 - power) / self.exponent, power * pair[1]

    def distribution(self, pair: Pair) -> Distribution:
        if abs(self.exponent) == 1:
            return Gamma(*pair) if self.exponent > 0 else InverseGamma(*pair)
        return Power(Gamma(*pair), 1 / self.exponent)

    def point(self, pair: Pair) -> Array:
        return np.clip(pair[0] / pair[1], 1e-300, 1e300) ** (1 / self.exponent)

    def prior_weight(self, prior: Pair, posterior: Pair) -> Array | None:
        if self.exponent == -1:
            return np.where(prior[0] > 1, (prior[0] - 1) / (posterior[0] - 1), np.nan)
        return np.asarray(prior[1] / posterior[1]) if self.exponent == 1 else None


@dataclass(frozen=True)
class NormalKernel(Kernel):
    """The precision, and the precision times the mean."""

    name = "normal"
    family = "Normal"
    ends = (-np.inf, np.inf)

    def priors(self) -> tuple[str, ...]:
        return ("Normal", "HalfNormal", *FLAT)

    def natural(self, family: str, args: dict[str, Array]) -> tuple[Array | float, Array | float]:
        if family == "Normal":
            return args["sd"] ** -2, args["mean"] * args["sd"] ** -2
        return (args["scale"] ** -2 if family == "HalfNormal" else 0.0), 0.0

    def raised(self, pair: Pair, power: Array) -> Pair:
        return power * pair[0], power * pair[1]

    def distribution(self, pair: Pair) -> Distribution:
        return Normal(self.point(pair), pair[0] ** -0.5)

    def point(self, pair: Pair) -> Array:
        return pair[1] / pair[0]

    def proper(self, pair: Pair) -> Array:
        return pair[0] > 0

    def prior_weight(self, prior: Pair, posterior: Pair) -> Array:
        return prior[0] / posterior[0]


@dataclass(frozen=True)
class ParetoKernel(Kernel):
    """x^-(shape + 1) above a minimum."""

    name = "pareto"
    family = "Pareto"
    combine = (np.add, np.maximum)

    def priors(self) -> tuple[str, ...]:
        return ("Pareto", "LogFlat", *FLAT)

    def natural(self, family: str, args: dict[str, Array]) -> tuple[Array | float, Array | float]:
        return (args["shape"], args["minimum"]) if family == "Pareto" else (-(family in FLAT), 0.0)

    def raised(self, pair: Pair, power: Array) -> Pair:
        return power * (pair[0] + 1) - 1, pair[1]

    def distribution(self, pair: Pair) -> Distribution:
        return Pareto(*pair)

    def point(self, pair: Pair) -> Array:
        return pair[1] * (1 + 1 / (1 + pair[0]))
