"""Each fold's rows as the last step of the user's model gets them: coded, filled and scaled."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from evosel import Problem

if TYPE_CHECKING:
    from evosel_plugins.models.fitting import FoldModels

_MOST_CELLS = 2**26  # of all the folds' copies of the table


class ScaledFold(NamedTuple):
    """A fold's training rows and test rows, and the table's column that each column comes from."""

    train: np.ndarray
    test: np.ndarray
    sources: np.ndarray


def can_scale_ahead(models: FoldModels, problem: Problem) -> bool:
    """Whether the model's last step follows only scalers, on rows that no subset changes.

    A scaler treats each column on its own, so the whole table can then be scaled once a fold.
    """
    from evosel_plugins.models.fitting import SCALERS

    cells = len(models.folds) * problem.n_instances * problem.n_features
    scalers = models.steps[:-1]
    return (
        all(type(step) in SCALERS for step in scalers)
        and not problem.layout.selects_instances
        and cells <= _MOST_CELLS
        and _only_weights_last_step(models)
    )


def scaled_fold(models: FoldModels, fold: int, order: Any = None) -> ScaledFold:
    """The fold's numbers after the model's scalers.

    The checks of scikit-learn's `StandardScaler` take longer than a small search. So it is only
    called if the memory `order` of the model's table is given, to round just as the model does.
    """
    from sklearn import clone
    from sklearn.preprocessing import StandardScaler

    train, test, sources = models.numbers(fold)
    if order is not None:
        train = np.asarray(train, order=order)
    for step in models.steps[:-1]:
        if type(step) is StandardScaler and order is None:
            train, test = _standardised(step, train, test)
        else:
            scaler = clone(step).set_params(copy=True).set_output(transform="default").fit(train)
            train, test = scaler.transform(train), scaler.transform(test)
    return ScaledFold(train, test, sources)


def training_weights(models: FoldModels, fold: int) -> np.ndarray:
    """The `sample_weight` of the fold's training rows, or ones."""
    train = models.folds[fold].train
    return np.ones(len(train)) if models.weights is None else models.weights[train]


def is_number(value: Any, least: float) -> bool:
    """Whether a model's parameter is a plain number of at least that."""
    return isinstance(value, int | float | np.number) and bool(value >= least)


def _only_weights_last_step(models: FoldModels) -> bool:
    """Whether the fit parameters are at most a `sample_weight` for the last step alone."""
    if not models.fit_params:
        return True
    name = "sample_weight"
    if len(models.steps) > 1:
        name = f"{models.model.steps[-1][0]}__sample_weight"
    return list(models.fit_params) == [name] and models.weights is not None


def _standardised(
    scaler: Any, train: np.ndarray, test: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    means = train.mean(axis=0)
    centred = train - means
    spreads = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(train))
    is_constant = spreads <= len(train) * np.finfo(float).eps * np.abs(means)
    spreads[is_constant | (not scaler.with_std)] = 1
    if scaler.with_mean:
        train, test = centred, test - means
    return train / spreads, test / spreads
