"""The line as the panels see it: v = asinh((u - centre) / scale), with its ends extended."""

from dataclasses import dataclass

import numpy as np

from bayesspec.arrays import Array
from bayesspec.solvers.grid.panels.scan import Scan, resolution
from bayesspec.solvers.grid.target import Density, spread_evenly

DEPTH = 720.0  # of log density below the peak, past which a double holds nothing

_STANDARD_EDGES = np.array([0, 1.5, 3, 4.5, 7, 11, 18, 30, 50, 90, 160, 300, 450])
_FINER_EDGES = np.array([0.5, 1, 2, 2.5, 3.7])  # which spare a cheap density a round of splitting
_WIDEST_LOG_SCALE = 1.5  # functions of a parameter vary this fast in its log, whatever the density
_ROUNDING_STARTS = 30.0  # about here a logit's parameter rounds to its bound


@dataclass(frozen=True)
class _Extension:
    """The straight line that a log density follows after its parameter has rounded away."""

    start: float
    log: float
    slope: float
    doubt: float  # the relative error of the mass past `start`

    @property
    def log_mass(self) -> float:
        return self.log - float(np.log(abs(self.slope)))


class Axis:
    """Polynomial tails are straight lines in v, so a few panels reach to 1e100."""

    def __init__(self, density: Density, scan: Scan) -> None:
        self.density = density
        self.scan = scan
        self.logarithmic = density.target.logarithmic[0]
        self.centre = float(scan.peaks[0])
        self.scale = float(min(scan.widths[0], _WIDEST_LOG_SCALE if self.logarithmic else np.inf))
        self.top = float(scan.logs[np.searchsorted(scan.positions, self.centre)])
        sides = (self._extension(sign) for sign in (-1, 1) if self.logarithmic)
        self._extensions = [side for side in sides if side]

    def to_v(self, u: Array) -> Array:
        return np.arcsinh((u - self.centre) / self.scale)

    def to_u(self, v: Array) -> Array:
        return self.centre + self.scale * np.sinh(v)

    def logs(self, u: Array) -> Array:
        """The log density over u, less its value at the centre."""
        return self._extended(u, self.density(u[..., None])) - self.top

    def scanned(self) -> tuple[Array, Array]:
        """The scan, as v and `logs`."""
        u = self.scan.positions
        return self.to_v(u), self._extended(u, self.scan.logs) - self.top

    def blur(self, v: Array) -> Array:
        """How far rounding may move v."""
        in_u = resolution(self.to_u(v), self.logarithmic) / (self.scale * np.cosh(v))
        return in_u + resolution(v, False)

    def first_edges(self) -> Array:
        v, logs = self.scanned()
        live = np.flatnonzero(logs + np.abs(v) > -DEPTH)
        ends = [v[max(live[0] - 1, 0)], v[min(live[-1] + 1, len(v) - 1)]]
        for line in self._extensions:
            ends.append(self.to_v(np.array(line.start - DEPTH / line.slope)))
        low, high = min(ends), max(ends)
        starts = self.to_v(np.array([line.start for line in self._extensions]))
        is_cheap = self.density.affordable(1e-3, 0, 500) == 500
        usual = np.concatenate([_STANDARD_EDGES, _FINER_EDGES]) if is_cheap else _STANDARD_EDGES
        edges = np.concatenate([-usual, usual, starts, self._kinks(v, logs), *self._other_peaks()])
        edges = np.union1d(edges[(edges > low) & (edges < high)], [low, high])
        return edges[np.append(np.diff(edges) > 4 * self.blur(edges[1:]), True)]

    def unseen_mass(self, log_evidence: float) -> float:
        """The share of the mass that is guessed at, or lies past the ends of the scan."""
        unseen = sum(e.doubt * np.exp(e.log_mass - log_evidence) for e in self._extensions)
        u, logs = self.scan.positions, self.scan.logs
        for end, inner in ((0, 1), (-1, -2)):
            if not any(line.slope * u[end] < 0 for line in self._extensions):
                span = np.log(u[end] / u[inner])
                rate = np.fmax((logs[inner] - logs[end]) / span - 1, 1e-3)
                unseen += np.exp(logs[end] - log_evidence) * abs(u[end]) / rate
        return float(min(unseen, 1))

    def _kinks(self, v: Array, logs: Array) -> Array:
        """Every kink where there is mass, as far as the budget goes, and a few elsewhere."""
        kinks = self.to_v(self.scan.kinks)
        after = np.clip(np.searchsorted(v, kinks), 1, len(v) - 1)
        matters = np.maximum(logs[after - 1], logs[after]) + np.abs(kinks) > -25
        most = max(self.density.remaining // 40, 4)
        return np.append(spread_evenly(kinks[matters], most), spread_evenly(kinks[~matters], 16))

    def _other_peaks(self) -> list[Array]:
        """Edges that close in on each peak that is narrow for its distance from the centre."""
        scan, edges = self.scan, []
        for peak, width in zip(scan.peaks, scan.widths, strict=True):
            apart = abs(peak - self.centre)
            log = scan.logs[np.searchsorted(scan.positions, peak)] - self.top
            if apart > 4 * width and log > -DEPTH:
                offsets = 2 * width * 5.0 ** np.arange(np.log(apart / (2 * width)) / np.log(5))
                edges.append(self.to_v(peak + np.concatenate([-offsets, [0], offsets])))
        return edges

    def _extended(self, u: Array, logs: Array) -> Array:
        for line in self._extensions:
            fall = line.slope * (u - line.start)
            logs = np.where(fall < 0, line.log + fall, logs)
        return logs

    def _extension(self, sign: int) -> _Extension | None:
        scan = self.scan
        finite = np.flatnonzero(scan.logs > -np.inf)
        last = finite[-1 if sign > 0 else 0]
        end = sign * scan.positions[last]
        is_real_wall = (sign * self.density.target.kinks >= end - 1e-6).any()
        if end < max(_ROUNDING_STARTS, sign * self.centre + 20) or is_real_wall:
            return None
        if scan.logs[last] < self.top - 60:
            return None
        step = (end - max(sign * self.centre, 0)) / 8
        # Just short of a logit's cliff, the density is already noisy.
        u = sign * (end - step * (np.arange(3) + (3 if end < 1.5 * _ROUNDING_STARTS else 1)))
        logs = self.density(u[:, None])
        outer, inner = np.diff(logs) / np.diff(u)
        if not (np.isfinite(logs).all() and sign * outer < 0):
            return None
        bend = abs(inner / outer - 1)
        return _Extension(u[0], logs[0], outer, min(1, 2 * bend * (1 + 1 / abs(outer * step))))
