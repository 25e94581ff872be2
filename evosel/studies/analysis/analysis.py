"""A study's runs as tables, and the statistical tests on them."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from evosel.studies.analysis import statistics
from evosel.studies.analysis.metrics import MEASUREMENTS, describe
from evosel.studies.design import Contrast
from evosel.studies.outline import PLACE, Dataset, Outline, Record
from evosel.text import suggest

_SUBSET = ("kept_features", "kept_instances")
_TEST_COLUMNS = ("effect", "low", "high", "p", "p_holm", "significant", "n", "test")
_PAIR, _LEVEL = ("variant", "against"), ("factor", "level", "against")


class Analysis:
    """The numbers of a `Study`. Shares run from 0 to 1, and differences are paired by split.

    A `metric` is any measured column of `runs`. Without one, a method uses the study's own.

    Attributes:
        runs: a row for each run, with NaN for the measurements of one that failed.
        metric: the column that the report is about, such as "test_accuracy".
        metrics: all the measured columns.
        design, datasets, seed: what was run. A data set's `splits` have row masks.
    """

    def __init__(self, outline: Outline, records: list[Record]) -> None:
        self.outline, self.records = outline, records
        self.design, self.datasets, self.seed = outline.design, outline.datasets, outline.seed
        self.metric = outline.scores[0]
        self.metrics = list(outline.scores)
        if any("front" in record for record in records):
            self.metrics.append("test_hypervolume")
        self.metrics += MEASUREMENTS
        self.runs = self._tabulate()

    @property
    def failures(self) -> pd.DataFrame:
        """The runs that failed, with each one's `error` and `traceback`."""
        failed = self.runs[self.runs["error"] != ""]
        traces = [self.records[run].get("traceback", "") for run in failed.index]
        return failed[[*PLACE, "error"]].assign(traceback=traces)

    @property
    def curves(self) -> pd.DataFrame:
        """The best search fitness and the population's diversity, by evaluations spent.

        `run` is a row of `runs`.
        """
        measured = ["evaluations", "best", "diversity"]
        rows = [
            {"run": run, "fitness": record["fitness"], **dict(zip(measured, point, strict=False))}
            for run, record in enumerate(self.records)
            for point in record.get("curve", ())
        ]
        curves = pd.DataFrame(rows, columns=["run", "fitness", *measured])
        curves = curves.astype({"run": int, "diversity": float})
        return curves.join(self.runs[["dataset", "variant"]], on="run")

    @property
    def fronts(self) -> pd.DataFrame:
        """Every point of every front, from the runs that had several objectives.

        Each has the search's objectives, its held-out score and its subset. `run` is a row of
        `runs`.
        """
        rows = [
            {"run": run, **{name: record[name] for name in PLACE}, "point": number}
            | point
            | _sizes(point, record["training_rows"], self.datasets[record["dataset"]])
            for run, record in enumerate(self.records)
            for number, point in enumerate(record.get("front", ()))
        ]
        return pd.DataFrame(rows, columns=None if rows else ["run", *PLACE, "point"])

    def summary(self, per_dataset: bool = False) -> pd.DataFrame:
        """Each variant's means, in which every data set counts alike.

        A column that ends in `_sd` is the standard deviation between splits, and `stability` is
        that of the chosen features.
        """
        grouped = self.runs.groupby(["dataset", "variant"], sort=False)
        table = grouped[self.metrics].mean()
        for score in self.outline.scores:
            table.insert(table.columns.get_loc(score) + 1, f"{score}_sd", grouped[score].std())
        table["stability"] = self.stability().stack()
        counts = pd.DataFrame({"runs": grouped.size()})
        counts["failed"] = counts["runs"] - grouped["features"].count()
        if not per_dataset:
            table = table.groupby("variant", sort=False).mean()
            counts = counts.groupby("variant", sort=False).sum()
        return table.join(counts)

    def by_dataset(self, metric: str | None = None, statistic: str = "mean") -> pd.DataFrame:
        """The "mean" or the "std" over the splits, a row a data set and a column a variant."""
        values = self.runs.groupby(["dataset", "variant"])[self.metric_named(metric)]
        table = values.agg(statistic).unstack()
        return table.reindex(index=list(self.datasets), columns=self.design.names)

    def effects(self, metric: str | None = None, per_dataset: bool = False) -> pd.DataFrame:
        """Each level's mean difference from its factor's first, with a 95% interval.

        On one data set, or `per_dataset`, the test is the corrected resampled t. Across several
        it is Wilcoxon's. `p_holm` is corrected for all effects and interactions together.
        """
        table = self._factor_tests(metric, per_dataset)
        return table[table["factor"].isin(self.design.factors)].reset_index(drop=True)

    def interactions(self, metric: str | None = None, per_dataset: bool = False) -> pd.DataFrame:
        """In a factorial, how much one level's effect grows with a level of another factor."""
        table = self._factor_tests(metric, per_dataset)
        return table[~table["factor"].isin(self.design.factors)].reset_index(drop=True)

    def comparisons(
        self,
        metric: str | None = None,
        per_dataset: bool = False,
        *,
        control: str | None = None,
        methods: Sequence[str] | None = None,
    ) -> pd.DataFrame:
        """Every pair of variants, tested as `effects` are and corrected together.

        Args:
            metric: the column to compare.
            per_dataset: whether to test within each data set, and not across them.
            control: compare every other variant, baselines included, with this one only. Holm's
                correction then covers only those comparisons, within each data set.
            methods: the variants to compare; by default all.
        """
        if control is None:
            contrasts = self.design.pairs()
        else:
            contrasts = self.design.against(self.variant_named(control))
        wanted = {*self.variants_named(methods), control}
        contrasts = [contrast for contrast in contrasts if wanted.issuperset(contrast.terms[0])]
        return self._tests(contrasts, _PAIR, metric, per_dataset, apart=control is not None)

    def against_baselines(
        self, metric: str | None = None, per_dataset: bool = False
    ) -> pd.DataFrame:
        """Every variant against its own no selection and random search, corrected together."""
        return self._tests(self.design.against_baselines(), _PAIR, metric, per_dataset)

    def ranks(
        self, metric: str | None = None, methods: Sequence[str] | None = None
    ) -> statistics.Ranking:
        """Friedman's ranks of the variants' means, across the data sets that all of them ran on.

        Rank 1 is the highest score, or the smallest size or cost.
        """
        metric, methods = self.metric_named(metric), self.variants_named(methods)
        self.check_comparable(metric, methods)
        means = self.by_dataset(metric)[methods].dropna(axis=1, how="all").dropna()
        return statistics.friedman(-means if describe(metric).lower_is_better else means)

    def differences(self) -> pd.DataFrame:
        """Every setting in which the variants differed as they ran, with a row a variant.

        This includes what `auto` chose for itself. If that changed with the data set or the split,
        the cell lists each choice.
        """
        ran = pd.DataFrame([record.get("ran", {}) for record in self.records])
        names = [variant.name for variant in self.design.contenders]
        settings = ran.groupby(self.runs["variant"]).agg(_each_choice).reindex(names)
        return settings.loc[:, settings.nunique() > 1].fillna("").rename_axis("variant")

    def feature_frequency(self, dataset: str | None = None) -> pd.DataFrame:
        """The share of each variant's runs that kept each feature, on that or the only data set."""
        name = self.dataset_named(dataset)
        columns = self.datasets[name].columns
        shares = {}
        for variant, subsets in self._recorded("kept_features", name).items():
            kept = np.array([column for subset in subsets for column in subset], int)
            shares[variant] = np.bincount(kept, minlength=len(columns)) / (len(subsets) or np.nan)
        return pd.DataFrame(shares, pd.Index(columns, name="feature", tupleize_cols=False))

    def stability(self) -> pd.DataFrame:
        """By data set and variant, 1 if every run kept the same features and about 0 by chance."""
        rows = {}
        for name in self.datasets:
            subsets = self._recorded("kept_features", name)
            rows[name] = {
                variant: statistics.stability(shares.to_numpy(), len(subsets[variant]))
                for variant, shares in self.feature_frequency(name).items()
            }
        return pd.DataFrame(rows).T.rename_axis(index="dataset", columns="variant")

    def recalls(self, dataset: str | None = None) -> pd.DataFrame:
        """Each class's mean held-out recall under each variant; NaN if no split tested it."""
        name = self.dataset_named(dataset)
        means = {
            variant: pd.DataFrame(recalls, dtype=float).mean()
            for variant, recalls in self._recorded("recalls", name).items()
        }
        classes = pd.Index(self.datasets[name].classes, name="class")
        return pd.DataFrame(means, index=range(len(classes))).set_axis(classes)

    def metric_named(self, name: str | None) -> str:
        """That column if the study measured it. None stands for the study's own metric."""
        if name is None:
            return self.metric
        for column in name, f"test_{name}":
            if column in self.metrics:
                return column
        raise ValueError(f"unknown metric {name!r}.{suggest(name, self.metrics)}")

    def dataset_named(self, name: str | None) -> str:
        """That name if the study has it. None stands for the only data set."""
        if name is None and len(self.datasets) == 1:
            return next(iter(self.datasets))
        if name is None or name not in self.datasets:
            hint = suggest(name, self.datasets)
            raise ValueError(f"name one of the data sets, not {name!r}.{hint}")
        return name

    def variant_named(self, name: str) -> str:
        """That name if the study has such a variant."""
        if name not in self.design.names:
            raise ValueError(
                f"the study has no variant {name!r}.{suggest(name, self.design.names)}"
            )
        return name

    def variants_named(self, names: Sequence[str] | None) -> list[str]:
        """Those names if the study has them all. None stands for every variant."""
        if names is None:
            return self.design.names
        listed = [names] if isinstance(names, str) else dict.fromkeys(names)
        return [self.variant_named(name) for name in listed]

    def check_comparable(self, metric: str, variants: Sequence[str]) -> None:
        """Refuse to compare search fitnesses that are different functions."""
        if metric != "search_fitness":
            return
        first_seen: dict[tuple[str, int, int], Record] = {}
        for record in self.records:
            if record["variant"] in variants and "fitness" in record:
                split = record["dataset"], record["repeat"], record["fold"]
                first = first_seen.setdefault(split, record)
                if fitness_identity(first) != fitness_identity(record):
                    raise ValueError(
                        f"search_fitness cannot compare {first['variant']!r} with "
                        f"{record['variant']!r}: they maximise different fitnesses, or the same "
                        f"one for different classifiers. Compare {self.metric} instead"
                    )

    def _recorded(self, field: str, dataset: str) -> dict[str, list[Any]]:
        """For each variant, that field of each of its runs that has one."""
        found: dict[str, list[Any]] = {name: [] for name in self.design.names}
        for record in self.records:
            if record["dataset"] == dataset and field in record:
                found[record["variant"]].append(record[field])
        return found

    def _factor_tests(self, metric: str | None, per_dataset: bool) -> pd.DataFrame:
        contrasts = self.design.effects() + self.design.interactions()
        return self._tests(contrasts, _LEVEL, metric, per_dataset)

    def _tests(
        self,
        contrasts: list[Contrast],
        labels: tuple[str, ...],
        metric: str | None,
        per_dataset: bool,
        apart: bool = False,
    ) -> pd.DataFrame:
        """A row for each test. With `apart`, Holm's correction takes each data set on its own."""
        metric = self.metric_named(metric)
        for contrast in contrasts:
            for term in contrast.terms:
                self.check_comparable(metric, term)
        paired = {name: self._paired(name, contrasts, metric) for name in self.datasets}
        within = per_dataset or len(self.datasets) == 1
        rows = []
        if within:
            for name, dataset in self.datasets.items():
                for contrast, values in zip(contrasts, paired[name], strict=True):
                    found = statistics.corrected_t(values, dataset.overlap)
                    rows.append({"dataset": name, **contrast.labels, **dataclasses.asdict(found)})
        else:
            for number, contrast in enumerate(contrasts):
                means = [_mean_present(values[number]) for values in paired.values()]
                found = statistics.wilcoxon(np.array(means))
                rows.append({"dataset": "all", **contrast.labels, **dataclasses.asdict(found)})
        table = pd.DataFrame(rows, columns=["dataset", *labels, *_TEST_COLUMNS])
        p = table["p"].astype(float)
        if apart:
            table["p_holm"] = p.groupby(table["dataset"]).transform(statistics.holm)
        else:
            table["p_holm"] = statistics.holm(p)
        table["significant"] = table["p_holm"] < statistics.ALPHA
        table["test"] = "corrected t" if within else "Wilcoxon"
        return table

    def _paired(self, name: str, contrasts: list[Contrast], metric: str) -> list[np.ndarray]:
        """Each contrast on each split, from those of its terms in which no run failed."""
        runs = self.runs[self.runs["dataset"] == name]
        wide = runs.pivot(index=["repeat", "fold"], columns="variant", values=metric)
        wide = wide.reindex(columns=self.design.names)
        values = dict(zip(wide.columns, wide.to_numpy(float).T, strict=True))
        differences = []
        for contrast in contrasts:
            terms = np.array([[values[variant] for variant in term] for term in contrast.terms])
            by_split = _mean_present(np.tensordot(terms, contrast.signs, (1, 0)))
            if not self.datasets[name].reshuffled:  # new seeds on one split are no new evidence
                by_split = _mean_present(by_split.reshape(runs["repeat"].nunique(), -1))
            differences.append(by_split)
        return differences

    def _tabulate(self) -> pd.DataFrame:
        variants = {variant.name: variant for variant in self.design.variants}
        rows = []
        for record in self.records:
            variant = variants[record["variant"]]
            row = {"error": "", "stopped": "", "kept_features": (), "kept_instances": (), **record}
            if "error" not in record:
                row |= _sizes(record, record["training_rows"], self.datasets[record["dataset"]])
                row["gap"] = row.get("search_accuracy", np.nan) - row.get("test_accuracy", np.nan)
            row |= {factor: variant.levels.get(factor) for factor in self.design.factors}
            rows.append(row | {"baseline": variant.is_baseline})
        place = ["dataset", "variant", *self.design.factors, "baseline", "repeat", "fold", "seed"]
        return pd.DataFrame(rows, columns=[*place, *self.metrics, "stopped", *_SUBSET, "error"])


def fitness_identity(record: Record) -> str:
    """What is equal in two runs if they maximised the same function."""
    return record["fitness_key" if "fitness_key" in record else "fitness"]


def _sizes(subset: Record, training_rows: int, dataset: Dataset) -> dict[str, Any]:
    """A subset's sizes, and its columns and rows as the user knows them.

    An outside method that makes new columns or rows has only a count of them.
    """
    columns, rows = (subset.get(axis, ()) for axis in _SUBSET)
    features, instances = subset.get("features", len(columns)), subset.get("instances", len(rows))
    return {
        "features": features,
        "instances": instances,
        "feature_fraction": features / len(dataset.columns),
        "instance_fraction": instances / training_rows,
        "kept_features": tuple(map(dataset.columns.__getitem__, columns)),
        "kept_instances": tuple(map(dataset.rows.__getitem__, rows)),
    }


def _each_choice(settings: pd.Series) -> str | None:
    choices = sorted(settings.dropna().unique(), key=lambda text: (len(text), text))
    if len(choices) > 2 and all(choice.isdigit() for choice in choices):
        return f"{choices[0]} to {choices[-1]}"
    return " / ".join(choices) or None


def _mean_present(values: np.ndarray) -> Any:
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=0) / (~np.isnan(values)).sum(axis=0)
