"""Times every feature through every interface, on six kinds of table.

    python -m experiments.benchmarks.paths [--tables small tall ...] [--match TEXT ...] [--list]

A path is one way to use evosel. Each cell is its time, the peak of memory that it allocates, and
its time as a multiple of the row's reference. The reference "kernel" is the bare kernel scoring
every subset that the search asked for. All the cells together take about half an hour.
"""

import argparse
import random
import resource
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import tomli_w
from deap import algorithms
from numba.core import event
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

import evosel
from evosel.files import read_table

SHAPES = {  # rows, columns, classes, and the evaluations that a search gets
    "small": (200, 12, 3, 5000),
    "tall": (12_000, 14, 2, 200),
    "wide": (120, 4000, 2, 1000),
    "many-class": (2000, 24, 50, 1000),
    "mixed": (1500, 18, 3, 1000),
    "tied": (3000, 16, 4, 1000),
}
Job = Callable[[], object]


class Way(NamedTuple):
    """One path. `prepare` returns its job and its reference's job."""

    name: str
    reference: str
    prepare: Callable[[], tuple[Job, Job]]


def make_table(kind, scale):
    rows, columns, classes, _ = SHAPES[kind]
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


class Bench:
    """One table, in the forms that the paths need."""

    def __init__(self, kind, quick, folder):
        self.X, self.y = make_table(kind, 0.1 if quick else 1)
        self.evaluations, self.folder = 200 if quick else SHAPES[kind][3], folder
        self.select = partial(evosel.select, self.X, self.y, random_state=0)

    @cached_property
    def values(self):
        """The table as scaled numbers, which any model can read."""
        return evosel.Problem(self.X, self.y, scaling="minmax").values.copy()

    @cached_property
    def classifier(self):
        return evosel.SubsetClassifier(random_state=0).fit(self.X, self.y)

    @cached_property
    def csv(self):
        self.X.join(self.y).to_csv(path := self.folder / "table.csv", index=False)
        return path

    def strategy(self, preset="ishibuchi", **changes):
        budget = {"generations": None, "max_evaluations": self.evaluations}
        return evosel.Strategy.preset(preset).replace(**budget | changes)

    def subsets_asked_for(self, drive, strategy, **options):
        """The problem, and every subset that `drive(toolbox)` has scored on it."""
        toolbox, batches = strategy.toolbox(self.X, self.y, random_state=0, **options), []

        def recorded(evaluate):
            return lambda genomes, *floor: batches.append(genomes) or evaluate(genomes, *floor)

        toolbox.decorate("evaluate_batch", recorded)
        problem = drive(toolbox)
        return problem, problem.decode(np.concatenate(batches))

    def by_select(self, toolbox):
        runs = []
        evosel.select(self.X, self.y, toolbox=toolbox, callbacks=runs.append)
        return runs[0].problem

    def kernel(self, drive, strategy, **limits):
        """A job that scores with the bare kernel all that `drive(toolbox)` has scored."""
        problem, subsets = self.subsets_asked_for(drive, strategy, **limits)
        neighbors, masks = problem.neighbors(), (subsets.features, subsets.instances)
        k = getattr(strategy.fitness, "n_neighbors", 1)
        if k > 1 or getattr(strategy.fitness, "balanced", False):
            return partial(neighbors.vote, *masks, k)
        return partial(neighbors.count, *masks, weights=subsets.settings.get("weights"))

    def search(self, preset="ishibuchi", limits=None, **changes):
        strategy, limits = self.strategy(preset, **changes), limits or {}
        job = partial(self.select, strategy, **limits)
        return job, self.kernel(self.by_select, strategy, **limits)


def searches(bench) -> Iterator[Way]:
    n = bench.X.shape[1]
    for preset in "ishibuchi", "prakash", "chc", "ssma", "nsga2", "random", "feature_weights":
        yield Way(f"preset {preset}", "kernel", partial(bench.search, preset))
    yield Way("preset ifs_coco", "kernel, for one voter", partial(bench.search, "ifs_coco"))
    few = {"max_features": 2 if n < 100 else 1}
    every_subset = partial(bench.search, "exhaustive", few, max_evaluations=10_000)
    yield Way("preset exhaustive", "kernel", every_subset)
    for name in "pso", "differential", "pbil", "islands":
        yield Way(f"algorithm {name}", "kernel", partial(bench.search, algorithm=name))
    for name, change in {
        "encoding features": {"encoding": "features"},
        "encoding instances": {"encoding": "instances"},
        "fitness accuracy_reduction": {"fitness": "accuracy_reduction"},
        "fitness, 3 neighbours": {"fitness__n_neighbors": 3},
        "fitness, balanced": {"fitness__balanced": True},
        "metric cosine": {"metric": "cosine"},
        "metric manhattan": {"metric": "manhattan"},
    }.items():
        yield Way(name, "kernel", partial(bench.search, **change))
    for name in "cfs", "mrmr":
        job = partial(bench.select, bench.strategy("prakash", fitness=name))
        reference = partial(bench.select, bench.strategy("prakash"))
        yield Way(f"fitness {name}", "the same with 1-NN", partial(tuple, (job, reference)))
    for name, limits in {
        "min_features": {"min_features": n - 2},
        "max_features": {"max_features": 5},
        "fixed_features": {"fixed_features": [0, 1]},
        "feature_groups": {"feature_groups": np.arange(n - n % 3).reshape(-1, 3).tolist()},
        "max_cost": {"feature_costs": dict(enumerate(np.arange(n) % 5 + 1)), "max_cost": n},
        "max_instances": {"max_instances": 100},
        "min_per_class": {"min_per_class": 3},
    }.items():
        yield Way(f"limit {name}", "kernel", partial(bench.search, limits=limits))

    def in_deap():
        def drive(toolbox):
            random.seed(0)
            generations = bench.evaluations // 50
            algorithms.eaMuPlusLambda(
                toolbox.population(), toolbox, 50, 50, 0.5, 0.5, generations, verbose=False
            )
            return problem

        def job():
            drive(strategy.toolbox(bench.X, bench.y, random_state=0))

        strategy, problem = bench.strategy(), evosel.Problem(bench.X, bench.y, scaling="minmax")
        return job, bench.kernel(drive, strategy)

    yield Way("toolbox in eaMuPlusLambda", "kernel", in_deap)


def defaults(bench) -> Iterator[Way]:
    X, y = bench.X, bench.y

    def auto():
        return bench.select, KNeighborsClassifier(1).fit(bench.values, y).kneighbors

    yield Way("auto", "one scikit-learn leave-one-out", auto)
    for metric in "cosine", "manhattan":
        job = partial(bench.select, evosel.Strategy.preset("auto").replace(metric=metric))
        yield Way(f"auto, {metric}", "auto", partial(tuple, (job, bench.select)))
    for kind, only in (
        (evosel.FeatureSelector, "features"),
        (evosel.InstanceSelector, "instances"),
        (evosel.SubsetClassifier, None),
    ):
        jobs = partial(kind(random_state=0).fit, X, y), partial(bench.select, only=only)
        yield Way(f"{kind.__name__}.fit", "select", partial(tuple, jobs))

    def transform():
        selector = evosel.FeatureSelector(random_state=0).fit(X, y)
        return partial(selector.transform, X), lambda: X.loc[:, selector.support_]

    def predict():
        peer = KNeighborsClassifier(1).fit(bench.values, y)
        return partial(bench.classifier.predict, X), partial(peer.predict, bench.values)

    def explain():
        return partial(bench.classifier.result_.explain, X, y), bench.select

    yield Way("FeatureSelector.transform", "DataFrame.loc", transform)
    yield Way("SubsetClassifier.predict", "KNeighborsClassifier(1)", predict)
    yield Way("Result.explain", "auto", explain)


def models(bench) -> Iterator[Way]:
    def target_for(model):
        return bench.values[:, :8].sum(axis=1) + bench.y if isinstance(model, Ridge) else bench.y

    def wrapper(model):
        X, y = bench.values, target_for(model)
        strategy = bench.strategy("prakash", population_size=10).replace(max_evaluations=30)
        masks = np.random.default_rng(0).random((30, X.shape[1])) < 0.5
        return (
            partial(evosel.select, X, y, strategy, estimator=model, only="columns", random_state=0),
            lambda: [cross_val_score(model, X[:, mask], y) for mask in masks],
        )

    def auto(model, **options):
        X, y = bench.values, target_for(model)
        job = partial(evosel.select, X, y, estimator=model, random_state=0, **options)
        return job, partial(cross_val_score, model, X, y)

    named = {
        "ridge": Ridge(),
        "logistic": LogisticRegression(),
        "5-NN": KNeighborsClassifier(),
        "naive Bayes": GaussianNB(),
        "tree": DecisionTreeClassifier(random_state=0),
    }
    for name, model in named.items():
        yield Way(f"wrapper, {name}", "cross_val_score of as many", partial(wrapper, model))
    for name, model in named.items():
        job = partial(auto, model, only="columns")
        yield Way(f"columns for {name}", "one cross_val_score", job)
    for name, options in {
        "rows": {"only": "rows"},
        "a tenth of the rows": {"only": "rows", "max_instances": max(len(bench.y) // 10, 60)},
        "columns and rows": {},
    }.items():
        job = partial(auto, named["logistic"], **options)
        yield Way(f"{name} for logistic", "one cross_val_score", job)


def frames(bench) -> Iterator[Way]:
    def search_on(convert, plain):
        select = partial(evosel.select, y=bench.y, strategy=strategy, random_state=0)
        return partial(select, convert(plain())), partial(select, plain())

    def to_polars(frame):
        import polars

        return polars.from_pandas(frame)

    def to_arrow(frame):
        import pyarrow

        return pyarrow.Table.from_pandas(frame)

    # One small generation, so that the time is that of reading the table.
    strategy = evosel.Strategy.preset("ishibuchi").replace(population_size=2, generations=1)
    for name, convert in {"polars": to_polars, "Arrow": to_arrow}.items():
        yield Way(f"frame {name}", "pandas", partial(search_on, convert, lambda: bench.X))
    for name, convert in {"pandas": pd.DataFrame, "sparse": sparse.csr_array}.items():
        yield Way(f"frame {name}", "NumPy", partial(search_on, convert, lambda: bench.values))

    def read(suffix, write, peer):
        write(bench.X.join(bench.y), path := bench.folder / f"read{suffix}", index=False)
        return partial(read_table, path, "class"), partial(peer, path)

    for suffix, write, peer in (
        (".csv", pd.DataFrame.to_csv, pd.read_csv),
        (".parquet", pd.DataFrame.to_parquet, pd.read_parquet),
        (".xlsx", pd.DataFrame.to_excel, pd.read_excel),
    ):
        yield Way(f"read {suffix}", f"pandas.{peer.__name__}", partial(read, suffix, write, peer))


def studies(bench) -> Iterator[Way]:
    X, y, strategy, crossovers = bench.X, bench.y, bench.strategy(), ["uniform", "two_point"]

    def searches_on(share, strategies):
        train = slice(int(share * len(y)))
        return lambda: [evosel.select(X[train], y[train], s, random_state=0) for s in strategies]

    ablate = partial(evosel.ablate, datasets={"table": (X, y)}, repeats=1, baselines=False)
    jobs = (
        partial(ablate, strategy, {"crossover": crossovers}, random_state=0),
        searches_on(2 / 3, [strategy.replace(crossover=name) for name in crossovers]),
    )
    yield Way("ablate", "its searches", partial(tuple, jobs))
    jobs = (
        partial(evosel.estimate, X, y, strategy, cv=3, random_state=0),
        searches_on(2 / 3, [strategy] * 3),
    )
    yield Way("estimate", "its searches", partial(tuple, jobs))


def commands(bench) -> Iterator[Way]:
    def python(*arguments):
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)

    def with_pandas(script):
        python("-c", f"import pandas; table = pandas.read_csv({str(bench.csv)!r}); {script}")

    def select():
        job = partial(python, "-m", "evosel", "select", bench.csv, "--seed", "0", "--no-estimate")
        return job, lambda: (with_pandas("import sklearn.neighbors"), bench.select())

    def use_saved(command):
        saved, output = bench.folder / "subset.json", bench.folder / "output.csv"
        if not saved.exists():
            python("-m", "evosel", "select", bench.csv, "--no-estimate", "--save", saved)
        job = partial(python, "-m", "evosel", command, saved, bench.csv, "-o", output)
        script = f"import sklearn.neighbors; table.iloc[:, :5].to_csv({str(output)!r})"
        return job, partial(with_pandas, script)

    def ablate():
        def job():
            with tempfile.TemporaryDirectory() as output:  # an earlier run's folder would be reused
                python("-m", "evosel", "ablate", path, "--output", output)

        settings = {
            "strategy": "ishibuchi",
            "max_evaluations": bench.evaluations,
            "repeats": 1,
            "vary": {"crossover": ["uniform", "two_point"]},
            "datasets": {"table": {"path": bench.csv.name}},
        }
        (path := bench.folder / "study.toml").write_text(tomli_w.dumps(settings))
        study = partial(
            evosel.ablate,
            bench.strategy(),
            {"crossover": ["uniform", "two_point"]},
            datasets={"table": (bench.X, bench.y)},
            repeats=1,
        )
        return job, lambda: (with_pandas("import sklearn.neighbors"), study())

    yield Way("evosel select", "imports, read_csv and select", select)
    yield Way("evosel ablate", "imports, read_csv and ablate", ablate)
    for command in "apply", "predict":
        yield Way(f"evosel {command}", "imports, read_csv and to_csv", partial(use_saved, command))


def all_ways(bench) -> Iterator[Way]:
    for group in searches, defaults, models, frames, studies, commands:
        yield from group(bench)


def processor_seconds():
    """Of this process and of the commands that it has run. Other programs disturb it little."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def seconds_of(job):
    """The best of up to three runs. A run that has to compile or load code is not the last."""
    times = []
    while len(times) < 3 and sum(times[1:]) < 0.2:
        with event.install_recorder("numba:compiler_lock") as compiling:
            began = processor_seconds()
            job()
            times.append(processor_seconds() - began)
        if times[-1] > 0.2 and not compiling.buffer:
            break
    return min(times)


def peak_bytes_of(job):
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def measure(way, with_memory):
    job, reference = way.prepare()
    seconds, theirs = seconds_of(job), seconds_of(reference)
    cell = [f"{1000 * seconds:,.{0 if seconds > 0.01 else 1}f} ms", f"{seconds / theirs:.2f}x"]
    if with_memory and not way.name.startswith("evosel"):
        cell.insert(1, f"{peak_bytes_of(job) / 1e6:.0f} MB")
    return ", ".join(cell)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--match", nargs="+", default=[""], help="only paths with such a name")
    parser.add_argument("--skip", nargs="+", default=[], help="no paths with such a name")
    parser.add_argument("--quick", action="store_true", help="tables of a tenth of the size")
    parser.add_argument("--no-memory", action="store_true", help="skip the run that measures it")
    parser.add_argument("--list", action="store_true", help="print the paths' names, and stop")
    options = parser.parse_args()

    def chosen(bench):
        for way in all_ways(bench):
            is_wanted = any(text in way.name for text in options.match)
            if is_wanted and not any(text in way.name for text in options.skip):
                yield way

    if options.list:
        print(*(way.name for way in chosen(Bench("small", True, Path()))), sep="\n")
        return
    rows = {}
    for kind in options.tables:
        with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
            for way in chosen(Bench(kind, options.quick, Path(folder))):
                cell = measure(way, not options.no_memory)
                rows.setdefault((way.name, way.reference), []).append(cell)
                print(f"{kind}: {way.name}: {cell}", file=sys.stderr, flush=True)
    print(f"| Path | Reference | {' | '.join(options.tables)} |")
    print("|---" * (2 + len(options.tables)) + "|")
    for names, cells in rows.items():
        print(f"| {' | '.join([*names, *cells])} |")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
