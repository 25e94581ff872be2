"""One run of a study, from its key to its record. A record holds only what JSON can."""

import dataclasses
import sys
import time
import traceback
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController

from evosel.results.result import Result
from evosel.studies.design import label_of
from evosel.studies.splits import Split
from evosel.studies.trial import Labelled, Recipe, Trial, balanced_accuracy, run_trial

Record = dict[str, Any]

_MOST_CURVE_POINTS = 100
_warmed_up: set[tuple[str, str]] = set()


@dataclass(frozen=True)
class Job:
    """A recipe on a split of a data set. `key` digests all that its record depends on."""

    key: str
    dataset: str
    variant: str
    split: Split
    recipe: Recipe


def measure(table: Labelled, job: Job) -> Record:
    """Do the job. If it fails, the record holds the cause."""
    try:
        with one_thread(), joblib.parallel_config("sequential", n_jobs=1):
            _warm_up(table, job)
            began = time.perf_counter()
            trial = run_trial(table, job.split, job.recipe)
        measured = _measurements(trial, table, job.split)
    except (Exception, SystemExit) as error:
        return failure(job, error)
    return _identity(job) | measured | {"seconds": time.perf_counter() - began}


def failure(job: Job, error: BaseException) -> Record:
    """The record of a job that raised `error`."""
    return _identity(job) | {
        "error": f"{type(error).__name__}: {' '.join(str(error).split())}",
        "traceback": "".join(traceback.format_exception(error)),
    }


def one_thread() -> Any:
    """A context in which BLAS and OpenMP start no threads, which could also reorder sums."""
    return _thread_pools(len(sys.modules)).limit(limits=1)


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> ThreadpoolController:
    """Finding the libraries takes milliseconds, so it is done again only after an import."""
    return ThreadpoolController()


def _warm_up(table: Labelled, job: Job) -> None:
    """Load the compiled code first, or a process's first runs would spend their seconds on it."""
    strategy, seen = job.recipe.strategy, (job.dataset, job.variant)
    if strategy.max_seconds is not None and seen not in _warmed_up:
        brief = strategy.replace(generations=2, max_seconds=None)
        run_trial(table, job.split, dataclasses.replace(job.recipe, strategy=brief))
        _warmed_up.add(seen)


def _identity(job: Job) -> Record:
    split = job.split
    place = {"repeat": split.repeat, "fold": split.fold, "seed": split.seed}
    return {"key": job.key, "dataset": job.dataset, "variant": job.variant, **place}


def _measurements(trial: Trial, table: Labelled, split: Split) -> Record:
    result, rows = trial.result, np.flatnonzero(split.train)
    columns = np.arange(table.X.shape[1])
    record = {
        "test_accuracy": float(trial.correct.mean()),
        "test_balanced_accuracy": balanced_accuracy(trial.correct, table.labels[split.test]),
        "evaluations": result.evaluations if result else 0,
        "kept_features": (columns[result.features] if result else columns).tolist(),
        "kept_instances": (rows[result.instances] if result else rows).tolist(),
    }
    if result is None:
        return record
    return record | {
        "search_accuracy": trial.search_accuracy,
        "search_fitness": float(np.ravel(result.fitness)[0]),
        "fitness": str(label_of(result.strategy.fitness)),
        "curve": _curve(result),
    }


def _curve(result: Result) -> list[list[float]]:
    """Evaluations and best fitness, wherever the best changed and at the end."""
    log = np.array(result.logbook.select("evaluations", "best"), float).T
    log = log[np.isfinite(log[:, 1])]
    if not len(log):
        return []
    steps = np.flatnonzero(np.diff(log[:, 1], prepend=np.nan))
    return log[[*steps[:: len(steps) // _MOST_CURVE_POINTS + 1], -1]].tolist()
