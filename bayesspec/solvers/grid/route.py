"""The choice of method."""

import numpy as np

from bayesspec.posterior.grid import Grid
from bayesspec.solvers.grid.lattice.grid import integrate_lattice
from bayesspec.solvers.grid.modes import Mode, massive_modes
from bayesspec.solvers.grid.panels.grid import integrate_panels
from bayesspec.solvers.grid.profiles import Profiles
from bayesspec.solvers.grid.sobol.grid import SobolGrid
from bayesspec.solvers.grid.target import Density, Target

MAX_DIMENSION = 25

_PANEL_TOLERANCE, _LATTICE_TOLERANCE, _SOBOL_TOLERANCE = 1e-6, 1e-4, 1e-2
_SOBOL_PATIENCE = 1_500_000  # points, past which a lattice is likely to be quicker
_TIGHT = 2e-3  # a tolerance that goes straight to the lattice
_MAX_LATTICE_DIMENSION = 5
_LATTICE_SIDE = 15  # its power d is about the least that a lattice costs
_TOO_MANY_PEAKS = (
    "the posterior has more peaks than could be followed, so some of its mass may be missed; "
    "narrow the priors, or bound parameters so that fewer values fit equally well"
)


def integrate(
    target: Target, tolerance: float | None, max_evaluations: int | None, seed: int
) -> Grid:
    """Raises `improper_posterior` or `impossible_data` when there is no posterior."""
    density = Density(target, max_evaluations)
    grid = _integrated(density, tolerance, seed)
    if density.unsurveyed:
        grid.error, grid.advice = max(grid.error, 1.0), _TOO_MANY_PEAKS
    return grid


def _integrated(density: Density, tolerance: float | None, seed: int) -> Grid:
    if density.dimension == 1:
        return integrate_panels(density, tolerance or _PANEL_TOLERANCE)

    rng = np.random.default_rng(seed)
    modes = massive_modes(density, rng)
    profiles = Profiles(density, modes[0])
    profiles.refuse_if_improper(
        suspect=not density.target.proper and not all(m.regular for m in modes)
    )
    grid: Grid
    if density.dimension <= 3:
        grid = integrate_lattice(density, modes, profiles, tolerance or _LATTICE_TOLERANCE)
    else:
        sobol = SobolGrid(density, modes, profiles, tolerance or _SOBOL_TOLERANCE, rng)
        grid = _better_of(sobol, density, modes, profiles)
    if grid.advice:
        profiles.refuse_if_improper(suspect=True)
    return grid


def _better_of(sobol: SobolGrid, density: Density, modes: list[Mode], profiles: Profiles) -> Grid:
    """Sobol points, unless they are slow to converge and a lattice is within reach."""
    d = density.dimension
    if d > _MAX_LATTICE_DIMENSION or density.remaining < _LATTICE_SIDE**d:
        sobol.refine()
        return sobol
    if sobol.tolerance >= _TIGHT:
        sobol.refine(_SOBOL_PATIENCE)
        if not sobol.advice:
            return sobol
    lattice = integrate_lattice(density, modes, profiles, sobol.tolerance)
    if not lattice.advice:
        return lattice
    sobol.refine()
    return min(sobol, lattice, key=lambda grid: grid.error)
