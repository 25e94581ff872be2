"""Excel workbooks, through openpyxl."""

from __future__ import annotations

import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd

from evosel.files.names import check_header, counted, listed, numbered_names, shorten
from evosel.files.numbers import has_leading_zero
from evosel.files.options import ReadOptions
from evosel.files.source import (
    CELLS_PER_PART,
    TypedSource,
    cells_as_text,
    check_fits,
    errors_noting,
    keeps_empty_rows,
    require_extra,
)
from evosel.text import suggest

EXTENSIONS = ("xlsx", "xlsm")

_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT = 1_048_576, 16_384, 32_767
_ROWS_THAT_SET_THE_WIDTH = 10
# XML parsers raise a kind of SyntaxError.
_DAMAGE = (zipfile.BadZipFile, zlib.error, KeyError, SyntaxError, EOFError)

# A row's number in the sheet, and its cells up to the last that is not empty.
Row = tuple[int, list[Any]]


def read_parts(
    path: Path, options: ReadOptions, wanted: Sequence[str] | None
) -> Iterator[TypedSource]:
    """Read one sheet. A formula counts as the value that Excel last stored for it."""
    require_extra("excel", "openpyxl")
    import openpyxl

    try:
        with path.open("rb") as file:
            # openpyxl warns about styles and other decoration, which do not matter here.
            with warnings.catch_warnings(action="ignore"):
                workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = {sheet.title: sheet for sheet in workbook.worksheets}
            title, notes = _choose_sheet(sheets, options.sheet)
            with errors_noting(notes):
                for part in _read_sheet(sheets[title], options, wanted):
                    part.notes = notes
                    yield part
    except _DAMAGE as error:
        raise ValueError(f"it cannot be read as an Excel workbook: {error}") from None


def write(frames: Iterable[pd.DataFrame], path: Path) -> None:
    import openpyxl

    workbook = openpyxl.Workbook(write_only=True)
    with closing(workbook.create_sheet()) as sheet:
        for number, row in enumerate(_rows_to_write(frames), start=1):
            if number > _MOST_ROWS or len(row) > _MOST_COLUMNS:
                raise ValueError(
                    f"a sheet holds {_MOST_ROWS:,} rows and {_MOST_COLUMNS:,} columns at most; "
                    "write .csv or .parquet"
                )
            sheet.append([_text_cell(sheet, c) if isinstance(c, str) else c for c in row])
    workbook.save(path)


def _choose_sheet(sheets: dict[str, Any], asked: str | None) -> tuple[str, list[str]]:
    if asked is not None:
        if asked not in sheets:
            raise ValueError(f"it has no sheet {asked!r}.{suggest(asked, sheets)}")
        return asked, []
    visible = [title for title, sheet in sheets.items() if sheet.sheet_state == "visible"]
    if not visible:
        raise ValueError("it has no visible sheet of cells")
    first, *others = visible
    if not others:
        return first, []
    return first, [f"Read the first sheet, {first!r}, and not {listed(others)} (--sheet chooses)."]


def _read_sheet(
    sheet: Any, options: ReadOptions, wanted: Sequence[str] | None
) -> Iterator[TypedSource]:
    sheet.reset_dimensions()  # some programs record a wrong size
    rows = _filled_rows(sheet, options.skip_rows)
    first_rows = list(islice(rows, _ROWS_THAT_SET_THE_WIDTH))
    if not first_rows:
        raise ValueError(f"the sheet {sheet.title!r} is empty")
    if options.header is False:
        names = numbered_names(max(len(cells) for _, cells in first_rows))
        number_above = first_rows[0][0] - 1
    else:
        number_above, header = first_rows.pop(0)
        names = cells_as_text(pd.Series(header, dtype=object)).fillna("").tolist()
        if options.header is None:
            check_header(names, f"row {number_above}")
    rows = chain(first_rows, rows)
    if keeps_empty_rows(names, wanted):
        rows = _with_empty_rows(rows, number_above)
    size = CELLS_PER_PART // len(names) + 1
    batches = iter(lambda: dict(islice(rows, size)), {})
    frames: Iterator[pd.DataFrame] = (_frame(batch, names) for batch in batches)
    if wanted is None:
        frames = _joined(frames)
    for frame in frames:
        part = _part(frame.infer_objects(), names, options)
        part.skipped_rows = frame.index[-1] - number_above - len(frame)
        number_above = frame.index[-1]
        yield part


def _filled_rows(sheet: Any, skip_rows: int) -> Iterator[Row]:
    for number, values in enumerate(sheet.iter_rows(values_only=True), start=1):
        cells = [None if isinstance(cell, str) and not cell.strip() else cell for cell in values]
        while cells and cells[-1] is None:
            cells.pop()
        if cells and number > skip_rows:
            yield number, cells


def _with_empty_rows(rows: Iterable[Row], number_above: int) -> Iterator[Row]:
    for number, cells in rows:
        yield from ((empty, []) for empty in range(number_above + 1, number))
        yield number, cells
        number_above = number


def _frame(rows: dict[int, list[Any]], names: list[str]) -> pd.DataFrame:
    for number, cells in rows.items():
        if len(cells) > len(names):
            raise ValueError(
                f"row {number} has {len(cells)} cells, but the table has "
                f"{counted(len(names), 'column')} ({shorten(', '.join(names))}); if a title stands "
                "above the header, count its rows in --skip-rows"
            )
        cells += [None] * (len(names) - len(cells))
    return pd.DataFrame(list(rows.values()), list(rows), dtype=object)


def _joined(frames: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """All the frames as one, or nothing if there are none. Reading stops if they cannot fit."""
    kept = []
    for frame in frames:
        kept.append(frame)
        check_fits(sum(each.size for each in kept))
    if kept:
        yield pd.concat(kept)


def _part(frame: pd.DataFrame, names: list[str], options: ReadOptions) -> TypedSource:
    # People often store numbers as text by accident, but a code such as 02139 on purpose.
    codes = {
        column
        for column, cells in frame.items()
        if cells.dtype.kind == "O"
        and any(isinstance(c, str) and c.isdecimal() and has_leading_zero(c) for c in cells)
    }
    return TypedSource(
        names=names,
        categorical=codes,
        decimal=options.decimal or ".",
        frame=frame,
        describe="row {}".format,
    )


def _rows_to_write(frames: Iterable[pd.DataFrame]) -> Iterator[list[Any]]:
    for number, frame in enumerate(frames):
        if number == 0:
            yield list(frame.columns)
        for name in frame.select_dtypes("datetimetz"):  # Excel has no time zones
            frame = frame.assign(**{name: frame[name].dt.tz_convert(None)})
        yield from frame.astype(object).where(frame.notna(), None).to_numpy().tolist()


def _text_cell(sheet: Any, text: str) -> Any:
    """A cell that stays text even if it starts with `=`."""
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    if len(text) > _LONGEST_TEXT or ILLEGAL_CHARACTERS_RE.search(text):
        raise ValueError(f"a workbook cannot hold the text {shorten(text)!r}; write .csv")
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "s"
    return cell
