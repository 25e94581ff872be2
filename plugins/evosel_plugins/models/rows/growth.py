"""Grows a small subset of the rows in rounds, refitting the model after each."""

from collections.abc import Iterator
from functools import partial
from itertools import chain

import numpy as np

from evosel_plugins.models.rows.guide import guide_for
from evosel_plugins.models.rows.moves import Moves, moves_for, toggled
from evosel_plugins.models.rows.trials import Trials

_ROUNDS, _ROUNDS_IF_MANY, _MANY_ROWS = 6, 4, 1_000


class Growth:
    """Grows subsets of `size` rows for the model on the columns of `features`.

    Most models prefer to start from typical rows, and some from borderline ones. So a small subset
    is grown in two lines, one from each start. A line is a list of candidates of one size.
    """

    def __init__(self, trials: Trials, features: np.ndarray, size: int) -> None:
        self._trials, self._features, self._size = trials, features, size
        self._guide = trials.problem.remember(guide_for, trials, features.tobytes())
        self._is_large = size > _MANY_ROWS
        self._filler = self._guide.random_sample(size)

    def rounds(self, rng: np.random.Generator) -> Iterator[list[np.ndarray]]:
        """Yield each round's candidates before they are tried. The last have the full size."""
        fewest = self._guide.fewest_a_class(self._size) * len(self._trials.problem.classes)
        first_size = min(max(self._size // (3 if self._is_large else 2), fewest, 1), self._size)
        lines = [[self._guide.typical_sample(first_size)]]
        if not self._is_large:
            lines.append([self._guide.borderline_sample(first_size)])
        n_rounds = _ROUNDS_IF_MANY if self._is_large else _ROUNDS
        for size in np.unique(np.linspace(first_size, self._size, n_rounds + 1).astype(int))[1:]:
            yield list(chain(*lines))
            extend = partial(self._extended, self._moves(rng), size)
            lines = self._trials.threads.map(extend, [(c, rng.integers(2**32)) for c in lines])
        yield list(chain(*lines))

    def filled(self, kept: np.ndarray, size: int) -> np.ndarray:
        """The subset, with random rows added to make up the size."""
        return self._guide.best(2 * kept + self._filler, size)

    def _moves(self, rng: np.random.Generator) -> Moves:
        trials, problem = self._trials, self._trials.problem
        if len(trials.pool) == problem.n_instances:
            return problem.remember(moves_for, trials, self._features.tobytes())
        # A tall table shows new rows in each round.
        moves = Moves(self._guide, rng.choice(problem.n_instances, len(trials.pool), replace=False))
        return moves if self._is_large else moves.find_neighbours(problem.threads)

    def _extended(
        self, moves: Moves, size: int, task: tuple[list[np.ndarray], int]
    ) -> list[np.ndarray]:
        """The best of a line's candidates, extended to that size in each of the ways."""
        line, seed = task
        trials = [self._trials.on_rows(self._features, kept, moves.rows) for kept in line]
        best = np.argmax([trial.score if trial else -np.inf for trial in trials])
        kept, trial = line[best], trials[best]
        if trial is None:  # the model may just need more rows
            return [self.filled(kept, size)]
        rng = np.random.default_rng(seed)
        ways = [moves.borderline] if self._is_large else [moves.helpful, moves.borderline]
        return [toggled(kept, way(kept, trial.outcome, size - kept.sum(), rng)) for way in ways]
