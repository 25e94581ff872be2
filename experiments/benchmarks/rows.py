"""Rows for the user's own model, beside random samples, medoids, imbalanced-learn and cleanlab.

    python -m experiments.benchmarks.rows [--data FOLDER] [--quick] [PART ...]

FOLDER is that of the benchmark of columns. Without it, the tables are two of scikit-learn's. The
output folder keeps each measurement, so delete its evosel.jsonl to measure evosel again.
"""

import argparse
import time
import warnings
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from imblearn.under_sampling import CondensedNearestNeighbour, EditedNearestNeighbours
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import average_precision_score, balanced_accuracy_score, get_scorer
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from threadpoolctl import threadpool_limits

import evosel
from experiments.benchmarks.column_protocol import Split, splits, table_names
from experiments.benchmarks.row_protocol import (
    TRAINING_ROWS,
    Records,
    medoids,
    model_for,
    random_score,
    sampled,
    selected,
    timed,
    trained,
    with_shuffled_targets,
    with_standard_target,
    with_wrong_labels,
)
from experiments.reporting import read_options, run_parts, show

PARTS = ("twentieth", "other_models", "uncapped", "rare", "regression", "suspects", "tall", "speed")
FEWEST_TRAINING_ROWS = 2100  # what a table of 3,000 rows gives
TALL_ROWS, TALL_TEST_ROWS = 50_000, 6000
# Arguments of `make_classification`. More clusters make a boundary that takes more rows to learn.
TALL_TABLES = {
    "2 classes, 4 clusters": {"n_classes": 2, "n_clusters_per_class": 2, "flip_y": 0.05},
    "4 classes, 12 clusters": {"n_classes": 4, "n_clusters_per_class": 3, "flip_y": 0.01},
}
PEERS = {
    "all rows": lambda split: np.arange(len(split.y)),
    "k-means medoids, 5%": lambda split: medoids(split, 0.05),
    "condensed neighbours": lambda split: sampled(split, CondensedNearestNeighbour(random_state=0)),
    "edited neighbours": lambda split: sampled(
        split, EditedNearestNeighbours(sampling_strategy="all", kind_sel="mode")
    ),
}
RANDOM_SHARES = {"random 5%": 0.05, "random 20%": 0.2}
# The share of the rows that `max_instances` allows.
CAPS = {"evosel, 5%": 0.05, "evosel, no cap": None}

Figures = dict[str, float]


class Benchmark:
    """A method for each part. Each prints its means, and saves a line for every table."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self._ours = Records(options.output / "evosel.jsonl")
        self._peers = Records(options.output / "peers.jsonl")

    def twentieth(self) -> None:
        """Test accuracy with 5% of the rows. The neighbour rules choose their own sizes."""
        self._compare_twentieths("twentieth", ["svm", "boosting"])

    def other_models(self) -> None:
        """The same for a neural network and for logistic regression."""
        self._compare_twentieths("other_models", ["network", "linear"])

    def uncapped(self) -> None:
        """Test accuracy with no cap, with clean training labels and with wrong ones."""
        lines, methods = [], ["all rows", "evosel, no cap", "edited neighbours"]
        for clean in self._classifications():
            for labels, split in ("clean", clean), ("20% wrong", with_wrong_labels(clean, 0.2)):
                for kind, method in product(["svm", "boosting"], methods):
                    lines.append({"labels": labels} | self._line(split, kind, method))
        self._report("uncapped", lines, ["labels", "model", "method"])

    def rare(self) -> None:
        """Two classes, one of them rare: points of AUC and balanced accuracy over all cells."""
        lines = []
        for split in self._splits("rare/"):
            if split.n_classes != 2 or split.number > 0:
                continue
            jobs = {
                "rows": {},
                "rows and columns": {"only": None},
                "5% of the rows": {"max_instances": len(split.y) // 20},
            }
            for kind, job in product(["svm", "boosting", "linear"], jobs):
                key = "rare", split.table, kind, job
                figures = self._ours.get(key, _gains_on_a_rare_class, split, kind, jobs[job])
                lines.append({"table": split.table, "job": job, "model": kind} | figures)
        self._report("rare", lines, ["job", "model"])

    def regression(self) -> None:
        """Test R², with clean training targets and with a tenth of them shuffled."""
        lines = []
        for clean in filter(self._is_large, self._splits("regression/", regression=True)):
            clean = with_standard_target(clean)
            cases = [
                ("clean", clean, ["all rows", *CAPS, *RANDOM_SHARES]),
                ("10% wrong", with_shuffled_targets(clean, 0.1), ["all rows", "evosel, no cap"]),
            ]
            for targets, split, methods in cases:
                for kind, method in product(["svm", "boosting"], methods):
                    lines.append({"targets": targets} | self._line(split, kind, method))
        self._report("regression", lines, ["targets", "model", "method"])

    def suspects(self) -> None:
        """Average precision in finding the 15% of the labels that were changed."""
        lines = []
        for split in self._classifications():
            for method in "evosel", "cleanlab, linear", "cleanlab, boosting", "chance":
                records = self._ours if method == "evosel" else self._peers
                figures = records.get(("suspects", split.table, method), _precision, split, method)
                lines.append({"table": split.table, "method": method} | figures)
        self._report("suspects", lines, ["method"])

    def tall(self) -> None:
        """An SVM on 50,000 rows. `seconds` is for selecting, and `fit seconds` for the last fit."""
        lines, n_rows = [], 600 if self.options.quick else TALL_ROWS
        for name, shape in TALL_TABLES.items():
            X, y = make_classification(
                n_rows + TALL_TEST_ROWS, 16, n_informative=10, random_state=2, **shape
            )
            split = Split(name, 0, X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:], y.max() + 1)
            lines += [self._line(split, "svm", m) for m in ["all rows", *CAPS, *RANDOM_SHARES]]
        self._report("tall", lines, ["table", "method"])

    def speed(self) -> None:
        """Seconds by the clock with one worker and with two, and under `max_seconds=1`."""
        lines, split = [], next(self._classifications())
        for kind, cap in product(["svm", "boosting"], [len(split.y) // 20, None]):
            selected(kind, split, max_instances=cap)  # pays for the imports
            alone, one = _by_the_clock(kind, split, max_instances=cap)
            shared, two = _by_the_clock(kind, split, max_instances=cap, n_jobs=2)
            limited = evosel.Strategy.preset("auto").replace(max_seconds=1)
            _, stopped = _by_the_clock(kind, split, max_instances=cap, strategy=limited)
            line = {"model": kind, "cap": str(cap), "one worker": one, "speed-up": one / two}
            is_same = (alone.instances == shared.instances).all()
            lines.append(line | {"same rows": is_same, "max_seconds=1": stopped})
        self._report("speed", lines, ["model", "cap"])

    def _compare_twentieths(self, part: str, kinds: list[str]) -> None:
        cases = product(self._classifications(), kinds, ["evosel, 5%", *RANDOM_SHARES, *PEERS])
        self._report(part, [self._line(*case) for case in cases], ["model", "method"])

    def _line(self, split: Split, kind: str, method: str) -> dict[str, Any]:
        records = self._ours if method in CAPS else self._peers
        figures = records.get((split.table, kind, method), self._measure, split, kind, method)
        return {"table": split.table, "model": kind, "method": method} | figures

    def _measure(self, split: Split, kind: str, method: str) -> Figures:
        """Select by that method, train the model, and score it on the test rows."""
        if share := RANDOM_SHARES.get(method):
            return {"score": random_score(kind, split, share), "rows %": 100 * share}
        if method in PEERS:  # their rows are the same for every model
            rows, seconds = self._peers.get((split.table, method), timed, PEERS[method], split)
        else:
            cap = CAPS[method] and int(CAPS[method] * len(split.y))
            result, seconds = timed(selected, kind, split, max_instances=cap)
            rows = np.flatnonzero(result.instances)
        model, fit_seconds = timed(trained, kind, split, rows)
        return {
            "score": 100 * model.score(split.X_test, split.y_test),
            "rows %": 100 * len(rows) / len(split.y),
            "seconds": seconds,
            "fit seconds": fit_seconds,
        }

    def _splits(self, folder: str = "", regression: bool = False) -> Iterator[Split]:
        data = self.options.data
        for name in table_names(data):
            if data is None or (name.startswith(folder) and not name.startswith("wide/")):
                for split in splits(name, data, 200 if self.options.quick else TRAINING_ROWS):
                    if (split.n_classes == 0) == regression:
                        yield split

    def _is_large(self, split: Split) -> bool:
        """Whether the table has 3,000 rows or more. Of a built-in one, the first split will do."""
        return len(split.y) >= FEWEST_TRAINING_ROWS if self.options.data else split.number == 0

    def _classifications(self) -> Iterator[Split]:
        return filter(self._is_large, self._splits())

    def _report(self, part: str, lines: list[dict[str, Any]], keys: list[str]) -> None:
        table = pd.DataFrame(lines)
        table.to_csv(self.options.output / f"{part}-by-table.csv", index=False)
        means = table.groupby(keys, sort=False).mean(numeric_only=True).round(2).reset_index()
        title = getattr(self, part).__doc__
        show(title, means.to_dict("records"), self.options.output / f"{part}.csv")


def _gains_on_a_rare_class(split: Split, kind: str, options: dict[str, Any]) -> Figures:
    def scores(model: Any, X: np.ndarray) -> np.ndarray:
        auc = get_scorer("roc_auc")(model, X, split.y_test)
        return 100 * np.array([auc, balanced_accuracy_score(split.y_test, model.predict(X))])

    result = selected(kind, split, **options)
    model = model_for(kind, split).fit(*result.apply(split.X, split.y))
    whole = scores(trained(kind, split), split.X_test)
    auc, balanced = scores(model, split.X_test[:, result.features]) - whole
    cells = 100 * result.features.mean() * result.instances.mean()
    return {"cells %": cells, "AUC": auc, "balanced accuracy": balanced}


def _precision(clean: Split, method: str) -> Figures:
    split = with_wrong_labels(clean, 0.15)
    suspicions, seconds = timed(_suspicions, split, method)
    precision = average_precision_score(split.y != clean.y, suspicions)
    return {"average precision %": 100 * precision, "seconds": seconds}


def _suspicions(split: Split, method: str) -> np.ndarray:
    if method == "evosel":
        return evosel.suspect_rows(split.X, split.y).sort_values("row")["score"].to_numpy()
    if method == "chance":
        return np.zeros(len(split.y))
    from cleanlab.rank import get_label_quality_scores

    model = model_for(method.removeprefix("cleanlab, "), split)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    chances = cross_val_predict(model, split.X, split.y, cv=folds, method="predict_proba")
    return -get_label_quality_scores(split.y, chances)


def _by_the_clock(kind: str, split: Split, **options: Any) -> tuple[evosel.Result, float]:
    began = time.perf_counter()
    return selected(kind, split, **options), time.perf_counter() - began


def main() -> None:
    options = read_options(__doc__, "rows", PARTS)
    with warnings.catch_warnings(), threadpool_limits(1):
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.simplefilter("ignore", evosel.LeakWarning)
        run_parts(Benchmark(options), options)


if __name__ == "__main__":
    main()
