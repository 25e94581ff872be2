"""Users' text, made safe to show."""

import unicodedata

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
