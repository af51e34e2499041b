"""Each family as one of Stan's, with Stan's arguments in Stan's order."""

from collections.abc import Callable
from dataclasses import dataclass

from bayesspec.errors import error
from bayesspec.expressions.tree import ONE, ZERO, Call, Constant, Expr
from bayesspec.model.ir import Dist
from bayesspec.render.stan.known import shares_of

Spelling = tuple[str, *tuple[Expr, ...]]


def whole(expr: Expr) -> Expr:
    """Marks an argument that Stan takes as an `int`."""
    return Call("int", expr)


def _bernoulli(p: Expr | None = None, logit: Expr = ZERO) -> Spelling:
    return ("bernoulli_logit", logit) if p is None else ("bernoulli", p)


def _binomial(n: Expr, p: Expr | None = None, logit: Expr = ZERO) -> Spelling:
    return ("binomial_logit", whole(n), logit) if p is None else ("binomial", whole(n), p)


def _negative_binomial(**args: Expr) -> Spelling:
    if "mean" in args:
        return "neg_binomial_2", args["mean"], args["dispersion"]
    return "neg_binomial", args["successes"], args["p"] / (1 - args["p"])


def _hypergeometric(population: Expr, successes: Expr, draws: Expr) -> Spelling:
    return "hypergeometric", whole(draws), whole(successes), whole(population - successes)


# A Geometric is shifted by its start, a Half family folded and a LogitNormal transformed, in
# `densities` and `draws`.
_SPELLINGS: dict[str, Callable[..., Spelling]] = {
    "Bernoulli": _bernoulli,
    "Binomial": _binomial,
    "BetaBinomial": lambda n, a, b: ("beta_binomial", whole(n), a, b),
    "Poisson": lambda rate: ("poisson", rate),
    "Geometric": lambda p, start: _negative_binomial(successes=ONE, p=p),
    "NegativeBinomial": _negative_binomial,
    "Hypergeometric": _hypergeometric,
    "DiscreteUniform": lambda lower, upper: ("discrete_range", whole(lower), whole(upper)),
    "Multinomial": lambda n, p: ("multinomial", p),
    "Dirichlet": lambda concentration: ("dirichlet", concentration),
    "Uniform": lambda lower, upper: ("uniform", lower, upper),
    "Normal": lambda mean, sd: ("normal", mean, sd),
    "Cauchy": lambda location, scale: ("cauchy", location, scale),
    "Laplace": lambda location, scale: ("double_exponential", location, scale),
    "Logistic": lambda location, scale: ("logistic", location, scale),
    "StudentT": lambda df, location, scale: ("student_t", df, location, scale),
    "HalfNormal": lambda scale: ("normal", ZERO, scale),
    "HalfCauchy": lambda scale: ("cauchy", ZERO, scale),
    "HalfStudentT": lambda df, scale: ("student_t", df, ZERO, scale),
    "LogNormal": lambda log_mean, log_sd: ("lognormal", log_mean, log_sd),
    "LogitNormal": lambda logit_mean, logit_sd: ("normal", logit_mean, logit_sd),
    "Exponential": lambda rate: ("exponential", rate),
    "Gamma": lambda shape, rate: ("gamma", shape, rate),
    "InverseGamma": lambda shape, scale: ("inv_gamma", shape, scale),
    "Weibull": lambda shape, scale: ("weibull", shape, scale),
    "Pareto": lambda shape, minimum: ("pareto", minimum, shape),
    "Beta": lambda a, b: ("beta", a, b),
}


@dataclass(frozen=True)
class StanFamily:
    name: str
    args: tuple[Expr, ...]

    def call(self, suffix: str, *at: Expr) -> Expr:
        return Call(f"{self.name}_{suffix}", *at, *self.args)


def in_stan(dist: Dist, keep_logit: bool = False) -> StanFamily:
    """Stan has densities in terms of a logit, but no cdfs."""
    args = dict(dist.args)
    if "logit" in args and not keep_logit:
        args["p"] = Call("inv_logit", args.pop("logit"))
    if dist.family == "Categorical" and dist.values:
        shares = args["p"]
        if isinstance(shares, Call) and shares.op == "table_row":
            shares = Call("stack", *shares_of(shares, len(dist.values)))
        return StanFamily("categorical", (shares,))
    if dist.family not in _SPELLINGS:
        raise error("unsupported", f"{dist.family} cannot be written in Stan here")
    name, *ordered = _SPELLINGS[dist.family](**args)
    return StanFamily(name, tuple(ordered))


def values_of(dist: Dist) -> list[Expr]:
    return [Constant(value) for value in dist.values or ()]
