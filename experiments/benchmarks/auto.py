"""How fast `auto` is: beside an earlier release, with two workers, and when it is stopped.

    python -m experiments.benchmarks.auto [PART ...] [--data FOLDER] [--release PYTHON]

The part `release` needs the interpreter of an environment that has the earlier release. The part
`processors` checks that seeds repeat when the code is compiled for older processors.
"""

import argparse
import json
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean

import evosel
from experiments.benchmarks.scale import make_table
from experiments.benchmarks.suite import SETS, read_tables
from experiments.reporting import show

PARTS = ("release", "workers", "stopping", "processors")
FEWEST_ROWS, MOST_ROWS = 300, 20_000
LARGE_SHAPES = (50_000, 30), (200_000, 30), (5_000, 1_000), (200, 20_000)
HUGE_SHAPES = (50_000, 30), (1_000_000, 20), (20_000, 1_000), (200, 50_000)
NEWER_THAN_NEHALEM = "AVX F16C FMA3 AVX2 AVX512F AVX512_SKX AVX512_ICL AVX512_SPR X86_V3 X86_V4"
PROCESSORS = {
    "Nehalem, without FMA or AVX": {
        "NUMBA_CPU_NAME": "nehalem",
        "NUMBA_CPU_FEATURES": "",
        "OPENBLAS_CORETYPE": "Nehalem",
        "NPY_DISABLE_CPU_FEATURES": NEWER_THAN_NEHALEM,
    },
    "Haswell, without AVX-512": {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""},
}

# It uses only what every release has. The first fit compiles, and is not reported.
FIT_ELSEWHERE = """
import json, pickle, sys, time, warnings
import evosel

warnings.simplefilter("ignore")
evosel.SubsetClassifier().fit(*evosel.load_dataset("wine"))
for X, y, seed, settings in pickle.load(sys.stdin.buffer):
    strategy = evosel.Strategy.preset("auto").replace(**settings)
    began = time.process_time()
    model = evosel.SubsetClassifier(strategy=strategy, random_state=seed).fit(X, y)
    seconds = time.process_time() - began
    subset = model.support_.tolist(), model.sample_indices_.tolist()
    print(json.dumps({"seconds": seconds, "subset": subset}))
"""


def fit_elsewhere(python, jobs, **environment):
    """The processor time and the subset of each job, in another process."""
    one_thread = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as outside_the_checkout:
        printed = subprocess.run(
            [python, "-c", FIT_ELSEWHERE],
            input=pickle.dumps(jobs),
            stdout=subprocess.PIPE,
            check=True,
            cwd=outside_the_checkout,
            env=os.environ | one_thread | environment,
        ).stdout
    return pd.DataFrame(map(json.loads, printed.splitlines()))


def tables_between(fewest, most, options):
    found = read_tables(options.data, options.sets, options.tables)
    return [(name, X, y) for _, name, X, y in found if fewest <= len(y) <= most]


def release(options):
    tables = tables_between(FEWEST_ROWS, MOST_ROWS, options)[: 1 if options.quick else None]
    jobs = [(X, y, 0, {}) for _, X, y in tables]
    before, now = (fit_elsewhere(each, jobs).seconds for each in (options.release, sys.executable))
    for (name, X, _), theirs, ours in zip(tables, before, now, strict=True):
        yield {"table": name, "size": shape_text(X.shape), **compared(theirs, ours)}
    yield {"table": "geometric mean", **compared(gmean(before), gmean(now))}


def compared(theirs, ours):
    return {"earlier s": f"{theirs:.2f}", "now s": f"{ours:.2f}", "ratio": f"{theirs / ours:.1f}x"}


def shape_text(shape):
    return "{:,} x {:,}".format(*shape)


def generated(shapes, options):
    evosel.SubsetClassifier().fit(*make_table(300, 20))  # compiles
    for shape in [(600, 20)] if options.quick else shapes:
        yield shape_text(shape), *make_table(*shape)


def workers(options):
    tall = tables_between(MOST_ROWS + 1, np.inf, options)
    for name, X, y in *generated(LARGE_SHAPES, options), *tall:
        seconds, subsets = {1: [], 2: []}, set()
        for n_jobs in 1, 2, 1, 2:
            began = time.perf_counter()
            model = evosel.SubsetClassifier(random_state=0, n_jobs=n_jobs).fit(X, y)
            seconds[n_jobs].append(time.perf_counter() - began)
            subsets.add((model.support_.tobytes(), model.sample_indices_.tobytes()))
        one, two = min(seconds[1]), min(seconds[2])
        yield {
            "table": name,
            "one worker s": f"{one:.2f}",
            "two workers s": f"{two:.2f}",
            "ratio": f"{one / two:.2f}x",
            "same subset": len(subsets) == 1,
        }


def stopping(options):
    limits = (0.05,) if options.quick else (0.1, 0.5, 1.0, 2.0)
    for name, X, y in generated(HUGE_SHAPES, options):
        yield {
            "table": name,
            "latest after max_seconds": f"{max(late(X, y, s, False) for s in limits):.2f} s",
            "latest after Ctrl-C": f"{max(late(X, y, s, True) for s in limits):.2f} s",
        }


def late(X, y, seconds, by_ctrl_c):
    """How long a search that would never end goes on, after it is told to stop."""
    endless = evosel.Strategy.preset("auto").replace(generations=10**9)
    began = time.perf_counter()
    if by_ctrl_c:
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
        threading.Timer(seconds, signal.raise_signal, [signal.SIGINT]).start()
    try:
        evosel.select(X, y, endless if by_ctrl_c else endless.replace(max_seconds=seconds))
    except KeyboardInterrupt:
        print(f"Ctrl-C after {seconds} s came while the table was being checked: no subset")
    return time.perf_counter() - began - seconds


def processors(options):
    tables = tables_between(0, 3500, options)
    metrics = "euclidean", "euclidean", "euclidean", "cosine", "manhattan"
    jobs = [
        (*tables[seed % len(tables)][1:], seed, {"metric": metrics[seed % len(metrics)]})
        for seed in range(options.runs)
    ]
    here = fit_elsewhere(sys.executable, jobs).subset
    for name, environment in PROCESSORS.items():
        there = fit_elsewhere(sys.executable, jobs, **environment).subset
        yield {"compiled for": name, "runs": len(jobs), "same subset": (here == there).sum()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--data", type=Path, help="the folder that the suite benchmark reads")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS, help="by default all")
    parser.add_argument("--tables", nargs="+", help="by default all")
    parser.add_argument("--release", type=os.path.abspath, help="the earlier release's Python")
    parser.add_argument("--runs", type=int, default=75, help="seeded runs on each processor")
    parser.add_argument("--output", type=Path, default=Path("results", "auto"))
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to check that it runs")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"unknown part {min(unknown)!r}; choose from {', '.join(PARTS)}")
    options.output.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore", evosel.LeakWarning)
    for part in release, workers, stopping, processors:
        name = part.__name__
        if name not in (options.parts or PARTS):
            continue
        if part is release and options.release is None:
            print("Skipped release, which needs --release")
        else:
            show(name.capitalize(), list(part(options)), options.output / f"{name}.csv")


if __name__ == "__main__":
    main()
