"""The posterior, averaged over a survey of the subsets, in the data's own units."""

import math
from functools import cache, cached_property

import numpy as np
from scipy import special

from bayesspec.arrays import Array
from bayesspec.families import Categorical, Distribution, Gamma, Power, StudentT
from bayesspec.posterior.averaged import Marginal, ModelAverage
from bayesspec.posterior.transforms import Bijection
from bayesspec.solvers.subsets.fits import AT_ONCE, Fits, Padded
from bayesspec.solvers.subsets.marginals import Blended, Spiked
from bayesspec.solvers.subsets.regression import Regression
from bayesspec.solvers.subsets.survey import CAUTION, Survey


class _Choice(Categorical):
    def _quantile(self, p: Array, q: Array) -> Array:
        """By bisection, as there are thousands of levels."""
        return self.values[np.searchsorted(np.cumsum(self.p)[:-1], p)]


class SubsetAverage(ModelAverage):
    def __init__(self, names: tuple[str, str, str], regression: Regression, survey: Survey) -> None:
        self.names, self.regression, self.survey = names, regression, survey
        self.sample, self.included = survey.sample, survey.sample.included
        self.centre, self.outcome_mean = regression.means[:-1], float(regression.means[-1])
        self.rows, self.is_searched = regression.rows, survey.is_searched
        self.is_sampled = bool(survey.sample.noise.any())
        self.fits = Fits(regression, self.included)
        self._marginal = cache(self._new_marginal)

    @cached_property
    def error(self) -> float:  # type: ignore[override]
        weights = self.sample.weights
        unrelated = CAUTION / 2 * float(np.linalg.norm(weights * self.sample.noise))
        sampled = max(unrelated, float(self.sample.error(self.included.T * 1.0, weights).max()))
        return 2 * max(sampled, float(self.survey.inclusion_error.max()))

    @cached_property
    def _squares(self) -> Array:
        return self.fits.squares * self.regression.lengths[-1] ** 2

    def subset(self) -> Distribution:
        return _Choice(self.sample.weights)

    def sd(self, subset: Array) -> Distribution:
        return Power(Gamma(self.regression.df / 2, self._squares[subset.astype(np.intp)] / 2), -0.5)

    def combination(self, weights: Array) -> tuple[Array, Array]:
        regression, shrinkage = self.regression, self.regression.shrinkage
        fitted = self.fits.solve(weights * regression.units) @ regression.root[:, :-1].T
        loadings = fitted * (math.sqrt(shrinkage) / regression.lengths[-1])
        return shrinkage * fitted @ regression.root[:, -1], loadings

    def draws(self, count: int, rng: np.random.Generator) -> dict[str, Array]:
        regression, shrinkage = self.regression, self.regression.shrinkage
        subsets = rng.choice(len(self.included), count, p=self.sample.weights)
        sd = np.sqrt(self._squares[subsets] / rng.chisquare(regression.df, count))[:, None]
        # Least squares on an outcome with noise added has the right covariance.
        noise = rng.standard_normal((count, len(regression.root))) * sd / regression.lengths[-1]
        outcomes = shrinkage * regression.root[:, -1] + math.sqrt(shrinkage) * noise
        sides = outcomes @ regression.root[:, :-1]
        pieces = [slice(start, start + AT_ONCE) for start in range(0, count, AT_ONCE)]
        fitted = [
            Padded(regression, self.included[subsets[own]]).solve(sides[own]) for own in pieces
        ]
        intercept = rng.normal(self.outcome_mean, sd / math.sqrt(self.rows))
        drawn = intercept, np.concatenate(fitted) * regression.units, sd
        return {name: values[:, None] for name, values in zip(self.names, drawn, strict=True)}

    def _students(self, locations: Array, scales: Array, weights: Array) -> Blended:
        shape = self.regression.df, locations, scales
        return Blended(StudentT(*shape), shape, self.survey, weights)

    def mixed(self, means: Array, sds: Array) -> Marginal:
        weights, is_live = self.sample.weights, sds > 0
        scales = np.where(is_live, sds, sds.max() or 1) * np.sqrt(
            self._squares / self.regression.df
        )
        rest = self._students(means, scales, weights * is_live if is_live.any() else weights)
        rest.moment_error = max(rest.moment_error, self.survey.rounding)
        if is_live.all():
            return rest
        shares = float(weights @ ~is_live), float(weights @ is_live)
        doubt = float(self.sample.error(1.0 * is_live, weights)) or self.error * (shares[1] == 0)
        return Spiked(float(means[~is_live][0]), shares, rest, doubt)

    def marginal(self, name: str, element: int) -> Marginal:
        return self._marginal(name, element)

    def _new_marginal(self, name: str, element: int) -> Marginal:
        return (self._intercept, self._coefficient, self._sd)[self.names.index(name)](element)

    def _over(self, df: float) -> float:
        """1 / (the degrees of freedom - df), or NaN where that moment does not exist."""
        return 1 / (self.regression.df - df) if self.regression.df > df else math.nan

    def _with_moments(self, law: Blended, mean: float, variance: float) -> Blended:
        """Those over every subset, in place of those over the sample."""
        law.moments = (mean if self.regression.df > 1 else math.nan), variance
        law.moment_error = max(self.is_searched * law.moment_error, self.survey.rounding)
        return law

    def _intercept(self, _: int) -> Marginal:
        regression, weights = self.regression, self.sample.weights
        scales = np.sqrt(self._squares / regression.df / self.rows)
        law = self._students(np.full(len(weights), self.outcome_mean), scales, weights)
        variance = self.survey.averages.squares[0] * regression.lengths[-1] ** 2 * self._over(2)
        return self._with_moments(law, self.outcome_mean, variance / self.rows)

    def _sd(self, _: int) -> Marginal:
        df, length = self.regression.df, self.regression.lengths[-1]
        log_scale = np.full(len(self._squares), math.sqrt(special.polygamma(1, df / 2)) / 2)
        law = Blended(
            self.sd(np.arange(len(self._squares))),
            (df, np.log(self._squares / df) / 2, log_scale),
            self.survey,
            self.sample.weights,
            Bijection(np.zeros(()), None),
        )
        # The sd is the root of the squares, times an independent variable.
        standard = Power(Gamma(df / 2, 0.5), -0.5)
        square, root = self.survey.averages.squares
        variance = square * standard.variance() + max(square - root**2, 0) * standard.mean() ** 2
        return self._with_moments(law, float(length * root * standard.mean()), length**2 * variance)

    def _coefficient(self, k: int) -> Marginal:
        """Each subset speaks for the coefficient, whether or not it holds it."""
        averages, near, unit = self.survey.averages, self.fits.neighbours, self.regression.units[k]
        inclusion, doubt = float(averages.inclusion[k]), float(self.survey.inclusion_error[k])
        log = np.log(self.sample.weights) + special.log_expit(near.log_odds[:, k])
        scales = np.sqrt(near.spread[:, k] / self.regression.df) * unit
        weights = np.exp(log - log.max()) if log.max() > -np.inf else self.sample.weights
        rest = self._students(near.location[:, k] * unit, scales, weights)
        if inclusion > 0:
            mean = averages.location[k] / inclusion
            between = max(averages.location_squared[k] / inclusion - mean**2, 0)
            within = averages.spread[k] / inclusion * self._over(2)
            self._with_moments(rest, mean * unit, (between + within) * unit**2)
        law = Spiked(0.0, (float(averages.exclusion[k]), inclusion), rest, doubt)
        law.moment_error = float(self.survey.moment_error[k])
        law.stated = {"inclusion": inclusion, "inclusion_error": doubt}
        return law
