"""Lay nodes over a part's sources: a product of quadrature rules, or Sobol points."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayesspec.arrays import Array
from bayesspec.expressions.evaluate import Values
from bayesspec.expressions.kinks import is_smooth
from bayesspec.expressions.tree import Expr
from bayesspec.posterior.cloud import Cloud, Scheme
from bayesspec.posterior.grid import REPLICATES
from bayesspec.posterior.limits import TooFine, TooWide
from bayesspec.posterior.lines import Line, ascending, closed_line, grid_line
from bayesspec.posterior.rules import (
    NEGLIGIBLE,
    continuous_rule,
    leading,
    listed_values,
    panel_rule,
    scores,
    sobol_scores,
)
from bayesspec.posterior.sampling import sample
from bayesspec.posterior.sources import Cells, Draw, Gate, Integrated, Part, Source
from bayesspec.posterior.steps import Accuracy

MANY_CELLS = 100_000
SEARCH_COST = 20  # evaluations of an expression, to find its roots along a line
MOST_AT_ONCE = 500_000  # nodes × records × elements


@dataclass
class Builder:
    part: Part
    scheme: Scheme
    level: int
    accuracy: Accuracy
    jumps: Sequence[Expr] = ()  # the integrand is not smooth where one of these is zero
    left_out: Collection[Source] = ()
    long: bool = False
    cost: int = 1  # of a node, relative to one special function

    def build(self, values: Values | None = None) -> Cloud:
        """With the scheme's line, unless that is among the sources left out."""
        if self.scheme.top_level is not None and self.level > self.scheme.top_level:
            raise TooFine
        line = self.scheme.line
        self.riders = [] if line is None else self.part.descendants(line)
        self.rider_scores: dict[str, tuple[Array, Array]] = {}
        outer = [s for s in self.part.sources if s is not line and s not in self.left_out]
        cloud = Cloud(values or {}, np.ones((1, 1, 1)))
        if self.scheme.random:
            cloud = self._sampled(cloud, outer)
        for source in () if self.scheme.random else outer:
            cloud = self._expanded(cloud, source)
        if line is None or line in self.left_out:
            return cloud
        if isinstance(line, Integrated):
            cloud, along = self._grid_lines(cloud, line, self.riders)
            if len(self.part.continuous) > 1:
                self._afford(cloud, max(2, len(along.scan) // 20))
            return replace(cloud, line=along, exact=False)
        if self.part.bulk >= 2 and cloud.rank > 3 and not cloud.replicated:
            self._afford(cloud, SEARCH_COST)
        return replace(cloud, line=self._closed_line(cloud, line, self.riders))

    def _afford(self, cloud: Cloud, count: int) -> None:
        nodes = math.prod(cloud.weight.shape[:-3]) * count
        # The first rule over a single source is always worth having.
        slack = 20 if self.level <= 0 and len(self.part.continuous) <= 2 and cloud.rank == 3 else 1
        work = nodes * self.cost * self.part.bulk
        if work > slack * self.accuracy.nodes and count > 1 and not cloud.replicated:
            raise TooFine
        columns = self.part.batch * self.part.width
        if columns > 1 and nodes * columns * self.cost > MOST_AT_ONCE and nodes > 1:
            raise TooWide(nodes * columns * self.cost / MOST_AT_ONCE * 2)

    def _expanded(self, cloud: Cloud, source: Source) -> Cloud:
        rank = cloud.rank
        if isinstance(source, Gate):
            return cloud.grown({}, source.weight(cloud.values))
        if isinstance(source, Cells):
            count, is_one_count = 2 ** (13 + self.level), len(source.names) == self.part.batch == 1
            if is_one_count and self.scheme.line and len(source.depth) > max(MANY_CELLS, 4 * count):
                source, cloud = source.thinned(count), replace(cloud, exact=False)
            columns = self.part.batch * self.part.width
            if columns > 1 and len(source.log_weights) * columns > 8 * MOST_AT_ONCE:
                raise TooWide(len(source.log_weights) * columns / (4 * MOST_AT_ONCE))
            values = {name: leading(x, rank) for name, x in source.values.items()}
            weight = np.exp(source.log_weights)[:, None, :, None]
            return cloud.grown(values, weight, leading(source.depth, rank))
        if isinstance(source, Integrated):
            return replace(self._over_grid(cloud, source), exact=False)
        if source in self.riders:
            p, q, weight = scores(self.level, self.long, rank)
            self._afford(cloud, len(p))
            self.rider_scores[source.name] = p, q
            return replace(cloud.grown({}, weight), exact=False)
        dist = source.make(cloud.values)
        if source.discrete:
            most = max(self.accuracy.nodes / math.prod(cloud.weight.shape[:-3]), 2)
            x = listed_values(dist, cloud.weight > NEGLIGIBLE, most)
            self._afford(cloud, len(x))
            return cloud.grown({source.name: x}, np.exp(dist.logpdf(x)))
        cuts = self._cuts(cloud, source)
        self._afford(cloud, len(scores(self.level, self.long, 0)[0]) * (len(cuts) + 1))
        rule = continuous_rule(dist, cuts, self.level, self.long)
        return replace(
            cloud.grown({source.name: rule.values}, rule.weights, rule.depth), exact=False
        )

    def _own_jumps(self, cloud: Cloud, source: Draw | Integrated) -> list[Expr]:
        known = {*cloud.values, *source.names}
        return [x for x in self.jumps if x.names <= known and not x.names.isdisjoint(source.names)]

    def _cuts(self, cloud: Cloud, draw: Draw) -> Array:
        """Where the integrand jumps or bends along a draw, as when a root leaves the line."""
        own, line = self._own_jumps(cloud, draw), self.scheme.line
        known = {*cloud.values, draw.name}
        shared = []
        if isinstance(line, Draw) and not line.discrete and line.parents <= known:
            reached = [x for x in self.jumps if draw.name in x.names | line.parents]
            shared = [x for x in reached if x.names - known == {line.name}]
        if not own and not shared:
            return ascending([], cloud.rank)
        along = self._closed_line(cloud, draw, [])
        cuts = [along.zeros(own, self.level)]
        if shared and isinstance(line, Draw):
            cuts += [cut for side in (0, 1) for cut in self._at_end(along, line, side, shared)]
        floor = 0 if self.long else 1e-14
        cuts = [
            np.where(np.minimum(along.cdf(c), along.sf(c)) > floor, c, np.inf)
            for c in cuts
            if len(c)
        ]
        return ascending(cuts, cloud.rank)

    def _at_end(self, along: Line, line: Draw, side: int, jumps: list[Expr]) -> list[Array]:
        def place(t: Array) -> Values:
            values = along.place(t)
            return {**values, line.name: line.make(values).support()[side]}

        is_fixed = along.name not in line.parents
        if not np.isfinite(place(np.zeros(1) if is_fixed else along.scan)[line.name]).all():
            return []
        end = replace(along, place=place, name=along.name if is_fixed else None)
        return [end.roots(jump, self.level) for jump in jumps]

    def _riding(self, values: Values, riders: Sequence[Source]) -> Values:
        """Add the line's descendants, each at its own fixed score."""
        placed = dict(values)
        for rider in riders:
            assert isinstance(rider, Draw)
            placed[rider.name] = rider.make(placed).quantile(*self.rider_scores[rider.name])
        return placed

    def _closed_line(self, cloud: Cloud, draw: Draw, riders: Sequence[Source]) -> Line:
        def place(t: Array) -> Values:
            return self._riding({**cloud.values, draw.name: t}, riders)

        return closed_line(
            draw.make(cloud.values), place, cloud.rank, self.long, None if riders else draw.name
        )

    def _grid_lines(
        self, cloud: Cloud, source: Integrated, riders: Sequence[Source]
    ) -> tuple[Cloud, Line]:
        lines = source.grid.lines(min(self.scheme.axis, source.grid.dimension - 1), self.level)
        if lines is None or (cloud.replicated and len(lines.weights) > 1):
            raise TooFine
        if self.part.width > 1:
            raise TooWide
        number = np.zeros((1,) * cloud.rank, dtype=np.intp)
        if len(lines.weights) > 1:
            self._afford(cloud, len(lines.weights))
            number = leading(np.arange(len(lines.weights)), cloud.rank)
            cloud = cloud.grown({}, leading(lines.weights, cloud.rank))
        values = cloud.values
        return cloud, grid_line(
            lines, number, lambda u: self._riding({**values, **source.at(u)}, riders)
        )

    def _over_grid(self, cloud: Cloud, source: Integrated) -> Cloud:
        if own := self._own_jumps(cloud, source):
            lined, line = self._grid_lines(cloud, source, [])
            self._afford(cloud, len(line.scan) * (lined.weight.size // cloud.weight.size))
            if len(cuts := line.zeros(own, self.level)):
                t, widths = panel_rule(line.scan, cuts, min(self.level, 4))
                self._afford(cloud, len(t) * (lined.weight.size // cloud.weight.size))
                return lined.grown(line.place(t), widths * line.pdf(t))
        if self.scheme.condensed:
            nodes = source.condensed(self.level, self.part.groups)
        else:
            nodes = source.nodes(self.level)
        self._afford(cloud, len(nodes.weights))
        return cloud.grown(
            source.placed(nodes.points, cloud.rank), leading(nodes.weights, cloud.rank)
        )

    def _sampled(self, cloud: Cloud, sources: list[Source]) -> Cloud:
        grids = [s for s in sources if isinstance(s, Integrated) and s.grid.dimension > 1]
        # The largest grid brings its own points, and the other sources are paired with them.
        carrier = max(grids, key=lambda source: source.grid.dimension, default=None)
        count = REPLICATES * 2 ** (self.level + (8 if self.scheme.line else 10))
        is_ready = carrier is not None and carrier.grid.method == "sobol"
        if not is_ready and self.level > 0 and count * self.cost > 2 * self.accuracy.nodes:
            raise TooFine
        if carrier is not None:
            alone = all(source is carrier or isinstance(source, Cells) for source in sources)
            smooth = (
                self.scheme.line is not None
                or self.left_out
                or (not self.jumps and is_smooth(self.part.expr))
            )
            if is_ready and self.part.leaf is not None:
                nodes = carrier.scattered(self.level, self.accuracy.seed)
            elif is_ready:
                nodes = carrier.nodes(self.level, rough=alone and not smooth)
            else:
                nodes = carrier.scattered(
                    self.level - 2 * bool(self.scheme.line), self.accuracy.seed
                )
            count = len(nodes.weights)
            cloud = cloud.grown(carrier.placed(nodes.points), leading(nodes.weights, 3))
        else:
            cloud = cloud.grown({}, np.full((count, 1, 1, 1), 1 / count))
        self._afford(cloud, 1)
        rest = [source for source in sources if source is not carrier]
        drawn = [s for s in rest if not isinstance(s, Gate) and not _is_single(s)]
        each, seed = count // REPLICATES, self.accuracy.seed
        # A lattice's points come from the first axes of a Sobol sequence, and these from the next.
        taken = carrier.grid.dimension if carrier is not None and not is_ready else 0
        table = sobol_scores(taken + len(drawn), each, seed, is_ready)[taken:] if drawn else ()
        own_scores: dict[Source, Array] = dict(zip(drawn, table, strict=True))
        return replace(self._in_blocks(cloud, rest, own_scores), replicated=True, exact=False)

    def _in_blocks(
        self, cloud: Cloud, sources: list[Source], scores: Mapping[Source, Array]
    ) -> Cloud:
        """Many sources are drawn for a few points at a time, which bounds their working arrays."""
        blocks = cloud.blocks(len(sources))
        # A rider's scores, and a grid's replicates, run through all the points.
        if (
            len(blocks) == 1
            or self.riders
            or any(isinstance(source, Integrated) for source in sources)
        ):
            for source in sources:
                cloud = self._at_scores(cloud, source, scores.get(source, np.full(1, 0.5)))
            return cloud
        values: dict[str, Array] = {}
        weights = []
        for rows, given in blocks:
            block = self._in_blocks(given, sources, {own: u[rows] for own, u in scores.items()})
            weights.append(block.weight)
            for name in block.values.keys() - cloud.values.keys():
                x = block.values[name]
                if name not in values:
                    values[name] = np.empty((len(cloud.weight), *x.shape[1:]))
                values[name][rows] = x
        return Cloud({**cloud.values, **values}, np.concatenate(weights))

    def _at_scores(self, cloud: Cloud, source: Source, u: Array) -> Cloud:
        if isinstance(source, Gate):
            return cloud.grown({}, source.weight(cloud.values))
        if source in self.riders:
            self.rider_scores[source.names[0]] = leading(u, 3), leading(1 - u, 3)
            return cloud
        values, mass = sample(source, cloud.values, u, self.level)
        return cloud.grown(values, mass)


def _is_single(source: Source) -> bool:
    return isinstance(source, Cells) and len(source.log_weights) == 1
