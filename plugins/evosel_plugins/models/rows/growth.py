"""Grows a small subset of the rows in rounds, refitting the model after each."""

from collections.abc import Iterator

import numpy as np

from evosel_plugins.models.rows.guide import Guide
from evosel_plugins.models.rows.moves import Moves, with_changes
from evosel_plugins.models.rows.trials import Trials

_ROUNDS, _ROUNDS_IF_MANY, _MANY_ROWS = 6, 4, 1_000


class Growth:
    """Grows subsets of `size` rows for the model on the columns of `features`."""

    def __init__(self, trials: Trials, guide: Guide, features: np.ndarray, size: int) -> None:
        self._trials, self._guide, self._features, self._size = trials, guide, features, size
        self._is_large = size > _MANY_ROWS
        self._moves = Moves(guide, trials.pool)
        self._filler = guide.random_sample(size)

    def seeds(self) -> list[np.ndarray]:
        """The subsets to grow from. Most models prefer typical rows, and some borderline ones."""
        fewest = self._guide.fewest_a_class(self._size) * len(self._trials.problem.classes)
        size = min(max(self._size // (3 if self._is_large else 2), fewest, 1), self._size)
        if self._is_large:
            return [self._guide.typical_sample(size)]
        return [self._guide.typical_sample(size), self._guide.borderline_sample(size)]

    def rounds(self, seed: np.ndarray, rng: np.random.Generator) -> Iterator[list[np.ndarray]]:
        """Yield each round's candidates before they are tried. The last have the full size."""
        n_rounds = _ROUNDS_IF_MANY if self._is_large else _ROUNDS
        sizes = np.unique(np.linspace(seed.sum(), self._size, n_rounds + 1).astype(int))
        candidates = [seed]
        for size in sizes[1:]:
            yield candidates
            candidates = self._larger(candidates, size, rng)
        yield candidates

    def filled(self, kept: np.ndarray, size: int) -> np.ndarray:
        """The subset, with random rows added to make up the size."""
        return self._guide.best(2 * kept + self._filler, size)

    def _larger(
        self, candidates: list[np.ndarray], size: int, rng: np.random.Generator
    ) -> list[np.ndarray]:
        """The best of the candidates, extended to that size in each of the ways."""
        moves, n_rows = self._moves, self._trials.problem.n_instances
        if len(moves.rows) < n_rows:  # a tall table shows new rows in each round
            moves = Moves(self._guide, rng.choice(n_rows, len(moves.rows), replace=False))
        tasks = [(self._features, kept, moves.rows) for kept in candidates]
        trials = self._trials.side_by_side(self._trials.on_rows, tasks)
        best = np.argmax([trial.score if trial else -np.inf for trial in trials])
        kept, trial = candidates[best], trials[best]
        if trial is None:  # the model may just need more rows
            return [self.filled(kept, size)]
        ways = [moves.borderline] if self._is_large else [moves.helpful, moves.borderline]
        return [
            with_changes(kept, way(kept, trial.outcome, size - kept.sum(), rng)) for way in ways
        ]
