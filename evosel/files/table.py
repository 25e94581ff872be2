"""From a file to features and labels."""

from __future__ import annotations

import difflib
import os
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evosel.files import parquet
from evosel.files.arff import open_arff
from evosel.files.columns import text_column
from evosel.files.dates import is_date_like
from evosel.files.delimited import Delimited, open_delimited
from evosel.files.features import read_features
from evosel.files.names import find_column, find_columns, unique_names
from evosel.files.numbers import GAPS, is_number_like
from evosel.files.options import ReadOptions
from evosel.files.source import OTHER_FORMATS, Source, format_of
from evosel.files.text import load_text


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
    """Read CSV, TSV or ARFF, plain or gzipped, or Parquet.

    `target` is the label's column, by name or by number from 1; by default the last one.
    `options` are the fields of `ReadOptions`. What a file leaves in doubt is a ValueError that
    names the place and the option that settles it.
    """
    known = [option.name for option in fields(ReadOptions)]
    for name in options.keys() - known:
        near = difflib.get_close_matches(name, known) or known
        raise ValueError(f"unknown reading option {name!r}; try {', '.join(near)}")
    settings, file = ReadOptions(**options), Path(path).expanduser()
    try:
        return _read(file, None if target is None else str(target), settings)
    except ValueError as error:
        raise ValueError(f"{file}: {' '.join(str(error).splitlines())}") from None


def _open(path: Path, options: ReadOptions) -> Source:
    kind = format_of(path)
    if kind in OTHER_FORMATS:
        raise ValueError(f".{kind} files are not read; save the table as CSV, Parquet or ARFF")
    if kind in parquet.EXTENSIONS:
        return parquet.Parquet(path)
    data = load_text(path, options.encoding)
    return open_arff(data, options) if kind == "arff" else open_delimited(data, options)


def _read(path: Path, target: str | None, options: ReadOptions) -> FileTable:
    source = _open(path, options)
    names = unique_names(source.names, options.number_repeats)
    keep = find_columns(options.keep, names, "--keep")
    ignore = find_columns(options.ignore, names, "--ignore")
    text = find_columns(options.text, names, "--text") | set(source.categorical)
    if both := keep & ignore:
        raise ValueError(f"--keep and --ignore both name {names[min(both)]!r}")
    used = [column for column in range(len(names)) if column not in ignore]
    if len(used) < 2:
        raise ValueError("it needs a label and at least one other column that is not ignored")
    label = used[-1] if target is None else find_column(target, names, "--target")
    if label in ignore:
        raise ValueError(f"--target and --ignore both name {names[label]!r}")
    used.remove(label)

    frame = source.read(text | {label})
    notes = []
    if target is None:
        notes.append(f"The label is the last column, {names[label]!r} (--target names another).")
    y = _labels(names[label], frame[label], label in text, source, options)
    if len(y) < len(frame):
        count, first = len(frame) - len(y), frame.index.difference(y.index)[0]
        rows = "1 row without a label" if count == 1 else f"{count:,} rows without a label, first"
        notes.append(f"Left out {rows} on {source.place(first)}.")

    features = {column: names[column] for column in used}
    X, remarks = read_features(frame, y.index, features, text, keep, source, options)
    if _ends_in_totals(X):
        notes.append(f"Left out {source.place(X.index[-1])}, which holds the columns' totals.")
        y = _labels(names[label], frame[label][y.index[:-1]], label in text, source, options)
        frame = frame.iloc[: X.index[-1]]
        X, remarks = read_features(frame, y.index, features, text, keep, source, options)
    if options.header is None and isinstance(source, Delimited) and _names_are_data(X, y):
        raise ValueError(
            f"the first line looks like data, not column names: {y.name!r} is also a label; "
            "give --no-header, or --header if these are the names"
        )
    positions = {name: column for column, name in enumerate(names)}
    return FileTable(X, y, notes + remarks, positions, path, options, source)


def _labels(
    name: str, cells: pd.Series, as_text: bool, source: Source, options: ReadOptions
) -> pd.Series:
    column = text_column(name, cells, source, options)
    if not as_text:
        column.drop(GAPS)
    if not column.cells:
        raise ValueError(f"column {name!r} holds no labels; name the label's column in --target")
    labelled = column.codes >= 0
    values = column.categories() if as_text else column.labels()
    return pd.Series(values[labelled], index=cells.index[labelled], name=name)


def _names_are_data(X: pd.DataFrame, y: pd.Series) -> bool:
    """Whether the label's name is a label, and most other names would fit their columns too."""
    numbered = {str(column) for column in range(X.shape[1] + 1)}  # as pandas names them
    if y.name not in set(map(str, y.unique())) or {*X.columns, y.name} == numbered:
        return False
    fits = [
        name in set(values)
        if values.dtype == object
        else is_number_like(name) or is_date_like(name)
        for name, values in X.iloc[:, :50].items()
    ]
    return 2 * sum(fits) >= len(fits)


def _ends_in_totals(X: pd.DataFrame) -> bool:
    numbers = X.select_dtypes("number").to_numpy()
    if len(numbers) < 6:
        return False
    totals, rest = numbers[-1], numbers[:-1]

    # A sparse or centred column can add up to its last value by chance; a total stands out.
    def stands_out(others: np.ndarray) -> np.ndarray:
        return np.abs(totals) > 3 * np.abs(np.nan_to_num(others)).max(axis=0)

    if not stands_out(rest[:1000]).any():  # spares a long table the sums
        return False
    is_total = np.isclose(np.nansum(rest, axis=0), totals, rtol=1e-4, atol=0)
    return 2 * is_total.sum() > np.isfinite(totals).sum() and stands_out(rest)[is_total].any()
