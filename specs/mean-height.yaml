# A mean, when the spread between people is already known. The heights are made up.
description: Mean height in centimetres, with a known standard deviation
prior:
  mu: Normal(170, 10)   # mean and sd; variance= and precision= work too
sampling_model:
  height: Normal(mu, 7)
data:
  height: [172.5, 181.0, 168.2, 175.9, 179.4, 163.8, 177.1, 184.3, 170.6, 174.0]
report:
  probabilities:
    above_170: mu > 170
  predict:
    next_person: Normal(mu, 7)
sensitivity: auto   # nudge each number in the prior, and see what moves
