"""Reads the folders of evosel 0.1.0, whose `study.json` held only the seed.

The study is pieced together from `runs.csv`, which has the runs and factors of the last call, and
from `runs.jsonl`, which has their curves. A study that was stopped has only the latter.
"""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy

from evosel.studies.analysis.statistics import ALPHA
from evosel.studies.design import BASE, Design, Variant
from evosel.studies.outline import PLACE, Dataset, Outline, Record, unfinished
from evosel.studies.storage.store import JOURNAL, read_journal

_SCORES = ["test_accuracy", "test_balanced_accuracy"]
_NUMBERS = (*_SCORES, "search_accuracy", "search_fitness", "evaluations", "seconds")
_BASELINE = re.compile(r"(no selection|random search)(, estimator=|$)")
_FACTOR_IN_NAME = re.compile(r"(?:^|, )(\w+)=(?![^()]*\))")
_NOTE = (
    "evosel 0.1.0 ran this study. Its evaluations leave out the set-up of auto, and its baselines "
    "use the scaling of the first strategy."
)


def read_first_release(folder: Path, seed: int) -> tuple[Outline, list[Record]]:
    """The outline and the records of the study in that folder."""
    journal = list(read_journal(folder))
    if (folder / "runs.csv").exists():
        runs = _read_csv(folder / "runs.csv")
        columns = _columns(runs, _read_csv(folder / "features.csv"))
        records = _records(runs, columns, journal)
        factors = runs.loc[:, "variant":"baseline"].columns[1:-1]
        levels = runs.drop_duplicates("variant").set_index("variant")[factors]
        design = _design(dict(levels.map(_label).astype(object).iterrows()))
    elif journal:
        columns, records = _stopped_study(journal)
        design = _design({record["variant"]: _levels_in(record["variant"]) for record in records})
    else:
        raise ValueError(f"{folder / JOURNAL} holds no finished run")
    tests = _tests_within_datasets(folder)
    datasets = {
        name: _dataset(names, [r for r in records if r["dataset"] == name], tests.get(name))
        for name, names in columns.items()
    }
    return Outline(seed, design, datasets, _SCORES, notes=[_NOTE]), records


def _read_csv(path: Path) -> pd.DataFrame:
    """The cells as text, without the apostrophes that kept them from running as formulas."""
    if not path.exists():
        return pd.DataFrame()
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    return table.replace(r"^'(?=\s*[-+=@])", "", regex=True)


def _label(text: str) -> Any:
    """A level as it was given: a number or a flag, or else text."""
    if text in ("True", "False"):
        return text == "True"
    if not re.fullmatch(r"-?\d+(\.\d+)?(e-?\d+)?", text):
        return text
    return float(text)


def _columns(runs: pd.DataFrame, features: pd.DataFrame) -> dict[str, list[Any]]:
    """Each data set's columns. `runs.csv` knows which names were numbers, `features.csv` all."""
    columns = {}
    for name, own in runs.groupby("dataset", sort=False):
        kept = {str(column): column for cell in own["kept_features"] for column in _names(cell)}
        if features.empty:
            shares = own["feature_fraction"].map(_number)
            count = round((own["features"].map(_number) / shares).max()) if kept else 1
            texts = [*kept, *(f"(never kept {n})" for n in range(count - len(kept)))]
        else:
            listed = features[features["dataset"] == name]
            texts = listed.loc[listed["variant"] == listed["variant"].iloc[0], "feature"].tolist()
        are_positions = all(isinstance(column, int) for column in kept.values())
        columns[name] = [
            kept.get(text, int(text) if are_positions and text.isdigit() else text)
            for text in texts
        ]
    return columns


def _names(cell: str) -> list[Any]:
    return [tuple(name) if isinstance(name, list) else name for name in json.loads(cell)]


def _number(cell: str) -> float:
    return float(cell or "nan")


def _records(
    runs: pd.DataFrame, columns: dict[str, list[Any]], journal: list[Record]
) -> list[Record]:
    # A reused run may have had another name, but its time to the nanosecond identifies it.
    logged = {(run["dataset"], run.get("seconds", run.get("error"))): run for run in journal}
    positions = {
        name: {column: position for position, column in enumerate(names)}
        for name, names in columns.items()
    }
    records = []
    for number, run in enumerate(runs.to_dict("records")):
        record = dict(logged.get((run["dataset"], run["error"] or float(run["seconds"])), {}))
        record |= {name: run[name] for name in ("dataset", "variant")}
        record |= {name: int(run[name]) for name in ("repeat", "fold", "seed")}
        if run["error"]:
            record |= {"key": f"failed {number}", "error": run["error"]}
        else:
            record.setdefault("key", f"run {number}")
            record |= {name: float(run[name]) for name in _NUMBERS if run[name]}
            record["evaluations"] = round(record["evaluations"])
            kept = _names(run["kept_features"])
            record["kept_features"] = [positions[run["dataset"]][column] for column in kept]
            record["kept_instances"] = json.loads(run["kept_instances"])
            share = float(run["instance_fraction"])
            record["training_rows"] = round(float(run["instances"]) / share)
        records.append(record)
    return records


def _stopped_study(journal: list[Record]) -> tuple[dict[str, list[Any]], list[Record]]:
    """Columns and records from the journal alone. Only `no selection` shows a table's size."""
    done = {
        tuple(run[name] for name in PLACE): run for run in journal if run["variant"] != "budget"
    }
    variants = list(dict.fromkeys(run["variant"] for run in done.values()))
    columns: dict[str, list[Any]] = {}
    training_rows: dict[tuple[str, int, int], int] = {}
    seeds = {}
    for run in done.values():
        name, split = run["dataset"], (run["dataset"], run["repeat"], run["fold"])
        seeds[split] = run["seed"]
        width = max(run.get("kept_features", [0])) + 1
        columns[name] = list(range(max(width, len(columns.get(name, ())))))
        if run["variant"].startswith("no selection") and "error" not in run:
            training_rows[split] = len(run["kept_instances"])
    records = []
    for split, seed in seeds.items():
        for variant in variants:
            place = (split[0], variant, *split[1:], seed)
            record = done.get(place, {"key": repr(place), **unfinished()})
            record = record | dict(zip(PLACE, place, strict=True))
            records.append(record | {"training_rows": training_rows.get(split, np.nan)})
    return columns, records


def _levels_in(name: str) -> dict[str, Any]:
    """The levels in a name such as "ishibuchi, mutation=biased"."""
    if name == BASE:
        return {}
    strategy, *rest = _FACTOR_IN_NAME.split(name)
    levels = {factor: _label(text) for factor, text in zip(rest[::2], rest[1::2], strict=True)}
    return {"strategy": strategy, **levels} if strategy else levels


def _design(levels_of: dict[str, Any]) -> Design:
    """The design of variants with these levels. A level that is not given is the base's."""
    baselines = [name for name in levels_of if _BASELINE.match(name)]
    contenders = {name: dict(levels) for name, levels in levels_of.items() if name not in baselines}
    names = list(dict.fromkeys(factor for levels in contenders.values() for factor in levels))
    variants = []
    for name, given in contenders.items():
        levels = {factor: _as_named(given.get(factor, BASE), levels_of) for factor in names}
        own = [one for one in baselines if _model_of(one) in ("", str(levels.get("estimator")))]
        variants.append(Variant(name, levels, own))
    factors = {f: list(dict.fromkeys(variant.levels[f] for variant in variants)) for f in names}
    is_factorial = len(variants) == np.prod([len(levels) for levels in factors.values()])
    for name in baselines:
        levels = {"estimator": _model_of(name)} if _model_of(name) else {}
        variants.append(Variant(name, levels, is_baseline=True))
    return Design(variants, factors, is_factorial=bool(is_factorial))


def _as_named(level: Any, variants: dict[str, Any]) -> Any:
    """A whole number as the variants' names write it; `runs.csv` has 4.0 for both 4 and 4.0."""
    if not isinstance(level, float) or not level.is_integer():
        return level
    has_decimals = any(re.search(rf"={re.escape(str(level))}(,|$)", name) for name in variants)
    return level if has_decimals else int(level)


def _model_of(baseline: str) -> str:
    return baseline.partition(", estimator=")[2]


def _tests_within_datasets(folder: Path) -> dict[str, pd.DataFrame]:
    """The stored t-tests between pairs of variants, by data set."""
    tests = _read_csv(folder / "comparisons.csv")
    if tests.empty:
        return {}
    return dict(list(tests[tests["test"] == "corrected t"].groupby("dataset")))


def _dataset(columns: list[Any], records: list[Record], tests: pd.DataFrame | None) -> Dataset:
    """The splits were not stored, but the stored tests show what the t-test needs of them."""
    runs = pd.DataFrame(records)
    finished = [record for record in records if "error" not in record]
    n_rows = max((max(record["kept_instances"]) + 1 for record in finished), default=0)
    n_splits, n_folds = len(runs[["repeat", "fold"]].drop_duplicates()), runs["fold"].nunique()
    reshuffled = tests is None or tests["n"].astype(int).max() > n_folds or n_splits == n_folds
    overlap = None if tests is None else _overlap_behind(tests, runs, reshuffled)
    if overlap is None:  # take every row that a split does not train on as a test row
        training_rows = pd.Series([record["training_rows"] for record in finished], dtype=float)
        overlap = (n_rows / training_rows - 1).mean()
    note = f"{len(columns):,} features; {n_splits:,} splits."
    return Dataset(columns, range(n_rows), [], [], bool(reshuffled), float(overlap), [note])


def _overlap_behind(tests: pd.DataFrame, runs: pd.DataFrame, reshuffled: bool) -> float | None:
    """The overlap that gave a stored interval, which is t * sqrt(variance * (1 / n + overlap))."""
    for test in tests[tests["metric"].isin(_SCORES) & (tests["low"] != tests["high"])].itertuples():
        wide = runs.pivot(index=["repeat", "fold"], columns="variant", values=test.metric)
        differences = (wide[test.variant] - wide[test.against]).dropna()
        if not reshuffled:
            differences = differences.groupby("fold").mean()
        n = len(differences)
        error = (float(test.high) - float(test.low)) / 2 / scipy.stats.t.ppf(1 - ALPHA / 2, n - 1)
        return round(error**2 / differences.var() - 1 / n, 9)
    return None
