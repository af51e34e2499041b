"""Too many subsets to list: weighted tempered Gibbs sampling (Zanella and Roberts, 2019).

Each step flips one predictor, favouring those whose present state is unlikely, so that alike
predictors swap places readily. Averages use each predictor's exact law given the others. The
chains are independent, and their disagreement is the standard error.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bayesspec.arrays import Array
from bayesspec.solvers.subsets.fits import Fits, Padded
from bayesspec.solvers.subsets.regression import Regression
from bayesspec.solvers.subsets.survey import CAUTION, TOP, Averages, PrioritySample, Sample, Survey

CHAINS = 64
STEPS_IN_A_ROUND = 4  # for each predictor
FEWEST_ROUNDS = 4  # after as many that are thrown away
WORK = 2e10  # at the default tolerance, in rough multiplications
DEFAULT_TOLERANCE = 0.03  # for CAUTION standard errors
EXPLORATION = 5  # added to the expected size, and shared out among the predictors


@dataclass(frozen=True)
class _Round:
    states: Array  # (step, chain, byte)
    weights: Array  # (step, chain)
    sums: Array  # (average, chain, predictor), weighted
    squares: Array  # (2,), weighted


class _Chains:
    def __init__(self, regression: Regression, rng: np.random.Generator) -> None:
        self.regression, self.rng, self.work = regression, rng, 0.0
        self.included = np.full((CHAINS, regression.count), regression.log_prior[0] == -np.inf)
        # Start far apart, so that chains that cannot mix will disagree.
        for _ in range(min(regression.count // 4, int(regression.df // 2), 12)):
            allowed = Padded(regression, self.included).neighbours().log_odds > -np.inf
            chosen = np.arange(CHAINS), rng.integers(regression.count, size=CHAINS)
            self.included[chosen] |= allowed[chosen]

    def round(self) -> _Round:
        count, states, weights = self.regression.count, [], []
        sums, squares = np.zeros((4, CHAINS, count)), np.zeros(2)
        for _ in range(STEPS_IN_A_ROUND * count):
            fits = Padded(self.regression, self.included)
            near = fits.neighbours()
            chance = 1 / (1 + np.exp(-near.log_odds))
            against = np.where(self.included, -near.log_odds, near.log_odds)
            rates = (chance + EXPLORATION / count) * (1 + np.exp(np.minimum(against, 600)))
            rates = np.cumsum(rates, axis=1)
            weight = 1 / rates[:, -1]
            share = weight[:, None] * chance
            located = share * near.location
            sums += share, located, located * near.location, share * near.spread
            own = self.regression.squares(fits.unexplained)
            squares += weight @ own, weight @ np.sqrt(own)
            states.append(np.packbits(self.included, axis=1))
            weights.append(weight)
            flip = (rates > self.rng.random((CHAINS, 1)) * rates[:, -1:]).argmax(axis=1)
            possible = against[np.arange(CHAINS), flip] > -np.inf
            self.included[np.arange(CHAINS), flip] ^= possible
            self.work += CHAINS * count * (fits.members.shape[1] ** 2 + 300)
        return _Round(np.array(states), np.array(weights), sums, squares)


def _estimates(rounds: list[_Round], df: float) -> tuple[Averages, Array, Array]:
    """The averages, and the errors of each inclusion and of each coefficient's moments."""
    sums = np.sum([own.sums for own in rounds], axis=0)
    weights = np.sum([own.weights.sum(axis=0) for own in rounds], axis=0)
    means = sums.sum(axis=1) / weights.sum()
    off = (sums - means[:, None] * weights[:, None]) / weights.sum()  # each chain's pull
    inclusion, location, location_squared, spread = means
    df = max(df - 2, 1)
    variance = np.maximum(location_squared - location**2 + spread / df, 1e-300)
    in_sd = (off[2] - 2 * location * off[1] + off[3] / df) / (2 * variance)
    errors = np.linalg.norm([off[0], off[1] / np.sqrt(variance), in_sd], axis=1)
    # Chains that each stay where they began do not average out.
    stuck = CHAINS * errors[0] ** 2 > 0.3 * inclusion * (1 - inclusion) + 1e-4
    errors *= np.sqrt(CHAINS) if stuck.any() else CAUTION
    squares = np.sum([own.squares for own in rounds], axis=0) / weights.sum()
    inclusion = np.minimum(inclusion, 1)
    averages = Averages(inclusion, 1 - inclusion, location, location_squared, spread, squares)
    return averages, errors[0] + 1e-12, errors[1:].max(axis=0) + 1e-12


def searched(regression: Regression, kept: int, seed: int, tolerance: float | None) -> Survey:
    """The tolerance is for inclusion probabilities."""
    rng, tolerance = np.random.default_rng(seed), tolerance or DEFAULT_TOLERANCE
    chains = _Chains(regression, rng)
    budget = WORK * np.clip(DEFAULT_TOLERANCE / tolerance, 1, 4) ** 2
    rounds = [chains.round() for _ in range(FEWEST_ROUNDS)]
    while True:
        rounds.append(chains.round())
        warm = max(FEWEST_ROUNDS // 2, len(rounds) // 5)
        averages, inclusion_error, moment_error = _estimates(rounds[warm:], regression.df)
        settled = bool(inclusion_error.max() <= tolerance)
        if (settled and len(rounds) - warm >= FEWEST_ROUNDS) or chains.work > budget:
            break
    states = np.concatenate([own.states for own in rounds]).reshape(-1, rounds[0].states.shape[-1])
    weights = np.concatenate([own.weights for own in rounds[warm:]]).ravel()
    early, late = states[: -len(weights)], states[-len(weights) :]
    picked = PrioritySample(kept, rng)
    picked.offer(np.log(weights), np.arange(len(weights)))
    steps = np.sort(picked.items)
    shares = picked.weights(np.log(weights[steps]))[0]
    sample = Sample(_unpacked(late[steps], regression), shares, np.ones(len(steps)), steps % CHAINS)
    log_total = _log_total(regression, early[-2 * kept :], late, weights)
    return Survey(
        f"{len(weights):,} steps of a search over subsets",
        log_total,
        averages,
        sample,
        _top(regression, late[steps], log_total),
        inclusion_error,
        moment_error,
        regression.rounding(averages.location_squared, averages.spread, averages.squares[0]),
        settled,
    )


def _unpacked(states: Array, regression: Regression) -> Array:
    return np.unpackbits(states, axis=1, count=regression.count).astype(bool)


def _log_total(regression: Regression, early: Array, late: Array, weights: Array) -> float:
    """The weight of the subsets seen early, over their later share (George and McCulloch, 1997)."""
    known = np.unique(early, axis=0)
    whole = np.dtype((np.void, late.shape[1]))
    share = weights[np.isin(late.view(whole), known.view(whole)).ravel()].sum() / weights.sum()
    log_weights = Fits(regression, _unpacked(known, regression)).log_weights
    return float(special.logsumexp(log_weights) - np.log(max(share, 1 / len(weights))))


def _top(regression: Regression, states: Array, log_total: float) -> list[tuple[Array, float]]:
    subsets = _unpacked(np.unique(states, axis=0), regression)
    log = Fits(regression, subsets).log_weights
    log = log - max(log_total, special.logsumexp(log))
    return [(subsets[k], float(np.exp(log[k]))) for k in np.argsort(-log, kind="stable")[:TOP]]
