#!/bin/sh
# Install the programs that benchmarks/run.py compares bayesspec with.
#
#   benchmarks/install_peers.sh [python] [stan] [r]     (default: all three)
#
# `python` and `stan` go into benchmarks/.peers, which git ignores. `r` installs Debian's
# packages system-wide, so it needs root. A peer that is missing is shown as skipped.
set -eu
peers="$(cd "$(dirname "$0")" && pwd)/.peers"
mkdir -p "$peers"
[ $# -gt 0 ] || set -- python stan r

for part in "$@"; do
    case "$part" in
    python)
        # nutpie has no build for Python 3.15.
        "${PYTHON:-python3.14}" -m venv "$peers/python"
        "$peers/python/bin/pip" install --quiet \
            scipy pandas pyagrum pgmpy conjugate-models bayesian-testing pymc nutpie cmdstanpy
        ;;
    stan)
        micromamba create --yes --quiet --prefix "$peers/stan" --channel conda-forge cmdstan
        ;;
    r)
        apt-get update --quiet
        apt-get install --yes --quiet --no-install-recommends jags r-cran-rjags r-cran-bms
        ;;
    *)
        echo "unknown part '$part': choose python, stan or r" >&2
        exit 2
        ;;
    esac
done
