"""Pictures of a study. Each method returns a matplotlib figure that pyplot does not know of."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from evosel.plots import new_axes, new_figure, plain
from evosel.studies.analysis.analysis import Analysis, fitness_identity
from evosel.studies.analysis.metrics import describe
from evosel.studies.reporting.findings import is_judged_per_dataset
from evosel.studies.reporting.rank_diagram import INCHES_A_LETTER, rank_diagram

_LONGEST_NAME = 110
_MOST_FEATURES = 40
_POINTS_A_CURVE = 150
# Grey is left for the baselines.
_COLOURS = ("C0", "C1", "C2", "C3", "C4", "C5", "C6", "C8", "C9")
_MARKERS, _DASHES = "osD^vP", ("-", "--", "-.")
_BASELINE_COLOURS, _BASELINE_MARKERS = ("0.0", "0.55"), "X*hp<>"


class NothingToPlot(ValueError):
    """The study has no results of the kind that this picture shows."""


class Plots:
    """`study.plot`. A variant looks the same in every picture, and baselines are grey or black.

    A `metric` is any measured column of the study's runs; by default it is the study's own.
    """

    def __init__(self, study: Analysis) -> None:
        self._study = study
        self._styles: dict[str, dict[str, Any]] = {}
        contenders = [variant.name for variant in study.design.contenders]
        baselines = [name for name in study.design.names if name not in contenders]
        looks = itertools.product(zip(_MARKERS, itertools.cycle(_DASHES)), _COLOURS)
        for name, ((marker, dashes), colour) in zip(contenders, itertools.cycle(looks)):
            self._styles[name] = {"color": colour, "marker": marker, "linestyle": dashes}
        greys = itertools.product(_BASELINE_MARKERS, _BASELINE_COLOURS)
        for name, (marker, colour) in zip(baselines, itertools.cycle(greys)):
            self._styles[name] = {"color": colour, "marker": marker, "linestyle": ":"}
        for name, style in self._styles.items():
            style["label"] = plain(name, _LONGEST_NAME)

    def effects(self, metric: str | None = None, per_dataset: bool | None = None) -> Figure:
        """Effects and interactions with 95% intervals; filled if clear after Holm's correction."""
        study, measured = self._study, describe(self._study.metric_named(metric))
        within = is_judged_per_dataset(study) if per_dataset is None else per_dataset
        tables = study.effects(metric, within), study.interactions(metric, within)
        table = pd.concat(tables, ignore_index=True).dropna(subset="effect")
        if table.empty:
            raise NothingToPlot("this study has no effects: it needs a factor with two levels")
        table[["effect", "low", "high"]] *= measured.scale
        is_interaction = ~table["factor"].isin(study.design.factors)
        factor = (table["factor"] + ": ").mask(table["factor"] == "strategy", "")
        against = (" vs " + table["against"]).mask(is_interaction, "")
        rows, names = pd.factorize(factor + table["level"] + against)
        labels = [plain(name, _LONGEST_NAME) for name in names]

        scopes = table["dataset"].unique()
        legend_width = 1.3 if len(scopes) > 1 else 0
        height = 1.3 + len(names) * (0.2 + 0.09 * len(scopes))
        axes = new_axes(size=(4.5 + _width(labels) + legend_width, height))
        axes.axvline(0, color="0.4", linewidth=0.8)
        for number, scope in enumerate(scopes):
            is_in_scope = (table["dataset"] == scope).to_numpy()
            part, colour = table[is_in_scope], f"C{number % 10}"
            places = rows[is_in_scope] + 0.7 * ((number + 0.5) / len(scopes) - 0.5)
            axes.hlines(places, part["low"], part["high"], colour, label=plain(scope))
            fills = np.where(part["significant"], colour, "white")
            axes.scatter(part["effect"], places, 30, fills, edgecolors=colour, zorder=3)
        if is_interaction.any() and not is_interaction.all():
            axes.axhline(rows[is_interaction].min() - 0.5, color="0.8", linewidth=0.8)
        axes.set_yticks(range(len(names)), labels, fontsize="small")
        unit = " (points)" if measured.is_share else ""
        axes.set(ylim=(len(names) - 0.5, -0.5), xlabel=f"change in {plain(measured.words)}{unit}")
        axes.set_title(f"95% intervals; filled: p < 0.05 ({table['test'].iloc[0]}, Holm)", size=9)
        axes.grid(axis="x", alpha=0.25)
        if len(scopes) > 1:
            _add_legend(axes)
        return axes.figure

    def convergence(self, dataset: str | None = None) -> Figure:
        """The median best fitness by evaluations, with quartile bands. A panel for each fitness."""
        name, curves = self._curves(dataset, "best")
        fitnesses = [fitness_identity(self._study.records[run]) for run in curves["run"]]
        # `auto` may tune its fitness on each split, and a variant still belongs in one panel.
        panel_of = curves.assign(panel=fitnesses).groupby("variant")["panel"].transform("first")
        panels = [panel for _, panel in curves.groupby(panel_of, sort=False)]
        heights = [max(2.6, 0.8 + 0.2 * panel["variant"].nunique()) for panel in panels]
        figure = new_figure((5.8 + _width(self._labels(curves["variant"])), sum(heights)))
        grid = figure.subplots(len(panels), squeeze=False, height_ratios=heights)
        for axes, panel in zip(grid[:, 0], panels, strict=True):
            self._draw_quartiles(axes, panel, "best")
            axes.set_ylabel("best search fitness")
            fitness = plain(panel["fitness"].iloc[0], 40)
            axes.set_title(f"{plain(name, 30)}, {fitness}: median and quartiles", size=9)
        return figure

    def diversity(self, dataset: str | None = None) -> Figure:
        """How far apart a population's genomes are, by evaluations: the median and quartiles."""
        name, curves = self._curves(dataset, "diversity")
        axes = self._axes_with_legend(curves["variant"])
        self._draw_quartiles(axes, curves, "diversity")
        axes.set_ylabel("diversity of the population")
        axes.set_ylim(bottom=0)
        axes.set_title(f"{plain(name, 30)}: median and quartiles", size=9)
        return axes.figure

    def accuracy_against_size(
        self, dataset: str | None = None, metric: str | None = None
    ) -> Figure:
        """A held-out score against the share of cells kept, on one data set or the mean of all."""
        study, column = self._study, self._study.metric_named(metric)
        names = list(study.datasets) if dataset is None else [study.dataset_named(dataset)]
        runs = study.runs[study.runs["dataset"].isin(names)]
        by_dataset = runs.assign(cells=_percent_of_cells(runs)).groupby(
            ["variant", "dataset"], sort=False
        )
        points = by_dataset.agg(cells=("cells", "mean"), mean=(column, "mean"), sd=(column, "std"))
        points = points.groupby("variant", sort=False).mean().dropna(subset=["cells", "mean"])
        if points.empty:
            raise NothingToPlot("no run finished")
        points[["mean", "sd"]] *= describe(column).scale
        axes = self._axes_with_legend(points.index)
        for variant, (cells, mean, deviation) in points.iterrows():
            style = self._styles[variant] | {"linestyle": ""}
            axes.plot(cells, mean, markersize=7, zorder=3, **style)
            axes.vlines(cells, mean - deviation, mean + deviation, style["color"], lw=1, alpha=0.4)
        where = plain(names[0], 30) if len(names) == 1 else f"{len(names)} data sets"
        axes.set_title(f"{where}: means, and standard deviations between splits", size=9)
        axes.set(xlabel="cells kept (%)", ylabel=_axis_label(column))
        _finish(axes)
        return axes.figure

    def fronts(self, dataset: str | None = None) -> Figure:
        """The points of every run's front: their held-out scores against the cells kept."""
        name, fronts = self._study.dataset_named(dataset), self._study.fronts
        fronts = fronts[fronts["dataset"] == name]
        if fronts.empty:
            raise NothingToPlot(f"no search with several objectives finished on {name!r}")
        column = next(column for column in fronts if column.startswith("test_"))
        axes = self._axes_with_legend(fronts["variant"])
        for variant, points in fronts.groupby("variant", sort=False):
            scores = describe(column).scale * points[column]
            style = self._styles[variant] | {"linestyle": ""}
            axes.plot(_percent_of_cells(points), scores, markersize=4, alpha=0.5, **style)
        axes.set_title(f"{plain(name, 30)}: every point of every run's front", size=9)
        axes.set(xlabel="cells kept (%)", ylabel=_axis_label(column))
        _finish(axes)
        return axes.figure

    def critical_difference(
        self, metric: str | None = None, methods: Sequence[str] | None = None
    ) -> Figure:
        """Demšar's diagram: mean ranks, with a bar across each group that Nemenyi cannot split."""
        column, methods = self._study.metric_named(metric), self._study.variants_named(methods)
        try:
            ranking = self._study.ranks(column, methods)
        except ValueError as error:
            raise NothingToPlot(str(error)) from None
        styles = [self._styles[name] for name in ranking.ranks.index]
        labels, colours = ([style[key] for style in styles] for key in ("label", "color"))
        return rank_diagram(ranking, labels, colours, plain(describe(column).words))

    def feature_frequency(self, dataset: str | None = None) -> Figure:
        """How often each variant kept each feature, for the 40 that were kept most."""
        name = self._study.dataset_named(dataset)
        table = self._study.feature_frequency(name).dropna(axis=1)
        table = table.loc[:, (table < 1).any()]
        if table.empty:
            raise NothingToPlot(f"no variant left out a feature on {name!r}")
        order = np.argsort(-table.mean(axis=1).to_numpy(), kind="stable")
        shown = table.iloc[order[:_MOST_FEATURES]]
        labels, features = self._labels(shown.columns), [plain(item, 30) for item in shown.index]
        width = 1.4 + max(3.2, 0.2 * len(shown)) + _width(labels)
        axes = new_figure((width, 1.3 + 0.26 * len(labels) + _width(features))).add_subplot()
        image = axes.imshow(100 * shown.T, cmap="Blues", vmin=0, vmax=100, aspect="auto")
        axes.set_xticks(range(len(shown)), features, rotation=90, fontsize="small")
        axes.set_yticks(range(len(labels)), labels, fontsize="small")
        axes.figure.colorbar(image, ax=axes, label="% of runs", aspect=4 + len(labels))
        count = "" if len(shown) == len(table) else f"{len(shown)} of {len(table):,} "
        axes.set_title(f"{plain(name, 30)}: how often {count}features were kept", size=9)
        return axes.figure

    def _curves(self, dataset: str | None, column: str) -> tuple[str, pd.DataFrame]:
        name, curves = self._study.dataset_named(dataset), self._study.curves
        curves = curves[(curves["dataset"] == name) & curves[column].notna()]
        if curves.empty:
            raise NothingToPlot(f"no search on {name!r} has a log of its {column}")
        return name, curves

    def _draw_quartiles(self, axes: Any, curves: pd.DataFrame, column: str) -> None:
        for variant, points in curves.groupby("variant", sort=False):
            evaluations, (low, median, high) = _quartiles(points, column)
            style = self._styles[variant]
            # A marker ends each line, which also shows a search that has only one point.
            axes.plot(evaluations, median, linewidth=1.4, markersize=4, markevery=[-1], **style)
            axes.fill_between(evaluations, low, high, color=style["color"], alpha=0.1, linewidth=0)
        axes.set_xlabel("evaluations")
        _finish(axes)

    def _axes_with_legend(self, variants: Any) -> Any:
        labels = self._labels(variants)
        return new_axes(size=(5.8 + _width(labels), max(3.8, 0.8 + 0.2 * len(labels))))

    def _labels(self, variants: Any) -> list[str]:
        return [self._styles[variant]["label"] for variant in variants.unique()]


def _width(labels: Iterable[str]) -> float:
    return INCHES_A_LETTER * max(map(len, labels))


def _percent_of_cells(subsets: pd.DataFrame) -> pd.Series:
    return 100 * subsets["feature_fraction"] * subsets["instance_fraction"]


def _axis_label(column: str) -> str:
    metric = describe(column)
    return plain(metric.words) + (" (%)" if metric.is_share else "")


def _add_legend(axes: Any) -> None:
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")


def _finish(axes: Any) -> None:
    """Give the axes a legend, a grid, and a log scale for x with few enough labels to read."""
    axes.set_xscale("log")
    decades = np.ptp(np.log10(axes.get_xlim()))
    if decades < 1:
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    else:
        digits = (1, 2, 5) if decades < 2 else (1, 3) if decades < 3 else (1,)
        axes.xaxis.set_major_locator(LogLocator(subs=digits, numticks=9))
    axes.xaxis.set_major_formatter("{x:,.10g}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    _add_legend(axes)


def _quartiles(points: pd.DataFrame, column: str) -> tuple[np.ndarray, np.ndarray]:
    """Evaluations, from where every run has a value, and the runs' quartiles at each."""
    pairs = points[["evaluations", column]].to_numpy()
    runs = [pairs[rows].T for rows in points.groupby("run").indices.values()]
    start = max(1, *(spent[0] for spent, _ in runs))
    end = max(start, points["evaluations"].max())
    evaluations = np.unique(np.geomspace(start, end, _POINTS_A_CURVE).round())
    latest = [values[np.searchsorted(spent, evaluations, "right") - 1] for spent, values in runs]
    return evaluations, np.percentile(latest, (25, 50, 75), axis=0)
