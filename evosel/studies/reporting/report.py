"""A study's report: the findings first, then the tables. One content, in three formats."""

import textwrap
from collections.abc import Iterator, Mapping
from html import escape

import numpy as np
import pandas as pd

from evosel.studies.analysis.analysis import Analysis
from evosel.studies.analysis.metrics import describe
from evosel.studies.reporting import findings
from evosel.studies.reporting.markup import markdown_table, markdown_text
from evosel.studies.reporting.tables import PaperTable
from evosel.text import printable

# A heading, and either its sentences or its table of text.
Section = tuple[str, list[str] | pd.DataFrame]

_MOST_ROWS = 60
_LONGEST_ERROR = 300
_SHORT_NAMES = {
    "test_accuracy": "held out",
    "test_balanced_accuracy": "balanced",
    "search_accuracy": "search",
}


def text(study: Analysis) -> str:
    """The findings and the summary, for a terminal."""
    blocks = []
    for heading, body in _opening(study):
        if isinstance(body, pd.DataFrame):
            cells = np.array([body.columns.map(printable), *body.map(printable).to_numpy()], str)
            widths = np.char.str_len(cells).max(axis=0)
            lines = [
                "  ".join([row[0].ljust(widths[0]), *np.char.rjust(row[1:], widths[1:])])
                for row in cells
            ]
        else:
            lines = [f"- {printable(sentence)}" for sentence in body]
        blocks.append("\n".join([heading, *lines]))
    return "\n\n".join(blocks)


def html(study: Analysis) -> str:
    """The findings and the summary, for a notebook."""
    blocks = []
    for heading, body in _opening(study):
        if isinstance(body, pd.DataFrame):
            content = body.to_html(index=False)
        else:
            content = f"<ul>{''.join(f'<li>{escape(sentence)}</li>' for sentence in body)}</ul>"
        blocks.append(f"<h4>{heading}</h4>{content}")
    # The classes keep MathJax from typesetting a variant called $x$.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(blocks)}</div>'


def markdown(study: Analysis, pictures: Mapping[str, str] | None = None) -> str:
    """The whole report. `pictures` maps paths, relative to the report, to their captions."""
    blocks = ["# Study report", *map(_markdown_section, _opening(study))]
    if len(study.datasets) > 1:
        table = PaperTable(study, None, control=None, methods=study.design.ranked)
        blocks += ["## By data set", table.markdown().rstrip()]
    blocks += map(_markdown_section, _details(study))
    if pictures is not None:
        shown = [f"![{markdown_text(caption)}]({path})" for path, caption in pictures.items()]
        blocks += ["## Plots", *(shown or ["None drawn. Plots need the extra `evosel[plots]`."])]
    return "\n\n".join(blocks) + "\n"


def _markdown_section(section: Section) -> str:
    heading, body = section
    if isinstance(body, pd.DataFrame):
        rows = body.head(_MOST_ROWS).map(markdown_text).to_numpy()
        content = markdown_table(map(markdown_text, body.columns), rows)
        if len(body) > _MOST_ROWS:
            content += f"\n\n{len(body) - _MOST_ROWS:,} more rows are in the CSV file."
    else:
        content = "\n".join(f"- {markdown_text(sentence)}" for sentence in body)
    return f"## {markdown_text(heading)}\n\n{content}"


def _opening(study: Analysis) -> Iterator[Section]:
    yield "What mattered", findings.findings(study)
    if len(failures := study.failures):
        causes = failures.groupby(["variant", "error"], sort=False).size()
        lines = [
            f"{variant}: {count} x {textwrap.shorten(error, _LONGEST_ERROR)}"
            for (variant, error), count in causes.items()
        ]
        yield "Failed runs", findings.shortened(lines, "causes")
    yield "Summary", _summary(study)
    if sentences := findings.fairness(study):
        yield "Settings and budgets", sentences


def _details(study: Analysis) -> Iterator[Section]:
    metric, within = describe(study.metric), findings.is_judged_per_dataset(study)
    unit = ", in points" if metric.is_share else ""
    if study.design.compares_methods:
        pairs = study.comparisons(per_dataset=within).sort_values("p", kind="stable")
        tests = {f"Differences in {metric.words}{unit}, the clearest first": pairs}
    else:
        tests = {
            f"Effects on {metric.words}{unit}": study.effects(per_dataset=within),
            f"Interactions{unit}": study.interactions(per_dataset=within),
        }
    for heading, table in tests.items():
        if len(table):
            shown = table.loc[:, :"against"].copy()
            shown["effect"] = [metric.number(effect, "+") for effect in table["effect"]]
            shown["95% interval"] = [findings.interval(metric, row) for row in table.itertuples()]
            shown["p (Holm)"] = _formatted(table["p_holm"], ".2g")
            yield heading, shown
    if not (differences := study.differences()).empty:
        yield "How the variants differed as they ran", differences.reset_index()
    yield "Method", list(_method(study, within))
    for name in study.datasets:
        if not (recalls := study.recalls(name)).empty:
            shown = recalls.T.apply(_formatted, form=".1%").rename(columns=str)
            shown.insert(0, "variant", shown.index, allow_duplicates=True)
            yield f"Held-out recall of each class on {name}", shown


def _summary(study: Analysis) -> pd.DataFrame:
    summary = study.summary()
    metric = describe(study.metric)
    others = [name for name in study.metrics if name.startswith("test_") and name != study.metric]
    columns = {
        "variant": summary.index,
        _short_name(study.metric): summary[study.metric].map(metric.value),
        "sd": summary[f"{study.metric}_sd"].map(metric.number),
    }
    for name in *others, "search_accuracy":
        if summary[name].notna().any():
            # Beside another score, "held out" would not say what was measured.
            heading = "accuracy" if name == "test_accuracy" else _short_name(name)
            columns[heading] = summary[name].map(describe(name).value)
    for axis in "feature", "instance":
        if len(study.datasets) == 1:
            columns[f"{axis}s"] = _formatted(summary[f"{axis}s"], ",.1f")
        else:  # counts from different tables do not add up
            columns[f"{axis}s"] = _formatted(summary[f"{axis}_fraction"], ".1%")
    columns["stability"] = _formatted(summary["stability"], ".2f")
    for cost in "evaluations", "seconds":
        columns[cost] = summary[cost].map(describe(cost).number)
    if summary["failed"].any():
        columns["failed"] = [f"{row.failed} of {row.runs}" for row in summary.itertuples()]
    return pd.DataFrame({name: list(cells) for name, cells in columns.items()})


def _short_name(column: str) -> str:
    name = column.removeprefix("test_")
    is_taken = name in ("variant", "sd", "features", "instances", "stability", "seconds")
    return _SHORT_NAMES.get(column, column if is_taken else name)


def _method(study: Analysis, within: bool) -> Iterator[str]:
    yield (
        f"{len(study.runs):,} runs with seed {study.seed}. Every variant had the same splits and "
        "seeds, and scaling and selection saw training rows only."
    )
    for name, dataset in study.datasets.items():
        budget = study.outline.budgets.get(name)
        yield " ".join([f"{name}:", *dataset.notes, *([f"Budget: {budget}."] if budget else [])])
    if within:
        test = "the corrected resampled t-test within each data set"
    else:
        test = "Wilcoxon's signed-rank test across data sets"
    yield (
        f"A clear difference has p < 0.05 by {test}, after Holm's correction for all the "
        "differences that were tested with it. Intervals are not corrected for their number."
    )
    if ranking := findings.ranking_of(study):
        yield (
            f"Friedman's test that {len(ranking.ranks)} variants rank alike gives "
            f"p = {ranking.p:.2g}. The best mean rank is {ranking.ranks.iloc[0]:.2f} "
            f"({ranking.ranks.index[0]}), and the critical difference is "
            f"{ranking.critical_difference:.2f}."
        )
        if study.design.ranked != study.design.names:
            yield "The ranks leave out the methods' own random searches."


def _formatted(values: pd.Series, form: str) -> pd.Series:
    return values.map(lambda value: "-" if pd.isna(value) else format(value, form))
