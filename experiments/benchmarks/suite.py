"""`auto` beside 1-NN on all the data and beside its peers, on a folder of tables.

    python -m experiments.benchmarks.suite --data FOLDER [PART ...] [--sets SET ...]

FOLDER has a folder for each set of tables (suite, mixed, wide and rare), which holds CSV files with
the label in `class`. Without it, scikit-learn's tables are used. Each table is split by
StratifiedKFold(5, shuffle=True): all five folds under 1,500 rows and in rare, else the first.
Every table and part is saved on its own, and the report covers all that the output folder holds.
"""

import argparse
import itertools
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from imblearn.under_sampling import CondensedNearestNeighbour, EditedNearestNeighbours
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, balanced_accuracy_score
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

import evosel
from evosel import plots
from experiments.reporting import show

AUTO = evosel.Strategy.preset("auto")
SETS = ("suite", "mixed", "wide", "rare")
PRICES = (0, 3)
# Past these sizes a peer would take minutes on a table, and is skipped.
MOST_ROWS = {"condensed": 2000, "ishibuchi": 8000, "logistic": 10_000, "forest": 10_000}
MOST_ISHIBUCHI_CELLS = 500_000


def encoder():
    text = make_column_selector(dtype_exclude="number")
    return make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), text),
        remainder=SimpleImputer(strategy="median", keep_empty_features=True),
    )


def model_for(X, *steps):
    """The steps, behind an encoder if the table has text or gaps."""
    plain = X.select_dtypes("number").notna().all().sum() == X.shape[1]
    return make_pipeline(*([] if plain else [encoder()]), *steps)


# A method takes the training table, and returns its `predict` and the shares of rows and columns.


def whole(*steps):
    return lambda X, y: (model_for(X, *steps).fit(X, y).predict, 1.0, 1.0)


def selected(strategy, seed, *steps):
    def method(X, y):
        estimator = model_for(X, *steps) if steps else None
        model = evosel.SubsetClassifier(estimator, strategy, random_state=seed).fit(X, y)
        return model.predict, model.result_.instances.mean(), model.support_.mean()

    return method


def resampled(sampler):
    def method(X, y):
        space = model_for(X, MinMaxScaler())
        points, labels = sampler.fit_resample(space.fit_transform(X), y)
        model = KNeighborsClassifier(1).fit(points, labels)
        return lambda X: model.predict(space.transform(X)), len(labels) / len(y), 1.0

    return method


def drawn(rows, columns, seed):
    """Random columns and rows in those shares, with a row of each class."""

    def method(X, y):
        rng = np.random.default_rng(seed)
        features = rng.permutation(X.shape[1]) < round(columns * X.shape[1])
        turns = pd.Series(rng.random(len(y)))
        turns[turns.groupby(y).idxmin()] = -1
        instances = turns.rank(method="first").to_numpy() <= round(rows * len(y))
        return evosel.SubsetModel(X, y, features, instances).predict, rows, columns

    return method


def methods_of(part, seed, trees):
    logistic = StandardScaler(), LogisticRegression(max_iter=1000)
    forest = RandomForestClassifier(trees, random_state=seed)
    return {
        "auto": {
            "1-NN": whole(MinMaxScaler(), KNeighborsClassifier(1)),
            "auto": selected(AUTO, seed),
            "majority class": lambda X, y: (DummyClassifier().fit(X, y).predict, 0.0, 0.0),
        },
        "condensed": {"condensed": resampled(CondensedNearestNeighbour(random_state=seed))},
        "edited": {"edited": resampled(EditedNearestNeighbours())},
        "ishibuchi": {"ishibuchi": selected("ishibuchi", seed)},
        "axes": {
            "auto, rows only": selected(AUTO.replace(encoding="instances"), seed),
            "auto, columns only": selected(AUTO.replace(encoding="features"), seed),
        },
        "prices": {
            f"auto, size_price {price}": selected(AUTO.replace(fitness__size_price=price), seed)
            for price in PRICES
        },
        "balanced": {"auto, balanced": selected(AUTO.replace(fitness__balanced=True), seed)},
        "logistic": {
            "logistic": whole(*logistic),
            "auto, logistic": selected(AUTO, seed, *logistic),
        },
        "forest": {"forest": whole(forest), "auto, forest": selected(AUTO, seed, forest)},
    }[part]


PARTS = (
    "auto",
    "condensed",
    "edited",
    "ishibuchi",
    "axes",
    "prices",
    "balanced",
    "logistic",
    "forest",
)


def measure(method, X, y, train, test):
    began = time.process_time()
    predict, rows, columns = method(X.iloc[train], y[train])
    seconds, predicted = time.process_time() - began, predict(X.iloc[test])
    return {
        "accuracy": 100 * accuracy_score(y[test], predicted),
        "balanced": 100 * balanced_accuracy_score(y[test], predicted),
        "rows": rows,
        "columns": columns,
        "cells": 100 * rows * columns,
        "seconds": seconds,
    }


def run_part(part, X, y, has_rare_class, options):
    folds = list(StratifiedKFold(5, shuffle=True, random_state=options.seed).split(X, y))
    needs_all_folds = has_rare_class or len(y) < 1500
    for train, test in folds[: 5 if needs_all_folds and not options.quick else 1]:
        for name, method in methods_of(part, options.seed, options.trees).items():
            yield {"method": name, **(found := measure(method, X, y, train, test))}
            if name == "auto":
                chance = drawn(found["rows"], found["columns"], options.seed)
                yield {"method": "random subset", **measure(chance, X, y, train, test)}


def read_tables(folder, sets, names=None):
    """Yield each table's set, name, X and y. With no folder, they are scikit-learn's tables."""
    if folder is None:
        for name in names or ["wine", "iris", "breast_cancer", "digits"]:
            X, y = evosel.load_dataset(name)
            yield "suite", name, pd.DataFrame(X), np.asarray(y)
        return
    for its_set in sets:
        for path in sorted((folder / its_set).glob("*.csv*")):
            name = path.name.partition(".")[0]
            if names is None or name in names:
                table = pd.read_csv(path).copy()  # in one piece, or wide tables slow the peers down
                X = table.drop(columns=["class", "split"], errors="ignore")
                yield its_set, name, X, table["class"].to_numpy()


def report(output):
    runs = pd.concat(map(pd.read_csv, sorted(output.glob("runs/*.csv"))))
    grouped = runs.groupby(["method", "table"], sort=False)
    means = grouped.mean(numeric_only=True).assign(set=grouped["set"].first())
    for name, results in means.groupby("method"):
        model = name.removeprefix("auto, ")
        baseline = model if model in ("logistic", "forest") else "1-NN"
        for measured, gain in ("accuracy", "gain"), ("balanced", "balanced_gain"):
            whole_table = means[measured].get(baseline, pd.Series(dtype=float))
            means.loc[results.index, gain] = results[measured].sub(whole_table, level="table")
    means = means.dropna(subset="gain")
    if "auto" in means.index:
        show("auto, by table", list(by_table(means)), output / "tables.csv")
        plots.save(draw(means.query("set == 'suite'")), output / "accuracy-against-size.png")
    if len(means):
        show(
            "All methods, against the same classifier on all the data",
            list(by_method(means)),
            output / "methods.csv",
        )


def by_table(means):
    for table, auto in means.loc["auto"].sort_values("set", kind="stable").iterrows():
        row = {
            "set": auto["set"],
            "table": table,
            "size": f"{auto.n_rows:,.0f} x {auto.n_columns:,.0f}",
            "1-NN": f"{auto.accuracy - auto.gain:.1f}",
            "auto": f"{auto.gain:+.1f}",
            "1-NN, balanced": f"{auto.balanced - auto.balanced_gain:.1f}",
            "auto, balanced": f"{auto.balanced_gain:+.1f}",
            "cells %": f"{auto.cells:.2f}",
            "fit s": f"{auto.seconds:.1f}",
        }
        for peer in "random subset", "condensed", "edited", "ishibuchi":
            if (peer, table) in means.index:
                theirs = means.loc[peer, table]
                row[peer] = f"{theirs.gain:+.1f} ({theirs.cells:.1f}%)"
        yield row


def by_method(means):
    without_baselines = means.query("method not in ['1-NN', 'logistic', 'forest']")
    for (its_set, name), results in without_baselines.groupby(["set", "method"]):
        yield {
            "set": its_set,
            "method": name,
            "tables": len(results),
            "accuracy": f"{results.gain.mean():+.1f}",
            "balanced": f"{results.balanced_gain.mean():+.1f}",
            "worst accuracy": f"{results.gain.min():+.1f}",
            "worst balanced": f"{results.balanced_gain.min():+.1f}",
            "median cells %": f"{results.cells.median():.1f}",
            "median fit s": f"{results.seconds.median():.2f}",
            "longest fit s": f"{results.seconds.max():.1f}",
        }


def draw(means):
    ax = plots.new_axes(size=(8, 5))
    styles = {
        "random subset": ("0.6", "x"),
        "condensed": ("tab:orange", "v"),
        "edited": ("tab:green", "^"),
        "ishibuchi": ("tab:purple", "s"),
        "auto": ("tab:blue", "o"),
    }
    for name, (color, marker) in styles.items():
        if name in means.index:
            results = means.loc[name]
            size, alpha = (45, 1.0) if name == "auto" else (22, 0.65)
            ax.scatter(
                results.cells, results.gain, size, color, marker=marker, alpha=alpha, label=name
            )
    ax.axhline(0, color="0.2", linewidth=0.8, zorder=0)
    ax.set_xscale("log")
    ax.set_yscale("symlog", linthresh=10, linscale=2)
    ax.set_yticks([-60, -30, -10, -5, 0, 5, 10, 30])
    ax.xaxis.set_major_formatter("{x:g}%")
    ax.yaxis.set_major_formatter("{x:+g}")
    ax.set(xlabel="Cells kept", ylabel="Held-out accuracy less that of 1-NN on all data (points)")
    ax.figure.legend(loc="outside upper center", ncols=len(styles), frameon=False)
    return ax.figure


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", help=f"any of {', '.join(PARTS)}, or report; by default all"
    )
    parser.add_argument("--data", type=Path, help="the folder that holds the sets")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS, help="by default all")
    parser.add_argument("--tables", nargs="+", help="by default all")
    parser.add_argument("--seed", type=int, default=0, help="of the splits and of the searches")
    parser.add_argument("--trees", type=int, default=30, help="in the random forest")
    parser.add_argument("--output", type=Path, help="by default results/suite")
    parser.add_argument(
        "--quick", action="store_true", help="one fold of one table, to check that it runs"
    )
    options = parser.parse_args()
    if unknown := set(options.parts) - {*PARTS, "report"}:
        parser.error(f"unknown part {min(unknown)!r}; choose from {', '.join(PARTS)}, report")
    output = options.output or Path("results", "suite-quick" if options.quick else "suite")
    (output / "runs").mkdir(parents=True, exist_ok=True)
    warnings.filterwarnings("ignore", module="sklearn")  # about classes too small for five folds
    parts = [part for part in options.parts or PARTS if part != "report"]
    if parts:
        for strategy in "auto", "ishibuchi":  # compiles
            evosel.SubsetClassifier(strategy=strategy).fit(*evosel.load_dataset("iris"))
    warnings.simplefilter("ignore", evosel.LeakWarning)
    tables = read_tables(options.data, options.sets, options.tables) if parts else ()
    for its_set, name, X, y in itertools.islice(tables, 1 if options.quick else None):
        for part in parts:
            if len(y) >= MOST_ROWS.get(part, np.inf) or (
                part == "ishibuchi" and X.size > MOST_ISHIBUCHI_CELLS
            ):
                print(f"{name}: {part} skipped, as too slow", flush=True)
                continue
            with threadpool_limits(1):
                runs = pd.DataFrame(run_part(part, X, y, its_set == "rare", options))
            runs = runs.assign(set=its_set, table=name, n_rows=len(y), n_columns=X.shape[1])
            runs.to_csv(output / "runs" / f"{name}-{part}.csv", index=False)
            print(f"{name}: {part} took {runs.seconds.sum():.1f} s", flush=True)
    report(output)


if __name__ == "__main__":
    main()
