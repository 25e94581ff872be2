"""Users' text made safe to show, and hints about misspelt names."""

import difflib
import unicodedata
from collections.abc import Iterable

_MOST_LISTED = 30

# Control codes, line breaks, lone surrogates, and the marks that reverse the direction of a line.
_CATEGORIES = ("Cc", "Cs", "Zl", "Zp")
_DIRECTION_MARKS = "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"


def printable(value: object) -> str:
    """The value on one line, with what a terminal would obey spelt out, as in `\\x1b`."""
    text = str(value)
    if text.isprintable():
        return text
    return "".join(
        ascii(char)[1:-1]
        if unicodedata.category(char) in _CATEGORIES or char in _DIRECTION_MARKS
        else char
        for char in text
    )


def suggest(name: object, known: Iterable[object]) -> str:
    """The end of a message about an unknown name: the near names, then all if they are few."""
    names = sorted(map(str, known))
    near = difflib.get_close_matches(str(name), names)
    hint = f" Did you mean {' or '.join(map(repr, near))}?" if near else ""
    if len(names) > _MOST_LISTED:
        return hint
    return f"{hint} Choose from: {', '.join(map(printable, names)) or '(none)'}"
