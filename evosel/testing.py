"""Conformance checks for plugin authors: `check_component("mutation", Thin())` in your tests."""

import pickle
import random
from collections.abc import Callable
from typing import Any

import cloudpickle
import numpy as np
from sklearn.base import clone

from evosel.data.layout import Subsets
from evosel.data.table import as_column, as_table
from evosel.evolution.loop import evolve
from evosel.evolution.run import Run
from evosel.evolution.toolbox import BATCH_ALIASES, build_toolbox
from evosel.fingerprint import fingerprint
from evosel.strategy.hookspecs import HOOKS
from evosel.strategy.registry import components, load_dataset
from evosel.strategy.slots import HALVES, make
from evosel.strategy.strategy import Strategy
from evosel.text import suggest

_SIZE = 12


class ConformanceError(AssertionError):
    """A component broke a rule that evosel relies on."""


def check_component(kind: str, component: Any, strategy: Any = None, data: Any = None) -> None:
    """Raise `ConformanceError` unless the component, an object or a name, keeps the rules.

    They are: outputs of the right shape and dtype; inputs and global random state untouched; the
    same output for the same seed, also from a pickle and from a clone; and for a fitness or an
    encoding, answers that do not depend on the batch.

    Args:
        strategy: the strategy to try it in, if it needs particular companions.
        data: the `(X, y)` to try it on, if a small random table will not do.
    """
    if kind not in HOOKS:
        raise ValueError(f"unknown kind of component {kind!r}.{suggest(kind, HOOKS)}")
    label = f"the {kind} {component!r}"

    def require(holds: Any, fault: str) -> None:
        if not holds:
            raise ConformanceError(f"{label} {fault}")

    def attempt(action: Callable[..., Any], fault: str, *arguments: Any) -> Any:
        try:
            return action(*arguments)
        except ConformanceError:
            raise
        except Exception as error:
            raise ConformanceError(f"{label} {fault}: {error}") from error

    def outputs(subject: Any) -> str:
        before = _global_random_state()
        if kind == "dataset":
            X, y = subject() if callable(subject) else load_dataset(subject)
            made: Any = as_table(X), as_column(y, len(X))
        else:
            made = _exercise(kind, _in_strategy(kind, subject, strategy), data or _table(), require)
        require(_global_random_state() == before, "used the global random state; draw from `rng`")
        return fingerprint(made)

    subject = component if kind == "dataset" else attempt(make, "cannot be made", kind, component)
    first = attempt(outputs, "failed", subject)
    require(attempt(outputs, "failed", subject) == first, "gave another output for the same seed")
    for how, duplicate in ("pickle", _through_pickle), ("clone", lambda it: clone(it, safe=False)):
        twin = attempt(duplicate, f"does not {how}", subject)
        require(attempt(outputs, f"failed after a {how}", twin) == first, f"changed in a {how}")


def check_package(package: str) -> None:
    """Check everything that an installed package offers, each with its default parameters."""
    offers = [offer for offer in components() if offer.package == package]
    if not offers:
        known = {offer.package for offer in components()}
        raise ConformanceError(f"no plugin package is called {package!r}.{suggest(package, known)}")
    for offer in offers:
        check_component(offer.kind, offer.name)


def _in_strategy(kind: str, component: Any, strategy: Any) -> Strategy:
    if kind == "preset":
        whole = component
    else:
        whole = Strategy.of(strategy or Strategy(mutation={"name": "bit_flip", "rate": 0.05}))
        whole = whole.replace(**{kind: component})
    return whole.replace(population_size=_SIZE, generations=3)


def _exercise(kind: str, strategy: Strategy, data: Any, require: Callable[..., None]) -> Any:
    """A short run, then the component called alone on inputs that are watched."""
    table = fingerprint(data)
    run = Run(data[0], data[1], strategy, random_state=0)
    toolbox = build_toolbox(run)
    evolve(run, None, [])
    assert run.population is not None
    made = [run.population.genomes, run.population.scores]
    genomes = run.repair(run.rng.random(run.population.genomes.shape) < 0.5)
    pool = run.population.join(genomes, run.score(genomes))
    calls: dict[str, tuple[Any, ...]] = {
        "mating": (run.population, _SIZE),
        "survival": (pool, _SIZE),
        "crossover": (genomes, run.population.genomes),
        "mutation": (genomes,),
        "improvement": (genomes,),
    }

    def watched(function: Callable[..., Any], *inputs: Any) -> Any:
        before = fingerprint([_arrays(one) for one in inputs])
        output = function(*inputs)
        require(fingerprint([_arrays(one) for one in inputs]) == before, "changed its input")
        return _arrays(output)

    for called in HALVES if kind == "selection" else calls.keys() & {kind}:
        made.append(watched(getattr(toolbox, BATCH_ALIASES[called]), *calls[called]))
    if kind in ("encoding", "fitness"):
        subsets = run.problem.decode(genomes)
        if kind == "encoding":
            whole, alone = (watched(run.problem.decode, rows) for rows in (genomes, genomes[-1:]))
        else:
            subsets = subsets[np.flatnonzero(np.prod(subsets.sizes, axis=0))]
            whole, alone = ([watched(run.scorer, some)] for some in (subsets, subsets[-1:]))
        last, alone = ([np.asarray(part)[-1] for part in parts] for parts in (whole, alone))
        require(fingerprint(last) == fingerprint(alone), "gave an answer that depends on the batch")
    require(fingerprint(data) == table, "changed its input, the user's table")
    return made


def _arrays(value: Any) -> Any:
    if isinstance(value, Subsets):
        return [value.genomes, value.features, value.instances, *value.settings.values()]
    return value


def _table() -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    y = np.arange(60) % 3
    return rng.normal(size=(60, 7)) + np.outer(y, np.linspace(0, 2, 7)), y


def _through_pickle(component: Any) -> Any:
    """As it travels to a worker: by name if it can be imported, else by value."""
    return pickle.loads(cloudpickle.dumps(component))


def _global_random_state() -> str:
    return fingerprint([random.getstate(), np.random.get_state()])  # noqa: NPY002
