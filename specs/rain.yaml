# Logistic regression: one coefficient for each predictor, and linear() is their weighted sum.
description: Afternoon rain from the morning's weather (simulated)
define:
  damp: (humidity - mean(humidity)) / 10
  high_pressure: (pressure - 1013) / 10
parameter_space:
  beta: {predictors: [damp, high_pressure, cloudy]}
prior:
  alpha: Normal(0, 2.5)
  beta: Normal(0, 1.5)
sampling_model:
  rain: Bernoulli(logit=alpha + linear(beta))
data: data/weather.csv
report:
  predict:
    rain_today:
      distribution: Bernoulli(logit=alpha + linear(beta))
      at: {humidity: [90, 50], pressure: [1002, 1025], cloudy: [1, 0]}
