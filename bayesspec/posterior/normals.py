"""Gather the normal variables of an expression into as few linear forms as it needs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from itertools import product

import numpy as np

from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import COMPARISONS, Values, evaluate, fold
from bayesspec.expressions.structure import LinearForm, linear_form
from bayesspec.expressions.tree import ONE, ZERO, Call, Constant, Expr, Name, add, map_args, walk
from bayesspec.families import Distribution, Normal
from bayesspec.posterior.ratios import ERROR, NormalRatio
from bayesspec.posterior.sources import Draw
from bayesspec.posterior.steps import Loading, Normals

FEW_FORMS = 8
CROWD = 16  # elements, past which no work is done for each pair of them


class Remembered[T]:
    """A function of some named values that keeps its last few results, by the arrays' identity."""

    def __init__(self, names: frozenset[str], compute: Callable[[Values], T]) -> None:
        self.names, self.compute = sorted(names), compute
        self.results: dict[tuple[int, ...], tuple[list[Array], T]] = {}

    def __call__(self, values: Values) -> T:
        arrays = [values[name] for name in self.names]
        key = tuple(map(id, arrays))
        found = self.results.pop(key, None) or (arrays, self.compute(values))
        self.results[key] = found
        if len(self.results) > 6:
            del self.results[next(iter(self.results))]
        return found[1]


@dataclass(frozen=True)
class Atom:
    parents: frozenset[str]
    normals: Callable[[Values], Normals]
    space: object  # atoms of different spaces are independent
    groups: Array | None = None  # the elements that it stands for
    is_separable: bool = False  # its elements are independent of one another

    def overlaps(self, other: Atom) -> bool:
        if self.space != other.space or self.groups is None or not self.is_separable:
            return self.space == other.space
        return bool(np.any(self.groups == other.groups))


def covariance(first: list[Loading], second: list[Loading]) -> Array:
    terms = []
    for a, b in product(first, second):
        if a.space == b.space:
            shared = np.einsum("...i,...i->...", a.weights, b.weights)
            terms.append(shared if a.members is b.members else shared * (a.members == b.members))
    return reduce(np.add, terms) if terms else np.zeros(())


@dataclass(frozen=True)
class _Conditioned:
    mean: Array
    sd: Array
    residual: list[Loading]  # of what the earlier forms leave unexplained

    @cached_property
    def normal(self) -> Normal:
        return Normal(self.mean, np.maximum(self.sd, 1e-300))

    @cached_property
    def inverse(self) -> Array:
        return np.where(self.sd > 0, 1 / self.sd, 0.0)


Earlier = list[tuple[Draw, Remembered[_Conditioned]]]


class NormalForms:
    """Each form becomes a draw: normal, given the earlier forms that it is correlated with."""

    def __init__(self, declare: Callable[[Draw], None]) -> None:
        self.declare = declare
        self.atoms: dict[str, Atom] = {}
        self.names: dict[LinearForm, Name] = {}
        self.clusters: list[tuple[list[Atom], Earlier]] = []
        self.groups: set[tuple[object, int]] = set()
        self.reuses_groups = False
        self.shared: dict[object, list[str]] = {}

    def separated(self, atom: Atom, count: int) -> Atom:
        """The atom given the `count` normals that its space shares, which become draws.

        Many groups then cost a draw each, and not a covariance for each pair.
        """
        if atom.space not in self.shared:
            self.shared[atom.space] = [f"~{len(self.shared)}.{k}" for k in range(count)]
            for name in self.shared[atom.space]:
                self.declare(Draw(name, frozenset(), lambda _: Normal(0, 1), is_normal=True))
        names = self.shared[atom.space]

        def normals(values: Values) -> Normals:
            mean, (common, *own) = atom.normals(values)
            return sum((common.weights[..., k] * values[z] for k, z in enumerate(names)), mean), own

        return Atom(atom.parents.union(names), normals, atom.space, atom.groups, True)

    def ratio(self, expr: Expr) -> Name | None:
        """A whole expression as one draw, if it is a ratio of two forms and no other is drawn."""
        if not isinstance(expr, Call) or expr.op != "div" or self.names:
            return None
        forms = [form for arg in expr.args if (form := linear_form(arg, self.atoms.keys()))]
        if len(forms) < 2 or not all(map(_is_never_constant, forms)):
            return None
        if len(expr.names.intersection(self.atoms)) < 2:
            return None
        atoms = [[self.atoms[atom.identity] for _, atom in form.terms] for form in forms]
        self.reuses_groups = True  # so that the residuals are whole

        def make(values: Values) -> Distribution:
            top, bottom = (
                self._condition(*own, [], values) for own in zip(forms, atoms, strict=True)
            )
            slope = covariance(top.residual, bottom.residual) * bottom.inverse**2
            left = _added([(None, top.residual), (-slope, bottom.residual)])
            sds = (
                np.sqrt(covariance(left, left)) + 1e-16 * top.sd,
                bottom.sd + 1e-50 * abs(bottom.mean),
            )
            return NormalRatio(slope, (top.mean - slope * bottom.mean, bottom.mean), sds)

        arguments = tuple(x for form in forms for x in (form.offset, *[c for c, _ in form.terms]))
        parents = frozenset().union(
            *[x.names for x in arguments], *[atom.parents for own in atoms for atom in own]
        )
        self.declare(Draw("~ratio", parents, make, arguments=arguments, error=ERROR))
        return Name("~ratio")

    def fewest(self, expr: Expr) -> Expr:
        """`reduce` it whole, or else atom by atom, if it has many more forms than atoms."""
        atoms = sorted(expr.names.intersection(self.atoms))
        sums = {node for node in walk(expr) if isinstance(node, Call) and node.op == "add"}
        mixing = [node for node in sums if len(node.names.intersection(atoms)) > 1]
        if len(mixing) <= max(len(atoms), FEW_FORMS) or linear_form(expr, self.atoms.keys()):
            return self.reduce(expr, whole=True)
        return fold(expr, {name: self.reduce(Name(name), whole=True) for name in atoms})

    def reduce(self, expr: Expr, whole: bool = False) -> Expr:
        """The expression with no atom left in it. A `whole` one is a single draw if it can be."""
        if expr.names.isdisjoint(self.atoms):
            return expr
        if isinstance(expr, Call) and expr.op in COMPARISONS and all(a.names for a in expr.args):
            return Call(expr.op, self.reduce(expr.args[0] - expr.args[1]), ZERO)
        terms = expr.args if isinstance(expr, Call) and expr.op == "add" else (expr,)
        offsets: list[Expr] = []
        linear: list[tuple[Expr, Expr]] = []
        for term in terms:
            if (form := linear_form(term, self.atoms.keys())) is not None:
                offsets.append(form.offset)
                linear.extend(form.terms)
            elif isinstance(term, Call):
                offsets.append(map_args(term, self.reduce))
        if not linear:
            return add(*offsets)
        if whole:
            return self._draw(LinearForm(add(*offsets), tuple(linear)))
        if len(linear) == 1:
            ((coefficient, atom),) = linear
            return add(*offsets, coefficient * self._draw(LinearForm(ZERO, ((ONE, atom),))))
        return add(*offsets, self._draw(LinearForm(ZERO, tuple(linear))))

    def _joined(self, atoms: list[Atom]) -> Earlier:
        """The earlier forms that these atoms may be correlated with, now as one cluster."""
        cluster: Earlier = []
        kept, members = [], list(atoms)
        for own, forms in self.clusters:
            if any(atom.overlaps(other) for atom in atoms for other in own):
                members += own
                cluster += forms
            else:
                kept.append((own, forms))
        self.clusters = [*kept, (members, cluster)]
        return cluster

    def _note_groups(self, atoms: list[Atom]) -> None:
        groups = {
            (atom.space, k) for atom in atoms if atom.groups is not None for k in atom.groups.flat
        }
        self.reuses_groups |= not self.groups.isdisjoint(groups)
        self.groups |= groups

    def _draw(self, form: LinearForm) -> Name:
        if form in self.names:
            return self.names[form]
        name = self.names[form] = Name(f"~{len(self.names)}")
        arguments = (form.offset, *[coefficient for coefficient, _ in form.terms])
        atoms = [self.atoms[atom.identity] for _, atom in form.terms]
        self._note_groups(atoms)
        cluster = self._joined(atoms)
        earlier = list(cluster)
        parents = frozenset().union(
            *[argument.names for argument in arguments],
            *[atom.parents for atom in atoms],
            *[draw.parents | {draw.name} for draw, _ in earlier],
        )
        conditioned = Remembered(parents, partial(self._condition, form, atoms, earlier))

        def make(values: Values) -> Distribution:
            return conditioned(values).normal

        draw = Draw(name.name, parents, make, arguments=arguments, is_normal=True)
        cluster.append((draw, conditioned))
        self.declare(draw)
        return name

    def _condition(
        self, form: LinearForm, atoms: list[Atom], earlier: Earlier, values: Values
    ) -> _Conditioned:
        """By Gram-Schmidt."""
        mean = evaluate(form.offset, values)
        terms: list[tuple[Array | None, list[Loading]]] = []
        for (coefficient, _), atom in zip(form.terms, atoms, strict=True):
            scale = None if coefficient == ONE else evaluate(coefficient, values)
            own_mean, loadings = atom.normals(values)
            mean = mean + (own_mean if scale is None else scale * own_mean)
            terms.append((scale, loadings))
        loadings = _added(terms)
        left = variance = covariance(loadings, loadings)
        # What is one group's own matters to later forms only if one of them uses that group too.
        terms = [(None, [x for x in loadings if x.members is None or self.reuses_groups])]
        for draw, conditioned in earlier:
            other = conditioned(values)
            entry = covariance(loadings, other.residual) * other.inverse
            slope = entry * other.inverse
            mean, left = mean + slope * (values[draw.name] - other.mean), left - entry * entry
            terms.append((-slope, other.residual))
        sd = np.sqrt(np.where(left > 1e-14 * variance, left, 0.0) if earlier else variance)
        return _Conditioned(mean, sd, _added(terms))


def _is_never_constant(form: LinearForm) -> bool:
    return any(
        not any(isinstance(node, Constant) and not node.value.all() for node in walk(coefficient))
        for coefficient, _ in form.terms
    )


def _added(terms: Iterable[tuple[Array | None, list[Loading]]]) -> list[Loading]:
    """The loadings of a weighted sum. None is a weight of one."""
    sums: dict[tuple[object, bytes], Loading] = {}
    for scale, loadings in terms:
        for own in loadings:
            key = own.space, b"" if own.members is None else own.members.tobytes()
            weights = own.weights if scale is None else scale[..., None] * own.weights
            if key in sums:
                weights = weights + sums[key].weights
            sums[key] = Loading(own.space, own.members, weights)
    return list(sums.values())
