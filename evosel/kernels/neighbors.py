"""A table prepared for scoring subsets, by the definition."""

from typing import Any

import numpy as np

from evosel.kernels.compiler import jit


@jit
def _scan(X: Any, y: Any, g: Any, Q: Any, qy: Any, qg: Any, nom: Any, F: Any, P: Any, k: int) -> Any:
    votes = np.full((len(F), len(Q)), -1)
    near = np.full((2, len(F), len(Q)), np.inf)
    tied = np.zeros(len(F), np.bool_)
    for s in range(len(F)):
        cols, rows = np.flatnonzero(F[s]), np.flatnonzero(P[s])
        for q in range(len(Q) if len(cols) else 0):
            best, who = np.full(k + 2, np.inf), np.full(k + 2, -1)
            for r in rows:
                if g[r] != qg[q]:
                    d = 0.0
                    for c in cols:
                        gap = Q[q, c] - X[r, c]
                        d += (gap != 0) * 1.0 if nom[c] else gap * gap
                    side = int(y[r] != qy[q])
                    near[side, s, q] = min(near[side, s, q], d)
                    i = k + 1
                    while i and d < best[i - 1]:
                        best[i], who[i] = best[i - 1], who[i - 1]
                        i -= 1
                    best[i], who[i] = d, y[r]
            tied[s] |= who[k] >= 0 and best[k] <= best[k - 1] * (1 + 1e-9)
            top = 0
            for a in who[:k]:
                n = 0
                for b in who[:k]:
                    n += a == b
                if a >= 0 and (n > top or (n == top and a < votes[s, q])):
                    top, votes[s, q] = n, a
    return votes, tied, near


class Neighbors:
    def __init__(self, values: Any, labels: Any, *, nominal: Any = None, groups: Any = None,
                 queries: Any = None, leave_one_out: bool = True) -> None:
        X, y = np.array(values, float, order="C"), np.array(labels, np.int64)
        g = np.arange(len(X)) if groups is None else np.unique(groups, return_inverse=True)[1]
        Q, qy = (X, y) if queries is None else queries
        self._truth = np.full(len(Q), -1) if qy is None else np.array(qy, np.int64)
        barred = queries is None and (leave_one_out or groups is not None)
        nom = np.zeros(X.shape[1], bool) if nominal is None else np.array(nominal)
        self._args = X, y, g, np.ascontiguousarray(Q, float), self._truth, g if barred else np.full(len(Q), -1), nom

    def _run(self, features: Any, instances: Any, k: int = 1) -> Any:
        return _scan(*self._args, np.array(features, order="C"), np.array(instances, order="C"), k)

    def count(self, features: Any, instances: Any, needed: Any = None) -> Any:
        hits = ((self._run(features, instances)[0] == self._truth) & (self._truth >= 0)).sum(1)
        return hits if needed is None else np.where(hits < needed, -1, hits)

    def vote(self, features: Any, instances: Any, n_neighbors: int = 1) -> Any:
        return self._run(features, instances, n_neighbors)[:2]

    def margins(self, features: Any, instances: Any) -> Any:
        return tuple(self._run(features, instances)[2])


def count_correct(X: Any, y: Any, features: Any, instances: Any) -> Any:
    return Neighbors(X, np.unique(y, return_inverse=True)[1]).count(features, instances)
