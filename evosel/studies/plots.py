"""Pictures of a study. Each method returns a matplotlib figure that pyplot does not know of."""

import itertools
import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from evosel.plots import new_axes, new_figure, plain
from evosel.studies.report import WORDS, judged_per_dataset

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from evosel.studies.study import Study

_LONGEST_NAME = 110
_INCHES_A_LETTER = 0.068
_MOST_FEATURES = 40
_MARKERS = "osD^vP"
_DASHES = ("-", "--", "-.")


class NothingToPlot(ValueError):
    """The study has no results of the kind that this picture shows."""


class Plots:
    """`study.plot`. A variant looks the same in every picture, and baselines are grey or black."""

    def __init__(self, study: "Study") -> None:
        self._study = study
        self._styles: dict[str, dict[str, Any]] = {}
        for is_baseline in False, True:
            alike = [v.name for v in study.design.variants if v.is_baseline == is_baseline]
            for number, name in enumerate(alike):
                colours = ["0.0", "0.55"] if is_baseline else [f"C{n}" for n in (*range(7), 8, 9)]
                lap, colour = divmod(number, len(colours))
                self._styles[name] = {
                    "color": colours[colour],
                    "marker": ("X*" if is_baseline else _MARKERS)[lap % (2 if is_baseline else 6)],
                    "linestyle": ":" if is_baseline else _DASHES[lap % len(_DASHES)],
                    "label": plain(name, _LONGEST_NAME),
                }

    def effects(self, metric: str = "test_accuracy", per_dataset: bool | None = None) -> "Figure":
        """Effects and interactions with 95% intervals; filled if clear after Holm's correction."""
        study = self._study
        within = judged_per_dataset(study) if per_dataset is None else per_dataset
        tables = study.effects(metric, within), study.interactions(metric, within)
        table = pd.concat(tables, ignore_index=True).dropna(subset="effect")
        if table.empty:
            raise NothingToPlot("this study has no effects: it needs a factor with two levels")
        crossed = ~table["factor"].isin(study.design.factors)
        against = (" vs " + table["against"]).mask(crossed, "")
        rows, names = pd.factorize(table["factor"] + ": " + table["level"] + against)
        labels = [plain(name, _LONGEST_NAME) for name in names]
        scopes, scale = table["dataset"].unique(), 100 if metric in WORDS else 1
        height = 1.3 + len(names) * (0.24 + 0.09 * len(scopes))
        axes = new_axes(size=(4.5 + _width(labels) + 1.3 * (len(scopes) > 1), height))
        axes.axvline(0, color="0.4", linewidth=0.8)
        for number, scope in enumerate(scopes):
            mine = (table["dataset"] == scope).to_numpy()
            part, colour = table[mine], f"C{number % 10}"
            places = rows[mine] + 0.7 * ((number + 0.5) / len(scopes) - 0.5)
            axes.hlines(
                places, scale * part["low"], scale * part["high"], colour, label=plain(scope)
            )
            fills = np.where(part["significant"], colour, "white")
            axes.scatter(scale * part["effect"], places, 30, fills, edgecolors=colour, zorder=3)
        if crossed.any() and not crossed.all():
            axes.axhline(rows[crossed].min() - 0.5, color="0.8", linewidth=0.8)
        axes.set_yticks(range(len(names)), labels, fontsize="small")
        name, unit = WORDS.get(metric, (metric, ""))
        axes.set(
            ylim=(len(names) - 0.5, -0.5), xlabel=f"change in {name}" + f" ({unit})" * bool(unit)
        )
        axes.set_title(f"95% intervals; filled: p < 0.05 ({table['test'].iloc[0]}, Holm)", size=9)
        axes.grid(axis="x", alpha=0.25)
        if len(scopes) > 1:
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
        return axes.figure

    def convergence(self, dataset: str | None = None) -> "Figure":
        """The median best fitness by evaluations, with quartile bands. A panel for each fitness."""
        name, curves = self._study.dataset_named(dataset), self._study.curves
        panels = curves[curves["dataset"] == name].groupby("fitness", sort=False)
        if not len(panels):
            raise NothingToPlot(f"no search finished on {name!r}")
        heights = [max(3.2, 0.8 + 0.2 * panel["variant"].nunique()) for _, panel in panels]
        figure = new_figure((5.8 + _width(self._labels(curves["variant"])), sum(heights)))
        grid = figure.subplots(len(panels), squeeze=False, height_ratios=heights)
        for axes, (fitness, panel) in zip(grid[:, 0], panels, strict=True):
            for variant, points in panel.groupby("variant", sort=False):
                steps, (low, median, high) = _quartiles(points)
                style = self._styles[variant] | {"marker": "o" * (len(steps) == 1)}
                axes.plot(steps, median, linewidth=1.4, **style)
                axes.fill_between(steps, low, high, color=style["color"], alpha=0.15, linewidth=0)
            axes.set(xscale="log", xlabel="evaluations", ylabel="best search fitness")
            axes.set_title(f"{plain(name, 30)}, {plain(fitness, 40)}: median and quartiles", size=9)
            _finish(axes)
        return figure

    def accuracy_against_size(self, dataset: str | None = None) -> "Figure":
        """Held-out accuracy against the share of cells kept, on one data set or the mean of all."""
        study, summary = self._study, self._study.summary(per_dataset=True)
        name = None if dataset is None else study.dataset_named(dataset)
        summary = summary if name is None else summary.loc[[name]]
        cells = study.runs.assign(cells=lambda r: r["feature_fraction"] * r["instance_fraction"])
        summary["cells"] = cells.groupby(["dataset", "variant"])["cells"].mean()
        means = 100 * summary.groupby("variant", sort=False).mean().dropna(subset="test_accuracy")
        if means.empty:
            raise NothingToPlot("no run finished")
        size = 5.8 + _width(self._labels(means.index)), max(3.8, 0.8 + 0.2 * len(means))
        axes = new_axes(size=size)
        for variant, row in means.iterrows():
            style = self._styles[variant] | {"linestyle": ""}
            axes.plot(row["cells"], row["test_accuracy"], markersize=7, zorder=3, **style)
            ends = row["test_accuracy"] + np.array([-1, 1]) * row["test_accuracy_sd"]
            axes.vlines(row["cells"], *ends, style["color"], linewidth=1, alpha=0.5)
        axes.set(xscale="log", xlabel="cells kept (%)", ylabel="held-out accuracy (%)")
        axes.xaxis.set_major_formatter("{x:g}")
        decades = np.ptp(np.log10(means["cells"]))
        digits = "23456789" if decades < 0.6 else "25" if decades < 2.5 else ""
        axes.xaxis.set_minor_formatter(lambda x, _: f"{x:g}" * (f"{x:e}"[0] in digits))
        names = summary.index.unique("dataset")
        where = plain(names[0], 30) if len(names) == 1 else f"{len(names)} data sets"
        axes.set_title(f"{where}: means, and standard deviations between splits", size=9)
        _finish(axes)
        return axes.figure

    def critical_difference(self, metric: str = "test_accuracy") -> "Figure":
        """Demšar's diagram: mean ranks, with a bar under each group that Nemenyi cannot split."""
        try:
            ranking = self._study.ranks(metric)
        except ValueError as error:
            raise NothingToPlot(str(error)) from None
        ranks, reach, count = ranking.ranks, ranking.critical_difference, len(ranking.ranks)
        labels = self._labels(ranks.index)
        lasts = np.searchsorted(ranks, ranks + reach, side="right") - 1
        groups = [(a, b) for a, b in enumerate(lasts) if b > a and (a == 0 or b > lasts[a - 1])]
        top = 0.6 + 0.45 * len(groups)
        axes = new_figure((5 + _width(labels), 1.3 + 0.24 * (top + count))).add_subplot()
        end = max(count, 1 + reach)
        for row, (variant, rank) in enumerate(ranks.items()):
            colour = self._styles[variant]["color"]
            axes.plot([rank, rank, end], [0, top + row, top + row], color=colour, linewidth=1)
        for row, (first, last) in enumerate(groups):
            ends = ranks.iloc[first] - 0.006 * end, ranks.iloc[last] + 0.006 * end
            axes.hlines(0.45 * (row + 1), *ends, "k", linewidth=3, zorder=3)
        shown = [f"{rank:.2f}  {label}" for rank, label in zip(ranks, labels, strict=True)]
        axes.set_yticks(top + np.arange(count), shown, fontsize="small")
        axes.set_xticks(range(1, count + 1, math.ceil(count / 16)))
        axes.set(xlim=(1 - 0.01 * end, end), ylim=(top + count + 0.6, 0))
        axes.plot([1, 1 + reach], [top + count + 0.2] * 2, "k|-", linewidth=1)
        axes.text(1, top + count + 0.6, f"critical difference {reach:.2f}", size=9, va="top")
        axes.tick_params(top=True, labeltop=True, bottom=False, labelbottom=False)
        axes.tick_params(left=False, labelleft=False, labelright=True)
        axes.spines[["left", "right", "bottom"]].set_visible(False)
        title = f"Mean rank on {ranking.n_datasets} data sets (Friedman p = {ranking.p:.2g})"
        axes.set_title(title, size=9)
        return axes.figure

    def feature_frequency(self, dataset: str | None = None) -> "Figure":
        """How often each variant kept each feature, for the 40 that were kept most."""
        study = self._study
        name = study.dataset_named(dataset)
        searches = [variant.name for variant in study.design.variants if variant.recipe.selects]
        table = study.feature_frequency(name)[searches].dropna(axis=1)
        if table.empty:
            raise NothingToPlot(f"no search finished on {name!r}")
        shown = table.iloc[
            np.argsort(-table.mean(axis=1).to_numpy(), kind="stable")[:_MOST_FEATURES]
        ]
        labels, features = self._labels(shown.columns), [plain(item, 30) for item in shown.index]
        width = 1.4 + max(3.2, 0.2 * len(shown)) + _width(labels)
        axes = new_figure((width, 1.3 + 0.26 * len(labels) + _width(features))).add_subplot()
        image = axes.imshow(100 * shown.T, cmap="Blues", vmin=0, vmax=100, aspect="auto")
        axes.set_xticks(range(len(shown)), features, rotation=90, fontsize="small")
        axes.set_yticks(range(len(labels)), labels, fontsize="small")
        axes.figure.colorbar(image, ax=axes, label="% of runs", aspect=4 + len(labels))
        which = (
            "features" if len(shown) == len(table) else f"{len(shown)} of {len(table):,} features"
        )
        axes.set_title(f"{plain(name, 30)}: how often {which} were kept", size=9)
        return axes.figure

    def _labels(self, variants: Any) -> list[str]:
        return [self._styles[variant]["label"] for variant in variants.unique()]


def _width(labels: list[str]) -> float:
    return _INCHES_A_LETTER * max(map(len, labels))


def _finish(axes: Any) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")


def _quartiles(points: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Evaluations, from where every run has a score, and the runs' quartiles at each."""
    runs, spent, best = (points[name].to_numpy() for name in ("run", "evaluations", "best"))
    edges = [0, *np.flatnonzero(np.diff(runs)) + 1, len(runs)]
    steps = np.unique(np.geomspace(spent[edges[:-1]].max(), spent.max(), 150).round())
    values = [
        best[start:stop][np.searchsorted(spent[start:stop], steps, side="right") - 1]
        for start, stop in itertools.pairwise(edges)
    ]
    return steps, np.percentile(values, (25, 50, 75), axis=0)
