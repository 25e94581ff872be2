"""All that describes a study apart from its runs, in a form that JSON can hold."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from evosel.studies.design import Design, Variant
from evosel.studies.trials.splits import Split

# What was measured in one run, or why it failed. It holds only what JSON can.
Record = dict[str, Any]

PLACE = ("dataset", "variant", "repeat", "fold", "seed")


def place_of(record: Record) -> Record:
    """The fields that say which run this is, and its key in the journal."""
    return {name: record[name] for name in ("key", *PLACE)}


def unfinished() -> Record:
    """What stands for the measurements of a run that a stopped study never did."""
    return {"error": "the study was stopped before this run finished"}


@dataclass(frozen=True)
class Dataset:
    """What a study knows of a data set. It does not hold the table.

    Attributes:
        columns: the columns' names, or their positions.
        rows: the number that each row is reported by: its position, or its data row in a file.
        classes: the classes; empty for a regression or for several targets.
        splits: each split's masks of training and test rows.
        reshuffled: whether each repeat has new splits, and not only new seeds.
        overlap: the corrected t-test's ratio of test to training rows; 0 if no splits share a row.
        notes: sentences for the report: the table's size and splits, and what was assumed.
    """

    columns: list[Any]
    rows: Sequence[int]
    classes: list[Any]
    splits: list[Split]
    reshuffled: bool
    overlap: float
    notes: list[str]


@dataclass(frozen=True)
class Outline:
    """What a study ran.

    Attributes:
        scores: the columns of its held-out scores. The report is about the first.
        budgets: each data set's budget, in words.
        notes: sentences for the report about the study as a whole.
    """

    seed: int
    design: Design
    datasets: dict[str, Dataset]
    scores: list[str]
    budgets: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def to_plain(self) -> dict[str, Any]:
        """The outline as dicts, lists, numbers and text."""
        datasets = {name: _plain_dataset(dataset) for name, dataset in self.datasets.items()}
        return vars(self) | {"design": asdict(self.design), "datasets": datasets}

    @classmethod
    def from_plain(cls, plain: Mapping[str, Any]) -> Outline:
        """The inverse of `to_plain`."""
        variants = [Variant(**variant) for variant in plain["design"]["variants"]]
        design = Design(**plain["design"] | {"variants": variants})
        datasets = {name: _dataset(dataset) for name, dataset in plain["datasets"].items()}
        return cls(**{**plain, "design": design, "datasets": datasets})


def _plain_dataset(dataset: Dataset) -> dict[str, Any]:
    return vars(dataset) | {
        "columns": [_plain_name(name) for name in dataset.columns],
        "classes": [_plain_name(name) for name in dataset.classes],
        "rows": len(dataset.rows) if isinstance(dataset.rows, range) else dataset.rows,
        "splits": [
            vars(split) | {"train": _packed(split.train), "test": _packed(split.test)}
            for split in dataset.splits
        ],
    }


def _dataset(plain: dict[str, Any]) -> Dataset:
    rows = range(plain["rows"]) if isinstance(plain["rows"], int) else plain["rows"]
    splits = [
        Split(**split | {part: _unpacked(split[part], len(rows)) for part in ("train", "test")})
        for split in plain["splits"]
    ]
    columns = [tuple(name) if isinstance(name, list) else name for name in plain["columns"]]
    return replace(Dataset(**plain), columns=columns, rows=rows, splits=splits)


def _plain_name(name: Any) -> Any:
    if isinstance(name, tuple):
        return [_plain_name(part) for part in name]
    return name if isinstance(name, str | int | float) else str(name)


def _packed(mask: np.ndarray) -> str:
    return base64.b64encode(np.packbits(mask).tobytes()).decode()


def _unpacked(text: str, length: int) -> np.ndarray:
    return np.unpackbits(np.frombuffer(base64.b64decode(text), np.uint8), count=length).view(bool)
