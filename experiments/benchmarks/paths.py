"""Times every feature through every interface, on six kinds of table.

    python -m experiments.benchmarks.paths [--quick] [--tables small tall ...] [--match TEXT]

Each cell is the time, the peak of memory allocated, and the time as a multiple of the row's
reference. The reference "kernel" is the bare kernel scoring every subset that the search asked for.
"""

import argparse
import copy
import random
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from deap import algorithms
from sklearn.datasets import make_classification
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits

import evosel

SHAPES = {
    "small": (200, 12, 3),
    "tall": (12_000, 14, 2),
    "wide": (120, 4000, 2),
    "many-class": (2000, 24, 50),
    "mixed": (1500, 18, 3),
    "tied": (3000, 16, 4),
}


def make_table(kind, scale):
    rows, columns, classes = SHAPES[kind]
    rows, columns = max(int(rows * scale), 8 * classes), max(int(columns * scale), min(columns, 24))
    X, y = make_classification(
        rows, columns, n_informative=8, n_classes=classes, n_clusters_per_class=1, random_state=11
    )
    X = pd.DataFrame((X > 0) * 1 if kind == "tied" else X).add_prefix("x")
    if kind == "mixed":
        for name, levels in zip(X.columns, (2, 3, 5, 12, 300), strict=False):
            X[name] = pd.qcut(X[name], levels, labels=False).map("level {}".format)
        X["x5"] = pd.Timestamp("2020-01-01") + pd.to_timedelta((100 * X["x5"]).round(), unit="D")
        X = X.mask(np.random.default_rng(0).random(X.shape) < 0.03)
    return X, pd.Series(y, name="class")


def seconds_of(job):
    """The best of a few runs, or the one run of a slow job."""
    times = []
    while len(times) < 3 and sum(times) < 0.5:
        began = time.perf_counter()
        job()
        times.append(time.perf_counter() - began)
    return min(times)


def peak_bytes_of(job):
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def kernel_for(drive, X, y, strategy, **limits):
    """A job that scores, with the bare kernel, all that `drive(toolbox)` asks to have scored."""
    toolbox, batches = strategy.toolbox(X, y, random_state=0, **limits), []
    toolbox.decorate(
        "evaluate_batch", lambda f: lambda genomes: batches.append(genomes) or f(genomes)
    )
    problem = drive(toolbox)
    subsets, neighbors = problem.decode(np.concatenate(batches)), problem.neighbors()
    rule = strategy.fitness
    counts = rule.n_neighbors == 1 and not rule.balanced
    score = neighbors.count if counts else partial(neighbors.vote, n_neighbors=rule.n_neighbors)
    return partial(score, subsets.features, subsets.instances)


def paths(X, y, evaluations, folder):
    """Each path's name, its reference's name, and a maker of both jobs."""
    n = X.shape[1]
    select = partial(evosel.select, X, y, random_state=0)
    problem = evosel.Problem(X, y, scaling="minmax")

    def budgeted(preset, **changes):
        return evosel.Strategy.preset(preset).replace(
            generations=None, max_evaluations=evaluations, **changes
        )

    def search(strategy, **limits):
        def drive(toolbox):
            runs = []
            evosel.select(X, y, toolbox=toolbox, callbacks=runs.append)
            return runs[0].problem

        return partial(select, strategy, **limits), kernel_for(drive, X, y, strategy, **limits)

    for preset in "ishibuchi", "prakash", "chc", "ssma", "nsga2", "random":
        yield f"select {preset}", "kernel", partial(search, budgeted(preset))
    yield (
        "select exhaustive",
        "kernel",
        partial(search, evosel.Strategy.preset("exhaustive"), max_features=1 + (n < 99)),
    )
    for name, change in {
        "encoding features": {"encoding": "features"},
        "encoding instances": {"encoding": "instances"},
        "fitness accuracy_reduction": {"fitness": "accuracy_reduction"},
        "fitness, 3 neighbours": {"fitness__n_neighbors": 3},
        "fitness, balanced": {"fitness__balanced": True},
    }.items():
        yield name, "kernel", partial(search, budgeted("ishibuchi", **change))
    for limit, value in {
        "min_features": n - 2,
        "max_features": 5,
        "fixed_features": [0, 1],
        "feature_groups": np.arange(n - n % 3).reshape(-1, 3).tolist(),
        "max_instances": 100,
        "min_per_class": 3,
    }.items():
        yield f"limit {limit}", "kernel", partial(search, budgeted("ishibuchi"), **{limit: value})

    def wrapper():
        strategy = budgeted(
            "prakash", fitness={"name": "wrapper", "estimator": GaussianNB()}, population_size=10
        ).replace(max_evaluations=30)
        masks = np.random.default_rng(0).random((30, n)) < 0.5
        return (
            partial(evosel.select, problem.values, y, strategy, random_state=0),
            lambda: [cross_val_score(GaussianNB(), problem.values[:, mask], y) for mask in masks],
        )

    yield "fitness wrapper", "cross_val_score", wrapper

    def in_deap():
        def drive(toolbox):
            random.seed(0)
            algorithms.eaMuPlusLambda(
                toolbox.population(), toolbox, 50, 50, 0.5, 0.5, evaluations // 50, verbose=False
            )
            return problem

        strategy = budgeted("ishibuchi")
        return lambda: drive(strategy.toolbox(X, y, random_state=0)), kernel_for(
            drive, X, y, strategy
        )

    yield "toolbox in eaMuPlusLambda", "kernel", in_deap

    peer = KNeighborsClassifier(1).fit(problem.values, y)
    yield "select auto", "one scikit-learn leave-one-out", lambda: (select, peer.kneighbors)
    for kind, only in (
        (evosel.FeatureSelector, "features"),
        (evosel.InstanceSelector, "instances"),
        (evosel.SubsetClassifier, None),
    ):
        jobs = partial(kind(random_state=0).fit, X, y), partial(select, only=only)
        yield f"{kind.__name__}.fit", "select", partial(copy.copy, jobs)

    def for_model():
        model = evosel.SubsetClassifier(GaussianNB(), random_state=0)
        return partial(model.fit, problem.values, y), partial(
            cross_val_score, GaussianNB(), problem.values, y
        )

    yield "SubsetClassifier(GaussianNB).fit", "one cross_val_score", for_model

    def transform():
        selector = evosel.FeatureSelector(random_state=0).fit(X, y)
        return partial(selector.transform, X), lambda: X.loc[:, selector.support_]

    def predict():
        model = evosel.SubsetClassifier(random_state=0).fit(X, y)
        return partial(model.predict, X), partial(peer.predict, problem.values)

    yield "FeatureSelector.transform", "DataFrame.loc", transform
    yield "SubsetClassifier.predict", "KNeighborsClassifier(1)", predict

    def study():
        strategy, train = budgeted("ishibuchi"), slice(2 * len(y) // 3)
        variants = [strategy.replace(crossover=name) for name in ("uniform", "two_point")]
        return (
            partial(
                evosel.ablate,
                strategy,
                vary={"crossover": ["uniform", "two_point"]},
                datasets={"table": (X, y)},
                repeats=1,
                baselines=False,
                random_state=0,
            ),
            lambda: [evosel.select(X[train], y[train], one, random_state=0) for one in variants],
        )

    yield "ablate", "its searches", study

    def command():
        X.join(y).to_csv(path := folder / "table.csv", index=False)
        arguments = "-m", "evosel", "select", path, "--seed", "0", "--no-estimate", "--json"
        script = f"import pandas, sklearn.neighbors; pandas.read_csv({str(path)!r})"
        python = partial(subprocess.run, check=True, capture_output=True)
        return (
            partial(python, [sys.executable, *arguments]),
            lambda: (python([sys.executable, "-c", script]), select()),
        )

    yield "evosel select FILE", "imports, read_csv and select", command


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--tables", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--match", default="", help="only the paths with this in their name")
    options = parser.parse_args()
    rows = {}
    for kind in options.tables:
        X, y = make_table(kind, 0.1 if options.quick else 1)
        evaluations = 200 if options.quick or kind == "tall" else 5000 if kind == "small" else 1000
        with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
            for name, against, make in paths(X, y, evaluations, Path(folder)):
                if options.match in name:
                    job, reference = make()
                    peak, ours = peak_bytes_of(job), seconds_of(job)
                    memory = "" if name.startswith("evosel") else f"{peak / 1e6:.0f} MB, "
                    ratio, digits = ours / seconds_of(reference), 0 if ours > 0.01 else 1
                    cell = f"{1000 * ours:,.{digits}f} ms, {memory}{ratio:.2f}x"
                    rows.setdefault((name, against), []).append(cell)
                    print(f"{kind}: {name}: {cell}", file=sys.stderr)
    print(f"| Path | Reference | {' | '.join(options.tables)} |")
    print("|---" * (2 + len(options.tables)) + "|")
    for names, cells in rows.items():
        print(f"| {' | '.join([*names, *cells])} |")


if __name__ == "__main__":
    main()
