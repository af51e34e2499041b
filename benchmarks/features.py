"""Time each feature through the command line, `solve` and HTTP, at one size and at ten times it."""

import json
import socket
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from run import hardware, markdown  # first, since it sets the number of BLAS threads

# isort: split
import click
import polars as pl
from speed import models
from speed.catalogue import SPECS
from speed.measure import BAYESSPEC, Bench, Failed, duration

SIZES = (1, 10)
WRITERS = {
    "csv": pl.DataFrame.write_csv,
    "tsv": partial(pl.DataFrame.write_csv, separator="\t"),
    "xlsx": pl.DataFrame.write_excel,
    "parquet": pl.DataFrame.write_parquet,
    "json": pl.DataFrame.write_json,
    "jsonl": pl.DataFrame.write_ndjson,
}
# A feature's spec, and the arguments that go with it. These exist only on the command line.
COMMANDS = {
    "write-csv": ("for-each", "run --out out --force --table-format csv"),
    "write-parquet": ("for-each", "run --out out --force --table-format parquet"),
    "validate": ("sobol", "validate"),
    "explain": ("sobol", "explain"),
    "simulate": ("lattice", "simulate --n {rows} --seed 1"),
    "report": ("linear-normal", "report --out pages"),
    "export": ("sobol", "export --to stan --out stan"),
}
FEATURES = [*SPECS, *[f"read-{suffix}" for suffix in WRITERS], *COMMANDS]
LOCAL = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextmanager
def service() -> Iterator[str | None]:
    """The address of a `bayesspec serve` of our own, or None if it does not start."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command, quiet = [*BAYESSPEC, "serve", "--port", str(port)], subprocess.DEVNULL
    with subprocess.Popen(command, stdout=quiet, stderr=quiet) as server:
        try:
            yield _once_ready(f"http://127.0.0.1:{port}", server)
        finally:
            server.terminate()


def _once_ready(address: str, server: subprocess.Popen[bytes]) -> str | None:
    for _ in range(150):
        time.sleep(0.2)
        if server.poll() is not None:
            break
        with suppress(OSError), LOCAL.open(f"{address}/healthz", timeout=5):
            return address
    return None


def posted(address: str, path: Path) -> float:
    """The wall time of a second request."""
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(f"{address}/v1/solve", path.read_bytes(), headers)
    for _ in range(2):
        start = time.perf_counter()
        try:
            with LOCAL.open(request, timeout=300) as response:
                body = response.read()
        except urllib.error.HTTPError as refusal:
            raise Failed(f"HTTP {refusal.code}: {refusal.read()[:200]!r}") from None
        took = time.perf_counter() - start
    if (status := json.loads(body)["status"]) != "ok":
        raise Failed(status)
    return took


def timers(feature: str, size: int, bench: Bench, address: str | None) -> list[Callable[[], float]]:
    """For the command line, `solve` and HTTP, as far as the feature has them."""
    if feature in COMMANDS:
        name, words = COMMANDS[feature]
        command, *options = words.format(rows=100 * size).split()
        path = bench.write("spec.json", SPECS[name](size))
        return [lambda: bench.process(*BAYESSPEC, command, path, *options).value]
    if feature in SPECS:
        path = bench.write("spec.json", SPECS[feature](size))
    else:
        suffix = feature.removeprefix("read-")
        WRITERS[suffix](models.counts(10_000 * size), bench.folder / f"rows.{suffix}")
        path = bench.write("spec.json", models.conjugate() | {"data": f"rows.{suffix}"})
    found = [lambda: bench.run(path).value, lambda: bench.warm(path).value]
    return [*found, partial(posted, address, path)] if address and feature in SPECS else found


def cells(feature: str, address: str | None) -> list[str]:
    table = [["", ""] for _ in range(3)]
    for column, size in enumerate(SIZES):
        with tempfile.TemporaryDirectory() as folder:
            try:
                found = timers(feature, size, Bench(Path(folder), quick=True), address)
            except ImportError:  # polars writes xlsx through xlsxwriter
                return ["skipped", *[""] * 5]
            for own, timer in zip(table, found, strict=False):
                try:
                    own[column] = duration(timer())
                except (Failed, subprocess.TimeoutExpired) as failure:
                    click.echo(f"{feature} × {size}: {failure}", err=True)
                    own[column] = "failed"
    return [cell for own in table for cell in own]


@click.command(help=__doc__)
@click.argument("features", nargs=-1, type=click.Choice(FEATURES))
def main(features: tuple[str, ...]) -> None:
    with service() as address:
        if address is None:
            click.echo("HTTP is skipped: `bayesspec serve` did not start", err=True)
        rows = [[feature, *cells(feature, address)] for feature in features or FEATURES]
    header = [f"{way} × {size}" for way in ("command", "solve", "HTTP") for size in SIZES]
    click.echo(f"{markdown(['feature', *header], rows)}\n{hardware()}")
    raise SystemExit(any("failed" in row for row in rows))


if __name__ == "__main__":
    main()
