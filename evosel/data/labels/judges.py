"""Quick models that predict each row's target without having seen the row.

They are of three different kinds, so that one of them suits most tables: randomised trees (Geurts
et al., 2006), kernel ridge regression on landmark rows, and nearest neighbours. Each is fitted by
least squares, which wrong labels disturb little.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from evosel.data.folds import Fold
from evosel.data.labels.points import nearest_rows

_MOST_TRAINING_ROWS = 16_000
_TREES, _ROWS_A_TREE, _ROWS_A_LEAF = 30, 4_000, 3
_LANDMARKS, _ROWS_A_LANDMARK, _RIDGE = 500, 16, 10.0
_NEIGHBOURS, _MOST_NEIGHBOURING_ROWS = 15, 5_000
_ROWS_AT_ONCE = 5_000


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
    check_time: Callable[[], None],
) -> Opinions:
    """Predict the `targets`, a column for each output, of every fold's test rows.

    A row that no fold tests gets its own target, so it is never suspected.
    """
    predictions = np.stack([targets] * 4)
    importances = np.zeros(points.shape[1])
    for train, test in folds:
        train = rng.permutation(train)[:_MOST_TRAINING_ROWS]
        known, answers = points[train], targets[train]
        forest, used = _forest(known, answers, rng, check_time)
        importances += used / len(folds)
        # Stretching the coordinates that the trees use keeps useless ones out of the distances.
        stretch = np.sqrt(used, dtype=np.float32)
        n_landmarks = max(_LANDMARKS, len(train) // _ROWS_A_LANDMARK)
        judges = [
            forest,
            _kernel_ridge(known, answers, np.ones_like(stretch), 1.0, _LANDMARKS // 2),
            _kernel_ridge(known, answers, stretch, 2.0, n_landmarks),
            _neighbours(known, answers, stretch),
        ]
        for rows in np.array_split(test, -(-len(test) // _ROWS_AT_ONCE)):
            for number, judge in enumerate(judges):
                check_time()
                predictions[number, rows] = judge(points[rows]).reshape(len(rows), -1)
    return Opinions(predictions, importances)


Judge = Callable[[np.ndarray], np.ndarray]


def _forest(
    points: np.ndarray,
    targets: np.ndarray,
    rng: np.random.Generator,
    check_time: Callable[[], None],
) -> tuple[Judge, np.ndarray]:
    """The trees' mean prediction, and the share of their gain that each coordinate gave."""
    from sklearn.tree import ExtraTreeRegressor

    width = points.shape[1]
    tried = int(np.ceil(min(width / 3, 2 * np.sqrt(width))))
    trees, gains = [], np.full(width, 1e-9)
    for _ in range(_TREES):
        check_time()
        rows = rng.permutation(len(points))[:_ROWS_A_TREE]
        tree = ExtraTreeRegressor(
            min_samples_leaf=_ROWS_A_LEAF, max_features=tried, random_state=rng.integers(2**32)
        )
        trees.append(tree.fit(points[rows], targets[rows].astype(float), check_input=False))
        gains += tree.feature_importances_.clip(0)

    def predict(new: np.ndarray) -> np.ndarray:
        return np.divide(sum(tree.predict(new, check_input=False) for tree in trees), _TREES)

    return predict, gains / gains.sum()


def _kernel_ridge(
    points: np.ndarray, targets: np.ndarray, stretch: np.ndarray, sharpness: float, n_landmarks: int
) -> Judge:
    """Ridge regression on each row's Gaussian similarity to the first rows, the landmarks."""
    landmarks = points[:n_landmarks] * stretch
    mean_square_distance = max(2 * landmarks.var(axis=0).sum(), 1e-12)

    def similarities(new: np.ndarray) -> np.ndarray:
        new = new * stretch
        squares = (new**2).sum(axis=1)[:, None] - 2 * new @ landmarks.T + (landmarks**2).sum(axis=1)
        return np.exp(squares.clip(0) * np.float32(-sharpness / mean_square_distance))

    features = similarities(points)
    centre, mean = features.mean(axis=0), targets.mean(axis=0)
    features -= centre
    gram = (features.T @ features).astype(float)
    gram[np.diag_indices_from(gram)] += _RIDGE * gram.diagonal().mean() / len(points) + 1e-6
    coefficients = np.linalg.solve(gram, features.T @ (targets - mean)).astype(np.float32)
    return lambda new: mean + (similarities(new) - centre) @ coefficients


def _neighbours(points: np.ndarray, targets: np.ndarray, stretch: np.ndarray) -> Judge:
    """The mean target of the nearest rows, in which nearer ones count for more."""
    known = points[:_MOST_NEIGHBOURING_ROWS] * stretch

    def predict(new: np.ndarray) -> np.ndarray:
        nearest = nearest_rows(new * stretch, known, _NEIGHBOURS)
        return np.average(targets[nearest], axis=1, weights=1 / (2 + np.arange(nearest.shape[1])))

    return predict
