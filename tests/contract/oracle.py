"""Reference answers by brute force, sharing no code with the solvers."""

from itertools import pairwise

import numpy as np


def rule(*knots, nodes=120):
    """Gauss-Legendre nodes and weights over the intervals between knots."""
    x, w = np.polynomial.legendre.leggauss(nodes)
    spans = [(a, (b - a) / 2) for a, b in pairwise(knots)]
    return (
        np.concatenate([a + half * (x + 1) for a, half in spans]),
        np.concatenate([half * w for _, half in spans]),
    )


def product(*rules):
    """Open meshes of each rule's nodes, then their joint weights."""
    weights = 1.0
    for own in np.ix_(*[w for _, w in rules]):
        weights = weights * own
    return (*np.ix_(*[x for x, _ in rules]), weights)


def over_rows(term, *columns):
    """The likelihood, given one row's."""
    total = 1.0
    for row in zip(*columns, strict=True):
        total = total * term(*row)
    return total


class Weighted:
    """Prior × likelihood × quadrature weight at each node."""

    def __init__(self, mass):
        self.log_evidence = np.log(mass.sum())
        self.weights = mass / mass.sum()

    def mean(self, values):
        return float((self.weights * values).sum())

    def sd(self, values):
        return self.mean((values - self.mean(values)) ** 2) ** 0.5

    def expects(self, **variables):
        wanted = {"log_evidence": self.log_evidence}
        for name, values in variables.items():
            wanted[f"posterior/{name}/mean"] = self.mean(values)
            wanted[f"posterior/{name}/sd"] = self.sd(values)
        return wanted


def at(result, path):
    for key in path.split("/"):
        if isinstance(result, dict):
            assert key in result, f"no {key} of {path} among {list(result)}"
        result = result[int(key) if isinstance(result, list) else key]
    return result


def agree(result, wanted, within=1e-6):
    """Numbers agree relatively, or absolutely below 1. Anything else is equal."""
    misses = {}
    for path, value in wanted.items():
        got = at(result, path)
        if got is None or value is None or isinstance(value, str | bool):
            close = got == value
        else:
            close = abs(got - value) <= within * max(1, abs(value))
        if not close:
            misses[path] = f"{got} for {value}"
    assert not misses, str(misses)
