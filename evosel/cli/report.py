"""What `evosel select` found, for people to read."""

import math
import textwrap
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from evosel.cli.answer import Answer
from evosel.cli.wording import as_options
from evosel.files.names import counted, shorten
from evosel.results.result import Front, Result
from evosel.text import printable

if TYPE_CHECKING:
    from evosel.studies import Estimate

_MOST_LINES = 30
_MOST_NAMES = 100
_MOST_SIZES = 12
_MOST_REASONS = 10
_BAR_LENGTH = 24
_WIDTH = 96
_LONGEST_NAME = 40
_STOPS = {
    "generations": "all generations run",
    "max_evaluations": "evaluations used up",
    "max_seconds": "time used up",
    "patience": "no longer improving",
    "interrupted": "INTERRUPTED, best so far",
}


def subset(answer: Answer, strategy: str) -> str:
    """The table, what was kept of it, and the search."""
    sections = [_table(answer), _columns(answer), _rows(answer), _search(answer, strategy)]
    if front := answer.result.front:
        sections.append(_size_curve(answer, front) if front.by_size else _pareto(front))
    return _joined(sections)


def closing(answer: Answer, written: list[Path], notes: list[str]) -> str:
    """What follows the subset, starting with an empty line; or nothing, if nothing does."""
    sections = []
    if answer.estimate:
        sections += [_held_out(answer, answer.estimate), _recalls(answer.estimate)]
    if answer.reasons is not None:
        sections.append(_reasons(answer.reasons))
    sections.append([f"Wrote {printable(path)}" for path in written] + _paragraphs(notes))
    text = _joined(sections)
    return f"\n{text}" if text else ""


def _table(answer: Answer) -> list[str]:
    job = answer.job
    rows, columns = job.X.shape
    task = "regression" if job.is_regression else f"{job.y.nunique():,} classes"
    title = f"{printable(job.data.source)}: {counted(rows, 'row')}, {counted(columns, 'column')}"
    return [f"{title}, {task}", *_paragraphs(answer.notes)]


def _columns(answer: Answer) -> list[str]:
    result = answer.result
    title = f"Kept {result.features.sum():,} of {counted(len(result.features), 'column')}"
    if (cost := answer.job.cost_of(result)) is not None:
        title += f", at a cost of {cost:,g}"
    names = [printable(name) for name in result.feature_names]
    if len(names) <= _MOST_LINES:
        return [title, *(f"  {name}" for name in names)]
    lines = textwrap.wrap(", ".join(names[:_MOST_NAMES]), _WIDTH, break_on_hyphens=False)
    if len(names) > _MOST_NAMES:
        lines.append(f"... and {len(names) - _MOST_NAMES:,} more (--json has all)")
    return [title, *(f"  {line}" for line in lines)]


def _rows(answer: Answer) -> list[str]:
    kept = answer.result.instances
    title = f"Kept {kept.sum():,} of {counted(len(kept), 'row')}"
    if kept.all() or answer.job.is_regression:
        return [title]
    rows = [["class", "kept", "of"]]
    for entry in answer.classes():
        rows.append([_name(entry["class"]), f"{entry['kept']:,}", f"{entry['total']:,}"])
    return [title, *_cut(_aligned(rows, "<>>"), "classes")]


def _pareto(front: Front) -> list[str]:
    table = front.table.to_string(index=False, float_format="{:.5g}".format)
    title = f"Pareto front, {len(front):,} subsets (the first is the one kept)"
    return [title, *_cut([f"  {line}" for line in table.splitlines()], "subsets")]


def _size_curve(answer: Answer, front: Front) -> list[str]:
    result, table = answer.result, front.table
    if len(table) < 2:
        return []
    score = "score" if "score" in table else "fitness"
    # The smallest sizes differ the most, so more of them are shown.
    spread = np.geomspace(1, len(table), _MOST_SIZES).round().astype(int) - 1
    shown = table if len(table) <= _MOST_SIZES else table.iloc[sorted({*spread, result.point})]
    columns = {}
    for name, title in ("features", "columns"), ("instances", "rows"):
        if table[name].nunique() > 1:
            columns[title] = [f"{size:,}" for size in shown[name]]
    if "cost" in table:
        columns["cost"] = [f"{cost:,g}" for cost in shown["cost"]]
    spell = _score_format(shown[score])
    titles = {score: _score_name(answer), "error": "std. error", "held_out": "held out"}
    for name, title in titles.items():
        if name in table and shown[name].notna().any():
            columns[title] = [spell(value) for value in shown[name]]
    above_worst = shown[score] - shown[score].min()
    lengths = 1 + (_BAR_LENGTH - 1) * (above_worst / above_worst.max()).fillna(1)
    bars = ["#" * round(length) for length in lengths]
    columns[""] = [
        f"{bar} <- kept" if point == result.point else bar
        for point, bar in zip(shown.index, bars, strict=True)
    ]
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    title = "The best subset found at each size (search scores, which are optimistic)"
    return [title, *_aligned(rows, ">" * (len(columns) - 1) + "<")]


def _reasons(reasons: pd.DataFrame) -> list[str]:
    kept = reasons[reasons["kept"]].sort_values("rank")
    shown = kept.head(_MOST_REASONS)
    spell = _score_format(shown["loss"])
    columns = {
        "column": [_name(name) for name in shown.index],
        "score lost without it": [spell(loss) for loss in shown["loss"]],
    }
    sides = "<>"
    if shown["frequency"].notna().any():
        columns["chosen by folds"] = [f"{share:.0%}" for share in shown["frequency"]]
        sides += ">"
    if shown["substitute"].notna().any():
        columns["best substitute (score lost)"] = [
            "" if pd.isna(name) else f"{_name(name)} ({spell(loss)})"
            for name, loss in zip(shown["substitute"], shown["substitute_loss"], strict=True)
        ]
        sides += "<"
    lines = _aligned([list(columns), *zip(*columns.values(), strict=True)], sides)
    if len(kept) > len(shown):
        lines.append(f"  ... and {len(kept) - len(shown):,} more columns (--json has all)")
    return ["Why these columns (search scores, which are optimistic)", *lines]


def _search(answer: Answer, strategy: str) -> list[str]:
    result = answer.result
    stop = _STOPS.get(result.stopped, result.stopped)
    lines = [
        f"Search: {printable(strategy)}, seed {result.seed}",
        f"  {counted(result.evaluations, 'evaluation')} in {result.seconds:.2f} s ({stop})",
    ]
    for name, value in result.settings.items():
        lines.append(f"  {name} = {_setting(value, result)}")
    if not result.scored:
        return [*lines, "  NOT SCORED: the search was stopped early, so this subset is a guess"]
    name = _score_name(answer)
    if name == "fitness" and not math.isnan(result.search_accuracy):
        score = f"{result.search_accuracy:.1%} right"
    else:
        values = np.atleast_1d(result.fitness)
        score = f"{name} {', '.join(map(_score_format(values), values))}"
    return [*lines, f"  {score} on the rows that steered it, which is optimistic"]


def _score_name(answer: Answer) -> str:
    """What the search's fitness is, if it is a model's score and nothing else."""
    front = answer.result.front
    if front is None or list(front.weights) != ["score"]:
        return "fitness"
    return answer.job.score_name or front.scoring or "score"


def _setting(value: Any, result: Result) -> str:
    """A setting with a number for each column, such as a weight, is shown for those kept."""
    if isinstance(value, list | tuple) and not all(map(np.isscalar, value)):
        return "(--json has it)"
    if np.shape(value) == result.features.shape:
        value = ", ".join(f"{number:.3g}" for number in np.asarray(value)[result.features])
    return shorten(str(value), _WIDTH)


def _held_out(answer: Answer, estimate: Estimate) -> list[str]:
    estimator = answer.job.estimator
    model = "nearest neighbours" if estimator is None else type(estimator).__name__
    folds = counted(estimate.folds, "fold")
    lines = [
        f"Held-out {estimate.scoring} of {model} ({estimate.test_rows:,} rows in {folds}, "
        "searching afresh without them)"
    ]
    if estimate.scoring != "accuracy" or not estimate.recalls:
        error = estimate.score_error
        spell = _score_format([estimate.score, estimate.baseline_score])
        spread = "" if math.isnan(error) else f"(standard error {spell(error)})"
        rows = [
            ["with selection", spell(estimate.score), spread],
            ["all-data baseline", spell(estimate.baseline_score), ""],
        ]
        lines += _aligned(rows, "<><")
        if estimate.recalls:
            lines += ["", "Held-out accuracy"]
    if estimate.recalls:
        error, balanced = 100 * estimate.standard_error, estimate.balanced_accuracy
        baseline_balanced = estimate.baseline_balanced_accuracy
        rows = [
            [
                "with selection",
                f"{estimate.accuracy:.1%}",
                f"(standard error {error:.1f}, balanced {balanced:.1%})",
            ],
            [
                "all-data baseline",
                f"{estimate.baseline_accuracy:.1%}",
                f"(balanced {baseline_balanced:.1%})",
            ],
            ["majority class", f"{estimate.majority_share:.1%}", "(always giving that answer)"],
        ]
        lines += _aligned(rows, "<><")
    notes = [note for note in map(as_options, estimate.notes) if note not in answer.notes]
    return lines + _paragraphs(notes)


def _recalls(estimate: Estimate) -> list[str]:
    """Each class's recall. If there are too many to show, the worst come first."""
    classes = list(estimate.recalls)
    if not classes:
        return []
    if len(classes) > _MOST_LINES:
        classes.sort(key=lambda name: np.nan_to_num(estimate.recalls[name], nan=-1))
    rows = [["class", "with selection", "baseline"]]
    for name in classes:
        recalls = estimate.recalls[name], estimate.baseline_recalls[name]
        rows.append([_name(name), *("untested" if math.isnan(r) else f"{r:.1%}" for r in recalls)])
    title = "Held-out recall (the share of each class's rows that were found)"
    return [title, *_cut(_aligned(rows, "<>>"), "classes")]


def _score_format(scores: Iterable[float]) -> Callable[[float], str]:
    """A way to write these scores with equal decimals, and four digits or more in the largest."""
    largest = max((abs(score) for score in scores if math.isfinite(score)), default=0) or 1
    decimals = max(3 - math.floor(math.log10(largest)), 0)
    if 0.001 <= largest <= 1:  # shares of one, such as an AUC and what is lost of it
        decimals = 4
    return lambda score: "" if math.isnan(score) else f"{score:z,.{decimals}f}"


def _name(value: object) -> str:
    return shorten(printable(value), _LONGEST_NAME)


def _aligned(rows: Sequence[Sequence[str]], sides: str) -> list[str]:
    """Indented lines whose cells stand in columns. `sides` has a < or a > for each column."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = (f"{c:{side}{width}}" for c, side, width in zip(row, sides, widths, strict=True))
        lines.append(("  " + "  ".join(cells)).rstrip())
    return lines


def _paragraphs(notes: Iterable[str]) -> list[str]:
    wrapper = textwrap.TextWrapper(
        _WIDTH + 4, "  ", "    ", break_long_words=False, break_on_hyphens=False
    )
    return [line for note in notes for line in wrapper.wrap(printable(note))]


def _cut(lines: list[str], what: str) -> list[str]:
    if len(lines) <= _MOST_LINES + 1:
        return lines
    rest = f"  ... and {len(lines) - _MOST_LINES:,} more {what} (--json has all)"
    return [*lines[:_MOST_LINES], rest]


def _joined(sections: Iterable[list[str]]) -> str:
    return "\n\n".join("\n".join(lines) for lines in sections if lines)
