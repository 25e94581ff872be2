"""Scores LogisticRegression by taking the steps of its own solver in compiled code."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from evosel import FastScorer, Problem
from evosel.kernels import jit
from evosel_plugins.models.fast.folds import (
    can_scale_ahead,
    is_number,
    scaled_fold,
    training_weights,
)
from evosel_plugins.models.fast.lbfgs import fit_logistic

if TYPE_CHECKING:
    from evosel_plugins.models.fitting import FoldModels

# Rounding errors grow with each iteration. After this many, only the model knows where it stops.
_MOST_FAITHFUL_ITERATIONS = 100
_MOST_REMEMBERED = 2000
_CELLS_A_CALL = 2**22  # compiled code cannot be interrupted, so each call gets little work


def logistic(models: FoldModels, problem: Problem) -> FastScorer | None:
    """LogisticRegression with its default solver and penalty, alone or after scalers."""
    from sklearn.linear_model import LogisticRegression

    from evosel_plugins.models.fast.predictions import PredictionScores

    model = models.steps[-1]
    suits = (
        type(model) is LogisticRegression
        and _is_ridge_by_lbfgs(model.get_params())
        and can_scale_ahead(models, problem)
        and PredictionScores.suits(models, problem)
        and all(
            np.bincount(problem.labels[train], minlength=len(problem.classes)).all()
            for train, _ in models.folds
        )
    )
    return LogisticScorer(models, problem) if suits else None


def _is_ridge_by_lbfgs(parameters: dict[str, Any]) -> bool:
    # scikit-learn is replacing `penalty` by `l1_ratio`, and has dropped `multi_class`.
    return (
        parameters["solver"] == "lbfgs"
        and parameters.get("penalty", "l2") in ("l2", "deprecated")
        and parameters.get("multi_class", "auto") in ("auto", "deprecated")
        and parameters["l1_ratio"] in (None, 0)
        and parameters["class_weight"] in (None, "balanced")
        and not parameters["dual"]
        and is_number(parameters["C"], 1e-300)
        and is_number(parameters["tol"], 0)
        and is_number(parameters["max_iter"], 1)
    )


class LogisticScorer(FastScorer):
    """Fits each subset by L-BFGS from zero, and so reaches scikit-learn's own coefficients."""

    def __init__(self, models: FoldModels, problem: Problem) -> None:
        from evosel_plugins.models.fast.predictions import PredictionScores

        self._scores, self._budget = PredictionScores(models, problem), problem.budget
        # The pilot and the front often ask for the same subset on the same fold.
        self._known: list[dict[bytes, tuple[float, bool]]] = [{} for _ in models.folds]
        self._folds = []
        for fold in range(len(models.folds)):
            problem.budget.check_time()
            self._folds.append(_LogisticFold(models, problem, fold))

    def estimate(
        self, folds: Sequence[int], features: np.ndarray, instances: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        keys = [mask.tobytes() for mask in np.packbits(features, axis=1)]
        scores = np.empty((len(features), len(folds)))
        is_exact = np.empty(scores.shape, bool)
        for place, fold in enumerate(folds):
            known = self._known[fold]
            if len(known) > _MOST_REMEMBERED:
                known = self._known[fold] = {}
            new = [row for row, key in enumerate(keys) if key not in known]
            known.update(
                zip([keys[row] for row in new], self._fit(fold, features[new]), strict=True)
            )
            for row, key in enumerate(keys):
                scores[row, place], is_exact[row, place] = known[key]
        return scores, is_exact

    def _fit(self, fold: int, features: np.ndarray) -> list[tuple[float, bool]]:
        """Each mask's score on that fold, and whether it is exact."""
        rows = self._folds[fold]
        answers: list[tuple[float, bool]] = []
        masks = features.take(rows.sources, 1)
        cells = rows.targets.size * (masks.sum(axis=1).max(initial=0) + 1)
        step = max(_CELLS_A_CALL // cells, 1)
        for start in range(0, len(masks), step):
            self._budget.check_time()
            margins, is_exact = rows.margins(masks[start : start + step])
            answers += zip(self._scores.score(fold, margins), is_exact, strict=True)
        return answers


class _LogisticFold:
    """One fold, laid out as `fit_logistic` takes it."""

    def __init__(self, models: FoldModels, problem: Problem, fold: int) -> None:
        model, n_classes = models.steps[-1], len(problem.classes)
        train, test, self.sources = scaled_fold(models, fold)
        self._train, self._test = np.ascontiguousarray(train.T), np.ascontiguousarray(test.T)
        labels, weights = problem.labels[models.folds[fold].train], training_weights(models, fold)
        if model.class_weight == "balanced":
            weights = weights * (weights.sum() / n_classes / np.bincount(labels, weights))[labels]
        outputs = np.arange(n_classes) if n_classes > 2 else np.array([1])
        self.targets = (labels == outputs[:, None]).astype(float)
        self._shares = weights / weights.sum()
        self._penalty = 1 / (model.C * weights.sum())
        self._settings = bool(model.fit_intercept), float(model.tol), int(model.max_iter)

    def margins(self, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each mask's (outputs, test rows) margins, and whether they are the model's own."""
        rows = self._train, self._test, self.targets, self._shares
        margins, iterations = _fit_each(*rows, masks, self._penalty, *self._settings)
        return margins, iterations < min(self._settings[-1], _MOST_FAITHFUL_ITERATIONS)


@jit
def _fit_each(
    train: np.ndarray,
    test: np.ndarray,
    targets: np.ndarray,
    shares: np.ndarray,
    masks: np.ndarray,
    penalty: float,
    has_intercept: bool,
    tolerance: float,
    max_iter: int,
) -> tuple[np.ndarray, np.ndarray]:
    margins = np.empty((len(masks), len(targets), test.shape[1]))
    iterations = np.empty(len(masks), np.int64)
    for subset, mask in enumerate(masks):
        kept = np.nonzero(mask)[0]
        inputs, penalties = np.empty((len(kept) + 1, len(shares))), np.empty(len(kept) + 1)
        for place, column in enumerate(kept):
            penalties[place] = penalty
            for row in range(len(shares)):
                inputs[place, row] = train[column, row]
        inputs[-1], penalties[-1] = 1.0 if has_intercept else 0.0, 0.0
        coefficients = np.zeros((len(targets), len(inputs)))
        iterations[subset] = fit_logistic(
            inputs, targets, shares, penalties, coefficients, tolerance, max_iter
        )[1]
        for output, weights in enumerate(coefficients):
            margin = margins[subset, output]
            margin[:] = weights[-1]
            for place, column in enumerate(kept):
                for row in range(len(margin)):
                    margin[row] += weights[place] * test[column, row]
    return margins, iterations
