"""Draw a model's outcomes, given its parameters and its predictors."""

from collections.abc import Callable, Mapping
from graphlib import CycleError, TopologicalSorter

import numpy as np
from scipy import special

from bayesspec.arrays import Array, without_nan
from bayesspec.errors import SpecError, error
from bayesspec.expressions.evaluate import REDUCTIONS, Values, evaluate, fold
from bayesspec.expressions.tree import Call, Expr, Name, map_args, walk
from bayesspec.model.axes import label_of, number_of
from bayesspec.model.bind import lagged_rows
from bayesspec.model.censoring import censorings, uncensored
from bayesspec.model.instantiate import instantiate
from bayesspec.model.ir import Input, Model, Variable
from bayesspec.posterior.draws import sample
from bayesspec.studies.censor import Censor

MOST_IN_SEQUENCE = 200_000
INVERSES: dict[str, Callable[[Array], Array]] = {
    "log": np.exp,
    "log1p": np.expm1,
    "log10": lambda x: 10**x,
    "log2": np.exp2,
    "exp": np.log,
    "sqrt": lambda x: np.where(x >= 0, x**2, np.nan),
    "logit": special.expit,
    "inv_logit": special.logit,
    "neg": np.negative,
    "whole": lambda x: x[..., 0, :],
}


def unlagged(expr: Expr) -> frozenset[str]:
    if not isinstance(expr, Call):
        return expr.names
    return frozenset().union(*map(unlagged, () if expr.op == "lag" else expr.args))


class Generator:
    """`values` holds every input and parameter, shaped (1, row or element)."""

    def __init__(self, model: Model, known: Mapping[str, Expr], rng: np.random.Generator) -> None:
        self.inputs, self.rng = model.inputs, rng

        def pinned(expr: Expr) -> Expr:
            """A reduction of the data keeps the value that it has in the data."""
            if isinstance(expr, Call) and expr.op in REDUCTIONS:
                return fold(expr, known)
            return map_args(expr, pinned) if isinstance(expr, Call) else expr

        self.outcomes = [
            v.model_copy(update={"dist": v.dist.map(pinned), "value": pinned(v.value)})
            for v in model.variables.values()
            if v.value is not None
        ]
        self.targets = {v.name: self._target(v) for v in self.outcomes}
        self.drawn = {key for target in self.targets.values() for key in self._reads_of(target)}
        self.outcomes = self._parents_first()
        found = [(v, *own) for v in self.outcomes for own in censorings(v.dist)]
        self.censors = [Censor(*own, number) for number, own in enumerate(found)]
        exprs = [x for v in self.outcomes for x in (v.value, *v.dist.expressions()) if x]
        lags = [n for x in exprs for n in walk(x) if isinstance(n, Call) and n.op == "lag"]
        self.is_sequential = any(not self.drawn.isdisjoint(lag.names) for lag in lags)
        self.lead = int(max(map(lagged_rows, exprs), default=0))

    def _target(self, variable: Variable) -> str:
        """The input that an outcome is written to: itself, or the column it is defined from."""
        assert variable.value is not None
        keys = [key for key in self.inputs if key in unlagged(variable.value)]
        columns = [key for key in keys if self.inputs[key].length is not None]
        used = {self.inputs[k].name for k in uncensored(variable.dist).names & self.inputs.keys()}
        if len(columns) > 1:
            columns = [key for key in columns if self.inputs[key].name not in used]
        if len(columns) != 1:
            raise _not_invertible(variable)
        return columns[0]

    def _reads_of(self, target: str) -> list[str]:
        own = self.inputs[target]
        return [
            key
            for key, read in self.inputs.items()
            if (read.source, read.column, read.within) == (own.source, own.column, None)
        ]

    def _parents_first(self) -> list[Variable]:
        writer = {key: name for name, own in self.targets.items() for key in self._reads_of(own)}
        if len(set(writer.values())) < len(self.targets):
            raise error("unsupported", "two outcomes are made from one column", ("sampling_model",))
        graph = {}
        for v in self.outcomes:
            needs = frozenset().union(*map(unlagged, uncensored(v.dist).expressions()))
            graph[v.name] = sorted({writer[key] for key in needs & writer.keys()})
        try:
            order = list(TopologicalSorter(graph).static_order())
        except CycleError:
            raise error(
                "unsupported", "the outcomes need each other", ("sampling_model",)
            ) from None
        return sorted(self.outcomes, key=lambda v: order.index(v.name))

    def fill(self, values: dict[str, Array], by_row: frozenset[str], rows: int) -> None:
        """The rows that a lag conditions on keep the data's values, or start at zero."""
        for target in self.targets.values():
            self._store(values, target, without_nan(values[target]), slice(None))
        if not self.is_sequential:
            for variable in self.outcomes:
                first = int(max(map(lagged_rows, variable.dist.expressions()), default=0))
                self._draw(variable, values, slice(first, None), rows)
            return
        if rows > MOST_IN_SEQUENCE:
            raise error(
                "limit", f"a model with lags is simulated for up to {MOST_IN_SEQUENCE:,} rows"
            )
        for row in range(self.lead, rows):
            near = slice(row - self.lead, row + 1)
            window = {key: x[..., near] if key in by_row else x for key, x in values.items()}
            for variable in self.outcomes:
                self._draw(variable, window, slice(-1, None), self.lead + 1)

    def _draw(self, variable: Variable, values: Values, rows: slice, count: int) -> None:
        drawn = sample(
            instantiate(variable.dist, values),
            (1, 1 if variable.dist.is_vector else count),
            self.rng,
        )
        for censor in self.censors:
            if censor.variable is variable:
                drawn = censor.recorded(drawn, values, rows)
        target = self.targets[variable.name]
        assert variable.value is not None
        cells = _solved_for(variable, variable.value, target, drawn, values)
        if not np.isfinite(cells[..., rows]).all():
            message = f"these parameters give {variable.name} an invalid argument, or overflow it"
            raise error("spec", message, variable.path, hint="narrow the priors, or use --set")
        self._store(values, target, cells, rows)

    def _store(self, values: Values, target: str, cells: Array, rows: slice) -> None:
        for key in self._reads_of(target):
            if key in values:
                own = cells[..., rows]
                values[key][..., rows] = _recoded(own, self.inputs[target], self.inputs[key])


def _recoded(cells: Array, source: Input, target: Input) -> Array:
    """One column may be read as numbers, and as positions among several sets of labels."""
    if source.levels == target.levels:
        return cells
    seen, at = np.unique(cells, return_inverse=True)
    texts = [source.levels[int(x)] if source.levels else label_of(x) for x in seen.tolist()]
    if target.levels is None:
        return np.array(list(map(number_of, texts)), dtype=float)[at]
    position = {level: k for k, level in enumerate(target.levels)}
    position |= {
        label_of(x): k for level, k in position.items() if (x := number_of(level)) is not None
    }
    absent = -1 if target.others_allowed else np.nan
    return np.array([position.get(text, absent) for text in texts], dtype=float)[at]


def _solved_for(variable: Variable, expr: Expr, key: str, wanted: Array, values: Values) -> Array:
    """The input's values at which a definition, such as log(price), is what was drawn."""
    if expr == Name(key):
        return wanted
    args = expr.args if isinstance(expr, Call) else ()
    holders = [k for k, arg in enumerate(args) if key in unlagged(arg)]
    if len(holders) != 1 or not isinstance(expr, Call):
        raise _not_invertible(variable)
    others = [evaluate(arg, values) for k, arg in enumerate(args) if k != holders[0]]
    if expr.op in INVERSES:
        wanted = INVERSES[expr.op](wanted)
    elif expr.op == "add":
        wanted = wanted - sum(others)
    elif expr.op == "mul":
        wanted = wanted / np.prod(np.broadcast_arrays(*others), axis=0)
    elif expr.op == "div":
        wanted = others[0] / wanted if holders[0] else wanted * others[0]
    else:
        raise _not_invertible(variable)
    return _solved_for(variable, args[holders[0]], key, wanted, values)


def _not_invertible(variable: Variable) -> SpecError:
    message = f"no column of data can be worked back from a simulated {variable.name}"
    hint = f"put {variable.name} in the data, in place of its definition"
    return error("unsupported", message, ("define", variable.name), hint=hint)
