"""Registers the built-ins, through the same hooks and entry point as any other plugin."""

from typing import Any

from evosel import DeapOperator, hookimpl
from evosel_plugins import datasets, presets, upgrades
from evosel_plugins.algorithms import (
    chc,
    coevolution,
    differential,
    exhaustive,
    genetic,
    ifs_coco,
    islands,
    pbil,
    pso,
    ssma,
)
from evosel_plugins.auto import adaptation, guided, margin
from evosel_plugins.fitnesses import filters, neighbors
from evosel_plugins.models import operators, wrapper
from evosel_plugins.models.columns.algorithm import ColumnEvolution
from evosel_plugins.models.columns.fitness import ModelColumns
from evosel_plugins.models.fast.least_squares import least_squares
from evosel_plugins.models.fast.logistic import logistic
from evosel_plugins.models.fast.neighbors import nearest_neighbors
from evosel_plugins.models.rows.algorithm import RowExchange
from evosel_plugins.models.rows.fitness import ModelNeeds
from evosel_plugins.operators import (
    crossovers,
    encodings,
    initializations,
    matings,
    mutations,
    selections,
    survivals,
)


@hookimpl
def evosel_algorithms() -> dict[str, Any]:
    return {
        "genetic": genetic.Genetic,
        "column_evolution": ColumnEvolution,
        "row_exchange": RowExchange,
        "chc": chc.CHC,
        "exhaustive": exhaustive.Exhaustive,
        "pso": pso.ParticleSwarm,
        "differential": differential.DifferentialEvolution,
        "pbil": pbil.PBIL,
        "islands": islands.Islands,
        "coevolution": coevolution.Coevolution,
    }


@hookimpl
def evosel_encodings() -> dict[str, Any]:
    return {
        "features": encodings.Features,
        "instances": encodings.Instances,
        "both": encodings.Both,
        "weighted_columns": encodings.WeightedColumns,
        "three_voters": ifs_coco.ThreeVotersEncoding,
    }


@hookimpl
def evosel_initializations() -> dict[str, Any]:
    return {
        "random": initializations.RandomBits,
        "varied_sizes": operators.VariedSizes,
        "planned": guided.PlannedStart,
    }


@hookimpl
def evosel_selections() -> dict[str, Any]:
    return {
        "random_pair_truncation": selections.RandomPairTruncation,
        "stochastic_remainder_elitism": selections.StochasticRemainderElitism,
        "roulette_elitism": selections.RouletteElitism,
        "tournament": selections.TournamentElitism,
        "tournament_truncation": selections.TournamentTruncation,
    }


@hookimpl
def evosel_matings() -> dict[str, Any]:
    return {
        "random_pairs": matings.RandomPairs,
        "tournament": matings.Tournament,
        "roulette": matings.Roulette,
        "stochastic_remainder": matings.StochasticRemainder,
        "deap": DeapOperator,
    }


@hookimpl
def evosel_survivals() -> dict[str, Any]:
    return {
        "truncation": survivals.Truncation,
        "distinct_truncation": survivals.DistinctTruncation,
        "elitism": survivals.Elitism,
        "deap": DeapOperator,
    }


@hookimpl
def evosel_crossovers() -> dict[str, Any]:
    return {
        "uniform": crossovers.UniformCrossover,
        "one_point": crossovers.OnePointCrossover,
        "two_point": crossovers.TwoPointCrossover,
        "half_uniform": crossovers.HalfUniformCrossover,
        "deap": DeapOperator,
    }


@hookimpl
def evosel_mutations() -> dict[str, Any]:
    return {
        "bit_flip": mutations.BitFlip,
        "biased": mutations.BiasedMutation,
        "resample": mutations.Resample,
        "add_drop": operators.AddDrop,
        "deap": DeapOperator,
        "ranked_exchange": guided.RankedExchange,
    }


@hookimpl
def evosel_improvements() -> dict[str, Any]:
    return {"prune_instances": ssma.PruneInstances, "swap_instances": guided.SwapInstances}


@hookimpl
def evosel_fitnesses() -> dict[str, Any]:
    return {
        "weighted": neighbors.WeightedFitness,
        "accuracy": neighbors.Accuracy,
        "accuracy_reduction": neighbors.AccuracyReduction,
        "three_objectives": neighbors.ThreeObjectives,
        "three_voters": ifs_coco.ThreeVoters,
        "cfs": filters.CFS,
        "mrmr": filters.MRMR,
        "wrapper": wrapper.Wrapper,
        "model_objectives": wrapper.ModelObjectives,
        "model_columns": ModelColumns,
        "margin": margin.Margin,
        "model_needs": ModelNeeds,
    }


@hookimpl
def evosel_fast_scorers() -> dict[str, Any]:
    return {"least_squares": least_squares, "logistic": logistic, "neighbors": nearest_neighbors}


@hookimpl
def evosel_adaptations() -> dict[str, Any]:
    return {"suit_table": adaptation.SuitTable}


@hookimpl
def evosel_presets() -> dict[str, Any]:
    return {
        "auto": adaptation.auto,
        "ishibuchi": presets.ishibuchi,
        "prakash": presets.prakash,
        "exhaustive": presets.exhaustive,
        "chc": presets.chc,
        "ssma": presets.ssma,
        "nsga2": presets.nsga2,
        "ifs_coco": presets.ifs_coco,
        "feature_weights": presets.feature_weights,
        "random": presets.random,
    }


@hookimpl
def evosel_datasets() -> dict[str, Any]:
    return {
        "iris": datasets.iris,
        "wine": datasets.wine,
        "breast_cancer": datasets.breast_cancer,
        "digits": datasets.digits,
        "waveform": datasets.waveform,
    }


@hookimpl
def evosel_upgrade_strategy(data: dict[str, Any], version: int) -> None:
    upgrades.upgrade(data, version)
