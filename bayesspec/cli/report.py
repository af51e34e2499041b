"""`bayesspec report`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import click

from bayesspec.cli.loading import load_solvers
from bayesspec.cli.options import data_file, set_values, spec_paths
from bayesspec.extras import MissingExtra, require
lazy from bayesspec import api
lazy from bayesspec.batch.entries import Entry, find_entries
lazy from bayesspec.batch.folder import Folder, open_folder
lazy from bayesspec.batch.options import Options, Refused
lazy from bayesspec.batch.workers import open_workers
lazy from bayesspec.cli.terminal import printable
lazy from bayesspec.errors import Problem
lazy from bayesspec.render.page import Listing, Page, index, listing, page
lazy from bayesspec.solution import Solution
lazy from bayesspec.spec import render

INDEX = Path("index.html")


@click.command("report")
@spec_paths
@click.option("--out", metavar="DIR", default="reports", show_default=True,
              type=click.Path(file_okay=False, path_type=Path),
              help="The folder for the pages.")  # fmt: skip
@click.option("--figures", type=click.Choice(["png", "svg"]),
              help="Also write each picture as NAME.PICTURE.png or .svg.")  # fmt: skip
@set_values
@data_file
@click.option("--jobs", metavar="N", type=click.IntRange(1, 1024), help="Default: every core.")
def command(
    paths: tuple[Path, ...],
    out: Path,
    figures: str | None,
    values: dict[str, str],
    data: Path | None,
    jobs: int | None,
) -> None:
    """Solve specs, and write a self-contained NAME.html for each, and an index.

    A spec that fails gets a page that says why. The exit status is as for run.
    """
    load_solvers()
    try:
        for module in ("jinja2", "matplotlib"):
            require(module, "report")
        entries = find_entries(paths, data)
        _refuse_clashes(entries, out)
        is_ok = _write_all(entries, Options(out, values, data, jobs=jobs), out, figures)
    except (Refused, MissingExtra) as refusal:
        click.echo(f"Error: {printable(str(refusal))}", err=True)
        raise SystemExit(2) from None
    except OSError as failure:
        raise click.ClickException(printable(f"cannot write in {out}: {failure}")) from None
    raise SystemExit(int(not is_ok))


def _page_of(entry: Entry) -> Path:
    return entry.result.with_suffix(".html")


def _refuse_clashes(entries: Sequence[Entry], out: Path) -> None:
    writers: dict[str, object] = {str(INDEX): "the index"}
    for entry in entries:
        other = writers.setdefault(str(_page_of(entry)).casefold(), entry.path)
        if other is not entry.path:
            raise Refused(
                f"{other} and {entry.path} would both be {out / _page_of(entry)}; rename a spec"
            )


def _write_all(entries: Sequence[Entry], options: Options, out: Path, figures: str | None) -> bool:
    listings = []
    waiting = partial(click.echo, printable(f"Waiting for another run into {out}"), err=True)
    with open_folder(out, waiting) as folder, open_workers(options) as workers:
        for entry, future in workers.map(partial(_make, options, figures), entries, ordered=True):
            try:
                made, line, complaints = future.result()
            except Exception as failure:  # its page must still replace any older one
                made, line, complaints = _make(options, figures, entry, failure)
            name = _page_of(entry)
            _write(folder, name, made.html.encode())
            for ending, content in made.figures.items():
                _write(folder, name.with_name(f"{name.stem}.{ending}"), content)
            click.echo(printable(f"{out / name}: {line.status}"))
            for complaint in complaints:
                click.echo(printable(complaint), err=True)
            listings.append(line)
        _write(folder, INDEX, index(listings).encode())
    click.echo(printable(str(out / INDEX)))
    return all(own.status == "ok" for own in listings)


def _write(folder: Folder, name: Path, content: bytes) -> None:
    with folder.draft() as draft:
        draft.write(content)
        folder.publish(name, draft)


def _make(
    options: Options, figures: str | None, entry: Entry, crash: Exception | None = None
) -> tuple[Page, Listing, list[str]]:
    """A spec's page, its line in the index, and what went wrong."""
    document = entry.document
    if document is None:
        solution = Solution.failed(entry.name, entry.problems)
    elif crash:
        solution = Solution.failed(entry.name, api.problems_of(crash, document))
    else:
        solution = api.solve_document(document, options.data, options.values)
    spec = source = None
    # With --set or --data, the spec as typed is not what was solved.
    if document and document.source and not options.values and not options.data:
        spec, source = document.spec, document.source.text
    elif document and solution.rows:
        spec = api.open_spec(document, options.data, options.values).spec
    subject = solution.subject(spec)
    made = page(subject, source, figures)
    complaints = [render(Problem(**own.model_dump(exclude={"path"}))) for own in solution.errors]
    return made, listing(subject, _page_of(entry).as_posix()), complaints + made.undrawn
