"""From a file to features and labels."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evosel.files.columns import TextColumn
from evosel.files.dates import is_date_like
from evosel.files.features import Roles, read_features
from evosel.files.formats import read_parts
from evosel.files.formats.delimited import Delimited
from evosel.files.names import find_column, find_columns, listed, unique_names
from evosel.files.numbers import is_number_like
from evosel.files.options import ReadOptions
from evosel.files.source import Source, errors_naming, errors_noting
from evosel.files.totals import Totals

_NAMES_JUDGED = 50


@dataclass(frozen=True)
class FileTable:
    """A file's features and labels.

    Attributes:
        X: Numbers as float64, dates as datetimes, the rest as text, and gaps as NaN.
            Its index is the zero-based data row number.
        y: The labels, with the same index.
        notes: What was assumed, set aside or left out, as sentences.
        positions: Each column's zero-based position in the file, by name.
    """

    X: pd.DataFrame
    y: pd.Series
    notes: list[str]
    positions: dict[str, int] = field(repr=False)
    path: Path
    options: ReadOptions = field(repr=False)
    source: Source = field(repr=False)


def read_table(
    path: str | os.PathLike[str], target: str | int | None = None, **options: Any
) -> FileTable:
    """Read a labelled table from CSV, TSV, Excel, Parquet, ARFF, KEEL's `.dat` or LIBSVM.

    Args:
        path: The file. Text formats may be gzipped.
        target: The label's column, by name or by number from 1. By default it is the one that the
            file declares, or else the last.
        **options: The fields of `ReadOptions`, such as `skip_rows=2`.

    Raises:
        ValueError: If the file leaves something in doubt. The message names the place, and the
            option that settles it.
    """
    settings, file = ReadOptions.from_keywords(options), Path(path).expanduser()
    with errors_naming(file):
        return _read(file, None if target is None else str(target), settings)


def _read(path: Path, target: str | None, options: ReadOptions) -> FileTable:
    sources = list(read_parts(path, options))
    if not sources:
        raise ValueError("it has no data rows")
    [source] = sources
    with errors_noting(source.notes):
        return _table_of(source, path, target, options)


def _table_of(source: Source, path: Path, target: str | None, options: ReadOptions) -> FileTable:
    roles, notes = _roles(source, target, options)
    frame = source.read(sorted([*roles.features, roles.label]), {*roles.text, roles.label})
    if frame.empty:
        raise ValueError("it has no data rows")

    y, label_notes = _labels(frame, roles, source, options)
    X, feature_notes = read_features(frame, y.index, roles, source, options)
    totals = Totals()
    totals.add(X)
    if totals.are_in_last_row():
        notes.append(f"Left out {source.place(X.index[-1])}, which holds the columns' totals.")
        frame = frame.iloc[: X.index[-1]]
        y, label_notes = _labels(frame, roles, source, options)
        X, feature_notes = read_features(frame, y.index, roles, source, options)
    if options.header is None and isinstance(source, Delimited) and _names_are_data(X, y):
        raise ValueError(
            f"the first line looks like data, not column names: {y.name!r} is also a label; "
            "give --no-header, or --header if these are the names"
        )
    positions = {name: column for column, name in enumerate(roles.names)}
    notes = source.notes + notes + label_notes + feature_notes
    return FileTable(X, y, notes, positions, path, options, source)


def _roles(source: Source, target: str | None, options: ReadOptions) -> tuple[Roles, list[str]]:
    """What the file and the options say that each column is for, and notes on the defaults."""
    names = unique_names(source.names, options.number_repeats)
    keep = find_columns(options.keep, names, "--keep")
    ignore = find_columns(options.ignore, names, "--ignore")
    text = find_columns(options.text, names, "--text") | set(source.categorical)
    if both := keep & ignore:
        raise ValueError(f"--keep and --ignore both name {names[min(both)]!r}")
    used = [column for column in range(len(names)) if column not in ignore]
    if len(used) < 2:
        raise ValueError("it needs a label and at least one other column that is not ignored")

    notes = []
    if target is not None:
        label = find_column(target, names, "--target")
        if label in ignore:
            raise ValueError(f"--target and --ignore both name {names[label]!r}")
    elif source.label is not None and source.label not in ignore:
        label = source.label
    else:
        label = used[-1]
        notes.append(f"The label is the last column, {names[label]!r} (--target names another).")
    used.remove(label)
    if unused := [column for column in used if column in source.unused and column not in keep]:
        unused_names = listed([names[column] for column in unused])
        notes.append(f"Set aside {unused_names}: not among the @inputs (--keep overrides this).")
        used = [column for column in used if column not in unused]
    return Roles(names, label, used, text, keep), notes


def _labels(
    frame: pd.DataFrame, roles: Roles, source: Source, options: ReadOptions
) -> tuple[pd.Series, list[str]]:
    """The labels of the rows that have one, and notes on reading them."""
    name = roles.names[roles.label]
    column = TextColumn(name, frame[roles.label], source, options)
    try:
        values = column.categories() if roles.label in roles.text else column.labels()
    except ValueError as error:
        raise ValueError(f"{error} (it is read as the label; --target names another)") from None
    is_labelled = ~pd.isna(values)
    if not is_labelled.any():
        raise ValueError(f"column {name!r} holds no labels; name the label's column in --target")
    values = values[is_labelled]
    if values.dtype.kind == "f" and (np.abs(values) < 2**53).all() and not (values % 1).any():
        values = values.astype(np.int64)
    notes = column.notes
    if count := int((~is_labelled).sum()):
        rows = "1 row without a label" if count == 1 else f"{count:,} rows without a label, first"
        notes.append(f"Left out {rows} on {source.place(int(is_labelled.argmin()))}.")
    return pd.Series(values, index=frame.index[is_labelled], name=name), notes


def _names_are_data(X: pd.DataFrame, y: pd.Series) -> bool:
    """Whether the label's name is a label, and most other names would fit their columns too."""
    numbered = {str(column) for column in range(X.shape[1] + 1)}  # as pandas names them
    if y.name not in set(map(str, y.unique())) or {*X.columns, y.name} == numbered:
        return False

    def fits(name: str, values: pd.Series) -> bool:
        if values.dtype == object:
            return name in set(values)
        return is_number_like(name) or is_date_like(name)

    judged = X.iloc[:, :_NAMES_JUDGED]
    return 2 * sum(fits(name, values) for name, values in judged.items()) >= judged.shape[1]
