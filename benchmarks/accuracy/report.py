"""The study's figures by method, and the promises that they break."""

import statistics

OWED = {"panels": 0.99, "lattice": 0.99, "groups": 0.99, "sobol": 0.95}
MOST_TOLERANCES = 10


def _by_method(outcomes):
    found = {method: [o for o in outcomes if o.method == method] for method in OWED}
    return {method: own for method, own in found.items() if own}


def coverage(outcomes):
    """The share of results in which every stated error covers the true one."""
    return statistics.fmean(all(check.covered for check in o.checks) for o in outcomes)


def shortfalls(outcomes):
    found = [
        f"{method}: {coverage(own):.1%} of the results are covered by their stated errors"
        for method, own in _by_method(outcomes).items()
        if coverage(own) < OWED[method]
    ]
    for o in outcomes:
        if o.method not in OWED:
            found.append(f"{o.name} did not reach the grid: status {o.status}, method {o.method}")
        elif o.status == "ok" and o.worst >= MOST_TOLERANCES:
            found.append(f"{o.name} is ok, but off by {o.worst:.0f} tolerances")
    return found


def _row(method, own):
    checks = [check for o in own for check in o.checks]
    worst = max((o.worst for o in own if o.status == "ok"), default=0)
    sharp = statistics.fmean(c.doubt < 0.1 * o.tolerance for o in own for c in o.checks)
    cells = [
        method,
        len(own),
        f"{coverage(own):.1%}",
        f"{statistics.fmean(check.covered for check in checks):.1%} of {len(checks):,}",
        f"{worst:.2g}",
        sum(o.status == "inaccurate" for o in own),
        f"{statistics.median(o.seconds for o in own):.2f}",
        f"{max(o.seconds for o in own):.1f}",
        f"{sharp:.1%}",
    ]
    return f"| {' | '.join(map(str, cells))} |"


def text(outcomes):
    uncovered = [
        f"{o.name} {c.what}: {c.error:.1e}, stated {c.stated:.1e}"
        for o in outcomes
        for c in o.checks
        if not c.covered
    ]
    slowest = sorted(outcomes, key=lambda o: -o.seconds)[:5]
    lists = {
        "Not covered": uncovered,
        "Inaccurate": [
            f"{o.name}: off by {o.worst:.2g} tolerances"
            for o in outcomes
            if o.status == "inaccurate"
        ],
        "Slowest": [f"{o.name}: {o.seconds:.1f} s" for o in slowest],
        "FAILED": shortfalls(outcomes),
    }
    lines = [
        "| method | models | results covered | single errors covered | worst `ok`, in tolerances "
        "| `inaccurate` | median s | slowest s | sharp references |",
        "|---" * 9 + "|",
        *[_row(method, own) for method, own in _by_method(outcomes).items()],
    ]
    for title, items in lists.items():
        lines += [f"\n{title}:", *[f"  {item}" for item in items]] if items else []
    return "\n".join(lines)
