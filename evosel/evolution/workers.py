"""Spreads one batch of subsets over joblib workers, when the batch is worth it."""

import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from typing import Any

import cloudpickle
import joblib
import numpy as np

from evosel.checks import check_jobs
from evosel.data.layout import Subsets

# A `Parallel` call costs about 10 ms, and processes must also be started and sent the table.
_WORTH_THREADS_SECONDS = 0.04
_WORTH_PROCESSES_SECONDS = 0.1
# Compiled code and threads cannot be interrupted, so no one call is given more work than this.
_LONGEST_CALL_SECONDS = 0.3

_received: dict[str, Any] = {}


class Workers:
    """Runs `score(subsets, floor)` piece by piece. The clock sizes the pieces, never the scores."""

    def __init__(self, score: Callable[..., np.ndarray], n_jobs: int | None, threads: bool) -> None:
        self._score = score
        self._for_workers = PickledOnce(score)
        self._threads = threads
        self.use(n_jobs)
        self._worth = _WORTH_THREADS_SECONDS if threads else _WORTH_PROCESSES_SECONDS
        self._seconds_each: float | None = None
        self._warm = False
        self._session: ExitStack | None = None
        self._pool: joblib.Parallel | None = None

    def use(self, n_jobs: int | None) -> None:
        """Set the number of workers, by joblib's convention."""
        check_jobs(n_jobs)
        self._n_jobs, self._count = n_jobs, joblib.effective_n_jobs(n_jobs)

    @contextmanager
    def session(self) -> Iterator[None]:
        """Keep the workers, and their copy of the table, from one batch to the next."""
        self._for_workers = PickledOnce(self._score)  # an earlier copy has an earlier deadline
        try:
            with ExitStack() as self._session:
                yield
        finally:
            self._session = self._pool = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Workers, (self._score, 1, self._threads)  # inside a worker, start no more

    def score_some(
        self, subsets: Subsets, start: int, floor: float | None, may_spread: bool
    ) -> np.ndarray:
        """The scores of the next piece of the batch, from `start`."""
        left, each = len(subsets.genomes) - start, self._seconds_each
        if each is None:
            size, spread = 1, False
        else:
            spread = may_spread and self._count > 1 and left > 1 and each * left > self._worth
            size = max(int(_LONGEST_CALL_SECONDS / each), 1)
            if spread:
                size *= self._count if each > _LONGEST_CALL_SECONDS else 2 * self._count
        if start or size < left:
            subsets = subsets[start : start + size]
        scores, seconds = (
            self._spread(subsets, floor) if spread else _timed(self._score, subsets, floor)
        )
        # The first call also pays for lazy set-up, so it counts only if it is slow by any measure.
        if self._warm or seconds > self._worth:
            self._seconds_each = seconds / len(scores) or 1e-9
        self._warm = True
        return scores

    def _spread(self, subsets: Subsets, floor: float | None) -> tuple[np.ndarray, float]:
        pool = self._pool or joblib.Parallel(
            self._n_jobs,
            prefer="threads" if self._threads else None,
            batch_size=1,
            pre_dispatch="all",
        )
        if self._session is not None and self._pool is None:
            self._pool = self._session.enter_context(pool)
        tasks = min(len(subsets), 4 * self._count)
        edges = np.linspace(0, len(subsets), tasks + 1).round().astype(int)
        done = pool(
            joblib.delayed(_timed)(self._for_workers, subsets[start:stop], floor)
            for start, stop in pairwise(edges)
        )
        return np.concatenate([scores for scores, _ in done]), sum(seconds for _, seconds in done)


class PickledOnce:
    """A function that is pickled once, and unpickled once in each worker.

    Its bytes travel as an array, which joblib memory-maps or scatters once if it is large.
    """

    def __init__(self, function: Callable[..., np.ndarray]) -> None:
        self._function = function
        self._packed: tuple[str, np.ndarray] | None = None

    def __call__(self, *arguments: Any) -> np.ndarray:
        return self._function(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        if self._packed is None:
            content = np.frombuffer(cloudpickle.dumps(self._function), np.uint8)
            self._packed = uuid.uuid4().hex, content
        return _unpack, self._packed


def _unpack(token: str, content: np.ndarray) -> Any:
    function = _received.get(token)
    if function is None:
        _received.clear()
        function = _received[token] = cloudpickle.loads(content.data)
    return function


def _timed(score: Any, subsets: Subsets, floor: float | None) -> tuple[np.ndarray, float]:
    began = time.perf_counter()
    return score(subsets, floor), time.perf_counter() - began
