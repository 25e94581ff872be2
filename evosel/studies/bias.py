"""Prakash and Murty's check of whether a feature subset only suits the split that chose it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from evosel.data.names import find_columns
from evosel.data.problem import Problem
from evosel.data.table import as_column, as_table, check_same_columns, column_names
from evosel.results.result import Result
from evosel.search import select
from evosel.strategy.strategy import Strategy

Part = tuple[Any, Any]


def bias_check(
    first: Part,
    second: Part,
    features: Any = None,
    *,
    unseen: Part | None = None,
    strategy: Strategy | str | Mapping[str, Any] = "prakash",
    **search: Any,
) -> pd.DataFrame:
    """1-NN accuracy with all features and with a subset, five ways (Prakash and Murty, Table III).

    The columns are leave-one-out on set 1, on set 2 and on both, then set 1 classifying set 2 and
    the reverse. A gain that shows only in `1 -> 2`, which the search maximises, is bias. All five
    reuse rows that steered the search; only `1 -> unseen` is an estimate for new data.

    Args:
        first, second: `(X, y)` of the search's reference rows, and of those that it scores on.
        features: a `Result`, a mask or column names. Without it, `strategy` searches for them,
            and `search` goes to `select`. They are in the answer's `attrs["features"]`.
        unseen: `(X, y)` of rows that the search never saw, for a sixth column.
        strategy: it also sets the scaling and the metric, unless `features` is a `Result`.

    Returns:
        The rows `all`, `subset` and `gain`, as fractions.
    """
    first, second = _checked(first, "first"), _checked(second, "second")
    names = column_names(first[0])
    check_same_columns(second[0], names, "second")
    if features is None:
        features = select(*first, strategy, validation=second, only="features", **search)
        if features.interrupted:
            raise KeyboardInterrupt
    elif search:
        raise TypeError(f"features are given, so there is no search for {', '.join(search)}")
    if isinstance(features, Result):
        check_same_columns(first[0], features.columns, "first")
        strategy, features = features.strategy, features.features
    masks = np.zeros((2, len(names)), bool)
    masks[0], masks[1, find_columns(features, names, "features")] = True, True
    if not masks[1].any():
        raise ValueError("features is empty")

    ways: dict[str, tuple[Part, Part | None]] = {
        "set 1": (first, None),
        "set 2": (second, None),
        "both": (_joined(first, second), None),
        "1 -> 2": (first, second),
        "2 -> 1": (second, first),
    }
    if unseen is not None:
        ways["1 -> unseen"] = first, _checked(unseen, "unseen")
    settings = Strategy.of(strategy).table_settings()
    distance = {name: settings[name] for name in ("scaling", "metric")}
    table = pd.DataFrame(index=["all", "subset"])
    for way, (references, queries) in ways.items():
        problem = Problem(*references, **distance, validation=queries)
        hits = problem.neighbors().count(masks, np.ones((2, problem.n_instances), bool))
        table[way] = hits / len(problem.scored_labels)
    table.loc["gain"] = table.loc["subset"] - table.loc["all"]
    table.attrs["features"] = [names[column] for column in np.flatnonzero(masks[1])]
    return table


def _checked(part: Any, name: str) -> Part:
    if not (isinstance(part, tuple | list) and len(part) == 2):
        raise ValueError(f"{name} must be a pair (X, y)")
    X = as_table(part[0], f"the X of {name}")
    return X, as_column(part[1], X.shape[0], f"the y of {name}")


def _joined(first: Part, second: Part) -> Part:
    tables, y = (first[0], second[0]), np.concatenate((first[1], second[1]))
    if isinstance(first[0], pd.DataFrame):
        return pd.concat([pd.DataFrame(X).set_axis(first[0].columns, axis=1) for X in tables]), y
    return (sparse.vstack(tables) if sparse.issparse(first[0]) else np.vstack(tables)), y
