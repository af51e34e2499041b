"""What the likelihood says without the prior: maxima, profiles, the bootstrap and tests."""
