"""Scores batches of genomes: never an empty subset, never one twice, and in parallel."""

import hashlib
import math
import warnings

import numpy as np

from evosel.contract import Scorer
from evosel.data.layout import Subsets
from evosel.data.problem import Problem
from evosel.evolution.workers import Workers

_CACHE_SIZE = 100_000
_LONGEST_KEY_BYTES = 128
# A search in which most subsets fail has chosen what the model can run on, not what predicts well.
_MOST_FAILED_SHARE = 0.5
_FEWEST_FAILURES_TO_JUDGE = 5
# It is given up before its end when this many subsets, and this share of them, have failed.
_HOPELESS_FAILURES, _HOPELESS_SHARE = 50, 0.9


class FitnessWarning(UserWarning):
    """Some subsets could not be scored, and ranked last."""


class Evaluator:
    """Calls a scorer for the genomes that need it.

    Attributes:
        cache: The fitness values of the genomes scored so far, in the order of scoring.
        floor: The highest floor under which a cached subset may have been left unfinished.
    """

    def __init__(
        self, scorer: Scorer, problem: Problem, weights: np.ndarray, label: str, n_jobs: int | None
    ) -> None:
        self._scorer, self._problem, self._label = scorer, problem, label
        self._worst = (-np.inf * (weights if len(weights) > 1 else weights[0])).tolist()
        score = _CheckedScorer(scorer, label, np.shape(self._worst))
        self.workers = Workers(score, n_jobs, scorer.releases_gil)
        self._settings_checked = False
        self.reset()

    def reset(self) -> None:
        """Forget all that was scored."""
        self.cache: dict[bytes, float | list[float]] = {}
        self.floor = -np.inf
        self._unfinished: tuple[np.ndarray, list[np.ndarray]] | None = None
        self._tried = self._failed = 0
        self._first_failure: Subsets | None = None

    def __call__(self, genomes: np.ndarray, floor: float | None = None) -> np.ndarray:
        """Return the fitness values, in their own signs. An empty or failed subset is the worst."""
        if self._scorer.cheap:
            return self._score_unless_empty(genomes, floor)
        keys = self._keys(self._problem.checked_genomes(genomes))
        self._prepare_cache(-np.inf if floor is None else floor)
        cache = self.cache
        if new := {key: row for row, key in enumerate(keys) if key not in cache}:
            scores = self._score_unless_empty(genomes.take(list(new.values()), 0), floor)
            cache.update(zip(new, scores.tolist(), strict=True))
        return np.array([cache[key] for key in keys])

    def take_unfinished_batch(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the genomes of an interrupted batch that did get scored, and their values."""
        unfinished, self._unfinished = self._unfinished, None
        if unfinished is None or not unfinished[1]:
            nothing = np.empty((0, self._problem.layout.length), bool)
            return nothing, np.empty((0, *np.shape(self._worst)))
        values = np.concatenate(unfinished[1])
        return unfinished[0][: len(values)], values

    def report_failures(self) -> None:
        """Raise the cause if most subsets failed, and warn once if only some did."""
        if self._first_failure is None:
            return
        cause = self._scorer.diagnose(self._first_failure)
        if self._failed == self._tried:
            cause.add_note(f"None of the {self._tried} subsets that evosel tried could be scored.")
            raise cause
        if self._failed >= _FEWEST_FAILURES_TO_JUDGE and self._failed_share > _MOST_FAILED_SHARE:
            cause.add_note(
                f"{self._failed} of the {self._tried} subsets that evosel tried could not be "
                "scored, which is too many to trust the best of the rest."
            )
            raise cause
        warnings.warn(
            f"{self._failed} subsets could not be scored and ranked last; the first cause was "
            f"{type(cause).__name__}: {cause}",
            FitnessWarning,
            stacklevel=4,
        )

    @property
    def _failed_share(self) -> float:
        return self._failed / self._tried

    def _prepare_cache(self, floor: float) -> None:
        # A new dict each time: a checkpoint may still refer to the old one.
        if len(self.cache) > _CACHE_SIZE:
            self.cache = {}
        elif floor < self.floor:
            self.cache = {key: score for key, score in self.cache.items() if score != -np.inf}
        self.floor = floor

    def _keys(self, genomes: np.ndarray) -> list[bytes]:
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
        self._unfinished = subsets.genomes, pieces
        done = 0
        while done < len(subsets.genomes):
            self._problem.budget.check_time()
            # Only this process can see which settings the scorer reads.
            may_spread = self._settings_checked or not subsets.settings.unread
            piece = self.workers.score_some(subsets, done, floor, may_spread)
            if self._scorer.may_fail:
                self._rank_failures_last(piece, subsets, done)
            pieces.append(piece)
            done += len(piece)
        self._unfinished = None
        if not self._settings_checked:
            self._refuse_unread_settings(subsets)
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

    def _rank_failures_last(self, piece: np.ndarray, subsets: Subsets, offset: int) -> None:
        failed = np.flatnonzero(np.isnan(piece).reshape(len(piece), -1).any(axis=1))
        piece[failed] = self._worst
        self._tried += len(piece)
        self._failed += len(failed)
        if self._first_failure is None and len(failed):
            self._first_failure = subsets[offset + failed[:1]]
        if self._failed >= _HOPELESS_FAILURES and self._failed_share > _HOPELESS_SHARE:
            self.report_failures()

    def _refuse_unread_settings(self, subsets: Subsets) -> None:
        if unread := subsets.settings.unread:
            raise ValueError(
                f"the encoding chooses {' and '.join(map(repr, unread))}, but {self._label} does "
                "not read that from `subsets.settings`, so the search would score one classifier "
                "and return another; choose a fitness that reads it"
            )
        self._settings_checked = True


class _CheckedScorer:
    """The scorer as workers call it, with its answer checked."""

    def __init__(self, scorer: Scorer, label: str, shape: tuple[int, ...]) -> None:
        self._scorer, self._label, self._shape = scorer, label, shape

    def __call__(self, subsets: Subsets, floor: float | None) -> np.ndarray:
        scores = np.asarray(self._scorer(subsets, floor=floor))
        expected = (len(subsets.genomes), *self._shape)
        if scores.shape == (*expected, 1):  # DEAP's habit: a tuple of one value
            scores = scores[:, 0]
        if scores.shape != expected or scores.dtype.kind not in "iuf":
            raise ValueError(
                f"{self._label} returned dtype {scores.dtype} and shape {scores.shape}, "
                f"not numbers of shape {expected}"
            )
        scores = scores.astype(np.float64, order="C")
        # argmax finds a NaN if there is one, and is the quickest way to look.
        if not self._scorer.may_fail and math.isnan(scores.item(scores.argmax())):
            raise ValueError(f"{self._label} returned NaN; -inf is how to rank a subset last")
        return scores
