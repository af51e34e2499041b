# A small network of causes and symptoms. The probabilities are made up.
description: Why a car will not start, given that its lights work
prior:
  battery: {good: 0.95, flat: 0.05}
  fuel: {some: 0.98, none: 0.02}
  starter: {good: 0.99, broken: 0.01}
  cranks:   # hidden: nobody listened
    given: [battery, starter]   # nested cases, battery outermost
    cases:
      good:
        good: {yes: 0.999, no: 0.001}
        broken: {yes: 0.05, no: 0.95}
      flat:
        good: {yes: 0.1, no: 0.9}
        broken: {yes: 0, no: 1}
sampling_model:
  lights:
    given: battery
    cases:
      good: {bright: 0.98, dim: 0.02}
      flat: {bright: 0.1, dim: 0.9}
  starts:
    given: [cranks, fuel]
    cases:
      yes:
        some: {yes: 0.99, no: 0.01}
        none: {yes: 0, no: 1}
      no:
        some: {yes: 0, no: 1}
        none: {yes: 0, no: 1}
data:
  lights: bright
  starts: no
report:
  probabilities:
    out_of_fuel_if_it_cranks: {event: fuel == "none", given: cranks == "yes"}
