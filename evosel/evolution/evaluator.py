"""Scores batches of genomes: never an empty subset, never one twice, and in parallel."""

import hashlib
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from evosel.data.layout import Subsets
from evosel.data.problem import Problem
from evosel.evolution.workers import Workers
from evosel.strategy.parameters import signature_of

CACHE_SIZE = 100_000
KEY_BYTES = 16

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
        self._scorer, self._problem, self._weights = scorer, problem, weights
        self._worst = -np.inf * (weights if len(weights) > 1 else weights[0])
        self._cached = not getattr(scorer, "cheap", False)
        self._tolerant = hasattr(scorer, "diagnose")
        score = _Checked(scorer, label, np.shape(self._worst), self._tolerant)
        self.workers = Workers(score, n_jobs, getattr(scorer, "releases_gil", False))
        self.reset()

    def reset(self) -> None:
        """Forget all that was scored."""
        self.cache: dict[bytes, Any] = {}
        self.latest: tuple[np.ndarray, np.ndarray] | None = None
        self.floor = -np.inf  # the highest under which cached subsets were left unfinished
        self._failures, self._succeeded = 0, False
        self._first_failure: Subsets | None = None

    def __call__(self, genomes: np.ndarray, floor: float | None = None) -> np.ndarray:
        """The fitness values, in their own signs. An empty or failed subset gets the worst."""
        subsets = self._problem.decode(genomes)
        n_features, n_instances = subsets.sizes
        scores = np.empty((len(genomes), *np.shape(self._worst)))
        scores[:] = self._worst
        self.latest = genomes, scores
        if np.count_nonzero(cells := n_features * n_instances) == len(cells) and not self._cached:
            self._fill(scores, subsets, floor)
            return scores
        rows = np.flatnonzero(cells)
        keys = self._keys(genomes, floor) if self._cached else range(len(genomes))
        known = self.cache if self._cached else {}
        new = {keys[row]: row for row in rows.tolist() if keys[row] not in known}
        if new:
            fresh = scores[: len(new)].copy()
            self.latest = genomes[list(new.values())], fresh
            self._fill(fresh, subsets[list(new.values())], floor)
            known.update(zip(new, fresh.tolist(), strict=True))  # type: ignore[arg-type]
        if len(rows):
            scores[rows] = [known[keys[row]] for row in rows.tolist()]  # type: ignore[index]
        return scores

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

    def _keys(self, genomes: np.ndarray, floor: float | None) -> Any:
        floor = -np.inf if floor is None else floor
        if len(self.cache) > CACHE_SIZE:
            self.cache = {}
        elif floor < self.floor:
            self.cache = {key: score for key, score in self.cache.items() if score > -np.inf}
        self.floor = floor
        packed = np.packbits(genomes, axis=1)
        if packed.shape[1] > KEY_BYTES:
            return [hashlib.sha256(row).digest()[:KEY_BYTES] for row in packed]
        return packed.view(f"V{packed.shape[1]}").ravel().tolist()

    def _fill(self, scores: np.ndarray, subsets: Subsets, floor: float | None) -> None:
        for place, piece in self.workers.pieces(subsets, floor):
            if self._tolerant:
                failed = np.flatnonzero(np.isnan(piece).reshape(len(piece), -1).any(axis=1))
                piece[failed] = self._worst
                self._note_failures(subsets[place][failed], len(piece))
            scores[place] = piece
        if self._failures >= _FAILURES_BEFORE_GIVING_UP and not self._succeeded:
            self.report_failures(any_scored=False)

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
        scores, expected = np.asarray(answer), (len(subsets), *self._shape)
        if scores.shape == (*expected, 1):  # DEAP's habit: a tuple of one value
            scores = scores[:, 0]
        if scores.shape != expected or scores.dtype.kind not in "iuf":
            raise ValueError(
                f"{self._label} returned dtype {scores.dtype} and shape {scores.shape}, "
                f"not numbers of shape {expected}"
            )
        if not self._tolerant and np.count_nonzero(np.isnan(scores)):
            raise ValueError(f"{self._label} returned NaN; -inf is how to rank a subset last")
        return scores.astype(np.float64)
