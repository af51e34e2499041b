"""Cases or a mixture of Dirichlets, as one Dirichlet whose concentration is picked."""

from collections.abc import Sequence, Set

from bayesspec.errors import KeyPath
from bayesspec.expressions.structure import pick
from bayesspec.expressions.tree import Call, Expr
from bayesspec.model.ir import Dist, Variable


def picked_dirichlet(selector: Expr, parts: Sequence[Dist]) -> Dist:
    wholes = [part.args["concentration"] for part in parts]
    vectors = [whole.args[0] for whole in wholes if isinstance(whole, Call)]
    return Dist(family="Dirichlet", args={"concentration": Call("whole", pick(selector, vectors))})


def component_name(owner: str) -> str:
    return f"{owner}'s component"


def component_variable(
    weights: Sequence[Expr], owner: str, path: KeyPath, taken: Set[str]
) -> Variable:
    """Which component of a mixture applies: an unknown that no spec can name."""
    name = component_name(owner)
    name += f" {len(taken)}" if name in taken else ""
    positions = tuple(map(float, range(len(weights))))
    dist = Dist(family="Categorical", args={"p": Call("stack", *weights)}, values=positions)
    return Variable(name=name, role="latent", dist=dist, path=path, discrete=True)
