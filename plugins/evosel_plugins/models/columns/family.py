"""Which kind of model the user has, since that decides which guides can speak for it."""

from enum import Enum
from typing import Any

from evosel_plugins.models.scores import is_tree_ensemble

_LINEAR_CLASSES = ("LinearSVC", "LinearSVR", "LinearDiscriminantAnalysis")
_COLUMNWISE_MODULES = (
    "sklearn.compose",
    "sklearn.impute",
    "sklearn.preprocessing._data",
    "sklearn.preprocessing._encoders",
    "evosel.estimators",
)


class Family(Enum):
    """Linear models, ensembles of trees, and all the others."""

    LINEAR = "linear"
    TREES = "trees"
    OTHER = "other"

    @classmethod
    def of(cls, steps: list[Any]) -> Family:
        """The family of a model that is given as the steps of its Pipeline."""
        *earlier, last = steps
        if is_tree_ensemble(last):
            return cls.TREES
        is_linear = (
            type(last).__module__.startswith("sklearn.linear_model")
            or type(last).__name__ in _LINEAR_CLASSES
            or getattr(last, "kernel", None) == "linear"
        )
        return cls.LINEAR if is_linear and are_columnwise(earlier) else cls.OTHER


def are_columnwise(steps: list[Any]) -> bool:
    """Whether these steps of a Pipeline only code, fill or scale columns."""
    return all(type(step).__module__.startswith(_COLUMNWISE_MODULES) for step in steps)
