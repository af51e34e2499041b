"""Warm worker processes. One that overruns or is abandoned is killed, and replaced."""

import asyncio
import json
import logging
import os
import signal
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict

from bayesspec.service.limits import Limits
from bayesspec.service.messages import HEADER, Reply, Wish, framed, refusal

_GONE = (asyncio.IncompleteReadError, ConnectionError)
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), "1")


class Pool:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.admitted = 0  # waiting or being solved
        self.ready: set[Process] = set()
        self._idle: asyncio.LifoQueue[Process] = asyncio.LifoQueue()  # the last used is the warmest

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        keepers = [asyncio.create_task(self._keep_one()) for _ in range(self.limits.workers)]
        try:
            async with asyncio.timeout(120):
                while len(self.ready) < self.limits.workers:
                    await asyncio.sleep(0.02)
            yield
        finally:
            for keeper in keepers:
                keeper.cancel()
            await asyncio.gather(*keepers, return_exceptions=True)

    async def _keep_one(self) -> None:
        """Start a worker, and another whenever it ends."""
        while True:
            try:
                await self._live_once()
            except (*_GONE, OSError) as failure:
                logging.getLogger("uvicorn.error").error("a worker could not start: %r", failure)
                await asyncio.sleep(1)

    async def _live_once(self) -> None:
        command = "-P", "-m", "bayesspec.service.worker", json.dumps(asdict(self.limits))
        env = _ONE_THREAD | dict(os.environ) | {"PYTHONPATH": os.pathsep.join(sys.path)}
        worker = await asyncio.create_subprocess_exec(
            sys.executable, *command, stdin=PIPE, stdout=PIPE, env=env
        )
        try:
            await _reply_of(worker)  # to its warm-up
            self.ready.add(worker)
            self._idle.put_nowait(worker)
            await worker.wait()
        finally:
            self.ready.discard(worker)
            _kill(worker)
            await worker.wait()

    async def ask(self, wish: Wish, body: bytes) -> Reply:
        limits = self.limits
        if self.admitted >= limits.workers + limits.queue:
            return refusal(503, "every worker is busy, and the queue is full", "try again shortly")
        self.admitted += 1
        try:
            async with asyncio.timeout(limits.seconds):
                while (worker := await self._idle.get()) not in self.ready:
                    pass
            return await self._run(worker, framed(wish, body))
        except TimeoutError:
            message = f"no worker came free within {limits.seconds:g} s"
            return refusal(503, message, "try again shortly")
        finally:
            self.admitted -= 1

    async def _run(self, worker: Process, request: bytes) -> Reply:
        assert worker.stdin is not None
        reply = None
        try:
            async with asyncio.timeout(self.limits.seconds):
                worker.stdin.write(request)
                reply = await _reply_of(worker)
                return reply
        except TimeoutError:
            message = f"the solve was stopped at this service's limit of {self.limits.seconds:g} s"
            return refusal(422, message, "ask for less, or use `bayesspec run`")
        except _GONE:
            if await worker.wait() == -signal.SIGABRT:  # how polars meets a failed allocation
                return refusal(422, f"the solve needs over {self.limits.memory_mb:,} MB of memory")
            return refusal(503, "the worker ended before it answered", "try again", "internal")
        finally:
            if reply is None:
                self.ready.discard(worker)  # now, or /healthz would count it until it is reaped
                _kill(worker)
            else:
                self._idle.put_nowait(worker)


async def _reply_of(worker: Process) -> Reply:
    assert worker.stdout is not None
    status, length = HEADER.unpack(await worker.stdout.readexactly(HEADER.size))
    return Reply(status, await worker.stdout.readexactly(length))


def _kill(worker: Process) -> None:
    with suppress(ProcessLookupError):
        worker.kill()
