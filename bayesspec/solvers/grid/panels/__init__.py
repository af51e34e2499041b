"""One dimension, by adaptive Chebyshev panels."""
