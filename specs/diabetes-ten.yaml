# Which of ten measurements predict how diabetes progresses over a year?
#
# Data: 442 patients, from Efron, Hastie, Johnstone and Tibshirani (2004), "Least Angle
# Regression", in the unscaled copy that scikit-learn bundles. s1 to s6 are blood serum measurements.
#
# In the result, posterior.beta[bmi].inclusion is the probability that bmi belongs in the
# regression, and top_models lists the likeliest sets of predictors.
description: Which of ten measurements predict diabetes progression

parameter_space:
  beta:                      # one coefficient for each candidate
    predictors: [age, sex, bmi, bp, s1, s2, s3, s4, s5, s6]

prior:
  alpha: Flat()              # the progression of a patient with average measurements
  # Each predictor is in or out with even odds, so all 1,024 subsets start level.
  # With g equal to the number of rows, the prior holds as much information as one patient.
  beta: GPrior(g=442, inclusion=0.5)
  sigma: LogFlat()

sampling_model:
  progression: Normal(alpha + linear(beta), sigma)

data: data/diabetes.csv

report:
  probabilities:
    bp_raises_it: beta["bp"] > 0
  predict:
    patient:                 # a new patient, averaged over every subset
      distribution: Normal(alpha + linear(beta), sigma)
      at: {age: [50], sex: [1], bmi: [31], bp: [100], s1: [190], s2: [115], s3: [45], s4: [4], s5: [4.8], s6: [92]}
