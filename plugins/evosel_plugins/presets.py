"""Strategies from the literature. A value marked "ours" is one that its source does not give."""

from evosel import Strategy
from evosel_plugins.algorithms.chc import CHC
from evosel_plugins.algorithms.ifs_coco import ThreeVoters
from evosel_plugins.fitnesses.neighbors import AccuracyReduction, WeightedFitness
from evosel_plugins.operators.crossovers import (
    HalfUniformCrossover,
    OnePointCrossover,
    UniformCrossover,
)
from evosel_plugins.operators.mutations import BiasedMutation, BitFlip


def ishibuchi() -> Strategy:
    """Rows and columns together, by Ishibuchi, Nakashima and Nii."""
    return Strategy(
        encoding="both",
        scaling="minmax",
        population_size=50,
        generations=1000,
        selection="random_pair_truncation",
        crossover=UniformCrossover(probability=1.0),
        mutation=BiasedMutation(feature_rate=0.01, drop_rate=0.1, add_rate=0.001),  # last two ours
        fitness=WeightedFitness(w_perf=5, w_features=1, w_instances=1),
    )


def prakash() -> Strategy:
    """Columns for the highest 1-NN accuracy, by Prakash and Murty."""
    return Strategy(
        encoding="features",
        scaling=None,
        population_size=100,
        generations=500,  # ours
        selection="stochastic_remainder_elitism",
        crossover=OnePointCrossover(probability=0.95),  # the kind is ours
        mutation=BitFlip(rate=0.05),
        fitness="accuracy",
    )


def exhaustive() -> Strategy:
    """Every subset of columns, with `prakash`'s fitness; the smallest of the best wins."""
    return Strategy(
        algorithm="exhaustive",
        encoding="features",
        scaling=None,
        population_size=1024,
        generations=None,
        fitness="accuracy",
    )


def chc() -> Strategy:
    """Rows by Eshelman's CHC, as Cano, Herrera and Lozano applied it."""
    return Strategy(
        encoding="instances",
        population_size=50,
        generations=None,
        max_evaluations=10_000,
        algorithm=CHC(threshold=0.25, restart_rate=0.35, restart_density=0.05),  # the last is ours
        crossover=HalfUniformCrossover(add_rate=0.25),
        mutation=None,
        fitness=AccuracyReduction(alpha=0.5),
    )


def ssma() -> Strategy:
    """Rows by the steady-state memetic algorithm of García, Cano and Herrera."""
    return Strategy(
        encoding="instances",
        population_size=30,
        offspring=20,  # ours: the source breeds one pair a step
        generations=None,
        max_evaluations=10_000,
        selection="tournament_truncation",
        crossover="uniform",
        mutation=BitFlip(rate=0.001),
        improvement="prune_instances",
        fitness=AccuracyReduction(alpha=0.5),
    )


def nsga2() -> Strategy:
    """The Pareto front of accuracy, columns and rows, by Deb's NSGA-II on `ishibuchi`'s genome."""
    return Strategy(
        encoding="both",
        population_size=100,
        generations=500,
        selection="tournament_truncation",
        crossover=UniformCrossover(probability=0.9),
        mutation=BiasedMutation(feature_rate=0.02, drop_rate=0.05, add_rate=0.002),
        fitness="three_objectives",
    )


def ifs_coco() -> Strategy:
    """Three cooperating populations whose classifiers vote, by Derrac, García and Herrera."""
    return Strategy(
        algorithm="coevolution",
        encoding="three_voters",
        population_size=50,
        generations=None,
        max_evaluations=10_000,
        fitness=ThreeVoters(alpha=0.6, beta=0.99),
    )


def feature_weights() -> Strategy:
    """Rows, columns and a weight for each column, by the parts of `ishibuchi`."""
    return ishibuchi().replace(encoding="weighted_columns", generations=500)


def random() -> Strategy:
    """Random search, the baseline: `ishibuchi`'s fitness and budget, with every genome new."""
    return ishibuchi().replace(crossover=None, mutation="resample")
