"""Scores subsets of the rows by the user's model."""

import numpy as np

from evosel import Scorer, Subsets
from evosel_plugins.models.rows.trials import Trials


class RowsScorer(Scorer):
    """A `ModelNeeds` bound to one table."""

    may_fail = True

    def __init__(self, trials: Trials, size_price: float) -> None:
        self.trials, self.size_price = trials, size_price
        self.releases_gil = trials.is_thread_safe

    def __call__(self, subsets: Subsets, floor: float | None = None) -> np.ndarray:
        scores = self.trials.scores(subsets.features, subsets.instances)
        share_of_cells = subsets.features.mean(axis=1) * subsets.instances.mean(axis=1)
        return scores - self.size_price * np.log10(share_of_cells)

    def accuracy(self, subsets: Subsets) -> np.ndarray:
        if self.trials.problem.labels is None:
            return super().accuracy(subsets)
        return np.array(
            list(map(self.trials.accuracy, subsets.features, subsets.instances, strict=True))
        )

    def diagnose(self, subsets: Subsets) -> Exception:
        return self.trials.failure(subsets.features[0], subsets.instances[0])
