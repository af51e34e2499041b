"""Cases or a mixture of Dirichlets, as one Dirichlet whose concentration is picked."""

from collections.abc import Sequence

from bayesspec.errors import KeyPath
from bayesspec.expressions.structure import pick
from bayesspec.expressions.tree import Call, Expr, Name
from bayesspec.model.axes import Typed
from bayesspec.model.ir import Dist, Variable
from bayesspec.model.scope import Scope


def picked_dirichlet(selector: Expr, parts: Sequence[Dist]) -> Dist:
    wholes = [part.args["concentration"] for part in parts]
    vectors = [whole.args[0] for whole in wholes if isinstance(whole, Call)]
    return Dist(family="Dirichlet", args={"concentration": Call("whole", pick(selector, vectors))})


def component_variable(weights: Sequence[Expr], path: KeyPath, scope: Scope) -> Expr:
    """An unknown that no spec can name, and no result shows."""
    name = f"{path[1]}'s component"
    name += f" {len(scope.variables)}" if name in scope.variables else ""
    positions = tuple(map(float, range(len(weights))))
    dist = Dist(family="Categorical", args={"p": Call("stack", *weights)}, values=positions)
    scope.variables[name] = Variable(name=name, role="latent", dist=dist, path=path, discrete=True)
    scope.unknowns[name] = Typed(Name(name))
    return Name(name)
