"""Unknowns that integrate out in closed form."""
