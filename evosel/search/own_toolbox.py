"""Runs a toolbox that the user got from `Strategy.toolbox`, and may have changed."""

from typing import Any

from deap.base import Toolbox

from evosel.data.table import as_table, as_target
from evosel.deap_bridge.aliases import Origin
from evosel.evolution.run import ActiveRun, as_seed
from evosel.fingerprint import fingerprint
from evosel.strategy.strategy import STOPS, Strategy


def origin_of(toolbox: Toolbox, X: Any, y: Any, arguments: dict[str, Any]) -> Origin:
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


def run_again(origin: Origin, strategy: Any, random_state: Any, n_jobs: int | None) -> ActiveRun:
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
