"""Pr(B > A) and both expected losses, from the package's default 20,000 draws."""

from protocol import report, task_for

task = task_for("bayesian_testing")

from bayesian_testing.experiments import BinaryDataTest


def experiment(na, nb, ya, yb):
    test = BinaryDataTest()
    test.add_variant_data_agg("A", na, ya, a_prior=1, b_prior=1)
    test.add_variant_data_agg("B", nb, yb, a_prior=1, b_prior=1)
    best, loss, *_ = test.eval_simulation(seed=1)
    return [best["B"], loss["A"], loss["B"]]


report(task, lambda: list(map(experiment, *task["data"].values(), strict=True)))
