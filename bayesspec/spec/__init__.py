"""Reading a spec: text to a validated `Spec`, and problems back to their place in the text."""

from bayesspec.spec.distributions import Cases, DistributionSpec
from bayesspec.spec.document import Document, load_spec, parse_spec, spec_from_mapping
from bayesspec.spec.excerpts import render
from bayesspec.spec.report import (
    Decision,
    Frequentist,
    Independence,
    Prediction,
    Probability,
    Report,
)
from bayesspec.spec.root import Solver, Space, Spec
from bayesspec.spec.sensitivity import Power, Range, Scenario, Sensitivity, Tipping
from bayesspec.spec.sources import FileSource, InlineSource, Source

__all__ = [
    "Cases",
    "Decision",
    "DistributionSpec",
    "Document",
    "FileSource",
    "Frequentist",
    "Independence",
    "InlineSource",
    "Power",
    "Prediction",
    "Probability",
    "Range",
    "Report",
    "Scenario",
    "Sensitivity",
    "Solver",
    "Source",
    "Space",
    "Spec",
    "Tipping",
    "load_spec",
    "parse_spec",
    "render",
    "spec_from_mapping",
]
