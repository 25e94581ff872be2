"""What a study measures: each column's name in a sentence, its direction and how it is written."""

import math
from dataclasses import dataclass

# Every study has these columns, after its held-out scores.
MEASUREMENTS = (
    "search_accuracy",
    "gap",
    "search_fitness",
    "features",
    "instances",
    "feature_fraction",
    "instance_fraction",
    "evaluations",
    "seconds",
)


@dataclass(frozen=True)
class Metric:
    """How to speak of one measured column of a study's runs.

    Attributes:
        words: its name in a sentence.
        is_share: whether it is written in percent, with differences in points.
        decimals: how many are written; None for as many as its size calls for.
    """

    words: str
    is_share: bool = False
    lower_is_better: bool = False
    decimals: int | None = None

    @property
    def scale(self) -> int:
        """What a value is multiplied by before it is written."""
        return 100 if self.is_share else 1

    def number(self, value: float, sign: str = "", like: float | None = None) -> str:
        """The value without a unit, with the decimals that suit it, or that suit `like`."""
        if math.isnan(value):
            return "-"
        decimals = self.decimals
        if decimals is None:
            decimals = _decimals_for(value if like is None else like)
        return f"{self.scale * value:{sign},.{decimals}f}"

    def value(self, value: float) -> str:
        """The value with its unit, such as 95.1%."""
        unit = "%" if self.is_share and not math.isnan(value) else ""
        return self.number(value) + unit

    def difference(self, value: float, sign: str = "+") -> str:
        """A difference with its unit, such as +2.3 points."""
        return self.number(value, sign) + (" points" if self.is_share else "")


_KNOWN = {
    "test_accuracy": Metric("held-out accuracy", is_share=True, decimals=1),
    "test_balanced_accuracy": Metric("held-out balanced accuracy", is_share=True, decimals=1),
    "search_accuracy": Metric("search accuracy", is_share=True, decimals=1),
    "search_fitness": Metric("search fitness"),
    "gap": Metric("the gap to the search score", True, lower_is_better=True, decimals=1),
    "feature_fraction": Metric(
        "the share of features kept", True, lower_is_better=True, decimals=1
    ),
    "instance_fraction": Metric(
        "the share of instances kept", True, lower_is_better=True, decimals=1
    ),
    "features": Metric("features kept", lower_is_better=True, decimals=1),
    "instances": Metric("instances kept", lower_is_better=True, decimals=1),
    "evaluations": Metric("evaluations", lower_is_better=True, decimals=0),
    "seconds": Metric("seconds", lower_is_better=True, decimals=3),
}


def describe(column: str) -> Metric:
    """The metric in that column. A score that the user named is better when it is higher."""
    return _KNOWN.get(column) or Metric(f"held-out {column.removeprefix('test_')}")


def _decimals_for(value: float) -> int:
    """Three decimals for a score between 0.001 and 10, and about as many digits for any other."""
    if value == 0 or not math.isfinite(value) or 0.001 <= abs(value) < 10:
        return 3
    return max(3 - math.floor(math.log10(abs(value))), 0)
