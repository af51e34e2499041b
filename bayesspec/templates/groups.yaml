# Several groups that borrow strength from one another.
description: The effect at each site, partly pooled

parameter_space:
  effect: {per: site}   # one element for each level of the column `site`

prior:
  mu: Normal(0, 10)         # the typical effect
  tau: HalfNormal(5)        # how much the sites differ
  effect: Normal(mu, tau)

sampling_model:
  estimate: Normal(effect[site], se)

# Made-up values: each site's own estimate, and its standard error.
data:
  site: [north, south, east, west, centre]
  estimate: [4.1, -0.8, 6.5, 2.2, 3.0]
  se: [2.0, 2.5, 3.5, 1.5, 1.8]

report:
  probabilities:
    helps: mu > 0
