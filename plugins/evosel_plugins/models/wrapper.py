"""The wrapper fitness: a subset's worth is a model's cross-validated score on it."""

import dataclasses
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from evosel import Fitness, Problem, Result, Run, Scorer, Subsets, check_flag, check_weight
from evosel.data import SearchStopped
from evosel_plugins.models.operators import parts_for_wrapper
from evosel_plugins.models.racing import Race
from evosel_plugins.models.scores import FoldScores, side_by_side

_MOST_REMEMBERED_BYTES = 2**24
_LAST_DIGITS, _ROUNDING = 1e-10, 1e-3  # how far a fast scorer may be from the model


@dataclass
class Wrapper(Fitness):
    """A scikit-learn model's mean cross-validated score (Kohavi and John, 1997).

    Rows are dropped from the training folds only. Validation rows, if given, replace the folds.

    Attributes:
        estimator: A classifier or a regressor. None is the `estimator` given to `select`.
        scoring: How the model is scored, as in `cross_val_score`. None is the model's own `score`.
            If a class is rare, it is ROC AUC for two classes and guarded accuracy for more.
        cv: The folds, as in `cross_val_score`. With groups, a number of folds keeps each whole.
        penalty: It is taken from the score, times the fraction of the table's cells that is kept.
        drop_early: Whether to give up on a subset whose first folds leave it unlikely to survive.
    """

    estimator: Any = None
    scoring: Any = None
    cv: Any = 5
    penalty: float = 0.0
    drop_early: bool = True

    def __post_init__(self) -> None:
        check_weight("penalty", self.penalty)
        check_flag("drop_early", self.drop_early)
        if not (self.scoring is None or isinstance(self.scoring, str) or callable(self.scoring)):
            raise ValueError(f"scoring must be one scorer or its name, not {self.scoring!r}")
        if isinstance(self.cv, Iterator):
            self.cv = list(self.cv)

    def bind(self, problem: Problem) -> WrapperScorer:
        scores = fold_scores(self.estimator, self.scoring, self.cv, problem, by_own_score=True)
        return WrapperScorer(scores, problem, self.penalty, self.drop_early)

    def recommend(self, problem: Problem) -> dict[str, Any]:
        return parts_for_wrapper(problem.estimator if self.estimator is None else self.estimator)

    def for_model(self, problem: Problem) -> Wrapper:
        given = {"scoring": problem.scoring, "cv": problem.cv}
        return dataclasses.replace(self, **{k: v for k, v in given.items() if v is not None})


@dataclass
class ModelObjectives(Fitness):
    """The model's cross-validated score, the columns and the rows, as three objectives.

    The model, its `scoring` and its folds are those given to `select`.
    """

    objectives: ClassVar[Mapping[str, int]] = {"score": 1, "features": -1, "instances": -1}

    def bind(self, problem: Problem) -> ObjectivesScorer:
        scores = fold_scores(problem.estimator, problem.scoring, problem.cv, problem)
        return ObjectivesScorer(scores, problem, drop_early=False)


def fold_scores(
    estimator: Any, scoring: Any, cv: Any, problem: Problem, by_own_score: bool = False
) -> FoldScores:
    """The scores of a model on the table's folds. The arguments are those of `FoldModels`."""
    # It imports much of scikit-learn, which other fitnesses should not wait for.
    from evosel_plugins.models.fitting import FoldModels

    return FoldScores(FoldModels(estimator, scoring, cv, problem, by_own_score), problem)


class WrapperScorer(Scorer):
    """The user's model bound to one table.

    Attributes:
        scores: The model's score on each fold.
    """

    may_fail = True
    keeps_best_by_size = True

    def __init__(
        self, scores: FoldScores, problem: Problem, penalty: float = 0.0, drop_early: bool = True
    ) -> None:
        self.scores, self._problem = scores, problem
        self.releases_gil = scores.releases_gil
        self._per_cell = penalty / (problem.n_features * problem.n_instances)
        self._race = Race(scores, problem) if drop_early and len(scores.folds) > 1 else None
        # A slow model's scores are needed again for the front's standard errors.
        self._remembered: dict[bytes, np.ndarray] = {}

    def __call__(self, subsets: Subsets, floor: float | None = None) -> np.ndarray:
        costs = self._per_cell * subsets.sizes[0] * subsets.sizes[1]
        if floor is None or floor == -np.inf or self._race is None:
            by_fold = self.scores.exact(*self._masks(subsets))
        else:
            by_fold = self._race.run(*self._masks(subsets), floor + costs)
        self._remember(subsets, by_fold)
        return by_fold.mean(axis=1) - costs

    def accuracy(self, subsets: Subsets) -> np.ndarray:
        """The mean score, if that is an accuracy."""
        if self.scores.models.metric == "accuracy":
            return self._by_fold(subsets).mean(axis=1)
        return super().accuracy(subsets)

    def unpriced(self, subsets: Subsets) -> np.ndarray:
        """The mean score. Without columns, it is that of the best constant prediction."""
        scores, has_columns = np.empty(len(subsets)), subsets.sizes[0] > 0
        scores[has_columns] = self._by_fold(subsets[has_columns]).mean(axis=1)
        scores[~has_columns] = self._by_the_model(subsets[~has_columns]).mean(axis=1)
        return scores

    def diagnose(self, subsets: Subsets) -> Exception:
        """Why the first of these subsets could not be scored."""
        return self.scores.models.diagnose(subsets.features[0], subsets.instances[0])

    def conclude(self, result: Result, run: Run) -> Result:
        """Add each point's standard error to the front, and have the model score the winner."""
        if result.front is None:
            return result
        front, point = result.front, result.point
        with suppress(SearchStopped):  # the result is still good without these
            by_fold = self._by_fold(front.subsets)
            if self.scores.fast is not None:
                self._check_against_model(front.subsets, by_fold, point)
            means, n_folds = by_fold.mean(axis=1), by_fold.shape[1]
            values = front.values.copy()
            values[:, 0] = means - self._per_cell * np.prod(front.subsets.sizes, axis=0)
            front = dataclasses.replace(
                front,
                values=values,
                errors=by_fold.std(axis=1, ddof=1) / np.sqrt(n_folds) if n_folds > 1 else None,
                accuracy=means if self.scores.models.metric == "accuracy" else front.accuracy,
            )
        if not self._per_cell and list(front.weights) == ["fitness"]:
            front = dataclasses.replace(front, weights={"score": 1})
        scoring = self.scores.models.scoring
        front = dataclasses.replace(front, scoring=scoring if isinstance(scoring, str) else None)
        return dataclasses.replace(result, front=front).pick(point)

    def _check_against_model(self, subsets: Subsets, by_fold: np.ndarray, point: int) -> None:
        """Hold a fast scorer to the model itself, and mend `by_fold` where they differ.

        The winner is fitted on one fold. If that differs at all, it is fitted on every fold, and if
        that differs by more than rounding can explain, so is every point.
        """
        winner = subsets[[point]]
        first = self.scores.models.score(0, *self._masks(winner))[0]
        if np.isclose(first, by_fold[point, 0], _LAST_DIGITS, 0):
            return
        own = self._by_the_model(winner)[0]
        if np.isnan(own).any():
            raise self.diagnose(winner)
        if not np.isclose(own.mean(), by_fold[point].mean(), _ROUNDING, _ROUNDING):
            by_fold[:] = self._by_the_model(subsets)
        by_fold[point] = own

    def _by_the_model(self, subsets: Subsets) -> np.ndarray:
        masks = self._masks(subsets)
        return np.column_stack([self.scores.models.score(f, *masks) for f in self.scores.folds])

    def _by_fold(self, subsets: Subsets) -> np.ndarray:
        """The (k, folds) scores, from memory where they are known."""
        scores = np.empty((len(subsets), len(self.scores.folds)))
        unknown = []
        for row, key in enumerate(self._keys(subsets)):
            if key in self._remembered:
                scores[row] = self._remembered[key]
            else:
                unknown.append(row)
        if self.scores.fast is not None and unknown:
            scores[unknown] = self.scores.exact(*self._masks(subsets[unknown]))
        elif unknown:
            tasks = [self._masks(subsets[[row]]) for row in unknown]
            answers = side_by_side(
                self.scores.exact, tasks, self._problem.n_jobs, self.releases_gil
            )
            scores[unknown] = np.vstack(answers)
        return scores

    def _remember(self, subsets: Subsets, by_fold: np.ndarray) -> None:
        bytes_each = (self._problem.n_features + self._problem.n_instances) // 8 + 200
        if len(self._remembered) * bytes_each < _MOST_REMEMBERED_BYTES:
            finished = np.isfinite(by_fold).all(axis=1)
            keys = self._keys(subsets[finished])
            self._remembered.update(zip(keys, by_fold[finished], strict=True))

    def _masks(self, subsets: Subsets) -> tuple[np.ndarray, np.ndarray | None]:
        selects_rows = self._problem.layout.selects_instances
        return subsets.features, subsets.instances if selects_rows else None

    def _keys(self, subsets: Subsets) -> list[bytes]:
        masks = [mask for mask in self._masks(subsets) if mask is not None]
        return [row.tobytes() for row in np.packbits(np.hstack(masks), axis=1)]


class ObjectivesScorer(WrapperScorer):
    """A `ModelObjectives` bound to one table."""

    def __call__(self, subsets: Subsets, floor: float | None = None) -> np.ndarray:
        return np.column_stack([super().__call__(subsets), *subsets.sizes])
