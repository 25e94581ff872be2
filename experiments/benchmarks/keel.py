"""The `chc` and `ssma` presets beside recorded KEEL runs of the same algorithms.

    python -m experiments.benchmarks.keel --data FOLDER

FOLDER holds keel-results.csv and, under suite/, the tables that it names.
"""

import argparse
import time
from pathlib import Path

import pandas as pd
from sklearn.model_selection import StratifiedKFold

import evosel
from experiments.papers.data import labelled


def measure(strategy, table, seed):
    X, y = labelled(table)
    folds = []
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(X, y):
        began = time.process_time()
        model = evosel.SubsetClassifier(strategy=strategy, random_state=seed).fit(
            X[train], y[train]
        )
        seconds = time.process_time() - began
        folds.append((model.score(X[test], y[test]), model.result_.instances.mean(), seconds))
    return pd.DataFrame(folds, columns=["accuracy", "rows", "seconds"]).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    keel = pd.read_csv(options.data / "keel-results.csv").query("folds == 5")
    keel = keel.rename(columns={"rows_kept_fraction": "rows", "cpu_seconds_per_fit": "seconds"})
    for method, theirs in keel.groupby("method"):
        strategy = method.lower()
        evosel.select(*evosel.load_dataset("wine"), strategy)  # compiles
        theirs = theirs.set_index("dataset")[["accuracy", "rows", "seconds"]].astype(float)
        ours = theirs.copy()
        for name in theirs.index:
            table = pd.read_csv(next((options.data / "suite").glob(f"{name}.csv*")))
            ours.loc[name] = (
                sum(measure(strategy, table, s) for s in range(options.seeds)) / options.seeds
            )
        both = pd.concat({strategy: ours, "KEEL": theirs}, axis=1)
        both.loc["mean"] = both.mean()
        ratio = ours.mean() / theirs.mean()
        print(both.round(3), end="\n")
        print(
            f"{100 * (ours.accuracy.mean() - theirs.accuracy.mean()):+.1f} points, "
            f"{ratio.rows:.2f}x the rows, {1 / ratio.seconds:.1f}x as fast\n"
        )


if __name__ == "__main__":
    main()
