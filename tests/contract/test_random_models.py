"""Random models against sampling, on seeds whose models are quick to solve."""

import pytest
from contract.random_models import RandomModel

import bayesspec

SEEDS = [6, 9, 11, 12, 14, 17, 30, 32, 33, 35, 37, 38, 40, 42, 43, 45, 54, 57, 58, 62, 65, 68]  # fmt: skip


@pytest.mark.parametrize("seed", SEEDS)
def test_against_likelihood_weighted_sampling(seed):
    model = RandomModel(seed, draws=10_000)
    result = bayesspec.solve(model.spec).to_dict()
    assert result["status"] == "ok", model.spec
    assert not model.disagreements(result), model.spec
