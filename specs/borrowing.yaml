# A robust prior borrows from earlier trials, but lets go of them when the new data disagrees.
# The tipping point is the least borrowing at which the trial succeeds. Made-up numbers.
description: A trial with a robust mixture prior
define:
  borrowing: 0.5
prior:
  effect: Mixture([borrowing, 1 - borrowing], [Normal(0.45, 0.12), Normal(0, 2)])
sampling_model:
  estimate: Normal(effect, 0.25)
data:
  estimate: 0.3
report:
  probabilities:
    works: effect > 0
sensitivity:
  weights:
    vary:
      borrowing: {from: 0, to: 1, steps: 11}
  tipping_point:
    tipping: {vary: borrowing, between: [0, 1], path: probabilities.works.posterior, crosses: 0.975}
