"""Time whole runs of the field's algorithms beside mealpy, NiaPy and pymoo, on one core.

    python -m experiments.benchmarks.algorithms [--quick]

Every contender maximises `ishibuchi`'s fitness with a population of 50, for 5,000 evaluations.
The peers get that fitness written with SciPy. mealpy is left out if it is not installed, since its
pinned NumPy cannot share an environment with evosel unless it is installed with `--no-deps`.
"""

import argparse
import importlib.util
from functools import partial

import numpy as np
from niapy.algorithms.basic import DifferentialEvolution, ParticleSwarmAlgorithm
from niapy.problems import Problem as NiaProblem
from niapy.task import Task
from pymoo.algorithms.soo.nonconvex.de import DE
from pymoo.algorithms.soo.nonconvex.pso import PSO
from pymoo.core.problem import Problem as PymooProblem
from pymoo.optimize import minimize
from threadpoolctl import threadpool_limits

import evosel
from experiments.benchmarks.search import WeightedProblem, timed

SIZE = 50


def with_evosel(algorithm, X, y, evaluations, seed):
    strategy = evosel.Strategy.preset("ishibuchi").replace(
        algorithm=algorithm, generations=None, max_evaluations=evaluations
    )
    return evosel.select(X, y, strategy, random_state=seed).fitness


def with_pymoo(algorithm, X, y, evaluations, seed):
    fitness = WeightedProblem(X, y).fitness

    class Thresholded(PymooProblem):
        def _evaluate(self, vectors, out, *args, **kwargs):
            out["F"] = -np.array([fitness(vector > 0.5) for vector in vectors], float)

    problem = Thresholded(n_var=sum(X.shape), n_obj=1, xl=0.0, xu=1.0)
    return -minimize(problem, algorithm(pop_size=SIZE), ("n_eval", evaluations), seed=seed).F[0]


def with_niapy(algorithm, X, y, evaluations, seed):
    fitness = WeightedProblem(X, y).fitness

    class Thresholded(NiaProblem):
        def _evaluate(self, vector):
            return -fitness(vector > 0.5)

    task = Task(Thresholded(sum(X.shape), 0.0, 1.0), max_evals=evaluations)
    return -algorithm(population_size=SIZE, seed=seed).run(task)[1]


def with_mealpy(name, X, y, evaluations, seed):
    import mealpy

    fitness, length = WeightedProblem(X, y).fitness, sum(X.shape)
    problem = {
        "obj_func": lambda vector: fitness(vector > 0.5),
        "bounds": mealpy.FloatVar([0.0] * length, [1.0] * length),
        "minmax": "max",
        "log_to": None,
    }
    algorithm = mealpy.PSO.OriginalPSO if name == "pso" else mealpy.DE.OriginalDE
    return algorithm(evaluations // SIZE - 1, SIZE).solve(problem, seed=seed).target.fitness


def contenders():
    peers = {
        "pso": {
            "NiaPy": partial(with_niapy, ParticleSwarmAlgorithm),
            "pymoo": partial(with_pymoo, partial(PSO, adaptive=False, pertube_best=False)),
        },
        "differential": {
            "NiaPy": partial(with_niapy, DifferentialEvolution),
            "pymoo": partial(with_pymoo, DE),
        },
    }
    if importlib.util.find_spec("mealpy"):
        for name, theirs in peers.items():
            theirs["mealpy"] = partial(with_mealpy, name)
    return peers | {"pbil": {}, "islands": {}}


def medians(search, X, y, evaluations, repeats):
    search(X, y, 2 * SIZE, 0)  # imports and compiles
    return np.median([timed(search, X, y, evaluations, seed) for seed in range(repeats)], axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    evaluations = 200 if parser.parse_args().quick else 5000
    print("| Table | Algorithm | evosel, ms | Its fitness | Peers: times as long (fitness) |")
    print("|---|---|---|---|---|")
    for table in "wine", "breast_cancer":
        X, y = (part.to_numpy() for part in evosel.load_dataset(table))
        for name, peers in contenders().items():
            ours, fitness = medians(partial(with_evosel, name), X, y, evaluations, repeats=5)
            theirs = {peer: medians(search, X, y, evaluations, 1) for peer, search in peers.items()}
            ratios = [
                f"{peer} {s / ours:.0f}x ({found:.0f})" for peer, (s, found) in theirs.items()
            ]
            print(f"| {table} | {name} | {1000 * ours:.0f} | {fitness:.0f} | {', '.join(ratios)} |")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
