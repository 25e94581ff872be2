"""DEAP individuals, which are made only for DEAP's own code, and DEAP's global random state."""

import copy
import random
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from deap import base

from evosel.data.population import Population

_global_state_lock = threading.RLock()


class IndividualFitness(base.Fitness):
    """A DEAP fitness that carries its own weights, so that no class is made with `creator`."""

    def __init__(self, values: Sequence[float] = (), weights: Sequence[float] = (1.0,)) -> None:
        self.weights = tuple(weights)
        super().__init__(values)

    def __deepcopy__(self, memo: Any) -> IndividualFitness:
        clone = IndividualFitness.__new__(IndividualFitness)
        clone.__dict__ = vars(self).copy()
        return clone


class Individual(bytearray):
    """A genome as DEAP's operators like it: a mutable sequence of 0 and 1, with a `fitness`."""

    fitness: IndividualFitness
    row: int  # its place in the batch that it came from

    def __deepcopy__(self, memo: Any) -> Individual:
        clone = Individual(self)
        for name, value in vars(self).items():
            plain = value.__deepcopy__(memo) if name == "fitness" else copy.deepcopy(value, memo)
            setattr(clone, name, plain)
        return clone

    def __repr__(self) -> str:
        return f"Individual({''.join(map(str, self))})"

    __str__ = __repr__


def to_individuals(
    genomes: np.ndarray, weights: Sequence[float] = (1.0,), scores: np.ndarray | None = None
) -> list[Individual]:
    """One individual a genome, with its scores to maximise if they are given."""
    individuals = [Individual(genome.data) for genome in np.ascontiguousarray(genomes)]
    wvalues = [()] * len(genomes) if scores is None else scores.reshape(len(scores), -1).tolist()
    for row, individual in enumerate(individuals):
        individual.row = row
        individual.fitness = IndividualFitness(weights=weights)
        individual.fitness.wvalues = tuple(wvalues[row])
    return individuals


def to_genomes(individuals: Sequence[Any], length: int, source: str) -> np.ndarray:
    """A boolean matrix from sequences of bits."""
    for individual in individuals:
        if len(individual) != length:
            raise ValueError(f"{source} gave a genome of {len(individual)} bits, not {length}")
    if set(map(type, individuals)) == {Individual}:
        joined = bytearray().join(individuals)
        genomes, stray = np.frombuffer(joined, bool), bool(joined.translate(None, b"\0\1"))
    else:
        bits = np.array([list(individual) for individual in individuals])
        genomes = bits.astype(bool)
        stray = (genomes != bits).any()
    if stray:
        raise ValueError(f"{source} gave a genome with values other than 0 and 1")
    return genomes.reshape(len(individuals), length)


def to_population(individuals: Sequence[Any], length: int) -> Population:
    """A population from individuals that have been evaluated."""
    if not all(individual.fitness.valid for individual in individuals):
        raise ValueError("select needs every individual to have a fitness")
    scores = np.array([individual.fitness.wvalues for individual in individuals], float)
    scores[np.isnan(scores).any(axis=1)] = -np.inf
    genomes = to_genomes(individuals, length, "the population")
    return Population.of(genomes, scores[:, 0] if scores.shape[1] == 1 else scores)


@contextmanager
def seeded_globals(rng: np.random.Generator) -> Iterator[None]:
    """Seed the global generators that DEAP-style code draws from, and put them back afterwards."""
    seed = int(rng.bit_generator.random_raw())
    with _global_state_lock:
        python_state = random.getstate()
        numpy_state = np.random.get_state(legacy=False)  # noqa: NPY002
        random.seed(seed)
        np.random.seed(seed >> 32)  # noqa: NPY002
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002
