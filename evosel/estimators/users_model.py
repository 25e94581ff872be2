"""The user's own model, trained on the kept cells for use on new rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from evosel.data.frames import as_given, was_foreign
from evosel.estimators.cloning import parts_of, seeded_clone
from evosel.estimators.reading import choose_coder
from evosel.estimators.training import Trainer, split_fit_params

_KEEP_MORE_ROWS = (
    "keep more with min_per_class, or choose the `auto` strategy, which asks the model"
)


class UsersModel:
    """Predicts from the kept columns, which it codes and fills where the model needs that.

    Attributes:
        model: the fitted model.
        coder: the fitted `ColumnCoder` that comes before it, or None.
    """

    def __init__(
        self,
        estimator: Any,
        X: Any,
        y: Any,
        classes: np.ndarray | None,
        features: np.ndarray,
        rows: np.ndarray,
        fit_params: Mapping[str, Any],
        seed: int,
    ) -> None:
        job = seeded_clone(estimator, seed), X, y, classes, split_fit_params(fit_params)[0]
        _check_enough_neighbors(job[0], len(rows))
        trainer = Trainer(*job, coder=choose_coder(*job, features=features), features=features)
        try:
            trained = trainer.fit(rows)
        except Exception as error:
            if len(rows) < X.shape[0]:
                error.add_note(f"The model got {len(rows)} rows. If too few, {_KEEP_MORE_ROWS}.")
            raise
        self.model, self.coder, self._predictor = trained.model, trainer.coder, trained.predictor
        self._fills = _usual_values(trainer.table)
        self._takes_foreign_frames = was_foreign(trainer.table)
        self._has_one_target = np.ndim(y) == 1

    def predict(self, X: Any) -> np.ndarray:
        predicted = np.asarray(self._call("predict", X))
        return predicted.ravel() if self._has_one_target else predicted  # CatBoost's are a column

    def predict_proba(self, X: Any) -> Any:
        return self._call("predict_proba", X)

    def decision_function(self, X: Any) -> np.ndarray:
        if not hasattr(self._predictor, "decision_function"):
            raise ValueError(
                "a class has no kept row, so it has no decision value; set min_per_class=1"
            )
        return self._call("decision_function", X)

    def _call(self, method: str, X: Any) -> Any:
        X = X if self.coder is None else self.coder.transform(X)
        try:
            return self._ask(method, X)
        except Exception:
            if sparse.issparse(X) or not np.asarray(pd.isna(X)).any():
                raise
        # The training rows had no such gaps, so only now does it show that the model refuses them.
        return self._ask(method, _filled(X, self._fills))

    def _ask(self, method: str, X: Any) -> Any:
        return getattr(self._predictor, method)(as_given(X) if self._takes_foreign_frames else X)


def _check_enough_neighbors(model: Any, n_rows: int) -> None:
    """scikit-learn would fit on too few rows, and fail only when it predicts."""
    for part in parts_of(model):
        is_neighbors = isinstance(part, KNeighborsClassifier | KNeighborsRegressor)
        if is_neighbors and (part.n_neighbors or 0) > n_rows:
            raise ValueError(
                f"the model needs {part.n_neighbors} neighbours, but only {n_rows} rows were kept; "
                + _KEEP_MORE_ROWS
            )


def _usual_values(X: Any) -> list[Any]:
    """Each column's median, or its commonest value if it does not hold plain numbers."""
    if sparse.issparse(X):
        return []
    table = pd.DataFrame(X).infer_objects().set_axis(range(X.shape[1]), axis=1)
    numbers = table.select_dtypes("number", exclude="timedelta")
    usual = numbers.median().to_dict()
    for position in table.columns.difference(numbers.columns):
        counts = table[position].value_counts()
        usual[position] = counts.index[0] if len(counts) else None
    return [usual[position] for position in table.columns]


def _filled(X: Any, fills: list[Any]) -> Any:
    table = (X if isinstance(X, pd.DataFrame) else pd.DataFrame(X)).copy()
    for position in np.flatnonzero(table.isna().any()).tolist():
        column, fill = table.iloc[:, position], fills[position]
        column = column.astype(float if isinstance(fill, float) else object)
        table.isetitem(position, column.where(column.notna(), fill))
    return table if isinstance(X, pd.DataFrame) else table.to_numpy()
