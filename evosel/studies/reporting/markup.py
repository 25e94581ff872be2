"""Users' text and tables of it, written so that Markdown and LaTeX show them as they are."""

import re
from collections.abc import Iterable

from evosel.text import printable

# An underscore inside a word needs no escape.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]<>|$~&]|(?<![^\W_])_|_(?![^\W_])")
_LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "{}$&#_%"}
    # After a row's end, LaTeX would read these as its options.
    | {character: "{" + character + "}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def markdown_text(value: object) -> str:
    """The value on one line, with nothing that Markdown would obey."""
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", printable(value))


def markdown_table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    """A table of cells that are already Markdown."""
    header = list(header)
    lines = [f"| {' | '.join(cells)} |" for cells in (header, *rows)]
    lines.insert(1, "|---" * len(header) + "|")
    return "\n".join(lines)


def latex_text(value: object) -> str:
    """The value on one line, with nothing that LaTeX would obey."""
    return printable(value).translate(_LATEX_ESCAPES)
