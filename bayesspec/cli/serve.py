"""`bayesspec serve`."""

import socket
from collections.abc import Callable
from typing import Any

import click

from bayesspec.extras import MissingExtra, require
from bayesspec.service.limits import Limits
lazy from bayesspec.service.app import create_app

_SPARE_CONNECTIONS = 512  # beyond those with a request in the queue; each may hold one body


def _limit(flag: str, field: str, kind: Any, meaning: str) -> Callable[..., Any]:
    default = getattr(Limits, field)
    return click.option(flag, field, type=kind, default=default, show_default=True, help=meaning)


@click.command("serve")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True,
              help="0 picks a free one.")  # fmt: skip
@_limit("--workers", "workers", click.IntRange(1), "Solves that can run at once.")
@_limit("--queue", "queue", click.IntRange(0), "Requests that can wait for a worker.")
@_limit("--timeout", "seconds", click.FloatRange(0.01, 86400), "Seconds for one solve.")
@_limit("--max-body", "body_mb", click.FloatRange(0.001, 16), "Megabytes in a posted spec.")
@_limit("--max-answer", "answer_mb", click.FloatRange(0.001), "Megabytes in an answer.")
@_limit("--max-memory", "memory_mb", click.IntRange(512), "Megabytes for each worker, on Linux.")
@_limit("--max-work", "work", click.IntRange(1), "Sensitivity records, and draws, in one spec.")
def command(host: str, port: int, **chosen: Any) -> None:
    """Solve specs that are posted over HTTP."""
    try:
        uvicorn, _ = require("uvicorn", "service"), require("fastapi", "service")
    except MissingExtra as failure:
        raise click.ClickException(str(failure)) from None

    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as failure:
        raise click.ClickException(f"cannot listen on {host}:{port}: {failure.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a reply can wait 40 ms
    shown = f"[{host}]" if ":" in host else host
    click.echo(f"Serving on http://{shown}:{listener.getsockname()[1]}")
    limits = Limits(**chosen)
    config = uvicorn.Config(
        create_app(limits),
        log_level="warning",
        limit_concurrency=limits.workers + limits.queue + _SPARE_CONNECTIONS,
        timeout_graceful_shutdown=5,
    )
    uvicorn.Server(config).run([listener])
