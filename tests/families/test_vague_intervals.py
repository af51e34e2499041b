"""An interval that holds next to none of its tail, though the density falls steeply across it."""

import mpmath
import numpy as np
import pytest

from bayesspec.families import FAMILIES
from bayesspec.families.intervals import log_probability


@pytest.mark.parametrize("shape", [1e-4, 1e-9, 1e-40])
def test_a_weibull_of_tiny_shape(shape):
    with mpmath.workdps(80):
        early, late = (mpmath.exp(-((mpmath.mpf(t) / 900) ** shape)) for t in (200, 1500))
        expected = float(mpmath.log(early - late))
    with np.errstate(all="ignore"):
        found = log_probability(FAMILIES["Weibull"](shape=shape, scale=900.0), 200.0, 1500.0)
    assert found == pytest.approx(expected, rel=1e-12)
