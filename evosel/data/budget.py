"""The evaluations and the time that one search may spend."""

import math
import time

import numpy as np


class SearchStopped(BaseException):
    """Ends a search from inside, when its budget is spent. `reason` names the limit.

    Like `KeyboardInterrupt`, it passes through `except Exception`.
    """

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class Budget:
    """Counts a search's work and time, and holds the answer to give if it is stopped early.

    A budget cuts a search short but must not steer it. A run that is resumed with a larger budget
    then equals one that had the larger budget from the start.

    Attributes:
        evaluations: The work done so far, in subsets scored.
        max_evaluations: The most work that is allowed.
        ran_out: Whether `spend` has refused some work.
        proposal: The masks last given to `propose`.
    """

    def __init__(self) -> None:
        self.restart()

    def restart(self, max_seconds: float | None = None, seconds_spent: float = 0.0) -> None:
        """Start the clock at `seconds_spent`, with no work done and no limit on work."""
        self.evaluations: float = 0
        self.max_evaluations: float = math.inf
        self.ran_out = False
        self.proposal: tuple[np.ndarray | None, np.ndarray | None] = None, None
        self._began = time.perf_counter() - seconds_spent
        self.limit_time(math.inf if max_seconds is None else max_seconds - seconds_spent)

    @property
    def evaluations_left(self) -> float:
        """What `max_evaluations` still allows."""
        return self.max_evaluations - self.evaluations

    @property
    def seconds(self) -> float:
        """The time spent so far."""
        return time.perf_counter() - self._began

    def spend(self, evaluations: float, keep: int = 1) -> bool:
        """Count work that costs as much as scoring that many subsets.

        The answer is False, and nothing is counted, if that would leave fewer than `keep`
        evaluations. The caller should then make do with what it has.
        """
        if evaluations + keep > self.evaluations_left:
            self.ran_out = True
            return False
        self.evaluations += evaluations
        return True

    def check_time(self) -> None:
        """End the search if `max_seconds` is up. Slow code should call this twice a second."""
        if time.time() >= self._deadline:
            raise SearchStopped("max_seconds")

    def propose(self, features: np.ndarray | None, instances: np.ndarray | None = None) -> None:
        """Name the subset to return if the search is stopped before it has scored any.

        Each argument is a mask, or None for the whole axis. The limits are applied afterwards.
        """
        self.proposal = features, instances

    def limit_time(self, seconds: float) -> None:
        """Let `check_time` pass for this many seconds from now."""
        # The time of day, unlike the performance counter, means the same in every worker.
        self._deadline = time.time() + seconds

    def lift_time_limit(self) -> None:
        """Let `check_time` always pass."""
        self.limit_time(math.inf)
