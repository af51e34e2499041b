"""Start the service on loopback, and time it alone and under load. Every answer is checked.

python benchmarks/service_load.py
"""

import http.client
import json
import math
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
from scipy import stats

from bayesspec.service.limits import Limits
from bayesspec.service.messages import Wish
from bayesspec.service.worker import answer

CLIENTS, REQUESTS, ALONE = 20, 2000, 200
TRIALS = 5000


def spec(y):
    """Each request has its own count, so that a crossed answer shows."""
    model = f"prior:\n  p: Beta(2, 20)\nsampling_model:\n  y: Binomial({TRIALS}, p)\n"
    return f"{model}data: {{y: {y}}}\n".encode()


def client(address, counts):
    records = []
    with closing(http.client.HTTPConnection(address)) as connection:
        for y in counts:
            start = time.perf_counter()
            connection.request("POST", "/v1/solve", spec(y))
            body = connection.getresponse().read()
            records.append((time.perf_counter() - start, y, body))
    return records


def is_right(y, body):
    found = json.loads(body).get("posterior", {}).get("p", {})
    a, b = 2.0 + y, 20.0 + TRIALS - y
    return math.isclose(found.get("mean", -1), a / (a + b), rel_tol=1e-9) and math.isclose(
        stats.beta.cdf(found["upper"], a, b), 0.975, rel_tol=1e-9
    )


def median_ms(records):
    return 1000 * np.median([record[0] for record in records])


def without_http(y):
    start = time.perf_counter()
    answer(Wish.SOLVE, spec(y), Limits())
    return (time.perf_counter() - start,)


def main():
    command = [sys.executable, "-m", "bayesspec", "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip().rpartition("/")[2]
            alone = client(address, range(ALONE))
            direct = list(map(without_http, range(ALONE)))
            shares = [range(k, REQUESTS, CLIENTS) for k in range(CLIENTS)]
            start = time.perf_counter()
            with ThreadPoolExecutor(CLIENTS) as threads:
                parts = list(threads.map(client, [address] * CLIENTS, shares))
            seconds = time.perf_counter() - start
        finally:
            server.terminate()
    loaded = [record for part in parts for record in part]
    wrong = sum(not is_right(y, body) for _, y, body in alone + loaded)
    print(f"alone: median {median_ms(alone):.1f} ms; without HTTP {median_ms(direct):.1f} ms")
    print(f"{CLIENTS} clients: {len(loaded)} requests, {len(loaded) / seconds:.0f} a second, "
          f"median {median_ms(loaded):.0f} ms; wrong answers: {wrong}")  # fmt: skip
    sys.exit(wrong > 0)


if __name__ == "__main__":
    main()
