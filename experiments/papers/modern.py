"""Test Ishibuchi et al.'s claim on a modern network: that selected rows train it faster."""

import argparse
import time
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import evosel
from experiments.papers.data import labelled, read_sets
from experiments.reporting import read_options, run_parts, show, with_spread

NETWORK = make_pipeline(
    SimpleImputer(strategy="median"),
    StandardScaler(),
    MLPClassifier((64,), learning_rate_init=0.01, max_iter=100, random_state=0),
)
TRIALS, TRIALS_IF_LARGE, LARGE_ROWS = 10, 3, 1000


class Comparison:
    """The paper's four real sets and two larger ones, each with two thirds for training."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.papers, self.auto = (evosel.Strategy.preset(name) for name in ("ishibuchi", "auto"))
        self.sets = {"iris": evosel.load_dataset("iris")}
        if options.quick:
            self.papers = self.papers.replace(generations=50)
            self.auto = self.auto.replace(max_evaluations=3)
            return
        files = {"appendicitis": "appendicitis.csv", "cancer": "breast_cancer.csv"}
        self.sets["wine"] = evosel.load_dataset("wine")
        self.sets |= {name: labelled(f) for name, f in read_sets(options.data, files).items()}
        self.sets["digits"] = evosel.load_dataset("digits")
        self.sets["waveform"] = evosel.load_dataset("waveform", n_rows=3000)

    def network(self) -> None:
        """Test accuracy, and processor time for selecting and for training."""
        rows = []
        for name, (X, y) in self.sets.items():
            n_trials = TRIALS if len(y) < LARGE_ROWS else TRIALS_IF_LARGE
            seeds = range(1 if self.options.quick else n_trials)
            trials = pd.DataFrame(line for seed in seeds for line in self._trial(X, y, seed))
            rows += [
                {
                    "set": name,
                    "trained on": method,
                    "rows": f"{own['rows'].mean():.0f}",
                    "columns": f"{own['columns'].mean():.0f}",
                    "accuracy": with_spread(own["accuracy"], 100),
                    "training (ms)": f"{1000 * own['training'].mean():.0f}",
                    "selecting (s)": f"{own['selecting'].mean():.1f}",
                }
                for method, own in trials.groupby("method", sort=False)
            ]
        show("A modern network on all rows and on fewer", rows, self.options.output / "network.csv")

    def _trial(self, X: Any, y: Any, seed: int) -> Iterator[dict[str, Any]]:
        """A line for each method. Those that follow `ishibuchi` keep as many rows as it did."""
        X, X_test, y, y_test = train_test_split(
            np.asarray(X), np.asarray(y), test_size=1 / 3, stratify=y, random_state=seed
        )

        def line(method: str, rows: Any, columns: Any, selecting: float) -> dict[str, Any]:
            table = X[rows][:, columns]
            _, training = _timed(NETWORK.fit, table, y[rows])
            accuracy = NETWORK.score(X_test[:, columns], y_test)
            sizes = dict(zip(("rows", "columns"), table.shape, strict=True))
            times = {"training": training, "selecting": selecting}
            return {"method": method, "accuracy": accuracy} | sizes | times

        everything = slice(None)
        yield line("all rows", everything, everything, 0)
        papers, seconds = _timed(evosel.select, X, y, self.papers, random_state=seed)
        yield line("ishibuchi", papers.instances, papers.features, seconds)

        size = max(int(papers.instances.sum()), len(set(y)))
        job = {"estimator": NETWORK, "only": "rows", "max_instances": size, "random_state": seed}
        ours, seconds = _timed(evosel.select, X, y, self.auto, **job)
        yield line("auto, for the network", ours.instances, everything, seconds)
        sample = train_test_split(range(len(y)), train_size=size, stratify=y, random_state=seed)[0]
        yield line("random", sample, everything, 0)


def _timed(work: Any, *arguments: Any, **options: Any) -> tuple[Any, float]:
    began = time.process_time()
    return work(*arguments, **options), time.process_time() - began


def main() -> None:
    options = read_options(__doc__, "modern", ("network",))
    with warnings.catch_warnings(), threadpool_limits(1):
        warnings.simplefilter("ignore", ConvergenceWarning)
        run_parts(Comparison(options), options)


if __name__ == "__main__":
    main()
