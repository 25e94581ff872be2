"""Decide what a column of text holds: numbers, dates, categories or labels."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence
from statistics import mode
from typing import NoReturn

import numpy as np
import pandas as pd

from evosel.files.dates import date_readings, is_date_like
from evosel.files.names import shorten
from evosel.files.numbers import (
    GAPS,
    GAPS_AMONG_NUMBERS,
    has_leading_zero,
    is_number_like,
    parse_number,
    without_zero_fraction,
)
from evosel.files.options import ReadOptions
from evosel.files.source import Source

_JUDGED_VALUES = 2000
# More values than this that begin with a digit may be measurements in an unknown notation.
_MOST_CODES = 12
# A label with more distinct numbers than this is read as any other column of numbers is.
_MOST_NUMBERED_CLASSES = 20
_LARGEST_EXACT_INTEGER = 2**53
# Curly quotes and long dashes.
_PLAIN_MARKS = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")


class TextColumn:
    """A column as its distinct cells, so that each is looked at once however long the file is.

    Attributes:
        cells: The distinct cells, without gaps.
        codes: Each row's position in `cells`, or -1 for a gap.
        notes: What was assumed in reading it, as sentences.
        date_order: The order of day, month and year, once the user or the cells have settled it.
    """

    def __init__(self, name: str, values: pd.Series, source: Source, options: ReadOptions) -> None:
        self.name, self.source, self.options = name, source, options
        self.rows = values.index
        self.codes, cells = pd.factorize(values.to_numpy(dtype=object))
        self.cells = [str(cell) for cell in cells]
        self.notes: list[str] = []
        self.date_order = options.date_order
        self.respell(tidy)
        self.drop({*source.gaps, *options.missing})

    def drop(self, gaps: Collection[str]) -> None:
        """Count these cells as gaps."""
        self.respell(lambda cell: None if cell in gaps else cell)

    def respell(self, spell: Callable[[str], str | None]) -> None:
        """Change each cell. Those that become equal merge, and None is a gap."""
        spelt = [spell(cell) for cell in self.cells]
        if spelt != self.cells:
            codes, cells = pd.factorize(np.array(spelt, dtype=object))
            self.cells, self.codes = list(cells), self.for_each_row(codes, gap=-1)

    def for_each_row(self, values: np.ndarray, gap: object) -> np.ndarray:
        """From a value for each distinct cell to a value for each row."""
        return np.append(values, np.array([gap], dtype=values.dtype))[self.codes]

    def feature(self) -> np.ndarray:
        """Numbers or dates if most of the column is; then all of it must be."""
        self.drop(GAPS)
        if self.is_mostly(is_date_like):
            return self.dates()
        if self.is_mostly(is_number_like):
            return self.numbers()
        if len(self.cells) > _MOST_CODES and self.is_mostly(_starts_with_digit):
            self.notes.append(
                f"Read {self.name!r} as text, for values like {shorten(self.cells[0])!r}."
            )
        if self._is_boolean():
            self.respell(str.lower)
        self.note_look_alikes()
        return self.categories()

    def categories(self) -> np.ndarray:
        if self.options.letter_case == "ignore":
            self._merge_cases()
        return self.for_each_row(np.array(self.cells, dtype=object), gap=np.nan)

    def labels(self) -> np.ndarray:
        """Numbers if nothing is lost by it, else text. Gaps are NaN."""
        self.drop(GAPS)
        are_codes = any(map(_is_code, self.cells))
        is_many = len(self.cells) > _MOST_NUMBERED_CLASSES
        if is_many and not are_codes and self.is_mostly(is_number_like):
            return self.numbers()
        if self._is_boolean():
            self._merge_cases()
        elif self.options.letter_case is None and (twins := _twins(self.cells, str.casefold)):
            self.refuse(
                twins[1],
                f"differs from the label {shorten(twins[0])!r} only in case; give "
                "--letter-case ignore if they are one class, or --letter-case keep",
            )
        numbers = self._distinct_numbers()
        if are_codes or len(numbers) < len(self.cells):
            self.note_look_alikes()
            return self.categories()
        return self.for_each_row(np.array(numbers), gap=np.nan)

    def numbers(self) -> np.ndarray:
        """Every cell as a number. All must have the same unit, if any has one."""
        self.drop(GAPS | GAPS_AMONG_NUMBERS)
        settled = self.options.decimal is not None
        numbers = [parse_number(cell, self.source.decimal, settled) for cell in self.cells]
        unit = mode([number.unit for number in numbers if number] or [""])
        for cell, number in zip(self.cells, numbers, strict=True):
            if number is None:
                self._refuse_number(cell)
            if number.unit != unit:
                self._refuse_stray(cell, f"number in {unit!r}" if unit else "plain number")
        if unit:
            self.notes.append(f"Read {self.name!r} as numbers, without the {unit!r}.")
        values = np.array([number.value for number in numbers if number], dtype=np.float64)
        return self.for_each_row(values, gap=np.nan)

    def dates(self) -> np.ndarray:
        """Every cell as a date. Day and month are never guessed."""
        self.drop(GAPS | GAPS_AMONG_NUMBERS)
        readings = date_readings(self.cells, self.date_order)
        dates, *others = readings.values()
        if np.isnat(dates).any():
            self._refuse_stray(self.cells[np.isnat(dates).argmax()], "date")
        for other in others:
            if (other != dates).any():
                flags = " or ".join(f"--date-order {order}" for order in readings)
                self.refuse(
                    self.cells[(other != dates).argmax()],
                    f"can be read with day and month either way round; give {flags}",
                )
        if not others:
            [self.date_order] = readings
        return self.for_each_row(dates, gap=np.datetime64("NaT", "s"))

    def note_look_alikes(self, known: Sequence[str] = ()) -> None:
        """Point out a cell that differs from another, or from a `known` value, only in typing."""
        cells = [*known, *self.cells]
        if self.options.letter_case is None and (twins := _twins(cells, str.casefold)):
            advice = " (--letter-case ignore makes them one)"
        elif twins := _twins(cells, _plainly_typed):
            advice = ""
        else:
            return
        first, second = map(shorten, twins)
        self.notes.append(
            f"In {self.name!r}, {first!r} and {second!r} count as different values{advice}."
        )

    def is_mostly(self, test: Callable[[str], bool]) -> bool:
        """Whether half of the cells pass, or half of the distinct ones."""
        step = len(self.cells) // _JUDGED_VALUES + 1
        passed = np.array([test(cell) for cell in self.cells[::step]])
        if not passed.any():
            return False
        counts = np.bincount(self.codes[self.codes >= 0])[::step]
        return 2 * passed.sum() >= len(passed) or 2 * counts[passed].sum() >= counts.sum()

    def refuse(self, cell: str, problem: str) -> NoReturn:
        """Raise an error that says where the cell first stands."""
        place = self.source.place(self._first_row(cell))
        raise ValueError(f"{place}, column {self.name!r}: {shorten(cell)!r} {problem}")

    def _distinct_numbers(self) -> list[float]:
        """The labels that are plain numbers. 1 and 1.0 are one class; 1.1 and 1.10 are in doubt."""
        spellings: dict[float, str] = {}
        values = []
        for cell in self.cells:
            number = parse_number(cell, self.source.decimal, settled=True)
            if number is None or number.unit or abs(number.value) >= _LARGEST_EXACT_INTEGER:
                continue
            other = spellings.setdefault(number.value, cell)
            if without_zero_fraction(other) != without_zero_fraction(cell):
                self.refuse(
                    cell,
                    f"is the same number as the label {other!r}; spell them alike, "
                    f"or give --text {self.name!r} if they are two classes",
                )
            values.append(number.value)
        return values

    def _is_boolean(self) -> bool:
        return all(cell.lower() in ("true", "false") for cell in self.cells)

    def _merge_cases(self) -> None:
        first: dict[str, str] = {}
        self.respell(lambda cell: first.setdefault(cell.casefold(), cell))

    def _refuse_number(self, cell: str) -> NoReturn:
        marks = [mark for mark in ".," if parse_number(cell, mark, settled=True)]
        if marks and self.options.decimal is None:
            flags = " or ".join(f"--decimal {mark}" for mark in marks)
            self.refuse(
                cell,
                f"leaves the decimal mark in doubt; give {flags} "
                f"(or --text {self.name!r} if these are categories)",
            )
        self._refuse_stray(cell, "number")

    def _refuse_stray(self, cell: str, kind: str) -> NoReturn:
        advice = (
            f"give --missing {shorten(cell)!r} if it marks a gap, --text {self.name!r} if the "
            f"column holds categories, or --ignore {self.name!r}"
        )
        if self._first_row(cell) == 0:
            advice += "; if this line is the header, count the lines above it in --skip-rows"
        self.refuse(cell, f"is not a {kind} like the rest; {advice}")

    def _first_row(self, cell: str) -> int:
        return int(self.rows[(self.codes == self.cells.index(cell)).argmax()])


def parsed_numbers(
    name: str, parsed: pd.Series, source: Source, options: ReadOptions
) -> np.ndarray:
    """A column that the parser has already read as numbers, with the user's marks as gaps."""
    values = parsed.to_numpy(np.float64, na_value=np.nan)
    if options.missing:
        gaps = pd.to_numeric(list(options.missing), errors="coerce")
        values = np.where(np.isin(values, gaps), np.nan, values)
    if (infinite := np.isinf(values)).any():
        row = infinite.argmax()
        raise ValueError(
            f"{source.place(parsed.index[row])}, column {name!r}: the value is infinite; "
            f"give --missing={values[row]} to count it as a gap"
        )
    return values


def tidy(cell: str) -> str:
    """The cell without the differences that nobody can see."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFC", cell).replace("\xa0", " ").replace("\u202f", " ")
        cell = cell.replace("\u200b", "").replace("\ufeff", "")
    return cell.rstrip("\0").strip()


def _plainly_typed(cell: str) -> str:
    """The cell without full-width letters, a word processor's marks, or a closing full stop."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).translate(_PLAIN_MARKS)
    return cell.removesuffix(".")


def _twins(cells: Iterable[str], key: Callable[[str], str]) -> tuple[str, str] | None:
    """The first two different cells that have the same key."""
    first: dict[str, str] = {}
    for cell in cells:
        if (twin := first.setdefault(key(cell), cell)) != cell:
            return twin, cell
    return None


def _starts_with_digit(cell: str) -> bool:
    return cell.lstrip("-")[:1].isdigit()


def _is_code(cell: str) -> bool:
    """Whether reading this cell as a number would lose some of it."""
    if has_leading_zero(cell):
        return True
    return cell.isdecimal() and float(cell) >= _LARGEST_EXACT_INTEGER
