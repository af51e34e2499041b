# Three noisy instruments, tied together by F = m a. Each reading sharpens the other two.
description: Noisy measurements of force, mass and acceleration
parameter_space:
  mass: {lower: 0}   # truncates the prior
define:
  force: mass * acceleration
prior:
  mass: Normal(3, 2)
  acceleration: Normal(0, 10)
sampling_model:
  force_reading: Normal(force, 0.5)
  mass_reading: Normal(mass, 0.3)
  acceleration_reading: Normal(acceleration, 0.8)
data:
  force_reading: [12.4, 11.7, 12.9]
  mass_reading: 2.6
  acceleration_reading: [5.3, 4.1]
