"""A study's data sets, from arrays, files and registered names, each with its splits."""

import copy
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evosel.checks import check_count
from evosel.data.table import column_names
from evosel.parameters import signature_of
from evosel.strategy.registry import components, load_dataset, lookup
from evosel.studies import splits
from evosel.studies.trial import Labelled
from evosel.text import suggest

_DEFAULT_REPEATS = 10


@dataclass(frozen=True)
class Dataset:
    """A table and its splits.

    Attributes:
        rows: the number that each row is reported by: its position, or its data row in a file.
        reshuffled: whether each repeat has new splits, and not only new seeds.
        notes: what the file reader assumed or left out.
    """

    table: Labelled
    splits: list[splits.Split]
    rows: list[int]
    reshuffled: bool
    notes: list[str]

    @property
    def columns(self) -> list[Any]:
        """The columns' names, or their positions."""
        return column_names(self.table.X)

    @cached_property
    def overlap(self) -> float:
        """The corrected t-test's ratio of test to training rows; 0 if no two splits share a row."""
        distinct = [split for split in self.splits if self.reshuffled or split.repeat == 0]
        if np.max(sum(split.train | split.test for split in distinct)) == 1:
            return 0.0
        return float(np.mean([split.test.sum() / split.train.sum() for split in distinct]))


def load_datasets(specs: Any, cv: Any, repeats: int | None, seed: int) -> dict[str, Dataset]:
    """Read and split every data set, so that a fault in any shows before anything runs."""
    if hasattr(cv, "__next__"):
        cv = list(cv)
    datasets = {}
    for name, spec in _named(specs).items():
        try:
            datasets[name] = _load(_as_settings(spec), cv, repeats, seed)
        except ValueError as error:
            raise ValueError(f"data set {name!r}: {error}") from error
    return datasets


def is_registered(spec: Any) -> bool:
    """Whether this is the name of a registered data set, which wins over a file of that name."""
    return isinstance(spec, str) and spec in {offer.name for offer in components("dataset")}


def _named(specs: Any) -> dict[str, Any]:
    if _is_path(specs) or (isinstance(specs, tuple) and specs and np.ndim(specs[0]) == 2):
        specs = [specs]
    if isinstance(specs, Mapping):
        pairs = [(str(name), spec) for name, spec in specs.items()]
    elif isinstance(specs, list | tuple):
        pairs = [(_name_of(spec, number), spec) for number, spec in enumerate(specs, start=1)]
    else:
        raise TypeError(f"datasets must be a dict or a list of data sets, not {type(specs)}")
    if not pairs:
        raise ValueError("datasets is empty: a study needs at least one data set")
    names = pd.Index([name for name, _ in pairs])
    if names.has_duplicates:
        twice = names[names.duplicated()][0]
        raise ValueError(f"two data sets are called {twice!r}; name them in a dict")
    return dict(pairs)


def _name_of(spec: Any, number: int) -> str:
    if isinstance(spec, Mapping):
        spec = spec.get("path", spec.get("name"))
    return Path(Path(spec).name.removesuffix(".gz")).stem if _is_path(spec) else f"data {number}"


def _is_path(spec: Any) -> bool:
    return isinstance(spec, str | os.PathLike)


def _as_settings(spec: Any) -> dict[str, Any]:
    if isinstance(spec, Mapping):
        return dict(spec)
    if _is_path(spec):
        is_name = is_registered(spec) or not (Path(spec).suffix or Path(spec).exists())
        return {"name": os.fspath(spec)} if is_name else {"path": spec}
    if isinstance(spec, tuple | list) and len(spec) in (2, 3):
        return dict(zip(("X", "y", "groups"), spec, strict=False))
    raise ValueError("it must be (X, y), (X, y, groups), a path, a registered name or a dict")


def _load(settings: dict[str, Any], cv: Any, repeats: int | None, seed: int) -> Dataset:
    cv, groups = settings.pop("cv", cv), settings.pop("groups", None)
    if (repeats := settings.pop("repeats", repeats)) is not None:
        check_count("repeats", repeats)
    rows, notes = None, []
    if "path" in settings:
        from evosel.files import read_table

        if isinstance(groups, str):  # neither an identifier to set aside, nor a number
            for option in "keep", "text":
                settings[option] = [*np.atleast_1d(settings.get(option, [])), groups]
        file = read_table(**settings)
        X, y, rows, notes = file.X, file.y, file.X.index.tolist(), file.notes
    elif "name" in settings:
        factory = lookup("dataset", settings["name"]).factory
        _check_keys(settings, ["name", *(signature_of(factory) if callable(factory) else ())])
        X, y = load_dataset(**settings)
    else:
        _check_keys(settings, ["X", "y", "path", "name"])
        if "X" not in settings:
            raise ValueError("it needs a `path`, a registered `name`, or `X` and `y`")
        X, y = settings["X"], settings.get("y")
    if isinstance(groups, str):
        from evosel.files.names import find_column

        column = find_column(groups, [str(name) for name in getattr(X, "columns", ())], "groups")
        X, groups = X.drop(columns=X.columns[column]), X.iloc[:, column]
    table = Labelled(X, y, groups)
    parts = _split(table, cv, repeats, seed)
    if not parts:
        raise ValueError("it has too few rows or groups to hold any out and keep two classes")
    return Dataset(table, parts, rows or list(range(len(table.y))), isinstance(cv, Real), notes)


def _check_keys(settings: Mapping[str, Any], known: list[str]) -> None:
    for key in settings:
        if key not in known:
            hint = suggest(key, [*known, "cv", "groups", "repeats"])
            raise ValueError(f"unknown key {key!r}.{hint}")


def _split(table: Labelled, cv: Any, repeats: int | None, seed: int) -> list[splits.Split]:
    if hasattr(cv, "get_n_splits"):
        if getattr(cv, "random_state", 0) is None and getattr(cv, "shuffle", True):
            cv = copy.copy(cv)
            cv.random_state = seed % 2**32
        cv = list(cv.split(table.X, table.labels, table.groups))
    if isinstance(cv, list | tuple) or hasattr(cv, "__next__"):
        return splits.given(cv, len(table.y), seed, repeats or 1)
    size: Any = cv
    if not (isinstance(cv, Real) and (size >= 2 if isinstance(cv, Integral) else 0 < size < 1)):
        raise ValueError(
            "cv must be a fraction to hold out, a number of folds from 2, a scikit-learn splitter "
            f"or a list of (train, test) rows, not {cv!r}"
        )
    draw = splits.k_fold if isinstance(cv, Integral) else splits.hold_out
    return [
        split
        for repeat in range(repeats or _DEFAULT_REPEATS)
        for split in draw(table.labels, table.groups, size, seed, repeat)
    ]
