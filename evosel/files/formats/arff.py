"""The rows of Weka's ARFF, dense or sparse, and of KEEL's `.dat`, which is a dialect of it.

Each row is first rewritten as a line of plain CSV, so that pandas can parse the numbers.
"""

from __future__ import annotations

import io
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from evosel.files.formats.arff_syntax import (
    Attribute,
    Header,
    quote,
    read_header,
    split_words,
    unquote,
)
from evosel.files.names import shorten
from evosel.files.source import CELLS_PER_PART, TypedSource, cells_as_text, check_fits
from evosel.files.text import lines_of

_START = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|%[^\r\n]*)*+@relation\s", re.IGNORECASE)
_NEEDS_SPLITTING = re.compile(r"""[\s'"%{}?<]|,,|^,|,$""")
_GAPS = ("?", "<null>")  # the second is KEEL's


def recognizes(start: bytes) -> bool:
    return bool(_START.match(start))


def read_parts(blocks: Iterable[bytes], wanted: Sequence[str] | None) -> Iterator[TypedSource]:
    lines = enumerate(lines_of(blocks), start=1)
    header = read_header(lines)
    rows = _csv_rows(lines, header.attributes)
    size = CELLS_PER_PART // len(header.attributes) + 1
    frames: list[pd.DataFrame] = []
    while batch := dict(islice(rows, size)):
        frame = _parse(batch, header.attributes)
        if wanted is None:
            frames.append(frame)
            check_fits(sum(each.size for each in frames))  # sparse rows hide a table's size
        else:
            yield _part(frame, header)
    if frames:
        yield _part(pd.concat(frames), header)


def write(frames: Iterable[pd.DataFrame], file: IO[str], path: Path, label: str | None) -> None:
    """Write dense ARFF. Text becomes nominal, and so do the classes in the column `label`."""
    types: dict[str, str] = {}
    values: dict[str, dict[str, None]] = {}  # a dict keeps its keys in order, and a set does not
    # The header lists every nominal value, so the rows wait in a file until all have been seen.
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as rows:
        for frame in frames:
            columns = []
            for name, column in frame.items():
                types[name], words = _words(column.dropna(), is_nominal=name == label)
                if types[name] == "string":
                    values.setdefault(name, {}).update(dict.fromkeys(words))
                columns.append(words.astype(object).reindex(frame.index, fill_value="?"))
            rows.writelines(",".join(row) + "\n" for row in zip(*columns, strict=True))
        file.write(f"@relation {quote(path.stem)}\n")
        for name, kind in types.items():
            declared = "{" + ",".join(values[name]) + "}" if values.get(name) else kind
            file.write(f"@attribute {quote(name)} {declared}\n")
        file.write("@data\n")
        rows.seek(0)
        shutil.copyfileobj(rows, file)


def _words(cells: pd.Series, is_nominal: bool) -> tuple[str, pd.Series]:
    """A column's ARFF type, and its cells as ARFF words."""
    if cells.dtype.kind == "m":
        cells = cells.dt.total_seconds()
    if is_nominal or cells.dtype.kind not in "iufM":
        return "string", cells_as_text(cells).map(quote)
    if cells.dtype.kind == "M":
        in_utc = pd.to_datetime(cells, utc=True).dt.strftime("%Y-%m-%dT%H:%M:%S.%f")
        return "date \"yyyy-MM-dd'T'HH:mm:ss.SSS\"", in_utc.str[:-3]
    return "numeric", cells.astype(str)


def _csv_rows(
    lines: Iterable[tuple[int, str]], attributes: list[Attribute]
) -> Iterator[tuple[int, str]]:
    """Each row's line number, and the row as CSV with an empty cell for a gap."""
    zeros = [_omitted_cell(attribute) for attribute in attributes]
    for number, line in lines:
        line = line.strip()
        if line and not _NEEDS_SPLITTING.search(line) and line.count(",") == len(attributes) - 1:
            yield number, line
            continue
        try:
            words = split_words(line)
            if len(words) > len(attributes) and words[0] != "{":
                phrases = split_words(line, at_spaces=False)
                words = phrases if len(phrases) == len(attributes) else words
            if words:
                yield number, ",".join(_csv_cells(words, zeros))
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from None


def _csv_cells(words: list[str], zeros: list[str]) -> list[str]:
    if len(words) > 3 and words[-3] == "{" and words[-1] == "}":
        raise ValueError(
            f"the row has the weight {{{words[-2]}}}, and weighted rows are not read; remove the "
            "weights, or give them to evosel.select as fit_params={'sample_weight': ...}"
        )
    if words[0] == "{":
        return _sparse_cells(words, zeros)
    if len(words) != len(zeros):
        raise ValueError(
            f"the row has {len(words)} values, but {len(zeros)} attributes are declared; a gap is "
            "written as ?, and a value with a space or a comma in it stands in quotes"
        )
    return [_csv_cell(word) for word in words]


def _sparse_cells(words: list[str], zeros: list[str]) -> list[str]:
    if words[-1] != "}" or len(words) % 2:
        raise ValueError("a sparse row holds pairs of an index and a value, as in {0 1.5, 3 yes}")
    cells, previous = zeros.copy(), -1
    for index, word in zip(words[1:-1:2], words[2:-1:2], strict=True):
        if not (index.isdecimal() and previous < int(index) < len(cells)):
            raise ValueError(
                f"{shorten(index)!r} is no index here: they rise, from 0 to {len(cells) - 1}"
            )
        previous = int(index)
        cells[previous] = _csv_cell(word)
    return cells


def _csv_cell(word: str) -> str:
    if word in _GAPS:
        return ""
    if word[0] in "'\"":
        return '"' + unquote(word).replace('"', '""') + '"'
    return word


def _omitted_cell(attribute: Attribute) -> str:
    """What a sparse row means by leaving a column out: zero, or the first declared value."""
    if attribute.kind == "numeric":
        return "0"
    if attribute.kind == "date":
        is_iso = attribute.date_format == "ISO8601"
        epoch = pd.Timestamp(0, tz="UTC")
        return _csv_cell(quote(epoch if is_iso else epoch.strftime(attribute.date_format)))
    return _csv_cell(quote(attribute.values[0])) if attribute.values else ""


def _parse(rows: dict[int, str], attributes: list[Attribute]) -> pd.DataFrame:
    """The rows in their declared types, indexed by line number."""
    frame = pd.read_csv(
        io.StringIO("\n".join(rows.values()) + "\n"),
        header=None,
        names=range(len(attributes)),
        dtype={at: object for at, each in enumerate(attributes) if each.kind != "numeric"},
        na_values=[""],
        keep_default_na=False,
        skip_blank_lines=False,
        low_memory=False,
    )
    frame.index = list(rows)
    for (column, dtype), attribute in zip(frame.dtypes.items(), attributes, strict=True):
        if attribute.kind == "nominal":
            cells = frame[column]
            _refuse_first(cells, ~cells.isin(attribute.values), attribute, "a declared value")
        elif attribute.kind == "date":
            cells = frame[column]
            dates = pd.to_datetime(cells, format=attribute.date_format, errors="coerce", utc=True)
            _refuse_first(cells, dates.isna(), attribute, "a date in the declared format")
            frame[column] = dates.dt.tz_localize(None).astype("datetime64[us]")
        elif attribute.kind == "numeric" and dtype.kind not in "iuf":
            cells = cells_as_text(frame[column])
            numbers = pd.to_numeric(cells, errors="coerce")
            _refuse_first(cells, numbers.isna() & (cells != "NaN"), attribute, "a number")
            frame[column] = numbers.astype(np.float64)
    return frame


def _refuse_first(cells: pd.Series, unread: pd.Series, attribute: Attribute, what: str) -> None:
    wrong = unread.to_numpy() & cells.notna().to_numpy()
    if wrong.any():
        line, cell = next(cells[wrong].items())
        raise ValueError(f"line {line}, column {attribute.name!r}: {shorten(cell)!r} is not {what}")


def _part(frame: pd.DataFrame, header: Header) -> TypedSource:
    names = [attribute.name for attribute in header.attributes]
    inputs = set(header.inputs) or set(names) - set(header.outputs)
    return TypedSource(
        names=names,
        categorical={
            column
            for column, attribute in enumerate(header.attributes)
            if attribute.kind in ("nominal", "string")
        },
        label=names.index(header.outputs[0]) if header.outputs else None,
        unused={column for column, name in enumerate(names) if name not in inputs},
        gaps=("",),  # a quoted '?' is a value like any other
        frame=frame,
        describe="line {}".format,
    )
