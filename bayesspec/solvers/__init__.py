"""Route a joint density to the solvers that its structure allows."""
