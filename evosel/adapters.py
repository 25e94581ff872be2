"""Turns plain functions and objects into the contract's classes.

This is the only module that asks a component which optional abilities it has.
"""

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from evosel.contract import GENETIC_FIELDS, Algorithm, Fitness, Run, Scorer
from evosel.data.layout import Subsets
from evosel.data.population import Population
from evosel.data.problem import Problem
from evosel.parameters import signature_of, supply


def as_fitness(component: Any) -> Fitness:
    """Return a `Fitness` for a function, an object with `bind`, or a `Fitness`."""
    return component if isinstance(component, Fitness) else _PlainFitness(component)


def as_scorer(component: Any, problem: Problem) -> Scorer:
    """Return a `Scorer` for a function or an object that scores subsets."""
    if isinstance(component, Scorer):
        wanted = signature_of(component)
        if "floor" in wanted and "problem" not in wanted:
            return component
    return _PlainScorer(component, problem)


def as_algorithm(component: Any) -> Algorithm:
    """Return an `Algorithm` for a function or an object that makes one generation."""
    return component if isinstance(component, Algorithm) else _PlainAlgorithm(component)


@dataclass(frozen=True)
class SurvivalAbilities:
    """Whether a survival exerts the selection pressure, and its `floor` method if it has one."""

    ranks: bool
    floor: Callable[..., float | None] | None

    @classmethod
    def of(cls, survival: Any) -> SurvivalAbilities:
        floor = getattr(survival, "floor", None)
        for owner in type(survival).__mro__:
            if "floor" in vars(owner):
                break
            if "__call__" in vars(owner) and hasattr(owner, "floor"):
                floor = None  # it was written for another rule, which this class has replaced
        return cls(bool(getattr(survival, "ranks", False)), floor)


def _borrow(adapter: object, component: Any, names: tuple[str, ...]) -> None:
    """Give the adapter those of the named attributes and methods that the component has."""
    for name in names:
        if (ability := getattr(component, name, None)) is not None:
            setattr(adapter, name, ability)


class _PlainFitness(Fitness):
    def __init__(self, component: Any) -> None:
        self._component = component
        _borrow(self, component, ("objectives", "regression", "estimator", "n_neighbors"))
        for name in "recommend", "for_model", "model":
            # A parameter that happens to be called `model` is not the method of that name.
            if inspect.isroutine(method := getattr(component, name, None)):
                setattr(self, name, method)

    def bind(self, problem: Problem) -> Scorer:
        if hasattr(self._component, "bind"):
            return as_scorer(self._component.bind(problem), problem)
        return as_scorer(self._component, problem)

    def for_model(self, problem: Problem) -> Any:
        return self._component


class _PlainScorer(Scorer):
    def __init__(self, component: Any, problem: Problem) -> None:
        self._score = supply(component, problem=problem)
        self._takes_floor = "floor" in signature_of(component)
        self.may_fail = hasattr(component, "diagnose") and not isinstance(component, Scorer)
        _borrow(self, component, ("cheap", "releases_gil", "may_fail", "keeps_best_by_size"))
        if isinstance(component, Scorer):
            self.plan = component.plan
        for name in "accuracy", "diagnose", "conclude":
            if callable(method := getattr(component, name, None)):
                setattr(self, name, supply(method, problem=problem))

    def __call__(self, subsets: Subsets, floor: float | None = None) -> np.ndarray:
        if self._takes_floor:
            return self._score(subsets, floor=floor)
        return self._score(subsets)


class _PlainAlgorithm(Algorithm):
    def __init__(self, component: Any) -> None:
        self._component = component
        self._wanted = signature_of(component).keys() & {"run", "problem"}
        _borrow(self, component, ("first_population", "has_own_start", "finishes"))

    @property
    def uses(self) -> Collection[str]:
        # Unless it says otherwise, it may reach any operator through `run.toolbox`.
        return getattr(self._component, "uses", GENETIC_FIELDS)

    def __call__(self, population: Population, rng: Generator, run: Run) -> Population:
        if "problem" not in self._wanted:
            return self._component(population, rng, run)
        offered: Mapping[str, Any] = {"run": run, "problem": run.problem}
        return self._component(population, rng, **{name: offered[name] for name in self._wanted})
