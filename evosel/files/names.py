"""Column names: making them unique, and finding the ones a user means."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import pairwise

from evosel.text import suggest

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
# Fewer fractions than this, such as 1.5 and 2.5, are in order by chance.
_FEWEST_FRACTIONS_IN_ORDER = 5
_MOST_COMPARED = 5000


def shorten(text: str, length: int = 60) -> str:
    """One short line, for a message."""
    line = " ".join(text[: 4 * length].split())
    return line if len(line) <= length else line[: length - 3] + "..."


def counted(count: int, thing: str) -> str:
    """For example, "1 row" or "1,200 rows"."""
    return f"1 {thing}" if count == 1 else f"{count:,} {thing}s"


def listed(names: Sequence[str], most: int = 8) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(repr(shorten(name)) for name in names[:most]) + rest


def check_header(header: Sequence[str], place: str) -> None:
    """Refuse a header that is mostly numbers, unless they are in order, as years would be."""
    numbers = [float(cell.replace(",", ".")) for cell in header if _NUMBER.fullmatch(cell.strip())]
    if 2 * len(numbers) < len(header):
        return
    rising = all(before < after for before, after in pairwise(numbers))
    falling = all(before > after for before, after in pairwise(numbers))
    fewest = _FEWEST_FRACTIONS_IN_ORDER if any(number % 1 for number in numbers) else 2
    if len(numbers) < fewest or not (rising or falling):
        raise ValueError(
            f"{place} looks like data, not column names ({shorten(', '.join(header))}); "
            "give --no-header, or --header if these are the names"
        )


def numbered_names(count: int) -> list[str]:
    """The names of columns that have none of their own."""
    return [f"column{position}" for position in range(1, count + 1)]


def unique_names(written: Sequence[str], number_repeats: bool) -> list[str]:
    """A distinct name for each column. One that has none is called after its position."""
    positions: dict[str, int] = {}
    taken = {name.strip() for name in written}
    copies: dict[str, int] = {}
    for position, cell in enumerate(written, start=1):
        name = stem = cell.strip() or f"column{position}"
        if name in positions and not number_repeats:
            raise ValueError(
                f"columns {positions[name]} and {position} are both named {shorten(name)!r}; "
                "give --number-repeats to tell them apart, or --no-header if the line is data"
            )
        while name in positions or (name != stem and name in taken):
            copies[stem] = copies.get(stem, 1) + 1
            name = f"{stem}.{copies[stem]}"
        positions[name] = position
    return list(positions)


def find_columns(wanted: Iterable[str], names: Sequence[str], option: str) -> set[int]:
    """Positions for names. "a,b" means two columns unless one is called that."""
    found = set()
    for entry in wanted:
        is_list = "," in entry and _folded(entry) not in map(_folded, names)
        for name in entry.split(",") if is_list else [entry]:
            found.add(find_column(name, names, option))
    return found


def find_column(name: str, names: Sequence[str], option: str) -> int:
    """The column of exactly that name, else of that name in another case, else of that number."""
    matches = columns_named(name, names)
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise ValueError(f"{option} {name!r} could be {listed([names[i] for i in matches])}")
    if name.isdecimal() and 1 <= int(name) <= len(names):
        return int(name) - 1
    hint = near_names(name, names) or (
        f" The columns are {listed(names)} (if the header is further down, give --skip-rows)"
    )
    raise ValueError(f"{option} {name!r} is not a column.{hint}")


def columns_named(name: str, names: Sequence[str]) -> list[int]:
    """The columns of exactly that name, or else those of that name in another case."""
    if name in names:
        return [column for column, other in enumerate(names) if other == name]
    folded = _folded(name)
    return [column for column, other in enumerate(names) if _folded(other) == folded]


def near_names(name: str, names: Sequence[str]) -> str:
    """The question "Did you mean ...?" to end a message with, or nothing if no name is near."""
    return suggest(name, names[:_MOST_COMPARED]).partition(" Choose from")[0]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()
