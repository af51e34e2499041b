"""Four to 25 dimensions, by importance sampling on scrambled Sobol points."""
