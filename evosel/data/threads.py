"""Shares work that releases the GIL, such as compiled code and sorting, among threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import joblib

from evosel.data.budget import Budget


@dataclass(frozen=True)
class Threads:
    """Runs tasks side by side, and checks the time limit before each.

    Attributes:
        n_jobs: How many threads there are, by joblib's convention.
        budget: Holds the time limit.
    """

    n_jobs: int | None = 1
    budget: Budget = field(default_factory=Budget)

    def map[Task, Answer](
        self, function: Callable[[Task], Answer], tasks: Sequence[Task]
    ) -> list[Answer]:
        """Return `function(task)` for each task, in order. The tasks must not affect each other."""

        def run(task: Task) -> Answer:
            self.budget.check_time()
            return function(task)

        n_threads = min(joblib.effective_n_jobs(self.n_jobs), len(tasks))
        if n_threads < 2:
            return [run(task) for task in tasks]
        # Not joblib's pool: it looks for results every 10 ms, and a task here may take less.
        with ThreadPoolExecutor(n_threads) as pool:
            try:
                return list(pool.map(run, tasks))
            except KeyboardInterrupt:
                # Only this thread gets Ctrl-C. The others stop when they next check the time.
                self.budget.limit_time(0)
                pool.shutdown(cancel_futures=True)
                self.budget.lift_time_limit()
                raise
