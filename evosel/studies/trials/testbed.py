"""One honest trial: a method sees a split's training rows, and is then scored on its test rows."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from evosel.data import as_given, take, untested_classes
from evosel.data.problem import Problem
from evosel.results.result import Result
from evosel.studies.trials.methods import Kept, Method, Training
from evosel.studies.trials.scoring import HeldOut, Score
from evosel.studies.trials.splits import Split, notes_on_groups, search_cv
from evosel.studies.trials.table import LabelledTable


@dataclass(frozen=True)
class Trial:
    """What a method kept, and how the model trained on that did on the test rows.

    Attributes:
        correct: whether each test row's class was predicted; None if there are no classes.
        scores: the value of each of the testbed's scores, by name.
    """

    result: Result | Kept
    correct: np.ndarray | None
    scores: dict[str, float]


@dataclass(frozen=True)
class Testbed:
    """A table with its splits, and the scores to take on each.

    Attributes:
        scoring, cv: what each search is given, as in `select`.
    """

    table: LabelledTable
    splits: list[Split]
    scores: list[Score]
    scoring: Any
    cv: Any

    @cached_property
    def tested(self) -> np.ndarray:
        """A mask of the rows that some split tests."""
        return np.any([split.test for split in self.splits], axis=0)

    @cached_property
    def untested_classes(self) -> list[Any]:
        """The classes that no split tests."""
        if self.table.labels is None:
            return []
        return untested_classes(self.table.labels[self.tested], self.table.classes)

    @property
    def notes(self) -> list[str]:
        """What the user must know about the table and its splits."""
        notes = [*self.table.notes, *notes_on_groups(self.table, self.splits)]
        if self.untested_classes:
            notes.append(
                f"No split could test the class {' or '.join(map(repr, self.untested_classes))}. "
                "Balanced accuracy counts an untested class as never found."
            )
        return notes

    def training(self, split: Split, n_jobs: int | None = 1) -> Training:
        """The split's training rows."""
        table, rows = self.table, np.flatnonzero(split.train)
        cv = search_cv(self.cv, self.splits, split)
        X, y = take(table.X, rows), table.y[rows]
        return Training(table, rows, X, y, split.seed, self.scoring, cv, n_jobs)

    def run(self, method: Method, split: Split, n_jobs: int | None = 1) -> Trial:
        """Fit the method on the split's training rows, and score it on its test rows."""
        training = self.training(split, n_jobs)
        return self.test(method, *method.fit(training), training, split)

    def test(
        self, method: Method, result: Result | Kept, model: Any, training: Training, split: Split
    ) -> Trial:
        """Score a model that the method trained."""
        table = self.table
        X_test, y_test = as_given(take(table.X, split.test)), table.y[split.test]
        weights = _sample_weights(method.classifier.fit_params or {})
        held_out = HeldOut(
            **vars(split),
            X_train=as_given(training.X),
            y_train=training.y,
            X_test=X_test,
            y_test=y_test,
            model=model,
            test_weights=None if weights is None else weights[split.test],
        )
        has_classes = table.labels is not None
        scores = {one.name: one.measure(result, held_out, has_classes) for one in self.scores}
        correct = np.ravel(model.predict(X_test)) == y_test if has_classes else None
        return Trial(result, correct, scores)


def search_accuracy(method: Method, result: Result, training: Training) -> float:
    """The accuracy that the search saw. If its fitness has none, that of leave-one-out 1-NN."""
    rule = method.classifier
    if not (math.isnan(result.search_accuracy) and rule.is_neighbors):
        return result.search_accuracy
    problem = Problem(
        training.X, training.y, scaling=rule.scaling, metric=rule.metric, groups=training.groups
    )
    hits = problem.neighbors().count(result.features[None], result.instances[None])[0]
    return float(hits / len(training.y))


def _sample_weights(fit_params: Any) -> np.ndarray | None:
    """The rows' weights, which a pipeline names as `step__sample_weight`."""
    for name, weights in fit_params.items():
        if name.split("__")[-1] == "sample_weight" and weights is not None:
            return np.asarray(weights, float)
    return None
