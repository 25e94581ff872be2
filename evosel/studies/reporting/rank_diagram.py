"""Demšar's critical-difference diagram, with the better half of the methods on the left."""

import math

import numpy as np
from matplotlib.figure import Figure

from evosel.plots import new_figure
from evosel.studies.analysis.statistics import Ranking

INCHES_A_LETTER = 0.068

_AXIS_INCHES = 4.5
_INCHES_A_LABEL = 0.22
# The distance between two bars, as a share of that between two labels.
_BAR_SPACING = 0.45


def rank_diagram(ranking: Ranking, labels: list[str], colours: list[str], words: str) -> Figure:
    """Draw the ranks of the metric called `words`. `labels` and `colours` are in rank order."""
    ranks, count = ranking.ranks.to_numpy(), len(ranking.ranks)
    groups = _groups_that_do_not_differ(ranks, ranking.critical_difference)
    n_left = math.ceil(count / 2)
    # Each side starts with the method nearest to it, so that no two lines cross.
    left, right = list(range(n_left)), list(range(count - 1, n_left - 1, -1))
    first_row = 0.7 + _BAR_SPACING * len(groups)
    last_row = first_row + n_left
    letters = sum(max(len(labels[method]) + 8 for method in side) for side in (left, right))
    size = _AXIS_INCHES + INCHES_A_LETTER * letters, 1.3 + _INCHES_A_LABEL * last_row
    axes = new_figure(size).add_subplot()
    highest = max(count, 1 + ranking.critical_difference)
    margin = 0.03 * highest
    edges = 1 - margin, highest + margin
    axes.set(xlim=edges, ylim=(last_row + 0.6, 0))

    for side, edge in (left, edges[0]), (right, edges[1]):
        for row, method in enumerate(side):
            height = first_row + row
            line = [ranks[method], ranks[method], edge], [0, height, height]
            axes.plot(*line, color=colours[method], linewidth=1)
    names = [f"{labels[method]} ({ranks[method]:.2f})" for method in left]
    axes.set_yticks(first_row + np.arange(len(left)), names, fontsize="small")
    other_side = axes.secondary_yaxis("right")
    names = [f"({ranks[method]:.2f}) {labels[method]}" for method in right]
    other_side.set_yticks(first_row + np.arange(len(right)), names, fontsize="small")

    for row, (first, last) in enumerate(groups, start=1):
        ends = ranks[first] - margin / 5, ranks[last] + margin / 5
        axes.hlines(_BAR_SPACING * row, *ends, "k", linewidth=3, zorder=3)
    axes.plot([1, 1 + ranking.critical_difference], [last_row + 0.2] * 2, "k|-", linewidth=1)
    caption = f"critical difference {ranking.critical_difference:.2f}"
    axes.text(1, last_row + 0.6, caption, size=9, va="top")

    axes.set_xticks(range(1, count + 1, math.ceil(count / 12)))
    axes.tick_params(top=True, labeltop=True, bottom=False, labelbottom=False, left=False)
    other_side.tick_params(right=False)
    axes.spines[["left", "right", "bottom"]].set_visible(False)
    other_side.spines["right"].set_visible(False)
    title = f"Mean rank by {words} on {ranking.n_datasets} data sets (Friedman p = {ranking.p:.2g})"
    axes.set_title(title, size=9)
    return axes.figure


def _groups_that_do_not_differ(ranks: np.ndarray, reach: float) -> list[tuple[int, int]]:
    """The first and last method of each longest run of sorted ranks that spans at most `reach`."""
    groups: list[tuple[int, int]] = []
    for first, last in enumerate(np.searchsorted(ranks, ranks + reach, side="right") - 1):
        if last > first and not (groups and last <= groups[-1][1]):
            groups.append((first, last))
    return groups
