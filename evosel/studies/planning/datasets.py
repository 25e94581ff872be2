"""A study's data sets, from arrays, files and registered names, each with its splits."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evosel.checks import check_count
from evosel.data import as_table, column_names, majority_share
from evosel.files import read_table
from evosel.files.names import find_column
from evosel.parameters import signature_of
from evosel.strategy.registry import components, load_dataset, lookup
from evosel.studies.outline import Dataset
from evosel.studies.trials.scoring import Score
from evosel.studies.trials.splits import make_splits
from evosel.studies.trials.table import LabelledTable
from evosel.studies.trials.testbed import Testbed
from evosel.text import suggest

_DEFAULT_REPEATS = 10


@dataclass(frozen=True)
class SharedSettings:
    """How each data set of a study is split and scored. A data set may have its own splits.

    Attributes:
        cv, repeats, options: as they were given to `ablate`.
        scores: the scores that the user asked for.
        scoring: the one of them that the searches are given, or None.
    """

    cv: Any
    repeats: int | None
    seed: int
    scores: list[Score]
    scoring: Any
    regression: bool
    options: Mapping[str, Any]
    prevent_leaks: bool


def load_datasets(
    specs: Any, shared: SharedSettings
) -> tuple[dict[str, Testbed], dict[str, Dataset]]:
    """Read and split every data set, so that a fault in any shows before anything runs."""
    testbeds, datasets = {}, {}
    for name, spec in _named(specs).items():
        try:
            testbeds[name], datasets[name] = _load(_as_settings(spec), shared)
        except ValueError as error:
            raise ValueError(f"data set {name!r}: {error}") from error
    return testbeds, datasets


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


def _load(settings: dict[str, Any], shared: SharedSettings) -> tuple[Testbed, Dataset]:
    cv, groups = settings.pop("cv", shared.cv), settings.pop("groups", None)
    cv = list(cv) if isinstance(cv, Iterator) else cv
    if (repeats := settings.pop("repeats", shared.repeats)) is not None:
        check_count("repeats", repeats)
    X, y, file_notes = _read(settings, groups)
    rows = X.index.tolist() if "path" in settings else None
    if isinstance(groups, str):
        X = as_table(X)
        column = find_column(groups, [str(name) for name in getattr(X, "columns", ())], "groups")
        X, groups = X.drop(columns=X.columns[column]), X.iloc[:, column]
    table = LabelledTable(
        X,
        y,
        groups,
        regression=shared.regression,
        options=shared.options,
        prevent_leaks=shared.prevent_leaks,
    )

    reshuffled = isinstance(cv, Real)
    splits = make_splits(table, cv, shared.seed, repeats or (_DEFAULT_REPEATS if reshuffled else 1))
    is_fraction = reshuffled and not isinstance(cv, Integral)
    scores = shared.scores + _standard_score(table, shared.scores)
    testbed = Testbed(table, splits, scores, shared.scoring, None if is_fraction else cv)
    dataset = Dataset(
        columns=column_names(table.X),
        rows=rows or range(table.n_rows),
        classes=table.classes.tolist(),
        splits=splits,
        reshuffled=reshuffled,
        overlap=_overlap(testbed, reshuffled),
        notes=[*_description(testbed), *testbed.notes, *file_notes],
    )
    return testbed, dataset


def _read(settings: dict[str, Any], groups: Any) -> tuple[Any, Any, list[str]]:
    """The table, its target, and what a file's reader assumed or left out."""
    if "path" in settings:
        options = dict(settings)
        if isinstance(groups, str):  # neither an identifier to set aside, nor a number
            for option in "keep", "text":
                options[option] = [*np.atleast_1d(options.get(option, [])), groups]
        file = read_table(**options)
        return file.X, file.y, file.notes
    if "name" in settings:
        factory = lookup("dataset", settings["name"]).factory
        _check_keys(settings, ["name", *(signature_of(factory) if callable(factory) else ())])
        return *load_dataset(**settings), []
    _check_keys(settings, ["X", "y", "path", "name"])
    if "X" not in settings:
        raise ValueError("it needs a `path`, a registered `name`, or `X` and `y`")
    return settings["X"], settings.get("y"), []


def _check_keys(settings: Mapping[str, Any], known: list[str]) -> None:
    for key in settings:
        if key not in known:
            hint = suggest(key, [*known, "cv", "groups", "repeats"])
            raise ValueError(f"unknown key {key!r}.{hint}")


def _standard_score(table: LabelledTable, asked: list[Score]) -> list[Score]:
    """The score that a job without classes always gets, as one with classes gets its accuracies."""
    name = "r2" if table.regression else "mean_accuracy"
    if table.labels is not None or name in [score.name for score in asked]:
        return []
    return [Score(name, name)]


def _overlap(testbed: Testbed, reshuffled: bool) -> float:
    distinct = [split for split in testbed.splits if reshuffled or split.repeat == 0]
    if np.max(sum(split.train | split.test for split in distinct)) == 1:
        return 0.0
    return float(np.mean([split.test.sum() / split.train.sum() for split in distinct]))


def _description(testbed: Testbed) -> Iterator[str]:
    table, first = testbed.table, testbed.splits[0]
    yield (
        f"{table.n_rows:,} rows, {table.n_columns:,} features; {len(testbed.splits):,} splits, the "
        f"first of {first.train.sum():,} training and {first.test.sum():,} test rows."
    )
    if table.labels is not None:
        yield f"Always naming the commonest class scores {majority_share(table.labels):.1%}."
