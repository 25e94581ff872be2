"""The kept rows, and the regions that they classify."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from evosel.adapters import as_fitness
from evosel.data.space import Space
from evosel.data.table import as_column, as_table, encode_classes, take
from evosel.estimators.model import SubsetModel
from evosel.estimators.neighbors import CompactNeighbors, NeighborVote
from evosel.plots.figures import new_axes, plain
from evosel.results.result import Result

_GRID = 400
_MOST_POINTS = 4000
_MOST_NAMED = 26
_MARKERS = "os^DvPX"
_SECONDS_A_DAY = 86_400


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
    model = _nearest_neighbors(result, X, y)
    table, neighbors = as_table(model.transform(X)), model.classifier
    space, values = Space.fit(table, result.strategy.table_settings()["scaling"])
    if classifier is not None and (values.shape[1] > 2 or space.levels or space.dates):
        raise ValueError("a classifier's regions can be drawn for one or two number columns only")
    rng = np.random.default_rng(0)
    kept, dropped = np.flatnonzero(result.instances), np.flatnonzero(~result.instances)
    drawn = [rng.permutation(rows)[:_MOST_POINTS] for rows in (dropped, kept)]
    shown = np.concatenate(drawn)

    axes = new_axes(ax, (7.5, 5))
    n_neighbors = getattr(neighbors, "n_neighbors", 1)
    rule = f"{n_neighbors}-NN" if classifier is None else type(classifier).__name__
    title = f"{len(kept):,} of {len(labels):,} rows kept, and their {rule} regions"
    if values.shape[1] > 2:
        plane = _projected(values, space.nominal, getattr(neighbors, "weights", None), shown)
        sides = [_across(plane[:, 0]), _across(plane[:, 1])]
        flat = CompactNeighbors.fit(plane, classes, labels, kept, None, n_neighbors=n_neighbors)
        predicted = flat.predict(_grid(sides))
        agreement = np.mean(flat.predict(plane[shown]) == neighbors.predict(take(table, shown)))
        title += (
            f"\nprojected from {values.shape[1]:,} columns; "
            f"{agreement:.0%} of rows get the same class as unprojected"
        )
        axes.set(xlabel="principal component 1", ylabel="principal component 2")
    else:
        plane, sides = _in_own_units(axes, values, space, model.feature_names, rng)
        queries = _as_cells(_grid(sides)[:, : values.shape[1]], space)
        if classifier is None:
            predicted = neighbors.predict(queries)
        elif isinstance(X, pd.DataFrame):
            predicted = classifier.predict(queries.set_axis(model.feature_names, axis="columns"))
        else:
            predicted = classifier.predict(queries.to_numpy())
        if values.shape[1] == 1:
            plane[:, 1] = (labels + rng.uniform(0.2, 0.8, len(labels))) / len(classes)

    regions = pd.Index(classes).get_indexer(predicted)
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


def _nearest_neighbors(result: Result, X: Any, y: Any) -> SubsetModel:
    """The nearest-neighbour classifier that the search scored, or 1-NN if it scored another."""
    if as_fitness(result.strategy.fitness).estimator is None:
        model = SubsetModel.of(result, X, y)
        if isinstance(model.classifier, CompactNeighbors | NeighborVote):
            return model
    scaling = result.strategy.table_settings()["scaling"]
    return SubsetModel(X, y, result.features, result.instances, scaling=scaling)


def _projected(
    values: np.ndarray, nominal: np.ndarray, weights: np.ndarray | None, sample: np.ndarray
) -> np.ndarray:
    """Every row on the sample's first two principal components."""
    from sklearn.decomposition import PCA

    weights = np.ones(len(nominal)) if weights is None else weights
    # Two different categories are a distance of 1 apart. The rarest share the origin.
    levels = [
        (codes[:, None] == np.arange(min(codes.max() + 1, _MOST_NAMED))) * weight * np.sqrt(0.5)
        for codes, weight in zip(values.T[nominal], weights[nominal], strict=True)
    ]
    points = np.hstack([(values * weights)[:, ~nominal], *levels])
    with np.errstate(invalid="ignore"):  # constant columns have no variance to share out
        return PCA(2, random_state=0).fit(points[sample]).transform(points)


def _in_own_units(
    axes: Axes, values: np.ndarray, space: Space, names: list[Any], rng: np.random.Generator
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Label the axes. Returns the rows' places, and the grid's sides."""
    plane = np.zeros((len(values), 2))
    sides = [np.linspace(0, 1, _GRID)] * 2
    if len(names) == 1:
        axes.set_yticks([])
    for column, (name, axis) in enumerate(zip(names, (axes.xaxis, axes.yaxis), strict=False)):
        axis.set_label_text(plain(name))
        if column in space.levels:
            levels = space.levels[column]
            plane[:, column] = values[:, column] + rng.uniform(-0.3, 0.3, len(values))
            sides[column] = np.linspace(-0.499, len(levels) - 0.501, _GRID)
            ticks = range(0, len(levels), len(levels) // 12 + 1)
            axis.set_ticks(ticks, [plain(levels[tick], 14) for tick in ticks])
            continue
        own = space.unscaled(column, values[:, column])
        if column in space.dates:
            own = own / _SECONDS_A_DAY
            axis.set_major_locator(days := AutoDateLocator(maxticks=8))
            axis.set_major_formatter(ConciseDateFormatter(days))
        plane[:, column], sides[column] = own, _across(own)
    return plane, sides


def _as_cells(places: np.ndarray, space: Space) -> pd.DataFrame:
    """Places in the picture, as the values that a table's cells would hold."""
    cells = {}
    for column, along in enumerate(places.T):
        if column in space.levels:
            levels = np.array([*space.levels[column], None], object)  # a column of gaps has none
            cells[column] = levels[along.round().astype(int)]
        elif column in space.dates:
            cells[column] = pd.to_datetime((along * _SECONDS_A_DAY).round(), unit="s")
        else:
            cells[column] = along
    return pd.DataFrame(cells)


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
