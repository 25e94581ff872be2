"""Checks each row's label against what the other rows predict for it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from evosel.data.folds import Fold, make_folds
from evosel.data.groups import row_groups
from evosel.data.labels.judges import ask_judges
from evosel.data.labels.noise import class_chances, value_chances
from evosel.data.labels.points import as_points
from evosel.data.table import as_column, as_table, encode_classes, take
from evosel.data.threads import Threads

_FOLDS, _FOLDS_IF_TALL, _TALL_ROWS = 5, 2, 16_000
_MANY_SUSPECTS = 0.05


@dataclass(frozen=True)
class LabelCheck:
    """What the other rows say about each row's label.

    Attributes:
        chances: For each row, the estimated chance that its label is wrong.
        predicted: Each row's probability of each class, or its predicted value in a regression.
        importances: How much each coordinate of the points helped to predict. They sum to 1.
    """

    chances: np.ndarray
    predicted: np.ndarray
    importances: np.ndarray


def suspect_rows(
    X: Any, y: Any, *, groups: Any = None, regression: bool = False, random_state: int = 0
) -> pd.DataFrame:
    """Rank the rows of a table by how likely their labels are to be wrong.

    Several quick models predict each row from the other rows. A label is suspect if they are sure
    of another one. No search is run.

    Args:
        X: The table. It may hold text and gaps, or be sparse.
        y: A label for each row.
        groups: A value for each row. A row is never judged by rows of its own group, nor by its
            own copies.
        regression: Whether `y` holds quantities rather than classes.
        random_state: The seed.

    Returns:
        A line for every row, the most suspect first. `row` is its position in `X`, from 0, and
        `label` is its label. `suggested` is the likeliest other class, or the predicted quantity.
        `score` is the estimated chance that the label is wrong, so the rows above 0.5 are the ones
        to look at first.
    """
    X = as_table(X)
    y = as_column(y, X.shape[0])
    grouping = row_groups(X, y, groups)
    features = np.setdiff1d(np.arange(X.shape[1]), grouping.identifiers)
    points = as_points(take(X, columns=features) if len(features) else X, random_state)
    if regression:
        check = check_labels(points, y.astype(float), None, grouping.codes, random_state)
        suggested = check.predicted
    else:
        classes, labels = encode_classes(y)
        check = check_labels(points, labels, len(classes), grouping.codes, random_state)
        is_own_class = labels[:, None] == np.arange(len(classes))
        suggested = classes[np.where(is_own_class, -1, check.predicted).argmax(axis=1)]
    table = pd.DataFrame(
        {"row": np.arange(len(y)), "label": y, "suggested": suggested, "score": check.chances}
    )
    return table.sort_values("score", ascending=False, kind="stable", ignore_index=True)


def check_labels(
    points: np.ndarray,
    y: np.ndarray,
    n_classes: int | None,
    groups: np.ndarray | None = None,
    seed: int = 0,
    threads: Threads | None = None,
    looks_twice: bool = True,
) -> LabelCheck:
    """Do the work of `suspect_rows` on a table that is already numeric.

    Args:
        points: The rows, as `as_points` gives them.
        y: Class codes from 0, or quantities.
        n_classes: The number of classes, or None for quantities.
        groups: A code for each row's group, or None.
        seed: The source of chance.
        threads: The workers and the time limit.
        looks_twice: Whether, if many labels are suspect, new judges then learn from the others.
    """
    rng, threads = np.random.default_rng(seed), threads or Threads()
    # Half of a tall table is more than the judges are trained on.
    n_folds = _FOLDS_IF_TALL if len(y) > _TALL_ROWS else _FOLDS
    folds = make_folds(
        n_folds,
        y,
        regression=n_classes is None,
        groups=groups,
        seed=seed,
        train_on_every_class=True,
    )
    if n_classes is None:
        return _check_quantities(points, y, folds, rng, threads)

    targets = np.eye(n_classes, dtype=np.float32)[y]
    predictions, importances = ask_judges(points, targets, folds, rng, threads)
    probabilities, chances = class_chances(predictions, y, rng, threads.budget)
    is_trusted = chances <= 0.5
    cleaned = [Fold(train[is_trusted[train]], test) for train, test in folds]
    has_many_suspects = np.mean(~is_trusted) >= _MANY_SUSPECTS
    if looks_twice and has_many_suspects and all(len(fold.train) for fold in cleaned):
        second, importances = ask_judges(points, targets, cleaned, rng, threads)
        predictions = np.concatenate([predictions, second])
        probabilities, chances = class_chances(predictions, y, rng, threads.budget, chances.mean())
    return LabelCheck(chances, probabilities, importances)


def _check_quantities(
    points: np.ndarray, y: np.ndarray, folds: list[Fold], rng: np.random.Generator, threads: Threads
) -> LabelCheck:
    # The inverse hyperbolic sine keeps a few wild values from ruining the judges' fits.
    middle = np.median(y)
    spread = 2 * np.percentile(np.abs(y - middle), 75) or y.std() or 1.0
    tamed = np.arcsinh((y - middle) / spread)
    opinions = ask_judges(points, tamed.astype(np.float32)[:, None], folds, rng, threads)
    predicted, chances = value_chances(opinions.predictions[:, :, 0], tamed)
    return LabelCheck(chances, middle + spread * np.sinh(predicted), opinions.importances)
