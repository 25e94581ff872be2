"""Spreads whole runs over joblib's workers, and outlives a run that kills its worker."""

from collections.abc import Iterator, Mapping
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import joblib
from joblib.parallel import get_active_backend

from evosel.checks import check_jobs
from evosel.evolution.workers import PickledOnce
from evosel.studies.records import Job, Record, failure, measure, one_thread
from evosel.studies.trial import Labelled

_QUEUED_PER_WORKER = 4


@contextmanager
def backend_for(n_jobs: int | None, scheduler: str | None) -> Iterator[None]:
    """Check `n_jobs`, and make a Dask scheduler's cluster the backend if there is one."""
    check_jobs(n_jobs)
    client = getattr(get_active_backend()[0], "client", None)
    with ExitStack() as stack:
        if scheduler is not None or client is not None:
            from evosel.studies.cluster import on_cluster

            stack.enter_context(on_cluster(scheduler))
        yield


def run_jobs(
    jobs: list[Job], tables: Mapping[str, Labelled], n_jobs: int | None
) -> Iterator[Record]:
    """Each job's record, as soon as it is finished."""
    parcels = {name: PickledOnce(partial(measure, table)) for name, table in tables.items()}  # type: ignore[arg-type]
    waiting = {job.key: job for job in jobs}
    queued = _QUEUED_PER_WORKER * joblib.effective_n_jobs(n_jobs)
    suspects = 0
    while waiting:
        # A dead worker fails all that was queued. Those jobs then run alone, to find the one.
        batch = [next(iter(waiting.values()))] if suspects else list(waiting.values())
        suspects = max(suspects - 1, 0)
        try:
            for record in _in_parallel(batch, parcels, n_jobs, queued):
                del waiting[record["key"]]
                yield record
        except BrokenExecutor as error:
            suspects = 0 if len(batch) == 1 else 2 * queued
            if len(batch) == 1:
                yield failure(waiting.pop(batch[0].key), error)


def _in_parallel(
    jobs: list[Job], parcels: Mapping[str, Any], n_jobs: int | None, queued: int
) -> Iterator[Record]:
    # One job a task, so that no finished run waits in a worker for the rest of its batch.
    parallel = joblib.Parallel(
        n_jobs, return_as="generator_unordered", batch_size=1, pre_dispatch=queued
    )
    # Threads that share this process each restore the limit that they found, so set it first.
    with one_thread():
        yield from parallel(joblib.delayed(parcels[job.dataset])(job) for job in jobs)
