"""Unfitted copies of the user's model."""

import copy
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline


def steps_of(model: Any) -> list[Any]:
    """The steps of a Pipeline, nested ones included; any other model is its own only step."""
    if not isinstance(model, Pipeline):
        return [model]
    return [step for _, part in model.steps for step in steps_of(part)]


def parts_of(model: Any) -> list[Any]:
    """The model, and the value of every setting in it. That includes the models that it holds."""
    return [model, *model.get_params().values()]


def library_of(model: Any) -> set[str]:
    """The packages that define the model's class and its bases, such as "xgboost"."""
    return {base.__module__.partition(".")[0] for base in type(model).__mro__}


def unfitted_copy(model: Any) -> Any:
    """scikit-learn's `clone`, which also takes a CatBoost model that has a list as a setting."""
    if isinstance(model, Pipeline):
        pipeline = copy.copy(model)
        pipeline.steps = [(name, unfitted_copy(step)) for name, step in model.steps]
        return pipeline
    if "catboost" in library_of(model):
        # Its get_params returns copies, which `clone` takes for a constructor that changed them.
        return type(model)(**model.get_params())
    return clone(model, safe=False)


def seeded_clone(estimator: Any, seed: int) -> Any:
    """An unfitted copy of a model or a splitter, with `seed` for each unset `random_state` in it.

    It then leaves NumPy's global generator alone, and gives the same result each time.
    """
    if isinstance(estimator, type):
        raise TypeError(f"give an instance, {estimator.__name__}(), and not the class")
    if not (hasattr(estimator, "get_params") or hasattr(estimator, "get_n_splits")):
        raise TypeError(f"{estimator!r} is not a scikit-learn estimator: it has no get_params")
    seeded = unfitted_copy(estimator)
    parameters = seeded.get_params() if hasattr(seeded, "get_params") else {}
    for part in seeded, *parameters.values():
        shuffles = hasattr(part, "get_n_splits") and getattr(part, "shuffle", True)
        if shuffles and getattr(part, "random_state", 0) is None:
            part.random_state = seed % 2**32
    unset = [k for k, v in parameters.items() if k.split("__")[-1] == "random_state" and v is None]
    return seeded.set_params(**dict.fromkeys(unset, seed % 2**32)) if unset else seeded
