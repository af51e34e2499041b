"""A Dask cluster as an `Executor`. Tasks carry their data, so workers need no shared disk."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future
from contextlib import contextmanager
from typing import Any

from bayesspec.batch.options import Refused
from bayesspec.batch.pool import WorkerDied
from bayesspec.extras import require
from bayesspec.version import __version__


class _Cluster(Executor):
    def __init__(self, client: Any, killed_worker: type[Exception]) -> None:
        self._client, self._killed_worker = client, killed_worker

    def submit[T](self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        ours: Future[T] = Future()

        def settle(theirs: Any) -> None:
            try:
                ours.set_result(theirs.result())
            except self._killed_worker:
                ours.set_exception(WorkerDied())
            except (CancelledError, OSError) as failure:
                ours.set_exception(_lost(failure))
            except BaseException as failure:
                ours.set_exception(failure)

        try:
            # Dask would search a list of arguments for tasks; a closure goes through untouched.
            remote = self._client.submit(lambda: fn(*args, **kwargs), pure=False)
        except Exception as failure:
            raise _lost(failure) from None
        remote.add_done_callback(settle)
        return ours


def _lost(failure: BaseException) -> Refused:
    return Refused(f"the cluster was lost ({failure}); run again to finish the rest")


def _installed_version() -> Callable[[], str]:
    def version() -> str:  # nested, so that it is sent by value
        try:
            import bayesspec
        except ImportError:
            return "not installed"
        return bayesspec.__version__

    return version


@contextmanager
def connect(address: str) -> Iterator[tuple[Executor, int]]:
    """The cluster, and the number of tasks that it runs at once."""
    distributed = require("distributed", "cluster")
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as failure:
        raise Refused(f"cannot reach a Dask scheduler at {address}: {failure}") from None
    with client:
        for worker, version in client.run(_installed_version()).items():
            if version != __version__:
                raise Refused(f"bayesspec is {__version__} here, but {version} on {worker}")
        yield _Cluster(client, distributed.KilledWorker), sum(client.nthreads().values())
