"""`--max-seconds`, which limits the search and the steps after it together."""

import _thread
import math
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

# Ctrl-C's own signal will not do, since a job in the background ignores it.
if sys.platform == "win32":
    _ALARM = signal.SIGBREAK
else:
    _ALARM = signal.SIGALRM


class TimeIsUp(Exception):
    """A step was skipped or abandoned because of the time limit."""


class TimeLimit:
    """Counts down from when it is made. With `seconds` of None, it never runs out."""

    def __init__(self, seconds: float | None) -> None:
        self._end = math.inf if seconds is None else time.monotonic() + seconds

    @property
    def seconds_left(self) -> float:
        return max(self._end - time.monotonic(), 0.0)

    @contextmanager
    def enforced(self) -> Iterator[None]:
        """Stop the block as Ctrl-C would once the time is up, and raise `TimeIsUp`."""
        if self.seconds_left == 0:
            raise TimeIsUp
        if self.seconds_left > threading.TIMEOUT_MAX:
            yield
            return
        has_rung = threading.Event()

        def ring() -> None:
            has_rung.set()
            _thread.interrupt_main(_ALARM)

        alarm = threading.Timer(self.seconds_left, ring)
        earlier_handler = signal.signal(_ALARM, signal.default_int_handler)
        try:
            try:
                alarm.start()
                yield
            finally:
                alarm.cancel()
                alarm.join()
        except KeyboardInterrupt, Exception:  # compiled code may wrap the interrupt in an error
            if has_rung.is_set():
                raise TimeIsUp from None
            raise
        finally:
            signal.signal(_ALARM, earlier_handler)
