"""The score of the user's model on each fold, by a fast scorer where a plugin offers one."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import joblib
import numpy as np

from evosel import FastScorer, Problem, components

if TYPE_CHECKING:
    from evosel_plugins.models.fitting import FoldModels

_TREE_ENSEMBLES = (
    "lightgbm",
    "xgboost",
    "catboost",
    "sklearn.ensemble._forest",
    "sklearn.ensemble._gb",
    "sklearn.ensemble._hist_gradient_boosting",
)


class FoldScores:
    """Scores masks of columns, and of rows, on the folds of a search.

    Each method takes `features` (k, n) and `instances`, which is (k, m) or None for all rows.

    Attributes:
        models: The user's model, scorer and folds.
        fast: The first fast scorer that suits them, or None.
        folds: The numbers of all the folds.
        releases_gil: Whether threads can score side by side.
    """

    def __init__(self, models: FoldModels, problem: Problem) -> None:
        self.models, self.folds = models, range(len(models.folds))
        self.fast = _fast_scorer(models, problem)
        if self.fast is None:
            self.releases_gil = is_tree_ensemble(models.steps[-1]) and len(models.steps) == 1
        else:
            self.releases_gil = self.fast.releases_gil

    def estimate(
        self, folds: Sequence[int], features: np.ndarray, instances: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The (k, folds) scores, and which of them are known to be the model's own.

        A score is NaN where the model fails.
        """
        if self.fast is None:
            scores = np.column_stack([self.models.score(f, features, instances) for f in folds])
            return scores, np.ones(scores.shape, bool)
        scores, is_exact = self.fast.estimate(folds, features, instances)
        unknown = np.isnan(scores)
        self.settle(scores, unknown, folds, features, instances)
        return scores, is_exact | unknown

    def exact(self, features: np.ndarray, instances: np.ndarray | None = None) -> np.ndarray:
        """The model's own (k, folds) scores."""
        scores, is_exact = self.estimate(self.folds, features, instances)
        self.settle(scores, ~is_exact, self.folds, features, instances)
        return scores

    def settle(
        self,
        scores: np.ndarray,
        wanted: np.ndarray,
        folds: Sequence[int],
        features: np.ndarray,
        instances: np.ndarray | None,
    ) -> None:
        """Overwrite the `wanted` cells of `scores` with the model's own."""
        for row, place in zip(*wanted.nonzero(), strict=True):
            fold, rows = folds[place], None if instances is None else instances[row]
            score = self.fast.settle(fold, features[row], rows) if self.fast else None
            if score is None:
                masks = features[[row]], None if rows is None else rows[None]
                score = self.models.score(fold, *masks)[0]
            scores[row, place] = score


def is_tree_ensemble(model: Any) -> bool:
    """Whether the model is a forest or gradient-boosted trees."""
    return any(kind.__module__.startswith(_TREE_ENSEMBLES) for kind in type(model).__mro__)


def side_by_side[Answer](
    function: Callable[..., Answer], tasks: Iterable[Any], n_jobs: int | None, threads: bool = True
) -> list[Answer]:
    """Call the function with each tuple of arguments, on the search's workers."""
    if joblib.effective_n_jobs(n_jobs) == 1:
        return [function(*arguments) for arguments in tasks]
    workers = joblib.Parallel(n_jobs, require="sharedmem" if threads else None, batch_size=1)
    return workers(joblib.delayed(function)(*arguments) for arguments in tasks)


def _fast_scorer(models: FoldModels, problem: Problem) -> FastScorer | None:
    # A plugin's scorer is asked before the built-in ones, so that it can replace one.
    for offer in sorted(components("fast_scorer"), key=lambda offer: offer.package == "evosel"):
        if (scorer := offer.factory(models, problem)) is not None:
            return scorer
    return None
