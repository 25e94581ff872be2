"""Frames of other libraries, such as polars: read as pandas frames, and handed back as they came.

Inside evosel a table is a pandas frame, a NumPy array or a sparse matrix. A frame of another
library is converted through narwhals, column by column, so pyarrow is not needed. The pandas frame
remembers its origin in `attrs`, which pandas carries over to every cut of it.
"""

from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

_ORIGIN = "evosel.origin"


@dataclass(frozen=True)
class _Origin:
    library: Any  # a narwhals Implementation
    dtypes: dict[str, Any]

    def __deepcopy__(self, memo: Any) -> _Origin:
        return self  # pandas copies `attrs` at every cut, which is slow for a wide frame


def is_foreign(values: Any) -> bool:
    """Whether this is a frame or a column of a library other than pandas."""
    if isinstance(values, np.ndarray | pd.DataFrame | pd.Series | list) or sparse.issparse(values):
        return False
    wrapped = nw.from_native(values, allow_series=True, pass_through=True)
    return isinstance(wrapped, nw.DataFrame | nw.LazyFrame | nw.Series)


def to_pandas(values: Any, name: str) -> pd.DataFrame | pd.Series:
    """A foreign frame or column in pandas, with its names, text, categories and gaps."""
    wrapped = nw.from_native(values, allow_series=True)
    if isinstance(wrapped, nw.LazyFrame):
        raise TypeError(f"{name} is a lazy frame; compute it first, as polars' .collect() does")
    if isinstance(wrapped, nw.Series):
        return pd.Series(_cells(wrapped), name=wrapped.name)
    frame = pd.DataFrame({column.name: _cells(column) for column in wrapped.iter_columns()})
    frame.attrs[_ORIGIN] = _Origin(wrapped.implementation, dict(wrapped.schema))
    return frame


def was_foreign(table: Any) -> bool:
    """Whether `as_given` would turn this table into a frame of another library."""
    return isinstance(table, pd.DataFrame) and _ORIGIN in table.attrs


def as_given(table: Any) -> Any:
    """A table from `as_table`, or a cut of one, as the kind of frame that the user gave.

    Call it on whatever goes to the user or to the user's model. Other tables pass unchanged.
    """
    if not was_foreign(table):
        return table
    origin = table.attrs[_ORIGIN]
    columns = {
        str(name): _foreign_column(column, origin.dtypes.get(name), origin.library).to_native()
        for name, column in table.items()
    }
    return nw.from_dict(columns, backend=origin.library).to_native()


def take_foreign(values: Any, rows: Any, columns: Any) -> Any:
    """Those rows and columns (masks, positions or None for all) of a foreign frame or column."""
    wrapped = nw.from_native(values, allow_series=True, eager_only=True)
    if columns is not None:
        wrapped = wrapped[:, np.arange(wrapped.shape[1])[columns].tolist()]
    if rows is not None:
        wrapped = wrapped[np.arange(len(wrapped))[rows]]
    return wrapped.to_native()


def _cells(column: nw.Series[Any]) -> Any:
    dtype = column.dtype
    if dtype.is_nested() or dtype in (nw.Int128, nw.UInt128):
        return pd.Series(column.to_list(), dtype=object)
    if column.null_count() and (dtype.is_integer() or dtype == nw.Boolean):
        filled = column.fill_null(0 if dtype.is_integer() else False).to_numpy()
        return pd.Series(pd.array(filled)).mask(column.is_null().to_numpy())
    if isinstance(dtype, nw.Enum):
        return pd.Categorical(column.to_numpy(), categories=dtype.categories)
    if dtype == nw.Categorical:
        return pd.Categorical(column.cast(nw.String).to_numpy())
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        instants = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
        return pd.DatetimeIndex(instants, tz="UTC").tz_convert(dtype.time_zone)
    return column.to_numpy()


def _foreign_column(column: pd.Series, dtype: Any, library: Any) -> nw.Series[Any]:
    """The column in that library, with its old dtype unless it has since been coded as numbers."""
    name = str(column.name)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        made = nw.new_series(name, column.to_numpy(), backend=library)
        return made.fill_nan(None) if column.hasnans else made
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        instants = nw.new_series(name, column.dt.tz_convert(None).to_numpy(), backend=library)
        return instants.dt.replace_time_zone("UTC").dt.convert_time_zone(str(column.dt.tz))
    if column.dtype.kind in "mM":
        cells = column.to_numpy(f"{column.dtype.kind}8[{getattr(dtype, 'time_unit', 'us')}]")
    else:
        cells = column.astype(object).where(column.notna(), None).tolist()
    made = nw.new_series(name, cells, backend=library)
    return made if dtype in (None, nw.Unknown, nw.Object) else made.cast(dtype)
