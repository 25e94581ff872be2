"""Weka's ARFF.

SciPy reads the declarations. The rows go through the CSV reader, because SciPy's own loses the
spelling of numbers, and fails on accents and on quotes that the first row lacks.
"""

from __future__ import annotations

import io
import re
from collections.abc import Iterator

import pandas as pd

from evosel.files.delimited import Delimited
from evosel.files.options import ReadOptions

_DATA = re.compile(rb"^[ \t]*@data\b.*\n?", re.IGNORECASE | re.MULTILINE)
_COMMENT = re.compile(rb"^[ \t]*%.*", re.MULTILINE)
# SciPy refuses strings and most dates. As "numeric", their cells decide what they are.
_UNSUPPORTED_TYPE = re.compile(
    r"^(@attribute\s+(?:'.*?'|\S+)\s+)(?:string|date)\b.*", re.IGNORECASE
)


def open_arff(data: bytes, options: ReadOptions) -> Delimited:
    from scipy.io import arff

    start = _DATA.search(data)
    if start is None:
        raise ValueError("it has no @data line, so it is not ARFF")
    lines = data[: start.end()].decode("utf-8-sig").replace('"', "'").splitlines()
    declarations = "\n".join(_UNSUPPORTED_TYPE.sub(r"\1numeric", line.strip()) for line in lines)
    try:
        _, declared = arff.loadarff(io.StringIO(declarations))
    except (arff.ArffError, ValueError, NotImplementedError) as error:
        raise ValueError(f"its ARFF declarations cannot be read: {error}") from None
    rows = _COMMENT.sub(b"", data[start.end() :])
    if "relational" in declared.types() or rows.lstrip().startswith(b"{"):
        raise ValueError("sparse and relational ARFF are not supported; save it as dense ARFF")
    quote = re.search(rb"['\"]", rows)
    dialect = {
        "delimiter": "," if b"," in rows else "\t",
        "quotechar": quote[0].decode() if quote else "'",
        "escapechar": "\\",
        "skipinitialspace": True,
    }
    names = [name.strip("'") for name in declared.names()]
    nominal = {column for column, kind in enumerate(declared.types()) if kind == "nominal"}
    return Delimited(rows, len(lines) + 1, dialect, names, options.missing, categorical=nominal)


def arff_lines(frame: pd.DataFrame, relation: str) -> Iterator[str]:
    """A frame of numbers, datetimes and categories as the lines of an ARFF file."""
    yield f"@relation {_quoted(relation)}"
    columns = []
    for name, values in frame.items():
        present = values.dropna()
        if values.dtype.kind in "iuf":
            kind, cells = "numeric", present.astype(str)
        elif values.dtype.kind == "M":
            kind, cells = "date", present.dt.strftime("%Y-%m-%dT%H:%M:%S")
        else:
            cells = present.map(_quoted).astype(object)
            kind = "{" + ",".join(cells.unique()) + "}" if len(cells) else "string"
        yield f"@attribute {_quoted(name)} {kind}"
        columns.append(cells.reindex(frame.index, fill_value="?"))
    yield "@data"
    yield from map(",".join, zip(*columns, strict=True))


def _quoted(value: object) -> str:
    return "'" + re.sub(r"(['\\])", r"\\\1", " ".join(str(value).splitlines())) + "'"
