"""Use a saved subset on a new file, part by part, so that the file may be larger than memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from evosel.files.formats import read_parts
from evosel.files.formats.delimited import Delimited
from evosel.files.formats.parquet import Parquet
from evosel.files.formulas import escape_formula, escape_formulas
from evosel.files.names import (
    columns_named,
    counted,
    find_columns,
    listed,
    near_names,
    numbered_names,
    unique_names,
)
from evosel.files.options import ReadOptions
from evosel.files.saved_columns import SavedColumn
from evosel.files.saved_reading import SavedReading
from evosel.files.source import Source, cells_as_text, errors_naming, errors_noting
from evosel.files.totals import Totals
from evosel.files.writers import TextStyle, is_delimited, write_frames, write_text


@dataclass(frozen=True)
class _Part:
    """Some rows of the file.

    Attributes:
        values: The saved columns, in their saved types.
        positions: Where the saved columns are in the file, by name, and then those to copy.
    """

    source: Source
    values: pd.DataFrame
    positions: dict[str, int]

    def cells(self, names: Sequence[str]) -> pd.DataFrame:
        """Those columns as the file has them."""
        cells = self.source.cells(range(len(self.values)), [self.positions[n] for n in names])
        cells.columns = list(names)
        return cells

    def copies(self, names: Sequence[str]) -> pd.DataFrame:
        """Those columns with the same type in every part, which only Parquet promises by itself."""
        cells = self.cells(names)
        if isinstance(self.source, Parquet):
            return cells
        text = {name: cells_as_text(column) for name, column in cells.items()}
        return pd.DataFrame(text, cells.index).replace("", np.nan)


class NewFile:
    """A file that has a saved subset's columns, in any order and among any others.

    Attributes:
        rows: How many rows have been read so far.
        notes: What was assumed in reading them, as sentences.
    """

    def __init__(
        self,
        path: Path,
        columns: Sequence[SavedColumn],
        label: str,
        saved: SavedReading,
        options: ReadOptions,
    ) -> None:
        """`label` is the label's name. `options.keep` names other columns to copy."""
        self.path, self.columns, self.label = path, columns, label
        self.rows = 0
        self.notes: list[str] = []
        self._saved = saved
        self._options = replace(
            options,
            header=options.header is not False,  # the saved names tell a header from data
            missing=[*saved.missing, *options.missing],
            letter_case=options.letter_case or saved.letter_case,
            number_repeats=options.number_repeats or saved.number_repeats,
        )

    def write_columns(self, path: Path) -> None:
        """Write the saved columns of every row, then any to copy, and the label if there is one."""
        parts = self._parts(with_label=True)
        first = next(parts)
        parts = chain([first], parts)
        if isinstance(first.source, Delimited) and is_delimited(path):
            style = TextStyle.of_copy(first.source, self._options, self.path, path)
            # Names by position would be lost without a header, since the positions change.
            style = replace(style, has_header=True)
            write_text((self._as_written(part) for part in parts), path, style)
        else:
            classes = None if self._saved.label_type == "measurement" else self.label
            frames = map(self._typed, parts)
            if is_delimited(path) and not isinstance(first.source, Parquet):
                frames = map(_with_numbers_as_typed, frames)
            write_frames(frames, path, classes)

    def write_predictions(self, predict: Callable[[pd.DataFrame], np.ndarray], path: Path) -> None:
        """Write any columns to copy, and a prediction for every row under the label's name."""

        def predicted(part: _Part) -> pd.DataFrame:
            labels = pd.DataFrame({self.label: predict(part.values)})
            names = self._names_to_copy(part.source)
            if self.label in names:
                raise ValueError(f"--keep names {self.label!r}, which the predictions replace")
            copies = part.copies(names) if names else labels[[]]
            if is_delimited(path):
                labels = escape_formulas(labels)
                if not isinstance(part.source, Delimited):
                    copies = escape_formulas(copies)
            return pd.concat([copies, labels], axis=1)

        frames = map(predicted, self._parts(with_label=False))
        if is_delimited(path):
            write_text(frames, path, TextStyle.plain(path))
        else:
            write_frames(frames, path, self.label)

    def _as_written(self, part: _Part) -> pd.DataFrame:
        cells = part.cells(list(part.positions))
        if self._options.header:
            cells.columns = [part.source.names[column] for column in part.positions.values()]
        return cells

    def _typed(self, part: _Part) -> pd.DataFrame:
        if isinstance(part.source, Parquet):
            return part.cells(list(part.positions))
        others = [name for name in part.positions if name not in part.values]
        if not others:
            return part.values
        copies = part.copies(others)
        if self.label in others and self._saved.label_type != "text":
            with errors_naming(self.path):
                numbers, _ = SavedColumn(self.label, "number").values(
                    copies[self.label], part.source, self._options, is_declared_text=False
                )
            dtype = "Int64" if self._saved.label_type == "integer" else "float64"
            copies[self.label] = pd.array(numbers, dtype=dtype)
        return pd.concat([part.values, copies], axis=1)

    def _parts(self, with_label: bool) -> Iterator[_Part]:
        wanted = [column.name for column in self.columns]
        positions: dict[str, int] = {}
        skipped_rows, totals, unfamiliar = 0, Totals(), list(self.columns)
        with errors_naming(self.path):
            for source in read_parts(self.path, self._options, wanted):
                with errors_noting(source.notes):
                    positions = positions or self._positions(source, with_label)
                    values = self._values(source, positions)
                skipped_rows += source.skipped_rows
                if values.empty:
                    continue
                self.rows += len(values)
                totals.add(values)
                unfamiliar = [c for c in unfamiliar if not c.has_familiar_value(values[c.name])]
                yield _Part(source, values, positions)
            if not self.rows:
                raise ValueError("it has no data rows")
        if skipped_rows:
            self.notes.append(f"Skipped {counted(skipped_rows, 'empty row')}.")
        if totals.are_in_last_row():
            self.notes.append(
                "The last row holds the columns' totals, and was used like any other."
            )
        if unfamiliar:
            names = listed([column.name for column in unfamiliar])
            self.notes.append(f"In {names}, every cell is a gap or a value that the subset lacks.")

    def _values(self, source: Source, positions: dict[str, int]) -> pd.DataFrame:
        as_text = {positions[column.name] for column in self.columns if column.is_read_as_text}
        frame = source.read([positions[column.name] for column in self.columns], as_text)
        declared = find_columns(self._options.text, self._names(source), "--text")
        values, notes = {}, list(source.notes)
        for column in self.columns:
            position = positions[column.name]
            is_declared_text = position in declared or column.name in self._saved.text
            array, its_notes = column.values(
                frame[position], source, self._options, is_declared_text
            )
            values[column.name] = pd.Series(array, dtype=array.dtype)
            notes += its_notes
        self.notes += [note for note in notes if note not in self.notes]
        return pd.DataFrame(values)

    def _positions(self, source: Source, with_label: bool) -> dict[str, int]:
        names = self._names(source)
        positions: dict[str, int] = {}
        absent = []
        for column in self.columns:
            found = columns_named(column.name, names)
            found = found or columns_named(escape_formula(column.name), names)
            if len(found) > 1:
                raise ValueError(
                    f"columns {found[0] + 1} and {found[1] + 1} are both named {column.name!r}"
                )
            if found and found[0] not in positions.values():
                positions[column.name] = found[0]
            else:
                absent.append(column.name)
        if absent:
            raise ValueError(self._lacks(absent, names, found_none=not positions))
        for name in self._names_to_copy(source):
            if names.index(name) not in positions.values():
                positions[name] = names.index(name)
        found = columns_named(self.label, names)
        if with_label and found and found[0] not in positions.values():
            positions[self.label] = found[0]
        return positions

    def _names_to_copy(self, source: Source) -> list[str]:
        names = self._names(source)
        return [names[at] for at in sorted(find_columns(self._options.keep, names, "--keep"))]

    def _names(self, source: Source) -> list[str]:
        """The columns' names. Those of a file without a header are what training called them."""
        if self._options.header and self._options.number_repeats:
            return unique_names(source.names, number_repeats=True)
        if self._options.header or self._saved.headerless_width is None:
            numbered = numbered_names(len(source.names))
            return [name.strip() or own for name, own in zip(source.names, numbered, strict=True)]
        names = numbered_names(self._saved.headerless_width)
        if len(source.names) == len(names) - 1:
            return [name for name in names if name != self.label]
        if len(source.names) != len(names):
            raise ValueError(
                f"it has {len(source.names)} columns; without a header it needs the "
                f"{len(names)} of the training file, or all of those but the label"
            )
        return names

    def _lacks(self, absent: list[str], names: list[str], found_none: bool) -> str:
        what = "column" if len(absent) == 1 else "columns"
        message = f"it lacks the {what} {listed(absent)}, which the subset needs."
        if not found_none:
            return message + near_names(absent[0], names)
        message += f" Its columns are {listed(names)}"
        if self._saved.headerless_width is not None and self._options.header:
            return f"{message}; if that is a row of data, give --no-header"
        return f"{message}; if the header is further down, give --skip-rows"


def _with_numbers_as_typed(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with 3.0 as "3", which is how a workbook, ARFF or LIBSVM showed it."""
    numbers = frame.select_dtypes("floating")
    return frame.assign(**{name: cells_as_text(column) for name, column in numbers.items()})
