"""Two to five dimensions, by the trapezoid rule on a whitened, stretched lattice."""
