"""What solving a spec returns, as frozen models that write strict JSON."""

from bayesspec.result.document import Failure, Notice, Result, failed_result
from bayesspec.result.summary import Summary

__all__ = ["Failure", "Notice", "Result", "Summary", "failed_result"]
