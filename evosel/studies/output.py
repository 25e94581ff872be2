"""Writes a study's tables, plots and report to a folder."""

import importlib.util
import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from evosel.atomic import write_atomically
from evosel.studies import report
from evosel.studies.store import PLOTS, REPORT, TABLES, Store
from evosel.studies.study import Study

_TESTED = ("test_accuracy", "test_balanced_accuracy", "feature_fraction", "instance_fraction")
_PER_DATASET = ("convergence", "feature_frequency")
_PICTURE = re.compile(
    rf"(effects|accuracy_against_size|critical_difference|({'|'.join(_PER_DATASET)})-\d+-\w*)\.png"
)
# A spreadsheet would run such a cell as a formula.
_FORMULA = re.compile(r"\s*([=@]|[-+](?![\d.]+$))")


def write_study(study: Study, folder: str | os.PathLike[str]) -> Path:
    """Replace what an earlier study wrote there, but keep its finished runs."""
    store = Store(folder)
    store.begin(study.seed)
    tables = _tables(study)
    for name in TABLES:
        path = store.folder / f"{name}.csv"
        if name not in tables or tables[name].empty:
            path.unlink(missing_ok=True)
            continue
        with write_atomically(path) as temporary:
            _as_text(tables[name]).to_csv(temporary, index=False, errors="backslashreplace")
    pictures = _write_pictures(study, store.folder)
    with write_atomically(store.folder / REPORT) as temporary:
        temporary.write_text(report.markdown(study, pictures), encoding="utf-8")
    return store.folder


def _tables(study: Study) -> dict[str, pd.DataFrame]:
    def every_test(*methods: Callable[..., pd.DataFrame]) -> pd.DataFrame:
        scopes = (False, True) if len(study.datasets) > 1 else (False,)
        parts = {
            (metric, scope, number): method(metric, scope)
            for metric in _TESTED
            for scope in scopes
            for number, method in enumerate(methods)
        }
        return pd.concat(parts).droplevel([1, 2, 3]).rename_axis("metric").reset_index()

    frequencies = {name: study.feature_frequency(name).stack() for name in study.datasets}
    tables = {
        "runs": study.runs,
        "summary": study.summary(per_dataset=True).reset_index(),
        "effects": every_test(study.effects),
        "interactions": every_test(study.interactions),
        "comparisons": every_test(study.against_baselines, study.comparisons),
        "features": pd.concat(frequencies, names=["dataset", "feature", "variant"])
        .rename("frequency")
        .reset_index(),
    }
    with suppress(ValueError):  # one data set has no ranks
        tables["ranks"] = study.ranks().ranks.reset_index()
    return tables


def _as_text(table: pd.DataFrame) -> pd.DataFrame:
    def cell(value: Any) -> Any:
        if isinstance(value, tuple):
            return json.dumps(value, ensure_ascii=False, default=str)
        return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value

    words = table.select_dtypes(exclude=["number", "bool"])
    return table.assign(**{name: words[name].map(cell) for name in words})


def _write_pictures(study: Study, folder: Path) -> dict[str, str]:
    for old in (folder / PLOTS).glob("*.png"):
        if _PICTURE.fullmatch(old.name):
            old.unlink()
    if importlib.util.find_spec("matplotlib") is None:
        return {}
    from evosel.plots import save
    from evosel.studies.plots import NothingToPlot

    (folder / PLOTS).mkdir(exist_ok=True)
    written = {}
    for stem, caption, draw in _pictures(study):
        with suppress(NothingToPlot):
            save(draw(), folder / PLOTS / f"{stem}.png")
            written[f"{PLOTS}/{stem}.png"] = caption
    return written


def _pictures(study: Study) -> Iterator[tuple[str, str, Callable[[], Any]]]:
    for kind in "effects", "accuracy_against_size", "critical_difference":
        yield kind, kind.replace("_", " "), getattr(study.plot, kind)
    for number, name in enumerate(study.datasets, start=1):
        # A data set's name may hold anything, so the number is what keeps the files apart.
        safe = re.sub(r"\W", "_", name, flags=re.ASCII)[:40]
        for kind in _PER_DATASET:
            caption = f"{kind.replace('_', ' ')} on {name}"
            yield f"{kind}-{number}-{safe}", caption, partial(getattr(study.plot, kind), name)
