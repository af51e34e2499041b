"""Random small specs, each with its answer by likelihood-weighted sampling from the prior.

Every value is a pair: its text in the spec, and draws shaped (draw, element or row).
"""

import numpy as np
from scipy import special, stats

# By the kind of value: the call, the kinds of its arguments, and scipy's distribution.
FAMILIES = {
    "real": [
        ("Normal({}, {})", "real positive", stats.norm),
        ("Normal({}, precision={})", "real positive", lambda m, t: stats.norm(m, t**-0.5)),
        ("Normal({}, variance={})", "real positive", lambda m, v: stats.norm(m, v**0.5)),
        ("Logistic({}, {})", "real positive", stats.logistic),
        ("Laplace({}, {})", "real positive", stats.laplace),
    ],
    "positive": [
        ("Gamma(4, rate={})", "positive", lambda r: stats.gamma(4, scale=1 / r)),
        ("InverseGamma(9, 8 * {})", "positive", lambda s: stats.invgamma(9, scale=8 * s)),
        ("LogNormal({}, 0.4)", "unit", lambda m: stats.lognorm(0.4, scale=np.exp(m))),
        ("Uniform(0.5, 1 + {})", "positive", lambda b: stats.uniform(0.5, 0.5 + b)),
        ("Weibull(shape=5, scale={})", "positive", lambda s: stats.weibull_min(5, scale=s)),
    ],
    "unit": [("Beta(1 + {}, 2)", "positive", lambda a: stats.beta(1 + a, 2))],
    "count": [
        ("Poisson({})", "positive", stats.poisson),
        ("Binomial(4, {})", "unit", lambda p: stats.binom(4, p)),
        ("NegativeBinomial(mean={}, dispersion=3)", "positive", lambda m: stats.nbinom(3, 3 / (3 + m))),
    ],
    "flag": [("Bernoulli({})", "unit", stats.bernoulli)],
}  # fmt: skip
TYPICAL = {
    "real": [-1, 0, 0.5],
    "positive": [0.8, 1, 2],
    "unit": [0.3, 0.5],
    "count": [1, 2],
    "flag": [0],
}
CASTS = {
    ("real", "positive"): ("(0.5 + inv_logit({}))", lambda x: 0.5 + special.expit(x)),
    ("real", "unit"): ("inv_logit({})", special.expit),
    ("positive", "real"): ("log({})", np.log),
    ("positive", "unit"): ("(1 - exp(-{}))", lambda x: 1 - np.exp(-x)),
    ("unit", "positive"): ("(0.5 + {})", lambda x: 0.5 + x),
    ("count", "positive"): ("(1 + {})", lambda x: 1.0 + x),
    ("count", "unit"): ("(1 / (2 + {}))", lambda x: 1 / (2 + x)),
    ("flag", "positive"): ("(2 if {} else 0.7)", lambda x: np.where(x, 2, 0.7)),
    ("flag", "unit"): ("(0.2 + 0.5 * {})", lambda x: 0.2 + 0.5 * x),
}
LEVELS, X = np.array([0, 1, 0]), np.array([1, 2, 0.5])
WHOLE = ("count", "flag")


class RandomModel:
    def __init__(self, seed, draws):
        self.rng, self.draws = np.random.default_rng(seed), draws
        self.kinds, self.values, self.events = {}, {}, {}
        self.allowed, self.likelihood = np.ones((draws, 1)), np.ones((draws, 1))
        report = {"predict": {}, "probabilities": {}}
        self.spec = {"parameter_space": {}, "prior": {}, "sampling_model": {}, "define": {}}
        self.spec |= {"data": {"g": ["A", "B", "A"], "x": X.tolist()}, "report": report}
        for name in "abc"[: self.pick([1, 2, 2, 3])]:
            self.parameter(name)
        for name in "yz"[: self.pick([1, 1, 2])]:
            self.outcome(name)
        self.questions()

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def chance(self, p):
        return self.rng.random() < p

    def use(self, name, place):
        values = self.values[name]
        if values.shape[1] == 1 or place == "elements":
            return name, values
        if place == "rows":
            return f"{name}[g]", values[:, LEVELS]
        options = [(f'{name}["B"]', values[:, 1:]), (f"max({name})", values.max(1, keepdims=True))]
        return options[self.chance(0.2)]

    def argument(self, kind, place, eager):
        if not self.kinds or not self.chance(eager):
            value = self.pick(TYPICAL[kind])
            return str(value), float(value)
        alike = [name for name, own in self.kinds.items() if own == kind]
        name = self.pick(alike if alike and self.chance(0.7) else list(self.kinds))
        text, values = self.use(name, place)
        template, cast = CASTS.get((self.kinds[name], kind), ("{}", lambda x: x))
        text, values = template.format(text), cast(values)
        if place == "rows" and kind != "unit" and self.chance(0.3):
            text, values = f"{text} * x", values * X
        if kind == "real" and self.chance(0.25):
            other, more = self.argument(kind, place, 1)
            text, values = f"{text} + {other}", values + more
        return text, values

    def family(self, kind, place, eager):
        template, kinds, make = self.pick(FAMILIES[kind])
        texts, values = zip(
            *[self.argument(own, place, eager) for own in kinds.split()], strict=True
        )
        return template.format(*texts), make(*values)

    def sample(self, law, width):
        return law.rvs((self.draws, width), random_state=self.rng).astype(float)

    def flag(self):
        flags = [
            n for n, kind in self.kinds.items() if kind == "flag" and self.values[n].shape[1] == 1
        ]
        return self.pick(flags) if flags and self.chance(0.6) else None

    def variable(self, kind, place, space=None):
        width = 2 if place == "elements" else 1
        text, law = self.family(kind, place, 0.5 if space is not None else 0.9)
        values, point = self.sample(law, width), self.pick(TYPICAL[kind])
        below = law.cdf(point - (kind in WHOLE))
        if kind != "flag" and self.chance(0.2) and np.max(below) < 1 - 1e-9:
            values = law.ppf(below + (1 - below) * self.rng.random(values.shape))
            if space is None or self.chance(0.5):
                return f"Truncated({text}, lower={point})", values
            space["lower"] = point
            return text, values
        other, second = f"Fixed({point})", point
        if self.chance(0.5):
            other, law = self.family(kind, place, 0.3)
            second = self.sample(law, width)
        if flag := self.flag():
            cases = {"given": flag, "cases": {"1": text, "0": other}}
            return (
                (cases, np.where(self.values[flag], values, second))
                if space is not None
                else (text, values)
            )
        if self.chance(0.25):
            share, shares = self.argument("unit", place, 0.3)
            values = np.where(self.rng.random(values.shape) < shares, values, second)
            return f"Mixture([{share}, 1 - {share}], [{text}, {other}])", values
        return text, values

    def parameter(self, name):
        kind, space = self.pick([*FAMILIES, "real", "positive"]), {}
        place = "elements" if self.chance(0.25) else "one"
        self.spec["prior"][name], values = self.variable(kind, place, space)
        alike = [n for n, own in self.kinds.items() if own == kind and self.values[n].shape[1] == 1]
        if place == "elements":
            space["per"] = "g"
        elif alike and self.chance(0.2):
            space["upper"] = alike[0]
            self.allowed = self.allowed * (values <= self.values[alike[0]])
        self.spec["parameter_space"][name] = space
        self.kinds[name], self.values[name] = kind, values

    def outcome(self, name):
        kind, flag = self.pick([*FAMILIES, "real", "count"]), self.flag()
        (text, law), (other, second) = (self.family(kind, "rows", 0.9) for _ in range(2))
        y = law.rvs((self.draws, 3), random_state=self.rng)[self.allowed.argmax()]
        y = (
            y
            if kind in WHOLE
            else np.clip(y.round(2), *{"unit": (0.01, 0.99)}.get(kind, (None, None)))
        )
        terms, others = (own.pmf(y) if kind in WHOLE else own.pdf(y) for own in (law, second))
        if flag:
            text = {"given": flag, "cases": {"1": text, "0": other}}
            terms = np.where(self.values[flag], terms, others)
        elif self.chance(0.15):
            text, terms = f"Mixture([0.7, 0.3], [{text}, {other}])", 0.7 * terms + 0.3 * others
        elif self.chance(0.2):
            text = f"Censored({text}, right=x > 1)"
            terms = np.where(X > 1, law.sf(y - (kind in WHOLE)), terms)
        seen = np.array([True, True, self.chance(0.7)])
        self.spec["sampling_model"][name] = text
        self.spec["data"][name] = [
            value if kept else None for value, kept in zip(y.tolist(), seen, strict=True)
        ]
        self.likelihood = self.likelihood * np.where(seen, terms, 1).prod(axis=-1, keepdims=True)

    def questions(self):
        report = self.spec["report"]
        if self.chance(0.5):
            kind = self.pick(list(FAMILIES))
            report["predict"]["new"], self.values["new"] = self.variable(kind, "one")
            self.kinds["new"] = kind
        (left, a), (right, b) = (self.use(self.pick(list(self.kinds)), "one") for _ in range(2))
        if self.chance(0.4):
            text, values = self.pick(
                [("{} - 2 * {}", a - 2 * b), ("{} * {}", a * b), ("min({}, {})", np.minimum(a, b))]
            )
            self.spec["define"]["d"], self.values["d"] = text.format(left, right), values
        text, self.events["e"] = self.pick([
            ("{0} >= 1 - {1}", a >= 1 - b), ("{0} <= 0.5", a <= 0.5), ("{0} > 0.5 and {1} < 1", (a > 0.5) & (b < 1)),
        ])  # fmt: skip
        report["probabilities"]["e"] = text.format(left, right)

    def disagreements(self, result):
        """Each figure that is further from the sample's than chance and its stated error allow."""
        prior, posterior = Sample(self.allowed), Sample(self.allowed * self.likelihood)
        for stage, sample in ("prior", prior), ("posterior", posterior):
            event = result["probabilities"]["e"]
            sample.compare(f"{stage} of e", event[stage], self.events["e"][:, 0], event["error"])
            predicted = result.get("prior_predictions" if stage == "prior" else "predictions", {})
            summaries = result[stage] | predicted
            for name, draws in self.values.items():
                names = [name] if draws.shape[1] == 1 else [f"{name}[A]", f"{name}[B]"]
                for own, x in zip(names, draws.T, strict=True):
                    if stage == "posterior" or own in summaries:
                        sample.compare_summary(f"{stage} {own}", summaries[own], x)
        expected = np.log(posterior.total / prior.total)
        if abs(result["log_evidence"] - expected) > 5 / posterior.effective**0.5 + 0.01:
            posterior.found.append(f"log evidence is {result['log_evidence']}, not {expected}")
        return [x for sample in (prior, posterior) if sample.effective > 500 for x in sample.found]


class Sample:
    def __init__(self, mass):
        self.total, self.found = mass.sum(), []
        self.weights = mass[:, 0] / self.total
        self.effective = 1 / (self.weights @ self.weights)

    def compare(self, what, got, values, error=None, signs=(1, -1)):
        mean = self.weights @ values
        chance = 5 * np.linalg.norm(self.weights * (values - mean)) + 8 / self.effective
        if got is None or max(sign * (got - mean) for sign in signs) > chance + (error or 0):
            self.found.append(f"{what} is {got}, not {mean:.5g} ± {chance:.2g}")

    def compare_summary(self, what, summary, x):
        error = (summary["error"] or 0) + 1e-9
        self.compare(f"{what}'s mean", summary["mean"], x, error)
        for key, p in ("lower", 0.025), ("median", 0.5), ("upper", 0.975):
            point = np.nan if summary[key] is None else summary[key]
            self.compare(f"the cdf at {what}'s {key}", p, x <= point + error, signs=[1])
            self.compare(f"the cdf under {what}'s {key}", p, x < point - error, signs=[-1])
