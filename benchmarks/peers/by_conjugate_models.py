"""One beta-binomial update and its summary."""

from protocol import report, task_for

task = task_for("conjugate")

from conjugate.distributions import Beta
from conjugate.models import binomial_beta


def summary():
    posterior = binomial_beta(n=20, x=3, prior=Beta(2, 20)).dist
    return [posterior.mean(), posterior.std(), *posterior.interval(0.95)]


report(task, summary)
