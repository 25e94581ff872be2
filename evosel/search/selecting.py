"""`select`: set a search up, run it, and hand back what it found."""

import dataclasses
import os
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np
from deap.base import Toolbox

from evosel.contract import Run
from evosel.data.budget import SearchStopped
from evosel.data.groups import LeakWarning
from evosel.deap_bridge.aliases import PerIndividual
from evosel.deap_bridge.customized import following_changes
from evosel.evolution.checkpoint import Checkpoint
from evosel.evolution.job import describe_job
from evosel.evolution.loop import evolve
from evosel.evolution.run import ActiveRun, start_run
from evosel.evolution.start import starting_genomes
from evosel.results.result import Result
from evosel.search.answer import result_of
from evosel.search.own_toolbox import origin_of, run_again
from evosel.search.same_job import chosen_by_evosel, parts_of_job
from evosel.strategy.strategy import Strategy

Callback = Callable[[Run], object]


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
            origin = origin_of(toolbox, X, y, arguments)
            requested, aliases = origin.requested, origin.aliases
            run = run_again(origin, strategy, random_state, n_jobs)
            evaluations_before = origin.set_up_evaluations
            watchers.append(following_changes(aliases))
            changed_aliases = aliases.changes()
        for note in run.problem.notes:
            warnings.warn(note, LeakWarning, stacklevel=2)
        _start_spending(run, seconds_before + time.perf_counter() - began, evaluations_before)

        first = starting_genomes(start, run.problem)
        if file:
            parts = parts_of_job(run) | {"start": first, "toolbox": changed_aliases}
            file.belong_to(parts, chosen_by_evosel(requested, run.strategy))
        stopped = _search(run, first, watchers, file)
    result = result_of(run, stopped)
    return dataclasses.replace(result, checkpoint_error=file.error) if file else result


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
                PerIndividual(run)  # an algorithm may use DEAP's usual aliases too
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
