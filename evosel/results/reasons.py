"""Why each column was kept: what is lost without it, and what could take its place."""

import numpy as np
import pandas as pd
from scipy import sparse

from evosel.contract import Scorer
from evosel.data.layout import Subsets
from evosel.data.problem import Problem
from evosel.data.scores import majority_share

TITLE = "search scores (optimistic)"

_MOST_EXPLAINED = 100
# About this many substitutes are tried in all, and at least so many for each kept column.
_SUBSTITUTES, _FEWEST_SUBSTITUTES_EACH = 120, 2
_MOST_ROWS_TO_COMPARE = 5000
_LEAST_SHARE_MADE_UP = 0.1  # a column that makes up for less of the loss is no substitute


def find_reasons(
    problem: Problem,
    scorer: Scorer,
    winner: Subsets,
    ranking: np.ndarray | None,
    frequencies: np.ndarray | None,
) -> pd.DataFrame:
    """The table that `Result.explain` gives, for the one subset in `winner`."""
    kept, n = winner.features[0], problem.n_features
    ranking = np.arange(n) if ranking is None else ranking
    group_of = np.arange(n)
    for group in problem.limits.feature_groups:
        group_of[group] = group[0]
    # A group is left out or brought in whole, so its first column speaks for it.
    firsts = pd.unique(group_of[ranking])
    explained = firsts[kept[firsts]][:_MOST_EXPLAINED]
    dropped = firsts[~(kept | problem.limits.excluded_features)[firsts]]
    each = max(_SUBSTITUTES // len(explained), _FEWEST_SUBSTITUTES_EACH)
    likenesses = _likenesses(problem, explained, dropped)

    own_score = scorer.unpriced(winner)[0]
    losses, substitute_losses = np.where(kept, np.nan, 0.0), np.full(n, np.nan)
    substitutes = np.full(n, None, object)
    for column, likeness in zip(explained, likenesses, strict=True):
        members = group_of == column
        candidates = dropped[_places_to_try(likeness, each)]
        masks = np.vstack([np.zeros(n, bool), group_of == candidates[:, None]]) | (kept & ~members)
        lost = own_score - scorer.unpriced(_with_columns(problem, winner, masks))
        if np.isnan(lost[0]) and not masks[0].any() and own_score == scorer.accuracy(winner)[0]:
            lost[0] = own_score - majority_share(problem.scored_labels)
        losses[members] = lost[0]
        if not np.isnan(lost[1:]).all():
            best = int(np.nanargmin(lost[1:]))
            if np.isnan(lost[0]) or lost[0] - lost[1 + best] > _LEAST_SHARE_MADE_UP * abs(lost[0]):
                substitute_losses[members] = lost[1 + best]
                for member in np.flatnonzero(members):
                    substitutes[member] = problem.feature_names[candidates[best]]

    order = np.lexsort((ranking.argsort(), -np.nan_to_num(losses, nan=-np.inf), ~kept))
    table = pd.DataFrame(
        {
            "kept": kept,
            "rank": order.argsort() + 1,
            "loss": losses,
            "substitute": pd.Series(substitutes, dtype=object),
            "substitute_loss": substitute_losses,
            "frequency": np.nan if frequencies is None else frequencies,
        }
    )
    table.index = pd.Index(problem.feature_names, name="column", tupleize_cols=False)
    return table.rename_axis(columns=TITLE)


def _places_to_try(likeness: np.ndarray, count: int) -> np.ndarray:
    """Places among the ranked dropped columns: mostly the most alike, and then the best ranked."""
    alike = np.argsort(-likeness, kind="stable")[: count - count // 3]
    return pd.unique(np.append(alike, np.arange(len(likeness))))[:count]


def _with_columns(problem: Problem, winner: Subsets, masks: np.ndarray) -> Subsets:
    """The winner's rows and settings, with each of these masks as its columns."""
    copies = winner[np.zeros(len(masks), int)]
    changed = Subsets(copies.genomes, masks, copies.instances, copies.settings)
    changed.genomes = problem.layout.encode(changed)
    return changed


def _likenesses(problem: Problem, columns: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The absolute correlation of each of the columns with each of the others."""
    rows = slice(None, None, problem.n_instances // _MOST_ROWS_TO_COMPARE + 1)
    if sparse.issparse(problem.X):
        values = sparse.csr_array(problem.X, dtype=float)[rows]
    else:
        values = _as_numbers(problem, rows)
    means = values.mean(axis=0)
    spreads = np.sqrt(np.maximum((values**2).mean(axis=0) - means**2, 1e-300))
    products = values[:, columns].T @ values[:, others] / values.shape[0]
    covariances = products - np.outer(means[columns], means[others])
    return np.nan_to_num(np.abs(covariances) / np.outer(spreads[columns], spreads[others]))


def _as_numbers(problem: Problem, rows: slice) -> np.ndarray:
    """Those rows, with each category replaced by its mean target so that it can be correlated."""
    try:
        values = problem.values[rows].copy()
    except TypeError, ValueError:  # cells that only the user's model understands
        return np.zeros((1, problem.n_features))
    target = problem.y[rows].reshape(len(values), -1)[:, 0]
    target = pd.Series(pd.factorize(target, sort=True)[0])
    for column in np.flatnonzero(problem.nominal):
        values[:, column] = target.groupby(values[:, column]).transform("mean")
    return values
