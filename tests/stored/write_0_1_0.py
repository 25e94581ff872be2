"""Writes the files in 0.1.0/. Run it with release 0.1.0 (commit 575368f) on Python 3.11."""

import sys
from pathlib import Path

import numpy as np
from sklearn.naive_bayes import GaussianNB

import evosel

FOLDER = Path(__file__).parent / "0.1.0"


def table():
    rng = np.random.default_rng(0)
    y = np.arange(48) % 3
    return (rng.normal(size=(48, 6)) + np.outer(y, np.linspace(0, 2, 6))).round(3), y


def thin(genomes, rng):
    return genomes & (rng.random(genomes.shape) >= 0.1)


def jobs():
    """For each checkpoint: the strategy, a larger budget to go on with, and `select`'s options."""
    preset = evosel.Strategy.preset
    three, six = {"generations": 3}, {"generations": 6}
    wrapper = {"name": "wrapper", "estimator": GaussianNB(), "cv": 3}
    return {
        "auto": (preset("auto").replace(**three), six, {}),
        "auto_groups": (
            preset("auto").replace(fitness__size_price=3, **three),
            six,
            {"groups": np.arange(48) // 2, "max_features": 4},
        ),
        "auto_model": (preset("auto").replace(**three), six, {"estimator": GaussianNB()}),
        "auto_model_columns": (
            preset("auto").replace(**three),
            six,
            {"estimator": GaussianNB(), "only": "features"},
        ),
        "auto_wrapper": (preset("auto").replace(fitness=wrapper, **three), six, {}),
        "ishibuchi": (preset("ishibuchi").replace(population_size=10, **three), six, {}),
        "own_mutation": (preset("ishibuchi").replace(mutation=thin, **three), six, {}),
        "prakash": (preset("prakash").replace(population_size=10, **three), six, {}),
        "nsga2": (preset("nsga2").replace(population_size=10, **three), six, {}),
        "chc": (preset("chc").replace(max_evaluations=150), {"max_evaluations": 400}, {}),
        "ssma": (preset("ssma").replace(max_evaluations=300), {"max_evaluations": 600}, {}),
        "exhaustive": (preset("exhaustive").replace(population_size=8, **three), six, {}),
    }


def strategies():
    preset = evosel.Strategy.preset
    names = ("auto", "ishibuchi", "prakash", "exhaustive", "chc", "ssma", "nsga2", "random")
    return {name: preset(name) for name in names} | {
        "auto_tuned": preset("auto").replace(
            fitness__size_price=3, mutation__rate=0.2, generations=4, crossover="one_point"
        ),
        "chc_tuned": preset("chc").replace(mutation__rate=0.2, mating__threshold=0.1),
        "exhaustive_tuned": preset("exhaustive").replace(adaptation__max_subsets=100),
        "auto_as_run": evosel.select(*table(), random_state=0).strategy,
        "auto_model_as_run": evosel.select(
            *table(), estimator=GaussianNB(), random_state=0
        ).strategy,
        "exhaustive_as_run": evosel.select(*table(), "exhaustive").strategy,
    }


if __name__ == "__main__":
    if hasattr(evosel, "Algorithm"):
        sys.exit("these files must be written by release 0.1.0")
    for name, (strategy, _, options) in jobs().items():
        evosel.select(
            *table(), strategy, random_state=0, checkpoint=FOLDER / f"{name}.npz", **options
        )
    for name, strategy in strategies().items():
        strategy.save(FOLDER / f"{name}.toml")
