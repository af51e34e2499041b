"""A peer reads its task from the JSON file that it is given, and prints one line of JSON."""

import json
import resource
import statistics
import sys
from importlib.util import find_spec
from pathlib import Path

MISSING = 77


def task_for(*packages):
    if not all(map(find_spec, packages)):
        sys.exit(MISSING)
    return json.loads(Path(sys.argv[1]).read_text())


def _cpu():
    whose = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
    return sum(used.ru_utime + used.ru_stime for used in map(resource.getrusage, whose))


def report(task, work, then=lambda answer: answer):
    """The median CPU time of `work` after a first call. `then` is not timed."""
    answer, times = work(), []
    for _ in range(task["repeats"]):
        start = _cpu()
        answer = work()
        times.append(_cpu() - start)
    print(json.dumps({"seconds": statistics.median(times or [0]), "answer": then(answer)}))
