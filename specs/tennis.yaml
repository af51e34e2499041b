# A ranking from wins and losses (the Bradley-Terry model). The matches are simulated.
description: The skill of six seeded players
parameter_space:
  skill: {per: [winner, loser]}   # one element for each label in either column
define:
  won: 1 if winner != loser else 0   # each row records a win for its winner
  best: argmax(skill)
prior:
  skill: Normal(0, 1)
sampling_model:
  won: Bernoulli(logit=skill[winner] - skill[loser])
data: data/matches.csv
report:
  predict:
    first_beats_second: Bernoulli(logit=skill["seed 1"] - skill["seed 2"])
