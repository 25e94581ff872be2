"""Keep text in a CSV file from running as a formula when a spreadsheet opens it."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pandas as pd

_FORMULA_START = re.compile(r"\s*[-+=@]")
# A spreadsheet runs neither a signed number nor signs alone, such as the classes "+" and "-".
_HARMLESS = re.compile(r"\s*(?:[-+](?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?|[-+=@]+)\s*")


def escape_formula(cell: Any) -> Any:
    """The cell, with an apostrophe in front if it is text that a spreadsheet would run."""
    if isinstance(cell, str) and _FORMULA_START.match(cell) and not _HARMLESS.fullmatch(cell):
        return "'" + cell
    return cell


def escape_formulas(frame: pd.DataFrame) -> pd.DataFrame:
    """A copy of `frame` that is safe to write as CSV, without its index.

    Text that starts with `=`, `+`, `-` or `@` gets an apostrophe in front, in the cells and in the
    column names. Numbers are left alone.
    """
    escaped = frame.rename(columns=escape_formula)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "OU":
            continue
        cells = frame.iloc[:, position].to_numpy(dtype=object)
        texts = {cell for cell in cells if isinstance(cell, str)}
        if any(escape_formula(text) != text for text in texts):
            escaped.isetitem(position, np.frompyfunc(escape_formula, 1, 1)(cells))
    return escaped
