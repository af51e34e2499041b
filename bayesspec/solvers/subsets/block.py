def subsets_block(unknowns, priors, factors):
    raise NotImplementedError
