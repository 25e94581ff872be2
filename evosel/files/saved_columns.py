"""Read a column of a new file as the type that it had when the subset was chosen."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from evosel.files.columns import TextColumn, parsed_numbers, tidy
from evosel.files.dates import is_date_like
from evosel.files.formulas import escape_formula
from evosel.files.names import shorten
from evosel.files.numbers import GAPS, GAPS_AMONG_NUMBERS, is_number_like, without_zero_fraction
from evosel.files.options import ReadOptions
from evosel.files.source import Source, cells_as_text

_FLAGS = {"true": True, "false": False, "1": True, "0": False, "1.0": True, "0.0": False}
_IN_WORDS = {
    "number": "numbers",
    "text": "text",
    "boolean": "true and false",
    "date": "dates",
    "duration": "durations",
}


@dataclass
class SavedColumn:
    """A column that a saved subset needs.

    Attributes:
        name: Its name.
        kind: "number", "text", "boolean", "date" or "duration".
        levels: For text, the values that are known from training. They need not be strings.
    """

    name: str
    kind: str
    levels: Sequence[Any] = ()
    _date_order: str | None = field(default=None, init=False, repr=False)

    @property
    def is_read_as_text(self) -> bool:
        return self.kind in ("text", "boolean")

    def has_familiar_value(self, values: pd.Series) -> bool:
        """Whether any of these is a number, a date or one of the known levels."""
        return bool((values.isin(self.levels) if self.levels else values.notna()).any())

    def values(
        self, parsed: pd.Series, source: Source, options: ReadOptions, is_declared_text: bool
    ) -> tuple[np.ndarray, list[str]]:
        """One part of the column in its saved type, and notes on reading it."""
        if parsed.dtype.kind in "iuf" and self.kind in ("number", "duration"):
            numbers = parsed_numbers(self.name, parsed, source, options)
            return (numbers if self.kind == "number" else _durations(numbers)), []
        if parsed.dtype.kind == "M" and self.kind == "date":
            return parsed.to_numpy("datetime64[us]"), []
        text = parsed if parsed.dtype.kind == "O" else cells_as_text(parsed)
        column = _NewColumn(self, text, source, options)
        match self.kind:
            case "number":
                values = column.numbers()
            case "date":
                # A later part whose days are all under 13 has the order that this one settles.
                column.date_order = options.date_order or self._date_order
                values = column.dates()
                self._date_order = column.date_order
            case "duration":
                values = column.durations()
            case "boolean":
                values = column.flags()
            case _:
                values = column.levels(is_declared_text)
        return values, column.notes


class _NewColumn(TextColumn):
    """A column of text whose type is given, so that a cell of another type is an error."""

    def __init__(
        self, saved: SavedColumn, values: pd.Series, source: Source, options: ReadOptions
    ) -> None:
        super().__init__(saved.name, values, source, options)
        self.saved = saved

    def durations(self) -> np.ndarray:
        """Seconds, or durations as pandas writes them."""
        self.drop(GAPS | GAPS_AMONG_NUMBERS)
        if self.is_mostly(lambda cell: is_number_like(cell) and not cell[-1].isalpha()):
            return _durations(self.numbers())
        durations = pd.to_timedelta(self.cells, errors="coerce")
        if durations.isna().any():
            self._refuse_stray(self.cells[durations.isna().argmax()], "duration")
        return _durations(self.for_each_row(durations.total_seconds().to_numpy(), gap=np.nan))

    def flags(self) -> np.ndarray:
        self.drop(GAPS | GAPS_AMONG_NUMBERS)
        for cell in self.cells:
            if cell.lower() not in _FLAGS:
                self._refuse_stray(cell, "true or false value")
        flags = np.array([_FLAGS[cell.lower()] for cell in self.cells], dtype=object)
        return self.for_each_row(flags, gap=np.nan)

    def levels(self, is_declared_text: bool) -> np.ndarray:
        """Each cell as the training value that it spells, or as it is if it spells none."""
        levels = [level for level in self.saved.levels if not pd.isna(level)]
        names = [tidy(name) for name in cells_as_text(pd.Series(levels, dtype=object))]
        # We may have written the new file ourselves, with an apostrophe before a formula.
        known = dict(zip(map(escape_formula, names), levels, strict=True))
        known |= dict(zip(names, levels, strict=True))
        if not is_declared_text:
            self.drop(GAPS - known.keys())
            self._check_still_text(names)

        is_boolean = {name.lower() for name in names} <= {"true", "false"}
        ignores_case = is_boolean or self.options.letter_case == "ignore"
        by_folded_case = {name.casefold(): known[name] for name in names if ignores_case}
        # pandas writes the category 3 as 3.0 once its column has a gap.
        by_whole_number = {without_zero_fraction(name): known[name] for name in names}

        def level_of(cell: str) -> Any:
            if cell in known:
                return known[cell]
            if cell.casefold() in by_folded_case:
                return by_folded_case[cell.casefold()]
            return by_whole_number.get(without_zero_fraction(cell), cell)

        if names and not is_boolean and not set(self.cells) <= known.keys():
            self.note_look_alikes(names)
        values = pd.Series([level_of(cell) for cell in self.cells], dtype=object).to_numpy()
        return self.for_each_row(values, gap=np.nan)

    def _check_still_text(self, known: list[str]) -> None:
        for kind, looks_like in ("number", is_number_like), ("date", is_date_like):
            if not any(map(looks_like, known)) and self.is_mostly(looks_like):
                self.refuse(
                    next(filter(looks_like, self.cells)),
                    f"is a {kind}, but the column held text when the subset was chosen; "
                    f"give --text {self.name!r} if these are its categories",
                )

    def _refuse_stray(self, cell: str, kind: str) -> NoReturn:
        self.refuse(
            cell,
            f"is not a {kind}, but the column held {_IN_WORDS[self.saved.kind]} when the subset "
            f"was chosen; give --missing {shorten(cell)!r} if it marks a gap",
        )


def _durations(seconds: np.ndarray) -> np.ndarray:
    return pd.to_timedelta(seconds, unit="s").to_numpy("timedelta64[us]")
