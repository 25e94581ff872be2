"""A study in words: what mattered first, then the tables. One content, in three formats."""

import re
from collections.abc import Callable, Iterator, Mapping
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from evosel.studies.statistics import wilcoxon_can_tell
from evosel.text import printable

if TYPE_CHECKING:
    from evosel.studies.study import Study

# A heading, and either its sentences or its table.
Section = tuple[str, list[str] | pd.DataFrame]

_MOST_FINDINGS = 6
_MOST_ROWS = 60
# For each metric: its name in a sentence, and the unit of 100 times a difference.
WORDS = {
    "test_accuracy": ("held-out accuracy", "points"),
    "test_balanced_accuracy": ("held-out balanced accuracy", "points"),
    "search_accuracy": ("search accuracy", "points"),
    "gap": ("the gap to the search score", "points"),
    "instance_fraction": ("the share of instances kept", "points"),
    "feature_fraction": ("the share of features kept", "points"),
}


def judged_per_dataset(study: "Study") -> bool:
    """Whether there are too few data sets for a test across them to find anything."""
    tests = len(study.design.effects()) + len(study.design.interactions())
    return not wilcoxon_can_tell(len(study.datasets), tests or len(study.design.variants))


def text(study: "Study") -> str:
    """The findings and the summary, for a terminal."""
    blocks = []
    for heading, body in _opening(study):
        if isinstance(body, pd.DataFrame):
            cells = np.array([body.columns, *body.map(printable).to_numpy()], str)
            widths = np.char.str_len(cells).max(axis=0)
            lines = [
                "  ".join([row[0].ljust(widths[0]), *np.char.rjust(row[1:], widths[1:])])
                for row in cells
            ]
        else:
            lines = [f"- {printable(sentence)}" for sentence in body]
        blocks.append("\n".join([heading, *lines]))
    return "\n\n".join(blocks)


def html(study: "Study") -> str:
    """The findings and the summary, for a notebook."""
    blocks = [
        f"<h4>{heading}</h4>{body.to_html(index=False)}"
        if isinstance(body, pd.DataFrame)
        else f"<h4>{heading}</h4><ul>{''.join(f'<li>{escape(line)}</li>' for line in body)}</ul>"
        for heading, body in _opening(study)
    ]
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(blocks)}</div>'


def markdown(study: "Study", pictures: Mapping[str, str] | None = None) -> str:
    """The whole report. `pictures` maps paths, relative to the report, to their captions."""
    blocks = ["# Study report"]
    for heading, body in (*_opening(study), *_details(study)):
        if isinstance(body, pd.DataFrame):
            cells = [body.columns, *body.head(_MOST_ROWS).to_numpy()]
            lines = [f"| {' | '.join(map(_inert, row))} |" for row in cells]
            lines.insert(1, "|---" * body.shape[1] + "|")
            if len(body) > _MOST_ROWS:
                lines.append(f"\n{len(body) - _MOST_ROWS:,} more rows are in the CSV file.")
        else:
            lines = [f"- {_inert(sentence)}" for sentence in body]
        blocks += [f"## {heading}", "\n".join(lines)]
    if pictures is not None:
        shown = [f"![{_inert(caption)}]({path})" for path, caption in pictures.items()]
        blocks += [
            "## Plots",
            *(shown or ["None drawn. Plots need the extra `evosel[plots]`."]),
        ]
    return "\n\n".join(blocks) + "\n"


def _inert(value: object) -> str:
    """Text that Markdown shows as it is. An underscore inside a word needs no escape."""
    special = r"[\\`*\[\]<>|$~&]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(special, r"\\\g<0>", printable(value))


def _opening(study: "Study") -> Iterator[Section]:
    yield "What mattered", list(_findings(study))
    if len(failures := study.failures):
        causes = failures.groupby(["variant", "error"], sort=False).size()
        lines = [f"{variant}: {count} x {error}" for (variant, error), count in causes.items()]
        yield "Failed runs", _shortened(lines, "causes")
    yield "Summary", _summary(study)


def _details(study: "Study") -> Iterator[Section]:
    within = judged_per_dataset(study)
    for heading, table in (
        ("Effects on held-out accuracy, in points", study.effects(per_dataset=within)),
        ("Interactions, in points", study.interactions(per_dataset=within)),
    ):
        if len(table):
            shown = table[["dataset", "factor", "level", "against"]].assign(
                **{
                    "effect": _formatted(100 * table["effect"], "+.2f"),
                    "95% interval": [_interval(row) for row in table.itertuples()],
                    "p (Holm)": _formatted(table["p_holm"], ".2g"),
                }
            )
            yield heading, shown
    yield "Method", list(_method(study, within))


def _findings(study: "Study") -> Iterator[str]:
    runs, failed = len(study.runs), len(study.failures)
    if failed:
        yield f"{failed:,} of {runs:,} runs failed, and are left out of every figure."
    if failed == runs:
        return
    within = judged_per_dataset(study)
    for metric in "test_accuracy", "instance_fraction", "feature_fraction":
        yield from _effects_on(study, metric, within)
    if (best := _best(study)) is None:
        return
    row, against = study.summary().loc[best], study.against_baselines(per_dataset=within)
    yield (
        f"The highest held-out accuracy is {row['test_accuracy']:.1%} ({best}), from "
        f"{_percent(row['feature_fraction'])} of the features and "
        f"{_percent(row['instance_fraction'])} of the instances. The search itself scored "
        f"{row['search_accuracy']:.1%}, a gap of {100 * row['gap']:+.1f} points."
    )
    for baseline, rows in against[against["variant"] == best].groupby("against", sort=False):
        if rows["effect"].notna().any():
            clear, lead = rows[rows["significant"]], 100 * rows["effect"].mean()
            verdict = "a clear difference" if len(clear) else "no clear difference"
            if len(clear) and len(rows) > 1:
                signs = (f"{r.dataset} ({100 * r.effect:+.1f})" for r in clear.itertuples())
                verdict += f" on {', '.join(signs)}"
            yield f"Against {baseline} that is {lead:+.1f} points: {verdict}."


def _best(study: "Study") -> str | None:
    """The most accurate variant, among those with results on the most data sets."""
    means = study.runs[~study.runs["baseline"]].pivot_table("test_accuracy", "dataset", "variant")
    return (
        None if means.empty else means.loc[:, means.count() == means.count().max()].mean().idxmax()
    )


def _effects_on(study: "Study", metric: str, within: bool) -> Iterator[str]:
    tables = study.effects(metric, within), study.interactions(metric, within)
    effects, (name, unit) = tables[0], WORDS[metric]
    lines = []
    for table, describe in zip(tables, (_effect, _interaction), strict=True):
        clear = table[table["significant"]].sort_values("effect", key=lambda e: -e.abs())
        for _, rows in clear.groupby(["factor", "level", clear["effect"] > 0], sort=False):
            row = next(rows.itertuples())
            size = f"by {100 * abs(row.effect):.1f} {unit}"
            if len(rows) > 1:
                size += "".join(
                    f" on {r.dataset}"
                    if r.Index == row.Index
                    else f", {100 * abs(r.effect):.1f} on {r.dataset}"
                    for r in rows.itertuples()
                )
            else:
                size += f" on {row.dataset}" * (within and len(study.datasets) > 1)
                size += f" (95% interval {_interval(row)}, p = {row.p_holm:.2g})"
            lines.append(f"{describe(row, name)} {size}.")
    yield from _shortened(lines, f"clear effects on {name}")
    if metric != "test_accuracy" or effects.empty:
        return
    if (tested := effects[effects["p"].notna()]).empty:
        yield "No effect could be tested: that takes results on at least two different splits."
        return
    quiet = tested.groupby("factor", sort=False).filter(lambda rows: not rows["significant"].any())
    if len(quiet):
        factors, low, high = quiet["factor"].unique(), quiet["low"].min(), quiet["high"].max()
        yield (
            f"No clear effect on {name} from {' or '.join(factors)}: the intervals lie between "
            f"{100 * low:+.1f} and {100 * high:+.1f} {unit}."
        )


def _effect(row: Any, name: str) -> str:
    verb = "raises" if row.effect > 0 else "lowers"
    return f"{row.factor}={row.level}, against {row.against}, {verb} {name}"


def _interaction(row: Any, name: str) -> str:
    verb = "raise" if row.effect > 0 else "lower"
    return f"{row.factor} interact: beyond their separate effects, {row.level} {verb} {name}"


def _interval(row: Any) -> str:
    return "-" if np.isnan(row.low) else f"{100 * row.low:+.1f} to {100 * row.high:+.1f}"


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def _shortened(lines: list[str], what: str) -> list[str]:
    rest = len(lines) - _MOST_FINDINGS
    return lines if rest <= 1 else [*lines[:_MOST_FINDINGS], f"There are {rest:,} more {what}."]


def _formatted(values: pd.Series, form: str | Callable[[float], str]) -> list[str]:
    write = form if callable(form) else lambda value: format(value, form)
    return ["-" if np.isnan(value) else write(value) for value in values]


def _summary(study: "Study") -> pd.DataFrame:
    summary = study.summary()
    one = len(study.datasets) == 1  # counts from different tables do not add up
    columns = {
        "variant": summary.index,
        "held out": _formatted(summary["test_accuracy"], ".1%"),
        "sd": _formatted(100 * summary["test_accuracy_sd"], ".1f"),
        "balanced": _formatted(summary["test_balanced_accuracy"], ".1%"),
        "search": _formatted(summary["search_accuracy"], ".1%"),
        **{
            f"{axis}s": _formatted(summary[f"{axis}s"], ",.1f")
            if one
            else _formatted(summary[f"{axis}_fraction"], _percent)
            for axis in ("feature", "instance")
        },
        "stability": _formatted(summary["stability"], ".2f"),
        "seconds": _formatted(summary["seconds"], ".3f"),
    }
    if summary["failed"].any():
        columns["failed"] = [f"{row.failed} of {row.runs}" for row in summary.itertuples()]
    return pd.DataFrame(columns)


def _method(study: "Study", within: bool) -> Iterator[str]:
    yield (
        f"{len(study.runs):,} runs with seed {study.seed}. Every variant had the same splits and "
        "seeds, and scaling and selection saw training rows only."
    )
    for name, dataset in study.datasets.items():
        (rows, columns), split = dataset.table.X.shape, dataset.splits[0]
        yield " ".join(
            [
                f"{name}: {rows:,} rows, {columns:,} features; {len(dataset.splits):,} "
                f"{'grouped ' * (dataset.table.groups is not None)}splits, the first of "
                f"{split.train.sum():,} training and {split.test.sum():,} test rows; budget "
                f"{' / '.join(map(str, study.budgets[name]))}.",
                *dataset.notes,
            ]
        )
    test = (
        "the corrected resampled t-test within each data set"
        if within
        else "Wilcoxon's signed-rank test across data sets"
    )
    yield (
        f"A clear effect has p < 0.05 by {test}, after Holm's correction for all the effects and "
        "interactions on that measure. Intervals are not corrected for their number."
    )
    if len(study.datasets) > 1 and not len(study.failures) and len(study.design.variants) > 1:
        ranking = study.ranks()
        yield (
            f"Friedman's test that all variants rank alike gives p = {ranking.p:.2g}. The best "
            f"mean rank is {ranking.ranks.iloc[0]:.2f} ({ranking.ranks.index[0]}), and the "
            f"critical difference is {ranking.critical_difference:.2f}."
        )
