"""`ablate`: plan every run, do those that are missing, and hand back the study."""

import dataclasses
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from evosel.evolution.run import as_seed
from evosel.studies.outline import Outline
from evosel.studies.planning.baselines import with_baselines
from evosel.studies.planning.budget import RunBudget
from evosel.studies.planning.datasets import SharedSettings, load_datasets
from evosel.studies.planning.variants import PlannedVariant, Variants
from evosel.studies.running.measuring import Job
from evosel.studies.running.parallel import backend_for
from evosel.studies.running.runner import Runner
from evosel.studies.running.schedule import Schedule
from evosel.studies.storage.store import Store
from evosel.studies.study import Study
from evosel.studies.trials.methods import Search
from evosel.studies.trials.scoring import as_scores
from evosel.studies.trials.testbed import Testbed


def ablate(
    strategy: Any = "auto",
    vary: Mapping[str, Any] | None = None,
    *,
    datasets: Any,
    design: str = "factorial",
    scoring: Any = None,
    cv: Any = 1 / 3,
    repeats: int | None = None,
    max_evaluations: int | None = None,
    max_seconds: float | None = None,
    baselines: bool | Iterable[str] = True,
    random_state: Any = None,
    n_jobs: int | None = None,
    scheduler: str | None = None,
    output: str | os.PathLike[str] | None = None,
    progress: bool = False,
    **options: Any,
) -> Study:
    """Run several methods, or variants of one strategy, on the same splits, and compare them.

    Args:
        strategy: the base: a preset's name or a `Strategy`. A list, or a dict from labels,
            compares whole methods. Those may also be scikit-learn selectors, imbalanced-learn
            samplers or pipelines of them.
        vary: each factor's levels, as a list or as a dict of labelled ones. A factor is anything
            that `Strategy.replace` takes, `strategy`, `estimator`, `only` or a limit.
        datasets: a dict of named data sets, or a list. Each is `(X, y)`, `(X, y, groups)`, a
            registered name, a path, or a dict of `path`, `name` or `X` and `y`, with its options.
        design: "factorial" crosses the factors; "one_at_a_time" changes the base in one.
        scoring: a scikit-learn scorer, its name, or a function `(result, split)`; or a list or
            dict of them. Each becomes a column `test_NAME`, and the report is about the first. A
            scorer that is given alone is also what a search for an `estimator` maximises.
        cv: a fraction to hold out, a number of folds, a splitter or `(train, test)` pairs. Unless
            it is a fraction, a search that cross-validates an `estimator` splits its rows so too.
        repeats: how often to split anew, 10 by default. With your own splits, how many seeds.
        max_evaluations: every search's budget, set-up included. By default it is what the base
            spends, or the smallest budget of several strategies.
        max_seconds: a budget in time, in place of that or beside it.
        baselines: true for both, or a list of "no_selection" and "random_search".
        random_state: the seed; without one, that of the `output` folder, or else a fresh one.
        n_jobs: how many joblib workers do whole runs.
        scheduler: the address of a Dask scheduler to do them instead.
        output: a folder that keeps each finished run, for resuming, and gets the report. If a
            write fails, the study is returned all the same, with the cause in `write_errors`.
        progress: whether to show a bar, on a terminal or in a notebook.
        **options: `select`'s `estimator`, `fit_params`, `only` and limits.
    """
    scores = as_scores(scoring)
    steers = len(scores) == 1 and scores[0].scoring is scoring and not scores[0].reads_result
    variants = Variants(strategy, vary, design, options, has_scoring=steers)
    budget = RunBudget(max_evaluations, max_seconds)
    study_design, planned = with_baselines(variants, baselines, has_budget=bool(budget))
    schedule = Schedule(planned, budget)
    store = None if output is None else Store(output)
    seed = as_seed(store.seed if store and random_state is None else random_state)
    shared = SharedSettings(
        cv=list(cv) if isinstance(cv, Iterator) else cv,
        repeats=repeats,
        seed=seed,
        scores=scores,
        scoring=scoring if steers else None,
        regression=variants.is_regression,
        options=options,
        prevent_leaks=variants.prevents_leaks,
    )
    testbeds, described = load_datasets(datasets, shared)
    _check_limits(planned, testbeds)
    for testbed in testbeds.values():
        testbed.table.warn_of_leaks()
    outline = Outline(seed, study_design, described, _score_columns(testbeds))

    with ExitStack() as stack:
        stack.enter_context(backend_for(n_jobs, scheduler))
        if store:
            stack.enter_context(store.opened())
        with _counting(outline, progress) as count:
            runner = Runner(outline, testbeds, store, n_jobs, count)
            records = schedule.run(runner)
        outline = dataclasses.replace(outline, budgets=schedule.budgets(runner))
        study = Study(outline, records, runner.reused)
        if store:
            study.write_to(store)
    if study.write_errors:
        message = f"the study is finished, but evosel {'; '.join(study.write_errors)}"
        warnings.warn(f"{message}. Keep it with study.save(FOLDER)", RuntimeWarning, stacklevel=2)
    return study


def _check_limits(planned: list[PlannedVariant], testbeds: Mapping[str, Testbed]) -> None:
    searches = [variant.method for variant in planned if isinstance(variant.method, Search)]
    for name, testbed in testbeds.items():
        for search in searches:
            try:
                search.check_limits(testbed.table)
            except ValueError as error:
                raise ValueError(f"data set {name!r}: {error}") from error


def _score_columns(testbeds: Mapping[str, Testbed]) -> list[str]:
    """The scores that were asked for, and then those that every study has."""
    names = [score.name for testbed in testbeds.values() for score in testbed.scores]
    if any(testbed.table.labels is not None for testbed in testbeds.values()):
        names += ["accuracy", "balanced_accuracy"]
    return [f"test_{name}" for name in dict.fromkeys(names)]


@contextmanager
def _counting(outline: Outline, progress: bool) -> Iterator[Callable[[Job, bool], object]]:
    """Yield a function that moves the progress bar for a job that was done, or else reused."""
    if not progress:
        yield lambda job, was_reused: None
        return
    from evosel.evolution.progress import progress_bar

    n_splits = sum(len(dataset.splits) for dataset in outline.datasets.values())
    with progress_bar(total=n_splits * len(outline.design.names), unit="run", smoothing=0) as bar:

        def count(job: Job, was_reused: bool) -> None:
            if job.variant not in outline.design.names or bar.n >= bar.total:
                return
            if was_reused:
                bar.total -= 1  # so that the time left goes by the runs that are really done
            else:
                bar.update()

        yield count
