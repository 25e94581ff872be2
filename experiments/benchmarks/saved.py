"""Times a saved subset's `predict`, beside scikit-learn's 1-NN on the same kept rows.

python -m experiments.benchmarks.saved
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.neighbors import KNeighborsClassifier

import evosel

NEW_ROWS = 1_000_000
KEPT_SHAPES = ((200, 7), (2_000, 30))


def table(n_rows: int, n_columns: int, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    X = pd.DataFrame(np.random.default_rng(seed).normal(size=(n_rows, n_columns))).add_prefix("x")
    return X, np.where(X["x0"] + X["x1"] > 0, "yes", "no")


def compare(n_rows: int, n_columns: int, path: Path) -> str:
    X, y = table(n_rows, n_columns, seed=0)
    new = table(NEW_ROWS, n_columns, seed=1)[0]
    evosel.SubsetModel(X, y, scaling="robust").save(path)
    model = evosel.SubsetModel.load(path)
    model.predict(new[:5_000])  # loads the compiled code

    began = time.perf_counter()
    ours = model.predict(new)
    our_seconds = time.perf_counter() - began

    scaled = model.classifier.space.transform(new)  # the peer is not charged for scaling
    began = time.perf_counter()
    theirs = KNeighborsClassifier(1).fit(model.classifier.values, y).predict(scaled)
    their_seconds = time.perf_counter() - began
    return (
        f"{n_rows:,} x {n_columns} kept, a file of {path.stat().st_size / 1e3:,.0f} kB: "
        f"{our_seconds:.2f} s against {their_seconds:.2f} s, {their_seconds / our_seconds:.1f}x; "
        f"{np.sum(ours != theirs)} answers differ"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for shape in KEPT_SHAPES:
            print(compare(*shape, Path(folder, "subset.json")), flush=True)
