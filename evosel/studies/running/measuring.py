"""One run of a study, from its job to its record."""

import dataclasses
import importlib
import math
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import joblib
import numpy as np
from numba.core import event
from threadpoolctl import ThreadpoolController

from evosel.data import class_recalls
from evosel.data.problem import Problem
from evosel.fingerprint import fingerprint
from evosel.results.result import Result
from evosel.strategy.auto import Auto
from evosel.studies.outline import Record
from evosel.studies.running.fronts import measure_front
from evosel.studies.trials.methods import Kept, Method, Search
from evosel.studies.trials.naming import settings_of
from evosel.studies.trials.splits import Split
from evosel.studies.trials.testbed import Testbed, Trial, search_accuracy

_CURVE_POINTS = 40
_warmed_up: set[tuple[str, str]] = set()


@dataclass(frozen=True)
class Job:
    """A variant's method on one split of a data set. `split` is a position in its splits."""

    dataset: str
    split: int
    variant: str
    method: Method


def measure(testbed: Testbed, job: Job) -> Record:
    """Do the job, and return what was measured. If it fails, the record holds the cause."""
    try:
        with one_thread(), joblib.parallel_config("sequential", n_jobs=1):
            _warm_up(testbed, job)
            record = _measurements(testbed, testbed.splits[job.split], job.method)
    except (Exception, SystemExit) as error:
        return failure(error)
    return {name: value for name, value in record.items() if value is not None}


def failure(error: BaseException) -> Record:
    """The record of a job that raised `error`."""
    return {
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


def _warm_up(testbed: Testbed, job: Job) -> None:
    """Load libraries and compiled code first, or whichever variant is first would pay for them."""
    method, seen = job.method, (job.dataset, job.variant)
    if isinstance(method, Search) or method.classifier.is_neighbors:
        _start_numba()
    if testbed.scores:
        importlib.import_module("sklearn.metrics")
    # `_timing` leaves compilation out of a run's seconds, but a time limit would still count it.
    if not isinstance(method, Search) or method.strategy.max_seconds is None or seen in _warmed_up:
        return
    brief = method.strategy.replace(generations=2, max_seconds=None)
    testbed.run(dataclasses.replace(method, strategy=brief), testbed.splits[job.split])
    _warmed_up.add(seen)


@cache
def _start_numba() -> None:
    """A process's first compiled call sets numba up, which takes some tenths of a second."""
    everything = np.ones((1, 2), bool)
    Problem(np.eye(2), [0, 1]).neighbors().count(everything, everything)


def _measurements(testbed: Testbed, split: Split, method: Method) -> Record:
    record: Record = {}
    with _timing(record):
        training = testbed.training(split)
        result, model = method.fit(training)
        trial = testbed.test(method, result, model, training, split)
    record |= _scores(testbed, split, trial) | _subset(result, training.rows)
    if isinstance(result, Kept):
        return record | {"evaluations": 0, "ran": method.classifier.labels}
    assert isinstance(method, Search)
    for_table = result.strategy.table_settings(method.options.get("estimator"))
    settings = settings_of(result.strategy) | {
        "estimator": method.classifier.labels["estimator"],
        "prevent_leaks": str(for_table["prevent_leaks"]),
    }
    record |= {
        "evaluations": result.evaluations,
        "generations": len(result.logbook) - 1,
        "stopped": result.stopped,
        "search_accuracy": _number(search_accuracy(method, result, training)),
        "search_fitness": _number(np.ravel(result.fitness)[0]),
        "fitness": settings["fitness"],
        "fitness_key": _fitness_key(method, settings),
        "ran": settings,
        "curve": _curve(result),
    }
    if isinstance(result.fitness, tuple):
        record |= measure_front(testbed, split, method, result, training)
    return record


def _fitness_key(search: Search, settings: dict[str, str]) -> str:
    """A digest that is equal for two searches if their fitnesses are the same function."""
    parts = [settings[name] for name in ("fitness", "encoding", "scaling", "metric", "estimator")]
    fitness = search.strategy.fitness
    # A dataclass's label has all its parameters, but two functions may both be called "lambda".
    has_full_label = isinstance(fitness, Auto) or dataclasses.is_dataclass(fitness)
    return fingerprint([parts, search.options.get("only"), None if has_full_label else fitness])


@contextmanager
def _timing(record: Record) -> Iterator[None]:
    """Record the seconds that the block takes, less those in which numba compiles or loads code."""
    compiling: list[float] = []
    began = time.perf_counter()
    with event.install_timer("numba:compiler_lock", compiling.append):
        yield
    record["seconds"] = max(time.perf_counter() - began - sum(compiling), 0.0)


def _scores(testbed: Testbed, split: Split, trial: Trial) -> Record:
    record: Record = {}
    table = testbed.table
    if table.labels is not None and trial.correct is not None:
        recalls = class_recalls(trial.correct, table.labels[split.test], len(table.classes))
        # A class that only this split lacks is left out. One that every split lacks counts as 0.
        counted = np.count_nonzero(~np.isnan(recalls)) + len(testbed.untested_classes)
        record["test_accuracy"] = float(trial.correct.mean())
        record["test_balanced_accuracy"] = float(np.nansum(recalls) / counted)
        record["recalls"] = [_number(recall) for recall in recalls]
    return record | {f"test_{name}": _number(value) for name, value in trial.scores.items()}


def _subset(result: Result | Kept, rows: np.ndarray) -> Record:
    record: Record = {"training_rows": len(rows)}
    if result.features is not None:
        record["kept_features"] = np.flatnonzero(result.features).tolist()
    if result.instances is not None:
        record["kept_instances"] = rows[result.instances].tolist()
    if isinstance(result, Kept):
        record |= {"features": result.n_features, "instances": result.n_instances}
    return record


def _curve(result: Result) -> list[list[float]]:
    """Evaluations, best fitness and diversity, in a few generations that suit a log scale."""
    log = np.array(result.logbook.select("evaluations", "best", "diversity"), float).T
    log = log[np.isfinite(log).all(axis=1)]
    if not len(log):
        return []
    generations = np.unique(np.geomspace(1, len(log), _CURVE_POINTS).round().astype(int)) - 1
    return [[spent, best, round(spread, 6)] for spent, best, spread in log[generations].tolist()]


def _number(value: float) -> float | None:
    """JSON has no NaN."""
    return float(value) if math.isfinite(value) else None
