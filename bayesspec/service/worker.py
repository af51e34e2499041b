"""A worker process: requests on standard input, replies on standard output."""

import json
import math
import os
import signal
import sys

import numpy as np

from bayesspec.api import header, load_job, problems_of, solve_document, validate
from bayesspec.batch.tables import table_bytes
from bayesspec.errors import SpecError
from bayesspec.result import Result, failed_result
from bayesspec.service.confinement import check_posted, forbid_files
from bayesspec.service.limits import MEGABYTE, Limits
from bayesspec.service.messages import HEADER, NAME, Reply, Wish, framed, refusal
from bayesspec.solution import Solution
from bayesspec.spec import parse_spec

_WARM_UP = b"prior: {p: 'Beta(1, 1)'}\nsampling_model: {y: Bernoulli(p)}\ndata: {y: 1}"
_STATUSES = {"yaml": 400, "internal": 500}


def answer(wish: Wish, body: bytes, limits: Limits) -> Reply:
    result = _result(wish, body, limits)
    if result.errors:
        return Reply(_STATUSES.get(result.errors[0].code, 422), result.to_json(None).encode())
    tables = result.side_tables if isinstance(result, Solution) else {}
    if Wish.TABLES in wish:
        listed = b",".join(
            b"%s:[%s]"
            % (json.dumps(name).encode(), b",".join(table_bytes(x, "jsonl").splitlines()))
            for name, x in tables.items()
        )
        text = b'{"result":%s,"tables":{%s}}' % (result.to_json(None).encode(), listed)
    else:
        text = (_with_notice(result, list(tables)) if tables else result).to_json(None).encode()
    if len(text) > limits.answer_mb * MEGABYTE:
        message = f"the answer is larger than this service's {limits.answer_mb:g} MB"
        return refusal(422, message, "track fewer paths, or use `bayesspec run`")
    return Reply(200, text)


def _result(wish: Wish, body: bytes, limits: Limits) -> Result:
    try:
        document = parse_spec(body, f"{NAME}.json" if Wish.FROM_JSON in wish else f"{NAME}.yaml")
    except SpecError as failure:
        return failed_result(NAME, failure.problems)
    try:
        check_posted(document, limits)
        if Wish.SOLVE in wish:
            return solve_document(document)
        with np.errstate(all="ignore"):
            validate(job := load_job(document))
        warnings = [{"code": code, "message": text} for code, text in job.model.notes]
        return Result.model_validate(header(document, job) | {"status": "ok", "warnings": warnings})
    except Exception as failure:
        return failed_result(document.name, problems_of(failure, document), document.sha256)


def _with_notice(result: Result, names: list[str]) -> Result:
    fields = result.to_dict()
    message = f"add ?tables=true to the address for the records of: {', '.join(names)}"
    fields["warnings"].append({"code": "tables_left_out", "message": message})
    return Result.model_validate(fields)


def _confine(limits: Limits) -> None:
    if sys.platform == "linux":
        import resource

        ceiling = resource.getrlimit(resource.RLIMIT_DATA)[1]
        most = min(limits.memory_mb * MEGABYTE, ceiling if ceiling > 0 else sys.maxsize)
        resource.setrlimit(resource.RLIMIT_DATA, (most, most))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    forbid_files()


def _die_after(seconds: int) -> None:
    """The server stops a slow solve. This stops it if the server itself was killed."""
    if sys.platform != "win32":
        signal.alarm(seconds)


def main(limits: Limits) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server to act on
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that a stray print cannot break a frame
    reply = answer(Wish.SOLVE, _WARM_UP, Limits())
    _confine(limits)
    while True:
        replies.write(framed(*reply))
        replies.flush()
        _die_after(0)
        if not (head := requests.read(HEADER.size)):
            return
        tag, length = HEADER.unpack(head)
        _die_after(math.ceil(limits.seconds) + 5)
        try:
            reply = answer(Wish(tag), requests.read(length), limits)
        except MemoryError:
            reply = refusal(422, f"the answer needs more than {limits.memory_mb:,} MB of memory")


if __name__ == "__main__":
    main(Limits(**json.loads(sys.argv[1])))
