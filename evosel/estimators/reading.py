"""Finds out how much of a table the user's model can read as it is.

No tag says what a Pipeline or a stranger's model can read. So the model is tried on a few rows,
with more and more of the table coded, until it fits.
"""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from evosel.data.frames import was_foreign
from evosel.data.table import as_table, take
from evosel.estimators.cloning import library_of, parts_of
from evosel.estimators.coding import ColumnCoder
from evosel.estimators.column_types import column_types
from evosel.estimators.training import Trainer
from evosel.estimators.validation_sets import change_validation_sets

_TRIAL_ROWS = 200


def choose_coder(
    model: Any,
    X: Any,
    y: Any,
    classes: np.ndarray | None,
    fit_params: Mapping[str, Any],
    *,
    features: np.ndarray | None = None,
    new_rows: Any = None,
    before_fit: Callable[[], None] = lambda: None,
) -> ColumnCoder | None:
    """The least coding that lets the model read the table, or None if it needs none.

    The arguments are those of `Trainer`. `new_rows` is another table that the model must read, and
    `before_fit` is called before each trial. A table of numbers without gaps needs no trial.
    """
    if sparse.issparse(X):
        return None
    positions = np.arange(X.shape[1]) if features is None else features
    kept = take(X, columns=features)
    others = [take(table, columns=features) for table in _other_tables(fit_params, new_rows)]
    gaps, gaps_elsewhere = np.asarray(pd.isna(kept)), _columns_with_gaps(others, len(positions))
    has_gaps = bool(gaps.any() or gaps_elsewhere.any())
    if _has_only_numbers(kept) and not has_gaps:
        return None

    settings = Trainer(model, X, y, classes, fit_params, features=features).settings
    categorical, free_text = (
        np.flatnonzero(np.isin(positions, list(declared))).tolist()
        for declared in (settings.categorical, settings.free_text)
    )
    coders = _coders_to_try(kept, categorical, free_text, has_gaps)
    has_lightgbm = any("lightgbm" in library_of(part) for part in parts_of(model))
    if has_lightgbm and was_foreign(X) and not _has_only_numbers(kept):
        # Text in a polars frame makes LightGBM abort the process. This coder gives it pandas.
        coders[0] = ColumnCoder(untouched=list(range(len(positions))))
    rows = _trial_rows(y, classes, gaps)
    trial_table = _hardened(X, positions, rows, gaps_elsewhere & ~gaps.any(axis=0))
    errors = []
    # A model may also refuse the trial because it has too few rows.
    for tried in [rows] if len(rows) == len(gaps) else [rows, np.arange(len(gaps))]:
        for coder in coders:
            before_fit()
            try:
                with warnings.catch_warnings(action="ignore"):
                    job = model, trial_table, y, classes, fit_params
                    Trainer(*job, coder=coder, coder_rows=tried, features=features).fit(tried)
            except Exception as error:
                errors.append(error)
            else:
                return coder
    as_it_is, coded = errors[-len(coders)], errors[-1]
    coded.add_note(
        "The model raised that with the table's text coded and its gaps filled. With the table as "
        f"it is, it raised {type(as_it_is).__name__}: {as_it_is}"
    )
    raise coded


def _coders_to_try(
    X: Any, categorical: list[int], free_text: list[int], has_gaps: bool
) -> list[ColumnCoder | None]:
    """From none to the most thorough. Each way to treat text is tried before and after filling.

    Text is never made a pandas category unasked: on a small table, LightGBM cannot split on one.
    """
    fills = [False, True] if has_gaps else [False]
    coders: list[ColumnCoder | None] = [None]
    if has_gaps:
        coders.append(ColumnCoder(code_text=False, untouched=free_text + categorical))
    if _has_only_numbers(X) and not categorical:
        return coders
    dtypes = X.dtypes if isinstance(X, pd.DataFrame) else []
    categories = [i for i, dtype in enumerate(dtypes) if isinstance(dtype, pd.CategoricalDtype)]
    for untouched in [free_text + categories, free_text] if categories else [free_text]:
        coders += [ColumnCoder(True, fill, categorical, untouched) for fill in fills]
    return coders


def _other_tables(fit_params: Mapping[str, Any], new_rows: Any) -> list[Any]:
    tables = [] if new_rows is None else [new_rows]

    def collect(X: Any, y: Any) -> tuple[Any, Any, None]:
        tables.append(as_table(X, "the validation set"))
        return X, y, None

    change_validation_sets(fit_params, collect)
    return tables


def _columns_with_gaps(tables: list[Any], n_columns: int) -> np.ndarray:
    found = np.zeros(n_columns, bool)
    for table in tables:
        if not sparse.issparse(table) and table.shape[1] == n_columns:
            found |= np.asarray(pd.isna(table)).any(axis=0)
    return found


def _has_only_numbers(X: Any) -> bool:
    if isinstance(X, pd.DataFrame):
        return all(dtype.kind in "biuf" for dtype in set(X.dtypes))
    return set(column_types(X)) <= {"number", "boolean"}


def _trial_rows(y: Any, classes: np.ndarray | None, gaps: np.ndarray) -> np.ndarray:
    """Evenly spaced rows, with some of each class, and a gap and a value of each column."""
    rows = [np.linspace(0, len(gaps) - 1, _TRIAL_ROWS).astype(int)]
    rows += [gaps.argmax(axis=0), gaps.argmin(axis=0)]
    if classes is not None:
        rows.append(np.flatnonzero(pd.Series(np.ravel(y)).groupby(np.ravel(y)).cumcount() < 5))
    return np.unique(np.concatenate(rows))


def _hardened(X: Any, positions: np.ndarray, rows: np.ndarray, need_a_gap: np.ndarray) -> Any:
    """The table, changed so that a model cannot pass the trial by luck.

    Text that looks like numbers, such as postal codes, gets a letter in front, or scikit-learn
    would read it as numbers. A column whose only gaps are in other tables gets one here too.
    """
    table, changed = (X if isinstance(X, pd.DataFrame) else pd.DataFrame(X)).copy(), False
    types = column_types(take(X, columns=positions))
    for position, column_type, needs_gap in zip(positions, types, need_a_gap, strict=True):
        if column_type != "text" and not needs_gap:
            continue
        column = new = table.iloc[:, position]
        if column_type == "text" and _looks_like_numbers(column.iloc[rows]):
            new = new.map(lambda text: f"t{text}", na_action="ignore")
        if needs_gap:
            new = new.mask(np.arange(len(new)) == rows[0])
        if new is not column:
            table.isetitem(position, new)
            changed = True
    if not changed:
        return X
    return table if isinstance(X, pd.DataFrame) else table.to_numpy()


def _looks_like_numbers(text: pd.Series) -> bool:
    known = text.dropna().astype(object)
    return bool(pd.to_numeric(known, errors="coerce").notna().all())
