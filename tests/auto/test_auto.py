"""`auto` and its parts, on tables whose right answer is known by construction."""

import numpy as np
import pytest
from evosel_plugins import Margin, ModelNeeds, Wrapper
from evosel_plugins.auto.arena import sample_rows
from evosel_plugins.auto.neighbor_lists import descend
from evosel_plugins.auto.pilot import race
from evosel_plugins.auto.relief import ranking
from scipy.spatial.distance import cdist
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import minmax_scale

import evosel

AUTO = evosel.Strategy.preset("auto")


def exclusive_or(rows, noise, seed=0):
    """Neither of the first two columns says anything alone."""
    rng = np.random.default_rng(seed)
    bits = rng.integers(2, size=(rows, 2))
    X = rng.normal(size=(rows, 2 + noise))
    X[:, :2] = bits + 0.15 * X[:, :2]
    return X, bits[:, 0] ^ bits[:, 1]


def overlapping(rows, columns=2, seed=0):
    y = np.arange(rows) % 2
    return np.random.default_rng(seed).normal(
        1.6 * y[:, None] / columns**0.5, 1, (rows, columns)
    ), y


def soft_hits(distances, labels, truth, weights=1):
    """The definition, for distances (rows, queries)."""
    same = labels[:, None] == truth
    friend, enemy = (np.where(side, distances, 1e37).min(axis=0) for side in (same, ~same))
    u = 8 * (enemy - friend) / (enemy + friend)
    return np.sum(weights * (0.5 + u / (2 * np.sqrt(1 + u**2))))


def arranged(X, y):
    problem = evosel.Problem(X, y, scaling="minmax")
    problem.arrange(AUTO.encoding, {}, True)
    return problem


def test_it_finds_columns_that_matter_only_together():
    X, y = exclusive_or(600, 60)
    assert sorted(ranking(arranged(X, y))[:2]) == [0, 1]
    model = evosel.SubsetClassifier(random_state=0).fit(X, y)
    assert np.flatnonzero(model.support_).tolist() == [0, 1]
    assert len(model.sample_indices_) <= 8
    assert model.score(*exclusive_or(600, 60, seed=1)) > 0.97


def test_it_beats_all_the_rows_where_classes_overlap():
    train, test = overlapping(600), overlapping(4000, seed=1)
    model = evosel.SubsetClassifier(random_state=0).fit(*train)
    plain = np.mean(evosel.SubsetModel(*train).predict(test[0]) == test[1])
    assert model.score(*test) > plain + 0.04
    assert len(model.sample_indices_) < 30


def test_it_keeps_the_rows_that_a_fine_pattern_needs():
    X = np.random.default_rng(0).random((4000, 2))
    y = (12 * X).astype(int).sum(axis=1) % 2
    model = evosel.SubsetClassifier(random_state=0).fit(X[:1000], y[:1000])
    plain = np.mean(evosel.SubsetModel(X[:1000], y[:1000]).predict(X[1000:]) == y[1000:])
    assert model.score(X[1000:], y[1000:]) > plain - 0.03


def test_a_higher_price_buys_a_smaller_table():
    X, y = evosel.load_dataset("digits")
    results = [
        evosel.select(X[:500], y[:500], AUTO.replace(fitness__size_price=price), random_state=0)
        for price in (0, 10)
    ]
    free, dear = (result.features.sum() * result.instances.sum() for result in results)
    assert dear < free / 5


def test_the_margin_is_the_definition():
    X, y = overlapping(80, 5)
    strategy = AUTO.replace(fitness=Margin(size_price=2, instance_price=0.3))
    result = evosel.select(X, y, strategy, random_state=0)
    points, rows = minmax_scale(X)[:, result.features], np.flatnonzero(result.instances)
    distances = cdist(points[rows], points, "sqeuclidean")
    distances[np.arange(len(rows)), rows] = np.inf
    hits = soft_hits(distances, y[rows], y) - 0.3 * len(rows)
    share = result.features.mean() * result.instances.mean()
    expected = 100 * hits / 80 - 2 * np.log10((share + 0.002) / 1.002)
    assert result.fitness == pytest.approx(expected, abs=1e-2)


@pytest.mark.parametrize("seed", range(8))
def test_local_search_ends_where_no_single_drop_or_addition_pays(seed):
    rng = np.random.default_rng(seed)
    labels, price = np.arange(45) % 3, rng.choice([0.1, 0.5])
    points = rng.normal(labels[:, None], 1, (45, 2))
    distances = cdist(points, points, "sqeuclidean").astype(np.float32)
    np.fill_diagonal(distances, np.inf)
    weights = rng.uniform(0.3, 2, 45)

    def worth(kept):
        return (
            soft_hits(distances[kept].astype(float), labels[kept], labels, weights)
            - price * kept.sum()
        )

    start = (rng.random(45) < 0.3) | (np.arange(45) < 3)
    kept = descend(
        distances, labels, labels, weights, start, np.tile(np.arange(45), 20), price, 1, 45
    )
    assert worth(kept) > worth(start)
    for other in kept ^ np.eye(45, dtype=bool):
        if len(set(labels[other])) == 3:
            assert worth(other) < worth(kept) + 0.01
    capped = descend(
        distances, labels, labels, weights, np.arange(45) < 6, np.arange(45), 0.0, 2, 7
    )
    assert capped.sum() <= 7 and np.bincount(labels[capped]).min() >= 2


@pytest.mark.parametrize(("rare_recall", "rung"), [(0.8, 1), (0.0, 0)])
def test_the_pilot_never_pays_for_size_with_a_rare_class(rare_recall, rung):
    y = (np.arange(3000) % 20 == 0).astype(int)
    problem = arranged(np.random.default_rng(0).random((3000, 1)), y)
    luck = np.random.default_rng(1).random(3000)
    # Rung 1 keeps two rows and is right on the whole common class, so it is the more accurate.
    hits = luck < np.where(y, 0.8, 0.9), luck < np.where(y, rare_recall, 1)

    def trial(fold):
        rows = fold.train, fold.train[:2]
        return lambda _, rungs: ((hits[rung][fold.held_out], rows[rung]) for rung in rungs)

    assert race(problem, trial, 2, size_price=1, n_folds=5).rung == rung


@pytest.mark.parametrize("estimator", [None, GaussianNB(priors=[0.5, 0.5])])
def test_balanced_serves_the_rare_class(estimator):
    X, y = overlapping(8000)
    train = np.flatnonzero((y == 0) | (np.arange(8000) % 20 == 1))[:1500]
    model = evosel.SubsetClassifier(estimator, AUTO.replace(fitness__balanced=True), random_state=0)
    model.fit(X[train], y[train])
    assert model.result_.strategy.fitness.balanced
    assert model.score(*overlapping(4000, seed=1)) > 0.75  # the best possible is 0.79


def test_a_model_that_cannot_read_the_table_says_so():
    X, y = overlapping(100, 5)
    X[::7, 2] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        evosel.select(X, y, estimator=LogisticRegression())


@pytest.mark.parametrize("factor", [1e-25, 1e25])
def test_unscaled_values_past_its_range_are_refused(factor):
    X, y = overlapping(40)
    with pytest.raises(ValueError, match="scaling='minmax'"):
        evosel.select(factor * X, y, AUTO.replace(scaling=None))


def test_a_sample_has_each_class_in_proportion_and_none_missing():
    labels = np.repeat([0, 1, 2], [900, 98, 2])
    rows = sample_rows(labels, np.arange(1000), 100, np.random.default_rng(0))
    assert np.bincount(labels[rows]).tolist() == [90, 9, 1]


def test_it_keeps_what_another_model_needs():
    train, test = overlapping(800, 12), overlapping(4000, 12, seed=1)
    model = evosel.SubsetClassifier(LogisticRegression(), random_state=0).fit(*train)
    assert isinstance(model.result_.strategy.fitness, ModelNeeds)
    assert model.score(*test) > LogisticRegression().fit(*train).score(*test) - 0.02


def test_it_picks_parts_that_suit_the_job():
    X, y = overlapping(60, 4)
    short = AUTO.replace(generations=2)
    regression = evosel.select(X, X[:, 0], short, estimator=LinearRegression(), only="features")
    assert isinstance(regression.strategy.fitness, Wrapper) and regression.features[0]
    for fitness in Wrapper(GaussianNB()), "weighted":
        assert evosel.select(X, y, short.replace(fitness=fitness)).strategy.improvement is None
    assert evosel.select(X, y, only="features", random_state=0).instances.all()
    assert evosel.select(X, y, only="instances", random_state=0).features.all()


@pytest.mark.parametrize("rows", [2, 3, 5, 9])
def test_tiny_tables_keep_every_class(rows):
    X, y = overlapping(rows)
    assert set(y[evosel.select(X, y, random_state=0).instances]) == {0, 1}
