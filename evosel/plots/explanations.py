"""Why each column was kept."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from evosel.plots.figures import new_axes, plain

_MOST_COLUMNS = 20


def reasons(table: pd.DataFrame, ax: Axes | None = None) -> Figure:
    """The score lost without each kept column, from the table that `Result.explain` gives.

    A diamond marks what is still lost when the best substitute takes the column's place. Beside
    each bar stand that substitute, and the share of the folds that chose the column.
    """
    if not isinstance(table, pd.DataFrame) or not {"kept", "rank", "loss"} <= set(table):
        raise ValueError("reasons draws the table that `result.explain(X, y)` returns")
    kept = table[table["kept"]].sort_values("rank")
    top = kept.head(_MOST_COLUMNS)
    axes, places = new_axes(ax, (8, 1.9 + 0.3 * len(top))), np.arange(len(top))

    axes.barh(places, top["loss"], 0.65, color="C0", label="without it")
    if top["substitute_loss"].notna().any():
        label = "with its substitute instead"
        axes.scatter(top["substitute_loss"], places, 28, "C1", marker="D", zorder=3, label=label)
        axes.legend(frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    axes.axvline(0, color="0.3", linewidth=0.8)
    axes.set_yticks(places, [plain(name, 30) for name in top.index])
    axes.set_ylim(len(top) - 0.5, -0.5)
    notes = axes.secondary_yaxis("right")
    notes.set_ticks(
        places, list(map(_note, top["substitute"], top["frequency"], strict=True)), size="small"
    )
    notes.tick_params(length=0)
    notes.spines["right"].set_visible(False)

    title = "Why each column was kept"
    if len(top) < len(kept):
        title += f": the first {len(top)} of {len(kept):,}"
    axes.set_xlabel("search score lost (optimistic)")
    axes.set_title(title, pad=28 if axes.get_legend() else None)
    return axes.figure


def _note(substitute: object, frequency: float) -> str:
    parts = [] if np.isnan(frequency) else [f"{frequency:.0%} of folds"]
    if substitute is not None:
        parts.append(f"substitute: {plain(substitute, 24)}")
    return "; ".join(parts)
