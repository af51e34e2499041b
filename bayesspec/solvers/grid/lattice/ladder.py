"""Making rules: a pilot that fits the frames, then ever finer lattices."""

from dataclasses import replace
from functools import cache, partial

import numpy as np

from bayesspec.arrays import Array
from bayesspec.solvers.grid.lattice.frame import Frame, Territories
from bayesspec.solvers.grid.lattice.kinks import Kinks, lone_kinks
from bayesspec.solvers.grid.lattice.outskirts import Outskirts
from bayesspec.solvers.grid.lattice.patch import Emphasis, Filler, Lattice, Patch
from bayesspec.solvers.grid.lattice.reframe import fitted_frame, matching_spacing, rival_frames
from bayesspec.solvers.grid.lattice.rule import Rule
from bayesspec.solvers.grid.target import Density, spread_evenly

SHRINK = 0.7

_PILOT_SPACING = {2: 0.85, 3: 0.85, 4: 1.1, 5: 1.2}
_SHORTER_STRETCHES = (2.5, 1.2)
_MOST_NODES = 2_500_000
_BORDER_POINTS = 1000
_TRIAL_ROOM = 20  # times a rule's size, that must be left to try another frame
_IRRATIONALS = np.sqrt([2, 3, 5, 7, 11])


class Ladder:
    def __init__(
        self,
        density: Density,
        territories: Territories,
        tolerance: float,
        emphasis: Emphasis | None = None,
    ) -> None:
        self.density = density
        self.territories = territories
        self.tolerance = tolerance
        self._first_drop = 7 - np.log(min(tolerance, 1e-2))
        self._outskirts = Outskirts(density, territories.modes, self._first_drop)
        self.emphasis = emphasis or (self._outskirts.emphasis if self._outskirts.exist else None)
        self._made = 0

        batch = density.affordable(1.2e-3, 0, 1000)
        bounds = np.where(density.logarithmic, 1e7, density.range)
        # A light mode need only be filled down to the heaviest one's floor.
        heaviest = territories.modes[0]
        rival = heaviest.log_mass - 2 if heaviest.regular else -np.inf
        self._fillers = [
            Filler(
                partial(self.log_share, part),
                self.emphasis,
                bounds,
                batch,
                rival if part else -np.inf,
            )
            for part in range(len(territories.groups))
        ]

    def pilot(self) -> Rule:
        """A coarse rule, with the stretch shortened on axes whose tails prove long."""
        d = self.density.dimension
        drop = self._first_drop
        spacing = np.full(d, _PILOT_SPACING[d])
        # Most of what a normal would need, to be evaluated in one call.
        ball = _ball(d, round(5.2 * np.arcsinh(np.sqrt(2 * drop) / 6) / spacing[0], 1))
        patches = []
        for filler, frame, group in zip(
            self._fillers, self.territories.frames, self.territories.groups, strict=True
        ):
            modes = np.concatenate([[mode.point for mode in group], self._outskirts.seeds])
            room = max(self._room() // (4 * len(self._fillers)), 3 * len(ball))
            for stretch in (*_SHORTER_STRETCHES, None):
                lattice = self._lattice(frame, spacing)
                seeds = np.concatenate([ball, lattice.nearest(modes)])
                limit = min(room, 4**d * len(ball) // 2) if stretch else room
                patch = filler.fill(lattice, seeds, drop, limit)
                if patch.closed or not stretch:
                    break
                reach = np.abs(lattice.positions(patch.index[patch.inside])).max(axis=0)
                long = reach > min(0.7 * reach.max(), 15)
                frame = replace(frame, stretch=np.where(long, stretch, frame.stretch))
            patches.append(patch)
        return Rule(patches, drop)

    def finer(self, rule: Rule, *, evenly: bool, anyway: bool = False) -> Rule | None:
        """The next rule, or None if it is past the budget; `anyway` overrides that."""
        shrinks = np.full(rule.roughness.shape, SHRINK)
        if not evenly:
            shrinks[rule.roughness < rule.roughness.max() / 30] = 1
        growth = 1 / shrinks.prod(axis=1)
        expected = sum(len(p.index) * g for p, g in zip(rule.all_patches, growth, strict=True))
        if expected * 1.1 > self._room() and not anyway:
            return None
        excess = np.log(max(rule.rim_mass, 1e-300) / (self.tolerance / 200))
        drop = rule.drop + float(np.clip(excess, 0.5, 4))
        limit = int(max(self._room(), 2 * expected * anyway))
        patches = [
            self._refill(part, rule, patch.lattice.frame, patch.lattice.spacing * by, drop, limit)
            for part, (patch, by) in enumerate(zip(rule.all_patches, shrinks, strict=True))
        ]
        finer = Rule(patches, drop)
        rule.release()
        return finer if finer.size and (finer.closed or anyway or not rule.closed) else None

    def reframed(self, rule: Rule) -> Rule:
        """The smoothest rule of about this size, by a greedy search over frames."""
        kinks = self.kinks(rule)
        # Pinching a known kink pays only on finer rules, so it is not put to the trial.
        for part, patch in enumerate(rule.all_patches):
            if kinks[part]:
                rule = self._in_frame(rule, part, fitted_frame(patch, kinks[part])) or rule
        for attempt in range(rule.dimension + 1):
            part, axis = np.unravel_index(rule.roughness.argmax(), rule.roughness.shape)
            patch, best = rule.all_patches[part], rule
            for frame in rival_frames(patch, int(axis), kinks[part], whole=attempt == 0):
                best = min(best, self._in_frame(rule, int(part), frame) or best, key=_burden)
            if _burden(best) > 0.7 * _burden(rule):
                break
            rule = best
        return rule

    def kinks(self, rule: Rule) -> list[Kinks]:
        return [lone_kinks(patch, self.density.target) for patch in rule.all_patches]

    def _in_frame(self, rule: Rule, part: int, frame: Frame) -> Rule | None:
        """With one patch filled again in another frame, if there is room and it holds the mass."""
        patches = list(rule.all_patches)
        spacing, limit = matching_spacing(patches[part], frame), 3 * len(patches[part].index)
        if not np.isfinite(spacing).all() or self._room() < _TRIAL_ROOM * rule.size:
            return None
        patches[part] = self._refill(part, rule, frame, spacing, rule.drop, limit)
        rival = Rule(patches, rule.drop)
        # A frame that looks smooth because it has lost mass is no better.
        return rival if rival.closed and rival.log_evidence > rule.log_evidence - 0.3 else None

    def extended(self, rule: Rule, growth: int) -> Rule:
        """A rule made without this ladder's emphasis, grown to cover it."""
        patches = [
            filler.extend(patch, growth * len(patch.index) + 1000) if len(patch.index) else patch
            for filler, patch in zip(self._fillers, rule.all_patches, strict=True)
        ]
        return Rule(patches, rule.drop)

    def _refill(
        self, part: int, rule: Rule, frame: Frame, spacing: Array, drop: float, limit: int
    ) -> Patch:
        lattice, patch = self._lattice(frame, spacing), rule.all_patches[part]
        modes = [mode.point for mode in self.territories.groups[part]]
        known = [patch.points[patch.inside], np.array(modes), self._outskirts.seeds]
        if len(rule.patches) > 1:
            # A territory may have a piece beyond another's, which only that one's fill comes near.
            border = spread_evenly(rule.points[rule.on_rim], _BORDER_POINTS)
            known.append(border[np.asarray(self.territories.log_share(part, border)) > -3])
        seeds = lattice.nearest(np.concatenate(known))
        return self._fillers[part].fill(lattice, seeds, drop, limit)

    def _lattice(self, frame: Frame, spacing: Array) -> Lattice:
        self._made += 1
        return Lattice(frame, spacing, (self._made * _IRRATIONALS[: len(spacing)]) % 1 - 0.5)

    def _room(self) -> int:
        return min(self.density.remaining, _MOST_NODES)

    def log_share(self, part: int, points: Array) -> Array:
        return self.density(points) + self.territories.log_share(part, points)


def _burden(rule: Rule) -> float:
    """Roughness, discounted by how fast more nodes would remove it."""
    return float(rule.roughness.sum() * rule.size ** (3 / rule.dimension))


@cache
def _ball(dimension: int, radius: float) -> Array:
    side = np.arange(-int(radius), int(radius) + 1)
    index = np.stack(np.meshgrid(*[side] * dimension), axis=-1).reshape(-1, dimension)
    return index[(index**2).sum(axis=1) <= radius**2]
