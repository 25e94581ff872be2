"""The pilot: rank the columns in several cheap ways, and let held-out rows choose among them.

Each ranking is made afresh from each fold's training rows, so the fold's test rows have had no say
in it. Their score at each size is the held-out curve, from which the size is chosen.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from evosel import Problem
from evosel.data import Fold, is_time_ordered, majority_share, make_folds
from evosel_plugins.models.columns.design import Design, rows_to_rank_by
from evosel_plugins.models.columns.family import Family, are_columnwise
from evosel_plugins.models.columns.guide import Guide
from evosel_plugins.models.columns.linear_guide import LinearGuide
from evosel_plugins.models.columns.sizes import (
    best_place,
    errors_of_gaps,
    score_scale,
    sizes_to_try,
    standard_error,
)
from evosel_plugins.models.columns.tree_guide import TreeGuide
from evosel_plugins.models.columns.units import Units
from evosel_plugins.models.scores import FoldScores, side_by_side

if TYPE_CHECKING:
    from evosel_plugins.models.fast.predictions import PredictionScores

# The first ranking is kept unless another leads it by this many standard errors. On a wide table
# any other choice changes much with the rows, so it has to earn that.
_LEAD_NEEDED, _LEAD_NEEDED_IF_WIDE = 1.0, 3.0
# With a limit, the user has said what size is fine, so a smaller one is worth much less.
_SHARE_OF_PRICE_UNDER_A_LIMIT = 0.2
# A size must make up for this many standard errors of its gap to the largest. That doubles for each
# reason why a useless column costs little: trees ignore it, and a limit has allowed for it.
_CAUTION = 0.5
_EVERY_SIZE_UNDER_A_LIMIT = 12
# Further folds are left out once this many rows, and rows outside the largest class, are held out.
_FEWEST_FOLDS, _MOST_FOLDS, _ENOUGH_ROWS, _ENOUGH_RARE_ROWS = 3, 10, 1200, 300


@dataclass
class Ranked:
    """The guides of some training rows, and their rankings of the units within the limits.

    Attributes:
        guides: For each ranking, the guide that made it.
        rankings: Each ranking's units.
        whole_rankings: The same before the limits cut them short.
    """

    guides: list[Guide]
    rankings: list[np.ndarray]
    whole_rankings: list[np.ndarray]


class Pilot:
    """Rankings of the whole table and of each fold, and their scores on the held-out rows.

    Attributes:
        units, family: What may be chosen, and the kind of model that it is for.
        size_price: The points that a subset ten times smaller is worth.
        is_wide: Whether there are more units than rows.
        lead_needed: By how many standard errors a ranking must beat the steadiest to replace it.
        whole, folds: The rankings from all the rows, and from each fold's training rows.
        sizes: The sizes that were tried.
        curve: The held-out score at each of them, or NaN if the budget had no room for it.
        best_rankings: For each of them, the number of the ranking that did best.
    """

    def __init__(self, scores: FoldScores, problem: Problem, size_price: float) -> None:
        self._scores, self._problem = scores, problem
        self.units, self.family = Units(problem), Family.of(scores.models.steps)
        self.size_price = size_price
        if self.units.are_limited:
            self.size_price *= _SHARE_OF_PRICE_UNDER_A_LIMIT
        self.is_wide = len(self.units) > problem.n_instances
        self.lead_needed = _LEAD_NEEDED_IF_WIDE if self.is_wide else _LEAD_NEEDED
        self._design = Design.of(problem, self.units, scores.models.weights)
        self._stand_in = self._scores_of_stand_in()
        self._propose_by_relevance()

        rows = [np.arange(problem.n_instances)]
        rows += [fold.train for fold in _enough_folds(scores.models.folds, problem)]
        self.whole, *self.folds = side_by_side(self._rank, [(r,) for r in rows], problem.n_jobs)
        self.sizes = self.sizes_to_try(is_quick=bool(self._stand_in or scores.fast))
        self.curve = np.full(len(self.sizes), np.nan)
        self._margins = np.zeros(len(self.sizes))
        self.best_rankings = np.zeros(len(self.sizes), int)

    @property
    def has_stand_in(self) -> bool:
        """Whether the held-out scores are the tree guide's, and not the model's own."""
        return self._stand_in is not None

    @property
    def n_subsets(self) -> int:
        """How many subsets `hold_out` scores, for the budget to count."""
        return len(self.sizes) * len(self.whole.rankings)

    @property
    def size(self) -> int:
        """The size that the held-out curve favours, or the largest if there is no curve."""
        if np.isnan(self.curve).all():
            return int(self.sizes[-1])
        return self.best_size(self.curve)

    def best_size(self, curve: np.ndarray) -> int:
        """The size to choose, if this is the held-out score at each of `sizes`."""
        return int(self.sizes[best_place(self.sizes, curve, self.size_price, self._margins)])

    @property
    def chosen(self) -> np.ndarray:
        """The mask of the columns to keep."""
        return self.subsets(self.whole, np.array([self.size]))[0]

    def hold_out(self) -> None:
        """Score every ranking at every size on the held-out rows, and find the best."""
        masks = [
            np.vstack([self.units.prefixes(ranking, self.sizes) for ranking in fold.rankings])
            for fold in self.folds
        ]
        scores = self.judge(masks).reshape(len(masks), -1, len(self.sizes))
        self.best_rankings = _best_rankings(scores, self.lead_needed)
        best = scores[:, self.best_rankings, np.arange(len(self.sizes))]
        self.curve, self._margins = best.mean(axis=0), self._margins_of_error(best)
        self._problem.budget.propose(self.chosen)

    def judge(self, masks: Sequence[np.ndarray]) -> np.ndarray:
        """The (folds, k) held-out scores of each fold's own k masks."""
        firsts, places = zip(*map(_distinct, masks), strict=True)
        tasks = [(fold, masks[fold][rows]) for fold, rows in enumerate(firsts)]
        if self._stand_in:
            scores = side_by_side(self._score_by_stand_in, tasks, self._problem.n_jobs)
        else:
            score = partial(_score_by_model, self._scores)
            scores = side_by_side(score, tasks, self._problem.n_jobs, self._scores.releases_gil)
        return np.array([of_fold[rows] for of_fold, rows in zip(scores, places, strict=True)])

    def ranking_at(self, sizes: np.ndarray | int) -> np.ndarray:
        """The number of the best ranking at each size, going by the next size that was tried."""
        return self.best_rankings[np.minimum(self.sizes.searchsorted(sizes), len(self.sizes) - 1)]

    def subsets(self, ranked: Ranked, sizes: np.ndarray) -> np.ndarray:
        """For each size, the mask of the leading columns of the ranking that is best there."""
        masks, best = np.empty((len(sizes), self._problem.n_features), bool), self.ranking_at(sizes)
        for number in set(best.tolist()):
            masks[best == number] = self.units.prefixes(
                ranked.rankings[number], sizes[best == number]
            )
        return masks

    def sizes_to_try(self, is_quick: bool, every_up_to: int = 0) -> np.ndarray:
        """Sizes from the smallest to the largest that the limits allow."""
        units, limits = self.units, self._problem.limits
        cheapest_first = np.argsort(units.costs / units.widths, kind="stable")
        most = max(
            units.size(units.within_limits(r)) for r in [cheapest_first, *self.whole.rankings]
        )
        fewest = max(limits.min_features, int(units.fixed.sum()))
        if units.are_limited and most <= _EVERY_SIZE_UNDER_A_LIMIT:
            every_up_to = most
        return sizes_to_try(fewest, max(most, fewest), is_quick, every_up_to)

    def _margins_of_error(self, scores: np.ndarray) -> np.ndarray:
        """What each size loses for being uncertain, from the (folds, sizes) held-out scores."""
        errors = errors_of_gaps(scores)
        caution = _CAUTION * (2 if self.family is Family.TREES else 1)
        if not self.units.are_limited:
            return errors * caution
        # Folds that agree prove little if they hold few rows.
        n_rows = sum(len(fold.test) for fold in self._scores.models.folds[: len(scores)])
        one_row = 100 / n_rows / score_scale(scores.mean(axis=0))
        errors[:-1] = np.maximum(errors[:-1], one_row)
        return errors * 2 * caution

    def _rank(self, rows: np.ndarray) -> Ranked:
        """Rank the units on these rows. The steadiest ranking comes first."""
        problem, check_time = self._problem, self._problem.budget.check_time
        check_time()
        rows = rows_to_rank_by(rows, np.random.default_rng(problem.seed))
        design = self._design.take(rows)
        found: list[tuple[Guide, np.ndarray]] = []
        # For trees, a linear ranking wins on the held-out rows more often by luck than by merit.
        if self.family is not Family.TREES:
            linear = LinearGuide(design, self.units, check_time)
            found += [(linear, ranking) for ranking in linear.rankings()]
        if self.family is not Family.LINEAR:
            trees = TreeGuide(design, self.units, check_time, partial(self._inner_folds, rows))
            found += [(trees, ranking) for ranking in trees.rankings()]
        guides, rankings = map(list, zip(*found, strict=True))
        return Ranked(guides, [self.units.within_limits(r) for r in rankings], rankings)

    def _inner_folds(self, rows: np.ndarray, n_folds: int) -> list[Fold]:
        """Folds within these rows. Rows that are in order of time stay with their neighbours."""
        problem = self._problem
        groups = None if problem.groups is None else problem.groups[rows]
        if problem.validation is None and is_time_ordered(self._scores.models.folds):
            groups = np.arange(len(rows)) * n_folds // len(rows)
        y = (problem.y if problem.labels is None else problem.labels)[rows]
        return make_folds(
            n_folds, y, regression=problem.regression, groups=groups, seed=problem.seed
        )

    def _scores_of_stand_in(self) -> PredictionScores | None:
        """What scores the tree guide's predictions, if they can stand in for the model's."""
        from evosel_plugins.models.fast.predictions import PredictionScores  # slow to import

        models, problem = self._scores.models, self._problem
        can_stand_in = (
            self.family is Family.TREES
            and self._scores.fast is None
            and problem.validation is None
            and are_columnwise(models.steps[:-1])
            and PredictionScores.suits(models, problem)
        )
        return PredictionScores(models, problem) if can_stand_in else None

    def _score_by_stand_in(self, fold: int, masks: np.ndarray) -> np.ndarray:
        guide, test = self.folds[fold].guides[-1], self._scores.models.folds[fold].test
        assert isinstance(guide, TreeGuide) and self._stand_in
        outputs = guide.predict(masks, self._design.take(test))
        if self._problem.regression:  # the design's targets are standardised
            y = self._problem.y.astype(float).reshape(self._problem.n_instances, -1)
            outputs = outputs * y.std(axis=0)[:, None] + y.mean(axis=0)[:, None]
        return self._stand_in.score(fold, outputs)

    def _propose_by_relevance(self) -> None:
        """Give the search an answer in case it is stopped before the rankings are made."""
        if self.units.are_limited:
            ranking = self.units.within_limits(self._design.units_by_relevance(len(self.units)))
            self._problem.budget.propose(self.units.mask(ranking))


def plan_columns(scores: FoldScores, problem: Problem, size_price: float) -> Pilot:
    """Run the pilot, and count its work. If the budget has no room, no rows are held out."""
    pilot = Pilot(scores, problem, size_price)
    if problem.budget.spend(pilot.n_subsets):
        pilot.hold_out()
    return pilot


def _enough_folds(folds: list[Fold], problem: Problem) -> list[Fold]:
    """The first folds, as few as will do. Folds in order of time differ, so all are kept."""
    if is_time_ordered(folds):
        return folds
    rare_share = 1.0 if problem.labels is None else 1 - majority_share(problem.labels)
    enough = max(_ENOUGH_ROWS, _ENOUGH_RARE_ROWS / rare_share)
    count = int(np.cumsum([len(fold.test) for fold in folds]).searchsorted(enough)) + 1
    return folds[: min(max(count, _FEWEST_FOLDS), _MOST_FOLDS)]


def _score_by_model(scores: FoldScores, fold: int, masks: np.ndarray) -> np.ndarray:
    answers, has_columns = np.full(len(masks), np.nan), masks.any(axis=1)
    answers[has_columns] = scores.estimate([fold], masks[has_columns])[0][:, 0]
    return answers


def _distinct(masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first row of each distinct mask, and each mask's place among those."""
    packed = np.packbits(masks, axis=1)
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    return np.unique(keys, return_index=True, return_inverse=True)[1:]


def _best_rankings(scores: np.ndarray, lead_needed: float) -> np.ndarray:
    """For each size, the best ranking by its (folds, rankings, sizes) scores there and nearby."""
    worst = np.min(scores, initial=0.0, where=np.isfinite(scores)) - 1
    scores = np.where(np.isfinite(scores), scores, worst)
    padded = np.concatenate([scores[..., :1], scores, scores[..., -1:]], axis=-1)
    nearby = (padded[..., :-2] + 2 * scores + padded[..., 2:]) / 4
    leads = nearby - nearby[:, :1]
    return np.argmax(leads.mean(axis=0) - lead_needed * standard_error(leads), axis=0)
