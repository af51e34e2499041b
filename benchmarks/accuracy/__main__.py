"""python -m benchmarks.accuracy [--seed N] [--share 0.1] [PATTERN...]"""

import argparse
import fnmatch
import sys
import time

from benchmarks.accuracy import report, study


def main():
    parser = argparse.ArgumentParser(description="Compare random models with true answers.")
    parser.add_argument("patterns", nargs="*", default=["*"], help="models, such as 'few.ridge.*'")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--share", type=float, default=1.0, help="of each recipe's models")
    options = parser.parse_args()
    names = [
        name
        for name in study.names(options.share)
        if any(fnmatch.fnmatch(name, pattern) for pattern in options.patterns)
    ]
    if not names:
        parser.error(f"no model matches; the recipes are {', '.join(study.RECIPES)}")
    outcomes = [study.judge(study.make(name, options.seed)) for name in names]
    print(report.text(outcomes))
    solving = sum(outcome.seconds for outcome in outcomes)
    print(f"\n{len(names)} models: {time.process_time():.0f} s of CPU, {solving:.0f} s in solve")
    return 1 if report.shortfalls(outcomes) else 0


if __name__ == "__main__":
    sys.exit(main())
