# for_each solves every group by itself, and writes a record for each to each-store.rows.jsonl.
description: The rate of returns at each store (simulated)
prior:
  rate: Beta(2, 30)
sampling_model:
  returned: Binomial(sold, rate)
data: data/stores.csv
for_each: store
report:
  probabilities:
    high: rate > 0.08
