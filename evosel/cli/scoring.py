"""Check the name that `--scoring` gives against the label, before any model is fitted."""

import re
from typing import Any

import pandas as pd

from evosel.data.scores import GUARDED_ACCURACY
from evosel.files.names import near_names, shorten

_FOR_NUMBERS = re.compile(r"r2|explained_variance|.*_error|.*_error_score|.*_deviance")
# The scores that need two classes, each with its relative that takes more.
_FOR_MORE_CLASSES = {
    "roc_auc": "roc_auc_ovr",
    "f1": "f1_macro",
    "precision": "precision_macro",
    "recall": "recall_macro",
    "jaccard": "jaccard_macro",
}
_OF_ONE_CLASS = ("f1", "precision", "recall", "jaccard", "average_precision")


def is_for_numbers(name: str | None) -> bool:
    """Whether this is the name of a regression's score."""
    return name is not None and bool(_FOR_NUMBERS.fullmatch(name))


def choose_scoring(name: str, y: pd.Series, is_regression: bool) -> tuple[Any, list[str]]:
    """The `scoring` argument of the search, and notes on it."""
    from sklearn import metrics

    known = [*metrics.get_scorer_names(), GUARDED_ACCURACY]
    if name not in known:
        raise ValueError(
            f"--scoring: there is no score {name!r}.{near_names(name, known)} Common ones are "
            "accuracy, balanced_accuracy, roc_auc, f1, r2 and neg_mean_absolute_error"
        )
    if is_regression:
        if not is_for_numbers(name):
            raise ValueError(
                f"--scoring {name} needs classes, but the label {y.name!r} is taken for a "
                "measurement; give a score such as r2, another --target, or --task classification"
            )
        return name, []
    if is_for_numbers(name) and y.dtype.kind not in "iuf":
        raise ValueError(
            f"--scoring {name} needs numbers, but the label {y.name!r} holds "
            f"{shorten(str(y.iloc[0]))!r}; give a score such as accuracy, or another --target"
        )
    sizes = y.value_counts().sort_index()
    if len(sizes) > 2 and name in _FOR_MORE_CLASSES:
        raise ValueError(
            f"--scoring {name} needs two classes, but the label {y.name!r} has {len(sizes):,}; "
            f"give --scoring {_FOR_MORE_CLASSES[name]}, or another --target"
        )
    if len(sizes) > 2 or name not in _OF_ONE_CLASS:
        return name, []
    if 1 in sizes.index.tolist():  # scikit-learn's own rule
        return name, [f"{name} takes the class 1 for the positive one."]
    [rarer] = sizes.nsmallest(1).index.tolist()
    scorer = metrics.make_scorer(
        getattr(metrics, f"{name}_score"),
        response_method=(
            ("decision_function", "predict_proba") if name == "average_precision" else "predict"
        ),
        pos_label=rarer,
    )
    return scorer, [f"{name} takes the rarer class, {rarer!r}, for the positive one."]
