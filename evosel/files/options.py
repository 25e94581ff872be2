"""The options that settle what a file leaves open."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from evosel.text import suggest

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_CHOICES = {
    "header": (None, True, False),
    "decimal": (None, ".", ","),
    "date_order": (None, "dmy", "mdy", "ymd"),
    "letter_case": (None, "keep", "ignore"),
    "number_repeats": (True, False),
}


@dataclass
class ReadOptions:
    """Keywords of `read_table`. Messages spell them as flags: `skip_rows` is `--skip-rows`.

    Attributes:
        header: Whether the first line holds names. None: it does, unless it looks like data,
            which is an error.
        separator: One character, "tab" or "space". None: sniffed.
        encoding: The text encoding.
        sheet: The name of a workbook's sheet. None: the first.
        skip_rows: How many lines stand above the header.
        decimal: "." or ",". The other mark may then group thousands.
        date_order: "dmy", "mdy" or "ymd", for dates that can be read more than one way.
        missing: More cell values that mean a gap.
        letter_case: "keep" or "ignore", for values that differ only in case.
        number_repeats: Tell columns of one name apart as `a`, `a.2`, `a.3`.
        keep: Columns to use although they look like identifiers.
        ignore: Columns to leave out.
        text: Columns to read as categories, whatever they look like.
    """

    header: bool | None = None
    separator: str | None = None
    encoding: str = "utf-8"
    skip_rows: int = 0
    decimal: str | None = None
    date_order: str | None = None
    missing: Sequence[str] = ()
    letter_case: str | None = None
    number_repeats: bool = False
    keep: Sequence[str] = ()
    ignore: Sequence[str] = ()
    text: Sequence[str] = ()
    sheet: str | None = None

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> ReadOptions:
        """The options, with a clear error for a misspelt one."""
        known = [option.name for option in fields(cls)]
        if unknown := keywords.keys() - known:
            name = min(unknown)
            raise ValueError(f"unknown reading option {name!r}.{suggest(name, known)}")
        return cls(**keywords)

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                allowed = " or ".join(repr(choice) for choice in choices if choice is not None)
                raise ValueError(f"{name} must be {allowed}, not {value!r}")
        for name in ("missing", "keep", "ignore", "text"):
            value = getattr(self, name)
            values = [value] if isinstance(value, str | int | float) else value
            setattr(self, name, tuple(str(each) for each in values))
        if not isinstance(self.skip_rows, int) or self.skip_rows < 0:
            raise ValueError(f"skip_rows must be a count of lines, not {self.skip_rows!r}")
        if self.separator is not None:
            self.separator = _SEPARATOR_NAMES.get(self.separator, str(self.separator))
            if len(self.separator.encode()) != 1 or self.separator in '"\r\n':
                raise ValueError(
                    "separator must be one ASCII character, 'tab' or 'space', "
                    f"not {self.separator!r}"
                )
        try:
            "a".encode(self.encoding)
        except LookupError, TypeError:
            raise ValueError(
                f"unknown encoding {self.encoding!r}; common ones are utf-8, cp1252 and utf-16"
            ) from None
