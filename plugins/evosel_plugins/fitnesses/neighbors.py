"""Fitnesses that count the rows which the nearest kept rows classify correctly."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from evosel import (
    Fitness,
    Problem,
    Scorer,
    Subsets,
    check_count,
    check_flag,
    check_rate,
    check_weight,
)
from evosel.data import hit_weights
from evosel.kernels import jit
from evosel_plugins.models.wrapper import ModelObjectives, Wrapper

# Below this many terms for the whole table, a subset of it is scored faster than looked up.
_CHEAP_TERMS = 500_000
_VOTES_AT_ONCE = 2**22
_MOST_RANKED_PAIRS = 2**22
# Ranking every row's neighbours costs about as much as this many passes over the whole table.
_PASSES_PER_RANKING = 20


@dataclass
class NeighborRule(Fitness):
    """How hits are counted: on the validation rows if there are any, else on the training rows.

    With `leave_one_out` a row is never its own neighbour (Ishibuchi et al., equation 8); without,
    it is (equation 7). With `balanced`, each class counts as much as any other.
    """

    uses_estimator = False

    _: KW_ONLY
    n_neighbors: int = 1
    balanced: bool = False
    leave_one_out: bool = True

    def __post_init__(self) -> None:
        check_count("n_neighbors", self.n_neighbors)
        check_flag("balanced", self.balanced)
        check_flag("leave_one_out", self.leave_one_out)

    def for_model(self, problem: Problem) -> Any:
        """Let the model score the subsets, unless it is only to be trained on the winner.

        That is the method of Ishibuchi et al., and it needs no more than a classifier. One axis, a
        scoring, folds or a regressor all say that the model's own score is wanted.
        """
        wants_its_score = (problem.only, problem.scoring, problem.cv)
        if problem.labels is None or any(given is not None for given in wants_its_score):
            return Wrapper().for_model(problem)
        return self


@dataclass
class WeightedFitness(NeighborRule):
    """w_perf x hits - w_features x features - w_instances x rows (Ishibuchi et al., equation 9)."""

    w_perf: float = 5.0
    w_features: float = 1.0
    w_instances: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in "w_perf", "w_features", "w_instances":
            check_weight(name, getattr(self, name))

    def bind(self, problem: Problem) -> LinearScorer:
        terms = Terms(gain=self.w_perf, per_feature=self.w_features, per_instance=self.w_instances)
        return LinearScorer(self, problem, terms)


@dataclass
class Accuracy(NeighborRule):
    """Nearest-neighbour accuracy in percent, and nothing else (Prakash and Murty)."""

    def bind(self, problem: Problem) -> LinearScorer:
        return LinearScorer(self, problem, Terms(gain=100, divisor=len(problem.scored_labels)))


@dataclass
class AccuracyReduction(NeighborRule):
    """alpha x percent correct + (1 - alpha) x percent dropped (Cano, Herrera and Lozano, 2003).

    The percentage dropped is the mean over the axes that the encoding selects.
    """

    alpha: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        check_rate("alpha", self.alpha)

    def bind(self, problem: Problem) -> LinearScorer:
        layout, reward = problem.layout, 100 * (1 - self.alpha)
        share = reward / max(layout.selects_features + layout.selects_instances, 1)
        per_feature = share * layout.selects_features / problem.n_features
        per_instance = share * layout.selects_instances / problem.n_instances
        terms = Terms(
            gain=100 * self.alpha,
            divisor=len(problem.scored_labels),
            per_feature=per_feature,
            per_instance=per_instance,
            offset=reward,
        )
        return LinearScorer(self, problem, terms)


@dataclass
class ThreeObjectives(NeighborRule):
    """Percent correct, features and rows, kept apart (Ishibuchi et al., equation 6)."""

    objectives: ClassVar[dict[str, int]] = {"accuracy": 1, "features": -1, "instances": -1}

    def bind(self, problem: Problem) -> ObjectivesScorer:
        return ObjectivesScorer(self, problem)

    def for_model(self, problem: Problem) -> Any:
        """Where the model's own score is wanted, it takes the place of the first objective."""
        return self if super().for_model(problem) is self else ModelObjectives()


class HitScorer(Scorer):
    """A `NeighborRule` bound to one table: the base of a scorer that builds on hits."""

    releases_gil = True

    def __init__(self, rule: NeighborRule, problem: Problem) -> None:
        self.rule, self._truth = rule, problem.scored_labels
        self.n_scored, self._hit_values = len(self._truth), hit_weights(self._truth, rule.balanced)
        self._neighbors = problem.neighbors(rule.leave_one_out)
        terms = self.n_scored * problem.n_instances * problem.n_features
        self.cheap = problem.layout.selects_instances and terms < _CHEAP_TERMS
        m = problem.n_instances
        rankable = (
            not problem.layout.selects_features and m * max(m, self.n_scored) <= _MOST_RANKED_PAIRS
        )
        self._rows_until_ranked = _PASSES_PER_RANKING * m if rankable else math.inf
        self._ranking: Any = None

    def hits(self, subsets: Subsets, needed: np.ndarray | None = None) -> np.ndarray:
        """Each subset's hits. One that cannot reach its `needed` may get -1 instead."""
        if self.rule.n_neighbors > 1 or self.rule.balanced or "n_neighbors" in subsets.settings:
            return self._votes_won(subsets, self.rule.balanced)
        if (weights := subsets.settings.get("weights")) is not None:
            return self._neighbors.count(subsets.features, subsets.instances, needed, weights)
        # Where the columns never change, a long search gets the same counts from a ranking.
        if self._ranking is None and self._rows_until_ranked < math.inf:
            self._rows_until_ranked -= subsets.sizes[1].sum()
            if self._rows_until_ranked < 0:
                self._ranking = self._neighbors.ranked(subsets.features[0])
        if self._ranking is not None:
            return self._ranking.count(subsets.instances)
        return self._neighbors.count(subsets.features, subsets.instances, needed)

    def accuracy(self, subsets: Subsets) -> np.ndarray:
        """The plain fraction correct."""
        if self.rule.balanced:
            return self._votes_won(subsets, balanced=False) / self.n_scored
        return self.hits(subsets) / self.n_scored

    def _votes_won(self, subsets: Subsets, balanced: bool) -> np.ndarray:
        chosen = subsets.settings.get("n_neighbors", np.full(len(subsets), self.rule.n_neighbors))
        hits, step = np.empty(len(subsets)), max(_VOTES_AT_ONCE // self.n_scored, 1)
        for n_neighbors in set(chosen.tolist()):
            alike = np.flatnonzero(chosen == n_neighbors)
            for start in range(0, len(alike), step):
                rows = alike[start : start + step]
                some = subsets[rows]
                weights = some.settings.get("weights")
                votes, _ = self._neighbors.vote(some.features, some.instances, n_neighbors, weights)
                won = votes == self._truth
                hits[rows] = (won * self._hit_values if balanced else won).sum(axis=1)
        return hits


class Terms(NamedTuple):
    """A fitness of gain x hits / divisor - per_feature x columns - per_instance x rows + offset."""

    gain: float
    divisor: float = 1
    per_feature: float = 0
    per_instance: float = 0
    offset: float = 0


class LinearScorer(HitScorer):
    """Scores a subset by the `Terms` of its hits and its size."""

    def __init__(self, rule: NeighborRule, problem: Problem, terms: Terms) -> None:
        super().__init__(rule, problem)
        self._hits_matter = terms.gain > 0
        self._terms = np.array(terms, float)  # compiled code takes an array sooner than a tuple

    def __call__(self, subsets: Subsets, floor: float | None = None) -> np.ndarray:
        needed = None
        if floor is not None and floor > -math.inf and self._hits_matter:
            needed = _hits_needed(self._terms, *subsets.sizes, floor, self.n_scored)
        return _linear(self._terms, self.hits(subsets, needed), *subsets.sizes)


class ObjectivesScorer(HitScorer):
    """Percent correct, features and rows, side by side."""

    def __call__(self, subsets: Subsets, floor: float | None = None) -> np.ndarray:
        return np.array((100 * self.hits(subsets) / self.n_scored, *subsets.sizes)).T


@jit
def _linear(
    terms: np.ndarray, hits: np.ndarray, features: np.ndarray, instances: np.ndarray
) -> np.ndarray:
    gain, divisor, per_feature, per_instance, offset = terms
    scores = np.empty(len(hits))
    for row in range(len(hits)):
        cost = per_feature * features[row] + per_instance * instances[row]
        scores[row] = gain * hits[row] / divisor - cost + offset if hits[row] >= 0 else -np.inf
    return scores


@jit
def _hits_needed(
    terms: np.ndarray, features: np.ndarray, instances: np.ndarray, floor: float, most: int
) -> np.ndarray:
    """The fewest hits that reach the floor, rounded down a little so that a tie is never lost."""
    gain, divisor, per_feature, per_instance, offset = terms
    needed = np.empty(len(features), np.int64)
    for row in range(len(needed)):
        cost = per_feature * features[row] + per_instance * instances[row]
        exact = (floor + cost - offset - 1e-12 * (abs(floor) + cost + offset)) * divisor / gain
        needed[row] = math.ceil(min(max(exact, 0.0), most + 1.0))
    return needed
