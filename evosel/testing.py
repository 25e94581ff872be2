"""Conformance checks for plugin authors: `check_component("mutation", Thin())` in your tests."""

import pickle
import random
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
from sklearn.base import clone

from evosel.data.layout import Subsets
from evosel.data.population import Population
from evosel.data.table import as_column, as_table
from evosel.deap_bridge.aliases import PerIndividual
from evosel.evolution.job import describe_job
from evosel.evolution.loop import evolve
from evosel.evolution.run import ActiveRun, start_run
from evosel.evolution.toolbox import BATCH_ALIASES
from evosel.fingerprint import fingerprint
from evosel.search import select
from evosel.strategy.hookspecs import HOOKS
from evosel.strategy.registry import components, load_dataset
from evosel.strategy.slots import HALVES, make_component
from evosel.strategy.strategy import Strategy
from evosel.text import suggest

_SIZE, _GENERATIONS = 12, 4
# These kinds see the fitness of genomes, so they are also tried with several objectives.
_SEE_FITNESS = ("algorithm", "selection", "mating", "survival")
# A changed genome that differs from another in at most this share of its bits came from that one.
_NEARLY_EQUAL = 0.15


class ConformanceError(AssertionError):
    """A component broke a rule that evosel relies on."""


class _BrokenRule(Exception):
    """The end of a sentence whose subject is the component."""


class _Data(NamedTuple):
    """What a component is tried on."""

    X: Any
    y: Any
    estimator: Any


def check_component(
    kind: str, component: Any, strategy: Any = None, data: Any = None, estimator: Any = None
) -> None:
    """Raise `ConformanceError` unless the component keeps the rules of its kind.

    Every component must return the right shapes and dtypes, leave its inputs and the global random
    state alone, and give the same output for the same seed, also as a pickle or a clone. A run
    that uses it must resume exactly from a checkpoint. A fitness or an encoding must not depend on
    the batch, a mutation must keep its rows in order, and an algorithm must keep each genome with
    its own score.

    Algorithms and selections are tried with one objective and with several. Algorithms and
    fitnesses are also tried on columns alone. A component may refuse some of these, but not all.
    To insist on one, pass it as the `strategy`.

    Args:
        kind: The kind of component, such as "mutation" or "algorithm".
        component: The component, or its registered name.
        strategy: The strategy to try it in, if it needs particular companions.
        data: The `(X, y)` to try it on, if a small random table will not do.
        estimator: The model to select for, if the component needs one.
    """
    if kind not in HOOKS:
        raise ValueError(f"unknown kind of component {kind!r}.{suggest(kind, HOOKS)}")
    if kind == "fast_scorer":
        raise ValueError(
            "a fast scorer knows only some models, so check it by selecting for one of them: "
            "every search compares its winner's score with the model's own"
        )
    X, y = data or _table()
    failures = []
    settings = _strategies_to_try(kind, strategy)
    for setting in settings:
        try:
            _check_in(setting, kind, component, _Data(X, y, estimator))
        except _BrokenRule as broken:
            raise ConformanceError(f"the {kind} {component!r} {broken}") from broken.__cause__
        except Exception as error:
            failures.append(error)
    if len(failures) == len(settings):
        raise ConformanceError(f"the {kind} {component!r} failed: {failures[0]}") from failures[0]


def check_package(package: str) -> None:
    """Check everything that an installed package offers, each with its default parameters."""
    offers = [offer for offer in components() if offer.package == package]
    if not offers:
        known = {offer.package for offer in components()}
        raise ConformanceError(f"no plugin package is called {package!r}.{suggest(package, known)}")
    for offer in offers:
        if offer.kind != "fast_scorer":  # each search checks those against the model itself
            check_component(offer.kind, offer.name)


def _strategies_to_try(kind: str, strategy: Any) -> list[Strategy]:
    if strategy is not None:
        return [Strategy.of(strategy)]
    usual = Strategy().replace(mutation__rate=0.05)
    strategies = [usual]
    if kind in _SEE_FITNESS:
        strategies.append(usual.replace(fitness=_HitsAndSize()))
    if kind in ("algorithm", "fitness"):
        strategies.append(usual.replace(encoding="features"))
    return strategies


def _check_in(strategy: Strategy, kind: str, component: Any, data: _Data) -> None:
    def digest_of_outputs(subject: Any) -> str:
        before = _global_random_state()
        outputs = _outputs(kind, subject, strategy, data)
        _require(_global_random_state() == before, "used the global random state; draw from `rng`")
        return fingerprint(outputs)

    subject = (
        component
        if kind == "dataset"
        else _attempt("cannot be made", make_component, kind, component)
    )
    first = digest_of_outputs(subject)
    again = _attempt("failed the second time", digest_of_outputs, subject)
    _require(again == first, "gave another output for the same seed")
    for how, duplicate in ("pickle", _through_pickle), ("clone", _cloned):
        twin = _attempt(f"does not {how}", duplicate, subject)
        again = _attempt(f"failed after a {how}", digest_of_outputs, twin)
        _require(again == first, f"changed in a {how}")
    if kind != "dataset":
        _attempt("failed with a checkpoint", _check_resuming, kind, subject, strategy, data)


def _outputs(kind: str, component: Any, strategy: Strategy, data: _Data) -> list[Any]:
    """What a short run gives, and then what the component gives when it is called alone."""
    if kind == "dataset":
        X, y = component() if callable(component) else load_dataset(component)
        return [as_table(X), as_column(y, len(X))]
    table = fingerprint(data)
    job = describe_job(estimator=data.estimator, random_state=0)
    run = start_run(data.X, data.y, _with(component, kind, strategy), job)
    run.set_up()
    PerIndividual(run)
    evolve(run, callbacks=[_check_scores_match] if kind == "algorithm" else [])
    assert run.population is not None
    outputs = [run.population.genomes, run.population.scores]
    newcomers = run.evaluate(run.rng.random((_SIZE, run.problem.layout.length)) < 0.5)
    if kind in ("encoding", "fitness"):
        _check_batch_does_not_matter(kind, run, newcomers.genomes)
    elif kind == "algorithm":
        outputs.append(_watched(lambda last: run.algorithm(last, run.rng, run), run.population))
    else:
        outputs += _operator_outputs(kind, run, run.population, newcomers)
    _require(fingerprint(data) == table, "changed its input, the user's table or model")
    return outputs


def _operator_outputs(
    kind: str, run: ActiveRun, population: Population, newcomers: Population
) -> list[Any]:
    genomes = newcomers.genomes
    inputs: dict[str, tuple[Any, ...]] = {
        "mating": (population, _SIZE),
        "survival": (population.join(newcomers), _SIZE),
        "crossover": (genomes, genomes[::-1].copy()),
        "mutation": (genomes,),
        "improvement": (genomes,),
    }
    called = HALVES if kind == "selection" else inputs.keys() & {kind}
    outputs = [_watched(getattr(run.toolbox, BATCH_ALIASES[one]), *inputs[one]) for one in called]
    if kind in ("mutation", "improvement"):
        _check_order_is_kept(genomes, outputs[0])
    return outputs


def _check_scores_match(run: ActiveRun) -> None:
    assert run.population is not None
    claimed = run.population.scores
    actual = run.signed(run.toolbox.evaluate_batch(run.population.genomes))
    _require(
        np.array_equal(claimed, actual),
        "returned genomes with scores that are not theirs: its rows are mixed up, or a genome "
        "changed after `run.evaluate`",
    )


def _check_order_is_kept(before: np.ndarray, after: np.ndarray) -> None:
    distances = (after[:, None] != before).mean(axis=2)
    sources = distances.argmin(axis=1)
    moved = (sources != np.arange(len(after))) & (distances.min(axis=1) <= _NEARLY_EQUAL)
    # Many genomes may rightly move towards one leader, but not each to a different one.
    _require(
        len(set(sources[moved])) < len(after) / 2,
        "mixed its rows up: row i of its answer must come from row i of its input",
    )


def _check_batch_does_not_matter(kind: str, run: ActiveRun, genomes: np.ndarray) -> None:
    if kind == "encoding":
        whole, alone = (_watched(run.problem.decode, rows) for rows in (genomes, genomes[-1:]))
    else:
        subsets = run.problem.decode(genomes)
        subsets = subsets[np.flatnonzero(np.prod(subsets.sizes, axis=0))]
        whole, alone = ([_watched(run.scorer, some)] for some in (subsets, subsets[-1:]))
    last, alone = ([np.asarray(part)[-1] for part in parts] for parts in (whole, alone))
    _require(fingerprint(last) == fingerprint(alone), "gave an answer that depends on the batch")


def _check_resuming(kind: str, component: Any, strategy: Strategy, data: _Data) -> None:
    def log(generations: int, checkpoint: Path | None) -> str:
        # A fresh copy each time, as in a new process, so that state kept on the object is lost.
        whole = _with(_through_pickle(component), kind, strategy).replace(generations=generations)
        result = select(
            data.X, data.y, whole, estimator=data.estimator, random_state=0, checkpoint=checkpoint
        )
        return repr(list(result.logbook))

    with tempfile.TemporaryDirectory() as folder:
        log(_GENERATIONS // 2, Path(folder, "run.npz"))
        resumed = log(_GENERATIONS, Path(folder, "run.npz"))
    _require(
        resumed == log(_GENERATIONS, None),
        "did not resume exactly from a checkpoint; keep what it remembers in `run.state`",
    )


def _with(component: Any, kind: str, strategy: Strategy) -> Strategy:
    whole = component if kind == "preset" else strategy.replace(**{kind: component})
    if kind == "adaptation":
        whole = whole.replace(**dict.fromkeys(whole.given_fields, "auto"))
    return whole.replace(population_size=_SIZE, generations=_GENERATIONS, max_evaluations=None)


class _HitsAndSize:
    """Two objectives that pull against each other."""

    objectives = {"hits": 1, "cells": -1}  # noqa: RUF012

    def __call__(self, subsets: Subsets, problem: Any) -> np.ndarray:
        hits = problem.neighbors().count(subsets.features, subsets.instances)
        return np.column_stack((hits, np.prod(subsets.sizes, axis=0)))


def _require(holds: Any, fault: str) -> None:
    if not holds:
        raise _BrokenRule(fault)


def _attempt(fault: str, action: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return action(*arguments)
    except _BrokenRule:
        raise
    except Exception as error:
        raise _BrokenRule(f"{fault}: {error}") from error


def _watched(function: Callable[..., Any], *inputs: Any) -> Any:
    before = fingerprint([_arrays(one) for one in inputs])
    output = function(*inputs)
    _require(fingerprint([_arrays(one) for one in inputs]) == before, "changed its input")
    return _arrays(output)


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


def _cloned(component: Any) -> Any:
    return clone(component, safe=False)


def _global_random_state() -> str:
    return fingerprint([random.getstate(), np.random.get_state()])  # noqa: NPY002
