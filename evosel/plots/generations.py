"""How a search went, generation by generation."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from evosel.plots.figures import new_figure, plain
from evosel.results.result import Result


def convergence(result: Result, ax: Axes | None = None) -> Figure:
    """The best and mean fitness by generation. A new figure also shows the best subset's size."""
    log = {
        key: np.array(result.logbook.select(key), float)
        for key in ("gen", "best", "mean", "features", "instances")
    }
    if not result.logbook:
        raise ValueError("the search was interrupted before it finished a generation")
    line: dict[str, Any] = {"drawstyle": "steps-post", "marker": "o" if len(log["gen"]) < 3 else ""}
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
