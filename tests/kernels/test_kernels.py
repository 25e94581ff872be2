"""The kernels against the NumPy oracle, on tables made to upset fast arithmetic."""

import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import oracle
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier

from evosel.kernels import METRICS, Neighbors, count_correct, flip_bits, points, routes
from evosel.kernels._screen import layout, search, tree
from evosel.kernels._vectors import steps

KINDS = {
    "normal": lambda X, rng: X,
    "integers": lambda X, rng: X.round(),
    "sevenths": lambda X, rng: X.round() / 7,
    "binary": lambda X, rng: (X > 0) * 1.0,
    "duplicates": lambda X, rng: X[rng.integers(len(X) // 6, size=len(X))],
    "near duplicates": lambda X, rng: X[rng.integers(len(X) // 6, size=len(X))] + 1e-5 * X,
    "near ties": lambda X, rng: X.round() + rng.choice([1e-4, 1e-7, 1e-12]) * X,
    "timestamps": lambda X, rng: 1.7e18 + 1e9 * X.round(1),
    "far clusters": lambda X, rng: X + 1e4 * rng.integers(2, size=(len(X), 1)),
    "column scales": lambda X, rng: X * 10.0 ** rng.integers(-30, 31, X.shape[1]),
    "cell scales": lambda X, rng: X * 10.0 ** rng.integers(-30, 31, X.shape),
    "extremes": lambda X, rng: X * rng.choice([1e-200, 1e-160, 1e-30, 1e30, 1e145]),
    "constant": lambda X, rng: 0 * X,
}
SHAPES = [(1, 1), (2, 3), (7, 2), (16, 17), (49, 1), (97, 5), (130, 2), (113, 33), (40, 270)]
VARIANTS = ["leave one out", "with itself", "groups", "queries", "nominal", "nominal queries"]
VARIANTS += ["scored", "scored groups"]


class Case:
    """A random table and batch, with the oracle's distances for each subset."""

    def __init__(self, kind, variant, m, n, metric="euclidean", weighted=False):
        rng = np.random.default_rng([list(KINDS).index(kind), VARIANTS.index(variant), m, n])
        X = KINDS[kind](rng.normal(size=(m + 21, n)), rng)
        y = rng.integers(rng.choice([2, 3, 40]), size=m + 21)
        options = {"leave_one_out": variant != "with itself", "metric": metric}
        if "nominal" in variant:
            nominal = options["nominal"] = rng.random(n) < 0.5
            X[:, nominal] = rng.choice([-1, -0.0, 0, 1, 5000], (len(X), nominal.sum()))
        if "groups" in variant:
            options["groups"] = rng.integers(-2, 2, size=m) * 10**12
        self.y = self.truth = y[:m]
        others = queries = None
        if "queries" in variant:
            others, self.truth = queries = X[m:], np.where(rng.random(21) < 0.1, -1, y[m:])
        self.features = rng.random((6, n)) < np.c_[[1, 0.6, 0.8, 0.3, 1, 0]]
        self.instances = rng.random((6, m)) < np.c_[[1, 1, 0.6, 0.1, 0, 1]]
        self.instances[4, rng.integers(m)] = True
        self.masks = self.features, self.instances
        scored = rng.integers(m, size=19) if "scored" in variant else None
        self.neighbors = Neighbors(X[:m], self.y, queries=queries, scored=scored, **options)
        self.power = 2 if metric == "manhattan" else 1
        self.weights = rng.choice([0, 0.3, 1, 1, 1, 2.7], (6, n)) if weighted else None
        self.each_weights = self.weights if weighted else [None] * 6
        self.distances = [
            oracle.distances(X[:m], *subset, queries=others, weights=weights, **options)
            for *subset, weights in zip(*self.masks, self.each_weights, strict=True)
        ]
        if scored is not None:
            self.truth, self.distances = y[scored], [d[scored] for d in self.distances]

    def check_count(self):
        expected = np.array([oracle.count(d, self.y, self.truth) for d in self.distances])
        assert self.neighbors.count(*self.masks, weights=self.weights).tolist() == expected.tolist()
        for shift in (-1000, 0, 1, 9):
            hits = self.neighbors.count(*self.masks, expected + shift, self.weights)
            assert hits.tolist() == (expected.tolist() if shift <= 0 else [-1] * 6)
        for subset in (2, 5) if self.weights is None else ():
            ranking = self.neighbors.ranked(self.features[subset])
            assert ranking.count(self.instances)[subset] == expected[subset]

    def check_vote(self):
        for k in (1, 4):
            expected = [oracle.vote(d, self.y, k) for d in self.distances]
            winners, _ = self.neighbors.vote(*self.masks, k, self.weights)
            np.testing.assert_array_equal(winners, expected)
            rows = oracle.nearest(self.distances[2], k)[..., None]
            tally = ((self.y[rows] == np.arange(self.y.max() + 1)) & (rows >= 0)).sum(axis=1)
            found = self.neighbors.tally(
                self.features[2], self.instances[2], k, self.each_weights[2]
            )
            np.testing.assert_array_equal(found, tally)

    def check_margins(self):
        expected = np.stack([oracle.margins(d, self.y, self.truth) for d in self.distances], axis=1)
        expected **= self.power
        found, finite = np.array(self.neighbors.margins(*self.masks)), np.isfinite(expected)
        np.testing.assert_array_equal(found == np.inf, ~finite)
        found, expected = np.where(finite, [found, expected], 0)
        assert (np.abs(found - expected) <= 1e-3 * expected.max(axis=0)).all()

    def check_distances(self):
        for subset in np.flatnonzero(self.features.any(axis=1)):
            rows = np.flatnonzero(self.instances[subset])[::-1]
            found = self.neighbors.distances(self.features[subset], rows)
            expected = np.nan_to_num(self.distances[subset].T[rows] ** self.power, nan=np.inf)
            assert found.dtype == np.float32 and (found >= 0).all()
            np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-3)


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("kind", KINDS)
def test_answers_are_the_oracles(kind, variant):
    for shape in SHAPES:
        case = Case(kind, variant, *shape)
        case.check_count()
        case.check_vote()
        case.check_margins()
        if kind in ("normal", "duplicates", "binary"):
            case.check_distances()


@pytest.mark.parametrize("terms_to_transform", [1, 10**18], ids=["screened", "direct"])
@pytest.mark.parametrize("kind", KINDS)
def test_other_metrics_and_weights_are_the_oracles(kind, terms_to_transform, monkeypatch):
    monkeypatch.setattr(routes, "TERMS_TO_TRANSFORM", terms_to_transform)
    rng = np.random.default_rng([list(KINDS).index(kind), terms_to_transform])
    for variant in VARIANTS:
        shapes = rng.permutation([*SHAPES[:-1], (200, 3)])
        for metric, shape in zip(METRICS, shapes, strict=False):
            case = Case(kind, variant, *shape, metric, weighted=True)
            case.check_count()
            case.check_vote()
        case = Case(kind, variant, *shapes[-1], rng.choice(METRICS[1:]))
        case.check_count()
        case.check_vote()
        case.check_margins()
        if kind in ("normal", "duplicates", "binary"):
            case.check_distances()


@pytest.mark.parametrize("kind", ["normal", "sevenths", "near ties", "far clusters"])
def test_crowded_tables_are_exact(kind):
    Case(kind, "leave one out", 600, 4).check_count()


@pytest.mark.parametrize("variant", VARIANTS)
def test_splitting_long_jobs_changes_nothing(variant, monkeypatch):
    monkeypatch.setattr(points, "TERMS_PER_PIECE", 1)
    for kind, metric in ("normal", "euclidean"), ("sevenths", "euclidean"), ("binary", "manhattan"):
        case = Case(kind, variant, 211, 6, metric)
        case.check_count()
        case.check_vote()
        case.check_margins()
        case.check_distances()


@pytest.mark.parametrize("visit_terms", [1, 10**9], ids=["kept", "given up"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_tree_is_exact(kind, visit_terms, monkeypatch):
    monkeypatch.setattr(tree, "ROWS_PER_COLUMN", 1)
    monkeypatch.setattr(search, "VISIT_TERMS", visit_terms)
    monkeypatch.setattr(points, "TERMS_PER_PIECE", 10**5)
    for variant in VARIANTS:
        Case(kind, variant, 150, 3).check_count()


def everything(X):
    return np.ones((1, X.shape[1]), bool), np.ones((1, len(X)), bool)


def random_job(m=300, n=12, k=20):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(m, n)).round(1)
    return X, rng.integers(3, size=m), rng.random((k, n)) < 0.5, rng.random((k, m)) < 0.3


@pytest.mark.parametrize(
    ("points", "labels", "k", "winner", "tied"),
    [
        ([-1, 1, 5], [1, 0, 0], 1, 1, True),
        ([-1, 1 + 2e-16, 5], [1, 0, 0], 1, 1, True),
        ([-1, 1 + 1e-9, 5], [1, 0, 0], 1, 1, False),
        ([-1, 1, 5], [1, 1, 0], 1, 1, False),  # the tied rows agree
        ([-1, 1, 5], [1, 0, 0], 2, 0, False),  # both vote, and the lowest class takes the draw
        ([0, 0.5, -1, 1], [1, 1, 0, 2], 3, 1, False),  # the last seat cannot change the result
        ([0, 0.5, -1, 1], [1, 0, 1, 0], 3, 1, True),
        ([0, -1, 1], [0, 1, 2], 2, 0, False),
        ([0, -1, 1], [1, 2, 0], 2, 1, True),
        ([-1, 1], [1, 0], 5, 0, False),
    ],
)
def test_tied_marks_only_ties_that_could_change_the_vote(points, labels, k, winner, tied):
    X = np.c_[points]
    found, flags = Neighbors(X, labels, queries=([[0]], None)).vote(*everything(X), k)
    assert (found.item(), flags.item()) == (winner, tied)


@pytest.mark.parametrize("algorithm", ["brute", "kd_tree"])
@pytest.mark.parametrize("k", [1, 5])
def test_untied_votes_are_scikit_learns(algorithm, k):
    rng, flags = np.random.default_rng(k), []
    for digits, offset in [(0, 0), (1, 0), (1, 1e3), (9, 0), (9, 1e7)] * 6:
        X, y = rng.normal(size=(70, 4)).round(digits) + offset, rng.integers(3, size=60)
        labels, tied = Neighbors(X[:60], y, queries=(X[60:], None)).vote(*everything(X[:60]), k)
        model = KNeighborsClassifier(k, algorithm=algorithm).fit(X[:60], y)
        assert tied[0] or (labels[0] == model.predict(X[60:])).all()
        flags.append(tied[0])
    assert any(flags[0::5]) and not any(flags[3::5])


@pytest.mark.parametrize("terms_to_transform", [1, 10**18], ids=["screened", "direct"])
@pytest.mark.parametrize("metric", ["cosine", "manhattan"])
def test_untied_votes_under_other_metrics_are_scikit_learns(
    metric, terms_to_transform, monkeypatch
):
    monkeypatch.setattr(routes, "TERMS_TO_TRANSFORM", terms_to_transform)
    rng, flags = np.random.default_rng(0), []
    for digits, k in [(0, 1), (1, 3), (9, 1), (9, 5)] * 5:
        X, y = rng.normal(size=(90, 4)).round(digits), rng.integers(3, size=60)
        X[5], X[60:, 0], weights = 0, X[60:, 0] + 9.0 * (X[60:, 0] == 0), rng.integers(1, 4, 4)
        table = Neighbors(X[:60], y, queries=(X[60:], None), metric=metric)
        labels, tied = table.vote(*everything(X[:60]), k, weights[None])
        model = KNeighborsClassifier(k, metric=metric).fit(X[:60] * weights, y)
        assert tied[0] or (labels[0] == model.predict(X[60:] * weights)).all()
        flags.append(tied[0])
    assert any(flags[0::4]) and not any(flags[2::4] + flags[3::4])


def test_under_cosine_a_rows_length_does_not_even_decide_ties():
    X, y, features, instances = random_job(n=5)
    X, lengths = X.round(), 10 ** np.random.default_rng(1).uniform(-140, 140, (len(X), 1))
    plain, stretched = (Neighbors(x, y, metric="cosine") for x in (X, X * lengths))
    np.testing.assert_array_equal(
        plain.vote(features, instances)[0], stretched.vote(features, instances)[0]
    )


@pytest.mark.parametrize("metric", METRICS)
def test_check_time_can_end_a_job_inside_one_subset(metric, monkeypatch):
    def time_is_up():
        raise TimeoutError

    X, y, *_ = random_job(m=400)
    table, masks = Neighbors(X, y, metric=metric, check_time=time_is_up), everything(X)
    table.count(*masks)  # a job of one piece is never cut
    monkeypatch.setattr(points, "TERMS_PER_PIECE", 10**4)
    table = Neighbors(X, y, metric=metric, check_time=time_is_up)
    for job in (
        lambda: table.count(*masks),
        lambda: table.count(*masks, weights=np.full((1, 12), 2)),
        lambda: table.vote(*masks, 3),
        lambda: table.margins(*masks),
        lambda: table.distances(masks[0][0], np.arange(400)),
        lambda: table.ranked(masks[0][0]),
    ):
        with pytest.raises(TimeoutError):
            job()


def test_a_screen_that_cannot_be_compiled_costs_only_speed(monkeypatch):
    @steps.kernel
    def beyond_numba(*arguments):
        return open("file")

    monkeypatch.setattr(layout, "_fill_tiles", beyond_numba)
    case = Case("sevenths", "nominal", 97, 5)
    with pytest.warns(RuntimeWarning, match="a slower one is used"):
        case.check_count()
    case.check_vote()
    case.check_margins()
    case.check_distances()


def test_flip_bits_refuses_to_leave_its_arrays():
    genomes = np.zeros((3, 5), bool)
    for out, start, stop, rate in [
        (genomes[:2].copy(), 0, 5, 0.5),
        (genomes.copy(), 0, 6, 0.5),
        (genomes.copy(), 3, 2, 0.5),
        (genomes.copy(), 0, 5, np.nan),
    ]:
        with pytest.raises(ValueError, match="flip_bits needs"):
            flip_bits(genomes, out, start, stop, rate, rate, 0)


def test_results_do_not_depend_on_batches_threads_or_memory_layout():
    X, y, features, instances = random_job()
    table = Neighbors(X, y)

    def score(part):
        masks = np.asfortranarray(features)[part], instances[part]
        return np.c_[table.count(*masks), *table.margins(*masks), *table.vote(*masks, 3)]

    instances.flags.writeable = False
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(score, [slice(i, i + 1) for i in range(20)] * 5))
    np.testing.assert_array_equal(np.vstack(parts), np.tile(score(slice(None)), (5, 1)))


def test_travels_to_workers_as_read_only_memory_maps(tmp_path):
    X, y, *masks = random_job()
    table = Neighbors(X, y, groups=np.arange(300) % 7, nominal=np.zeros(12, bool))
    expected = table.count(*masks).tolist()
    joblib.dump(table, tmp_path / "table")
    assert joblib.load(tmp_path / "table", mmap_mode="r").count(*masks).tolist() == expected
    assert len(pickle.dumps(table)) < 1.5 * X.nbytes


@pytest.mark.parametrize("shape", [(20_000, 30), (60, 10_000)])
def test_memory_is_a_small_multiple_of_the_table(shape):
    X, y, features, instances = random_job(*shape, k=2)
    count_correct(X[:9], y[:9], features, instances[:, :9])
    tracemalloc.start()
    count_correct(X, y, features, instances)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * X.nbytes


def test_count_correct_takes_frames_lists_and_any_labels():
    X, y, features, instances = random_job(k=3)
    subsets = zip(features, instances, strict=True)
    expected = [oracle.count(oracle.distances(X, *subset), y, y) for subset in subsets]
    for table, labels in [
        (pd.DataFrame(X).astype({0: "Float64"}), pd.Series(y).map("class {}".format)),
        (X.tolist(), [[1, "1", 2.5][label] for label in y]),
        (np.asfortranarray(X), pd.Categorical(y - 7)),
    ]:
        assert count_correct(table, labels, features.tolist(), instances).tolist() == expected


def test_queries_that_are_the_tables_own_array_are_still_other_rows():
    X, y, *_ = random_job()
    assert Neighbors(X, y, queries=(X, y)).count(*everything(X)).tolist() == [300]
    assert Neighbors(X, y, queries=(X, (y + 1) % 3)).count(*everything(X)).tolist() == [0]


def test_empty_subsets_batches_and_queries():
    X, y, features, instances = random_job(k=2)
    features[0] = instances[1] = False
    assert count_correct(X, y, features, instances).tolist() == [0, 0]
    assert count_correct(X, y, features[:0], instances[:0]).shape == (0,)
    table = Neighbors(X, y, queries=(X[:0], None))
    assert table.vote(*everything(X))[0].shape == (1, 0)
    assert table.count(*everything(X), [0]).tolist() == [0]
    assert table.distances(features[1], [3]).shape == (1, 0)


GOOD = {"X": [[0], [1]], "y": [0, 1], "features": [[True]], "instances": [[True, True]]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": [[0], [np.nan]]}, "row 1, column 0 .* is nan"),
        ({"X": [[-np.inf], [0]]}, "row 0, column 0 .* is -inf"),
        ({"X": [[1e200], [0]]}, "at most 1e"),
        ({"X": [["a"], ["b"]]}, "real numbers"),
        ({"X": [[1j], [0]]}, "real numbers"),
        ({"X": [0, 1]}, "two dimensions"),
        ({"X": [[], []]}, "needs a row and a column"),
        ({"y": [0]}, "each of 2 rows"),
        ({"y": [0, np.nan]}, "missing"),
        ({"y": ["a", None]}, "missing"),
        ({"y": ["a", pd.NA]}, "missing"),
        ({"features": [[1]]}, "features must be boolean"),
        ({"features": [True]}, r"shape \(subsets, 1\)"),
        ({"instances": [[True]]}, r"shape \(subsets, 2\)"),
        ({"features": [[True], [True]]}, "2 subsets, but instances has 1"),
    ],
)
def test_count_correct_names_bad_input(change, message):
    with pytest.raises(ValueError, match=message):
        count_correct(**GOOD | change)


def test_neighbors_names_bad_input():
    X, y, *masks = GOOD.values()
    for call, message in [
        (lambda: Neighbors(X, [0, -1]), "class codes from 0"),
        (lambda: Neighbors(X, y, nominal=[0]), "nominal must be a boolean mask"),
        (lambda: Neighbors([[0], [2**25]], y, nominal=[True]), "integer codes"),
        (lambda: Neighbors(X, y, groups=[0]), "groups must have one value"),
        (lambda: Neighbors(X, y, queries=([[0, 0]], None)), "have 2 columns"),
        (lambda: Neighbors(X, y, queries=([[np.nan]], None)), "of the queries is nan"),
        (lambda: Neighbors(X, y).count(*masks, [1, 1]), "needed must be 1 integers"),
        (lambda: Neighbors(X, y, scored=[-1]), "scored must be a list of indices"),
        (lambda: Neighbors(X, y, scored=[0], queries=(X, y)), "not both"),
        (lambda: Neighbors(X * 4000, y * 4000).ranked([True]), "hold at most"),
        (lambda: Neighbors(X, y, metric="l3"), "euclidean, cosine, manhattan, not 'l3'"),
        (lambda: Neighbors(X, y).count(*masks, weights=[[1, 1]]), r"the shape \(1, 1\)"),
        (lambda: Neighbors(X, y).count(*masks, weights=[[-1]]), "not negative"),
        (lambda: Neighbors(X, y).vote(*masks, weights=[[np.nan]]), "must be finite"),
        (lambda: Neighbors(np.broadcast_to(1, (10**7, 10**7)), y), "GB of memory"),
        (lambda: Neighbors(X, y).vote(*masks, 0), "n_neighbors must be"),
        (lambda: Neighbors(X, y).distances([True], [2]), "indices from 0 to 1"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
