"""Turn the command line's words into the arguments of `evosel.select`."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

import evosel
from evosel.cli import inputs
from evosel.cli.data import Data
from evosel.cli.scoring import choose_scoring
from evosel.cli.task import choose_task
from evosel.data.identifiers import find_identifiers
from evosel.files.names import listed, shorten

_TIME_FOLDS = 5


@dataclass(frozen=True)
class Job:
    """What the search and its held-out estimate share.

    Attributes:
        data: The table as it was read.
        X, y: The table that is searched. It lacks the `row_columns`, and `--time` sorts its rows.
        row_columns: The columns that order or group the rows. The output keeps them.
        arguments: Keywords of both `evosel.select` and `evosel.estimate`.
        score_name: The name that `--scoring` gave, or None.
        cv: The folds of `--time`, or None.
        notes: What was assumed, as sentences.
    """

    data: Data
    X: pd.DataFrame
    y: pd.Series
    is_regression: bool
    row_columns: list[str]
    strategy: evosel.Strategy
    arguments: dict[str, Any]
    score_name: str | None
    cv: Any
    notes: list[str]

    @property
    def estimator(self) -> Any:
        return self.arguments["estimator"]

    def kept_rows(self, result: evosel.Result) -> pd.Index:
        """The data row numbers of the rows that a result keeps, in the file's order."""
        return self.X.index[result.instances].sort_values()

    def has_reasons(self, result: evosel.Result) -> bool:
        """Whether columns were chosen, and for one classifier that can be scored without each."""
        is_vote = "voters" in result.settings
        keeps_all = self.arguments["only"] in ("rows", "instances") or result.features.all()
        return not (is_vote or keeps_all)

    def cost_of(self, result: evosel.Result) -> float | None:
        """What the kept columns cost together, or None if no costs were given."""
        costs = self.arguments.get("feature_costs")
        return None if costs is None else sum(costs.get(name, 0) for name in result.feature_names)


def make_job(
    data: Data,
    strategy: evosel.Strategy,
    estimator: Any,
    goal: dict[str, Any],
    limits: dict[str, Any],
) -> Job:
    """`goal` and `limits` hold the options that were given in those sections of the help."""
    score_name = goal.get("scoring")
    task = choose_task(data.y, goal.get("task"), estimator, score_name)
    X, y, notes = data.X, task.y, data.notes + task.notes
    arguments: dict[str, Any] = {"only": goal.get("only"), "estimator": task.estimator}
    if score_name is not None:
        arguments["scoring"], its_notes = choose_scoring(score_name, y, task.is_regression)
        notes += its_notes
    if task.estimator is not None and "metric" in goal:
        raise ValueError(
            "--metric is the distance between nearest neighbours, but the model is "
            f"{type(task.estimator).__name__}; a model's score goes in --scoring"
        )

    row_columns, cv = [], None
    if "time" in goal:
        from sklearn.model_selection import TimeSeriesSplit

        time = data.find_one(goal["time"], "--time")
        order = _time_order(data, time)
        X, y = X.loc[order], y.loc[order]
        cv = TimeSeriesSplit(_TIME_FOLDS)
        row_columns.append(time)
        folds = "The held-out folds" if task.estimator is None else "All folds"
        notes.append(f"{folds} follow {time!r}: they train on earlier rows and test later ones.")
    if "groups" in goal:
        groups = data.find_one(goal["groups"], "--groups")
        _check_complete(data, groups, "--groups")
        arguments["groups"] = X[groups]
        row_columns.append(groups)
    X = X.drop(columns=row_columns) if row_columns else X
    if X.columns.empty:
        raise ValueError(f"no column is left to select from besides {listed(row_columns)}")

    arguments |= _limits(data, X, limits)
    # The search would leave out an identifier that --keep brought back, unless it is fixed.
    prevents_leaks = strategy.table_settings(task.estimator)["prevent_leaks"]
    if prevents_leaks and (kept := _kept_identifiers(data, X)):
        arguments["fixed_features"] = sorted({*arguments.get("fixed_features", ()), *kept})
    return Job(
        data=data,
        X=X,
        y=y,
        is_regression=task.is_regression,
        row_columns=row_columns,
        strategy=strategy,
        arguments=arguments,
        score_name=score_name,
        cv=cv,
        notes=notes,
    )


def _limits(data: Data, X: pd.DataFrame, given: dict[str, Any]) -> dict[str, Any]:
    """The limits, with the columns that they name as `X` spells them."""
    limits = dict(given)
    if "max_cost" in given and "feature_costs" not in given:
        raise ValueError("--max-cost needs --costs FILE, which says what each column costs")
    if "fixed_features" in given:
        limits["fixed_features"] = data.find(given["fixed_features"], "--fixed-features")
    if groups := given.get("feature_groups"):
        limits["feature_groups"] = [data.find([group], "--feature-group") for group in groups]
    if "feature_costs" in given:
        limits["feature_costs"] = inputs.load_costs(given["feature_costs"], data.columns, X.columns)
    return limits


def _kept_identifiers(data: Data, X: pd.DataFrame) -> list[str]:
    if data.file is None or not data.file.options.keep:
        return []
    kept = data.find(data.file.options.keep, "--keep")
    return [name for name in X.columns[list(find_identifiers(X))] if name in kept]


def _time_order(data: Data, name: str) -> pd.Index:
    """The rows from earliest to latest. Those of one time keep the file's order."""
    _check_complete(data, name, "--time")
    times = data.X[name]
    if times.dtype.kind not in "iufM":
        # The reader leaves months, such as 2024-01, as text.
        dates = pd.to_datetime(times, format="ISO8601", errors="coerce", utc=True)
        if dates.isna().any():
            cell = shorten(str(times[dates.isna()].iloc[0]))
            raise ValueError(f"--time needs dates or numbers, but {name!r} holds {cell!r}")
        times = dates
    return times.sort_values(kind="stable").index


def _check_complete(data: Data, name: str, option: str) -> None:
    gaps = data.X.index[data.X[name].isna()]
    if len(gaps):
        place = data.file.source.place(gaps[0]) if data.file else f"row {gaps[0]}"
        raise ValueError(f"{option} needs a value in every row, but {name!r} has none on {place}")
