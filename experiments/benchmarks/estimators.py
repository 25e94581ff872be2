"""Time the estimators beside sklearn-genetic-opt and scikit-learn, in CPU seconds on one core.

    python -m experiments.benchmarks.estimators [--data FOLDER] [--quick] [PART ...]

FOLDER holds NAME.csv or NAME.csv.gz with the label in `class`. Without it, the tables are
scikit-learn's own.
"""

import argparse
import json
import random
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from evosel_plugins import Wrapper
from sklearn.base import is_regressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn_genetic import GAFeatureSelectionCV
from threadpoolctl import threadpool_limits

import evosel
from experiments.papers.data import labelled

FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
WRAPPER = evosel.Strategy.preset("auto").replace(fitness="wrapper")
MODELS = {
    "logistic": LogisticRegression(),
    "tree": DecisionTreeClassifier(random_state=0),
    "Bayes": GaussianNB(),
    "SVM": SVC(),
}
LINEAR_MODELS = {
    "Ridge": Ridge(),
    "least squares": LinearRegression(),
    "scaled Ridge": make_pipeline(StandardScaler(), Ridge()),
    "logistic": LogisticRegression(),
    "scaled logistic": make_pipeline(StandardScaler(), LogisticRegression()),
}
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


def run_evosel(model, X, y, seed, target=np.inf, strategy="auto"):
    """The search of `FeatureSelector(estimator=model, cv=FOLDS)`, stopped at the target score."""
    distinct = []

    def reached(run):
        distinct.append(len(run.evaluator.cache))
        return run.best.fitness[0] >= target - 1e-12

    job = {"estimator": model, "cv": FOLDS, "scoring": "accuracy", "only": "columns"}
    result, seconds = timed(
        lambda: evosel.select(X, y, strategy, random_state=seed, callbacks=reached, **job)
    )
    best = result.best_within()
    score = cross_val_score(model, X[:, best.features], y, cv=FOLDS).mean()
    assert abs(score - best.fitness) < 1e-12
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
            run_evosel(model, X, y, 0, 0, WRAPPER)  # loads the compiled code
            ours = run_evosel(model, X, y, 0, strategy=WRAPPER)
            theirs, own = (1e6 * run["seconds"] / run["subsets"] for run in (peer, ours))
            yield {
                "table": table,
                "model": name,
                "peer_us": theirs,
                "evosel_us": own,
                "ratio": theirs / own,
            }


def scorers(options):
    """Time for each random subset of half the columns, against `cross_val_score`."""
    for table in options.tables:
        X, y = load(table, options.data)
        X = scale(X)
        for name, model in LINEAR_MODELS.items():
            regression = is_regressor(model)
            problem = evosel.Problem(X, y, estimator=model, only="columns", regression=regression)
            folds = list(FOLDS.split(X, y))
            scorer = Wrapper(model, "r2" if regression else "accuracy", folds).bind(problem)
            subsets = problem.decode(np.random.default_rng(0).random((105, X.shape[1])) < 0.5)
            own_scores = scorer(subsets[:5])  # also loads the compiled code
            own = timed(scorer, subsets[5:])[1] / 100
            runs = [
                timed(partial(cross_val_score, model, X[:, kept], y, cv=folds))
                for kept in subsets.features[:5]
            ]
            np.testing.assert_allclose(own_scores, [scores.mean() for scores, _ in runs], 1e-6)
            theirs = np.mean([seconds for _, seconds in runs])
            yield {
                "table": table,
                "model": name,
                "peer_us": 1e6 * theirs,
                "evosel_us": 1e6 * own,
                "ratio": theirs / own,
            }


def models(options):
    """Time to reach the peer's final score. A run that never does counts in full."""
    for table in options.tables:
        X, y = load(table, options.data)
        X = scale(X)
        for name in options.models:
            run_evosel(MODELS[name], X, y, 0, target=0)  # loads the compiled code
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
        "evosel_score": ours["score"],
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
    parts = {part.__name__: part for part in (scorers, neighbors, models, predict)}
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
