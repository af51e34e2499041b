"""List the values of a discrete mixture that has fractions among them.

What sums over an unknown with no list takes its values to be whole numbers.
"""

from collections.abc import Mapping

import numpy as np

from bayesspec.errors import error
from bayesspec.expressions.ranges import value_range
from bayesspec.model.ir import Dist, Variable
from bayesspec.model.support import listed_values, ranges_of, support

MOST_COUNTS = 10_000


def with_values_listed(variable: Variable, parents: Mapping[str, Variable]) -> Variable:
    dist = variable.dist
    if not variable.discrete or not dist.parts or dist.values:
        return variable
    listed = [(leaf, listed_values(leaf)) for leaf in dist.leaves()]
    values = [own for _, own in listed if own is not None]
    if not any((own % 1 > 0).any() for own in values) or _is_table(variable, parents):
        return variable
    for lower, upper in (support(leaf) for leaf, own in listed if own is None):
        ranges = ranges_of(parents)
        low, high = value_range(lower, ranges)[0], value_range(upper, ranges)[1]
        if not high - low < MOST_COUNTS:
            message = (
                f"{variable.name} has a value that is not whole, beside too many counts to list"
            )
            hint = "list the values that matter in parameter_space"
            raise error("unsupported", message, variable.path, hint=hint)
        values.append(np.arange(np.ceil(low), np.floor(high) + 1))
    points = tuple(np.unique(np.concatenate(values)).tolist())
    return variable.model_copy(
        update={"dist": Dist(family="OnValues", parts=(dist,), values=points)}
    )


def _is_table(variable: Variable, parents: Mapping[str, Variable]) -> bool:
    """Whether it is sure to join the network, which takes any values as they are."""
    pending, seen = [variable], set[str]()
    for own in pending:  # the list grows as it is read
        is_listed = own.dist.family == "Bernoulli" or listed_values(own.dist) is not None
        if own.elements or not is_listed:
            return False
        pending += [parents[name] for name in own.dist.names - seen]
        seen |= own.dist.names
    return True
