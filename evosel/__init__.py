"""Evolve which columns (features) and rows (instances) of a labelled table to keep."""

import importlib
from typing import TYPE_CHECKING, Any

# Each name is imported on first use, so that `evosel --help` does not wait for scikit-learn.
_MODULES = {
    "checks": ["check_count", "check_flag", "check_rate", "check_weight"],
    "adapters": ["as_algorithm", "as_fitness", "as_scorer"],
    "contract": ["Algorithm", "FastScorer", "Fitness", "Plan", "RankingSurvival", "Run", "Scorer"],
    "data.budget": ["Budget"],
    "data.groups": ["LeakWarning"],
    "data.labels.check": ["suspect_rows"],
    "data.layout": ["Layout", "Subsets"],
    "data.population": ["Population"],
    "data.problem": ["Problem"],
    "data.table": ["take", "take_parameters"],
    "estimators.classifier": ["SubsetClassifier"],
    "estimators.cloning": ["seeded_clone"],
    "estimators.coding": ["ColumnCoder"],
    "estimators.model": ["SubsetModel"],
    "estimators.selectors": ["FeatureSelector", "InstanceSelector"],
    "deap_bridge.operators": ["DeapOperator", "from_deap"],
    "evolution.evaluator": ["FitnessWarning"],
    "results.front": ["Front"],
    "results.result": ["Result"],
    "evolution.checkpoint": ["CheckpointWarning"],
    "search": ["select"],
    "kernels": ["count_correct"],
    "strategy.auto": ["Auto"],
    "strategy.hookspecs": ["hookimpl"],
    "strategy.registry": [
        "Component",
        "PluginWarning",
        "components",
        "disable",
        "load_dataset",
        "plugin_problems",
        "register",
    ],
    "strategy.slots": ["Scheme", "make_component"],
    "strategy.strategy": ["Strategy"],
    "studies": ["Study", "ablate", "bias_check", "estimate"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
_SUBMODULES = ("contract", "data", "files", "kernels", "plots", "studies", "testing")
__all__ = sorted(_HOMES)

if TYPE_CHECKING:
    from evosel.adapters import as_algorithm, as_fitness, as_scorer
    from evosel.checks import check_count, check_flag, check_rate, check_weight
    from evosel.contract import Algorithm, FastScorer, Fitness, Plan, RankingSurvival, Run, Scorer
    from evosel.data.budget import Budget
    from evosel.data.groups import LeakWarning
    from evosel.data.labels.check import suspect_rows
    from evosel.data.layout import Layout, Subsets
    from evosel.data.population import Population
    from evosel.data.problem import Problem
    from evosel.data.table import take, take_parameters
    from evosel.deap_bridge.operators import DeapOperator, from_deap
    from evosel.estimators.classifier import SubsetClassifier
    from evosel.estimators.cloning import seeded_clone
    from evosel.estimators.coding import ColumnCoder
    from evosel.estimators.model import SubsetModel
    from evosel.estimators.selectors import FeatureSelector, InstanceSelector
    from evosel.evolution.checkpoint import CheckpointWarning
    from evosel.evolution.evaluator import FitnessWarning
    from evosel.kernels import count_correct
    from evosel.results.front import Front
    from evosel.results.result import Result
    from evosel.search import select
    from evosel.strategy.auto import Auto
    from evosel.strategy.hookspecs import hookimpl
    from evosel.strategy.registry import (
        Component,
        PluginWarning,
        components,
        disable,
        load_dataset,
        plugin_problems,
        register,
    )
    from evosel.strategy.slots import Scheme, make_component
    from evosel.strategy.strategy import Strategy
    from evosel.studies import Study, ablate, bias_check, estimate


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"evosel.{name}")
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("evosel")
    if name not in _HOMES:
        raise AttributeError(f"module 'evosel' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"evosel.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES]
