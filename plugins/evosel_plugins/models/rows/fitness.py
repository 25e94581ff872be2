"""The fitness that `auto` uses to select rows, or rows and columns, for the user's own model."""

from dataclasses import dataclass
from typing import Any

from evosel import Fitness, Layout, Problem, check_flag, check_weight
from evosel_plugins.models.operators import parts_for_wrapper
from evosel_plugins.models.rows.algorithm import RowExchange
from evosel_plugins.models.rows.scorer import RowsScorer
from evosel_plugins.models.rows.trials import TALL_ROWS, Trials, needs_folds

_MOST_GENERATIONS, _GENERATIONS_WITHOUT_CAP = 20, 4
# A larger subset is slower to fit and gains less from exchanges, so it gets fewer generations.
_ROWS_TIMES_GENERATIONS, _MOST_EXCHANGED_ROWS = 6_000, 2_000


@dataclass
class ModelNeeds(Fitness):
    """The model's score in points of 100, plus what the subset's small size is worth.

    The `scoring` and the folds are those given to `select`. With no `scoring`, the score is R² for
    a regressor. For a classifier it is accuracy, in which a rare class counts for more, blended
    with ROC AUC if there are two classes.

    Attributes:
        size_price: The points that a table ten times smaller is worth.
        balanced: Whether each class counts as much as any other, if no `scoring` is given.
        estimator: The model. None is the `estimator` given to `select`.
    """

    size_price: float = 1.0
    balanced: bool = False
    estimator: Any = None

    def __post_init__(self) -> None:
        check_weight("size_price", self.size_price)
        check_flag("balanced", self.balanced)

    def bind(self, problem: Problem) -> RowsScorer:
        scoring = problem.scoring
        if self.balanced and scoring is None:
            if problem.labels is None:
                raise ValueError("balanced=True needs one target that holds classes")
            scoring = "balanced_accuracy"
        return RowsScorer(Trials(self.estimator, scoring, problem), self.size_price)

    def recommend(self, problem: Problem) -> dict[str, Any]:
        layout = problem.layout
        if type(layout) is not Layout or layout.extra.start < layout.length:
            return parts_for_wrapper(problem.estimator)  # the genome is more than two masks
        return {
            "algorithm": RowExchange(),
            "population_size": 1,
            "generations": _generations(problem),
        }


def _generations(problem: Problem) -> int:
    cap = problem.limits.max_instances
    if cap == problem.n_instances:
        return 0 if cap > TALL_ROWS else _GENERATIONS_WITHOUT_CAP
    if cap > _MOST_EXCHANGED_ROWS:
        return 0
    generations = min(_ROWS_TIMES_GENERATIONS // cap, _MOST_GENERATIONS)
    return generations // 2 if needs_folds(problem) else generations
