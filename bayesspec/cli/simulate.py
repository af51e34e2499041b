"""`bayesspec simulate`."""

import io
from pathlib import Path

import click
lazy import numpy as np
lazy import polars as pl

from bayesspec.cli.loading import load_solvers
from bayesspec.cli.options import data_file, set_values
lazy from bayesspec import api
lazy from bayesspec.batch.tables import table_bytes
lazy from bayesspec.cli.terminal import printable, show_problems
lazy from bayesspec.errors import SpecError
lazy from bayesspec.spec import FileSource, Spec, load_spec
lazy from bayesspec.studies.simulate import simulate
lazy from bayesspec.studies.truth import parameter_of

MOST_SHOWN = 20


@click.command("simulate")
@click.argument("spec", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--n", "rows", type=click.IntRange(min=1), help="Rows. Default: as many as the data.")
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
@click.option("--posterior", is_flag=True, help="Draw the parameters from the posterior.")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="Default: print it.")
@set_values
@data_file
def command(
    spec: Path,
    rows: int | None,
    seed: int,
    posterior: bool,
    out: Path | None,
    values: dict[str, str],
    data: Path | None,
) -> None:
    """Draw the parameters once, then write rows of data as a CSV that --data accepts.

    --set on a parameter fixes it: theta=0.7, H=skill or 'theta[A]=0.2'. The parameters that
    were used are shown on standard error.
    """
    load_solvers()
    try:
        document = load_spec(spec)
    except SpecError as failure:
        show_problems(failure.problems)
        raise SystemExit(1) from None
    fixed = {key: x for key, x in values.items() if parameter_of(key) in document.spec.prior}
    try:
        with np.errstate(all="ignore"):
            job = api.load_job(document, data, {k: values[k] for k in values if k not in fixed})
        simulated = simulate(job, rows, seed, fixed, posterior)
    except Exception as failure:
        show_problems(api.problems_of(failure, document))
        raise SystemExit(1) from None
    content = _csv(simulated.frame, job.spec)
    if out is None or str(out) == "-":
        click.echo(content, nl=False)
    else:
        inputs = [spec, *[path for own in job.dataset.supplies for path in own.table.paths]]
        _write(out, content, inputs)
    for name, value in list(simulated.truth.items())[:MOST_SHOWN]:
        click.echo(printable(f"{name} = {value}"), err=True)
    if len(simulated.truth) > MOST_SHOWN:
        click.echo(f"and {len(simulated.truth) - MOST_SHOWN:,} more", err=True)


def _csv(frame: pl.DataFrame, spec: Spec) -> bytes:
    """--data reads it with the options of the file that it replaces, so it is written to suit."""
    content = table_bytes(frame, "csv")
    source = next((own for own in spec.data if isinstance(own, FileSource)), None)
    if source is None or not (source.separator or source.decimal == ","):
        return content
    text = pl.read_csv(io.BytesIO(content), infer_schema=False)
    if source.decimal == ",":
        reals = (own for own, kind in zip(text, frame.dtypes, strict=True) if kind.is_float())
        text = text.with_columns(own.str.replace(".", ",", literal=True) for own in reals)
    return text.write_csv(separator=source.separator or ";").encode()


def _write(out: Path, content: bytes, inputs: list[Path]) -> None:
    try:
        if out.exists() and any(map(out.samefile, inputs)):
            raise click.UsageError(printable(f"--out would overwrite {out}, which the spec reads"))
        out.write_bytes(content)
    except OSError as failure:
        raise click.ClickException(printable(f"cannot write {out}: {failure.strerror}")) from None
