"""Time `count_correct` beside its peers on one core.

    python -m experiments.benchmarks.kernel [--quick] [--parts shapes metrics ...]

Every contender gets the float64 table and a batch of masks, and returns leave-one-out 1-NN hits.
Preparing the table is part of its time. The peers round differently and break ties their own
way, so evosel's answers are checked exactly against SciPy, and the peers' only roughly.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import faiss
import numpy as np
from scipy.spatial.distance import cdist
from sklearn.datasets import load_wine
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from sklearn.preprocessing import minmax_scale
from threadpoolctl import threadpool_limits

from evosel.kernels import Neighbors, count_correct


class Shape(NamedTuple):
    rows: int
    columns: int
    rows_kept: float
    columns_kept: float
    subsets: int
    classes: int = 3
    kind: str = "normal"


SHAPES = [
    Shape(100, 10, 0.1, 0.5, 50),
    Shape(100, 10, 1.0, 0.5, 50),
    Shape(500, 30, 0.05, 0.5, 50),
    Shape(500, 30, 0.5, 0.5, 50),
    Shape(2000, 50, 0.01, 0.5, 20),
    Shape(2000, 50, 1.0, 0.5, 10),
    Shape(2000, 100, 0.5, 0.9, 10),
    Shape(2000, 500, 0.01, 0.5, 10),
    Shape(2000, 500, 0.5, 0.5, 10),
    Shape(2000, 500, 1.0, 1.0, 4),
    Shape(200, 10_000, 1.0, 0.5, 10),
    Shape(5000, 16, 0.3, 0.7, 6, classes=500),
    Shape(5000, 16, 0.5, 0.5, 4, kind="binary"),
    Shape(5000, 40, 1.0, 0.5, 4, kind="counts"),
    Shape(5000, 20, 0.5, 0.8, 4, kind="duplicated"),
    Shape(5000, 20, 0.5, 0.8, 4, kind="long-tailed"),
    Shape(10_000, 20, 0.1, 0.5, 4),
    Shape(20_000, 6, 0.5, 0.5, 2),
    Shape(50_000, 4, 1.0, 0.5, 1),
    Shape(50_000, 20, 0.01, 0.5, 4),
    Shape(50_000, 20, 1.0, 0.25, 1),
    Shape(50_000, 20, 0.1, 1.0, 1),
    Shape(50_000, 20, 1.0, 1.0, 1),
]


METRIC_SHAPES = [
    Shape(150, 16, 0.1, 0.5, 50),
    Shape(800, 40, 0.5, 0.5, 6),
    Shape(8000, 24, 0.1, 0.5, 2),
    Shape(3000, 384, 0.01, 0.5, 6),
    Shape(1500, 384, 0.5, 0.5, 2),
    Shape(150, 6000, 1.0, 0.5, 4),
]


def make_job(shape: Shape, seed: int = 0) -> tuple[Any, ...]:
    """Overlapping classes, and masks that each keep the same number of rows and columns."""
    rng = np.random.default_rng(seed)
    y = rng.integers(shape.classes, size=shape.rows)
    centers = rng.normal(size=(shape.classes, shape.columns)) * 2 / np.sqrt(shape.columns)
    X = centers[y] + rng.normal(size=(shape.rows, shape.columns))
    if shape.kind == "binary":
        X = (X > 0).astype(float)
    elif shape.kind == "counts":
        X = X.round().clip(-3, 3) / 6
    elif shape.kind == "duplicated":
        X = X[rng.integers(shape.rows // 20, size=shape.rows)]
    elif shape.kind == "long-tailed":
        X = np.exp(2 * X)

    def masks(size: int, share: float) -> Any:
        kept = np.arange(size) < round(size * share)
        return rng.permuted(np.tile(kept, (shape.subsets, 1)), axis=1)

    return X, y, masks(shape.columns, shape.columns_kept), masks(shape.rows, shape.rows_kept)


def other_than_self(pairs: Any, kept: Any) -> Any:
    return np.where(kept[pairs[:, 0]] == np.arange(len(pairs)), pairs[:, 1], pairs[:, 0])


def by_faiss(points: Any, kept: Any) -> Any:
    return other_than_self(faiss.knn(points, points[kept], 2)[1], kept)


def by_sklearn(points: Any, kept: Any) -> Any:
    index = NearestNeighbors(n_neighbors=2).fit(points[kept])
    return other_than_self(index.kneighbors(points, return_distance=False), kept)


def by_gemm(points: Any, kept: Any) -> Any:
    rows = points[kept]
    norms, rows = np.einsum("ij,ij->i", rows, rows) / 2, np.ascontiguousarray(rows.T)
    size = max(128, 2**18 // len(kept))  # a block of scores stays in the cache
    nearest = np.empty(len(points), np.intp)
    for start in range(0, len(points), size):
        scores = points[start : start + size] @ rows
        np.subtract(norms, scores, out=scores)
        own = np.arange(*np.searchsorted(kept, [start, start + size]))
        scores[kept[own] - start, own] = np.inf
        nearest[start : start + size] = scores.argmin(axis=1)
    return nearest


def by_definition(points: Any, kept: Any) -> Any:
    nearest = np.empty(len(points), np.intp)
    for start in range(0, len(points), 256):
        scores = cdist(points[start : start + 256], points[kept], "sqeuclidean")
        scores[np.arange(start, start + len(scores))[:, None] == kept] = np.inf
        nearest[start : start + 256] = scores.argmin(axis=1)
    return nearest


def score(search: Any, dtype: Any, X: Any, y: Any, features: Any, instances: Any) -> Any:
    X, hits = X.astype(dtype, copy=False), []
    for columns, rows in zip(features, instances, strict=True):
        kept = np.flatnonzero(rows)
        hits.append(np.sum(y[kept[search(X.compress(columns, axis=1), kept)]] == y))
    return np.array(hits)


PEERS = {
    "faiss": partial(score, by_faiss, np.float32),
    "scikit-learn": partial(score, by_sklearn, np.float64),
    "GEMM": partial(score, by_gemm, np.float32),
}


def best_time(call: Callable[[], Any], budget: float = 0.15) -> tuple[float, Any]:
    times: list[float] = []
    while sum(times) < budget:
        start = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - start)
    return min(times), answer


def compare(shape: Shape) -> float:
    """Print one line of the table, and return the ratio to the fastest peer."""
    X, y, features, instances = job = make_job(shape)
    count_correct(*job)  # compiles
    ours, hits = best_time(partial(count_correct, *job))
    if shape.rows**2 * shape.rows_kept <= 3e7:
        exact = score(by_definition, np.float64, X, y, features[:1], instances[:1])
        assert hits[0] == exact[0], f"{shape}: {hits[0]} hits, but SciPy finds {exact[0]}"
    times = []
    for name, peer in PEERS.items():
        seconds, theirs = best_time(partial(peer, *job))
        allowed = 0.05 if shape.kind in ("binary", "counts", "duplicated") else 0.002
        assert np.abs(theirs - hits).max() <= 1 + allowed * len(X), f"{name} disagrees on {shape}"
        times.append(seconds)
    milliseconds = [1e3 * seconds / shape.subsets for seconds in (ours, *times)]
    cells = [
        f"{shape.rows:,} x {shape.columns:,}",
        f"{shape.kind}, {shape.classes} classes",
        f"{instances[0].sum():,} x {features[0].sum():,}",
        str(shape.subsets),
        *(f"{ms:,.0f}" if ms >= 1000 else f"{ms:.4g}" for ms in milliseconds),
        f"{min(times) / ours:.1f}x",
    ]
    print("|", " | ".join(cells), "|", flush=True)
    return min(times) / ours


def report_shapes(shapes: list[Shape]) -> None:
    print("| Table | Values | Kept | Subsets | evosel |", " | ".join(PEERS), "| Ratio |")
    print("|---" * (6 + len(PEERS)) + "|")
    ratios = [compare(shape) for shape in shapes]
    print(
        "\nTimes are milliseconds a subset. Against the fastest peer on each shape: "
        f"{np.exp(np.mean(np.log(ratios))):.1f}x in geometric mean, {min(ratios):.1f}x at least."
    )


def by_brute_force(metric: str, points: Any, kept: Any) -> Any:
    index = NearestNeighbors(n_neighbors=2, algorithm="brute", metric=metric).fit(points[kept])
    return other_than_self(index.kneighbors(points, return_distance=False), kept)


def weighted_peer(X: Any, y: Any, features: Any, instances: Any, weights: Any) -> Any:
    search, hits = partial(by_brute_force, "euclidean"), []
    for columns, rows, factors in zip(features, instances, weights, strict=True):
        kept, points = np.flatnonzero(rows), X.compress(columns, axis=1) * factors[columns]
        hits.append(np.sum(y[kept[search(points, kept)]] == y))
    return np.array(hits)


def report_metrics(shapes: list[Shape]) -> None:
    print("| Table | Kept | Cosine | Manhattan | A weight a column |\n|---|---|---|---|---|")
    for shape in shapes:
        _, _, features, instances = job = make_job(shape)
        weights = np.random.default_rng(0).random(features.shape)
        contests = [
            (
                partial(count_correct, *job, metric=metric),
                partial(score, partial(by_brute_force, metric), np.float64, *job),
            )
            for metric in ("cosine", "manhattan")
        ]
        contests.append(
            (partial(count_correct, *job, weights=weights), partial(weighted_peer, *job, weights))
        )
        cells = [
            f"{shape.rows:,} x {shape.columns:,}",
            f"{instances[0].sum():,} x {features[0].sum():,}",
        ]
        for ours, peer in contests:
            ours()  # compiles
            (seconds, hits), (their_seconds, their_hits) = best_time(ours), best_time(peer)
            assert (hits == their_hits).all(), f"scikit-learn disagrees on {shape}"
            cells.append(f"{1e3 * seconds / shape.subsets:.3g} ms, {their_seconds / seconds:.1f}x")
        print("|", " | ".join(cells), "|", flush=True)
    print("\nEach cell is the time a subset, and the speed against scikit-learn's brute force.")


def report(job: str, call: Callable[[], Any], subsets: int = 1) -> None:
    call()
    print(f"| {job} | {1e6 * best_time(call)[0] / subsets:,.1f} µs |", flush=True)


def report_small_batches() -> None:
    """What searches send to a prepared table."""
    X, y = load_wine(return_X_y=True)
    train = np.arange(len(y)) % 3 > 0
    neighbors = Neighbors(minmax_scale(X[train]), y[train])
    _, _, *masks = make_job(Shape(train.sum(), 13, 0.07, 0.46, 50))
    best = np.full(50, neighbors.count(*masks).max())
    job = "`count` on two thirds of wine, 50 subsets of 8 x 6"
    report(job, partial(neighbors.count, *masks))
    report(f"{job}, needing the best's hits", partial(neighbors.count, *masks, best))
    X, y, *masks = make_job(Shape(208, 60, 1.0, 0.5, 50, classes=2))
    neighbors = Neighbors(X, y, groups=np.arange(208) % 5)
    job = "on 208 x 60 in 5 groups, a subset of 208 x 30"
    report(f"`count` {job}", partial(neighbors.count, *masks), 50)
    report(f"`margins` {job}", partial(neighbors.margins, *masks), 50)
    for k in (1, 5):
        report(f"`vote` of {k} {job}", partial(neighbors.vote, *masks, k), 50)


def report_large_jobs() -> None:
    X, y, *_ = make_job(Shape(106_000, 36, 1, 1, 1, classes=6))
    queries, kept = X[6000:], (np.ones((1, 20), bool), np.ones((1, 600), bool))
    model = KNeighborsClassifier(1).fit(X[:6000], y[:6000])
    theirs, _ = best_time(partial(model.predict, queries))
    ours, _ = best_time(
        lambda: Neighbors(X[:600, :20], y[:600], queries=(queries[:, :20], None)).vote(*kept)
    )
    print(
        f"| Prepare and `vote`, 100,000 queries by 600 x 20 | {1e3 * ours:.0f} ms: "
        f"{theirs / ours:.0f}x KNeighborsClassifier(1) on 6,000 x 36 |"
    )
    for shape in (
        Shape(100_000, 50, 1.0, 1.0, 1),
        Shape(1_000_000, 20, 0.001, 0.5, 1),
        Shape(200, 50_000, 1.0, 0.5, 1),
    ):
        X, *rest = make_job(shape)
        tracemalloc.start()  # the kernels allocate only through NumPy
        seconds, _ = best_time(partial(count_correct, X, *rest))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(
            f"| `count_correct` on {shape.rows:,} x {shape.columns:,}, keeping "
            f"{rest[2].sum():,} x {rest[1].sum():,} | {seconds:.2f} s, "
            f"{peak / 1e6:.0f} MB beside the table's {X.nbytes / 1e6:.0f} |"
        )


FIRST_CALLS = """
import time
from evosel.kernels import Neighbors
start, neighbors = time.perf_counter(), Neighbors([[0.0]], [0])
for method in neighbors.count, neighbors.margins, neighbors.vote:
    method([[True]], [[True]])
print(time.perf_counter() - start)
"""


# A module that is None cannot be imported, as if numba's private names had changed.
WITHOUT_INTERNALS = "import sys; sys.modules['evosel.kernels.numba_internals'] = None"


def report_start_up() -> None:
    with tempfile.TemporaryDirectory() as cache:
        for how, first in {
            "compiled": "",
            "from the cache": "",
            "compiled without numba's private names": WITHOUT_INTERNALS,
        }.items():
            command = [sys.executable, "-c", first + FIRST_CALLS]
            printed = subprocess.check_output(command, env=os.environ | {"NUMBA_CACHE_DIR": cache})
            print(f"| First `count`, `margins` and `vote`, {how} | {float(printed):.2f} s |")


PARTS = ["shapes", "metrics", "batches", "large", "start-up"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="skip the shapes that take seconds")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    parts = set(options.parts) - ({"large", "start-up"} if options.quick else set())
    if "shapes" in parts:
        small = [shape for shape in SHAPES if shape.rows**2 * shape.rows_kept <= 2.5e7]
        report_shapes(small if options.quick else SHAPES)
    if "metrics" in parts:
        print()
        report_metrics(METRIC_SHAPES[:2] if options.quick else METRIC_SHAPES)
    if parts & {"batches", "large", "start-up"}:
        print("\n| Job | Cost |\n|---|---|")
    if "batches" in parts:
        report_small_batches()
    if "large" in parts:
        report_large_jobs()
    if "start-up" in parts:
        report_start_up()


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
