"""Joint posterior draws of everything that a result summarises."""

from typing import Any

import numpy as np

from bayesspec.analysis.answers import Answers
from bayesspec.analysis.paths import element_names
from bayesspec.arrays import Array
from bayesspec.errors import error
from bayesspec.expressions.evaluate import evaluate, fold
from bayesspec.expressions.structure import is_finite_valued
from bayesspec.model.ir import Model, Quantity
from bayesspec.posterior.draws import draw

MOST_NUMBERS = 20_000_000
PATH = ("report", "draws")


def _drawn(model: Model) -> dict[str, Quantity]:
    return {**model.parameters, **model.predictions}


def check_size(model: Model, count: int, records: int = 1) -> None:
    width = records * sum(len(quantity.elements or "1") for quantity in _drawn(model).values())
    if count * width > MOST_NUMBERS:
        message = f"{count:,} draws of {width:,} quantities are over {MOST_NUMBERS:,} numbers"
        raise error("limit", message, PATH, hint=f"ask for at most {MOST_NUMBERS // width:,}")


def joint_draws(answers: Answers, count: int, record: int = 0) -> dict[str, Array]:
    """Parameters, definitions and predictions, each shaped (count,) or (count, element).

    A label is its position among its quantity's `labels`. The seed is the solver's, and each
    `record` of a table has a stream of its own, so that the records' draws are independent.
    """
    check_size(answers.model, count)
    posterior, quantities = answers.fit.posterior, _drawn(answers.model)
    with np.errstate(all="ignore"):
        exprs = {name: fold(q.expr, posterior.known) for name, q in quantities.items()}
        needed = frozenset().union(*[expr.names for expr in exprs.values()])
        rng = np.random.default_rng([answers.job.settings.seed, record])
        values = draw(posterior, needed, count, rng)
        draws = {}
        for name, quantity in quantities.items():
            own = evaluate(exprs[name], values) + np.zeros(
                (count, 1, len(quantity.elements or "1"))
            )
            draws[name] = own[:, 0] if quantity.elements else own[:, 0, 0]
    return draws


def draw_records(answers: Answers, count: int, record: int = 0) -> list[dict[str, Any]]:
    """A record for each draw, with a column for each element."""
    columns: dict[str, list[Any]] = {}
    for name, values in joint_draws(answers, count, record).items():
        quantity = _drawn(answers.model)[name]
        known = np.isfinite(values)
        cells = np.where(known, values, 0)
        is_whole = np.all((cells % 1 == 0) & (np.abs(cells) < 2**53))
        if quantity.labels:
            cells = np.array(quantity.labels, dtype=object)[cells.astype(np.intp)]
        elif is_whole and is_finite_valued(quantity.expr, answers.fit.posterior.discrete):
            cells = cells.astype(np.int64)
        cells = cells.astype(object)
        cells[~known] = None
        names = element_names(name, quantity)
        columns |= zip(names, cells.reshape(count, -1).T.tolist(), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
