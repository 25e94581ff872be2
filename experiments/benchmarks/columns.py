"""Compare the columns that evosel selects for a model with its peers', on held-out rows.

    python -m experiments.benchmarks.columns [--data FOLDER] [--quick] [PART ...]

FOLDER holds the folders regression, mixed, wide, rare and suite, as docs/benchmarks.md describes.
Without it, the tables are two of scikit-learn's.
"""

import argparse
import dataclasses
import itertools
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, StratifiedKFold
from threadpoolctl import threadpool_limits

import evosel
from experiments.benchmarks import column_peers as peers
from experiments.benchmarks.column_protocol import splits, table_names
from experiments.benchmarks.column_records import Records
from experiments.reporting import show

KINDS, CAPS = ("linear", "boosting"), (5, 10)


def by_evosel(split, kind, k, names_the_score=True):
    result = evosel.select(
        split.X,
        split.y,
        estimator=split.model(kind),
        only="columns",
        scoring=split.scoring if names_the_score else None,
        max_features=k,
        random_state=split.number,
    )
    return np.flatnonzero(result.features)


def capped(options):
    """Held-out score at 5 and at 10 columns, in points of 100."""
    for kind, k in itertools.product(options.models, CAPS):
        runs = _compare(options, kind, k, peers.CAPPED)
        if runs.empty:
            continue
        scores = runs["score"]
        best = scores.drop(columns="evosel").mean().idxmax()
        lead = scores["evosel"] - scores[best]
        yield {
            "Model": kind,
            "Columns": k,
            "Tables": len(runs),
            **scores.mean().map("{:.1f}".format),
            "Lead over the best peer": f"{lead.mean():+.2f} ± {lead.sem():.2f}",
        }


def uncapped(options):
    """With no cap, against RFECV: the score's difference, and geometric means of the ratios."""
    for kind in options.models:
        runs = _compare(options, kind, None, peers.UNCAPPED)
        for name in runs["score"]:
            lead = runs["score"][name] - runs["score"]["RFECV"]
            kept, time = (
                np.exp(np.log(runs[measure][name] / runs[measure]["RFECV"]).mean())
                for measure in ("kept", "seconds")
            )
            yield {
                "Model": kind,
                "Method": name,
                "Tables": len(runs),
                "Score": f"{lead.mean():+.2f} ± {lead.sem():.2f}",
                "Columns": f"{kept:.2f}x",
                "Time": f"{time:.3f}x",
            }


def stability(options):
    """The share of ten columns for a linear model that two of five folds have in common."""
    methods = {"evosel": by_evosel, "Lasso path": peers.lasso, "SelectKBest": peers.k_best}
    shares = {}
    for split in _splits(options, folder="wide"):
        if split.number > 0:
            continue
        X, y = np.vstack([split.X, split.X_test]), np.append(split.y, split.y_test)
        folds = (StratifiedKFold if split.n_classes else KFold)(5, shuffle=True, random_state=0)
        parts = [dataclasses.replace(split, X=X[rows], y=y[rows]) for rows, _ in folds.split(X, y)]
        shares[split.table] = {
            name: _overlap([set(method(part, "linear", 10)) for part in parts])
            for name, method in methods.items()
        }
    yield from _with_mean(pd.DataFrame(shares).T, "{:.0%}")


def rare(options):
    """With a rare class and no `scoring` given: the held-out score less that of all the columns."""
    changes = [
        {"table": split.table, "kind": kind, "change": _change_by_default(split, kind)}
        for split in _splits(options, folder="rare")
        for kind in options.models
    ]
    yield from _with_mean(pd.DataFrame(changes).pivot_table("change", "table", "kind"), "{:+.1f}")


def _compare(options, kind, k, rivals):
    """Each table's mean score, columns kept and seconds, for evosel and for each rival."""
    records, rows = Records(options.peer_file), []
    rivals = {name: method for name, method in rivals.items() if name not in options.without}
    for split in _splits(options):
        if k is not None and k >= split.X.shape[1]:
            continue
        if not rows:
            by_evosel(split, kind, k)  # loads the compiled code
        found = {"evosel": Records().run(split, kind, k, "evosel", by_evosel)}
        for name, method in rivals.items():
            found[name] = _peer_record(records, split, kind, k, name, method)
        rows += [
            {"table": split.table, "method": name, "kept": len(record["columns"])}
            | {"score": record["score"], "seconds": record["seconds"]}
            for name, record in found.items()
        ]
    if not rows:
        return pd.DataFrame()
    runs = pd.DataFrame(rows).pivot_table(index="table", columns="method", sort=False)
    runs.to_csv(options.output / f"{kind}-{k or 'uncapped'}.csv")
    return runs


def _peer_record(records, split, kind, k, name, method):
    if known := records.get(split, kind, k, name):
        return known
    if name in peers.MODEL_FREE and (same := records.get(split, "linear", k, name)):
        return records.store(split, kind, k, name, same["columns"], same["seconds"])
    return records.run(split, kind, k, name, method)


def _splits(options, folder=""):
    for name in options.tables:
        if options.data is None or name.startswith(folder):
            for split in itertools.islice(splits(name, options.data), options.splits):
                if split.work <= options.most_work:
                    yield split


def _overlap(chosen):
    pairs = itertools.combinations(chosen, 2)
    return np.mean([2 * len(one & other) / (len(one) + len(other)) for one, other in pairs])


def _change_by_default(split, kind):
    columns = by_evosel(split, kind, None, names_the_score=False)
    return split.score(kind, columns) - split.score(kind, peers.all_columns(split, kind))


def _with_mean(table, form):
    table.loc["mean"] = table.mean()
    return table.map(form.format).reset_index(names="Table").to_dict("records")


def main():
    parts = {part.__name__: part for part in (capped, uncapped, stability, rare)}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--data", type=Path, help="the folder of tables")
    parser.add_argument("--output", type=Path, default=Path("results", "columns"))
    parser.add_argument("--quick", action="store_true", help="one table, one split, one model")
    parser.add_argument("--tables", nargs="+", metavar="FOLDER/NAME")
    parser.add_argument("--models", nargs="+", default=list(KINDS), choices=KINDS)
    parser.add_argument("--splits", type=int, help="the most splits of a table")
    parser.add_argument("--most-work", type=float, default=np.inf, help="skips slower tables")
    parser.add_argument("--without", nargs="+", default=[], choices=["Boruta"], help="it is slow")
    parser.add_argument("--peer-file", type=Path, help="keeps the peers' runs, as JSON lines")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"unknown part {min(unknown)!r}; choose from {', '.join(parts)}")
    options.tables = options.tables or table_names(options.data)
    if options.quick:
        options.tables, options.models, options.splits = options.tables[:1], options.models[:1], 1
    options.output.mkdir(parents=True, exist_ok=True)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for name in options.parts:
            show(parts[name].__doc__, list(parts[name](options)), options.output / f"{name}.csv")


if __name__ == "__main__":
    main()
