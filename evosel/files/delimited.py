"""CSV and its relatives.

pandas parses the values. It forgets line numbers and spelling, and pads short rows, so the
standard library's reader goes over the same bytes when one of those matters.
"""

from __future__ import annotations

import codecs
import csv
import io
import re
import warnings
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from evosel.files.names import looks_like_data, shorten
from evosel.files.numbers import GAPS, decimal_mark
from evosel.files.options import ReadOptions

_SNIFFED_BYTES = 1 << 15
# Above this, pandas' reading in chunks costs several times what it saves.
_WIDE = 1000


@dataclass
class Delimited:
    """Rows of separated cells, in UTF-8, the first of them on line `first_line` of a file."""

    data: bytes = field(repr=False)
    first_line: int
    dialect: dict[str, Any]
    names: list[str]
    missing: Sequence[str] = ()
    decimal: str = "."
    categorical: Collection[int] = ()
    start: int = 0
    """Where in `data` the rows begin."""
    has_header: bool = True
    has_mark: bool = False
    """Whether the file began with a byte-order mark."""

    def read(self, as_text: Collection[int]) -> pd.DataFrame:
        width = len(self.names)
        try:
            frame = self._parse(range(width), as_text)
        except pd.errors.ParserError as error:
            self._filled_rows()
            if "EOF inside string" in str(error):
                line = max(line for line, _ in self._records())
                raise ValueError(f"a quote on line {line} is never closed") from None
            raise
        # Cells lose their spelling as gaps, and where chunks of a column disagree on its type.
        respelt = [
            column
            for column, dtype in enumerate(frame.dtypes)
            if pd.api.types.is_object_dtype(dtype)
            and pd.api.types.infer_dtype(frame[column], skipna=column not in as_text)
            not in ("string", "boolean")
        ]
        if respelt:
            frame[respelt] = self._parse(respelt, respelt, na_filter=False)
        last = frame[width - 1]
        separators = _count(self.data, self.start, self.dialect["delimiter"])
        if separators != len(frame) * (width - 1) or last.isna().any() or last.eq("").any():
            frame = frame.take(self._filled_rows()).reset_index(drop=True)
        return frame

    def cells(self, rows: Sequence[int], columns: Sequence[int]) -> pd.DataFrame:
        wanted = set(rows)
        kept = [
            [cells[column] for column in columns]
            for row, (_, cells) in enumerate(self._data_rows())
            if row in wanted
        ]
        return pd.DataFrame(kept, columns=columns, dtype=object)

    def place(self, row: int) -> str:
        line, _ = next(islice(self._data_rows(), row, None))
        return f"line {line}"

    def _parse(
        self, columns: Sequence[int], as_text: Collection[int], na_filter: bool = True
    ) -> pd.DataFrame:
        has_spaces = self.data.find(b" ", self.start) >= 0  # pandas is faster if it need not look
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            return pd.read_csv(
                _stream(self.data, self.start),
                header=None,
                names=range(len(self.names)),
                usecols=columns,
                index_col=False,
                dtype=dict.fromkeys(as_text, object),
                na_filter=na_filter,
                decimal=self.decimal,
                na_values=[*GAPS, *self.missing],
                keep_default_na=False,
                skip_blank_lines=False,
                low_memory=len(self.names) < _WIDE,
                **self.dialect | {"skipinitialspace": has_spaces},
            )

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """Each record's first line number and its cells."""
        reader = csv.reader(_lines(self.data, self.start), **self.dialect)
        line = self.first_line
        try:
            for cells in reader:
                yield line, cells
                line = self.first_line + reader.line_num
        except csv.Error as error:
            raise ValueError(f"a quote on line {line} is never closed ({error})") from None

    def _data_rows(self) -> Iterator[tuple[int, list[str]]]:
        return ((line, cells) for line, cells in self._records() if _filled(cells))

    def _filled_rows(self) -> list[int]:
        """Which records are not wholly empty. Each of them must have a cell for every column."""
        width = len(self.names)
        filled: list[int] = []
        for record, (line, cells) in enumerate(self._records()):
            if not _filled(cells):
                continue
            if len(cells) < width or _filled(cells[width:]):
                advice = "mend its separators and quotes, or delete it"
                if not filled:
                    advice = (
                        "if a title stands above the header, count its lines in --skip-rows; "
                        f"if the separator is not {self.dialect['delimiter']!r}, give --separator"
                    )
                raise ValueError(
                    f"line {line} has {len(cells)} cells, but the table has {width} columns "
                    f"({shorten(', '.join(self.names))}); {advice}"
                )
            filled.append(record)
        if not filled:
            raise ValueError("it has no data rows")
        return filled


def open_delimited(data: bytes, options: ReadOptions) -> Delimited:
    """Find the separator, the names and the decimal mark of a file."""
    has_mark = data.startswith(codecs.BOM_UTF8)
    data = data.removeprefix(codecs.BOM_UTF8)
    data = data[_line_start(data, options.skip_rows) :]
    first_line, separator = options.skip_rows + 1, options.separator
    if told := re.match(rb'"?sep=([,;\t|])"?[\r\n]', data):  # Excel's own hint
        data, first_line = data[_line_start(data, 1) :], first_line + 1
        separator = separator or told[1].decode()
    if b"\0" in data[:4]:
        raise ValueError("line 1 is not plain text; name its encoding, as in --encoding utf-16-le")
    if not re.search(rb"[^\s,;|]", data):
        raise ValueError("it is empty" + (" below --skip-rows" if options.skip_rows else ""))
    separator = separator or _sniff(data, first_line)
    dialect = {"delimiter": separator, "skipinitialspace": True}
    source = Delimited(data, first_line, dialect, [], options.missing, has_mark=has_mark)
    if options.header is False:
        width = max(len(_trimmed(cells)) for _, cells in islice(source._data_rows(), 10))
        source.names, source.has_header = [f"column{i + 1}" for i in range(width)], False
    else:
        _take_header(source, options)
    if len(source.names) < 2:
        raise ValueError(
            f"line {first_line} has one cell, {shorten(source.names[0])!r}; if it is a title, "
            "count the lines above the header in --skip-rows; else give --separator"
        )
    source.decimal = options.decimal or decimal_mark(source.data, separator)
    return source


def _take_header(source: Delimited, options: ReadOptions) -> None:
    """Move the first filled record from the source's data to its names."""
    rows = list(islice(source._data_rows(), 3))
    if len(rows) < 2:
        raise ValueError("it has no data rows")
    (line, header), (data_line, _) = rows[:2]
    source.names = _trimmed(header)
    if options.header is None and looks_like_data(source.names):
        raise ValueError(
            f"line {line} looks like data, not column names ({shorten(', '.join(header))}); "
            "give --no-header, or --header if these are the names"
        )
    # R writes no name over its row names, which are distinct and have no fraction.
    firsts = {cells[0] for _, cells in rows[1:] if len(_trimmed(cells)) == len(header) + 1}
    if len(header) > 1 and len(firsts) == 2 and not re.search(r"\d[.,]\d", " ".join(firsts)):
        source.names = ["", *source.names]
    source.start = _line_start(source.data, data_line - source.first_line)
    source.first_line = data_line


def _sniff(data: bytes, first_line: int) -> str:
    """The separator of the first line, out of those that the second has too."""
    start = data[:_SNIFFED_BYTES].decode(errors="ignore")
    # The sniffer is slow on quotes and misled by what they hold, so it sees none.
    unquoted = re.sub(r"""(?<![^,;\t|\r\n ])"(?:[^"]|"")*"|["']""", "x", start)
    lines = [line for line in re.split(r"[\r\n]+", unquoted) if line.strip(" \t,;|")] or [""]
    sniffer = csv.Sniffer()
    sniffer.preferred = ["\t", ";", ",", "|"]  # in "1,5;2,5" the comma is a decimal mark
    shared = "".join(mark for mark in sniffer.preferred if mark in lines[:2][-1])
    try:
        return sniffer.sniff(lines[0], shared).delimiter
    except csv.Error:
        raise ValueError(
            f"line {first_line} ({shorten(start.splitlines()[0])!r}) shares no separator with the "
            "next; if it is a title, count the lines above the header in --skip-rows; "
            "else give --separator"
        ) from None


def _count(data: bytes, start: int, character: str) -> int:
    """As `bytes.count`, which is several times slower on a frequent character."""
    codes = np.frombuffer(data, np.uint8, offset=start)
    blocks = np.array_split(codes, len(codes) // 2**18 + 1)
    return sum(int(np.count_nonzero(block == ord(character))) for block in blocks)


def _stream(data: bytes, start: int) -> io.BytesIO:
    stream = io.BytesIO(data)  # shares the bytes, where a slice would copy them
    stream.seek(start)
    return stream


def _lines(data: bytes, start: int = 0) -> Iterator[str]:
    return io.TextIOWrapper(_stream(data, start), encoding="utf-8", newline="")


def _line_start(data: bytes, line: int) -> int:
    return sum(len(text.encode()) for text in islice(_lines(data), line))


def _filled(cells: Sequence[str]) -> bool:
    return any(map(str.strip, cells))


def _trimmed(cells: list[str]) -> list[str]:
    """Without the empty cells that trailing separators leave."""
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return cells[:end]
