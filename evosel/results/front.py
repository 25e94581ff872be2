"""The subsets that a search found beside its winner."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from deap.tools import ParetoFront

from evosel.data.layout import Subsets
from evosel.deap_bridge.individuals import to_individuals


@dataclass(repr=False, eq=False)
class Front:
    """Subsets that trade score against size. Each is called a point.

    With several objectives, they are the subsets that no other beat on every one, and the best on
    the first objective comes first. With the score of a model as the only objective, they are the
    best subset that was found of each size, and the smallest comes first.

    Attributes:
        subsets: The points' masks.
        values: The (points, objectives) values of the objectives.
        weights: Each objective's name, with 1 if it was maximised and -1 if minimised.
        accuracy: Each point's accuracy on the rows that steered the search, or NaN.
        costs: What each point's columns cost, if `feature_costs` was given.
        scoring: The name of the model's score, if it has one.
        errors: The standard error of each point's score over the folds, if there are folds.
        held_out: The score of each size on rows that had no say in the choice of the columns.
        stand_in: The same from a quick stand-in for the model, if that judged the sizes instead.
        frequencies: For each point and column, the share of the folds that chose that column.
        ranking: The positions of all the columns, the most useful first, if they were ranked.
    """

    subsets: Subsets
    values: np.ndarray
    weights: dict[str, int]
    accuracy: np.ndarray
    costs: np.ndarray | None = None
    scoring: str | None = None
    errors: np.ndarray | None = None
    held_out: np.ndarray | None = None
    stand_in: np.ndarray | None = None
    frequencies: np.ndarray | None = None
    ranking: np.ndarray | None = None

    @property
    def by_size(self) -> bool:
        """Whether it holds the best subset of each size, and not a Pareto front."""
        return len(self.weights) == 1

    @property
    def merits(self) -> np.ndarray:
        """Each point's first objective, signed so that higher is better."""
        return self.values[:, 0] * np.sign(next(iter(self.weights.values())))

    @property
    def table(self) -> pd.DataFrame:
        """A row for each point. Its index is what `Result.pick` takes."""
        columns = dict(zip(self.weights, self.values.T, strict=True))
        if self.by_size:
            columns |= {"error": self.errors, "held_out": self.held_out, "stand_in": self.stand_in}
        columns |= dict(zip(("features", "instances"), self.subsets.sizes, strict=True))
        columns["cost"] = self.costs
        return pd.DataFrame({name: one for name, one in columns.items() if one is not None})

    @property
    def pareto_front(self) -> ParetoFront:
        """The same points as DEAP individuals."""
        weights = list(self.weights.values())
        front = ParetoFront()
        for individual in to_individuals(self.subsets.genomes, weights, self.values * weights):
            front.insert(individual)
        return front

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        return repr(self.table)

    def _repr_html_(self) -> str:
        return self.table.to_html(max_rows=60)
