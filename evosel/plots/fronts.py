"""Score against size: a Pareto front, or the best subset of each size."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from evosel.plots.figures import new_axes, plain
from evosel.results.result import Result

_WIDEST_LINEAR_RANGE = 30  # sizes that span more than this factor get a logarithmic axis


def front(result: Result, ax: Axes | None = None) -> Figure:
    """The Pareto front: the first objective upwards, the last across, and a third as colour.

    An objective that is the same for every point is left out. A front that holds the best subset
    of each size is drawn by `size_curve`.
    """
    if result.front is None:
        raise ValueError("this result has no front: use several objectives, as `nsga2` does")
    if result.front.by_size:
        return size_curve(result, ax)
    words = {
        "accuracy": "search accuracy (%)",
        "score": f"search {plain(result.front.scoring or 'score')}",
        "features": "columns kept",
        "instances": "rows kept",
    }
    names = [words.get(name, plain(name)) for name in result.front.weights]
    values, chosen, axes = result.front.values, np.atleast_1d(result.fitness), new_axes(ax)
    varying = 1 + np.flatnonzero(np.ptp(values[:, 1:], axis=0))
    if len(varying):
        shown = [0, *varying]
        values, chosen, names = values[:, shown], chosen[shown], [names[at] for at in shown]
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
    axes.scatter(chosen[-1], chosen[0], 200, facecolors="none", edgecolors="C3", label="selected")
    axes.xaxis.set_major_locator(MaxNLocator(integer=whole[-1], min_n_ticks=1))
    axes.set(xlabel=names[-1], ylabel=names[0], title=f"Pareto front: {len(values):,} subsets")
    axes.grid(alpha=0.25)
    axes.legend(borderpad=0.7)
    return axes.figure


def size_curve(result: Result, ax: Axes | None = None) -> Figure:
    """The model's score at each size, with its standard error over the folds and the chosen size.

    A second line, if the search has one, is the score on rows that had no say in the choice.
    """
    front = result.front
    if front is None or not front.by_size:
        raise ValueError("this result has no score for each size: select for an `estimator`")
    n_columns, n_rows = front.subsets.sizes
    counts_rows = np.ptp(n_columns) == 0 and not front.subsets.instances.all()
    sizes, noun = (n_rows, "rows") if counts_rows else (n_columns, "columns")
    scores, axes = front.values[:, 0], new_axes(ax)

    axes.plot(sizes, scores, "o-", color="C0", markersize=4, label="search score (optimistic)")
    if front.errors is not None:
        band = scores - front.errors, scores + front.errors
        axes.fill_between(sizes, *band, color="C0", alpha=0.15, lw=0, label="± 1 standard error")
    unseen = {"held-out score": front.held_out, "held-out score of a stand-in": front.stand_in}
    for label, curve in unseen.items():
        if curve is not None and (known := np.isfinite(curve)).any():
            axes.plot(sizes[known], curve[known], "s--", color="C1", markersize=3, label=label)
    chosen = sizes[result.point], scores[result.point]
    axes.scatter(*chosen, 200, facecolors="none", edgecolors="C3", label=f"chosen: {chosen[0]:,}")

    if sizes.max() > _WIDEST_LINEAR_RANGE * sizes.min():
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    name = plain(front.scoring or next(iter(front.weights)))
    axes.set(xlabel=f"{noun} kept", ylabel=name, title="The best subset of each size")
    axes.grid(alpha=0.25)
    axes.legend(frameon=False, labelspacing=0.7)
    return axes.figure
