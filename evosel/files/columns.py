"""Decide what a column of text holds: numbers, dates, categories or labels."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Collection
from dataclasses import dataclass
from statistics import mode
from typing import NoReturn

import numpy as np
import pandas as pd

from evosel.files.dates import date_readings, is_date_like
from evosel.files.names import shorten
from evosel.files.numbers import GAPS, GAPS_AMONG_NUMBERS, is_number_like, parse_number
from evosel.files.options import ReadOptions
from evosel.files.source import Source

LEADING_ZERO = re.compile(r"\s*0\d")
_JUDGED_VALUES = 2000
# More values than this that begin with a digit may be measurements in an unknown notation.
_MOST_CODES = 12


@dataclass
class TextColumn:
    """A column as its distinct cells, so that each is looked at once however long the file is."""

    name: str
    rows: pd.Index
    source: Source
    options: ReadOptions
    cells: list[str]
    codes: np.ndarray
    """Each row's position in `cells`; -1 for a gap."""

    def __post_init__(self) -> None:
        self.notes: list[str] = []
        self._respell(_tidy)
        self.drop({"", "?", *self.options.missing})

    def drop(self, gaps: Collection[str]) -> None:
        if any(cell in gaps for cell in self.cells):
            self._respell(lambda cell: None if cell in gaps else cell)

    def feature(self) -> np.ndarray:
        """Numbers or dates if most of the column is; then all of it must be."""
        self.drop(GAPS)
        if self._mostly(is_date_like):
            self.drop(GAPS_AMONG_NUMBERS)
            return self._dates()
        if self._mostly(is_number_like):
            self.drop(GAPS_AMONG_NUMBERS)
            return self._numbers()
        if len(self.cells) > _MOST_CODES and self._mostly(
            lambda cell: cell.lstrip("-")[:1].isdigit()
        ):
            self.notes.append(
                f"Read {self.name!r} as text, for values like {shorten(self.cells[0])!r}."
            )
        if self._is_boolean():
            self._respell(str.lower)
        elif self.options.letter_case is None and (twins := self._case_twins()):
            self.notes.append(
                f"In {self.name!r}, {twins[0]!r} and {twins[1]!r} count as different values "
                "(--letter-case ignore makes them one)."
            )
        return self.categories()

    def categories(self) -> np.ndarray:
        if self.options.letter_case == "ignore":
            self._merge_cases()
        return self._expand(np.array(self.cells, dtype=object), np.nan)

    def labels(self) -> np.ndarray:
        """Numbers if all are and nothing is lost by it, else text."""
        if self._is_boolean():
            self._merge_cases()
        elif self.options.letter_case is None and (twins := self._case_twins()):
            self._refuse(
                twins[1],
                f"differs from the label {twins[0]!r} only in case; give --letter-case ignore "
                "if they are one class, or --letter-case keep",
            )
        spellings: dict[float, str] = {}
        values, are_numbers = [], True
        for cell in self.cells:
            number = parse_number(cell, self.source.decimal, True)
            if number is None or number.unit or abs(number.value) >= 2**53:
                are_numbers = False
                continue
            other = spellings.setdefault(number.value, cell)
            if re.sub(r"[.,]0*$", "", other) != re.sub(r"[.,]0*$", "", cell):
                self._refuse(
                    cell,
                    f"is the same number as the label {other!r}; spell them alike, "
                    f"or give --text {self.name!r} if they are two classes",
                )
            values.append(number.value)
            are_numbers = are_numbers and not LEADING_ZERO.match(cell)
        if not are_numbers:
            return self.categories()
        numbers = np.array(values)[self.codes]
        return numbers if (numbers % 1).any() else numbers.astype(np.int64)

    def _numbers(self) -> np.ndarray:
        decimal, settled = self.source.decimal, self.options.decimal is not None
        numbers = [parse_number(cell, decimal, settled) for cell in self.cells]
        unit = mode([number.unit for number in numbers if number] or [""])
        for cell, number in zip(self.cells, numbers, strict=True):
            if number is None and not settled:
                marks = [mark for mark in ".," if parse_number(cell, mark, True)]
                if marks:
                    flags = " or ".join(f"--decimal {mark}" for mark in marks)
                    self._refuse(
                        cell,
                        f"leaves the decimal mark in doubt; give {flags} "
                        f"(or --text {self.name!r} if these are categories)",
                    )
            if number is None:
                self._refuse_stray(cell, "number")
            if number.unit != unit:
                self._refuse_stray(cell, f"number in {unit!r}" if unit else "plain number")
        if unit:
            self.notes.append(f"Read {self.name!r} as numbers, without the {unit!r}.")
        return self._expand(np.array([number.value for number in numbers if number]), np.nan)

    def _dates(self) -> np.ndarray:
        readings = date_readings(self.cells, self.options.date_order)
        dates, *others = readings.values()
        if np.isnat(dates).any():
            self._refuse_stray(self.cells[np.isnat(dates).argmax()], "date")
        for other in others:
            if (other != dates).any():
                flags = " or ".join(f"--date-order {order}" for order in readings)
                self._refuse(
                    self.cells[(other != dates).argmax()],
                    f"can be read with day and month either way round; give {flags}",
                )
        return self._expand(dates, np.datetime64("NaT", "s"))

    def _mostly(self, test: Callable[[str], bool]) -> bool:
        """Whether half of the cells pass, or half of the distinct ones."""
        step = len(self.cells) // _JUDGED_VALUES + 1
        passed = np.array([test(cell) for cell in self.cells[::step]])
        if not passed.any():
            return False
        counts = np.bincount(self.codes + 1)[1::step]
        return 2 * passed.sum() >= len(passed) or 2 * counts[passed].sum() >= counts.sum()

    def _is_boolean(self) -> bool:
        return all(cell.lower() in ("true", "false") for cell in self.cells)

    def _case_twins(self) -> tuple[str, str] | None:
        first: dict[str, str] = {}
        for cell in self.cells:
            if (twin := first.setdefault(cell.casefold(), cell)) != cell:
                return shorten(twin), cell
        return None

    def _merge_cases(self) -> None:
        first: dict[str, str] = {}
        self._respell(lambda cell: first.setdefault(cell.casefold(), cell))

    def _respell(self, spell: Callable[[str], str | None]) -> None:
        """Change each cell. Those that become equal merge, and None is a gap."""
        spelt = [spell(cell) for cell in self.cells]
        if spelt != self.cells:
            codes, cells = pd.factorize(np.array(spelt, dtype=object))
            self.cells, self.codes = list(cells), self._expand(codes, -1)

    def _expand(self, values: np.ndarray, gap: object) -> np.ndarray:
        return np.append(values, np.array([gap], dtype=values.dtype))[self.codes]

    def _refuse_stray(self, cell: str, kind: str) -> NoReturn:
        advice = (
            f"give --missing {shorten(cell)!r} if it marks a gap, --text {self.name!r} if the "
            f"column holds categories, or --ignore {self.name!r}"
        )
        if self._first_row(cell) == 0:
            advice += "; if this line is the header, count the lines above it in --skip-rows"
        self._refuse(cell, f"is not a {kind} like the rest; {advice}")

    def _refuse(self, cell: str, problem: str) -> NoReturn:
        place = self.source.place(self._first_row(cell))
        raise ValueError(f"{place}, column {self.name!r}: {shorten(cell)!r} {problem}")

    def _first_row(self, cell: str) -> int:
        return int(self.rows[(self.codes == self.cells.index(cell)).argmax()])


def text_column(name: str, values: pd.Series, source: Source, options: ReadOptions) -> TextColumn:
    codes, cells = pd.factorize(values.to_numpy(dtype=object))
    return TextColumn(name, values.index, source, options, list(map(str, cells)), codes)


def _tidy(cell: str) -> str:
    """Without the differences that nobody can see."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFC", cell).replace("\xa0", " ").replace("\u202f", " ")
        cell = cell.replace("\u200b", "").replace("\ufeff", "")
    return cell.rstrip("\0").strip()
