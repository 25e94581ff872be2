"""`estimate`: the accuracy to expect on new data, beside what the search believed."""

import dataclasses
import math
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import joblib
import numpy as np

from evosel.checks import check_count
from evosel.evolution.run import as_seed
from evosel.strategy.strategy import Strategy
from evosel.studies.splits import Split, k_fold
from evosel.studies.trial import Labelled, Recipe, Trial, balanced_accuracy, run_trial

# This many test rows put the standard error near one point; more folds would buy little.
_ENOUGH_TEST_ROWS = 2_000
_MOST_TEST_ROWS = 10_000
_WORTH_PROCESSES_SECONDS = 1.5


@dataclass(frozen=True, repr=False)
class Estimate:
    """What a strategy did on rows that it never saw. Accuracies run from 0 to 1.

    Attributes:
        accuracy, balanced_accuracy: over all the held-out rows.
        standard_error: the binomial one of `accuracy`, which takes the rows as independent.
        search_accuracy: on the rows that steered each search, and so optimistic.
        gap: `search_accuracy - accuracy`.
        baseline_accuracy, baseline_balanced_accuracy: the same classifier with no selection.
        features, instances: the mean numbers kept of a training part.
        folds, test_rows, seed: how many searches ran, how many rows tested them, and the seed.
    """

    accuracy: float
    balanced_accuracy: float
    standard_error: float
    search_accuracy: float
    gap: float
    baseline_accuracy: float
    baseline_balanced_accuracy: float
    features: float
    instances: float
    folds: int
    test_rows: int
    seed: int

    def to_dict(self) -> dict[str, Any]:
        """The attributes as plain numbers."""
        return dataclasses.asdict(self)

    def __repr__(self) -> str:
        lines = {
            "held out": f"{self.accuracy:.1%} +/- {100 * self.standard_error:.1f} "
            f"(balanced {self.balanced_accuracy:.1%})",
            "no selection": f"{self.baseline_accuracy:.1%} "
            f"(balanced {self.baseline_balanced_accuracy:.1%})",
            "search score": f"{self.search_accuracy:.1%} (gap {100 * self.gap:+.1f} points)",
            "kept": f"{self.features:,.1f} features, {self.instances:,.1f} instances",
            "tested on": f"{self.test_rows:,} rows in {self.folds} "
            f"fold{'s' * (self.folds > 1)}, seed {self.seed}",
        }
        return "\n".join(["evosel.Estimate", *(f"  {k:<15}{v}" for k, v in lines.items())])


def estimate(
    X: Any,
    y: Any,
    strategy: Strategy | str | Mapping[str, Any] = "auto",
    *,
    folds: int = 5,
    groups: Any = None,
    random_state: Any = None,
    n_jobs: int | None = None,
    progress: bool = False,
    **options: Any,
) -> Estimate:
    """Cross-validate the whole job: scaling, search and training see training rows only.

    Folds are stratified, and keep `groups` whole. On a large table only as many folds run as it
    takes to test 2,000 rows. `options` are `select`'s `estimator`, `fit_params`, `only` and limits.
    """
    check_count("folds", folds, least=2)
    table, seed = Labelled(X, y, groups), as_seed(random_state)
    recipe = Recipe(Strategy.of(strategy), options)
    recipe.check_limits(table)
    splits = _affordable(k_fold(table.labels, table.groups, folds, seed, 0), table)
    if not splits:
        raise ValueError(
            "too few rows or groups for a held-out estimate: holding any out leaves only one class"
        )
    done: Any = _trials(table, splits, recipe, n_jobs)
    if progress:
        from evosel.evolution.progress import progress_bar

        done = progress_bar(iterable=done, total=len(splits), desc="held-out estimate", unit="fold")
    selected, whole = zip(*done, strict=True)

    labels = np.concatenate([table.labels[split.test] for split in splits])
    correct, baseline = (np.concatenate([t.correct for t in ts]) for ts in (selected, whole))
    accuracy, seen = float(correct.mean()), float(np.mean([t.search_accuracy for t in selected]))
    return Estimate(
        accuracy=accuracy,
        balanced_accuracy=balanced_accuracy(correct, labels),
        standard_error=math.sqrt(accuracy * (1 - accuracy) / len(labels)),
        search_accuracy=seen,
        gap=seen - accuracy,
        baseline_accuracy=float(baseline.mean()),
        baseline_balanced_accuracy=balanced_accuracy(baseline, labels),
        features=float(np.mean([trial.result.features.sum() for trial in selected])),
        instances=float(np.mean([trial.result.instances.sum() for trial in selected])),
        folds=len(splits),
        test_rows=len(labels),
        seed=seed,
    )


def _affordable(splits: list[Split], table: Labelled) -> list[Split]:
    """The first folds that test enough rows, each cut to a sample if it is huge."""
    tested = np.cumsum([split.test.sum() for split in splits])
    # Rows of one group are not independent evidence, so grouped data runs every fold.
    if table.groups is None:
        splits = splits[: np.searchsorted(tested, _ENOUGH_TEST_ROWS) + 1]
    for split in splits:
        rows = np.random.default_rng(split.seed).permutation(np.flatnonzero(split.test))
        split.test[rows[_MOST_TEST_ROWS:]] = False
    return splits


def _trials(
    table: Labelled, splits: list[Split], recipe: Recipe, n_jobs: int | None
) -> Iterator[tuple[Trial, Trial]]:
    """Each fold's trials. The first one's time says whether workers would repay their start."""
    began = time.perf_counter()
    yield _with_baseline(table, splits[0], recipe, n_jobs)
    slow = time.perf_counter() - began > _WORTH_PROCESSES_SECONDS
    spread = slow and len(splits) > 2
    yield from joblib.Parallel(n_jobs if spread else 1, return_as="generator")(
        joblib.delayed(_with_baseline)(table, split, recipe, 1 if spread else n_jobs)
        for split in splits[1:]
    )


def _with_baseline(
    table: Labelled, split: Split, recipe: Recipe, n_jobs: int | None
) -> tuple[Trial, Trial]:
    baseline = dataclasses.replace(recipe, selects=False)
    return run_trial(table, split, recipe, n_jobs), run_trial(table, split, baseline)
