"""The choice of method."""

import numpy as np

from bayesspec.posterior.grid import Grid
from bayesspec.solvers.grid.lattice.grid import integrate_lattice
from bayesspec.solvers.grid.modes import massive_modes
from bayesspec.solvers.grid.panels.grid import integrate_panels
from bayesspec.solvers.grid.profiles import Profiles
from bayesspec.solvers.grid.sobol.grid import SobolGrid
from bayesspec.solvers.grid.target import Density, Target

MAX_DIMENSION = 25

_PANEL_TOLERANCE, _LATTICE_TOLERANCE, _SOBOL_TOLERANCE = 1e-6, 1e-4, 1e-2
_MAX_LATTICE_DIMENSION = 5


def integrate(
    target: Target, tolerance: float | None, max_evaluations: int | None, seed: int
) -> Grid:
    """Raises `improper_posterior` or `impossible_data` when there is no posterior."""
    density = Density(target, max_evaluations)
    if density.dimension == 1:
        return integrate_panels(density, tolerance or _PANEL_TOLERANCE)

    rng = np.random.default_rng(seed)
    modes = massive_modes(density, rng)
    profiles = Profiles(density, modes[0])
    profiles.refuse_if_improper(suspect=not target.proper and not all(m.regular for m in modes))
    grid: Grid
    if density.dimension <= 3:
        grid = integrate_lattice(density, modes, profiles, tolerance or _LATTICE_TOLERANCE)
    else:
        tolerance = tolerance or _SOBOL_TOLERANCE
        has_fallback = density.dimension <= _MAX_LATTICE_DIMENSION
        most_points = density.remaining
        if has_fallback and density.remaining > 20**density.dimension / 8:
            most_points = min(most_points // 8, 2**18 if tolerance >= _SOBOL_TOLERANCE else 2**14)
        grid = SobolGrid(density, modes, profiles, tolerance, rng, most_points)
        if grid.advice and has_fallback and density.remaining > 10**density.dimension:
            lattice = integrate_lattice(density, modes, profiles, tolerance)
            grid = min(grid, lattice, key=lambda candidate: candidate.error)
    if grid.advice:
        profiles.refuse_if_improper(suspect=True)
    return grid
