"""A finished study: its runs, and the answers that follow from them."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from evosel.studies import report, statistics
from evosel.studies.budget import Budget
from evosel.studies.datasets import Dataset
from evosel.studies.design import Contrast, Design
from evosel.studies.records import Job, Record
from evosel.text import suggest

if TYPE_CHECKING:
    from evosel.studies.plots import Plots

METRICS = (
    "test_accuracy",
    "test_balanced_accuracy",
    "search_accuracy",
    "gap",
    "search_fitness",
    "features",
    "instances",
    "feature_fraction",
    "instance_fraction",
    "evaluations",
    "seconds",
)
_SUBSET = ("kept_features", "kept_instances")
_TEST_COLUMNS = ("effect", "low", "high", "p", "p_holm", "significant", "n", "test")


class Study:
    """What `ablate` returns. Accuracies are fractions, and differences are paired by split.

    Attributes:
        runs: a row for each run, with NaN for the measurements of one that failed.
        datasets, design, budgets, seed: what was run. A data set's `splits` have row masks.
        reused: how many runs came from the output folder.
        output: the folder that the report was last written to, or None.
    """

    def __init__(
        self,
        design: Design,
        datasets: Mapping[str, Dataset],
        jobs: list[Job],
        records: list[Record],
        budgets: Mapping[str, list[Budget]],
        seed: int,
        reused: int,
    ) -> None:
        self.design, self.datasets, self.budgets = design, datasets, budgets
        self.seed, self.reused = seed, reused
        self.output: Path | None = None
        self._records = records
        self.runs = _tabulate(design, datasets, jobs, records)

    @property
    def failures(self) -> pd.DataFrame:
        """The runs that failed, with each one's `error` and `traceback`."""
        failed = self.runs[self.runs["error"] != ""]
        traces = [self._records[row]["traceback"] for row in failed.index]
        place = ["dataset", "variant", "repeat", "fold", "seed", "error"]
        return failed[place].assign(traceback=traces)

    @property
    def curves(self) -> pd.DataFrame:
        """The best search fitness by evaluations spent. `run` is a row of `runs`."""
        rows = [
            (run, record["fitness"], *point)
            for run, record in enumerate(self._records)
            for point in record.get("curve", ())
        ]
        curves = pd.DataFrame(rows, columns=["run", "fitness", "evaluations", "best"])
        return curves.join(self.runs[["dataset", "variant"]], on="run")

    @property
    def plot(self) -> "Plots":
        """The pictures: `study.plot.effects()` and so on. They need matplotlib."""
        from evosel.studies.plots import Plots

        return Plots(self)

    def summary(self, per_dataset: bool = False) -> pd.DataFrame:
        """Each variant's means, in which every data set counts alike.

        `test_accuracy_sd` is between splits, and `stability` is that of the chosen features.
        """
        grouped = self.runs.groupby(["dataset", "variant"], sort=False)
        table = grouped[list(METRICS)].mean()
        table.insert(1, "test_accuracy_sd", grouped["test_accuracy"].std())
        table["stability"] = self.stability().stack()
        counts = pd.DataFrame({"runs": grouped.size()})
        counts["failed"] = counts["runs"] - grouped["test_accuracy"].count()
        if not per_dataset:
            table = table.groupby("variant", sort=False).mean()
            counts = counts.groupby("variant", sort=False).sum()
        return table.join(counts)

    def effects(self, metric: str = "test_accuracy", per_dataset: bool = False) -> pd.DataFrame:
        """Each level's mean difference from its factor's first, with a 95% interval.

        On one data set, or `per_dataset`, the test is the corrected resampled t. Across several
        it is Wilcoxon's. `p_holm` is corrected for all effects and interactions together.
        """
        return self._factor_tests(metric, per_dataset)[0]

    def interactions(
        self, metric: str = "test_accuracy", per_dataset: bool = False
    ) -> pd.DataFrame:
        """In a factorial, how much one level's effect grows with a level of another factor."""
        return self._factor_tests(metric, per_dataset)[1]

    def comparisons(self, metric: str = "test_accuracy", per_dataset: bool = False) -> pd.DataFrame:
        """Every pair of variants, tested as `effects` are and corrected together."""
        return self._tests(self.design.pairs(), ("variant", "against"), metric, per_dataset)

    def against_baselines(
        self, metric: str = "test_accuracy", per_dataset: bool = False
    ) -> pd.DataFrame:
        """Every variant against no selection and against random search, corrected together."""
        contrasts = self.design.against_baselines()
        return self._tests(contrasts, ("variant", "against"), metric, per_dataset)

    def ranks(self, metric: str = "test_accuracy") -> statistics.Ranking:
        """Friedman's ranks of the variants' means, across the data sets that all of them ran on."""
        means = self.summary(per_dataset=True)[_checked(metric)].unstack(sort=False)
        return statistics.friedman(means.dropna(axis=1, how="all").dropna())

    def feature_frequency(self, dataset: str | None = None) -> pd.DataFrame:
        """The share of each variant's runs that kept each feature, on that or the only data set."""
        name = self.dataset_named(dataset)
        columns = self.datasets[name].columns
        variants = [variant.name for variant in self.design.variants]
        counts = {variant: np.zeros(len(columns) + 1) for variant in variants}
        for record, at, variant in zip(
            self._records, self.runs["dataset"], self.runs["variant"], strict=True
        ):
            if at == name and "error" not in record:
                counts[variant][[*record["kept_features"], -1]] += 1  # the last counts runs
        table = pd.DataFrame(counts)
        return (table.iloc[:-1] / table.iloc[-1]).set_axis(pd.Index(columns, name="feature"))

    def stability(self) -> pd.DataFrame:
        """By data set and variant, 1 if every run kept the same features and about 0 by chance."""
        runs = self.runs.groupby(["dataset", "variant"])["test_accuracy"].count()
        rows = {
            name: {
                variant: statistics.stability(shares.to_numpy(), runs[name, variant])
                for variant, shares in self.feature_frequency(name).items()
            }
            for name in self.datasets
        }
        return pd.DataFrame(rows).T.rename_axis(index="dataset", columns="variant")

    def report(self) -> str:
        """The report in Markdown, without pictures."""
        return report.markdown(self)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the tables as CSV, the plots, and `report.md`."""
        from evosel.studies.output import write_study

        self.output = write_study(self, folder)

    def dataset_named(self, name: str | None) -> str:
        """That name if the study has it; None stands for the only one."""
        if name is None and len(self.datasets) == 1:
            return next(iter(self.datasets))
        if name is None or name not in self.datasets:
            raise ValueError(
                f"name one of the data sets, not {name!r}.{suggest(name, self.datasets)}"
            )
        return name

    def __repr__(self) -> str:
        return report.text(self)

    def _repr_html_(self) -> str:
        return report.html(self)

    def _factor_tests(self, metric: str, per_dataset: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
        effects, interactions = self.design.effects(), self.design.interactions()
        labels = "factor", "level", "against"
        table = self._tests(effects + interactions, labels, metric, per_dataset)
        is_effect = table["factor"].isin(self.design.factors)
        return table[is_effect].reset_index(drop=True), table[~is_effect].reset_index(drop=True)

    def _tests(
        self, contrasts: list[Contrast], labels: tuple[str, ...], metric: str, per_dataset: bool
    ) -> pd.DataFrame:
        differences = {name: self._differences(name, contrasts, metric) for name in self.datasets}
        found: list[tuple[str, Contrast, statistics.Difference]] = []
        if within := per_dataset or len(self.datasets) == 1:
            for name, dataset in self.datasets.items():
                for contrast, values in zip(contrasts, differences[name], strict=True):
                    found.append((name, contrast, statistics.corrected_t(values, dataset.overlap)))
        else:
            for at, contrast in enumerate(contrasts):
                means = np.array([_mean_present(each[at]) for each in differences.values()])
                found.append(("all", contrast, statistics.wilcoxon(means)))
        rows = [{"dataset": name, **c.labels, **dataclasses.asdict(d)} for name, c, d in found]
        table = pd.DataFrame(rows, columns=["dataset", *labels, *_TEST_COLUMNS])
        table["p_holm"] = statistics.holm(table["p"].to_numpy(float))
        table["significant"] = table["p_holm"] < statistics.ALPHA
        table["test"] = "corrected t" if within else "Wilcoxon"
        return table

    def _differences(self, name: str, contrasts: list[Contrast], metric: str) -> list[np.ndarray]:
        """Each contrast on each split, from those of its terms in which no run failed."""
        runs = self.runs[self.runs["dataset"] == name]
        wide = runs.pivot(index=["repeat", "fold"], columns="variant", values=_checked(metric))
        values = dict(zip(wide.columns, wide.to_numpy(float).T, strict=True))
        differences = []
        for contrast in contrasts:
            terms = np.array([[values[variant] for variant in term] for term in contrast.terms])
            by_split = _mean_present(np.tensordot(terms, contrast.signs, (1, 0)))
            if not self.datasets[name].reshuffled:  # new seeds on one split are no new evidence
                by_split = _mean_present(by_split.reshape(runs["repeat"].nunique(), -1))
            differences.append(by_split)
        return differences


def _mean_present(values: np.ndarray) -> Any:
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=0) / (~np.isnan(values)).sum(axis=0)


def _checked(metric: str) -> str:
    if metric not in METRICS:
        raise ValueError(f"unknown metric {metric!r}.{suggest(metric, METRICS)}")
    return metric


def _tabulate(
    design: Design, datasets: Mapping[str, Dataset], jobs: list[Job], records: list[Record]
) -> pd.DataFrame:
    variants = {variant.name: variant for variant in design.variants}
    columns = {name: dataset.columns for name, dataset in datasets.items()}
    rows = []
    for job, record in zip(jobs, records, strict=True):
        variant, names, split = variants[job.variant], columns[job.dataset], job.split
        row = {"error": "", **record, "baseline": variant.is_baseline}
        row |= {"variant": job.variant, "repeat": split.repeat, "fold": split.fold}
        features, instances = (record.get(name, ()) for name in _SUBSET)
        row["kept_features"] = tuple(map(names.__getitem__, features))
        row["kept_instances"] = tuple(map(datasets[job.dataset].rows.__getitem__, instances))
        if "error" not in record:
            row["gap"] = record.get("search_accuracy", np.nan) - record["test_accuracy"]
            row["features"], row["instances"] = len(features), len(instances)
            row["feature_fraction"] = len(features) / len(names)
            row["instance_fraction"] = len(instances) / np.count_nonzero(split.train)
        rows.append(row | {factor: variant.levels.get(factor) for factor in design.factors})
    order = ["dataset", "variant", *design.factors, "baseline", "repeat", "fold", "seed"]
    return pd.DataFrame(rows, columns=[*order, *METRICS, *_SUBSET, "error"])
