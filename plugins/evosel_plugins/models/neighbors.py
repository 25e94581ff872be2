"""Scores a wrapped KNeighborsClassifier with the kernel, to the same answer."""

import numpy as np
from sklearn import clone
from sklearn.neighbors import KNeighborsClassifier

from evosel import Problem
from evosel.kernels import Neighbors
from evosel_plugins.models.fitting import FoldModels

_MOST_SCALED_CELLS = 2**25  # each fold holds a scaled copy of the table


class FoldNeighbors:
    """Stands in for `FoldModels.score`, and calls it where a tie leaves the answer open."""

    @staticmethod
    def suits(models: FoldModels, problem: Problem) -> bool:
        """Whether the model is a plain Euclidean vote, after scalers that no subset changes."""
        *scalers, model = models.steps
        cells = len(models.folds) * problem.n_instances * problem.n_features
        return bool(
            type(model) is KNeighborsClassifier
            and models.bare
            and models.metric
            and not models.fit_params
            and model.weights in ("uniform", None)
            and (model.metric in ("euclidean", "l2") or (model.metric, model.p) == ("minkowski", 2))
            and not (scalers and (problem.layout.selects_instances or cells > _MOST_SCALED_CELLS))
            and all(np.bincount(train).max() == 1 for train, _ in models.folds)
            and _is_valid(model)
        )

    def __init__(self, models: FoldModels, problem: Problem) -> None:
        *scalers, model = models.steps
        self._models, self._n_neighbors = models, model.n_neighbors
        (X, labels), (X_test, truth) = models.train, models.test
        unscaled = None if scalers else np.ascontiguousarray(X, float)
        self._folds = []
        for train, test in models.folds:
            values, queries = X if unscaled is None else unscaled, X_test[test]
            for scaler in scalers:
                scaler = clone(scaler).set_params(copy=True).set_output(transform="default")
                scaler.fit(values[train])
                values, queries = scaler.transform(values), scaler.transform(queries)
            trains = np.bincount(train, minlength=len(X)) > 0
            self._folds.append(
                (Neighbors(values, labels, queries=(queries, None)), trains, truth[test])
            )

    def score(self, fold: int, features: np.ndarray, instances: np.ndarray) -> np.ndarray:
        """The score of each pair of masks on that fold."""
        scores, unsure = self.guess(fold, features, instances)
        if unsure.any():
            scores[unsure] = self._models.score(fold, features[unsure], instances[unsure])
        return scores

    def guess(
        self, fold: int, features: np.ndarray, instances: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The scores by the kernel's rule for ties, and which of them the model may not share."""
        neighbors, trains, truth = self._folds[fold]
        kept = instances & trains
        votes, tied = neighbors.vote(features, kept, self._n_neighbors)
        return self._models.count(votes == truth, fold), tied | (
            kept.sum(axis=1) < self._n_neighbors
        )


def _is_valid(model: KNeighborsClassifier) -> bool:
    """Whether scikit-learn accepts its parameters; if not, the real fits will say why."""
    try:
        clone(model).fit([[0.0], [1.0]], [0, 1])
    except ValueError:
        return False
    return model.n_neighbors is not None
