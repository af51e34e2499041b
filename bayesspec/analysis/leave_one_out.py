"""The sum over observations of log p(y | all the others).

Each term is a ratio of two evidences, so a refit gives it exactly. Where refits cost too much it
is 1 / E[1 / p(y | parameters)] (Gelfand, 1996), which is trusted only for an observation whose
weights are even; any other is refitted after all.
"""

from dataclasses import replace

import numpy as np

from bayesspec.analysis.rows import row_counts
from bayesspec.arrays import Array, log_sum
from bayesspec.errors import SpecError, error
from bayesspec.expressions.evaluate import Values
from bayesspec.expressions.tree import ONE, Constant
from bayesspec.model.factors import Factor, merged, rows_are_separate, some_rows
from bayesspec.model.support import support
from bayesspec.posterior.draws import draw
from bayesspec.posterior.grid import REPLICATES, Nodes
from bayesspec.posterior.limits import TooWide
from bayesspec.posterior.steps import OnGrid
from bayesspec.solvers.coordinates import dimension_of
from bayesspec.solvers.fit import Fit, fit, problem_of
from bayesspec.solvers.solve import solve

CHEAP, DEAR = 4.0, 30.0  # estimated seconds of refits: by choice, and by necessity
MOST_CELLS = 40_000_000  # records times rows, for refits in a batch
NUMBERS_AT_ONCE = 1_000_000
DRAWS = 8000
EVEN_DRAWS, EVEN_NODES = 0.5, 0.2  # the least effective share of the sample
Sample = tuple[Values, Array]  # values, and their weights


def leave_one_out(fitted: Fit) -> tuple[float, float]:
    """The sum and its error. Raises SpecError where there is no honest answer."""
    factors = [merged(factor) for factor in fitted.joint.observations]
    counts = list(map(row_counts, factors))
    if not any(own.any() for own in counts):
        raise error("data", "there is no data")
    refits = _Refits(fitted, factors, counts)
    left = [np.flatnonzero(own) for own in counts]
    total = doubt = 0.0
    grid = None if refits.is_batched else _whole_grid(fitted)
    if not refits.is_batched and (grid or refits.seconds(left) > CHEAP):
        samples = _from_grid(grid) if grid else _from_draws(fitted, factors)
        sums = np.zeros(len(samples))
        for k, factor in enumerate(factors):
            logs, is_even = _reweighted(factor, left[k], samples, grid)
            sums += logs[:, is_even] @ counts[k][left[k][is_even]]
            left[k] = left[k][~is_even]
        # The first sample is the whole; the rest are its blocks, or a coarser rule.
        total, rest = sums[0], sums[1:]
        doubt = (
            abs(rest[0] - total) if len(rest) == 1 else 3 * rest.std(ddof=1) / np.sqrt(len(rest))
        )
        if refits.seconds(left) > DEAR:
            count = sum(map(len, left))
            raise error(
                "limit",
                f"{count:,} observations are too influential to reweight, and too many to refit",
            )
    for k, rows in enumerate(left):
        if len(rows):
            logs, errors = refits.logs(k, rows)
            total, doubt = total + logs @ counts[k][rows], doubt + errors @ counts[k][rows]
    return total, doubt + 1e-13 * abs(total)


class _Refits:
    def __init__(self, fitted: Fit, factors: list[Factor], counts: list[Array]) -> None:
        self.fitted, self.factors, self.counts = fitted, factors, counts
        self.rows, solved = sum(map(len, counts)), fitted.solved
        blocks = [block for part in solved.plan.components for block in part.blocks]
        self.is_batched = (
            not solved.grids
            and not any(block.numerical or block.one_at_a_time for block in blocks)
            and self.rows * max([self.rows, *[block.width for block in blocks]]) <= MOST_CELLS
        )
        width = max([self.rows, *[block.width * (1 + 4 * block.numerical) for block in blocks]])
        each = sum(0.02 + grid.evaluations * (100 + 30 * width) * 1e-9 for grid in solved.grids)
        self.each = each + 0.005 + width * 1e-6 + 0.1 * any(b.one_at_a_time for b in blocks)

    def seconds(self, rows: list[Array]) -> float:
        return self.each * sum(map(len, rows))

    def logs(self, k: int, rows: Array) -> tuple[Array, Array]:
        whole, logs, errors = self.fitted.solved, np.empty(len(rows)), np.empty(len(rows))
        start, step = 0, max(1, NUMBERS_AT_ONCE // self.rows) if self.is_batched else 1
        while start < len(rows):
            chosen = rows[start : start + step]
            weights = np.maximum(
                self.counts[k] - (np.arange(len(self.counts[k])) == chosen[:, None]), 0
            )
            factors = list(self.factors)
            factors[k] = replace(factors[k], weight=Constant(weights, True))
            joint = replace(self.fitted.joint, batch=len(chosen), observations=tuple(factors))
            try:
                solved = fit(joint, self.fitted.settings).solved
            except TooWide as wide:
                if len(chosen) == 1:
                    raise
                step = wide.piece(len(chosen))
                continue
            except SpecError as failure:
                raise error("unsupported", f"with one observation left out, {failure}") from None
            own = slice(start, start := start + len(chosen))
            logs[own] = whole.log_evidence[0] - solved.log_evidence
            rounding = 2e-15 * abs(whole.log_evidence[0])
            errors[own] = whole.evidence_error + solved.evidence_error + rounding
        return logs, errors


def _whole_grid(fitted: Fit) -> OnGrid | None:
    """One grid over every parameter that the data informs, if there is one or can easily be."""
    joint, planned = fitted.joint, fitted.solved.plan
    names = frozenset().union(*[factor.names for factor in joint.observations])
    if planned.finite or len(planned.components) != 1 or not names.isdisjoint(planned.forward):
        return None
    part, steps = planned.components[0], fitted.solved.steps
    if part.blocks:
        if sum(map(dimension_of, part.problem.unknowns.values())) > 3:
            return None
        problem = problem_of(joint, fitted.settings)
        try:
            declined = dict.fromkeys(problem.unknowns, "")
            steps = solve(replace(problem, declined=declined), 1, fitted.settings).steps
        except SpecError:
            return None
    step = steps.get(min(names))
    is_whole = isinstance(step, OnGrid) and names <= set(step.names) and not step.grid.advice
    return step if is_whole and isinstance(step, OnGrid) else None


def _from_grid(step: OnGrid) -> list[Sample]:
    def at(nodes: Nodes | None) -> Sample:
        assert nodes is not None
        return step.values(nodes.points[:, None]), nodes.weights

    fine = step.grid.nodes(0)
    if fine and fine.replicated:
        return _with_blocks(at(fine))
    finer = step.grid.nodes(1)
    return [at(finer), at(fine)] if finer else [at(fine), at(step.grid.nodes(-1))]


def _from_draws(fitted: Fit, factors: list[Factor]) -> list[Sample]:
    names, rows = frozenset().union(*[f.names for f in factors]), sum(f.rows for f in factors)
    count = REPLICATES * int(np.clip(1e8 / rows, 1000, DRAWS) // REPLICATES)
    values = draw(fitted.posterior, names, count, np.random.default_rng(fitted.settings.seed))
    return _with_blocks((values, np.full(count, 1 / count)))


def _with_blocks(sample: Sample) -> list[Sample]:
    values, weights = sample
    blocks = np.array_split(np.arange(len(weights)), REPLICATES)
    return [
        sample,
        *[({n: x[b] for n, x in values.items()}, weights[b] / weights[b].sum()) for b in blocks],
    ]


def _reweighted(
    factor: Factor, rows: Array, samples: list[Sample], grid: OnGrid | None
) -> tuple[Array, Array]:
    """Each sample's estimate for each row, and whether the row's weights can be trusted."""
    logs, is_even = np.zeros((len(samples), len(rows))), np.zeros(len(rows), bool)
    # An observation that cuts off some values of a parameter hides what lies beyond the cut.
    if not rows_are_separate(factor) or any(end.names for end in support(factor.dist)):
        return logs, is_even
    weights = samples[0][1]
    if len(weights) * len(rows) > 50 * MOST_CELLS:
        raise error("limit", "there are too many observations")
    is_rule = grid is not None and len(samples) == 2
    order = np.argsort(weights)
    faint = order[np.cumsum(weights[order]) < 1e-7]
    step = max(1, NUMBERS_AT_ONCE // len(weights))
    for start in range(0, len(rows), step):
        own = slice(start, start + step)
        term = replace(some_rows(factor, rows[own]), weight=ONE)
        for k, (values, shares) in reversed(list(enumerate(samples))):
            terms = np.broadcast_to(term.log_terms(values), (len(shares), 1, len(rows[own])))[:, 0]
            log = np.where(shares[:, None] > 0, np.log(shares)[:, None] - terms, -np.inf)
            logs[k, own] = -log_sum(log, 0)
        moved = np.exp(log + logs[0, own])
        evenness = 1 / np.nansum(moved**2 / weights[:, None], axis=0)
        is_even[own] = (evenness > (EVEN_NODES if is_rule else EVEN_DRAWS)) & np.isfinite(
            logs[:, own]
        ).all(axis=0)
        if is_rule:
            is_even[own] &= moved[faint].sum(axis=0) < 1e-5
    return logs, is_even
