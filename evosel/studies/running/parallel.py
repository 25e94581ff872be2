"""Spreads whole runs over joblib's workers, and outlives a run that kills its worker."""

from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import joblib
from joblib.parallel import get_active_backend

from evosel.checks import check_jobs
from evosel.evolution.workers import PickledOnce
from evosel.studies.outline import Record
from evosel.studies.running.measuring import Job, failure, measure, one_thread
from evosel.studies.running.workers import in_parallel
from evosel.studies.trials.testbed import Testbed

_QUEUED_PER_WORKER = 4


@contextmanager
def backend_for(n_jobs: int | None, scheduler: str | None) -> Iterator[None]:
    """Check `n_jobs`, and make a Dask scheduler's cluster the backend if there is one."""
    check_jobs(n_jobs)
    client = getattr(get_active_backend()[0], "client", None)
    with ExitStack() as stack:
        if scheduler is not None or client is not None:
            from evosel.studies.running.cluster import on_cluster

            stack.enter_context(on_cluster(scheduler))
        yield


def run_jobs(
    jobs: list[Job], testbeds: Mapping[str, Testbed], n_jobs: int | None
) -> Generator[tuple[Job, Record]]:
    """Each job with its record, as soon as it is finished."""
    functions: dict[str, Any] = {name: partial(measure, one) for name, one in testbeds.items()}
    measurers = {name: PickledOnce(function) for name, function in functions.items()}
    waiting = dict(enumerate(jobs))
    queued = _QUEUED_PER_WORKER * joblib.effective_n_jobs(n_jobs)
    # A dead worker fails all that was queued. That many jobs then run alone, to find the one.
    left_to_run_alone = 0
    while waiting:
        batch = [min(waiting)] if left_to_run_alone else list(waiting)
        left_to_run_alone = max(left_to_run_alone - 1, 0)
        tasks = [
            joblib.delayed(_numbered)(number, measurers[jobs[number].dataset], jobs[number])
            for number in batch
        ]
        try:
            # Threads that share this process each restore the limit that they found, so it is set
            # first. One job a task means that no finished run waits for the rest of a batch.
            with one_thread():
                for number, record in in_parallel(
                    tasks,
                    n_jobs,
                    return_as="generator_unordered",
                    batch_size=1,
                    pre_dispatch=queued,
                ):
                    yield waiting.pop(number), record
        except BrokenExecutor as error:
            if len(batch) > 1:
                left_to_run_alone = 2 * queued
            else:
                left_to_run_alone = 0
                yield waiting.pop(batch[0]), failure(error)


def _numbered(number: int, measurer: Callable[[Job], Any], job: Job) -> tuple[int, Record]:
    return number, measurer(job)
