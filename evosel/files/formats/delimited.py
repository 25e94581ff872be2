"""The rows of CSV and its relatives.

pandas parses the values. It forgets line numbers and spelling, and pads short rows, so the
standard library's reader goes over the same bytes when one of those matters.
"""

from __future__ import annotations

import csv
import io
import warnings
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np
import pandas as pd

from evosel.files.names import counted, shorten
from evosel.files.numbers import GAPS
from evosel.files.source import Source
from evosel.files.text import lines_of

# Above this many columns, pandas' reading in chunks costs several times what it saves.
_WIDE = 1000


@dataclass(kw_only=True)
class Delimited(Source):
    """Records of separated cells. A record is a line, unless a quoted cell has line ends in it.

    Attributes:
        data: The records in UTF-8, without the header.
        first_line: The line of the file on which `data` begins.
        missing: The user's own marks for a gap.
        has_byte_order_mark: Whether the file began with one.
        keeps_empty_rows: Whether a record whose cells are all empty counts as a row.
        regular_rows: How many records there are, once `read` has found that each is a whole row.
    """

    data: bytes = field(repr=False)
    first_line: int
    separator: str
    missing: Sequence[str] = ()
    has_header: bool = True
    has_byte_order_mark: bool = False
    keeps_empty_rows: bool = False
    regular_rows: int | None = field(default=None, init=False)

    def read(self, columns: Sequence[int], as_text: Collection[int]) -> pd.DataFrame:
        if not self.data:
            return pd.DataFrame(columns=columns)
        last = len(self.names) - 1
        try:
            frame = self._parse(sorted({*columns, last}), as_text)
        except pd.errors.ParserError as error:
            if not self._checked_rows():
                return pd.DataFrame(columns=columns)
            if "EOF inside string" in str(error):
                raise ValueError(f"a quote on line {self.last_line()} is never closed") from None
            raise
        # Cells lose their spelling as gaps, and where chunks of a column disagree on its type.
        respelt = [
            column
            for column, dtype in frame.dtypes.items()
            if pd.api.types.is_object_dtype(dtype)
            and pd.api.types.infer_dtype(frame[column], skipna=column not in as_text)
            not in ("string", "boolean")
        ]
        if respelt:
            frame[respelt] = self._parse(respelt, respelt, find_gaps=False)
        if self._is_surely_regular(frame):
            self.regular_rows = len(frame)
        else:
            frame = frame.take(self._checked_rows()).reset_index(drop=True)
        return frame[list(columns)]

    def cells(self, rows: Sequence[int], columns: Sequence[int]) -> pd.DataFrame:
        if len(rows) == self.regular_rows:  # pandas is faster, but cannot leave rows out
            return self._parse(columns, columns, find_gaps=False)[list(columns)]
        wanted = set(rows)
        kept = [
            [cells[column] for column in columns]
            for row, (_, cells) in enumerate(self.rows())
            if row in wanted
        ]
        return pd.DataFrame(kept, columns=columns, dtype=object)

    def places(self, rows: Sequence[int]) -> list[str]:
        lines = [line for line, _ in islice(self.rows(), max(rows, default=0) + 1)]
        return [f"line {lines[row]}" for row in rows]

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """The line number and the cells of each record that counts as a row."""
        return ((line, cells) for line, cells in self._records() if self._is_row(cells))

    def last_line(self) -> int:
        """The line on which the last record begins."""
        [(line, _)] = deque(self._records(), maxlen=1)
        return line

    def from_line(self, line: int) -> Delimited:
        """These records, less those above `line`."""
        above = islice(lines_of([self.data]), line - self.first_line)
        start = sum(len(text.encode()) for text in above)
        return replace(self, data=self.data[start:], first_line=line)

    def _parse(
        self, columns: Sequence[int], as_text: Collection[int], find_gaps: bool = True
    ) -> pd.DataFrame:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            return pd.read_csv(
                io.BytesIO(self.data),
                delimiter=self.separator,
                skipinitialspace=b" " in self.data,  # pandas is faster if it need not look
                header=None,
                names=range(len(self.names)),
                usecols=columns,
                index_col=False,
                dtype=dict.fromkeys(as_text, object),
                na_filter=find_gaps,
                decimal=self.decimal,
                na_values=[*GAPS, *self.missing],
                keep_default_na=False,
                skip_blank_lines=False,
                low_memory=len(self.names) < _WIDE,
            )

    def _is_surely_regular(self, frame: pd.DataFrame) -> bool:
        """A quick test that no record is short, long or empty, given some of the parsed columns."""
        last = len(self.names) - 1
        if _count(self.data, self.separator) != len(frame) * last:
            return False
        lacks_last = (frame[last].isna() | frame[last].eq("")).to_numpy()
        if not lacks_last.any():  # no record is short, so the separators leave none long
            return True
        doubtful = frame[lacks_last]
        if b'"' in self.data or (doubtful.isna() | doubtful.eq("")).all(axis="columns").any():
            return False
        lines = self.data.splitlines()  # without quotes, each is a record
        separator = self.separator.encode()
        return all(lines[row].count(separator) == last for row in np.flatnonzero(lacks_last))

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(lines_of([self.data]), delimiter=self.separator, skipinitialspace=True)
        line = self.first_line
        try:
            for cells in reader:
                yield line, cells or [""]
                line = self.first_line + reader.line_num
        except csv.Error as error:
            raise ValueError(f"a quote on line {line} is never closed ({error})") from None

    def _is_row(self, cells: list[str]) -> bool:
        return _any_filled(cells) or (self.keeps_empty_rows and len(cells) >= len(self.names))

    def _checked_rows(self) -> list[int]:
        """The positions of the records that are rows. Each must have a cell for every column."""
        width = len(self.names)
        rows: list[int] = []
        self.skipped_rows = 0
        for record, (line, cells) in enumerate(self._records()):
            if not self._is_row(cells):
                if len(cells) >= width:
                    self.skipped_rows += 1
                continue
            if len(cells) < width or _any_filled(cells[width:]):
                advice = "mend its separators and quotes, or delete it"
                if not rows:
                    advice = (
                        "if a title stands above the header, count its lines in --skip-rows; "
                        f"if the separator is not {self.separator!r}, give --separator"
                    )
                raise ValueError(
                    f"line {line} has {counted(len(cells), 'cell')}, but the table has "
                    f"{counted(width, 'column')} ({shorten(', '.join(self.names))}); {advice}"
                )
            rows.append(record)
        return rows


def _count(data: bytes, character: str) -> int:
    """As `bytes.count`, which is several times slower on a frequent character."""
    codes = np.frombuffer(data, np.uint8)
    blocks = np.array_split(codes, len(codes) // 2**18 + 1)
    return sum(int(np.count_nonzero(block == ord(character))) for block in blocks)


def _any_filled(cells: Sequence[str]) -> bool:
    return any(map(str.strip, cells))
