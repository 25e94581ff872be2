"""Methods from other libraries in a study: selectors, samplers, and pipelines of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from evosel import estimators
from evosel.data import as_table, column_names, take, take_parameters
from evosel.data.space import Space
from evosel.estimators.model import SubsetModel
from evosel.studies.trials.methods import Classifier, Kept, Method, Training

# The modules of scikit-learn's scalers and projections. Any other transformer may be there to
# read text or gaps.
_NUMERIC_TRANSFORMERS = ("sklearn.preprocessing._data", "sklearn.decomposition")


def is_outside_method(level: Any) -> bool:
    """Whether this is something to fit, and not a strategy or the name of one."""
    return hasattr(level, "fit") or hasattr(level, "fit_resample")


def final_estimator(method: Any) -> Any:
    """The model that a pipeline ends in, or None."""
    last = _steps_of(method)[-1]
    return last if hasattr(last, "predict") and not _is_selector(last) else None


@dataclass(frozen=True)
class Outside(Method):
    """A selector, a sampler or a pipeline, followed by the study's classifier.

    If its steps only keep some columns and rows, the classifier gets those cells of the table,
    just as after a search. If a step changes values or makes new rows, it gets their output.
    Steps that cannot read the table's text or gaps get codes for the text, and the gaps filled.
    """

    method: Any
    model: Classifier

    def __post_init__(self) -> None:
        for step in self._preparing_steps(self.method):
            if not _prepares_table(step):
                raise ValueError(f"{step!r} is not a selector, a sampler or a transformer")

    @property
    def classifier(self) -> Classifier:
        return self.model

    def fit(self, training: Training) -> tuple[Kept, Any]:
        steps = self._preparing_steps(estimators.seeded_clone(self.method, training.seed))
        usable = np.flatnonzero(training.table.usable_columns)
        X = take(training.X, columns=usable)
        only_keeps = all(_is_selector(step) or _is_sampler(step) for step in steps)
        space = None
        if _has_text_or_gaps(X) and _need_numbers(steps):
            space, X = Space.fit(X, None)
        output = _Output(X, training.y, usable, np.arange(len(training.y)))
        for step in steps:
            output = output.after(step)

        kept = output.kept_of(training.X)
        fit_params = training.cut(self.model.fit_params)
        if only_keeps and kept.instances is not None and kept.instances.sum() == kept.n_instances:
            cells = training.X, training.y, kept.features, kept.instances
            return kept, self.model.train(*cells, fit_params, training.seed)
        if fit_params and output.rows is not None:
            fit_params = take_parameters(fit_params, output.rows, len(training.y))
        model = self.model.train(output.X, output.y, None, None, fit_params, training.seed)
        transformers = [step for step in steps if not _is_sampler(step)]
        return kept, _AfterSteps(usable, [space, *transformers] if space else transformers, model)

    @staticmethod
    def _preparing_steps(method: Any) -> list[Any]:
        steps = _steps_of(method)
        return steps if final_estimator(method) is None else steps[:-1]


@dataclass(frozen=True)
class _Output:
    """The table after some steps, with the source of each column and row; None if they are new."""

    X: Any
    y: np.ndarray
    columns: np.ndarray | None
    rows: np.ndarray | None

    def after(self, step: Any) -> _Output:
        """Fit the step on this table, and return what it makes of it."""
        if _is_sampler(step):
            X, y = step.fit_resample(self.X, self.y)
            chosen = getattr(step, "sample_indices_", None)
            rows = None if chosen is None or self.rows is None else self.rows[chosen]
            return _Output(X, np.asarray(y), self.columns, rows)
        X = step.fit_transform(self.X, self.y)
        if X.shape[1] == 0:
            raise ValueError(f"{step!r} kept no column")
        chosen = _source_columns(step, self.X)
        columns = None if chosen is None or self.columns is None else self.columns[chosen]
        return _Output(X, self.y, columns, self.rows)

    def kept_of(self, X: Any) -> Kept:
        """What this holds of the training table `X`."""
        features, instances = (
            None if positions is None else np.isin(np.arange(size), positions)
            for positions, size in ((self.columns, X.shape[1]), (self.rows, X.shape[0]))
        )
        return Kept(features, instances, column_names(X), self.X.shape[1], self.X.shape[0])


class _AfterSteps:
    """A model that first passes its input through fitted transformers."""

    def __init__(self, columns: np.ndarray, steps: Sequence[Any], model: SubsetModel) -> None:
        self._columns, self._steps, self._model = columns, steps, model

    @property
    def classes_(self) -> np.ndarray:
        return self._model.classes_

    def __sklearn_tags__(self) -> Any:
        return self._model.__sklearn_tags__()

    def __getattr__(self, name: str) -> Any:
        if name not in ("predict", "predict_proba", "decision_function"):
            raise AttributeError(name)
        method = getattr(self._model, name)  # scorers look for the methods that the model has

        def on_transformed(X: Any) -> Any:
            X = take(as_table(X), columns=self._columns)
            for step in self._steps:
                X = step.transform(X)
            return method(X)

        on_transformed.__name__ = name
        return on_transformed


def _steps_of(method: Any) -> list[Any]:
    return [step for step in estimators.steps_of(method) if step not in (None, "passthrough")]


def _is_selector(step: Any) -> bool:
    return hasattr(step, "get_support")


def _is_sampler(step: Any) -> bool:
    return hasattr(step, "fit_resample")


def _prepares_table(step: Any) -> bool:
    return _is_selector(step) or _is_sampler(step) or hasattr(step, "fit_transform")


def _need_numbers(steps: list[Any]) -> bool:
    """Whether some step cannot read text, and the pipeline does not prepare the table itself."""
    transformers = [step for step in steps if not (_is_selector(step) or _is_sampler(step))]
    if any(not type(step).__module__.startswith(_NUMERIC_TRANSFORMERS) for step in transformers):
        return False
    tagged = [step for step in steps if hasattr(step, "__sklearn_tags__")]
    return not all(step.__sklearn_tags__().input_tags.string for step in tagged)


def _has_text_or_gaps(X: Any) -> bool:
    if sparse.issparse(X):
        return False
    frame = pd.DataFrame(X, copy=False)
    return any(dtype.kind not in "biuf" for dtype in frame.dtypes) or frame.isna().any(axis=None)


def _source_columns(step: Any, X: Any) -> np.ndarray | None:
    """The position in `X` of each column that a fitted step puts out; None if they are new."""
    if _is_selector(step):
        return np.flatnonzero(step.get_support())
    if not hasattr(step, "get_feature_names_out"):
        return None
    # These are the names that scikit-learn gives to columns that have none.
    names = getattr(step, "feature_names_in_", [f"x{n}" for n in range(X.shape[1])])
    positions = pd.Index(names).get_indexer(step.get_feature_names_out())
    return positions if (positions >= 0).all() else None
