# diabetes-ten.yaml again, with 9 squares and 45 interactions as further candidates.
#
# Data: 442 patients, from Efron, Hastie, Johnstone and Tibshirani (2004), "Least Angle
# Regression", in the unscaled copy that scikit-learn bundles.
#
# 64 predictors have 1.8e19 subsets, too many to list, so a seeded search visits the likely ones.
# Beside each `inclusion` in the result, `inclusion_error` is three of its standard errors.
description: Which of 64 terms predict diabetes progression

define:                      # centred, so that a product does not stand in for its own factors
  age_c: age - mean(age)
  sex_c: sex - mean(sex)
  bmi_c: bmi - mean(bmi)
  bp_c: bp - mean(bp)
  s1_c: s1 - mean(s1)
  s2_c: s2 - mean(s2)
  s3_c: s3 - mean(s3)
  s4_c: s4 - mean(s4)
  s5_c: s5 - mean(s5)
  s6_c: s6 - mean(s6)

parameter_space:
  beta:                      # sex has two values, so its square would add nothing
    predictors: [
      age, sex, bmi, bp, s1, s2, s3, s4, s5, s6,
      age_c^2, bmi_c^2, bp_c^2, s1_c^2, s2_c^2, s3_c^2, s4_c^2, s5_c^2, s6_c^2,
      age_c*sex_c, age_c*bmi_c, age_c*bp_c, age_c*s1_c, age_c*s2_c, age_c*s3_c, age_c*s4_c,
        age_c*s5_c, age_c*s6_c,
      sex_c*bmi_c, sex_c*bp_c, sex_c*s1_c, sex_c*s2_c, sex_c*s3_c, sex_c*s4_c, sex_c*s5_c,
        sex_c*s6_c,
      bmi_c*bp_c, bmi_c*s1_c, bmi_c*s2_c, bmi_c*s3_c, bmi_c*s4_c, bmi_c*s5_c, bmi_c*s6_c,
      bp_c*s1_c, bp_c*s2_c, bp_c*s3_c, bp_c*s4_c, bp_c*s5_c, bp_c*s6_c,
      s1_c*s2_c, s1_c*s3_c, s1_c*s4_c, s1_c*s5_c, s1_c*s6_c,
      s2_c*s3_c, s2_c*s4_c, s2_c*s5_c, s2_c*s6_c,
      s3_c*s4_c, s3_c*s5_c, s3_c*s6_c,
      s4_c*s5_c, s4_c*s6_c,
      s5_c*s6_c]

prior:
  alpha: Flat()
  # Even odds for each would expect 32 terms. With a Beta, the data says how many matter.
  beta: GPrior(g=442, inclusion=Beta(1, 1))
  sigma: LogFlat()

sampling_model:
  progression: Normal(alpha + linear(beta), sigma)

data: data/diabetes.csv
