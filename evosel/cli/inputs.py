"""Read what the options name besides the table: a strategy, starting subsets, and costs."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import evosel
from evosel.files.costs import read_costs
from evosel.files.names import find_column
from evosel.strategy import plain

_SETTINGS_SUFFIXES = (".toml", ".json")


def strategy_file(name: str) -> Path | None:
    """The file that `--strategy` names, or None if it names a preset."""
    path = Path(name).expanduser()
    return path if path.suffix.lower() in _SETTINGS_SUFFIXES else None


def load_strategy(name: str, changes: Sequence[str], options: Mapping[str, Any]) -> evosel.Strategy:
    """`changes` come from `--set`, and `options` are the fields with an option of their own."""
    path = strategy_file(name)
    strategy = evosel.Strategy.load(path) if path else evosel.Strategy.preset(name)
    values = {}
    for change in changes:
        key, equals, text = change.partition("=")
        if not equals:
            raise ValueError(f"--set takes KEY=VALUE, such as mutation.rate=0.1, not {change!r}")
        values[key.strip().replace(".", "__")] = plain.from_plain(parse_value(text))
    own_seconds = values.get("max_seconds", strategy.max_seconds)
    values.update(options)
    if own_seconds is not None and "max_seconds" in options:  # a time limit only shortens a run
        values["max_seconds"] = min(own_seconds, options["max_seconds"])
    return strategy.replace(**values) if values else strategy


def parse_value(text: str) -> Any:
    """A TOML value, or else a bare word."""
    word = text.strip()
    if word in ("None", "True", "False"):
        word = word.lower()
    try:
        return tomllib.loads(f"value = {word}")["value"]
    except tomllib.TOMLDecodeError as error:
        if word.startswith(("{", "[")):
            raise ValueError(f"{text!r} is not a TOML value: {error}") from None
        return word


def load_start(path: Path, X: pd.DataFrame) -> dict[str, np.ndarray]:
    """A subset as `--json` prints it, with column names and data row numbers, as masks."""
    saved, subset = plain.read(path), {}
    for axis, known in ("features", X.columns), ("instances", X.index):
        if (wanted := saved.get(axis)) is None:
            continue
        if not isinstance(wanted, list) or not all(type(item) in (str, int) for item in wanted):
            raise ValueError(f"{path}: {axis!r} must be a list of column names or row numbers")
        if unknown := [item for item in wanted if item not in known]:
            raise ValueError(f"{path}: {unknown[0]!r} is not among this table's {axis}")
        subset[axis] = known.isin(wanted)
    if not subset:
        raise ValueError(f"{path} has neither 'features' nor 'instances'")
    return subset


def load_costs(path: Path, columns: Sequence[str], features: pd.Index) -> dict[str, Any]:
    """The costs of the `features`. The file may also price others of the table's `columns`."""
    is_settings = path.suffix.lower() in _SETTINGS_SUFFIXES
    written = plain.read(path) if is_settings else read_costs(path)
    costs = {columns[find_column(name, columns, f"{path}:")]: written[name] for name in written}
    return {name: cost for name, cost in costs.items() if name in features}
