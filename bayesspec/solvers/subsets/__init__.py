"""Regression under Zellner's g-prior, averaged over subsets of the predictors."""
