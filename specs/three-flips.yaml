# The sample space of three flips, before any data. With an unknown bias the flips are not
# independent, since each says something about the next; given the bias they are.
description: The eight outcomes of three coin flips
prior:
  theta: Beta(5, 5)
report:
  predict:
    first: Bernoulli(theta)
    second: Bernoulli(theta)
    third: Bernoulli(theta)
  joint:
    outcomes: [first, second, third]
  probabilities:
    two_heads: first + second + third == 2
    heads_again: {event: third == 1, given: first == 1 and second == 1}
  independence:
    flips: {of: [first, second]}
    flips_given_bias: {of: [first, second], given: [theta]}
