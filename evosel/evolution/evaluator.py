"""Scores batches of genomes: never an empty subset, never one twice, and in parallel."""

import hashlib
import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from evosel.data.layout import Subsets
from evosel.data.problem import Problem
from evosel.evolution.workers import Workers
from evosel.parameters import signature_of

_CACHE_SIZE = 100_000
_LONGEST_KEY_BYTES = 128
_FAILURES_BEFORE_GIVING_UP = 200


class FitnessWarning(UserWarning):
    """Some subsets could not be scored, and ranked last."""


class Evaluator:
    """Calls a scorer, `scorer(subsets) -> (k,) or (k, d)`, whose optional traits say how.

    Traits:
        floor (a parameter): a subset that would score below it may be given -inf, unfinished.
        cheap: scoring costs less than a cache look-up would.
        releases_gil: threads will do as workers.
        diagnose(subsets): NaN marks a failed subset, and this returns the cause, an exception.
    """

    def __init__(
        self, scorer: Any, problem: Problem, weights: np.ndarray, label: str, n_jobs: int | None
    ) -> None:
        self._scorer, self._problem = scorer, problem
        self._worst = (-np.inf * (weights if len(weights) > 1 else weights[0])).tolist()
        self._cached = not getattr(scorer, "cheap", False)
        self._tolerant = hasattr(scorer, "diagnose")
        score = _Checked(scorer, label, np.shape(self._worst), self._tolerant)
        self.workers = Workers(score, n_jobs, getattr(scorer, "releases_gil", False))
        self.reset()

    def reset(self) -> None:
        """Forget all that was scored."""
        self.cache: dict[bytes, Any] = {}
        # The last batch, and its scores as far as they came: Ctrl-C may have cut it short.
        self.latest: tuple[Any, list[np.ndarray]] = None, []
        self.floor = -np.inf  # the highest under which cached subsets were left unfinished
        self._failures, self._succeeded = 0, False
        self._first_failure: Subsets | None = None

    def __call__(self, genomes: np.ndarray, floor: float | None = None) -> np.ndarray:
        """The fitness values, in their own signs. An empty or failed subset gets the worst."""
        if not self._cached:
            return self._score_unless_empty(genomes, floor)
        keys, cache = self._keys(genomes, floor), self.cache
        if new := {key: row for row, key in enumerate(keys) if key not in cache}:
            scores = self._score_unless_empty(genomes.take(list(new.values()), 0), floor)
            cache.update(zip(new, scores.tolist(), strict=True))
        return np.array([cache[key] for key in keys])

    def report_failures(self, any_scored: bool) -> None:
        """Warn once about the subsets that failed; if all did, raise the cause."""
        if self._first_failure is None:
            return
        cause = self._scorer.diagnose(self._first_failure)
        if not any_scored:
            cause.add_note(
                f"None of the {self._failures} subsets that evosel tried could be scored."
            )
            raise cause
        warnings.warn(
            f"{self._failures} subsets could not be scored and ranked last; the first cause was "
            f"{type(cause).__name__}: {cause}",
            FitnessWarning,
            stacklevel=3,
        )

    def _keys(self, genomes: np.ndarray, floor: float | None) -> list[bytes]:
        floor = -np.inf if floor is None else floor
        if len(self.cache) > _CACHE_SIZE:
            self.cache = {}
        elif floor < self.floor:
            self.cache = {key: score for key, score in self.cache.items() if score > -np.inf}
        self.floor = floor
        packed = np.packbits(genomes, axis=1)
        if packed.shape[1] > _LONGEST_KEY_BYTES:
            return [hashlib.sha256(row).digest() for row in packed]
        return packed.view(f"V{packed.shape[1]}").ravel().tolist()

    def _score_unless_empty(self, genomes: np.ndarray, floor: float | None) -> np.ndarray:
        subsets = self._problem.decode(genomes)
        n_features, n_instances = subsets.sizes
        rows = (n_features * n_instances).nonzero()[0]
        if len(rows) == len(genomes):
            return self._score(subsets, floor)
        scores = np.array([self._worst] * len(genomes))
        if len(rows):
            scores[rows] = self._score(subsets[rows], floor)
        return scores

    def _score(self, subsets: Subsets, floor: float | None) -> np.ndarray:
        pieces: list[np.ndarray] = []
        self.latest = subsets.genomes, pieces
        done = 0
        while done < len(subsets.genomes):
            piece = self.workers.score_some(subsets, done, floor)
            if self._tolerant:
                failed = np.flatnonzero(np.isnan(piece).reshape(len(piece), -1).any(axis=1))
                piece[failed] = self._worst
                self._note_failures(subsets[done + failed], len(piece))
            pieces.append(piece)
            done += len(piece)
        if self._failures >= _FAILURES_BEFORE_GIVING_UP and not self._succeeded:
            self.report_failures(any_scored=False)
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

    def _note_failures(self, failed: Subsets, tried: int) -> None:
        self._failures += len(failed)
        self._succeeded |= len(failed) < tried
        if self._first_failure is None and len(failed):
            self._first_failure = failed[:1]


class _Checked:
    """The scorer as workers call it: with the floor if it takes one, and its answer checked."""

    def __init__(
        self, scorer: Callable[..., Any], label: str, shape: tuple[int, ...], tolerant: bool
    ) -> None:
        self._scorer, self._label, self._shape, self._tolerant = scorer, label, shape, tolerant
        self._takes_floor = "floor" in signature_of(scorer)

    def __call__(self, subsets: Subsets, floor: float | None) -> np.ndarray:
        answer = self._scorer(subsets, floor=floor) if self._takes_floor else self._scorer(subsets)
        scores, expected = np.asarray(answer), (len(subsets.genomes), *self._shape)
        if scores.shape == (*expected, 1):  # DEAP's habit: a tuple of one value
            scores = scores[:, 0]
        if scores.shape != expected or scores.dtype.kind not in "iuf":
            raise ValueError(
                f"{self._label} returned dtype {scores.dtype} and shape {scores.shape}, "
                f"not numbers of shape {expected}"
            )
        scores = scores.astype(np.float64, order="C")
        if not self._tolerant and math.isnan(scores.item(scores.argmax())):  # NaN wins argmax
            raise ValueError(f"{self._label} returned NaN; -inf is how to rank a subset last")
        return scores
