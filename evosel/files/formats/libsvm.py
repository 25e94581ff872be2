"""LIBSVM's text format, through scikit-learn: a label, then `index:value` for what is not zero."""

from __future__ import annotations

import codecs
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from evosel.files.names import shorten
from evosel.files.source import CELLS_PER_PART, TypedSource, check_fits

EXTENSIONS = ("libsvm", "svm", "svmlight")

_NUMBER = rb"[-+]?[\d.]+(?:[eE][-+]?\d+)?"
_LABELS = rb"%b(?:,%b)*" % (_NUMBER, _NUMBER)
# Comments and rows of zeros may come before the first pair, and a new file may lack the label.
_START = re.compile(
    rb"(?:\s|#.*|%b[ \t]*[\r\n])*+(?:%b[ \t]+)?(?:qid:\d+[ \t]+)?\d+:%b(?:[ \t]+\d+:|\s*?[#\r\n])"
    % (_NUMBER, _LABELS, _NUMBER)
)
_NO_LABEL = re.compile(rb"^(?=[ \t]*\d+:)", re.MULTILINE)
_COLUMN_NAME = re.compile(r"column(\d+)")


def recognizes(start: bytes) -> bool:
    return bool(_START.match(start.removeprefix(codecs.BOM_UTF8)))


def read_parts(blocks: Iterable[bytes], wanted: Sequence[str] | None) -> Iterator[TypedSource]:
    """Index 7 is the column `column7`, whether the file counts from 0 or from 1."""
    if wanted is None:
        X, y, lines = _load(b"".join(blocks), first_line=1)
        first_index = 0 if (X.indices == 0).any() else 1
        check_fits(X.shape[0] * X.shape[1])
        yield _part(X, y, lines, range(first_index, X.shape[1]))
        return
    indices = [int(match[1]) for name in wanted if (match := _COLUMN_NAME.fullmatch(name))]
    step = CELLS_PER_PART // (len(indices) + 1) + 1
    first_line = 1
    for block in blocks:
        X, y, lines = _load(block, first_line)
        # An index that a block never mentions is zero in all its rows.
        X.resize((len(y), max([X.shape[1] - 1, *indices]) + 1))
        for start in range(0, len(y), step):
            rows = slice(start, start + step)
            yield _part(X[rows], y[rows], lines[rows], indices)
        first_line += len(block.splitlines())


def _load(text: bytes, first_line: int) -> tuple[Any, np.ndarray, list[int]]:
    """The sparse values, the labels, and each row's line number."""
    lines = text.removeprefix(codecs.BOM_UTF8).splitlines()
    rows = {
        number: line
        for number, line in enumerate(lines, first_line)
        if line.partition(b"#")[0].strip()
    }
    try:
        return *_parse(b"\n".join(rows.values())), list(rows)
    except ValueError, OverflowError:
        number = _first_bad_line(rows)
    raise ValueError(
        f"line {number} ({shorten(rows[number].decode())!r}) is not a LIBSVM row: one number as "
        "the label, then index:value pairs with rising indices"
    )


def _parse(text: bytes) -> tuple[Any, np.ndarray]:
    from sklearn.datasets import load_svmlight_file

    return load_svmlight_file(io.BytesIO(_NO_LABEL.sub(b"nan ", text)), zero_based=True)


def _first_bad_line(rows: dict[int, bytes]) -> int:
    """scikit-learn does not say where it failed, so the rows are halved until one is left."""
    numbers = list(rows)
    while len(numbers) > 1:
        half = len(numbers) // 2
        try:
            _parse(b"\n".join(rows[number] for number in numbers[:half]))
        except ValueError, OverflowError:
            numbers = numbers[:half]
        else:
            numbers = numbers[half:]
    return numbers[0]


def _part(X: Any, y: np.ndarray, lines: list[int], indices: Sequence[int]) -> TypedSource:
    values = np.column_stack([X[:, list(indices)].toarray(), y])
    return TypedSource(
        names=[*(f"column{index}" for index in indices), "label"],
        label=len(indices),
        frame=pd.DataFrame(values, lines, copy=False),
        describe="line {}".format,
    )
