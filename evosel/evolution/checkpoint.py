"""Saves a run between generations, and resumes it exactly."""

import os
import time
import warnings
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

from evosel.evolution.run import ActiveRun
from evosel.evolution.snapshot import Snapshot
from evosel.fingerprint import counts_by_bytecode, fingerprint

_LEAST_PAUSE_SECONDS = 1.0
_PAUSE_PER_WRITE_TIME = 20


class CheckpointWarning(UserWarning):
    """A checkpoint could not be saved. The search went on without it."""


class Checkpoint:
    """The checkpoint file of one job. Called after each generation, it saves when that is due.

    Attributes:
        saved: What the file held when it was opened, or None for a new run.
        error: Why the latest save failed, or None.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self.saved: Snapshot | None = None
        self.error: str | None = None
        self._job: dict[str, str] = {}
        self._unsaved: Snapshot | None = None
        self._due = 0.0

    @contextmanager
    def opened(self) -> Iterator[Checkpoint]:
        """Hold the file for this job alone, and read it if it exists."""
        target = self.path.resolve()
        if not target.exists() and not os.access(target.parent, os.W_OK):
            raise ValueError(f"cannot write the checkpoint {self.path}: check its folder")
        lock = filelock.FileLock(target.with_name(f".{target.name}.lock"), timeout=0)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise ValueError(
                f"the checkpoint {self.path} is in use by another job; wait for it to end, or "
                "choose another path"
            ) from None
        except OSError:
            pass  # where no lock can be made no job can save, but the file can still be resumed
        try:
            if self.path.exists() and self.path.stat().st_size:
                self.saved = Snapshot.read(self.path)
            yield self
        finally:
            lock.release()

    def belong_to(self, job: Mapping[str, Any], chosen_by_evosel: Collection[str]) -> None:
        """Note which job the file is for, and refuse a file that another job wrote.

        Another release may have chosen other parts for the same job, so for its files only what
        the user gave is compared, and not the parts named in `chosen_by_evosel`. Nor can
        the user's own code be compared from one version of Python to another.
        """
        self._job = {name: fingerprint(part) for name, part in job.items()}
        if self.saved is None:
            return
        compared = list(self._job)
        if self.saved.is_from_earlier_format:
            compared = [n for n in compared if n in self.saved.job and n not in chosen_by_evosel]
        if self.saved.is_from_other_python:
            compared = [name for name in compared if not counts_by_bytecode(job[name])]
        if differing := [name for name in compared if self._job[name] != self.saved.job.get(name)]:
            raise ValueError(
                f"the checkpoint {self.path} is from another job: it differs in "
                f"{', '.join(differing)}. Delete it, or choose another path, to start afresh"
            )

    def __call__(self, run: ActiveRun) -> None:
        # A generation that the budget cut short is not one that a longer run would have made.
        if run.problem.budget.ran_out:
            return
        self._unsaved = Snapshot.of(run, self._job)
        if time.monotonic() >= self._due:
            self.save()

    def save(self) -> None:
        """Write the last whole generation, unless it is in the file already."""
        if self._unsaved is None:
            return
        began = time.monotonic()
        try:
            self._unsaved.write(self.path)
        except OSError as error:
            first_failure = self.error is None
            self.error = f"cannot save the checkpoint {self.path}: {error.strerror or error}"
            if first_failure:
                warnings.warn(f"{self.error}; the search goes on", CheckpointWarning, stacklevel=2)
        else:
            self._unsaved = self.error = None
        now = time.monotonic()
        self._due = now + max(_LEAST_PAUSE_SECONDS, _PAUSE_PER_WRITE_TIME * (now - began))
