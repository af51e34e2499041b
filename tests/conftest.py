import gc

import pytest


@pytest.fixture(autouse=True)
def thawed():
    """`bayesspec run` freezes what is imported, which hides it from hypothesis's own checks."""
    gc.unfreeze()
