# A linear regression.
description: How do hours of study and of sleep bear on a score?

# One coefficient for each predictor. Expressions work too, such as log(study).
parameter_space:
  beta: {predictors: [study, sleep]}

# Give each prior the scale of your own data.
prior:
  intercept: Normal(50, 50)
  beta: Normal(0, 10)
  sigma: HalfNormal(15)

# For a yes-or-no outcome, write Bernoulli(logit=intercept + linear(beta)) and remove sigma.
sampling_model:
  score: Normal(intercept + linear(beta), sigma)

# Made-up values. For a file with these columns, write: data: scores.csv
data:
  study: [1, 2, 2, 3, 4, 5, 6, 7, 8, 9]
  sleep: [7, 5, 8, 6, 7, 8, 5, 7, 6, 8]
  score: [52, 49, 61, 57, 66, 73, 64, 78, 77, 90]

report:
  probabilities:
    sleep_helps: beta["sleep"] > 0
