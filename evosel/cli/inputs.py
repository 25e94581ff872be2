"""Turn the command line's words into the arguments of `evosel.select`."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import evosel
from evosel.data.table import as_column
from evosel.files import FileTable, read_table, write_frames, write_subset
from evosel.files.names import find_column, find_columns
from evosel.strategy import plain
from evosel.text import suggest


@dataclass
class Data:
    """A file or a registered data set. The index of `X` is the zero-based data row number."""

    X: pd.DataFrame
    y: pd.Series
    notes: list[str]
    columns: list[str]
    """All the columns that the user can see, the label and those set aside too."""
    file: FileTable | None = None

    def find(self, entries: Sequence[str], option: str) -> list[str]:
        """The features that the user means by these names or numbers."""
        names = [self.columns[at] for at in sorted(find_columns(entries, self.columns, option))]
        for name in names:
            if name not in self.X:
                raise ValueError(
                    f"{option} names {name!r}, which is the label or was left out; "
                    "--keep brings back a column that was set aside"
                )
        return names

    def write(self, path: Path, result: evosel.Result) -> None:
        if self.file is None:
            write_frames([pd.concat(result.apply(self.X, self.y), axis=1)], path, str(self.y.name))
        else:
            # A column of groups is in the file's table, though no feature of the search.
            features = ~self.file.X.columns.isin(self.X.columns[~result.features])
            write_subset(self.file, path, features, result.instances)


def load_data(source: str, target: str | None, reading: Mapping[str, Any]) -> Data:
    path = Path(source).expanduser()
    if path.exists() and not path.is_dir():
        table = read_table(path, target, **reading)
        return Data(table.X, table.y, list(table.notes), list(table.positions), table)
    known = [component.name for component in evosel.components("dataset")]
    if source not in known:
        hint = "" if path.suffix or path.is_dir() else suggest(source, known)
        problem = "is a folder" if path.is_dir() else "is not a file or a known data set"
        raise ValueError(f"{source} {problem}.{hint}")
    X, y = evosel.load_dataset(source)
    X = pd.DataFrame(X.toarray() if hasattr(X, "toarray") else X)
    X = X.rename(columns=str).reset_index(drop=True)
    y = pd.Series(as_column(y, len(X)), name=str(getattr(y, "name", None) or "class"))
    if target is not None:
        find_column(target, [y.name], "--target")
    for name in reading.keys() - {"ignore"}:
        raise ValueError(f"--{name.replace('_', '-')} is for files, and {source} is a data set")
    data = Data(X, y, [], list(X.columns))
    data.X = X.drop(columns=data.find(reading.get("ignore", ()), "--ignore"))
    return data


def strategy_file(name: str) -> Path | None:
    return Path(name) if Path(name).suffix.lower() in (".toml", ".json") else None


def load_strategy(name: str, changes: Sequence[str], stops: Mapping[str, Any]) -> evosel.Strategy:
    path = strategy_file(name)
    strategy = evosel.Strategy.load(path) if path else evosel.Strategy.preset(name)
    values = {}
    for change in changes:
        key, equals, text = change.partition("=")
        if not equals:
            raise ValueError(f"--set takes KEY=VALUE, such as mutation.rate=0.1, not {change!r}")
        values[key.strip().replace(".", "__")] = _value(text)
    values.update(stops)
    return strategy.replace(**values) if values else strategy


def load_estimator(text: str) -> Any:
    """From a class name, or a TOML table such as `{model="SVC", C=10}`."""
    from sklearn.base import is_classifier

    model = _value(text)
    model = plain.from_plain({"model": model}) if isinstance(model, str) else model
    if not hasattr(model, "predict") or not is_classifier(model):
        raise ValueError(
            f"--estimator takes a classifier, such as SVC, not {text!r}; "
            "for regression, use evosel.FeatureSelector in Python"
        )
    return model


def load_start(path: Path, data: Data) -> dict[str, Any]:
    """A subset as `--json` prints it: column names, and data row numbers."""
    saved, subset = plain.read(path), {}
    for axis, known in ("features", data.X.columns), ("instances", data.X.index):
        if (wanted := saved.get(axis)) is None:
            continue
        if not isinstance(wanted, list) or not all(type(item) in (str, int) for item in wanted):
            raise ValueError(f"{path}: {axis!r} must be a list of column names or row numbers")
        positions = known.get_indexer(wanted)
        if (positions < 0).any():
            raise ValueError(
                f"{path}: {wanted[positions.argmin()]!r} is not among this table's {axis}"
            )
        subset[axis] = np.isin(np.arange(len(known)), positions)
    if not subset:
        raise ValueError(f"{path} has neither 'features' nor 'instances'")
    return subset


def _value(text: str) -> Any:
    """A TOML value, or else a bare word."""
    word = text.strip()
    if word in ("None", "True", "False"):
        word = word.lower()
    try:
        return plain.from_plain(tomllib.loads(f"value = {word}")["value"])
    except tomllib.TOMLDecodeError as error:
        if word.startswith(("{", "[")):
            raise ValueError(f"{text!r} is not a TOML value: {error}") from None
        return plain.from_plain(word)
