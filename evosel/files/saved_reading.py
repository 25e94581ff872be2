"""What a saved subset remembers about how its training file was read."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from evosel.files.names import find_columns
from evosel.files.table import FileTable


@dataclass(frozen=True)
class SavedReading:
    """What a later file must be read with, so that its cells mean what the training file's did.

    How a file is laid out, such as its separator, is no part of this.

    Attributes:
        missing, letter_case, number_repeats: The `ReadOptions` of those names.
        text: The kept columns that are categories whatever they look like.
        headerless_width: How many columns the training file had, if it had no header.
        label_type: "text" or "integer" for classes, or "measurement".
    """

    missing: list[str] = field(default_factory=list)
    letter_case: str | None = None
    number_repeats: bool = False
    text: list[str] = field(default_factory=list)
    headerless_width: int | None = None
    label_type: str = "text"

    @classmethod
    def of(cls, table: FileTable, kept: Sequence[str]) -> SavedReading:
        options, names = table.options, list(table.positions)
        text = find_columns(options.text, names, "--text") | set(table.source.categorical)
        return cls(
            missing=list(options.missing),
            letter_case=options.letter_case,
            number_repeats=options.number_repeats,
            text=[name for name in kept if table.positions[name] in text],
            headerless_width=len(names) if options.header is False else None,
        )

    def to_dict(self) -> dict[str, Any]:
        """The fields that differ from their defaults."""
        defaults = asdict(SavedReading())
        return {name: value for name, value in asdict(self).items() if value != defaults[name]}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> SavedReading:
        for name, value in saved.items():
            if not isinstance(value, _JSON_TYPES.get(name, ())):
                raise ValueError(f"'reading' cannot have {name!r} set to {value!r}")
        return cls(**saved)


_JSON_TYPES = {
    "missing": list,
    "letter_case": str,
    "number_repeats": bool,
    "text": list,
    "headerless_width": int,
    "label_type": str,
}
