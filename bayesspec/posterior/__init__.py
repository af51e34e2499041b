"""What every solver returns, and the law of any expression under it.

Arrays here are shaped (nodes..., probe, batch, element): each integrated variable adds a leading
axis, and `probe` runs over the points at which a distribution is being evaluated.
"""
