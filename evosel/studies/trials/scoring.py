"""The held-out scores that a user can ask for: names, scorers, and functions of a result."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from evosel.data import get_scorer, needs_two_classes
from evosel.parameters import REQUIRED, signature_of
from evosel.studies.trials.naming import label_of
from evosel.studies.trials.splits import Split
from evosel.text import suggest


@dataclass(frozen=True, eq=False)
class HeldOut(Split):
    """What a score function gets as its `split`.

    Attributes:
        train, test: masks over the whole table.
        X_train, y_train, X_test, y_test: those rows, with all the columns.
        model: the model that was trained on the subset. It predicts from all the columns.
        test_weights: the test rows' `sample_weight` from `fit_params`, or None.
    """

    X_train: Any
    y_train: np.ndarray
    X_test: Any
    y_test: np.ndarray
    model: Any
    test_weights: np.ndarray | None


@dataclass(frozen=True)
class Score:
    """One held-out score, for which higher is better.

    Attributes:
        scoring: a scorer's name, a scorer `(model, X, y)`, or a function `(result, split)`.
    """

    name: str
    scoring: Any

    def __post_init__(self) -> None:
        if isinstance(self.scoring, str):
            _check_name(self.scoring)
        elif not callable(self.scoring):
            raise ValueError(
                "scoring must be a scorer's name, a scorer, or a function of the result and the "
                f"split, not {self.scoring!r}"
            )
        elif next(iter(signature_of(self.scoring)), None) == "y_true":
            raise ValueError(
                f"the scoring {self.name} compares labels; wrap it in sklearn.metrics.make_scorer"
            )

    @property
    def reads_result(self) -> bool:
        """Whether it is a function of the result and the split, which no search can maximise."""
        if isinstance(self.scoring, str):
            return False
        return list(signature_of(self.scoring).values()).count(REQUIRED) == 2

    def measure(self, result: Any, split: HeldOut, has_classes: bool) -> float:
        """The score on the test rows, or NaN if they lack a class that it needs."""
        if self.reads_result:
            return float(self.scoring(result, split))
        lacks_class = has_classes and set(split.y_test.tolist()) != set(split.y_train.tolist())
        if lacks_class and needs_two_classes(self.scoring):
            return math.nan
        scorer, weights = get_scorer(None, self.scoring), {}
        if split.test_weights is not None and "sample_weight" in signature_of(scorer):
            weights["sample_weight"] = split.test_weights
        try:
            return float(scorer(split.model, split.X_test, split.y_test, **weights))
        except ValueError:
            if lacks_class:
                return math.nan
            raise


def as_scores(scoring: Any) -> list[Score]:
    """The scores in one scoring, a list of them, or a dict from names to them."""
    if scoring is None:
        return []
    if isinstance(scoring, Mapping):
        return [Score(str(name), one) for name, one in scoring.items()]
    if isinstance(scoring, set | frozenset):
        scoring = sorted(scoring, key=_name_of)
    listed = scoring if isinstance(scoring, list | tuple) else [scoring]
    scores = [Score(_name_of(one), one) for one in listed]
    if len({score.name for score in scores}) < len(scores):
        raise ValueError("two scores have one name; give scoring as a dict from names to scores")
    return scores


def _name_of(scoring: Any) -> str:
    text = repr(scoring)
    if text.startswith("make_scorer("):
        return text.removeprefix("make_scorer(").split(",")[0].rstrip(")")
    return str(label_of(scoring))


def _check_name(name: str) -> None:
    from sklearn.metrics import get_scorer_names

    try:
        get_scorer(None, name)
    except ValueError:
        raise ValueError(f"unknown scoring {name!r}.{suggest(name, get_scorer_names())}") from None
