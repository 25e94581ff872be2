"""A whole `ishibuchi` run beside pymoo's GA, and what a second core gives.

python -m experiments.benchmarks.search [--quick]
"""

import argparse
import time

import numpy as np
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.core.problem import Problem
from pymoo.operators.crossover.ux import UniformCrossover
from pymoo.operators.mutation.bitflip import BitflipMutation
from pymoo.operators.sampling.rnd import BinaryRandomSampling
from pymoo.optimize import minimize
from scipy.spatial.distance import cdist
from sklearn.datasets import make_classification
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import minmax_scale
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

import evosel


class WeightedProblem(Problem):
    """The first paper's fitness, negated, with SciPy's distances."""

    def __init__(self, X, y):
        super().__init__(n_var=sum(X.shape), n_obj=1, xl=0, xu=1, vtype=bool)
        self.X, self.y = minmax_scale(X), np.unique(y, return_inverse=True)[1]

    def _evaluate(self, genomes, out, *args, **kwargs):
        out["F"] = -np.array([self.fitness(genome) for genome in genomes], float)

    def fitness(self, genome):
        n = self.X.shape[1]
        columns, rows = self.X[:, genome[:n]], np.flatnonzero(genome[n:])
        if not (columns.size and len(rows)):
            return -len(genome)
        distances = cdist(columns, columns[rows], "sqeuclidean")
        distances[rows, np.arange(len(rows))] = np.inf
        return 5 * np.sum(self.y[rows[distances.argmin(axis=1)]] == self.y) - genome.sum()


def timed(function, *arguments, **options):
    began = time.perf_counter()
    answer = function(*arguments, **options)
    return time.perf_counter() - began, answer


def against_pymoo(generations, repeats):
    X, _, y, _ = train_test_split(*evosel.load_dataset("wine"), train_size=119, random_state=0)
    X, y = X.to_numpy(), y.to_numpy()
    strategy = evosel.Strategy.preset("ishibuchi").replace(generations=generations)
    evosel.select(X, y, strategy)
    ours, theirs = [], []
    for seed in range(repeats):
        algorithm = GA(
            pop_size=50,
            sampling=BinaryRandomSampling(),
            crossover=UniformCrossover(prob=1.0),
            mutation=BitflipMutation(prob_var=0.01),
            eliminate_duplicates=False,  # pymoo's faster setting
        )
        seconds, found = timed(
            minimize, WeightedProblem(X, y), algorithm, ("n_gen", generations), seed=seed
        )
        theirs.append((seconds, -found.F[0]))
        for repeat in range(3):
            seconds, result = timed(evosel.select, X, y, strategy, random_state=3 * seed + repeat)
            ours.append((seconds, result.fitness))
    (our_time, our_fitness), (their_time, their_fitness) = np.median(ours, 0), np.median(theirs, 0)
    print(f"119 wine rows, 50 x {generations:,}, medians")
    print(f"  pymoo   {their_time:6.3f} s, fitness {their_fitness:.0f}")
    print(f"  evosel  {our_time:6.3f} s, fitness {our_fitness:.0f}: {their_time / our_time:.1f}x")


def second_core(scale, repeats):
    tall = make_classification(int(10_000 * scale), 30, random_state=0)
    small = make_classification(int(1200 * scale), 30, random_state=0)
    tree = {"name": "wrapper", "estimator": DecisionTreeClassifier(), "cv": 3}
    prakash = evosel.Strategy.preset("prakash")
    jobs = {
        "small work": (evosel.load_dataset("wine"), evosel.Strategy.preset("ishibuchi")),
        "1-NN, threads": (tall, prakash.replace(population_size=20, generations=10)),
        "decision tree, processes": (
            small,
            prakash.replace(fitness=tree, population_size=10, generations=10),
        ),
        "the same, five times the population": (
            small,
            prakash.replace(fitness=tree, population_size=50, generations=5),
        ),
    }
    print("\n| Job | ms a generation | n_jobs=2 against 1 |\n|---|---|---|")
    for name, ((X, y), strategy) in jobs.items():
        evosel.select(X, y, strategy.replace(generations=2), n_jobs=2)  # compiles, starts workers
        runs = {1: [], 2: []}
        for _ in range(repeats):
            for n_jobs, found in runs.items():
                found.append(timed(evosel.select, X, y, strategy, random_state=0, n_jobs=n_jobs))
        results = [result for found in runs.values() for _, result in found]
        if (
            len({(r.features.tobytes(), r.instances.tobytes(), str(r.logbook)) for r in results})
            > 1
        ):
            raise SystemExit(f"{name}: n_jobs changed the result")
        one, two = (min(seconds for seconds, _ in found) for found in runs.values())
        print(f"| {name} | {1000 * one / (strategy.generations + 1):.3g} | {one / two:.2f}x |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--only", choices=["pymoo", "cores"])
    options = parser.parse_args()
    with threadpool_limits(1):
        if options.only != "cores":
            against_pymoo(*((20, 1) if options.quick else (1000, 3)))
        if options.only != "pymoo":
            second_core(*((0.1, 1) if options.quick else (1, 3)))
