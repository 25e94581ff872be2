"""Models trained on a subset, and the scikit-learn estimators."""

import importlib
from typing import TYPE_CHECKING, Any

# Imported on first use, so that predicting from a saved subset does not wait for scikit-learn.
_MODULES = {
    "ColumnCoder": "coding",
    "NoColumnLeft": "model_cut",
    "TrainedModel": "training",
    "Trainer": "training",
    "choose_coder": "reading",
    "seeded_clone": "cloning",
    "split_fit_params": "training",
    "steps_of": "cloning",
}
__all__ = [
    "ColumnCoder",
    "NoColumnLeft",
    "TrainedModel",
    "Trainer",
    "choose_coder",
    "seeded_clone",
    "split_fit_params",
    "steps_of",
]

if TYPE_CHECKING:
    from evosel.estimators.cloning import seeded_clone, steps_of
    from evosel.estimators.coding import ColumnCoder
    from evosel.estimators.model_cut import NoColumnLeft
    from evosel.estimators.reading import choose_coder
    from evosel.estimators.training import TrainedModel, Trainer, split_fit_params


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
