"""`estimate`: the score to expect on new data, beside what the search believed."""

import math
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import joblib
import numpy as np

from evosel.checks import check_count, check_jobs
from evosel.data import balanced_accuracy, class_recalls, default_scoring, majority_share
from evosel.evolution.run import as_seed
from evosel.strategy.strategy import Strategy
from evosel.studies.running.workers import in_parallel
from evosel.studies.trials.methods import NoSelection, Search
from evosel.studies.trials.scoring import Score, as_scores
from evosel.studies.trials.splits import Split, are_time_ordered, make_splits
from evosel.studies.trials.table import LabelledTable
from evosel.studies.trials.testbed import Testbed, Trial, search_accuracy
from evosel.text import printable

_DEFAULT_FOLDS = 5
# This many test rows put the standard error near one point; more folds would buy little.
_ENOUGH_TEST_ROWS = 2_000
_MOST_TEST_ROWS = 10_000
_WORTH_PROCESSES_SECONDS = 1.5
_MOST_CLASSES_SHOWN = 12


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Estimate:
    """What a selection did on rows that it never saw. Accuracies run from 0 to 1.

    Every `baseline_` figure is that of the same model with no selection. For a regression or
    several targets, the accuracies are NaN and the recalls are empty.

    Attributes:
        scoring: the name of the score.
        score, baseline_score: its mean over the folds.
        score_error: the standard error of that mean between folds; NaN with only one.
        accuracy, balanced_accuracy: over all the held-out rows.
        standard_error: the binomial one of `accuracy`, with each group counted as one row.
        recalls: for each class, the share of its held-out rows that were found.
        majority_share: the accuracy of always answering with the commonest class.
        untested_classes: those that no fold could test. Their recall is NaN, and they count as 0
            in the balanced accuracy.
        search_accuracy: on the rows that steered each search, and so optimistic.
        gap: `search_accuracy - accuracy`.
        features, instances: the mean numbers kept of a training part.
        folds, test_rows, seed: how many searches ran, how many rows tested them, and the seed.
        notes: sentences about copies, identifiers, and classes or folds that could not be scored.
    """

    scoring: str
    score: float
    baseline_score: float
    score_error: float
    accuracy: float = math.nan
    balanced_accuracy: float = math.nan
    standard_error: float = math.nan
    baseline_accuracy: float = math.nan
    baseline_balanced_accuracy: float = math.nan
    recalls: dict[Any, float] = field(default_factory=dict)
    baseline_recalls: dict[Any, float] = field(default_factory=dict)
    majority_share: float = math.nan
    untested_classes: list[Any] = field(default_factory=list)
    search_accuracy: float = math.nan
    gap: float = math.nan
    features: float
    instances: float
    folds: int
    test_rows: int
    seed: int
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        """The attributes as JSON can hold them: None stands for NaN, and classes are text."""
        plain = {name: _none_for_nan(value) for name, value in vars(self).items()}
        for name in "recalls", "baseline_recalls":
            plain[name] = {str(key): _none_for_nan(value) for key, value in plain[name].items()}
        return plain | {"untested_classes": [str(name) for name in self.untested_classes]}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Estimate) and self.to_dict() == other.to_dict()

    def __repr__(self) -> str:
        lines = [f"  {name:<15}{printable(text)}" for name, text in self._lines()]
        return "\n".join(["evosel.Estimate", *lines])

    def _lines(self) -> Iterator[tuple[str, str]]:
        if self.scoring != "accuracy" or not self.recalls:
            error = "" if math.isnan(self.score_error) else f" +/- {self.score_error:.2g}"
            baseline = f"(no selection {self.baseline_score:.4g})"
            yield "score", f"{printable(self.scoring)} {self.score:.4g}{error} {baseline}"
        if self.recalls:
            points, balanced = 100 * self.standard_error, self.balanced_accuracy
            yield "held out", f"{self.accuracy:.1%} +/- {points:.1f} (balanced {balanced:.1%})"
            balanced = self.baseline_balanced_accuracy
            yield "no selection", f"{self.baseline_accuracy:.1%} (balanced {balanced:.1%})"
            yield "majority class", f"{self.majority_share:.1%}"
            yield "recall", self._worst_recalls()
        if not math.isnan(self.gap):
            yield "search score", f"{self.search_accuracy:.1%} (gap {100 * self.gap:+.1f} points)"
        yield "kept", f"{self.features:,.1f} features, {self.instances:,.1f} instances"
        folds = "1 fold" if self.folds == 1 else f"{self.folds} folds"
        yield "tested on", f"{self.test_rows:,} rows in {folds}, seed {self.seed}"
        for note in self.notes:
            yield "note", note

    def _worst_recalls(self) -> str:
        by_recall = sorted(self.recalls, key=lambda name: np.nan_to_num(self.recalls[name]))
        shown = set(by_recall[:_MOST_CLASSES_SHOWN])
        texts = [
            f"{name}: {'untested' if math.isnan(recall) else format(recall, '.1%')}"
            for name, recall in self.recalls.items()
            if name in shown
        ]
        rest = len(by_recall) - len(shown)
        return ", ".join(texts) + (f", and {rest:,} classes that did no worse" if rest else "")


def estimate(
    X: Any,
    y: Any,
    strategy: Strategy | str | Mapping[str, Any] = "auto",
    *,
    scoring: Any = None,
    cv: Any = None,
    folds: int | None = None,
    groups: Any = None,
    random_state: Any = None,
    n_jobs: int | None = None,
    progress: bool = False,
    **options: Any,
) -> Estimate:
    """Estimate how well a selection does on new rows, by cross-validating the whole job.

    Each fold runs `select` with these same arguments on its training rows, trains the model on the
    subset, and scores it on rows that none of those steps saw. Groups, copies of rows and rows that
    share an identifier stay on one side of each fold.

    Args:
        X: the table.
        y: the class or the target of each row.
        strategy: a preset's name or a `Strategy`.
        scoring: a scikit-learn scorer or its name, which a search for an `estimator` maximises
            too; or a function `(result, split)`, which is only measured. By default it is the
            score that `select` uses for the `estimator`, or accuracy if there is none.
        cv: a number of folds, a splitter such as `TimeSeriesSplit`, or `(train, test)` pairs. It
            makes the held-out folds, and a search for an `estimator` splits its rows so too.
        folds: the number of held-out folds, if that is not to come from `cv`; by default five. On
            a large table only as many of them run as it takes to test 2,000 rows.
        groups: one value a row, such as a patient's number.
        random_state: the seed. Without one, the answer records the seed that was drawn.
        n_jobs: how many joblib workers to use. The answer does not depend on it.
        progress: whether to show a bar, on a terminal or in a notebook.
        **options: `select`'s `estimator`, `fit_params`, `only` and limits.
    """
    check_jobs(n_jobs)
    seed, search = as_seed(random_state), Search(Strategy.of(strategy), options)
    asked = as_scores(scoring)
    if len(asked) > 1:
        raise ValueError("estimate takes one scoring; evosel.ablate measures several")
    table = LabelledTable(
        X,
        y,
        groups,
        regression=search.classifier.is_regressor,
        options=options,
        prevent_leaks=bool(search.strategy.prevent_leaks),  # "auto" counts as on, for any preset
    )
    search.check_limits(table)
    table.warn_of_leaks()
    cv = list(cv) if isinstance(cv, Iterator) else cv
    splits = _splits(table, cv, folds, seed, search.classifier.estimator is not None)
    steering = asked[0].scoring if asked and not asked[0].reads_result else None
    testbed = Testbed(table, splits, asked or _default_scores(search, table, splits), steering, cv)

    done: Any = _each_fold(testbed, search, n_jobs)
    if progress:
        from evosel.evolution.progress import progress_bar

        done = progress_bar(iterable=done, total=len(splits), desc="held-out estimate", unit="fold")
    return _summed_up(testbed, list(done), seed)


@dataclass(frozen=True)
class _Fold:
    """One fold's trials with and without selection, and the accuracy that its search saw."""

    selected: Trial
    baseline: Trial
    search_accuracy: float


def _splits(
    table: LabelledTable, cv: Any, folds: int | None, seed: int, has_model: bool
) -> list[Split]:
    if folds is None and cv is not None and not isinstance(cv, Integral):
        return make_splits(table, cv, seed, train_on_every_class=has_model)
    if folds is None:
        folds = _DEFAULT_FOLDS if cv is None else cv
    elif cv is not None and are_time_ordered(make_splits(table, cv, seed)):
        raise ValueError("folds would shuffle rows that cv keeps in time order; give cv alone")
    check_count("the number of folds", folds, least=2)
    return _affordable(make_splits(table, folds, seed, train_on_every_class=has_model), table)


def _affordable(splits: list[Split], table: LabelledTable) -> list[Split]:
    """The first folds that test enough rows and every class, each cut to a sample if it is huge."""
    labels = np.zeros(table.n_rows, int) if table.labels is None else table.labels
    # A class of one row can never be found, so it is not worth a search to test it.
    is_waiting = np.bincount(labels) > 1
    chosen, evidence = [], 0
    for split in splits:
        if evidence < _ENOUGH_TEST_ROWS or is_waiting[labels[split.test]].any():
            chosen.append(split)
            evidence += table.count_groups(split.test)
            is_waiting[labels[split.test]] = False
    for split in chosen:
        rows = np.random.default_rng(split.seed).permutation(np.flatnonzero(split.test))
        first_of_each_class = rows[np.unique(labels[rows], return_index=True)[1]]
        split.test[rows[_MOST_TEST_ROWS:]] = False
        split.test[first_of_each_class] = True
    return chosen


def _default_scores(search: Search, table: LabelledTable, splits: list[Split]) -> list[Score]:
    """The scores that `select` may use for the model, the usual one first.

    With no model there are none, and the accuracy over all rows stands.
    """
    estimator = search.classifier.estimator
    if estimator is None and table.labels is not None:
        return []
    parameters = search.strategy.get_params()
    if own := parameters.get("fitness__scoring"):
        return as_scores(own)
    if table.regression:
        return as_scores("r2")
    names = [default_scoring(estimator, table.y, [(split.train, split.test) for split in splits])]
    if table.labels is not None:
        names.append("balanced_accuracy" if parameters.get("fitness__balanced") else "accuracy")
    return as_scores(list(dict.fromkeys(names)))


def _name_to_report(scores: list[Score], result: Any) -> str:
    """Of the scores that were taken, the one that steered this search, or else the first."""
    searched = result.front.scoring if result.front else None
    return next((score.name for score in scores if score.name == searched), scores[0].name)


def _each_fold(testbed: Testbed, search: Search, n_jobs: int | None) -> Iterator[_Fold]:
    """The first fold's time says whether workers would repay their start."""
    first, *rest = testbed.splits
    began = time.perf_counter()
    yield _run_fold(testbed, search, first, n_jobs)
    is_slow = time.perf_counter() - began > _WORTH_PROCESSES_SECONDS
    if is_slow and len(rest) > 1:
        tasks = [joblib.delayed(_run_fold)(testbed, search, split, 1) for split in rest]
        yield from in_parallel(tasks, n_jobs, return_as="generator")
    else:
        yield from (_run_fold(testbed, search, split, n_jobs) for split in rest)


def _run_fold(testbed: Testbed, search: Search, split: Split, n_jobs: int | None) -> _Fold:
    # The baseline is quick, so a model or a scorer that cannot work fails before any search.
    baseline = testbed.run(NoSelection.beside(search), split)
    training = testbed.training(split, n_jobs)
    result, model = search.fit(training)
    selected = testbed.test(search, result, model, training, split)
    return _Fold(selected, baseline, search_accuracy(search, result, training))


def _summed_up(testbed: Testbed, folds: list[_Fold], seed: int) -> Estimate:
    figures = _accuracies(testbed, folds)
    notes = testbed.notes
    if testbed.scores:
        name = _name_to_report(testbed.scores, folds[0].selected.result)
        scores = np.array([[one.selected.scores[name], one.baseline.scores[name]] for one in folds])
        scores = scores[~np.isnan(scores).any(axis=1)]
        if not len(scores):
            raise ValueError(
                f"{name} is undefined on the test rows of every fold; give fewer, larger folds"
            )
        if len(scores) < len(folds):
            notes.append(f"{name} could be taken on only {len(scores)} of the {len(folds)} folds.")
        score, baseline = scores.mean(axis=0)
        error = scores[:, 0].std(ddof=1) / math.sqrt(len(scores)) if len(scores) > 1 else math.nan
    else:
        name, score, baseline = "accuracy", figures["accuracy"], figures["baseline_accuracy"]
        error = figures["standard_error"]
    results: list[Any] = [fold.selected.result for fold in folds]
    return Estimate(
        scoring=name,
        score=float(score),
        baseline_score=float(baseline),
        score_error=float(error),
        **figures,
        features=float(np.mean([result.features.sum() for result in results])),
        instances=float(np.mean([result.instances.sum() for result in results])),
        folds=len(folds),
        test_rows=int(sum(split.test.sum() for split in testbed.splits)),
        seed=seed,
        notes=notes,
    )


def _accuracies(testbed: Testbed, folds: list[_Fold]) -> dict[str, Any]:
    """The fields of an `Estimate` that only a job with classes has."""
    table = testbed.table
    if table.labels is None:
        return {}
    labels = np.concatenate([table.labels[split.test] for split in testbed.splits])
    n_classes, figures = len(table.classes), dict[str, Any]()
    for prefix, trials in (
        ("", [f.selected for f in folds]),
        ("baseline_", [f.baseline for f in folds]),
    ):
        correct = np.concatenate([np.asarray(trial.correct) for trial in trials])
        recalls = class_recalls(correct, labels, n_classes).tolist()
        figures[f"{prefix}accuracy"] = float(correct.mean())
        figures[f"{prefix}balanced_accuracy"] = float(balanced_accuracy(correct, labels, n_classes))
        figures[f"{prefix}recalls"] = dict(zip(table.classes.tolist(), recalls, strict=True))
    accuracy, seen = figures["accuracy"], float(np.mean([f.search_accuracy for f in folds]))
    return figures | {
        "standard_error": math.sqrt(accuracy * (1 - accuracy) / table.count_groups(testbed.tested)),
        "majority_share": majority_share(labels),
        "untested_classes": testbed.untested_classes,
        "search_accuracy": seen,
        "gap": seen - accuracy,
    }


def _none_for_nan(value: Any) -> Any:
    return None if isinstance(value, float) and math.isnan(value) else value
