"""The user's own table and labels: checked, and cut without changing their type."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from evosel.data.frames import is_foreign, take_foreign, to_pandas

# A pandas DataFrame, a 2-D NumPy array, or a SciPy sparse matrix or array.
Table = Any

_FEW_CLASSES = 10
_MANY_CLASSES = 20
# Neighbouring values of a measurement are about equally common; those of class codes are not.
_SMOOTH_CORRELATION = 0.6
_UNEVEN_RATIO = 10


def as_table(X: Any, name: str = "X") -> Table:
    """`X` as a non-empty pandas frame, NumPy array or sparse matrix, with the user's values.

    A frame of another library, such as polars, becomes a pandas one. `as_given` turns it back.
    """
    if is_foreign(X):
        X = to_pandas(X, name)
    if sparse.issparse(X):
        X = X if X.format in ("csr", "csc") or X.ndim != 2 else X.tocsr()
    elif not isinstance(X, pd.DataFrame):
        X = _as_array(X)
    if X.ndim != 2:
        raise ValueError(
            f"{name} must be a table of rows and columns, not {X.ndim}-D. "
            "Reshape your data: reshape(-1, 1) for one column, reshape(1, -1) for one row"
        )
    for size, what in zip(X.shape, ("sample(s)", "feature(s)"), strict=True):
        if size == 0:
            raise ValueError(
                f"{name} has 0 {what} (shape={X.shape}) while a minimum of 1 is required."
            )
    dtypes = set(X.dtypes) if isinstance(X, pd.DataFrame) else {X.dtype}
    if any(dtype.kind == "c" for dtype in dtypes):
        raise ValueError(f"Complex data not supported in {name}")
    return X


def as_column(values: Any, n_rows: int, name: str = "y") -> np.ndarray:
    """One value a row, with no gaps, as an array."""
    if values is None:
        raise ValueError(f"evosel requires {name} to be passed, but the target {name} is None")
    column = _as_array(values)
    if column.ndim == 2 and column.shape[1] == 1:
        column = column[:, 0]
    if column.ndim != 1:
        raise ValueError(f"{name} must hold one value a row, but its shape is {column.shape}")
    if len(column) != n_rows:
        raise ValueError(f"X has {n_rows} rows but {name} has {len(column)}")
    if (gaps := np.flatnonzero(pd.isna(column))).size:
        raise ValueError(f"{name} is missing (NaN) in {gaps.size} rows, first in row {gaps[0]}")
    if column.dtype.kind == "f" and np.isinf(column).any():
        raise ValueError(f"{name} holds an infinite value in row {np.isinf(column).argmax()}")
    return column


def as_target(y: Any, n_rows: int, name: str = "y") -> np.ndarray:
    """The target as an array with no gaps: one value a row, or a column for each of several."""
    if sparse.issparse(y):
        y = y.toarray()
    targets = None if y is None else _as_array(y)
    if targets is None or targets.ndim != 2 or targets.shape[1] < 2:
        return as_column(targets, n_rows, name)
    for number, target in enumerate(targets.T):
        as_column(target, n_rows, f"column {number} of {name}")
    return targets


def is_measurement(y: Any) -> bool:
    """A guess at whether a target holds quantities, which call for a regression, and not classes.

    Fractions are quantities, unless a few of them repeat as grades do. So are whole numbers that
    often stand alone, and more than ten whole numbers whose counts rise and fall smoothly.
    """
    codes, values = pd.factorize(_as_array(y), sort=True)
    sizes = np.bincount(codes[codes >= 0])
    if _is_continuous(values, sizes):
        return True
    if not _holds_numbers(values) or len(values) <= _FEW_CLASSES:
        return False
    if sizes.max() < _UNEVEN_RATIO * sizes.min():
        return False
    heights = np.log(sizes) - np.log(sizes).mean()
    return bool(heights[1:] @ heights[:-1] > _SMOOTH_CORRELATION * (heights @ heights))


def encode_classes(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each row's position among them."""
    labels, _ = pd.factorize(y, sort=True)
    _, first_rows, sizes = np.unique(labels, return_index=True, return_counts=True)
    classes = y[first_rows]
    if _is_continuous(classes, sizes):
        raise ValueError(
            f"Unknown label type: y is continuous ({len(classes)} distinct numbers in {len(y)} "
            "rows), and this search needs classes. To select for regression, give a regressor as "
            "`estimator`; if the numbers do name classes, make them text"
        )
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {classes[0]}: selection needs at least two")
    return classes, labels.astype(np.int64)


def take(X: Table, rows: np.ndarray | None = None, columns: np.ndarray | None = None) -> Table:
    """Those rows and columns (masks or positions) of a table or a column, in its own type."""
    if is_foreign(X):
        return take_foreign(X, rows, columns)
    if not hasattr(X, "shape"):
        X = _as_array(X)
    is_pandas = isinstance(X, pd.DataFrame | pd.Series)
    if rows is not None:
        X = X.iloc[rows] if is_pandas else X[rows]
    if columns is not None:
        X = X.iloc[:, columns] if is_pandas else X[:, columns]
    return X


def take_parameters(parameters: dict[str, Any], rows: np.ndarray, n_rows: int) -> dict[str, Any]:
    """Fit parameters for those rows: any with one value a row, such as weights, is cut."""
    cut = dict(parameters)
    for name, value in parameters.items():
        shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
        if shape[:1] == (n_rows,):
            cut[name] = take(value, rows)
        elif shape and name.endswith("sample_weight"):
            raise ValueError(f"X has {n_rows} rows but {name} has {shape[0]}")
    return cut


def column_names(X: Table) -> list[Any]:
    """A DataFrame's column names; positions for any other table."""
    return X.columns.tolist() if isinstance(X, pd.DataFrame) else list(range(X.shape[1]))


def column_values(X: Table, column: int) -> np.ndarray:
    """The column at that position, as an array."""
    if sparse.issparse(X):
        return X[:, [column]].toarray()[:, 0]
    return X.iloc[:, column].to_numpy() if isinstance(X, pd.DataFrame) else X[:, column]


def match_columns(X: Table, names: list[Any], what: str) -> Table:
    """`X` with its columns in the order of the training table's `names`; others are refused."""
    given = column_names(X)
    if isinstance(X, pd.DataFrame) and given != names and len(given) == len(names):
        position_of = {str(name): position for position, name in enumerate(given)}
        order = [position_of.get(str(name), -1) for name in names]
        if sorted(order) == list(range(len(names))):
            return X.iloc[:, order]
    check_same_columns(X, names, what)
    return X


def check_same_columns(X: Table, names: list[Any], what: str) -> None:
    """Refuse a table whose columns are not the training table's `names`, in their order.

    Names of any type count. If either table has no names, the columns go by position.
    """
    if X.shape[1] != len(names):
        raise ValueError(f"{what} has {X.shape[1]} columns, but training had {len(names)}")
    given = column_names(X)
    if not isinstance(X, pd.DataFrame) or given == names:
        return
    # Positions stand in for an array's names, but 0, 1, 2 in another order are real names.
    if names == list(range(len(names))) and set(map(str, given)) != set(map(str, names)):
        return
    for new, known in zip(given, names, strict=True):
        if str(new) != str(known) and new != known:  # NaN is a name too
            raise ValueError(f"{what} has the column {new!r} where training had {known!r}")


def _as_array(values: Any) -> np.ndarray:
    if is_foreign(values):
        values = to_pandas(values, "y")
    if np.ma.is_masked(values):  # np.asarray would uncover what lies under the mask
        return values.astype(float if values.dtype.kind in "iuf" else object).filled(np.nan)
    array = np.asarray(values)
    # NumPy would turn the numbers of a mixed list into text.
    if array.dtype.kind == "U" and not isinstance(values, np.ndarray):
        return np.asarray(values, dtype=object)
    return array


def _holds_numbers(values: np.ndarray) -> bool:
    return pd.api.types.infer_dtype(values) in ("floating", "integer", "mixed-integer-float")


def _is_continuous(classes: np.ndarray, sizes: np.ndarray) -> bool:
    """Whether these distinct values, each with so many rows, cannot be meant as classes."""
    if not _holds_numbers(classes):
        return False
    if len(classes) <= _FEW_CLASSES and sizes.min() > 1:
        return False  # a few grades or doses, such as 0.5 and 1.5
    # Whole numbers that often stand alone are measurements too, such as prices or ages.
    mostly_alone = len(classes) > _MANY_CLASSES and 3 * np.sum(sizes == 1) > len(classes)
    return bool(mostly_alone or np.any(classes.astype(float) % 1))
