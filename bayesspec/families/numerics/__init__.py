"""The special functions, searches and integrals that the families share."""
