"""What `evosel select` found, for people and for scripts."""

import math
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from evosel.cli.inputs import Data
from evosel.results.result import Result
from evosel.text import printable

if TYPE_CHECKING:
    from evosel.studies import Estimate

_MOST_LINES = 30
_STOPS = {
    "generations": "all generations run",
    "max_evaluations": "evaluations used up",
    "max_seconds": "time used up",
    "patience": "no longer improving",
    "interrupted": "INTERRUPTED, best so far",
}


def selection(source: str, strategy: str, data: Data, result: Result) -> str:
    """The table, what was kept of it, and the search."""
    (m, n), classes = data.X.shape, _classes(data, result)
    lines = [f"{printable(source)}: {m:,} rows, {n:,} columns, {len(classes):,} classes"]
    lines += [f"  {note}" for note in data.notes]
    lines += ["", f"Kept {result.features.sum():,} of {n:,} columns"]
    names = [printable(name) for name in result.feature_names]
    if len(names) <= _MOST_LINES:
        lines += [f"  {name}" for name in names]
    else:
        wrapped = textwrap.wrap(", ".join(names), 96, break_on_hyphens=False)
        lines += _cut([f"  {line}" for line in wrapped], "lines")
    lines += ["", f"Kept {result.instances.sum():,} of {m:,} rows"]
    width = min(max(len(printable(entry["class"])) for entry in classes), 40)
    digits = len(f"{result.instances.sum():,}")
    counts = [
        f"  {printable(entry['class']):<{width}}  {entry['kept']:>{digits},} of {entry['total']:,}"
        for entry in classes
    ]
    lines += _cut(counts, "classes")
    if result.front:
        lines += ["", f"Pareto front, {len(result.front):,} subsets (the first is the one kept)"]
        table = result.front.table.to_string(index=False, float_format="{:.5g}".format)
        lines += _cut([f"  {line}" for line in table.splitlines()], "subsets")
    lines += [
        "",
        f"Search: {printable(strategy)}, seed {result.seed}",
        f"  {result.evaluations:,} subsets scored in {result.seconds:.2f} s "
        f"({_STOPS.get(result.stopped, result.stopped)})",
        *(f"  {name} = {value}" for name, value in result.settings.items()),
    ]
    if math.isnan(result.search_accuracy):
        fitness = ", ".join(f"{value:.6g}" for value in np.atleast_1d(result.fitness))
        lines.append(f"  fitness {fitness} on the rows that steered it, which is optimistic")
    else:
        lines.append(
            f"  {result.search_accuracy:.1%} right on the rows that steered it, which is optimistic"
        )
    return "\n".join(lines)


def closing(estimate: "Estimate | None", estimator: Any, written: list[Path]) -> str:
    """The held-out estimate and the files written; empty if there are neither."""
    lines = []
    if estimate:
        model = "1-NN" if estimator is None else type(estimator).__name__
        folds = "1 fold" if estimate.folds == 1 else f"{estimate.folds} folds"
        lines += [
            "",
            f"Held-out accuracy of {model} ({estimate.test_rows:,} rows in {folds}, "
            "searching afresh without them)",
            f"  with selection     {estimate.accuracy:6.1%}  (standard error "
            f"{100 * estimate.standard_error:.1f}, balanced {estimate.balanced_accuracy:.1%})",
            f"  all-data baseline  {estimate.baseline_accuracy:6.1%}  "
            f"(balanced {estimate.baseline_balanced_accuracy:.1%})",
        ]
    if written:
        lines += ["", *(f"Wrote {printable(path)}" for path in written)]
    return "\n".join(lines)


def document(
    data: Data, result: Result, estimate: "Estimate | None", interrupted: bool, written: list[Path]
) -> dict[str, Any]:
    """All of the above in plain types."""
    points = map(result.pick, range(len(result.front))) if result.front else None
    try:
        strategy = result.strategy.to_dict()
    except ValueError:  # a plugin's preset may hold parts that have no name
        strategy = None
    return _subset(data, result) | {
        "target": data.y.name,
        "n_features": len(result.features),
        "n_instances": len(result.instances),
        "classes": _classes(data, result),
        "estimate": estimate.to_dict() if estimate else None,
        "front": None if points is None else [_subset(data, point) for point in points],
        "seed": result.seed,
        "evaluations": result.evaluations,
        "seconds": result.seconds,
        "stopped": result.stopped,
        "interrupted": interrupted,
        "notes": data.notes,
        "written": written,
        "strategy": strategy,
        "versions": result.versions,
    }


def _subset(data: Data, result: Result) -> dict[str, Any]:
    return {
        "features": result.feature_names,
        "instances": data.X.index[result.instances].tolist(),
        "settings": result.settings,
        "fitness": result.fitness,
        "search_accuracy": result.search_accuracy,
    }


def _classes(data: Data, result: Result) -> list[dict[str, Any]]:
    counts = data.y.to_frame("class").assign(kept=result.instances).groupby("class")["kept"]
    return counts.agg(kept="sum", total="size").reset_index().to_dict("records")


def _cut(lines: list[str], what: str) -> list[str]:
    if len(lines) <= _MOST_LINES + 1:
        return lines
    rest = f"  ... and {len(lines) - _MOST_LINES:,} more {what} (--json has all)"
    return [*lines[:_MOST_LINES], rest]
