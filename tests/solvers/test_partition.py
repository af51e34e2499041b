import itertools

import numpy as np
import pytest
from scipy import integrate, special, stats
from solving import outcome, refusal, solved

import bayesspec


def random_network(rng, count, parents_of):
    tables, spec = [], {}
    for k in range(count):
        parents = parents_of(k)
        table = rng.dirichlet(np.ones(3), (3,) * len(parents))

        def nested(array):
            return {f"s{i}": nested(x) if x.ndim else float(x) for i, x in enumerate(array)}

        given = [f"v{j}" for j in parents]
        spec[f"v{k}"] = {"given": given, "cases": nested(table)} if given else nested(table)
        tables.append((parents, table))
    return spec, tables


@pytest.mark.parametrize("seed", range(4))
def test_network_against_enumeration(seed):
    rng = np.random.default_rng(seed)
    spec, tables = random_network(rng, 7, lambda k: rng.permutation(k)[:2].tolist())
    result = bayesspec.solve(
        {
            "prior": {name: spec[name] for name in list(spec)[:5]},
            "sampling_model": {name: spec[name] for name in list(spec)[5:]},
            "data": {"v5": None, "v6": "s1"},
            "report": {"joint": {"pair": ["v4", "v0"]}},
        }
    )
    joint = np.zeros((3,) * 7)
    for x in itertools.product(range(3), repeat=7):
        joint[x] = np.prod([t[(*[x[j] for j in ps], x[k])] for k, (ps, t) in enumerate(tables)])
    seen = joint[..., 1] / joint[..., 1].sum()
    assert result.log_evidence == pytest.approx(np.log(joint[..., 1].sum()), abs=1e-12)
    for k, summary in enumerate([*result.posterior.values(), result.predictions["v5"]]):
        marginal = np.moveaxis(seen, k, 0).reshape(3, -1).sum(axis=1)
        assert list(summary.probabilities.values()) == pytest.approx(marginal, abs=1e-12)
    pair = seen.sum(axis=(1, 2, 3, 5)).T.ravel()
    assert [row["posterior"] for row in result.joint["pair"]] == pytest.approx(pair, abs=1e-12)


def test_a_network_too_dense_to_eliminate_is_refused():
    side = 22

    def lattice(k):
        return [j for j in (k - 1 if k % side else -1, k - side) if j >= 0]

    spec, _ = random_network(np.random.default_rng(0), side * side, lattice)
    assert bayesspec.solve({"prior": spec}).errors[0].code == "limit"


def test_an_unbounded_count_with_a_conjugate_partner():
    result = solved(
        'prior: {N: Poisson(100), p: "Beta(2, 2)"}\nsampling_model: {y: "Binomial(N, p)"}\ndata: {y: 57}'
    )
    n = np.arange(57, 400)
    terms = stats.poisson.pmf(n, 100) * stats.betabinom.pmf(57, n, 2, 2)
    assert result.log_evidence == pytest.approx(np.log(terms.sum()), abs=1e-10)
    assert result.posterior["N"].mean == pytest.approx(n @ terms / terms.sum(), abs=1e-9)
    assert result.posterior["p"].mean == pytest.approx(
        59 / (n + 4) @ terms / terms.sum(), abs=1e-10
    )


TANKS = """
parameter_space: {N: {type: integer, lower: 1}}
prior: {N: Flat()}
sampling_model: {y: "DiscreteUniform(1, N)"}
data: {y: %s}"""


def test_a_power_law_tail_is_summed():
    summary = solved(TANKS % [19, 40, 42, 60, 3, 8, 11, 25]).posterior["N"]
    assert summary.mean == pytest.approx(special.zeta(7, 60) / special.zeta(8, 60), abs=1e-8)


def test_a_tail_too_heavy_for_a_mean_or_for_a_posterior():
    assert outcome(TANKS % [19, 60]).posterior["N"].mean is None
    assert refusal(TANKS % [60]).code == "improper_posterior"


def test_models_of_different_families_are_compared_and_averaged():
    result = solved("""
prior: {M: {poisson: 0.5, geometric: 0.5}, r: "Gamma(2, rate=1)", p: "Beta(3, 1)"}
sampling_model:
  y: &either {given: M, cases: {poisson: Poisson(r), geometric: "Geometric(p, start=0)"}}
data: {y: [0, 1, 5, 2, 0]}
report: {predict: {next: *either}}""")
    poisson = special.gamma(10) / 6**10 / (120 * 2)
    geometric = 3 * special.beta(8, 9)
    share = poisson / (poisson + geometric)
    assert result.posterior["M"].bayes_factors["poisson"] == pytest.approx(poisson / geometric)
    mean = share * 10 / 6 + (1 - share) * 9 / 7
    assert result.predictions["next"].mean == pytest.approx(mean, abs=1e-6)


def test_spike_and_slab_coefficients_in_a_regression():
    x, y = np.arange(5.0), np.array([0.3, 0.1, 1.2, 0.9, 1.9])
    result = solved(
        'prior: {a: "Normal(0, 2)", b: "Mixture([0.5, 0.5], [Fixed(0), Normal(0, 1)])"}\n'
        'sampling_model: {y: "Normal(a + b * x, 1)"}\nreport: {probabilities: {out: b == 0}}',
        {"x": x, "y": y},
    )
    out, within = (
        stats.multivariate_normal.pdf(y, cov=np.eye(5) + 4 + k * np.outer(x, x)) for k in (0, 1)
    )
    assert result.probabilities["out"].posterior == pytest.approx(out / (out + within), abs=1e-10)
    assert result.posterior["b"].atoms[0].probability == pytest.approx(out / (out + within))


def test_a_point_mass_whose_weight_is_a_parameter():
    result = solved(
        'prior: {w: "Beta(1, 1)", b: "Mixture([w, 1 - w], [Fixed(0), Normal(0, 1)])"}\n'
        'sampling_model: {y: "Normal(b, 1)"}\ndata: {y: 2}'
    )
    spike, slab = stats.norm.pdf(2), stats.norm.pdf(2, scale=2**0.5)
    assert result.posterior["b"].atoms[0].probability == pytest.approx(spike / (spike + slab))


def test_a_latent_class_for_each_row():
    y = np.array([0.1, 2.9, 3.3, 1.0])
    result = solved(
        'parameter_space: {z: {per: row}}\nprior: {w: "Beta(2, 2)", z: Bernoulli(w)}\n'
        'sampling_model: {y: "Normal(3 * z[row], 1)"}',
        {"y": y},
    )
    z = np.array(list(itertools.product([0, 1], repeat=4)))
    terms = stats.norm.pdf(y, 3 * z).prod(axis=1) * special.beta(2 + z.sum(1), 6 - z.sum(1)) * 6
    assert result.log_evidence == pytest.approx(np.log(terms.sum()), abs=1e-8)
    assert result.posterior["z[4]"].mean == pytest.approx(z[:, 3] @ terms / terms.sum(), abs=1e-8)


def test_a_bound_between_counts_renormalises_the_joint_prior():
    result = solved(
        'parameter_space: {b: {lower: a}}\nprior: {a: "DiscreteUniform(1, 3)", b: "DiscreteUniform(1, 3)"}'
    )
    assert list(result.posterior["b"].probabilities.values()) == pytest.approx(
        [1 / 6, 2 / 6, 3 / 6]
    )
    assert result.log_evidence == pytest.approx(0, abs=1e-12)


def test_impossible_data_names_the_observation():
    error = refusal(
        "parameter_space: {p: {values: [0, 1]}}\nprior: {p: Flat()}\n"
        "sampling_model: {y: Bernoulli(p)}\ndata: {y: [1, 1, 0, 1]}"
    )
    assert (error.code, "y in row 3" in error.message) == ("impossible_data", True)


def test_a_missing_case_is_refused():
    error = refusal(
        "prior:\n  k: Binomial(2, 0.5)\n  x: {given: k, cases: {0: Fixed(1), 1: Fixed(2)}}"
    )
    assert "no case for k = 2" in error.message


def test_a_truncated_spike_and_slab_within_a_case_with_no_closed_form():
    result = solved("""
parameter_space: {b: {lower: 0}}
prior:
  H: {one: 0.5, two: 0.5}
  b: {given: H, cases: {one: Fixed(1), two: "Mixture([0.5, 0.5], [Fixed(0), Normal(0, 1)])"}}
sampling_model: {y: "Cauchy(b, 1)"}
data: {y: 2}""")
    slab = integrate.quad(lambda b: 2 * stats.norm.pdf(b) * stats.cauchy.pdf(2, b), 0, 12)[0]
    terms = np.array([stats.cauchy.pdf(1), stats.cauchy.pdf(2) * 2 / 3, slab / 3]) / 2
    assert result.log_evidence == pytest.approx(np.log(terms.sum()), abs=1e-7)
    assert result.posterior["b"].atoms[0].probability == pytest.approx(terms[1] / terms.sum())


def test_a_binomial_with_an_unknown_number_of_trials():
    result = solved("""
parameter_space: {N: {type: integer, lower: 1}}
prior: {N: LogFlat(), p: "Beta(1, 1)"}
sampling_model: {y: "Binomial(N, p)"}
data: {y: [5, 6, 7]}
solver: {tolerance: 1e-4}
""")
    n = np.arange(7.0, 1e6)
    logs = sum(special.gammaln(n + 1) - special.gammaln(n + 1 - y) for y in (5, 6, 7))
    weights = np.exp(logs + special.betaln(19, 3 * n - 17) - np.log(n))
    beyond = weights[-1] * n[-1]  # the weights fall as 1 / n²
    p = result.posterior["p"]
    for x, share in ((p.median, 0.5), (p.upper, 0.975)):
        below = weights @ special.betainc(19, 3 * n - 17, x) + beyond
        assert below / (weights.sum() + beyond) == pytest.approx(share, abs=1e-4)
    assert result.posterior["N"].mean is None


def test_no_rows_leave_a_pareto_prior_as_it_is():
    result = solved("""
prior: {t: "Pareto(shape=2, minimum=1)"}
sampling_model: {y: "Uniform(0, t)"}
data: {y: []}
""")
    assert result.posterior["t"].median == pytest.approx(2**0.5)


FAR = np.arange(9000)


@pytest.mark.parametrize(
    "prior",
    [
        "N: Poisson(3 + 4997 * H)",
        "N: {given: H, cases: {0: Poisson(3), 1: Poisson(5000)}}",
        "N: 'Mixture([1 - H, H], [Poisson(3), Poisson(5000)])'",
    ],
)
def test_the_cut_of_a_count_lies_beyond_a_second_peak(prior):
    result = solved(f"""
prior: {{H: Bernoulli(0.0001), {prior}}}
sampling_model: {{y: 'Normal(log(N + 1), 1)'}}
data: {{y: 6}}
""")
    seen = stats.norm.pdf(6, np.log(FAR + 1))
    odds = (stats.poisson.pmf(FAR, 5000) @ seen) / (stats.poisson.pmf(FAR, 3) @ seen) / 9999
    assert result.posterior["H"].mean == pytest.approx(odds / (1 + odds), rel=1e-9)


def test_the_cut_of_a_count_sees_hypotheses_through_a_rate():
    result = solved("""
prior: {H: Bernoulli(0.5), r: 'Gamma(300, rate=0.5 if H else 100)', N: Poisson(r)}
sampling_model: {y: 'Normal(log(N + 1), 1)'}
data: {y: 4}
""")
    seen = stats.norm.pdf(4, np.log(FAR + 1))
    near, far = (stats.nbinom.pmf(FAR, 300, rate / (1 + rate)) @ seen for rate in (100, 0.5))
    assert result.posterior["H"].mean == pytest.approx(far / (near + far), rel=1e-9)


def test_the_cut_of_a_count_lies_beyond_a_peak_that_the_likelihood_makes():
    result = solved("""
parameter_space: {N: {type: integer, lower: 1}}
prior: {H: Bernoulli(0.5), N: LogFlat()}
sampling_model: {y: 'Binomial(N, 0.001 if H else 0.9)'}
data: {y: 30}
""")
    assert result.posterior["H"].mean == pytest.approx(0.5, rel=1e-9)  # each sum is 1 / y


def test_a_model_may_overflow_far_beyond_the_cut():
    result = solved("""
prior: {d: Poisson(2), b: 'Cauchy(0, 1)'}
sampling_model: {y: 'Normal(b * 3 ^ d, 1)'}
data: {y: [9, 9]}
""")
    scales = 3.0 ** np.arange(30)
    mass = stats.poisson.pmf(np.arange(30), 2) * special.voigt_profile(9, 0.5**0.5, scales)
    assert result.posterior["d"].mean == pytest.approx(np.average(np.arange(30), weights=mass))
