"""Distributions: the named families, the ways to combine them, and how a spec calls them."""

from bayesspec.families.base import Distribution, Domain, Form, Violations
from bayesspec.families.beta import Beta, BetaLogit
from bayesspec.families.calls import match_form, signature
from bayesspec.families.catalogue import FAMILIES, find_family
from bayesspec.families.censored import Censored
from bayesspec.families.documentation import Entry, reference, reference_markdown
from bayesspec.families.elicitation import elicit
from bayesspec.families.family import Family, IntegerFamily
from bayesspec.families.finite import Categorical, Fixed
from bayesspec.families.gamma import Gamma, InverseGamma
from bayesspec.families.half import HalfCauchy, HalfNormal, HalfStudentT
from bayesspec.families.intervals import log_probability
from bayesspec.families.lifetimes import Exponential, Lomax, Pareto, Weibull
from bayesspec.families.mixture import Mixture
from bayesspec.families.numerics.search import solve_quantile
from bayesspec.families.poisson import Poisson
from bayesspec.families.power import Power
from bayesspec.families.student import StudentT
from bayesspec.families.symmetric import Cauchy, Laplace, Logistic, Normal
from bayesspec.families.transformed import LogitNormal, LogNormal
from bayesspec.families.trials import Bernoulli, Binomial, Geometric, NegativeBinomial
from bayesspec.families.truncated import Truncated
from bayesspec.families.uniform import DiscreteUniform, Flat, LogFlat, Uniform
from bayesspec.families.urns import BetaBinomial, Hypergeometric
from bayesspec.families.vectors import Dirichlet, Multinomial

__all__ = [
    "FAMILIES",
    "Bernoulli",
    "Beta",
    "BetaBinomial",
    "BetaLogit",
    "Binomial",
    "Categorical",
    "Cauchy",
    "Censored",
    "Dirichlet",
    "DiscreteUniform",
    "Distribution",
    "Domain",
    "Entry",
    "Exponential",
    "Family",
    "Fixed",
    "Flat",
    "Form",
    "Gamma",
    "Geometric",
    "HalfCauchy",
    "HalfNormal",
    "HalfStudentT",
    "Hypergeometric",
    "IntegerFamily",
    "InverseGamma",
    "Laplace",
    "LogFlat",
    "LogNormal",
    "Logistic",
    "LogitNormal",
    "Lomax",
    "Mixture",
    "Multinomial",
    "NegativeBinomial",
    "Normal",
    "Pareto",
    "Poisson",
    "Power",
    "StudentT",
    "Truncated",
    "Uniform",
    "Violations",
    "Weibull",
    "elicit",
    "find_family",
    "log_probability",
    "match_form",
    "reference",
    "reference_markdown",
    "signature",
    "solve_quantile",
]
