"""The pilot decides how far a table can shrink, before the evolution starts.

A search's own score cannot decide that, because it rises with overfitting. So the pilot compares
*options*, each a number of columns and a rule for choosing rows, by cross-validation. The columns
are ranked and the rows chosen afresh in each fold, so each option is judged on rows that it has
never seen.
"""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from evosel import Plan, Problem
from evosel.data import has_rare_class, make_folds
from evosel_plugins.auto.relief import stage_sizes
from evosel_plugins.auto.sampling import DistinctRows, class_shares, mask_of
from evosel_plugins.auto.trial import (
    MOST_CANDIDATES,
    Outcome,
    RowRule,
    Trial,
    best_columns,
    most_rows_allowed,
)

_PRICES = (30.0, 10.0, 3.0, 1.0, 0.3, 0.1)  # in hits
_ROWS_A_HIT_OF_PRICE = 100  # a higher price than one hit in so many rows is not tried
_SMALL_CLASS_ROWS, _SMALL_CLASS_RATIO = 100, 4
_HIGHEST_PRICE_BESIDE_SMALL_CLASSES = 1.0

_FOLDS, _FOLDS_A_ROUND, _MOST_ROUNDS = 5, 2, 5
_ROWS_TO_HOLD_OUT = 2400
_HOPELESS_ERRORS = 2.0
_FAR_BEHIND_ERRORS, _FAR_BEHIND_POINTS = 2.5, 2.0
_MOST_LOSS = 2.0  # points, for each unit of `size_price` and at least one
_NEGLIGIBLE_SHARE = 0.002


@dataclass(frozen=True, eq=False, kw_only=True)
class MarginPlan(Plan):
    """The pilot's decision, beside the ranking and the subsets to start from.

    Attributes:
        price: The hits that a row must win to be kept, or None if just the `required` rows are.
        required: The mask of rows to keep whatever they win.
        evaluations: The pilot's work.
    """

    price: float | None
    required: np.ndarray
    evaluations: int


def size_cost(share: np.ndarray) -> np.ndarray:
    """The logarithm to base 10 of a share of the table's cells, which levels off at tiny shares.

    It is rounded, because a logarithm's last bits depend on the processor.
    """
    return np.log10((share + _NEGLIGIBLE_SHARE) / (1 + _NEGLIGIBLE_SHARE)).round(7)


@dataclass(eq=False)
class _Option:
    """A number of columns and a rule for the rows, and how they did in each fold so far."""

    size: int
    rule: RowRule
    outcomes: list[Outcome] = field(default_factory=list)


class Pilot:
    """Races the options in rounds of two folds. Those that fall clearly behind drop out.

    The *reference* is the first option: as much of the table as the limits allow.

    Args:
        problem: The table.
        size_price: The points of accuracy that a table ten times smaller is worth.
        instance_price: The only price of a row to try, or None.
        balanced: Whether each class counts as much as any other.
        spend: Counts some evaluations, and says whether they were allowed.
    """

    def __init__(
        self,
        problem: Problem,
        size_price: float,
        instance_price: float | None,
        balanced: bool,
        spend: Callable[[int], bool],
    ) -> None:
        self._problem, self._spend = problem, spend
        self._size_price, self._balanced = size_price, balanced
        self._distinct = problem.remember(DistinctRows)
        self._class_sizes = np.bincount(problem.labels)
        self._shares = class_shares(self._class_sizes, balanced)
        self._sizes = stage_sizes(problem)
        self._rules = _row_rules(problem, instance_price)
        rng = np.random.default_rng([problem.seed, _FOLDS])
        self._all_rows = most_rows_allowed(problem, self._distinct.rows, rng)
        self._trials: list[Trial] = []
        self._evaluations = 0

    def run(self) -> MarginPlan:
        """Return the plan, which is the best guess so far if the evaluations run out."""
        allowed = [size for size in self._sizes if size <= self._problem.limits.max_features]
        options = [_Option(size, rule) for size in allowed for rule in self._rules]
        winner = options[0]
        self._propose(winner)
        if len(options) == len(self._sizes) == 1:
            return self._plan(winner)
        for trials in self._rounds():
            self._trials += trials
            tried: list[_Option] = []
            for finished in self._try_sizes(options, trials):
                if finished is None:
                    return self._plan(winner)
                tried += finished
                # A later round's first sizes must not displace a leader that it has yet to try.
                if len(self._trials) == len(trials) and tried:
                    winner = self._judge(tried)[0]
                    self._propose(winner)
            for trial in trials:
                trial.finish()
            winner, hopeful = self._judge(tried)
            self._propose(winner)
            if hopeful == [winner]:
                break
            options = [option for option in tried if option is tried[0] or option in hopeful]
        return self._plan(winner)

    def _rounds(self) -> Iterator[list[Trial]]:
        """The trials of each round: enough to hold out `_ROWS_TO_HOLD_OUT` rows in all."""
        problem, rows = self._problem, self._distinct.rows
        groups = None if problem.groups is None else problem.groups[rows]
        folds = itertools.chain.from_iterable(
            make_folds(_FOLDS, problem.labels[rows], groups=groups, seed=problem.seed, repeat=turn)
            for turn in range(_MOST_ROUNDS)
        )
        numbered = enumerate(folds)
        fewest = np.max([rule.fewest for rule in self._rules], axis=0).clip(1)

        def start(number: int, train: np.ndarray, test: np.ndarray) -> Trial:
            rng = np.random.default_rng([problem.seed, _FOLDS, number + 1])
            return Trial(problem, rows[train], rows[test], self._shares, fewest, rng)

        held_out_a_round = len(rows) * _FOLDS_A_ROUND / _FOLDS
        for _ in range(min(max(round(_ROWS_TO_HOLD_OUT / held_out_a_round), 1), _MOST_ROUNDS)):
            tasks = [(number, *fold) for number, fold in itertools.islice(numbered, _FOLDS_A_ROUND)]
            if tasks:
                yield problem.threads.map(lambda task: start(*task), tasks)

    def _try_sizes(
        self, options: list[_Option], trials: list[Trial]
    ) -> Iterator[list[_Option] | None]:
        """Try the options from the most columns to the fewest, and yield those of each size.

        It stops at a size that is far behind, since fewer columns are then not worth their time.
        None means that the evaluations ran out.
        """
        held_out = np.concatenate([trial.held_out for trial in trials])
        weights = self._distinct.weights(held_out, self._shares)
        best = np.zeros(len(held_out), bool)
        for size in self._sizes:
            its_options = [option for option in options if option.size == size]
            rules, is_last = [option.rule for option in its_options], size == options[-1].size
            attempt = partial(Trial.attempt, size=size, rules=rules, is_last=is_last)
            outcomes = self._problem.threads.map(attempt, trials)
            work = sum(trial.evaluations for trial in trials)
            if not self._spend(work):
                yield None
                return
            self._evaluations += work
            for option, *its_outcomes in zip(its_options, *outcomes, strict=True):
                option.outcomes += its_outcomes
            yield its_options
            if is_last:
                return
            if its_options:
                hits = np.vstack((best, _hits(its_options, last=len(trials))))
                gains, errors = _differences(hits, 0, weights, len(held_out))
                if (gains + _FAR_BEHIND_ERRORS * errors + _FAR_BEHIND_POINTS)[1:].max() < 0:
                    return
                best = hits[gains.argmax()]

    def _judge(self, options: list[_Option]) -> tuple[_Option, list[_Option]]:
        """The best option, and all those that might still overtake it."""
        hits, n_rows = _hits(options, last=len(self._trials)), len(self._distinct.rows)
        held_out = np.concatenate([trial.held_out for trial in self._trials])

        def against(rival: int, shares: np.ndarray, doubt: int = 0) -> tuple[np.ndarray, ...]:
            weights = self._distinct.weights(held_out, shares)
            return _differences(hits, rival, weights, n_rows, doubt)

        gains = against(0, self._shares)[0]
        cells = np.array([self._share_of_cells(option) for option in options])
        worth = gains - self._size_price * size_cost(cells)

        # Neither a smaller size nor a better score may cost much accuracy, or a rare class.
        most_loss = _MOST_LOSS * max(self._size_price, 1)
        is_safe = np.ones(len(options), bool)
        if not self._balanced:
            is_safe &= against(0, self._class_sizes)[0] >= -most_loss
        if has_rare_class(self._problem.labels[self._distinct.rows]):
            gains, errors = against(0, np.ones(len(self._class_sizes)))
            is_safe &= gains - errors >= -most_loss

        leader = int(np.where(is_safe, worth, -np.inf).argmax())
        # Two disagreements are assumed, since a few rows without any prove little.
        errors = against(leader, self._shares, doubt=2)[1]
        is_hopeful = worth[leader] - worth <= _HOPELESS_ERRORS * errors
        return options[leader], list(itertools.compress(options, is_hopeful))

    def _share_of_cells(self, option: _Option) -> float:
        kept = sum(len(outcome.rows) for outcome in option.outcomes)
        return option.size / self._sizes[0] * kept / sum(trial.n_rows for trial in self._trials)

    def _ranking(self) -> np.ndarray:
        """The folds' rankings merged by the sum of the square roots of each column's ranks."""
        limits = self._problem.limits
        total = np.zeros(self._problem.n_features)
        for trial in self._trials:
            total[trial.ranking] += np.sqrt(np.arange(len(total)))
        total[limits.fixed_features], total[limits.excluded_features] = -np.inf, np.inf
        return np.argsort(total, kind="stable")

    def _propose(self, option: _Option) -> None:
        self._problem.budget.propose(*self._plan(option).starts[0])

    def _plan(self, option: _Option) -> MarginPlan:
        problem, rule, distinct = self._problem, option.rule, self._distinct
        ranking = self._ranking()
        features = best_columns(problem, ranking, option.size)
        if rule.price is None:
            required, chosen = self._all_rows, [self._all_rows]
        else:
            is_kept_whole = rule.fewest >= distinct.sizes
            required = distinct.rows[is_kept_whole[problem.labels[distinct.rows]]]
            chosen = [np.append(outcome.rows, required) for outcome in option.outcomes]
        starts = [mask_of(rows, problem.n_instances) for rows in chosen or [self._some_rows()]]
        return MarginPlan(
            ranking=ranking,
            starts=tuple((features, instances) for instances in starts),
            price=rule.price,
            required=mask_of(required, problem.n_instances),
            evaluations=self._evaluations,
        )

    def _some_rows(self) -> np.ndarray:
        """A start for a local search that no fold has tried: one row of each class."""
        return np.unique(self._problem.labels, return_index=True)[1]


def _row_rules(problem: Problem, instance_price: float | None) -> list[RowRule]:
    """The ways to choose rows: all of them first, and then local searches at falling prices."""
    limits, sizes = problem.limits, problem.remember(DistinctRows).sizes
    fewest = np.minimum(limits.min_per_class, sizes)
    room = min(limits.max_instances, MOST_CANDIDATES // 2)
    if not problem.layout.selects_instances or fewest.sum() > room:
        return [RowRule(None, fewest)]
    if instance_price is not None:
        return [RowRule(instance_price, fewest)]
    highest = max(sizes.sum() / _ROWS_A_HIT_OF_PRICE, 3)
    rules = [RowRule(None, fewest), *(RowRule(p, fewest) for p in _PRICES if p <= highest)]

    # A search among the few rows of a small class fits their noise, so they may all be kept.
    is_small = (sizes <= _SMALL_CLASS_ROWS) & (_SMALL_CLASS_RATIO * sizes < sizes.max())
    with_small_classes = np.where(is_small, sizes, fewest)
    if fewest.sum() < with_small_classes.sum() <= room * 2 // 3:
        prices = [price for price in _PRICES if price <= _HIGHEST_PRICE_BESIDE_SMALL_CLASSES]
        rules += [RowRule(price, with_small_classes) for price in prices]
    return rules


def _hits(options: list[_Option], last: int) -> np.ndarray:
    """A row for each option, with its hits on the held-out rows of the `last` folds."""
    outcomes = [option.outcomes[-last:] for option in options]
    return np.array([np.concatenate([outcome.hits for outcome in its]) for its in outcomes])


def _differences(
    hits: np.ndarray, rival: int, weights: np.ndarray, n_rows: int, doubt: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Each option's weighted gain over the rival, in points, and that gain's standard error.

    `doubt` disagreements are added to those seen. Holding out more than the table's `n_rows`
    rows repeats some, which makes the error no smaller.
    """
    differences = (hits.astype(np.int8) - hits[rival]) * weights
    variances = differences.var(axis=1) + doubt / len(weights)
    return 100 * differences.mean(axis=1), 100 * np.sqrt(variances / min(len(weights), n_rows))
