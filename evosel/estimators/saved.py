"""The JSON file of a saved subset. docs/saved-subsets.md describes its fields."""

import json
import os
from pathlib import Path
from typing import Any

from evosel.atomic import write_atomically

FORMAT = 1


def write_saved(path: str | os.PathLike[str], fields: dict[str, Any]) -> None:
    """Write the file whole or not at all, with a line for each column and each row."""
    text = _as_text({"format": FORMAT, **fields}, "") + "\n"
    with write_atomically(path) as temporary:
        temporary.write_text(text, encoding="utf-8", errors="backslashreplace")


def read_saved(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The file's fields, if it is a saved subset in a format that this release knows."""
    try:
        fields = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not a saved subset: it is not JSON ({error})") from None
    if not isinstance(fields, dict) or "format" not in fields or "columns" not in fields:
        raise ValueError(f"{path} is not a saved subset, as `--save` and SubsetModel.save write")
    if fields["format"] != FORMAT:
        raise ValueError(
            f"{path} is in format {fields['format']!r}, and this release of evosel reads format "
            f"{FORMAT}; upgrade evosel"
        )
    return fields


def _as_text(value: Any, indent: str) -> str:
    inner = indent + "  "
    if isinstance(value, dict) and value:
        lines = [f"{inner}{_line(key)}: {_as_text(part, inner)}" for key, part in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], dict | list):
        has_rows = isinstance(value[0], dict) and "rows" in value[0]
        lines = [inner + (_as_text(part, inner) if has_rows else _line(part)) for part in value]
        return "[\n" + ",\n".join(lines) + f"\n{indent}]"
    return _line(value)


def _line(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)
