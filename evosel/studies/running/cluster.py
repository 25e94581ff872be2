"""joblib's Dask backend, for a study."""

from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import ExitStack, contextmanager
from typing import Any

import joblib
from joblib._dask import DaskDistributedBackend
from joblib.parallel import get_active_backend

try:
    from distributed import Client, KilledWorker
except ImportError as error:
    raise ImportError("a cluster needs the extra evosel[dask]: pip install distributed") from error

_CONNECT_SECONDS = 10
# A worker that a run has killed takes a while to come back.
_WAIT_FOR_WORKERS_SECONDS = 60


class _Backend(DaskDistributedBackend):
    """Tells joblib when Dask gives a task up; joblib's own backend would wait for ever."""

    def submit(self, func: Any, callback: Any = None) -> Future[Any]:
        def report(future: Future[Any]) -> None:
            if (error := future.exception()) is not None:
                callback(BrokenExecutor(str(error)) if isinstance(error, KilledWorker) else error)

        future = super().submit(func, callback)
        future.add_done_callback(report)
        return future

    def effective_n_jobs(self, n_jobs: int | None) -> int:
        # For a cluster of one thread, joblib would run everything in this process instead.
        return max(super().effective_n_jobs(n_jobs), 2)


@contextmanager
def on_cluster(scheduler: str | None) -> Iterator[None]:
    """Run joblib's tasks at that scheduler's address, or else on the active Dask backend's."""
    with ExitStack() as stack:
        if scheduler is None:
            active = get_active_backend()[0]
            backend = _Backend(
                client=active.client,
                wait_for_workers_timeout=active.wait_for_workers_timeout,
                **active.submit_kwargs,
            )
        else:
            try:
                client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
            except (OSError, ValueError) as error:
                raise OSError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from error
            stack.enter_context(client)
            backend = _Backend(client=client, wait_for_workers_timeout=_WAIT_FOR_WORKERS_SECONDS)
        stack.enter_context(joblib.parallel_config(backend))
        yield
