import numpy as np
import pytest


@pytest.fixture(autouse=True)
def quiet_floating_point():
    """The integrators leave this to their callers."""
    with np.errstate(all="ignore"):
        yield
