"""The fitness that `auto` uses to select columns for the user's own model."""

from dataclasses import dataclass
from typing import Any

from evosel import Fitness, Layout, Problem, check_flag, check_weight
from evosel_plugins.models.columns.algorithm import ColumnEvolution
from evosel_plugins.models.columns.scorer import ColumnsScorer
from evosel_plugins.models.operators import parts_for_wrapper
from evosel_plugins.models.wrapper import fold_scores


@dataclass
class ModelColumns(Fitness):
    """The model's mean cross-validated score, at a number of columns that held-out rows choose.

    The model, its `scoring` and its folds are those given to `select`.

    Attributes:
        size_price: The points of score, of 100, that ten times fewer columns are worth.
        balanced: Whether each class counts as much as any other, if no `scoring` is given.
    """

    size_price: float = 1.5
    balanced: bool = False

    def __post_init__(self) -> None:
        check_weight("size_price", self.size_price)
        check_flag("balanced", self.balanced)

    def bind(self, problem: Problem) -> ColumnsScorer:
        if problem.layout.selects_instances:
            raise ValueError("the fitness 'model_columns' keeps every row: give only='columns'")
        scoring = problem.scoring
        if self.balanced and scoring is None:
            if problem.labels is None:
                raise ValueError("balanced=True needs one target that holds classes")
            scoring = "balanced_accuracy"
        scores = fold_scores(problem.estimator, scoring, problem.cv, problem)
        return ColumnsScorer(scores, problem, self.size_price)

    def recommend(self, problem: Problem) -> dict[str, Any]:
        parts = parts_for_wrapper(problem.estimator)
        if type(problem.layout) is not Layout or problem.layout.length != problem.n_features:
            return parts  # the genome is more than a mask of columns
        return {
            "algorithm": ColumnEvolution(),
            "population_size": parts["population_size"],
            "generations": None,
        }
