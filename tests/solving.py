"""Solve a spec that is written in a test."""

from bayesspec.api import solve_document
from bayesspec.errors import SpecError
from bayesspec.result import failed_result
from bayesspec.spec import parse_spec


def outcome(text, data=None):
    try:
        return solve_document(parse_spec(text, "spec.yaml"), data)
    except SpecError as failure:
        return failed_result("spec", failure.problems)


def solved(text, data=None):
    result = outcome(text, data)
    assert result.status == "ok", (result.errors, result.warnings)
    return result


def refusal(text, data=None):
    result = outcome(text, data)
    assert result.status == "error"
    return result.errors[0]


def assert_summary(summary, reference, within):
    """Against a scipy distribution, in its sds. The stated error must cover what is seen."""
    got = [summary.mean, summary.sd, summary.lower, summary.median, summary.upper]
    wanted = [reference.mean(), reference.std(), *reference.ppf([0.025, 0.5, 0.975])]
    miss = max(abs(a - b) for a, b in zip(got, wanted, strict=True))
    assert miss <= within * reference.std(), (got, wanted)
    assert miss <= summary.error + 1e-11 * reference.std()
