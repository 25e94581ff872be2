"""The encoding and the fitness of IFS-CoCo (Derrac, García and Herrera, 2010).

A genome holds three 1-NN classifiers, the voters. The first keeps some rows, the second some
columns, and the third some of both. The third is the subset that the result reports.
"""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from evosel import Fitness, Layout, Problem, Run, Scorer, SubsetModel, Subsets, check_rate

_JOINT = 2  # the place of the voter that keeps some of both


@dataclass
class ThreeVotersEncoding:
    """The bits of `both`, then one a row for the first voter and one a column for the second."""

    def __call__(self, problem: Problem) -> Layout:
        return _VotersLayout(problem, extra_bits=problem.n_instances + problem.n_features)


class _VotersLayout(Layout):
    def parts(self) -> list[slice]:
        joint_end, rows_end = self.extra.start, self.extra.start + self.n_instances
        return [slice(joint_end, rows_end), slice(rows_end, self.length), slice(0, joint_end)]

    def row_bits(self) -> np.ndarray:
        mask = super().row_bits()
        mask[self.parts()[0]] = True
        return mask

    def decode(self, genomes: np.ndarray) -> Subsets:
        subsets, (rows, columns, _) = super().decode(genomes), self.parts()
        subsets.settings["voter_rows"] = genomes[:, rows]
        subsets.settings["voter_columns"] = genomes[:, columns]
        return subsets

    def encode(self, subsets: Subsets) -> np.ndarray:
        """A starting subset has no voters of its own, so they get its rows and its columns."""
        genomes, (rows, columns, _) = super().encode(subsets), self.parts()
        blank = ~genomes[:, self.extra].any(axis=1)
        genomes[blank, rows], genomes[blank, columns] = (
            subsets.instances[blank],
            subsets.features[blank],
        )
        return genomes


@dataclass
class ThreeVoters(Fitness):
    """The accuracy of three voters' majority, plus the shares of rows and columns that they drop.

    The source has a formula for each voter: alpha x accuracy + (1 - alpha) x rows dropped, beta x
    accuracy + (1 - beta) x columns dropped, and alpha x beta x accuracy plus both rewards. This is
    their sum, scaled to share one accuracy term, so it ranks each voter's changes as they do.
    """

    alpha: float = 0.6
    beta: float = 0.99

    def __post_init__(self) -> None:
        check_rate("alpha", self.alpha)
        check_rate("beta", self.beta)

    def bind(self, problem: Problem) -> VotersScorer:
        if not isinstance(problem.layout, _VotersLayout):
            raise ValueError("the fitness three_voters needs encoding='three_voters'")
        return VotersScorer(self, problem)

    def recommend(self, problem: Problem) -> dict[str, Any]:
        return {"algorithm": "coevolution", "encoding": "three_voters"}

    def model(self, result: Any, X: Any, y: Any) -> SubsetModel:
        rule = {"scaling": result.strategy.scaling, "metric": result.strategy.metric}
        masks = result.settings.get("voters", [(result.features, result.instances)] * 3)
        usable = ~np.isin(np.arange(len(result.features)), result.identifiers)
        voters = [SubsetModel(X, y, columns & usable, rows, **rule) for columns, rows in masks]
        # The tie-breaker's vote counts a little more, so it decides when all three disagree.
        tie_breaker = result.settings.get("tie_breaker", _JOINT)
        return SubsetModel.voting(voters, [1.01 if i == tie_breaker else 1 for i in range(3)])


class VotersScorer(Scorer):
    """A `ThreeVoters` bound to one table."""

    releases_gil = True

    def __init__(self, fitness: ThreeVoters, problem: Problem) -> None:
        self._alpha, self._beta = fitness.alpha, fitness.beta
        self._neighbors, self._truth = problem.neighbors(), problem.scored_labels
        # A limit must hold for the whole classifier, so on such an axis all voters keep the same.
        layout, limits = problem.layout, problem.limits
        self._own_columns = layout.selects_features and not limits.restrict_features
        self._own_rows = layout.selects_instances and not limits.restrict_instances

    def __call__(self, subsets: Subsets, floor: float | None = None) -> np.ndarray:
        (_, rows), (columns, _), _ = self._voters(subsets)
        alpha, beta = self._alpha, self._beta
        scores = (
            alpha * beta * self.accuracy(subsets)
            + (1 - alpha) * (beta * _dropped(rows) + _dropped(subsets.instances))
            + (1 - beta) * (alpha * _dropped(columns) + _dropped(subsets.features))
        )
        return np.where(rows.any(axis=1) & columns.any(axis=1), 100 * scores, -np.inf)

    def accuracy(self, subsets: Subsets) -> np.ndarray:
        votes = self._votes(subsets)
        return (_majority(votes, self._tie_breakers(votes)) == self._truth).mean(axis=1)

    def conclude(self, result: Any, run: Run) -> Any:
        """Put in the result's settings all that `ThreeVoters.model` needs."""
        assert run.best is not None
        winner = run.problem.decode(run.best.genomes)
        settings = {
            "voters": [(features[0], instances[0]) for features, instances in self._voters(winner)],
            "tie_breaker": int(self._tie_breakers(self._votes(winner))[0]),
        }
        return dataclasses.replace(result, settings=settings)

    def _voters(self, subsets: Subsets) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each voter's masks of columns and of rows."""
        some_columns, some_rows = subsets.settings["voter_columns"], subsets.settings["voter_rows"]
        all_columns, all_rows = np.ones_like(some_columns), np.ones_like(some_rows)
        if not self._own_columns:
            some_columns = all_columns = subsets.features
        if not self._own_rows:
            some_rows = all_rows = subsets.instances
        return [
            (all_columns, some_rows),
            (some_columns, all_rows),
            (subsets.features, subsets.instances),
        ]

    def _votes(self, subsets: Subsets) -> np.ndarray:
        """The class that each voter of each subset gives to each row: (3, subsets, rows)."""
        votes = np.empty((3, len(subsets), len(self._truth)), np.int64)
        for voter, (features, instances) in enumerate(self._voters(subsets)):
            # Coevolution changes one voter at a time, and the other two need scoring only once.
            if (features == features[0]).all() and (instances == instances[0]).all():
                features, instances = features[:1], instances[:1]
            votes[voter] = self._neighbors.vote(features, instances)[0]
        return votes

    def _tie_breakers(self, votes: np.ndarray) -> np.ndarray:
        """For each subset, the voter that is most accurate alone."""
        return (votes == self._truth).sum(axis=2).argmax(axis=0)


def _majority(votes: np.ndarray, tie_breakers: np.ndarray) -> np.ndarray:
    first, second, third = votes
    fallback = votes[tie_breakers, np.arange(len(tie_breakers))]
    return np.where(
        (first == second) | (first == third), first, np.where(second == third, second, fallback)
    )


def _dropped(masks: np.ndarray) -> np.ndarray:
    return 1 - masks.mean(axis=1)
