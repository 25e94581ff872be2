"""`select`: set a run up, watch it, and hand back what it found."""

import os
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np
from deap.base import Toolbox

from evosel.data.population import best_so_far
from evosel.data.table import as_column, as_table
from evosel.deap_bridge.customized import following_changes
from evosel.evolution.checkpoint import Checkpoint
from evosel.evolution.loop import evolve
from evosel.evolution.run import Run, as_seed
from evosel.evolution.start import starting_genomes
from evosel.evolution.toolbox import build_toolbox
from evosel.fingerprint import fingerprint
from evosel.results.result import Result
from evosel.strategy.strategy import STOPS, Strategy

Callback = Callable[[Run], object]


def select(
    X: Any,
    y: Any,
    strategy: Strategy | str | Mapping[str, Any] = "auto",
    *,
    random_state: Any = None,
    n_jobs: int | None = None,
    validation: tuple[Any, Any] | None = None,
    groups: Any = None,
    estimator: Any = None,
    fit_params: Mapping[str, Any] | None = None,
    only: str | None = None,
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
        strategy: a preset's name or a `Strategy`.
        random_state: the seed; without one, the result records the one that was drawn.
        n_jobs: joblib workers for the fitness. The result does not depend on it.
        validation: `(X, y)` to score on, in place of leave-one-out or cross-validation.
        groups: one value a row. A row is never scored against rows of its own group.
        estimator: the model that the subset is for. `auto` keeps what it needs, and the `wrapper`
            fitness scores with it; other fitnesses do not look at it.
        fit_params: passed to that model's `fit`, cut to the rows that it gets.
        only: "features" or "instances", to keep the other axis whole.
        start: a subset, or a list of them, for the first generation: each a `Result`, a
            `(features, instances)` pair or such a dict.
        callbacks: called with the `Run` after each generation; a true answer stops it.
        progress: show a bar, on a terminal or in a notebook.
        checkpoint: a file to save the run in as it goes, and to resume from if it exists.
        toolbox: one from `Strategy.toolbox` for this table, perhaps changed, to run instead.
        **limits: `min_features`, `max_features`, `fixed_features`, `feature_groups`,
            `max_instances` and `min_per_class`. They hold for every subset scored.
    """
    began = time.perf_counter()
    saved = None if checkpoint is None else Checkpoint(checkpoint)
    if saved and random_state is None:
        random_state = saved.seed
    job = dict(
        validation=validation,
        groups=groups,
        estimator=estimator,
        fit_params=fit_params,
        only=only,
        **limits,
    )
    watchers = [callbacks] if callable(callbacks) else list(callbacks)
    with ExitStack() as stack:
        if progress:  # before the set-up, which can take seconds
            from evosel.evolution.progress import showing_progress

            watchers.append(stack.enter_context(showing_progress()))
        changes = {}
        if toolbox is None:
            run = Run(X, y, strategy, random_state=random_state, n_jobs=n_jobs, **job)
            build_toolbox(run)
        else:
            run, border = _run_of(toolbox, X, y, strategy, job), toolbox.evosel
            run.seed = run.seed if random_state is None else as_seed(random_state)
            run.evaluator.workers.use(run.n_jobs if n_jobs is None else n_jobs)
            run.reset()
            watchers.append(following_changes(border))
            changes = {a: getattr(toolbox, a) for a in border.registered if border.changed(a)}
        first = starting_genomes(start, run.problem)
        run.seconds = time.perf_counter() - began
        if saved:
            saved.attach(run, start=first, toolbox=changes)
            watchers.insert(0, saved)

        stack.enter_context(run.evaluator.workers.session())
        began = time.perf_counter() - run.seconds
        try:
            stopped = evolve(run, first, watchers)
            if saved:
                saved.save(run)
        except KeyboardInterrupt:
            stopped, run.seconds = "interrupted", time.perf_counter() - began
            genomes, pieces = run.evaluator.latest
            if run.best is None and run.scorer is not None and pieces:
                scores = run.signed(np.concatenate(pieces))
                run.best = best_so_far(None, genomes[: len(scores)], scores)
                run.evaluations = len(scores)
            if run.best is None:
                raise
    run.evaluator.report_failures(run.best is not None)
    if run.best is None:
        raise ValueError(
            "no subset could be scored: each was empty or had a fitness of -inf. Start denser, or "
            "set min_features and min_per_class"
        )
    return Result.of(run, run.best, stopped)


def _run_of(toolbox: Toolbox, X: Any, y: Any, strategy: Any, job: dict[str, Any]) -> Run:
    """The run behind a toolbox, if `select`'s other arguments agree with it."""
    if not hasattr(toolbox, "evosel"):
        raise TypeError(
            "toolbox must come from Strategy.toolbox(X, y); register your changes on it"
        )
    run: Run = toolbox.evosel.run
    X = as_table(X)
    known = run.arguments | {"X": run.problem.X, "y": run.problem.y}
    for name, value in (job | {"X": X, "y": as_column(y, X.shape[0])}).items():
        if value is not None and fingerprint(value) != fingerprint(known.get(name)):
            raise ValueError(
                f"the toolbox was made with another {name}; give it to Strategy.toolbox"
            )
    run.strategy = toolbox.evosel.strategy
    if strategy != "auto":
        given, own = (Strategy.of(one).get_params(deep=False) for one in (strategy, run.requested))
        changed = {
            name: given[name]
            for name in given
            if name != "pinned" and fingerprint(given[name]) != fingerprint(own[name])
        }
        if others := changed.keys() - {*STOPS, "population_size", "offspring"}:
            raise ValueError(f"the toolbox was made with another {' and '.join(sorted(others))}")
        run.strategy = run.strategy.replace(**changed)
    return run
