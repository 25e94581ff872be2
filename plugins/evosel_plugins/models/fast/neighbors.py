"""Scores KNeighborsClassifier with evosel's kernel, to the same answer."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from evosel import FastScorer, Problem
from evosel.kernels import Neighbors
from evosel_plugins.models.fast.folds import can_scale_ahead, scaled_fold

if TYPE_CHECKING:
    from evosel_plugins.models.fitting import FoldModels

_MOST_COLUMNS_FOR_A_TREE = 15  # above this, scikit-learn's "auto" uses brute force


def nearest_neighbors(models: FoldModels, problem: Problem) -> FastScorer | None:
    """A Euclidean KNeighborsClassifier with uniform weights, scored by its hits or by ROC AUC."""
    from sklearn.neighbors import KNeighborsClassifier

    *scalers, model = models.steps
    is_scored_by_auc = models.scoring == "roc_auc" and len(problem.classes) == 2
    suits = (
        type(model) is KNeighborsClassifier
        and models.bare
        and (models.metric or is_scored_by_auc)
        and not models.fit_params
        and model.weights in ("uniform", None)
        and (model.metric in ("euclidean", "l2") or (model.metric, model.p) == ("minkowski", 2))
        and (not scalers or can_scale_ahead(models, problem))
        and all(np.bincount(train).max() == 1 for train, _ in models.folds)
        and _is_valid(model)
    )
    return NeighborsScorer(models, problem) if suits else None


class NeighborsScorer(FastScorer):
    """Votes with the kernel. Where distances tie, only scikit-learn knows which row it takes."""

    def __init__(self, models: FoldModels, problem: Problem) -> None:
        from evosel_plugins.models.fast.predictions import PredictionScores  # slow to import

        *scalers, self._model = models.steps
        self._scores = PredictionScores(models, problem)
        assert problem.labels is not None
        self._models, self._labels = models, problem.labels
        whole = np.ascontiguousarray(models.train[0], float)
        order = "F" if isinstance(problem.X, pd.DataFrame) else "C"
        self._folds = []
        for fold, (train, test) in enumerate(models.folds):
            problem.budget.check_time()
            values, queries = whole, np.ascontiguousarray(models.test[0][test], float)
            if scalers:
                values = np.zeros_like(whole)
                values[train], queries, _ = scaled_fold(models, fold, order)
            kernel = Neighbors(values, problem.labels, queries=(queries, None))
            trains = np.bincount(train, minlength=len(whole)) > 0
            self._folds.append((kernel, trains, values, queries))
        self._is_read = ~np.isin(np.arange(problem.n_features), problem.identifiers)
        self._is_scaled = bool(scalers)

    def estimate(
        self, folds: Sequence[int], features: np.ndarray, instances: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        scores = np.empty((len(features), len(folds)))
        is_exact, n_neighbors = np.empty(scores.shape, bool), self._model.n_neighbors
        features = features & self._is_read
        for place, fold in enumerate(folds):
            kernel, trains, _, _ = self._folds[fold]
            kept = np.tile(trains, (len(features), 1)) if instances is None else instances & trains
            if self._models.metric:
                votes, tied = kernel.vote(features, kept, n_neighbors)
                scores[:, place] = self._models.count(votes == self._models.truth(fold), fold)
            else:
                tied = np.empty(len(features), bool)
                for row, masks in enumerate(zip(features, kept, strict=True)):
                    counts, tied[row] = kernel.tally_with_ties(*masks, n_neighbors)
                    scores[row, place] = self._score_of_votes(fold, counts)
            is_exact[:, place] = ~tied & (kept.sum(axis=1) >= n_neighbors)
        return scores, is_exact

    def settle(self, fold: int, features: np.ndarray, instances: np.ndarray | None) -> float | None:
        """Ask the tree that the model would build, without the model's checks around it."""
        from sklearn.neighbors import KDTree

        model, rows = self._model, self._models.folds[fold].train
        if instances is not None:
            rows = rows[instances[rows]]
        columns = np.flatnonzero(features & self._is_read)
        is_small = len(columns) <= _MOST_COLUMNS_FOR_A_TREE and model.algorithm == "auto"
        uses_tree = (is_small or model.algorithm == "kd_tree") and model.n_neighbors < len(
            rows
        ) // 2
        # A scaler rounds differently on a single column, and in single precision.
        rounds_alike = len(columns) > 1 and self._models.train[0].dtype != np.float32
        if not uses_tree or (self._is_scaled and not rounds_alike):
            return None
        _, _, values, queries = self._folds[fold]
        tree = KDTree(values.take(rows, 0).take(columns, 1), model.leaf_size)
        nearest = tree.query(queries.take(columns, 1), model.n_neighbors, return_distance=False)
        votes = self._labels[rows[nearest]]
        counts = (votes[:, :, None] == np.arange(self._labels.max() + 1)).sum(axis=1)
        score = self._score_of_votes(fold, counts)
        return None if np.isnan(score) else score

    def _score_of_votes(self, fold: int, counts: np.ndarray) -> float:
        """The fold's score, from the (test rows, classes) counts of votes."""
        if self._models.metric:
            hits = counts.argmax(axis=1) == self._models.truth(fold)
            return self._models.count(hits[None], fold)[0]
        if not counts.any(axis=0).all():  # the model may know only one class, and then has no AUC
            return np.nan
        return self._scores.score(fold, counts[None, None, :, 1].astype(float))[0]


def _is_valid(model: Any) -> bool:
    """Whether scikit-learn accepts its parameters; if not, the real fits will say why."""
    from sklearn import clone

    try:
        clone(model).fit([[0.0], [1.0]], [0, 1])
    except ValueError:
        return False
    return model.n_neighbors is not None
