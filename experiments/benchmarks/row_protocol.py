"""The models, peers and stored records with which selectors of rows are compared."""

import json
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVC, SVR

import evosel
from experiments.benchmarks.column_protocol import Split

TRAINING_ROWS = 4000


class Records:
    """Measurements that need not be made again. The file has a JSON line for each."""

    def __init__(self, path: Path) -> None:
        self._path = path
        lines = path.read_text().splitlines() if path.exists() else []
        self._known = {tuple(key): value for key, value in map(json.loads, lines)}

    def get(self, key: tuple[str, ...], measure: Callable[..., Any], *arguments: Any) -> Any:
        """The stored value, or else `measure(*arguments)`, which is then stored."""
        if key not in self._known:
            self._known[key] = measure(*arguments)
            with self._path.open("a") as file:
                file.write(json.dumps([key, self._known[key]], default=np.ndarray.tolist) + "\n")
        return self._known[key]


def model_for(kind: str, split: Split) -> Any:
    """An unfitted "svm", "boosting", "network" or "linear" model."""
    if kind == "svm":
        return make_pipeline(StandardScaler(), SVC(C=10) if split.n_classes else SVR(C=10))
    if kind == "network":
        network = MLPClassifier((64,), learning_rate_init=0.01, max_iter=100, random_state=0)
        return make_pipeline(StandardScaler(), network)
    return split.model(kind)


def trained(kind: str, split: Split, rows: Any = slice(None)) -> Any:
    return model_for(kind, split).fit(split.X[rows], split.y[rows])


def held_out_score(kind: str, split: Split, rows: Any = slice(None)) -> float:
    """The test accuracy or R², in points, of the model trained on these rows."""
    return 100 * float(trained(kind, split, rows).score(split.X_test, split.y_test))


def selected(kind: str, split: Split, **options: Any) -> evosel.Result:
    job = {"estimator": model_for(kind, split), "only": "rows", "random_state": 0} | options
    return evosel.select(split.X, split.y, **job)


def random_score(kind: str, split: Split, share: float) -> float:
    """The mean test score of three stratified random samples."""
    rows = pd.Series(np.arange(len(split.y)))
    classes = rows.groupby(split.y if split.n_classes else np.zeros(len(rows)))
    samples = [classes.sample(frac=share, random_state=seed).to_numpy() for seed in range(3)]
    return float(np.mean([held_out_score(kind, split, sample) for sample in samples]))


def medoids(split: Split, share: float) -> np.ndarray:
    """For each class, the rows nearest the centres that k-means finds."""
    points, chosen = scale(split.X), []
    for label in np.unique(split.y):
        rows = np.flatnonzero(split.y == label)
        clusters = KMeans(max(round(share * len(rows)), 1), n_init=1, random_state=0)
        chosen.append(rows[clusters.fit_transform(points[rows]).argmin(axis=0)])
    return np.unique(np.concatenate(chosen))


def sampled(split: Split, sampler: Any) -> np.ndarray:
    """The rows that one of imbalanced-learn's samplers keeps."""
    sampler.fit_resample(scale(split.X), split.y)
    return sampler.sample_indices_


def with_wrong_labels(split: Split, share: float) -> Split:
    """The split with that share of its training labels changed to another class at random."""
    rng = np.random.default_rng(0)
    shifts = rng.integers(1, split.n_classes, len(split.y)) * (rng.random(len(split.y)) < share)
    y = (split.y + shifts) % split.n_classes
    return replace(split, table=f"{split.table}, {share:.0%} wrong", y=y)


def with_shuffled_targets(split: Split, share: float) -> Split:
    """The regression in which that share of the training rows have another row's target."""
    count = int(share * len(split.y))
    y = np.concatenate([np.roll(split.y[:count], 1), split.y[count:]])
    return replace(split, table=f"{split.table}, {share:.0%} wrong", y=y)


def with_standard_target(split: Split) -> Split:
    """The regression with its target scaled, as an SVM needs."""
    middle, spread = split.y.mean(), split.y.std()
    return replace(split, y=(split.y - middle) / spread, y_test=(split.y_test - middle) / spread)


def timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    """The answer, and the processor time that it took."""
    began = time.process_time()
    return work(*arguments, **options), time.process_time() - began
