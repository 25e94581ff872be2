"""Column names: making them unique, and finding the ones a user means."""

from __future__ import annotations

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import pairwise

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


def shorten(text: str, length: int = 60) -> str:
    """One short line, for a message."""
    line = " ".join(text[: 4 * length].split())
    return line if len(line) <= length else line[: length - 3] + "..."


def listed(names: Sequence[str], most: int = 8) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(repr(shorten(name)) for name in names[:most]) + rest


def looks_like_data(header: Sequence[str]) -> bool:
    """Whether a line is mostly numbers, and not in order as years or wavelengths would be."""
    numbers = [float(cell.replace(",", ".")) for cell in header if _NUMBER.fullmatch(cell.strip())]
    if 2 * len(numbers) < len(header):
        return False
    steps = {(after > before) - (after < before) for before, after in pairwise(numbers)}
    return steps not in ({1}, {-1}) or (len(numbers) < 5 and any(n % 1 for n in numbers))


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
    if name in names:
        return names.index(name)
    folded = _folded(name)
    matches = [column for column, other in enumerate(names) if _folded(other) == folded]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise ValueError(f"{option} {name!r} could be {listed([names[i] for i in matches])}")
    if name.isdecimal() and 1 <= int(name) <= len(names):
        return int(name) - 1
    near = difflib.get_close_matches(name, names[:5000])
    hint = f"the columns are {listed(names)} (if the header is further down, give --skip-rows)"
    if near:
        hint = f"did you mean {listed(near)}?"
    raise ValueError(f"{option} {name!r} is not a column; {hint}")


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()
