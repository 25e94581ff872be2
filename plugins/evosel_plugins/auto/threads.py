"""Shares compiled work, which releases the GIL, among the search's `n_jobs` threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import joblib

from evosel import Problem

_Task = TypeVar("_Task")
_Answer = TypeVar("_Answer")

# With fewer cells than this, a task is mostly Python, and threads would wait for each other.
_FEWEST_CELLS = 10_000


def in_threads(
    function: Callable[[_Task], _Answer], tasks: Sequence[_Task], problem: Problem
) -> list[_Answer]:
    """Return `function(task)` for each task, in order. The tasks must not affect each other."""
    n_threads = min(joblib.effective_n_jobs(problem.n_jobs), len(tasks))
    if n_threads < 2 or problem.n_instances * (problem.n_features + 10) < _FEWEST_CELLS:
        return [function(task) for task in tasks]
    # Not joblib's pool: it looks for results every 10 ms, and a task here may take less.
    with ThreadPoolExecutor(n_threads) as pool:
        try:
            return list(pool.map(function, tasks))
        except KeyboardInterrupt:
            # Only this thread gets Ctrl-C. The others stop when they next check the time.
            problem.budget.limit_time(0)
            pool.shutdown(cancel_futures=True)
            problem.budget.lift_time_limit()
            raise
