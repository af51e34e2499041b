# Three tosses say little about my cap, but other caps show what caps are like. Made-up counts.
description: What other bottle caps say about this one
parameter_space:
  pi: {per: cap}
prior:
  typical: Beta(2, 2)
  likeness: Gamma(2, rate=0.1)   # the larger, the more alike the caps are
  pi: Beta(mean=typical, strength=likeness)
sampling_model:
  upright: Binomial(tosses, pi[cap])
data:
  cap: [cola, lager, tonic, stout, cider, soda, mine]
  tosses: [50, 40, 60, 30, 50, 45, 3]
  upright: [33, 22, 41, 21, 26, 34, 0]
report:
  predict:
    new_cap: Beta(mean=typical, strength=likeness)
  probabilities:
    mine_favours_upright: pi["mine"] > 0.5
