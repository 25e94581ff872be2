"""ARFF's words and declarations, with the additions of KEEL's `.dat` files.

No library reads all of the specification. SciPy has no strings, sparse rows or mixed quotes, and
liac-arff has no dates, no comments after a row and no escapes in names.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from evosel.files.names import shorten

# Quoted text, a comment, a brace, or else a quote that is never closed.
_MARKED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|%.*|[{}'"]"""
_BARE = r"""[^\s,{}%'"]+"""
_WORD = re.compile(f"{_MARKED}|{_BARE}", re.ASCII)
_PHRASE = re.compile(f"{_MARKED}|{_BARE}(?: +{_BARE})*", re.ASCII)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_NUMERIC_TYPE = re.compile(r"(?:numeric|real|integer)(?:\[.*)?")  # KEEL adds a range: real[0, 1]

# Each part of a Java SimpleDateFormat pattern, the longest first, and its strptime directive.
_DATE_PARTS = {
    "yyy+|y(?!y)": "%Y", "yy": "%y", "MMMM+": "%B", "MMM": "%b", "MM?": "%m", "d+": "%d",
    "D+": "%j", "EEEE+": "%A", "E+": "%a", "H+": "%H", "h+": "%I", "m+": "%M", "s+": "%S",
    "S+": "%f", "a+": "%p", "Z+|X+": "%z", "z+": "%Z",
}  # fmt: skip


@dataclass
class Attribute:
    """A declared column, whose `kind` is numeric, nominal, string or date."""

    name: str
    kind: str
    values: list[str] = field(default_factory=list)
    date_format: str = "ISO8601"


@dataclass
class Header:
    """The declared columns. `inputs` and `outputs` are KEEL's lists of features and labels."""

    attributes: list[Attribute] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)


def split_words(line: str, at_spaces: bool = True) -> list[str]:
    """The words and braces of a line, up to any comment. Quoted words keep their quotes.

    In the specification, spaces separate words as commas do. Many files leave a value such as
    New York unquoted all the same, and those need `at_spaces=False`.
    """
    words = (_WORD if at_spaces else _PHRASE).findall(line)
    if words and words[-1].startswith("%"):
        words.pop()
    if "'" in words or '"' in words:
        raise ValueError("a quote is never closed")
    return words


def unquote(word: str) -> str:
    if word[0] not in "'\"":
        return word
    if "\\" not in word:
        return word[1:-1]
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), word[1:-1])


def quote(value: object) -> str:
    escaped = re.sub(r"['\\]", r"\\\g<0>", str(value))
    for letter, character in _ESCAPES.items():
        escaped = escaped.replace(character, "\\" + letter)
    return f"'{escaped}'"


def read_header(lines: Iterator[tuple[int, str]]) -> Header:
    """Read numbered lines up to and including `@data`."""
    header = Header()
    for number, line in lines:
        line = line.lstrip("\ufeff \t")
        if line.lower().startswith("@relation"):
            continue
        try:
            words, phrases = split_words(line), split_words(line, at_spaces=False)
            # A long list of nominal values may go on over several lines.
            while "{" in words and "}" not in words:
                _, more = next(lines, (None, "@"))
                if more.lstrip().startswith("@"):
                    raise ValueError("a { is never closed")
                words += split_words(more)
                phrases += split_words(more, at_spaces=False)
            keyword, *words = words or [""]
            match keyword.lower():
                case "":
                    pass
                case "@attribute":
                    header.attributes.append(_attribute(words, phrases))
                case "@input" | "@inputs":
                    header.inputs += _declared_names(words, header)
                case "@output" | "@outputs":
                    header.outputs += _declared_names(words, header)
                case "@data" if header.attributes:
                    return header
                case _:
                    expected = "@attribute or @data" if header.attributes else "@attribute"
                    raise ValueError(
                        f"ARFF has {expected} here, not {shorten(line)!r} (its rows follow @data)"
                    )
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from None
    raise ValueError("it has no @data line, so it is not ARFF")


def _declared_names(words: list[str], header: Header) -> list[str]:
    names = [unquote(word) for word in words]
    if unknown := set(names) - {attribute.name for attribute in header.attributes}:
        raise ValueError(f"{min(unknown)!r} is not among the attributes above")
    return names


def _attribute(words: list[str], phrases: list[str]) -> Attribute:
    if len(words) < 2:
        raise ValueError("@attribute needs a name and a type")
    name, kind, rest = unquote(words[0]), words[1].lower(), words[2:]
    if kind == "{":
        values = [*_between_braces(words), *_between_braces(phrases)]
        return Attribute(name, "nominal", [unquote(value) for value in dict.fromkeys(values)])
    if _NUMERIC_TYPE.fullmatch(kind):
        return Attribute(name, "numeric")
    if kind == "date" and rest:
        return Attribute(name, kind, date_format=_strptime_format(" ".join(map(unquote, rest))))
    if kind in ("string", "date"):
        return Attribute(name, kind)
    if kind == "relational":
        raise ValueError(
            f"{name!r} is a relational attribute, which holds a table in each cell; flatten it "
            "first, as Weka's MultiInstanceToPropositional filter does"
        )
    raise ValueError(
        f"{words[1]!r} is not an ARFF type; a name with spaces in it must stand in quotes"
    )


def _between_braces(words: list[str]) -> list[str]:
    return words[words.index("{") + 1 : words.index("}")]


def _strptime_format(java_pattern: str) -> str:
    def translate(match: re.Match[str]) -> str:
        part = match[0]
        if part.startswith("'"):  # literal text, in which two quotes stand for one
            return (part[1:-1] or "'").replace("''", "'").replace("%", "%%")
        if part == "%":
            return "%%"
        for pattern, directive in _DATE_PARTS.items():
            if re.fullmatch(pattern, part):
                return directive
        raise ValueError(f"{part!r} in the date format {java_pattern!r} is not supported")

    return re.sub(r"'(?:[^']|'')*'|([A-Za-z])\1*|%", translate, java_pattern)
