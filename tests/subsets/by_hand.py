"""The g-prior posterior, one subset at a time with scipy.stats, as the tests' oracle."""

import itertools

import numpy as np
from scipy import optimize, special, stats


def simulated(rows, count, seed=0, effects=(0.6, -0.3, 0.2)):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, count)) + 0.7 * rng.normal(size=(rows, 1))
    y = 3 + x[:, : len(effects)] @ effects + rng.normal(size=rows)
    return x * np.arange(1, count + 1) + 5, y


def spec_of(x, y, prior="GPrior(g=30, inclusion=0.4)", **more):
    names = [f"x{k}" for k in range(x.shape[1])]
    return {
        "parameter_space": {"beta": {"predictors": names}},
        "prior": {"alpha": "Flat()", "beta": prior, "sigma": "LogFlat()"},
        "sampling_model": {"y": "Normal(alpha + linear(beta), sigma)"},
        "data": {"y": list(y), **dict(zip(names, x.T.tolist(), strict=True))},
        **more,
    }


class ByHand:
    def __init__(self, x, y, g=30, prior=lambda k, p: 0.4**k * 0.6 ** (p - k)):
        (self.rows, count), self.df = x.shape, len(y) - 1
        self.centre, self.level, shrink = x.mean(axis=0), y.mean(), g / (1 + g)
        x, y, found = x - self.centre, y - self.level, []
        for subset in map(np.array, itertools.product([False, True], repeat=count)):
            own, size = x[:, subset], subset.sum()
            if size and np.linalg.matrix_rank(own) < size:
                continue
            inverse = np.zeros((count, count))
            inverse[np.ix_(subset, subset)] = shrink * np.linalg.inv(own.T @ own)
            mean = inverse @ x.T @ y
            squares = y @ y - y @ x @ mean
            log = np.log(prior(size, count)) - size / 2 * np.log1p(g)
            found.append((subset, mean, inverse, squares, log - self.df / 2 * np.log(squares)))
        self.subsets, self.means, self.covariances, self.squares, self.logs = map(
            np.array, zip(*found, strict=True)
        )
        self.weights = special.softmax(self.logs)
        self.inclusion = self.weights @ self.subsets

    def law(self, weights, shift=0.0, extra=0.0):
        """The cdf, mean and sd of shift + weights · beta + a normal of variance extra × sigma²."""
        means = shift + self.means @ weights
        scales = np.sqrt((self.covariances @ weights @ weights + extra) * self.squares / self.df)
        live = scales > 0

        def cdf(x):
            each = stats.t.cdf(x, self.df, means[live], scales[live])
            return self.weights[live] @ each + self.weights[~live].sum() * (x >= shift)

        mean = self.weights @ means
        variance = self.weights @ ((means - mean) ** 2 + scales**2 * self.df / (self.df - 2))
        return cdf, mean, np.sqrt(variance)

    def sd_law(self):
        def cdf(x):
            return self.weights @ stats.chi2.sf(self.squares / max(x, 1e-9) ** 2, self.df)

        mean = self.weights @ np.sqrt(self.squares) * stats.chi.expect(lambda c: 1 / c, (self.df,))
        return cdf, mean, np.sqrt(self.weights @ self.squares / (self.df - 2) - mean**2)

    def draws(self, count):
        rng = np.random.default_rng(1)
        chosen = rng.choice(len(self.weights), count, p=self.weights)
        sigma = np.sqrt(self.squares[chosen] / rng.chisquare(self.df, count))
        values, vectors = np.linalg.eigh(self.covariances)
        roots = vectors * np.sqrt(np.maximum(values, 0))[:, None]
        noise = np.einsum("nij,nj->ni", roots[chosen], rng.normal(size=(count, len(self.centre))))
        return (self.means[chosen] + sigma[:, None] * noise) * self.subsets[chosen], sigma


def summary_of(cdf, mean, sd):
    def quantile(p):
        return optimize.brentq(lambda x: cdf(x) - p, mean - 50 * sd, mean + 50 * sd, xtol=1e-14)

    ends = {"lower": quantile(0.025), "median": quantile(0.5), "upper": quantile(0.975)}
    return {"mean": mean, "sd": sd, **ends}
