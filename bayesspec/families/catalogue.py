"""The families that a spec can call, by name."""

from collections.abc import Mapping

from bayesspec.families.beta import Beta
from bayesspec.families.family import Family
from bayesspec.families.finite import Categorical, Fixed
from bayesspec.families.gamma import Gamma, InverseGamma
from bayesspec.families.half import HalfCauchy, HalfNormal, HalfStudentT
from bayesspec.families.lifetimes import Exponential, Pareto, Weibull
from bayesspec.families.poisson import Poisson
from bayesspec.families.student import StudentT
from bayesspec.families.symmetric import Cauchy, Laplace, Logistic, Normal
from bayesspec.families.transformed import LogitNormal, LogNormal
from bayesspec.families.trials import Bernoulli, Binomial, Geometric, NegativeBinomial
from bayesspec.families.uniform import DiscreteUniform, Flat, LogFlat, Uniform
from bayesspec.families.urns import BetaBinomial, Hypergeometric
from bayesspec.families.vectors import Dirichlet, Multinomial

GROUPS: Mapping[str, tuple[type[Family], ...]] = {
    "Counts": (
        Bernoulli, Binomial, BetaBinomial, Poisson, Geometric, NegativeBinomial, Hypergeometric,
        DiscreteUniform,
    ),
    "Levels": (Categorical, Multinomial, Dirichlet),
    "Real numbers": (Uniform, Normal, Cauchy, Laplace, Logistic, StudentT),
    "Positive numbers": (
        HalfNormal, HalfCauchy, HalfStudentT, LogNormal, Exponential, Gamma, InverseGamma, Weibull,
        Pareto,
    ),
    "Proportions": (Beta, LogitNormal),
    "Flat priors and point masses": (Flat, LogFlat, Fixed),
}  # fmt: skip

FAMILIES: Mapping[str, type[Family]] = {
    family.__name__: family for group in GROUPS.values() for family in group
}
_BY_FOLDED_NAME = {name.casefold(): family for name, family in FAMILIES.items()}


def find_family(name: str) -> type[Family] | None:
    """Ignores case and underscores."""
    return _BY_FOLDED_NAME.get(name.replace("_", "").casefold())
