"""Open delimited text: find its separator, its header and its decimal mark."""

from __future__ import annotations

import codecs
import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from evosel.files.formats.delimited import Delimited
from evosel.files.names import check_header, numbered_names, shorten
from evosel.files.numbers import decimal_mark
from evosel.files.options import ReadOptions
from evosel.files.source import keeps_empty_rows
from evosel.files.text import lines_of

_SEPARATORS = ["\t", ";", ",", "|"]  # by preference: in "1,5;2,5" the comma is a decimal mark
_SNIFFED_BYTES = 1 << 15
_ROWS_THAT_SET_THE_WIDTH = 10
_TITLE_ADVICE = (
    "if it is a title, count the lines above the header in --skip-rows; else give --separator"
)


def read_parts(
    blocks: Iterator[bytes], options: ReadOptions, wanted: Sequence[str] | None
) -> Iterator[Delimited]:
    part = _open(b"".join(blocks) if wanted is None else next(blocks), options, wanted)
    for block in blocks:
        # The last record may go on in the next block, inside a quoted cell, so it is held back.
        rest = part.from_line(part.last_line()) if b'"' in part.data else _after(part)
        part.data = part.data[: len(part.data) - len(rest.data)]
        yield part
        part = replace(rest, data=rest.data + block, skipped_rows=0)
        if options.decimal is None and part.decimal == ".":  # earlier numbers may all be whole
            part.decimal = decimal_mark(part.data, part.separator)
    yield part


def _after(part: Delimited) -> Delimited:
    """An empty part that starts on the line after this one."""
    lines = part.data.count(b"\n")
    if b"\r" in part.data:
        lines += part.data.count(b"\r") - part.data.count(b"\r\n")
    return replace(part, data=b"", first_line=part.first_line + lines)


def _open(data: bytes, options: ReadOptions, wanted: Sequence[str] | None) -> Delimited:
    source = Delimited(
        names=[],
        data=data.removeprefix(codecs.BOM_UTF8),
        first_line=1,
        separator=options.separator or "",
        missing=options.missing,
        has_header=options.header is not False,
        has_byte_order_mark=data.startswith(codecs.BOM_UTF8),
    ).from_line(options.skip_rows + 1)
    if hint := re.match(rb'"?sep=([,;\t|])"?[\r\n]', source.data):  # Excel's own
        source = source.from_line(source.first_line + 1)
        source.separator = source.separator or hint[1].decode()
    if b"\0" in source.data[:4]:
        raise ValueError("line 1 is not plain text; name its encoding, as in --encoding utf-16-le")
    if not re.search(rb"[^\s,;|]", source.data):
        raise ValueError("it is empty" + (" below --skip-rows" if options.skip_rows else ""))

    may_have_one_column = wanted is not None and len(wanted) == 1
    source.separator = source.separator or _sniff(source, may_have_one_column)
    top_line = source.first_line
    if source.has_header:
        source = _below_header(source, options)
    else:
        first_rows = islice(source.rows(), _ROWS_THAT_SET_THE_WIDTH)
        source.names = numbered_names(max(len(_trimmed(cells)) for _, cells in first_rows))
    if len(source.names) < 2 and not may_have_one_column:
        raise ValueError(
            f"line {top_line} has one cell, {shorten(source.names[0])!r}; {_TITLE_ADVICE}"
        )
    source.keeps_empty_rows = keeps_empty_rows(source.names, wanted)
    source.decimal = options.decimal or decimal_mark(source.data, source.separator)
    return source


def _below_header(source: Delimited, options: ReadOptions) -> Delimited:
    """The source with its first row taken as the names."""
    first_rows = list(islice(source.rows(), 3))
    if not first_rows:
        raise ValueError("it has no data rows")
    (line, header), *rows = first_rows
    names = _trimmed(header)
    if options.header is None:
        check_header(names, f"line {line}")
    # R writes no name over its row names, which are distinct and have no fraction.
    row_names = {cells[0] for _, cells in rows if len(_trimmed(cells)) == len(header) + 1}
    if len(header) > 1 and len(row_names) == 2 and not re.search(r"\d[.,]\d", " ".join(row_names)):
        names = ["", *names]
    header_lines = sum(1 for _ in lines_of([(",".join(header) + "\n").encode()]))
    return replace(source.from_line(line + header_lines), names=names)


def _sniff(source: Delimited, may_have_one_column: bool) -> str:
    """The separator of the first line, out of those that the second has too."""
    start = source.data[:_SNIFFED_BYTES].decode(errors="ignore")
    # The sniffer is slow on quotes and misled by what they hold, so it sees none.
    unquoted = re.sub(r"""(?<![^,;\t|\r\n ])"(?:[^"]|"")*"|["']""", "x", start)
    lines = [line for line in re.split(r"[\r\n]+", unquoted) if line.strip(" \t,;|")] or [""]
    second = lines[1] if len(lines) > 1 else lines[0]
    sniffer = csv.Sniffer()
    sniffer.preferred = _SEPARATORS
    try:
        return sniffer.sniff(lines[0], "".join(s for s in _SEPARATORS if s in second)).delimiter
    except csv.Error:
        if may_have_one_column:
            return "\t"  # it leaves 1,5 in one cell
        raise ValueError(
            f"line {source.first_line} ({shorten(start.splitlines()[0])!r}) shares no separator "
            f"with the next; {_TITLE_ADVICE}"
        ) from None


def _trimmed(cells: list[str]) -> list[str]:
    """Without the empty cells that trailing separators leave."""
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return cells[:end]
