"""`auto`'s fitness when another classifier will be trained on the subset: keep what that needs.

The rows that suit 1-NN are few and untypical, and would starve such a model. So its rows are a
stratified sample, and the model itself says how many it needs, and how many ranked columns.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evosel import Fitness, Problem, SubsetModel, Subsets, check_flag, check_weight
from evosel_plugins.models.needs_pilot.arena import mask_of, sample_rows
from evosel_plugins.auto.guided import PlannedStart, RankedExchange
from evosel_plugins.models.needs_pilot.pilot import (
    Fold,
    Plan,
    decades,
    folds_to_hold_out,
    race,
    share_of_cells,
    splits,
)
from evosel_plugins.models.wrapper import Wrapper, WrapperScorer, fold_scores

_SHARES = (1.0, 0.5, 0.2, 0.05)
_FEWEST_ROWS_A_CLASS = 15  # on average, for a share to be tried
_HELD_OUT_ROWS, _MOST_FOLDS = 1500, 5
_SCORED_ROWS, _MOST_SCORED_FOLDS = 1000, 3


@dataclass
class ModelNeeds(Fitness):
    """A classifier's held-out accuracy in percent, less the price of the size.

    Attributes:
        size_price: the points of accuracy that a table ten times smaller is worth.
        balanced: whether each class counts as much as any other.
        estimator: the classifier; None is the `estimator` given to `select`.
    """

    size_price: float = 1.0
    balanced: bool = False
    estimator: Any = None

    def __post_init__(self) -> None:
        check_weight("size_price", self.size_price)
        check_flag("balanced", self.balanced)

    def bind(self, problem: Problem) -> "NeedsScorer":
        if (labels := problem.labels) is None:
            raise ValueError("model_needs is for classifiers; use fitness='wrapper'")
        # Other folds than the plan's, whose winner was lucky on those.
        rng = np.random.default_rng([problem.seed, _SCORED_ROWS])
        count = folds_to_hold_out(_SCORED_ROWS, problem, _MOST_SCORED_FOLDS)
        folds = list(itertools.islice(splits(problem, rng), count + 1))
        folds.sort(key=lambda fold: len(np.unique(labels[fold[0]])) < 2)  # models refuse those
        scoring = "balanced_accuracy" if self.balanced else "accuracy"
        wrapper = Wrapper(self.estimator, scoring, cv=folds[:count], drop_early=False)
        scorer = NeedsScorer(wrapper.for_model(problem), problem, self.size_price)
        scorer.plan = self.plan(problem)
        return scorer

    def recommend(self, problem: Problem) -> dict[str, Any]:
        """A short search from the plan, since every subset costs some fits."""
        return {
            "initialization": PlannedStart(spread=0.0),
            "selection": {"mating": "tournament", "survival": "distinct_truncation"},
            "mutation": RankedExchange(),
            "population_size": 4,
            "generations": 2,
        }

    def plan(self, problem: Problem) -> Plan:
        """How many columns and rows inner validation would keep."""
        most = problem.limits.max_instances
        fewest = _FEWEST_ROWS_A_CLASS * len(problem.classes)
        fewer = [share for share in _SHARES[1:] if share * most >= fewest]
        shares = [1.0, *fewer] if problem.layout.selects_instances else [1.0]
        return race(
            problem,
            lambda fold: _Samples(self.estimator, problem, fold, shares),
            len(shares),
            self.size_price,
            folds_to_hold_out(_HELD_OUT_ROWS, problem, _MOST_FOLDS),
            balanced=self.balanced,
            stride=2,  # each try is a fit
            caution=1.0,
        )


class NeedsScorer(WrapperScorer):
    """A `ModelNeeds` bound to one table."""

    def __init__(self, wrapper: Wrapper, problem: Problem, size_price: float) -> None:
        scores = fold_scores(wrapper.estimator, wrapper.scoring, wrapper.cv, problem)
        super().__init__(scores, problem, drop_early=False)
        self.keeps_best_by_size = False
        self._size_price = size_price

    def __call__(self, subsets: Subsets, floor: float | None = None) -> np.ndarray:
        return 100 * super().__call__(subsets) - self._size_price * decades(share_of_cells(subsets))


class _Samples:
    """One fold's trial: the model, trained on ever smaller samples of the rows."""

    def __init__(self, estimator: Any, problem: Problem, fold: Fold, shares: list[float]) -> None:
        from evosel_plugins.models.fitting import FoldModels  # imports much of scikit-learn

        self._models = FoldModels(estimator, "accuracy", [(fold.train, fold.held_out)], problem)
        self._problem, limits = problem, problem.limits
        most, per_class = min(len(fold.train), limits.max_instances), max(limits.min_per_class, 5)
        self._samples = [
            sample_rows(problem.labels, fold.train, int(share * most), fold.rng, per_class)
            for share in shares
        ]

    def __call__(
        self, features: np.ndarray, rungs: Sequence[int]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for rung in rungs:
            instances = mask_of(self._samples[rung], self._problem.n_instances)
            hits = self._models.hits(0, features, instances)
            if not (rung or hits.any()) and features.all():
                self._try_whole_table()
            yield hits, self._samples[rung]

    def _try_whole_table(self) -> None:
        """Raise the model's own error, or the columns that it cannot read would go unremarked."""
        problem, model = self._problem, self._models.model
        whole = SubsetModel(problem.X, problem.y, estimator=model, fit_params=problem.fit_params)
        whole.predict(problem.X)
