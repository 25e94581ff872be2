"""`ablate`: plan every run, do those that are missing, and hand back the study."""

import itertools
import os
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

from evosel.checks import check_count, check_weight
from evosel.evolution.run import as_seed
from evosel.fingerprint import fingerprint
from evosel.results.result import library_versions, plugin_versions
from evosel.studies.budget import Budget, budget_for
from evosel.studies.datasets import Dataset, load_datasets
from evosel.studies.design import Design
from evosel.studies.records import Job, Record
from evosel.studies.spread import backend_for, run_jobs
from evosel.studies.store import Store
from evosel.studies.study import Study
from evosel.studies.trial import Recipe

_LIBRARIES_THAT_CHANGE_RESULTS = ("evosel", "numpy", "scikit-learn")


def ablate(
    strategy: Any = "auto",
    vary: Mapping[str, Any] | None = None,
    *,
    datasets: Any,
    design: str = "factorial",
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
    """Run variants of a strategy on the same splits, seeds and budget, and compare them.

    Args:
        strategy: the base: a preset's name or a `Strategy`. A list compares whole strategies.
        vary: each factor's levels, as a list or as a dict of labelled ones. A factor is anything
            that `Strategy.replace` takes, `strategy`, `estimator`, `only` or a limit.
        datasets: a dict of named data sets, or a list. Each is `(X, y)`, `(X, y, groups)`, a
            registered name, a path, or a dict of `path`, `name` or `X` and `y`, with its options.
        design: "factorial" crosses the factors; "one_at_a_time" changes the base in one.
        cv: a fraction to hold out, a number of folds, a splitter or `(train, test)` pairs.
        repeats: how often to split anew, 10 by default. With your own splits, how many seeds.
        max_evaluations, max_seconds: every search's budget; by default, what the base spends.
        baselines: true for both, or a list of "no_selection" and "random_search".
        random_state: the seed; without one, that of the `output` folder, or else a fresh one.
        n_jobs, scheduler: joblib workers for whole runs, or the address of a Dask scheduler.
        output: a folder that keeps each finished run, for resuming, and gets the report.
        progress: show a bar, on a terminal or in a notebook.
        **options: `select`'s `estimator`, `fit_params`, `only` and limits.
    """
    plan = Design(strategy, vary, design, baselines, options)
    given = _given_budget(max_evaluations, max_seconds, plan)
    store = None if output is None else Store(output)
    seed = as_seed(store.seed if store and random_state is None else random_state)
    loaded = load_datasets(datasets, cv, repeats, seed)
    for (name, dataset), variant in itertools.product(loaded.items(), plan.variants):
        try:
            variant.recipe.check_limits(dataset.table)
        except ValueError as error:
            raise ValueError(f"data set {name!r}: {error}") from error

    with backend_for(n_jobs, scheduler):
        if store:
            store.begin(seed)
        do = partial(_records, datasets=loaded, store=store, n_jobs=n_jobs)
        jobs, budgets = [], {}
        for name, dataset in loaded.items():
            recipes, budgets[name] = _on_one_budget(plan, given, name, dataset, do)
            jobs += _jobs(name, dataset, recipes)
        records, reused = do(jobs, progress=progress)

    study = Study(plan, loaded, jobs, records, budgets, seed, reused)
    if store:
        study.save(store.folder)
    return study


def _given_budget(evaluations: int | None, seconds: float | None, plan: Design) -> Budget | None:
    if evaluations is None and seconds is None:
        return None
    if evaluations is not None:
        check_count("max_evaluations", evaluations)
    if seconds is not None:
        check_weight("max_seconds", seconds)
    for factor in plan.factors.keys() & {"generations", "max_evaluations", "max_seconds"}:
        raise ValueError(f"vary.{factor} would have no effect: the study sets every run's budget")
    return Budget(evaluations, seconds)


def _on_one_budget(
    plan: Design, given: Budget | None, name: str, dataset: Dataset, do: Any
) -> tuple[dict[str, Recipe], list[Budget]]:
    """Each variant's recipe for this data set, and the budgets: one, unless it is a factor."""

    def evaluations_of(recipe: Recipe) -> int:
        (record,), _ = do(_jobs(name, dataset, {"budget": recipe})[:1], n_jobs=1)
        if "error" in record:
            raise ValueError(
                f"the base strategy, run to find the budget, failed on {name!r} with "
                f"{record['error']}; mend it, or give max_evaluations"
            )
        return record["evaluations"]

    recipes, budgets = {}, {}
    for variant in plan.variants:
        stops = {key: value for key, value in variant.stops.items() if key != "patience"}
        if (key := repr(stops)) not in budgets:
            budgets[key] = given or budget_for(plan.base, stops, dataset, evaluations_of)
        recipes[variant.name] = budgets[key].imposed_on(variant.recipe)
    return recipes, list(dict.fromkeys(budgets.values()))


def _jobs(name: str, dataset: Dataset, recipes: Mapping[str, Recipe]) -> list[Job]:
    """Split by split, so that a study that is cut short has whole pairs."""
    table = dataset.table
    versions = [library_versions()[library] for library in _LIBRARIES_THAT_CHANGE_RESULTS]
    data = fingerprint([name, table.X, table.y, table.groups, versions])
    digests, seen = {}, Counter[str]()
    for variant, recipe in recipes.items():
        options = {key: value for key, value in recipe.options.items() if value is not None}
        plugins = plugin_versions(recipe.strategy)
        digest = fingerprint([recipe.strategy, options, recipe.selects, plugins])
        # Variants that look alike are still run apart: a digest cannot see all that code reads.
        seen[digest] += 1
        digests[variant] = digest, seen[digest]
    jobs = []
    for split in dataset.splits:
        place = fingerprint([data, split.train, split.test, split.seed])
        jobs += [
            Job(fingerprint([place, *digests[variant]]), name, variant, split, recipe)
            for variant, recipe in recipes.items()
        ]
    return jobs


def _records(
    jobs: list[Job],
    datasets: Mapping[str, Dataset],
    store: Store | None,
    n_jobs: int | None,
    progress: bool = False,
) -> tuple[list[Record], int]:
    """Each job's record, and how many of them came from the store."""
    records = store.finished(job.key for job in jobs) if store else {}
    missing = [job for job in jobs if job.key not in records]
    done: Any = run_jobs(missing, {name: each.table for name, each in datasets.items()}, n_jobs)
    with ExitStack() as stack:
        stack.callback(done.close)
        if progress:
            from evosel.evolution.progress import progress_bar

            bar = progress_bar(
                iterable=done, total=len(jobs), initial=len(records), unit="run", smoothing=0
            )
            done = stack.enter_context(bar)
        for record in done:
            records[record["key"]] = record
            if store:
                store.add(record)
    return [records[job.key] for job in jobs], len(jobs) - len(missing)
