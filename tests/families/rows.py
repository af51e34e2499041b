"""One row for each family: ordinary arguments, scipy's version, and the textbook density."""

from collections.abc import Callable
from dataclasses import dataclass, field

import mpmath as mp
import numpy as np
from scipy import special, stats

from bayesspec.families import FAMILIES


@dataclass
class Row:
    name: str
    arguments: tuple
    scipy: Callable
    density: Callable  # of x and the arguments, in mpmath
    extremes: list = field(default_factory=list)  # arguments at which scipy is no oracle

    def build(self, arguments=None):
        return FAMILIES[self.name](*(self.arguments if arguments is None else arguments))

    def oracle(self):
        return self.scipy(*map(float, self.arguments))

    def exact_logpdf(self, x, arguments):
        return float(mp.log(self.density(mp.mpf(float(x)), *map(mp.mpf, arguments))))


class LogitNormal(stats.rv_continuous):
    def _argcheck(self, m, s):
        return s > 0

    def _pdf(self, x, m, s):
        return stats.norm.pdf(special.logit(x), m, s) / (x * (1 - x))

    def _cdf(self, x, m, s):
        return special.ndtr((special.logit(x) - m) / s)

    def _ppf(self, p, m, s):
        return special.expit(m + s * special.ndtri(p))

    def _munp(self, k, m, s):
        z, weights = np.polynomial.hermite_e.hermegauss(100)
        return weights @ special.expit(m + s * z) ** k / weights.sum()


class HalfT(stats.rv_continuous):
    def _pdf(self, x, df):
        return 2 * stats.t.pdf(x, df)

    def _cdf(self, x, df):
        return stats.f.cdf(x * x, 1, df)

    def _ppf(self, p, df):
        return np.sqrt(stats.f.ppf(p, 1, df))

    def _munp(self, k, df):
        return df ** (k / 2) * special.beta((k + 1) / 2, (df - k) / 2) / special.beta(0.5, df / 2)


def student(x, df, m, s):
    return (1 + ((x - m) / s) ** 2 / df) ** (-(df + 1) / 2) / (s * df**0.5 * mp.beta(0.5, df / 2))


choose = mp.binomial
ROWS = [
    Row("Bernoulli", (0.3,), stats.bernoulli, lambda x, p: p if x else 1 - p, [(1e-300,)]),
    Row("Binomial", (25, 0.3), stats.binom,
        lambda x, n, p: choose(n, x) * p**x * (1 - p) ** (n - x),
        [(1e9, 0.3), (1e9, 1e-8), (1e9, 1 - 1e-6), (3000, 0.4), (1e12, 0.7)]),
    Row("BetaBinomial", (25, 2.5, 0.7), stats.betabinom,
        lambda x, n, a, b: choose(n, x) * mp.beta(a + x, b + n - x) / mp.beta(a, b),
        [(20, 1e12, 3e12), (5000, 1e-3, 1e-3), (5000, 700, 2000)]),
    Row("Poisson", (4.5,), stats.poisson, lambda x, r: r**x * mp.exp(-r) / mp.factorial(x),
        [(1e9,), (1e12,), (350,), (5e4,), (1e-300,)]),
    Row("Geometric", (0.2, 1), lambda p, start: stats.geom(p, loc=start - 1),
        lambda x, p, start: p * (1 - p) ** (x - start), [(1e-9, 0)]),
    Row("NegativeBinomial", (2.5, 0.3), stats.nbinom,
        lambda x, r, p: choose(x + r - 1, x) * p**r * (1 - p) ** x,
        [(1e9, 0.3), (1e-3, 1e-3), (1e12, 1 - 1e-11), (2, 1e-9)]),
    Row("Hypergeometric", (50, 20, 35), stats.hypergeom,
        lambda x, N, K, n: choose(K, x) * choose(N - K, n - x) / choose(N, n),
        [(1e9, 3e8, 1e4), (1e9, 1e4, 1e5)]),
    Row("DiscreteUniform", (-2, 7), lambda a, b: stats.randint(a, b + 1),
        lambda x, a, b: 1 / (b - a + 1), [(1, 1e12)]),
    Row("Uniform", (-1, 3), lambda a, b: stats.uniform(a, b - a), lambda x, a, b: 1 / (b - a)),
    Row("Normal", (1, 2), stats.norm, mp.npdf, [(0, 1e-300), (1e9, 1e3)]),
    Row("Cauchy", (1, 2), stats.cauchy, lambda x, m, s: student(x, mp.mpf(1), m, s)),
    Row("Laplace", (1, 2), stats.laplace, lambda x, m, s: mp.exp(-abs(x - m) / s) / (2 * s)),
    Row("Logistic", (1, 2), stats.logistic, lambda x, m, s: mp.sech((x - m) / s / 2) ** 2 / 4 / s),
    Row("StudentT", (3.5, 1, 2), stats.t, student, [(1e12, 0, 1), (0.1, 0, 1), (300, 0, 1)]),
    Row("HalfNormal", (2,), lambda s: stats.halfnorm(0, s), lambda x, s: 2 * mp.npdf(x, 0, s)),
    Row("HalfCauchy", (2,), lambda s: stats.halfcauchy(0, s),
        lambda x, s: 2 * student(x, mp.mpf(1), 0, s)),
    Row("HalfStudentT", (4, 2), lambda df, s: HalfT(a=0)(df, scale=s),
        lambda x, df, s: 2 * student(x, df, 0, s), [(1e12, 1), (0.1, 1)]),
    Row("LogNormal", (0.5, 0.8), lambda m, s: stats.lognorm(s, scale=np.exp(m)),
        lambda x, m, s: mp.npdf(mp.log(x), m, s) / x, [(0, 15)]),
    Row("LogitNormal", (0.5, 0.8), LogitNormal(a=0, b=1),
        lambda x, m, s: mp.npdf(mp.log(x / (1 - x)), m, s) / (x * (1 - x)), [(-30, 5)]),
    Row("Exponential", (2.5,), lambda r: stats.expon(0, 1 / r), lambda x, r: r * mp.exp(-r * x)),
    Row("Gamma", (2.5, 3), lambda a, r: stats.gamma(a, scale=1 / r),
        lambda x, a, r: r**a * x ** (a - 1) * mp.exp(-r * x) / mp.gamma(a),
        [(1e12, 0.37), (1e7, 1e9), (2e4, 1), (250, 3), (1e-3, 1e-3), (50, 1e100)]),
    Row("InverseGamma", (4.5, 3), lambda a, s: stats.invgamma(a, scale=s),
        lambda x, a, s: s**a * x ** (-a - 1) * mp.exp(-s / x) / mp.gamma(a),
        [(1e12, 0.37), (0.01, 0.01)]),
    Row("Weibull", (1.7, 3), lambda k, s: stats.weibull_min(k, scale=s),
        lambda x, k, s: k / s * (x / s) ** (k - 1) * mp.exp(-((x / s) ** k)),
        [(1e9, 3), (0.02, 1)]),
    Row("Pareto", (3.5, 2), lambda a, m: stats.pareto(a, scale=m),
        lambda x, a, m: a * m**a / x ** (a + 1), [(1e9, 3), (0.05, 1)]),
    Row("Beta", (2.5, 6), stats.beta,
        lambda x, a, b: x ** (a - 1) * (1 - x) ** (b - 1) / mp.beta(a, b),
        [(1e12 + 0.1, 3e12), (3e12, 1e9), (1000, 69521), (2, 1e12), (0.5, 1e9), (0.01, 0.01),
         (1e-3, 5), (1e6, 0.5), (900, 1100), (1, 1)]),
]  # fmt: skip
