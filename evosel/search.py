"""`select`: set a search up, run it, and hand back what it found."""

import dataclasses
import os
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np
from deap.base import Toolbox

from evosel.contract import Run
from evosel.data.budget import SearchStopped
from evosel.data.groups import LeakWarning
from evosel.data.layout import Subsets
from evosel.data.population import Population
from evosel.data.table import as_table, as_target
from evosel.deap_bridge.aliases import Origin, PerIndividual
from evosel.deap_bridge.customized import following_changes
from evosel.evolution.checkpoint import Checkpoint
from evosel.evolution.job import describe_job
from evosel.evolution.log import Log
from evosel.evolution.loop import evolve
from evosel.evolution.run import ActiveRun, as_seed, start_run
from evosel.evolution.start import starting_genomes
from evosel.fingerprint import fingerprint
from evosel.results.result import Result
from evosel.strategy.strategy import STOPS, Strategy

Callback = Callable[[Run], object]

# After a time limit or Ctrl-C, this long is left for working out the winner's accuracy and front.
_WRAPPING_UP_SECONDS = 0.4


def select(
    X: Any,
    y: Any,
    strategy: Strategy | str | Mapping[str, Any] = "auto",
    *,
    estimator: Any = None,
    only: str | None = None,
    scoring: Any = None,
    cv: Any = None,
    fit_params: Mapping[str, Any] | None = None,
    validation: tuple[Any, Any] | None = None,
    groups: Any = None,
    random_state: Any = None,
    n_jobs: int | None = None,
    start: Any = None,
    callbacks: Callback | Iterable[Callback] = (),
    progress: bool = False,
    checkpoint: str | os.PathLike[str] | None = None,
    toolbox: Toolbox | None = None,
    **limits: Any,
) -> Result:
    """Evolve which columns and rows of the table `X`, labelled by `y`, to keep.

    Ctrl-C returns the best subset so far, with `interrupted` set.

    Args:
        X: The table: a NumPy array, a pandas or polars frame, or a SciPy sparse matrix.
        y: The class or the target of each row.
        strategy: A preset's name or a `Strategy`.
        estimator: The model that the subset is for. Without one, it is for 1-nearest-neighbour.
        only: "columns" or "rows", to select those and keep all of the other. "features" and
            "instances" mean the same.
        scoring: How the estimator is scored, as in scikit-learn's `cross_val_score`.
        cv: The folds on which it is scored: a number, a splitter or a list of splits.
        fit_params: Arguments of the estimator's `fit`, which are cut to the subset.
        validation: A pair `(X, y)` to score on, in place of leave-one-out or cross-validation.
        groups: One value a row. A row is never scored against rows of its own group.
        random_state: The seed. Without one, the result records the seed that was drawn.
        n_jobs: How many joblib workers score subsets. The result does not depend on it.
        start: A subset, or a list of them, to put in the first generation. Each is a `Result`, a
            pair `(features, instances)` or a dict with those keys.
        callbacks: Called with the `Run` after each generation. A true answer stops the search.
        progress: Whether to show a bar, on a terminal or in a notebook.
        checkpoint: A file to save the run in as it goes, and to resume from if it exists.
        toolbox: A toolbox from `Strategy.toolbox` for this table, perhaps changed, to run instead.
        **limits: Limits that hold for every subset scored: `min_features`, `max_features`,
            `fixed_features`, `feature_groups`, `feature_costs`, `max_cost`, `max_instances` and
            `min_per_class`.

    Returns:
        The best subset, with the log of the search.
    """
    began = time.perf_counter()
    arguments = dict(
        estimator=estimator,
        only=only,
        scoring=scoring,
        cv=cv,
        fit_params=fit_params,
        validation=validation,
        groups=groups,
        **limits,
    )
    watchers = [callbacks] if callable(callbacks) else list(callbacks)
    with ExitStack() as stack:
        file = None if checkpoint is None else stack.enter_context(Checkpoint(checkpoint).opened())
        seconds_before = 0.0
        if file and file.saved:
            seconds_before = file.saved.meta["seconds"]
            if random_state is None:
                random_state = file.saved.meta["seed"]
        if progress:  # before the set-up, which can take seconds
            from evosel.evolution.progress import showing_progress

            watchers.append(stack.enter_context(showing_progress()))

        changed_aliases = {}
        if toolbox is None:
            requested = Strategy.of(strategy)
            job = describe_job(random_state=random_state, n_jobs=n_jobs, **arguments)
            run = start_run(X, y, requested, job)
            evaluations_before = run.evaluations
        else:
            origin = _origin_of(toolbox, X, y, arguments)
            requested, aliases = origin.requested, origin.aliases
            run = _run_again(origin, strategy, random_state, n_jobs)
            evaluations_before = origin.set_up_evaluations
            watchers.append(following_changes(aliases))
            changed_aliases = {
                a: getattr(toolbox, a) for a in aliases.registered if aliases.changed(a)
            }
        for note in run.problem.notes:
            warnings.warn(note, LeakWarning, stacklevel=2)
        _start_spending(run, seconds_before + time.perf_counter() - began, evaluations_before)

        first = starting_genomes(start, run.problem)
        if file:
            parts = _parts_of_job(run) | {"start": first, "toolbox": changed_aliases}
            file.belong_to(parts, _chosen_by_evosel(requested, run.strategy))
        stopped = _search(run, first, watchers, file)
    result = _result(run, stopped)
    return dataclasses.replace(result, checkpoint_error=file.error) if file else result


def adapted_strategy(X: Any, y: Any, strategy: Any = "auto", **arguments: Any) -> Strategy:
    """Return the strategy that `select` would run for these arguments, without running it."""
    return start_run(X, y, Strategy.of(strategy), describe_job(**arguments)).strategy


def _start_spending(run: ActiveRun, seconds: float, evaluations: float) -> None:
    budget = run.problem.budget
    budget.restart(run.strategy.max_seconds, seconds)
    budget.evaluations = evaluations
    if run.strategy.max_evaluations is not None:
        budget.max_evaluations = run.strategy.max_evaluations


def _search(
    run: ActiveRun, first: np.ndarray | None, watchers: list[Any], file: Checkpoint | None
) -> str:
    """Set the run up and evolve it, and return what stopped it."""
    saved = file.saved if file else None
    try:
        try:
            if not run.is_set_up:
                run.set_up()
                PerIndividual(run)
        finally:
            if saved:  # even if the set-up was stopped, the saved winner is the best answer
                saved.restore(run)
        with run.evaluator.workers.session():
            if saved:
                saved.restore_scores(run)
            stopped = evolve(run, first, [file, *watchers] if file else watchers)
    except SearchStopped as stop:
        stopped = stop.reason
    except KeyboardInterrupt:
        stopped = "interrupted"
    if file:
        file.save()
    return stopped


def _result(run: ActiveRun, stopped: str) -> Result:
    budget = run.problem.budget
    try:
        if run.is_set_up:
            budget.lift_time_limit()  # a failure's cause matters more than the time limit
            run.evaluator.report_failures()
        if run.best is None and stopped not in ("interrupted", "max_seconds"):
            raise ValueError(
                "no subset could be scored: each was empty or had a fitness of -inf. Start "
                "denser, or set min_features and min_per_class"
            )
        if run.best is None:
            return Result.of(run, _unscored_answer(run), stopped, measure=False)
        Log(run).record_unfinished_generation()
        result = Result.of(run, run.best, stopped, measure=False)
        if run.is_set_up:
            budget.limit_time(_seconds_to_wrap_up(run, stopped))
            with suppress(SearchStopped):
                result = Result.of(run, run.best, stopped)
                result = run.scorer.conclude(result, run)
        return dataclasses.replace(result, seconds=run.seconds)
    finally:
        budget.lift_time_limit()  # the toolbox, or a scorer kept by the result, may be used again


def _seconds_to_wrap_up(run: ActiveRun, stopped: str) -> float:
    if stopped == "interrupted":
        return _WRAPPING_UP_SECONDS
    if run.strategy.max_seconds is None:
        return np.inf
    return max(run.strategy.max_seconds - run.seconds, _WRAPPING_UP_SECONDS)


def _unscored_answer(run: ActiveRun) -> Population:
    """The subset that set-up proposed, or else as much of the table as the limits allow."""
    problem = run.problem
    masks = [
        np.ones((1, size), bool) if mask is None else np.array([mask], bool)
        for mask, size in zip(
            problem.budget.proposal, (problem.n_features, problem.n_instances), strict=True
        )
    ]
    genomes = problem.layout.encode(Subsets(np.ones((1, problem.layout.length), bool), *masks))
    if len(run.weights) == 1:
        return Population(genomes, np.array([np.nan]))
    return Population(genomes, np.array([np.nan]), np.full((1, len(run.weights)), np.nan))


def _parts_of_job(run: ActiveRun) -> dict[str, Any]:
    """All that must be the same for a checkpoint to be resumed. Only the budgets may differ."""
    problem = run.problem
    fields = run.strategy.get_params(deep=False)
    return {
        "data": problem.X,
        "labels": problem.y,
        "seed": run.seed,
        "limits": problem.limits.given,
        "validation": problem.validation,
        "groups": problem.given_groups,
        "estimator": problem.estimator,
        "scoring": problem.scoring,
        "cv": problem.cv,
        "fit_params": problem.fit_params,
        "only": problem.only,
        **{name: part for name, part in fields.items() if name not in STOPS},
    }


def _chosen_by_evosel(requested: Strategy, adapted: Strategy) -> set[str]:
    given = requested.get_params(deep=False)
    chosen = {name for name, part in adapted.get_params(deep=False).items() if part != given[name]}
    chosen |= set(adapted.unused_fields)
    if "selection" in chosen:  # other algorithms were once made of the genetic one's parts
        chosen |= {"mutation", "population_size"}
    return chosen


def _origin_of(toolbox: Toolbox, X: Any, y: Any, arguments: dict[str, Any]) -> Origin:
    """What a toolbox was made from, if `select`'s other arguments agree with that."""
    if not hasattr(toolbox, "evosel"):
        raise TypeError(
            "toolbox must come from Strategy.toolbox(X, y); register your changes on it"
        )
    origin: Origin = toolbox.evosel
    problem, X = origin.aliases.run.problem, as_table(X)
    known = {**origin.job, **origin.job["limits"], "X": problem.X, "y": problem.y}
    for name, value in (arguments | {"X": X, "y": as_target(y, X.shape[0])}).items():
        if value is not None and fingerprint(value) != fingerprint(known.get(name)):
            raise ValueError(
                f"the toolbox was made with another {name}; give it to Strategy.toolbox"
            )
    return origin


def _run_again(origin: Origin, strategy: Any, random_state: Any, n_jobs: int | None) -> ActiveRun:
    """The run behind a toolbox, back at its start, with any new sizes, seed and workers."""
    run = origin.aliases.run
    run.strategy = origin.adapted
    if strategy != "auto":
        given = Strategy.of(strategy).get_params(deep=False)
        own = origin.requested.get_params(deep=False)
        changed = {n: part for n, part in given.items() if fingerprint(part) != fingerprint(own[n])}
        if others := changed.keys() - {*STOPS, "population_size", "offspring"}:
            raise ValueError(f"the toolbox was made with another {' and '.join(sorted(others))}")
        run.strategy = run.strategy.replace(**changed)
    if random_state is not None:
        run.seed = as_seed(random_state)
    run.evaluator.workers.use(run.problem.n_jobs if n_jobs is None else n_jobs)
    run.reset()
    return run
