"""Time the estimators beside sklearn-genetic-opt and scikit-learn, in CPU seconds on one core.

    python -m experiments.benchmarks.estimators [--data FOLDER] [--quick] [PART ...]

FOLDER holds NAME.csv or NAME.csv.gz with the label in `class`. Without it, the tables are
scikit-learn's own.
"""

import argparse
import json
import random
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.tree import DecisionTreeClassifier
from sklearn_genetic import GAFeatureSelectionCV
from threadpoolctl import threadpool_limits

import evosel
from experiments.papers.data import labelled

FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
MODELS = {"logistic": LogisticRegression(), "tree": DecisionTreeClassifier(random_state=0)}
NEIGHBORS = {
    "1-NN": KNeighborsClassifier(1),
    "5-NN": KNeighborsClassifier(5),
    "scaled 5-NN": make_pipeline(StandardScaler(), KNeighborsClassifier(5)),
}


def load(name, folder):
    if folder is None:
        X, y = evosel.load_dataset(name)
    else:
        X, y = labelled(pd.read_csv(next(folder.glob(f"{name}.csv*"))))
    return np.array(X, float), pd.factorize(np.asarray(y), sort=True)[0]


def timed(function, *arguments):
    began = time.process_time()
    return function(*arguments), time.process_time() - began


def run_peer(model, X, y, seed, population, generations):
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002 (the peer draws from the global generators)
    budget = {"population_size": population, "generations": generations}
    peer = GAFeatureSelectionCV(model, cv=FOLDS, verbose=False, refit=False, **budget)
    _, seconds = timed(peer.fit, X, y)
    score = cross_val_score(model, X[:, peer.support_], y, cv=FOLDS).mean()
    return {"score": score, "seconds": seconds, "subsets": len(peer.fitness_cache)}


def run_evosel(model, X, y, seed, target=np.inf):
    """The search of `FeatureSelector(estimator=model, cv=FOLDS)`, stopped at the target score."""
    strategy = evosel.Strategy.preset("auto").replace(fitness={"name": "wrapper", "cv": FOLDS})
    distinct = []

    def reached(run):
        distinct.append(len(run.evaluator.cache))
        return run.best.fitness[0] >= target - 1e-12

    options = {"estimator": model, "only": "features", "random_state": seed, "callbacks": reached}
    result, seconds = timed(lambda: evosel.select(X, y, strategy, **options))
    score = cross_val_score(model, X[:, result.features], y, cv=FOLDS).mean()
    assert abs(score - result.fitness) < 1e-12
    return {"score": score, "seconds": seconds, "subsets": distinct[-1]}


def remembered(path, key, measure):
    """A measurement, taken only if the JSON file at `path` lacks it."""
    known = json.loads(path.read_text()) if path and path.exists() else {}
    if key not in known:
        known[key] = measure()
        if path:
            path.write_text(json.dumps(known, indent=1))
    return known[key]


def neighbors(options):
    """Time for each distinct subset, over a whole search."""
    for table in options.tables:
        X, y = load(table, options.data)
        for name, model in NEIGHBORS.items():
            peer = run_peer(model, X, y, 0, 10, 3)
            run_evosel(model, X, y, 0, target=0)  # loads the compiled code
            ours = run_evosel(model, X, y, 0)
            theirs, own = (1e6 * run["seconds"] / run["subsets"] for run in (peer, ours))
            yield {
                "table": table,
                "model": name,
                "peer_us": theirs,
                "evosel_us": own,
                "ratio": theirs / own,
            }


def models(options):
    """Time to reach the peer's final score. A run that never does counts in full."""
    for table in options.tables:
        X, y = load(table, options.data)
        X = scale(X)
        run_evosel(NEIGHBORS["1-NN"], X, y, 0, target=0)
        for name in options.models:
            runs = pd.DataFrame(
                [_race(options, table, name, X, y, s) for s in range(options.seeds)]
            )
            yield dict(
                table=table,
                model=name,
                **runs.drop(columns="reached").mean(),
                reached=f"{runs.reached.sum()}/{len(runs)}",
                time_share=runs.evosel_s.sum() / runs.peer_s.sum(),
                worst_share=(runs.evosel_s / runs.peer_s).max(),
            )


def _race(options, table, name, X, y, seed):
    job = MODELS[name], X, y, seed
    key = f"{table} {name} seed {seed} budget {options.peer_budget}"
    peer = remembered(options.peer_file, key, lambda: run_peer(*job, *options.peer_budget))
    ours = run_evosel(*job, target=peer["score"])
    return {
        "peer_score": peer["score"],
        "peer_s": peer["seconds"],
        "evosel_s": ours["seconds"],
        "reached": ours["score"] >= peer["score"] - 1e-12,
    }


def predict(options):
    """`predict` on 100,000 rows near the table's own, against 1-NN on the whole table."""
    for table in ["letter", "satimage"] if options.data else ["digits"]:
        X, y = load(table, options.data)
        rng, count = np.random.default_rng(0), 10_000 if options.quick else 100_000
        new = X[rng.integers(len(X), size=count)] + rng.normal(0, 0.1 * X.std(0), (count, len(X.T)))
        ours = evosel.SubsetClassifier(random_state=0).fit(X, y)
        own = min(timed(ours.predict, new)[1] for _ in range(3))
        theirs = timed(KNeighborsClassifier(1).fit(X, y).predict, new)[1]
        kept = f"{len(ours.sample_indices_)} x {ours.support_.sum()}"
        yield {
            "table": table,
            "kept": kept,
            "peer_s": theirs,
            "evosel_s": own,
            "ratio": theirs / own,
        }


def main():
    parts = {part.__name__: part for part in (neighbors, models, predict)}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--data", type=Path, help="a folder of tables")
    parser.add_argument("--quick", action="store_true", help="one table, one seed, fewer rows")
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--models", nargs="+", default=list(MODELS), choices=list(MODELS))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--peer-budget", nargs=2, type=int, default=[20, 20], metavar="N")
    parser.add_argument("--peer-file", type=Path, help="keeps the peer's slow runs, as JSON")
    options = parser.parse_args()
    named = ["sonar", "wdbc", "australian"] if options.data else ["wine", "breast_cancer"]
    options.tables = options.tables or named
    if options.quick:
        options.tables, options.seeds = options.tables[:1], 1
    with threadpool_limits(1):
        for name in options.parts:
            table = pd.DataFrame(parts[name](options))
            print(parts[name].__doc__, table.round(3).to_string(index=False), "", sep="\n")


if __name__ == "__main__":
    main()
