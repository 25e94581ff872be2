"""Numbers and gaps as people write them."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

GAPS = frozenset(
    ["", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null", "NaT"]
)
# These can name a category, so they are gaps only among numbers and dates.
GAPS_AMONG_NUMBERS = frozenset(["None", "na", "N/a", "Null"])

_LEADING_ZERO = re.compile(r"\s*0\d")
_POINTS_GROUP_THOUSANDS = re.compile(r"^\D*\d{1,3}(\.\d{3})+(,|$)")
_WITH_COMMA, _WITH_POINT = r"[\d.]*,\d+", r"\d*\.\d+"
_NOT_A_THOUSAND = r"(?![1-9]\d{0,2}[.,]\d{3}(?![\d.,]))"
_WHOLE_NUMBER = re.compile(r"\+?(-?\d+)(?:[.,]0*)?")
_CURRENCY = "$€£¥₹"
# A word after a space, or a common unit without one: "1st" and "2b" are not numbers.
_UNIT = r"\ [^\W\d]{1,8}|\ ?°[CF]?|[kmc]?[gm]|m[ls]|min|lbs?"
_NUMBER_LIKE = re.compile(
    rf"""[-+(<>=~≤≥'\s{_CURRENCY}]*
    (?:\d[\d.,'\ ]*|[.,]\d+)(?:[eE][-+]?\d+)?
    [-+)%\s{_CURRENCY}]*(?:{_UNIT})?""",
    re.VERBOSE,
)


class Number(NamedTuple):
    value: float
    unit: str


def decimal_mark(data: bytes, separator: str) -> str:
    """The decimal mark of a delimited file: a comma if it has cells like 12,5."""
    if separator == ",":
        return "."

    def first_cell(pattern: str) -> str | None:
        edge = re.escape(separator) + r'\r\n"'
        ending = rf"(?:[eE][-+]?\d+)?[ %]*(?:[{edge}]|\Z)"
        match = re.search(rf"(?<![^{edge} ])([-+]?{pattern}){ending}".encode(), data)
        return match[1].decode() if match else None

    # 1,234 and 1.234 may each be a thousand. With semicolons, only the second is in doubt.
    with_comma = _WITH_COMMA if separator == ";" else _NOT_A_THOUSAND + _WITH_COMMA
    if re.search(rb",\d", data) and first_cell(with_comma):
        return ","
    if separator == ";" and b"." in data and not first_cell(_NOT_A_THOUSAND + _WITH_POINT):
        doubtful = first_cell(r"\d+\.\d{3}")
        if doubtful and first_cell(r"\d{3}"):
            raise ValueError(
                f"the point in {doubtful!r} may mark decimals or thousands; "
                "give --decimal . or --decimal ,"
            )
    return "."


@lru_cache(maxsize=1 << 12)
def parse_number(cell: str, decimal: str, settled: bool) -> Number | None:
    """A cell's value and unit, if it has just one reading.

    Unless the user has `settled` the decimal mark, 1,234 is not taken for a thousand.
    """
    plain = unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-")
    match = _number_pattern(decimal).fullmatch(plain)
    if match is None:
        return None
    whole, fraction = match["whole"] or "0", match["fraction"] or ""
    if not settled and not fraction and re.fullmatch(r"\d+[.,]\d{3}", whole):
        return None
    digits = re.sub(r"\D", "", whole)
    value = float(f"{match['sign']}{digits}.{fraction}{match['exponent'] or ''}")
    return Number(value, (match["currency"] or match["unit"] or "").strip())


def has_leading_zero(cell: str) -> bool:
    """Whether this is written like the code 007."""
    return bool(_LEADING_ZERO.match(cell))


def without_zero_fraction(cell: str) -> str:
    """For example, "+3.0" becomes "3". Any other spelling stays, such as "1.10" or "007"."""
    whole = _WHOLE_NUMBER.fullmatch(cell)
    return whole[1] if whole else cell


def is_number_like(cell: str) -> bool:
    """Whether a person would call this a number, even if `parse_number` cannot read it."""
    if cell.count(".") > 1 and not _POINTS_GROUP_THOUSANDS.search(cell):
        return False  # a version or an address, such as 10.0.0.1
    return bool(_NUMBER_LIKE.fullmatch(cell.replace("\N{MINUS SIGN}", "-")))


@lru_cache
def _number_pattern(decimal: str) -> re.Pattern[str]:
    thousands = "," if decimal == "." else "."
    return re.compile(
        rf"""(?P<sign>[-+]?)(?P<currency>[{_CURRENCY}]\ ?)?(?=[{decimal}]?\d)
        (?P<whole>[1-9]\d{{0,2}}(?:[{thousands}'\ ]\d{{3}})+|\d+)?
        (?:[{decimal}](?P<fraction>\d*))?(?P<exponent>[eE][-+]?\d+)?
        (?P<unit>\ ?[%{_CURRENCY}]|{_UNIT})?""",
        re.VERBOSE,
    )
