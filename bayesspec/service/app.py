"""The routes. They only move bytes: even parsing a spec is a worker's job."""

import asyncio
from functools import cache
from typing import Any, Literal

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from bayesspec.schemas import result_schema, spec_schema
from bayesspec.service.limits import MEGABYTE, Limits
from bayesspec.service.messages import Reply, Wish, refusal
from bayesspec.service.openapi import components, operation
from bayesspec.service.pool import Pool
from bayesspec.version import __version__

_SCHEMAS = {"spec": cache(spec_schema), "result": cache(result_schema)}
_PATIENCE = 1.0  # seconds between looks at whether the client still waits


def create_app(limits: Limits) -> FastAPI:
    pool = Pool(limits)
    # FastAPI's documentation pages load their scripts from the internet.
    app = FastAPI(
        title="bayesspec",
        version=__version__,
        lifespan=lambda _: pool.running(),
        docs_url=None,
        redoc_url=None,
    )

    @app.post("/v1/solve", **operation(with_tables=True))
    async def solve(request: Request, tables: bool = False) -> Response:
        """Solve a spec with inline data. `tables` adds its for_each records and draws."""
        wish = Wish.SOLVE | Wish.TABLES if tables else Wish.SOLVE
        return _response(await _reply(request, wish, pool))

    @app.post("/v1/validate", **operation(with_tables=False))
    async def validate(request: Request) -> Response:
        """Find a spec's mistakes without solving it."""
        return _response(await _reply(request, Wish(0), pool))

    @app.get("/v1/schema/{kind}")
    async def schema(kind: Literal["spec", "result"]) -> dict[str, Any]:
        """The JSON Schema of specs or of results."""
        return _SCHEMAS[kind]()

    @app.get("/healthz")
    async def health() -> JSONResponse:
        """How many workers are up, and how many requests they have. 503 while none is up."""
        state = {"version": __version__, "workers": len(pool.ready), "requests": pool.admitted}
        status, code = ("ok", 200) if pool.ready else ("starting", 503)
        return JSONResponse({"status": status, **state}, code)

    @app.exception_handler(HTTPException)
    async def refused(_: Request, failure: HTTPException) -> Response:
        code: Any = "limit" if failure.status_code in (408, 413) else "spec"
        response = _response(refusal(failure.status_code, failure.detail, code=code))
        response.headers.update(failure.headers or {})
        return response

    @app.exception_handler(RequestValidationError)
    async def wrong_address(_: Request, failure: RequestValidationError) -> Response:
        first = failure.errors()[0]
        return _response(refusal(422, f"{first['loc'][-1]}: {first['msg']}", code="spec"))

    app.openapi()["components"] = components()
    return app


def _response(reply: Reply) -> Response:
    headers = {"Retry-After": "1"} if reply.status == 503 else None
    return Response(reply.body, reply.status, headers, "application/json")


async def _reply(request: Request, wish: Wish, pool: Pool) -> Reply:
    kind = request.headers.get("content-type", "").lower()
    if "multipart" in kind or request.headers.get("content-encoding", "identity") != "identity":
        raise HTTPException(415, "post the spec itself, as uncompressed YAML or JSON")
    wish |= Wish.FROM_JSON if "json" in kind else Wish(0)
    asking = asyncio.create_task(pool.ask(wish, await _body(request, pool.limits)))
    try:
        while not (await asyncio.wait([asking], timeout=_PATIENCE))[0]:
            if await request.is_disconnected():
                raise HTTPException(408, "the client left")
        return asking.result()
    finally:
        asking.cancel()


async def _body(request: Request, limits: Limits) -> bytes:
    body = bytearray()
    try:
        async with asyncio.timeout(limits.seconds):
            async for chunk in request.stream():
                body += chunk
                if len(body) > limits.body_mb * MEGABYTE:
                    message = f"the spec is larger than this service's {limits.body_mb:g} MB"
                    raise HTTPException(413, message)
    except TimeoutError, ClientDisconnect:
        message = f"the spec did not arrive within {limits.seconds:g} s"
        raise HTTPException(408, message, {"Connection": "close"}) from None
    return bytes(body)
