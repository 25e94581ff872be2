"""Writes a study's tables, plots and report to its folder."""

import importlib.util
import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from evosel.files import escape_formulas
from evosel.studies.analysis.analysis import Analysis
from evosel.studies.reporting import findings, report
from evosel.studies.storage.store import PLOTS, REPORT, TABLES, Store

_FOR_THE_STUDY = ("effects", "accuracy_against_size", "critical_difference")
_FOR_EACH_DATASET = ("convergence", "diversity", "fronts", "feature_frequency")
_OWN_PICTURE = re.compile(
    rf"({'|'.join(_FOR_THE_STUDY)}|({'|'.join(_FOR_EACH_DATASET)})-\d+-\w*)\.png"
)


def write_results(study: Analysis, store: Store) -> None:
    """Replace the tables, plots and report that an earlier study wrote there."""
    tables = _tables(study)
    for name in TABLES:
        if name in tables and not tables[name].empty:
            store.write(f"{name}.csv", partial(_write_csv, tables[name]))
        else:
            store.remove(f"{name}.csv")
    content = report.markdown(study, _write_pictures(study, store))
    store.write(REPORT, lambda path: path.write_text(content, encoding="utf-8"))


def _tables(study: Analysis) -> dict[str, pd.DataFrame]:
    def for_each_dataset(method: Callable[[str], pd.DataFrame], row: str, value: str) -> Any:
        parts = [
            method(name).melt(var_name="variant", value_name=value, ignore_index=False)
            for name in study.datasets
        ]
        return pd.concat(parts, keys=list(study.datasets), names=["dataset", row]).reset_index()

    tables = {
        "runs": study.runs,
        "summary": study.summary(per_dataset=True).reset_index(),
        "effects": _every_test(study, study.effects),
        "interactions": _every_test(study, study.interactions),
        "comparisons": _every_test(study, study.against_baselines, study.comparisons),
        "features": for_each_dataset(study.feature_frequency, "feature", "frequency"),
        "recalls": for_each_dataset(study.recalls, "class", "recall"),
        "fronts": study.fronts,
    }
    if not (differences := study.differences()).empty:
        tables["differences"] = differences.reset_index()
    if ranking := findings.ranking_of(study):
        tables["ranks"] = ranking.ranks.reset_index()
    return tables


def _every_test(study: Analysis, *methods: Callable[[str, bool], pd.DataFrame]) -> pd.DataFrame:
    """The tests on each held-out score and on the sizes, across data sets and within each."""
    scopes = (False, True) if len(study.datasets) > 1 else (False,)
    parts = {
        (metric, per_dataset, number): method(metric, per_dataset)
        for metric in (*study.outline.scores, "feature_fraction", "instance_fraction")
        for per_dataset in scopes
        for number, method in enumerate(methods)
    }
    return pd.concat(parts).droplevel([1, 2, 3]).rename_axis("metric").reset_index()


def _write_csv(table: pd.DataFrame, path: Path) -> None:
    subsets = {
        name: [json.dumps(kept, ensure_ascii=False, default=str) for kept in table[name]]
        for name in ("kept_features", "kept_instances")
        if name in table
    }
    escape_formulas(table.assign(**subsets)).to_csv(path, index=False, errors="backslashreplace")


def _write_pictures(study: Analysis, store: Store) -> dict[str, str]:
    """The paths of the pictures that were written, and their captions."""
    for old in (store.folder / PLOTS).glob("*.png"):
        if _OWN_PICTURE.fullmatch(old.name):
            store.remove(f"{PLOTS}/{old.name}")
    if importlib.util.find_spec("matplotlib") is None:
        return {}
    from evosel.studies.reporting.plots import NothingToPlot, Plots

    written = {}
    for draw, stem, caption in _pictures(study, Plots(study)):
        try:
            figure = draw()
        except NothingToPlot:
            continue
        if store.write(f"{PLOTS}/{stem}.png", partial(figure.savefig, dpi=150)):
            written[f"{PLOTS}/{stem}.png"] = caption
    return written


def _pictures(study: Analysis, plots: Any) -> Iterator[tuple[Callable[[], Any], str, str]]:
    """For each picture, the function that draws it, its file's stem and its caption."""
    for kind in _FOR_THE_STUDY:
        draw = getattr(plots, kind)
        if kind == "critical_difference":
            draw = partial(draw, methods=study.design.ranked)
        yield draw, kind, kind.replace("_", " ")
    for number, name in enumerate(study.datasets, start=1):
        # A data set's name may hold anything, so the number is what keeps the files apart.
        safe = re.sub(r"\W", "_", name, flags=re.ASCII)[:40]
        for kind in _FOR_EACH_DATASET:
            draw = partial(getattr(plots, kind), name)
            yield draw, f"{kind}-{number}-{safe}", f"{kind.replace('_', ' ')} on {name}"
