"""Pictures of a result.

Each function draws on `ax`, or on a new figure that pyplot does not know of, and returns the
figure. None of them changes matplotlib's settings.
"""

import io
import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evosel.atomic import write_atomically
from evosel.data.space import Space
from evosel.data.table import as_column, as_table, encode_classes, take
from evosel.kernels import Neighbors
from evosel.results.result import Result
from evosel.text import printable

try:
    from matplotlib import colormaps
    from matplotlib.axes import Axes
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D
    from matplotlib.ticker import MaxNLocator
except ImportError as error:
    raise ImportError("plots need the extra evosel[plots]: pip install matplotlib") from error

_GRID = 400
_MOST_POINTS = 4000
_MOST_NAMED = 26
_MARKERS = "os^DvPX"
_SECONDS_A_DAY = 86_400


class _Figure(Figure):
    """A notebook shows it even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()


def new_figure(size: tuple[float, float] = (7, 4.5)) -> Any:
    """An empty figure of that many inches."""
    return _Figure(figsize=size, layout="constrained")


def new_axes(ax: Axes | None = None, size: tuple[float, float] = (7, 4.5)) -> Any:
    """`ax` itself, or the axes of a new figure."""
    if ax is None:
        ax = new_figure(size).add_subplot()
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def plain(value: object, longest: int = 50) -> str:
    """Text that matplotlib shows as it is: no mathematics, and no hiding from legends."""
    text = printable(value)
    text = text if len(text) <= longest else text[: longest - 1] + "…"
    return ("\u200b" if text.startswith("_") else "") + text.replace("$", r"\$")


def save(figure: Figure, path: str | os.PathLike[str]) -> None:
    """Write a figure atomically, in the format that the extension names."""
    with write_atomically(path) as temporary:
        figure.savefig(temporary, dpi=150, format=Path(path).suffix[1:] or "png")


def convergence(result: Result, ax: Axes | None = None) -> Figure:
    """The best and mean fitness by generation. A new figure also shows the best subset's size."""
    log = {
        key: np.array(result.logbook.select(key), float)
        for key in ("gen", "best", "mean", "features", "instances")
    }
    if not result.logbook:
        raise ValueError("the search was interrupted before it finished a generation")
    line: dict[str, Any] = {"drawstyle": "steps-post", "marker": "o" * (len(log["gen"]) < 3)}
    if ax is None:
        axes = new_figure((7, 6)).subplots(3, sharex=True, height_ratios=(3, 1, 1))
        for panel, key, name in (axes[1], "features", "columns"), (axes[2], "instances", "rows"):
            panel.plot(log["gen"], log[key], color="0.25", **line)
            panel.annotate(
                f"{log[key][-1]:,.0f} of {len(getattr(result, key)):,}",
                (log["gen"][-1], log[key][-1]),
                (0, 4),
                textcoords="offset points",
                ha="right",
            )
            panel.set(ylabel=f"{name} kept", ylim=(0, 1.3 * max(log[key].max(), 1)))
            panel.yaxis.set_major_locator(MaxNLocator(3, integer=True))
        for panel in axes:
            panel.spines[["top", "right"]].set_visible(False)
        axes[0].figure.align_ylabels()
    else:
        axes = [ax]
    axes[0].plot(log["gen"], log["best"], label="best so far", zorder=3, **line)
    axes[0].plot(log["gen"], log["mean"], label="population mean", linewidth=1, alpha=0.7)
    objective = next(iter(result.front.weights)) if result.front else "fitness"
    axes[0].set(ylabel=f"search {plain(objective)}", title="Convergence")
    axes[0].legend(frameon=False)
    axes[-1].set_xlabel("generation")
    axes[-1].xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return axes[0].figure


def front(result: Result, ax: Axes | None = None) -> Figure:
    """The Pareto front: the first objective upwards, the last across, and a third as colour."""
    if result.front is None:
        raise ValueError("this result has no front: use several objectives, as `nsga2` does")
    words = {
        "accuracy": "search accuracy (%)",
        "features": "columns kept",
        "instances": "rows kept",
    }
    names = [words.get(name, plain(name)) for name in result.front.weights]
    values, axes = result.front.values, new_axes(ax)
    points = axes.scatter(
        values[:, -1],
        values[:, 0],
        c=values[:, 1] if len(names) > 2 else None,
        edgecolors="0.2",
        linewidths=0.5,
        zorder=3,
    )
    whole = (values % 1 == 0).all(axis=0)
    if len(names) > 2:
        ticks = MaxNLocator(integer=whole[1], min_n_ticks=1)
        axes.figure.colorbar(points, ax=axes, label=names[1], ticks=ticks)
    chosen = np.atleast_1d(result.fitness)
    axes.scatter(chosen[-1], chosen[0], 200, facecolors="none", edgecolors="C3", label="selected")
    axes.xaxis.set_major_locator(MaxNLocator(integer=whole[-1], min_n_ticks=1))
    axes.set(xlabel=names[-1], ylabel=names[0], title=f"Pareto front: {len(values):,} subsets")
    axes.grid(alpha=0.25)
    axes.legend(borderpad=0.7)
    return axes.figure


def boundary(
    result: Result, X: Any, y: Any, ax: Axes | None = None, classifier: Any = None
) -> Figure:
    """The kept rows among the rest of the training table, and the regions that they classify.

    With one or two kept columns the regions are exact. With more, rows are projected on two
    principal components, and the title says how often the picture agrees with the real rule.
    A `classifier` fitted on one or two kept number columns draws its regions in place of 1-NN's.
    """
    X = as_table(X)
    result.apply(X, y)  # checks that this is the search's table
    classes, labels = encode_classes(as_column(y, X.shape[0]))
    space, values = Space.fit(take(X, columns=result.features), result.strategy.scaling)
    if classifier is not None and (values.shape[1] > 2 or space.levels or space.dates):
        raise ValueError("a classifier's regions can be drawn for one or two number columns only")
    rng = np.random.default_rng(0)
    kept, dropped = np.flatnonzero(result.instances), np.flatnonzero(~result.instances)
    drawn = [rng.permutation(rows)[:_MOST_POINTS] for rows in (dropped, kept)]
    shown = np.concatenate(drawn)
    searched_with = getattr(result.strategy.fitness, "n_neighbors", 1)
    n_neighbors = result.settings.get("n_neighbors", searched_with)

    def vote(points: np.ndarray, queries: np.ndarray, nominal: Any = None) -> np.ndarray:
        neighbors = Neighbors(points[kept], labels[kept], nominal=nominal, queries=(queries, None))
        everything = np.ones((1, points.shape[1]), bool), np.ones((1, len(kept)), bool)
        return neighbors.vote(*everything, n_neighbors)[0][0]

    axes = new_axes(ax, (7.5, 5))
    rule = f"{n_neighbors}-NN" if classifier is None else type(classifier).__name__
    title = f"{len(kept):,} of {len(labels):,} rows kept, and their {rule} regions"
    if values.shape[1] > 2:
        plane = _projected(values, space.nominal, shown)
        sides = [_across(plane[:, 0]), _across(plane[:, 1])]
        regions = vote(plane, _grid(sides))
        agreement = np.mean(vote(plane, plane[shown]) == vote(values, values[shown], space.nominal))
        title += (
            f"\nprojected from {values.shape[1]:,} columns; "
            f"{agreement:.0%} of rows get the same class as unprojected"
        )
        axes.set(xlabel="principal component 1", ylabel="principal component 2")
    else:
        plane, sides, scaled = _in_own_units(axes, values, space, result.feature_names, rng)
        if classifier is None:
            regions = vote(values, _grid(scaled)[:, : values.shape[1]], space.nominal)
        else:
            grid = _grid(sides)[:, : values.shape[1]]
            named = isinstance(X, pd.DataFrame)
            queries = pd.DataFrame(grid, columns=result.feature_names) if named else grid
            regions = pd.Index(classes).get_indexer(classifier.predict(queries))
        if values.shape[1] == 1:
            plane[:, 1] = (labels + rng.uniform(0.2, 0.8, len(labels))) / len(classes)

    colours = _colours(len(classes))
    extent = (sides[0][0], sides[0][-1], sides[1][0], sides[1][-1])
    image = 1 - 0.18 * (1 - colours[regions.reshape(_GRID, _GRID)])
    axes.imshow(image, extent=extent, origin="lower", aspect="auto")
    size = float(np.clip(600 / np.sqrt(len(kept)), 10, 90))
    styles: Any = {"s": 12, "alpha": 0.5, "linewidths": 0}, {"s": size, "ec": "k", "lw": size / 80}
    for rows, style in zip(drawn, styles, strict=True):
        for shape, marker in enumerate(_MARKERS):
            group = rows[labels[rows] % len(_MARKERS) == shape]
            axes.scatter(*plane[group].T, c=colours[labels[group]], marker=marker, **style)
    _class_legend(axes, classes, colours, labels, kept)
    axes.set_title(title, fontsize="medium")
    return axes.figure


def _projected(values: np.ndarray, nominal: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """Every row on the sample's first two principal components."""
    from sklearn.decomposition import PCA

    # Two different categories are a distance of 1 apart. The rarest share the origin.
    levels = [
        (codes[:, None] == np.arange(min(codes.max() + 1, _MOST_NAMED))) * np.sqrt(0.5)
        for codes in values.T[nominal]
    ]
    points = np.hstack([values[:, ~nominal], *levels])
    with np.errstate(invalid="ignore"):  # constant columns have no variance to share out
        return PCA(2, random_state=0).fit(points[sample]).transform(points)


def _in_own_units(
    axes: Axes, values: np.ndarray, space: Space, names: list[Any], rng: np.random.Generator
) -> tuple[np.ndarray, list[np.ndarray], list[np.ndarray]]:
    """Label the axes. Returns the rows' places, and the grid's sides as drawn and as scaled."""
    plane = np.zeros((len(values), 2))
    sides = [np.linspace(0, 1, _GRID)] * 2
    scaled = list(sides)
    if len(names) == 1:
        axes.set_yticks([])
    for column, (name, axis) in enumerate(zip(names, (axes.xaxis, axes.yaxis), strict=False)):
        axis.set_label_text(plain(name))
        if column in space.levels:
            levels = space.levels[column]
            plane[:, column] = values[:, column] + rng.uniform(-0.3, 0.3, len(values))
            sides[column] = np.linspace(-0.499, len(levels) - 0.501, _GRID)
            scaled[column] = sides[column].round()
            ticks = range(0, len(levels), len(levels) // 12 + 1)
            axis.set_ticks(ticks, [plain(levels[tick], 14) for tick in ticks])
            continue
        own = space.unscaled(column, values[:, column])
        scaled[column] = space.scaled(column, _across(own))
        if column in space.dates:
            own = own / _SECONDS_A_DAY
            axis.set_major_locator(days := AutoDateLocator(maxticks=8))
            axis.set_major_formatter(ConciseDateFormatter(days))
        plane[:, column], sides[column] = own, _across(own)
    return plane, sides, scaled


def _across(values: np.ndarray) -> np.ndarray:
    margin = 0.05 * (np.ptp(values) or max(abs(values[0]), 1))
    return np.linspace(values.min() - margin, values.max() + margin, _GRID)


def _grid(sides: list[np.ndarray]) -> np.ndarray:
    return np.stack(np.meshgrid(*sides), axis=-1).reshape(-1, 2)


def _colours(count: int) -> np.ndarray:
    if count <= 10:
        return colormaps["tab10"](np.arange(count))[:, :3]
    return colormaps["turbo"](np.linspace(0.03, 0.97, count))[:, :3]


def _class_legend(
    axes: Axes, classes: np.ndarray, colours: np.ndarray, labels: np.ndarray, kept: np.ndarray
) -> None:
    if len(classes) > _MOST_NAMED:
        return
    totals, counts = np.bincount(labels), np.bincount(labels[kept], minlength=len(classes))
    entries = [
        Line2D(
            [],
            [],
            linestyle="",
            marker=_MARKERS[code % len(_MARKERS)],
            color=colours[code],
            markeredgecolor="k",
            label=f"{plain(name, 24)} ({counts[code]:,} of {totals[code]:,})",
        )
        for code, name in enumerate(classes)
    ]
    axes.legend(
        handles=entries,
        title="class (rows kept)",
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        fontsize="x-small" if len(classes) > 16 else "small",
    )
