import mpmath
import numpy as np
import pytest


@pytest.fixture(autouse=True)
def quiet_and_precise():
    """Callers of a distribution silence numpy; the oracle needs digits to spare."""
    with np.errstate(all="ignore"), mpmath.workdps(50):
        yield
