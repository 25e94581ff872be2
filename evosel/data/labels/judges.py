"""Quick models that predict each row's target without having seen the row.

They are of different kinds, so that one of them suits most tables: randomised trees (Geurts et al.,
2006), a random forest, kernel ridge regression on landmark rows, and nearest neighbours. Each
averages over many rows, so wrong labels disturb it little.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from evosel.data.folds import Fold
from evosel.data.labels.points import nearest_rows, square_distances
from evosel.data.threads import Threads

_MOST_TRAINING_ROWS = 16_000
_RANDOMISED_TREES, _GREEDY_TREES, _ROWS_A_TREE = 30, 12, 4_000
_MOST_GREEDY_COORDINATES = 30
_LANDMARKS, _ROWS_A_LANDMARK, _RIDGE = 500, 16, 10.0
_NEIGHBOURS, _MOST_NEIGHBOURING_ROWS = 15, 5_000
_ROWS_AT_ONCE = 2_000

Judge = Callable[[np.ndarray], np.ndarray]


class Opinions(NamedTuple):
    """What the judges said.

    Attributes:
        predictions: (judges, rows, outputs). An output is a class's share, or a numeric target.
        importances: How much the trees used each coordinate. They sum to 1.
    """

    predictions: np.ndarray
    importances: np.ndarray


def ask_judges(
    points: np.ndarray,
    targets: np.ndarray,
    folds: Sequence[Fold],
    rng: np.random.Generator,
    threads: Threads,
) -> Opinions:
    """Predict the `targets` of every fold's test rows: a column for each class, or one quantity.

    A row that no fold tests gets its own target, so it is never suspected.
    """
    panels = [
        _Panel(points, targets, rng.permutation(train), int(rng.integers(2**32)), threads)
        for train, _ in folds
    ]
    makers = (
        _Panel.greedy_forest,
        _Panel.sharp_ridge,
        _Panel.neighbours,
        _Panel.smooth_ridge,
        _Panel.randomised_forest,
    )
    predictions = np.stack([targets] * len(makers))

    def predict(task: tuple[int, int]) -> None:
        number, fold = task
        judge, test = makers[number](panels[fold]), folds[fold].test
        for start in range(0, len(test), _ROWS_AT_ONCE):
            threads.budget.check_time()
            rows = test[start : start + _ROWS_AT_ONCE]
            predictions[number, rows] = judge(points[rows])

    threads.map(_Panel.weigh_coordinates, panels)
    threads.map(predict, list(np.ndindex(len(makers), len(folds))))
    importances = [panel.importances for panel in panels] or [np.ones(points.shape[1])]
    return Opinions(predictions, np.sum(importances, axis=0) / np.sum(importances))


class _Panel:
    """Makes the judges of one fold, from its shuffled training rows."""

    def __init__(
        self, points: np.ndarray, targets: np.ndarray, rows: np.ndarray, seed: int, threads: Threads
    ) -> None:
        rows = rows[:_MOST_TRAINING_ROWS]
        self._points, self._targets = points[rows], targets[rows]
        self._seed, self._check_time = seed, threads.budget.check_time

    def weigh_coordinates(self) -> None:
        """Grow the randomised trees. The other judges favour the coordinates that these use."""
        width = self._points.shape[1]
        self._randomised, self.importances = self._forest(
            self._points,
            _RANDOMISED_TREES,
            share_of_rows=1.0,
            splitter="random",
            min_samples_leaf=3,
            max_features=int(np.ceil(min(width / 3, 2 * np.sqrt(width)))),
        )
        self._stretch = np.sqrt(self.importances, dtype=np.float32)

    def randomised_forest(self) -> Judge:
        return self._randomised

    def greedy_forest(self) -> Judge:
        """Trees that seek each best split, and so find the sharp rules that the others blur."""
        leading = np.argsort(-self.importances, kind="stable")[:_MOST_GREEDY_COORDINATES]
        forest, _ = self._forest(
            self._points[:, leading],
            _GREEDY_TREES,
            share_of_rows=0.6,
            min_samples_leaf=7,
            max_features=int(np.ceil(0.4 * len(leading))),
        )
        return lambda new: forest(new[:, leading])

    def smooth_ridge(self) -> Judge:
        return self._kernel_ridge(np.ones_like(self._stretch), 1.0, _LANDMARKS // 2)

    def sharp_ridge(self) -> Judge:
        n_landmarks = max(_LANDMARKS, len(self._points) // _ROWS_A_LANDMARK)
        return self._kernel_ridge(self._stretch, 2.0, n_landmarks)

    def neighbours(self) -> Judge:
        """The mean target of the nearest rows, in which nearer ones count for more."""
        known = self._points[:_MOST_NEIGHBOURING_ROWS] * self._stretch

        def predict(new: np.ndarray) -> np.ndarray:
            nearest = nearest_rows(new * self._stretch, known, _NEIGHBOURS)
            weights = 1 / (2 + np.arange(nearest.shape[1]))
            return np.average(self._targets[nearest], axis=1, weights=weights)

        return predict

    def _forest(
        self, points: np.ndarray, n_trees: int, share_of_rows: float, **settings: object
    ) -> tuple[Judge, np.ndarray]:
        """The trees' mean prediction, and the share of their gain that each coordinate gave."""
        from sklearn import config_context
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

        rng, n_outputs = np.random.default_rng(self._seed), self._targets.shape[1]
        kind, y = DecisionTreeRegressor, self._targets[:, 0].astype(float)
        if n_outputs > 1:
            kind, y = DecisionTreeClassifier, self._targets.argmax(axis=1)
        n_rows = min(int(np.ceil(share_of_rows * len(points))), _ROWS_A_TREE)
        trees, gains = [], np.full(points.shape[1], 1e-9)
        for _ in range(n_trees):
            self._check_time()
            rows = rng.permutation(len(points))[:n_rows]
            tree = kind(random_state=rng.integers(2**32), **settings)
            with config_context(skip_parameter_validation=True):
                trees.append(tree.fit(points[rows], y[rows], check_input=False))
            gains += tree.feature_importances_.clip(0)

        def predict(new: np.ndarray) -> np.ndarray:
            new, total = np.ascontiguousarray(new), np.zeros((len(new), n_outputs))
            for tree in trees:
                if n_outputs > 1:
                    total[:, tree.classes_] += tree.predict_proba(new, check_input=False)
                else:
                    total[:, 0] += tree.predict(new, check_input=False)
            return total / n_trees

        return predict, gains / gains.sum()

    def _kernel_ridge(self, stretch: np.ndarray, sharpness: float, n_landmarks: int) -> Judge:
        """Ridge regression on each row's Gaussian similarity to the first rows, the landmarks."""
        landmarks = self._points[:n_landmarks] * stretch
        mean_square_distance = max(2 * landmarks.var(axis=0).sum(), 1e-12)

        def similarities(new: np.ndarray) -> np.ndarray:
            squares = square_distances(new * stretch, landmarks)
            squares *= np.float32(-sharpness / mean_square_distance)
            return np.exp(squares, out=squares)

        features = similarities(self._points)
        self._check_time()
        centre, mean = features.mean(axis=0), self._targets.mean(axis=0)
        features -= centre
        gram = (features.T @ features).astype(float)
        gram[np.diag_indices_from(gram)] += _RIDGE * gram.diagonal().mean() / len(features) + 1e-6
        coefficients = np.linalg.solve(gram, features.T @ (self._targets - mean)).astype(np.float32)
        return lambda new: mean + (similarities(new) - centre) @ coefficients
