"""joblib workers that end with the process that started them, and leave Ctrl-C to it."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from multiprocessing import resource_tracker
from typing import Any

import joblib
import psutil
from joblib.parallel import LokyBackend, get_active_backend

_SECONDS_BETWEEN_LOOKS = 0.5


def in_parallel(tasks: Iterable[Any], n_jobs: int | None, **options: Any) -> Iterator[Any]:
    """`joblib.Parallel` with these options, which must ask for a generator."""
    is_loky = isinstance(get_active_backend()[0], LokyBackend)
    starts_processes = is_loky and joblib.effective_n_jobs(n_jobs) > 1
    if starts_processes:
        options |= {"initializer": _serve, "initargs": (os.getpid(),)}
    with ExitStack() as stack:
        if starts_processes:
            stack.enter_context(_cancelling_quietly())
        with _ctrl_c_held_back() if starts_processes else nullcontext():
            results = joblib.Parallel(n_jobs, **options)(tasks)
            stack.callback(_close_quietly, results)
        for result in results:  # noqa: UP028 (`yield from` would close it, and joblib would warn)
            yield result


def _close_quietly(results: Generator[Any]) -> None:
    """Cancel the tasks that are left, which is no mistake after Ctrl-C."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        results.close()


@contextmanager
def _cancelling_quietly() -> Iterator[None]:
    """Hide the traceback that loky's own thread prints if it is stopped with tasks in its queue.

    It forgets those tasks, kills the workers, and then looks one of the tasks up.
    """
    report = threading.excepthook

    def report_others(failure: threading.ExceptHookArgs) -> None:
        in_loky = failure.thread is not None and failure.thread.name == "ExecutorManagerThread"
        if not (in_loky and failure.exc_type is KeyError):
            report(failure)

    threading.excepthook = report_others
    try:
        yield
    finally:
        threading.excepthook = report


def _serve(parent: int) -> None:
    """Set a new worker up."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def _end_with(parent: int) -> None:
    try:
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
    except psutil.NoSuchProcess:
        pass
    os._exit(1)


@contextmanager
def _ctrl_c_held_back() -> Iterator[None]:
    """Processes that start meanwhile inherit this, so Ctrl-C cannot break their imports."""
    if os.name != "posix":
        yield
        return
    resource_tracker.ensure_running()  # starting it would let the signal through again
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
