"""How `auto` grows with the table, and how quickly the command starts. Linux only.

python -m experiments.benchmarks.scale [--only growth|extremes|start]
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

TEST_ROWS = 5000


def make_table(rows, columns):
    """Three classes of four Gaussian clusters in ten columns; the other columns are noise."""
    rng = np.random.default_rng(5)
    clusters = rng.integers(12, size=rows)
    X = rng.standard_normal((rows, columns))
    for column, centres in enumerate(1.2 * rng.standard_normal((10, 12))):
        X[:, column] += centres[clusters]
    return X, clusters % 3


def megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


def fit(rows, columns):
    import evosel

    evosel.SubsetClassifier().fit(*make_table(300, 20))  # compiles
    imports = megabytes("VmRSS")
    X, y = make_table(rows + min(rows, TEST_ROWS), columns)
    began = time.perf_counter()
    model = evosel.SubsetClassifier(random_state=0).fit(X[:rows], y[:rows])
    seconds, peak, data = time.perf_counter() - began, megabytes("VmHWM"), X.nbytes / 1e6
    plain = np.mean(evosel.SubsetModel(X[:rows], y[:rows]).predict(X[rows:]) == y[rows:])
    return seconds, (
        f"| {rows:,} x {columns:,} | {seconds:.1f} s | {peak:.0f} MB "
        f"| {(peak - imports) / data:.1f}x "
        f"| {len(model.sample_indices_):,} x {model.support_.sum():,} "
        f"| {model.score(X[rows:], y[rows:]):.1%} | {plain:.1%} |"
    )


def fits(*shapes):
    print("| Table | Fit | Peak | Above imports, in tables | Kept | Accuracy | 1-NN on all |")
    print("|---" * 7 + "|")
    times = []
    for shape in shapes:
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            seconds, row = fresh.submit(fit, *shape).result()
        print(row, flush=True)
        times.append(seconds)
    return times


def command(*arguments, repeats=5, **environment):
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        subprocess.run(
            [sys.executable, *arguments],
            check=True,
            capture_output=True,
            env=os.environ | environment,
        )
        times.append(time.perf_counter() - began)
    return np.median(times)


def start_up():
    wine = "-m", "evosel", "select", "wine", "--no-estimate"
    with tempfile.TemporaryDirectory() as cache:
        times = {
            "`evosel select wine`, first time": command(*wine, repeats=1, NUMBA_CACHE_DIR=cache),
            "`evosel select wine`, warm": command(*wine, NUMBA_CACHE_DIR=cache),
            "`evosel --help`": command("-m", "evosel", "--help"),
        }
    imports = command("-c", "import pandas, sklearn.neighbors")
    print(f"| Command | Time | Against importing pandas and scikit-learn ({imports:.2f} s) |")
    print("|---" * 3 + "|")
    for name, seconds in times.items():
        print(f"| {name} | {seconds:.2f} s | {seconds / imports:.2f}x |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["growth", "extremes", "start"])
    only = parser.parse_args().only
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    if only in (None, "growth"):
        small, large = fits((20_000, 30), (200_000, 30))
        print(f"\nTen times the rows took {large / small:.1f}x the time.\n")
    if only in (None, "extremes"):
        fits((1_000_000, 20), (200, 50_000))
    if only in (None, "start"):
        start_up()
