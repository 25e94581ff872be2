"""What `auto` chooses with no estimator, judged on fresh rows."""

import numpy as np
import pandas as pd
import pytest
from evosel_plugins import Margin, ModelNeeds, Wrapper
from patterns import exclusive_or, one_useful_column, overlapping
from scipy.spatial.distance import cdist
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import minmax_scale

import evosel

AUTO = evosel.Strategy.preset("auto")


def fitted(X, y, strategy=AUTO, seed=0, **options):
    return evosel.SubsetClassifier(strategy=strategy, random_state=seed, **options).fit(X, y)


def test_it_finds_columns_that_matter_only_together():
    model = fitted(*exclusive_or(600, 60))
    assert np.flatnonzero(model.support_).tolist() == [0, 1]
    assert len(model.sample_indices_) <= 8
    assert model.score(*exclusive_or(600, 60, seed=1)) > 0.97


@pytest.mark.parametrize("extra", [0, 1, 2, 3])
def test_columns_are_ranked_however_nearly_equal_the_classes_are(extra):
    X, y = exclusive_or(500, 40)
    rows = np.r_[np.flatnonzero(y == 0)[:200], np.flatnonzero(y == 1)[: 200 + extra]]
    result = evosel.select(X[rows], y[rows], AUTO.replace(generations=0), random_state=0)
    assert np.flatnonzero(result.features).tolist() == [0, 1]


def test_it_beats_all_the_rows_where_classes_overlap():
    train, test = overlapping(600), overlapping(4000, seed=1)
    model = fitted(*train)
    assert model.score(*test) > KNeighborsClassifier(1).fit(*train).score(*test) + 0.04
    assert len(model.sample_indices_) < 30


def test_it_keeps_the_rows_that_a_fine_pattern_needs():
    X = np.random.default_rng(0).random((4000, 2))
    y = (12 * X).astype(int).sum(axis=1) % 2
    train, test = (X[:1000], y[:1000]), (X[1000:], y[1000:])
    assert fitted(*train).score(*test) > KNeighborsClassifier(1).fit(*train).score(*test) - 0.03


def test_a_higher_price_buys_a_smaller_table():
    X, y = evosel.load_dataset("digits")
    results = [
        evosel.select(X[:500], y[:500], AUTO.replace(fitness__size_price=price), random_state=0)
        for price in (0, 10)
    ]
    free, dear = (result.features.sum() * result.instances.sum() for result in results)
    assert dear < free / 5


@pytest.mark.parametrize(
    ("metric", "scipy_name", "power"),
    [("euclidean", "sqeuclidean", 1), ("manhattan", "cityblock", 2), ("cosine", "cosine", 1)],
)
@pytest.mark.parametrize(("balanced", "rare_weight"), [(False, 11**0.5), (True, 11)])
def test_the_margin_is_the_definition(metric, scipy_name, power, balanced, rare_weight):
    X, y = overlapping(120, 5, one_in=12, apart=3)
    fitness = Margin(size_price=2, instance_price=0.3, balanced=balanced)
    strategy = AUTO.replace(fitness=fitness, metric=metric, scaling="minmax", generations=2)
    runs = []
    result = evosel.select(X, y, strategy, random_state=0, min_features=3, callbacks=runs.append)
    n_changed = np.sum(result.features != runs[0].scorer.plan.starts[0][0])

    points, rows = minmax_scale(X)[:, result.features], np.flatnonzero(result.instances)
    distances = cdist(points[rows], points, scipy_name) ** power
    distances[np.arange(len(rows)), rows] = np.inf
    same = y[rows, None] == y
    friend, enemy = (np.where(side, distances, 1e37).min(axis=0) for side in (same, ~same))
    u = 12 * (np.minimum(enemy, 1e37) - np.minimum(friend, 1e37)) / np.minimum(enemy + friend, 1e37)
    hits = np.average(0.5 + u / (2 * np.sqrt(1 + u**2)), weights=np.where(y, rare_weight, 1))
    size = np.log10((result.features.mean() * result.instances.mean() + 0.002) / 1.002)
    prices = 0.3 * len(rows) + 0.04 * 120**0.5 * n_changed
    assert result.fitness == pytest.approx(100 * (hits - prices / 120) - 2 * size, abs=0.02)
    assert result.search_accuracy == pytest.approx(np.mean(friend < enemy))


def test_a_rare_class_is_found_more_often_than_by_all_the_rows_at_no_cost_in_accuracy():
    X, y = overlapping(20_000, 4, seed=9, one_in=25, apart=2.2)
    gains = []
    for seed in range(3):
        train = overlapping(1500, 4, seed, one_in=25, apart=2.2)
        ours, plain = (m.predict(X) for m in (fitted(*train), KNeighborsClassifier(1).fit(*train)))
        balanced = balanced_accuracy_score(y, ours) - balanced_accuracy_score(y, plain)
        gains.append((np.mean(ours == y) - np.mean(plain == y), balanced))
    accuracy, balanced = np.mean(gains, axis=0)
    assert accuracy > -0.01 and balanced > 0.05


def test_a_class_of_a_few_rows_keeps_its_recall():
    X, y = evosel.load_dataset("digits")
    X, losses = np.asarray(X), []
    for digit in 3, 5, 9:
        rare, common = np.flatnonzero(y == digit), np.flatnonzero(y != digit)
        rows = np.r_[rare[::20], common[:500]]
        train = X[rows], np.asarray(y)[rows] == digit
        models = KNeighborsClassifier(1).fit(*train), fitted(*train)
        plain, ours = (model.predict(np.delete(X[rare], np.s_[::20], 0)).mean() for model in models)
        losses.append(plain - ours)
    assert np.mean(losses) < 0.05


@pytest.mark.parametrize("estimator", [None, GaussianNB(priors=[0.5, 0.5])])
def test_balanced_serves_the_rare_class(estimator):
    balanced = AUTO.replace(fitness__balanced=True)
    model = fitted(*overlapping(1500, one_in=11), balanced, estimator=estimator)
    assert model.result_.strategy.fitness.balanced
    assert model.score(*overlapping(4000, seed=1)) > 0.75  # the best possible is 0.79


def test_sentinels_do_not_cost_the_useful_column():
    X, y = one_useful_column(400)
    X[[3, 50], 0] = -999999, 1e12
    model = fitted(X, y)
    assert model.support_[0] and model.score(*one_useful_column(2000, seed=1)) > 0.95


@pytest.mark.parametrize(
    ("kind", "metric"),
    [("yes", "euclidean"), ("yes", "cosine"), ("one", "manhattan"), ("measurement", "euclidean")],
)
def test_being_missing_can_be_the_only_sign_of_a_class(kind, metric):
    def table(seed):
        rng = np.random.default_rng(seed)
        y = rng.random(400) < 0.3
        cells = {"yes": "yes", "one": 1.0, "measurement": rng.normal(size=400)}[kind]
        X = pd.DataFrame(rng.normal(size=(400, 6))).add_prefix("noise").assign(sign=cells)
        return X.assign(sign=X["sign"].mask(y)), y

    assert fitted(*table(0), AUTO.replace(metric=metric)).score(*table(1)) > 0.97


@pytest.mark.filterwarnings("ignore::evosel.LeakWarning")
def test_a_tripled_table_gives_about_the_same_classifier_and_no_row_twice():
    X, y = overlapping(200, 6)
    test = overlapping(4000, 6, seed=1)
    once, thrice = fitted(X, y), fitted(np.tile(X, (3, 1)), np.tile(y, 3))
    assert abs(thrice.score(*test) - once.score(*test)) < 0.04
    assert len(set(thrice.sample_indices_ % 200)) == len(thrice.sample_indices_) < 40


def test_a_column_that_differs_from_the_pilots_choice_pays_a_price():
    X, y = overlapping(100)
    X, runs = np.column_stack((X, np.zeros(100))), []  # the last column changes no distance
    strategy = AUTO.replace(fitness__size_price=0, generations=0)
    evosel.select(X, y, strategy, only="columns", random_state=0, callbacks=runs.append)
    planned = runs[0].scorer.plan.starts[0][0]
    genomes = np.array([planned, planned ^ [False, False, True]])
    as_planned, changed = runs[0].scorer(runs[0].problem.decode(genomes))
    assert as_planned - changed == pytest.approx(0.04 * 100**0.5, abs=1e-3)


def test_under_cosine_the_length_of_a_row_does_not_matter():
    X, y = overlapping(200, 6, apart=3)
    lengths = 2.0 ** np.random.default_rng(0).integers(-8, 8, (200, 1))
    cosine = AUTO.replace(metric="cosine")
    plain, stretched = (evosel.select(T, y, cosine, random_state=0) for T in (X, X * lengths))
    assert np.array_equal(plain.features, stretched.features)
    assert np.array_equal(plain.instances, stretched.instances)


def test_with_few_rows_allowed_it_beats_as_many_random_rows():
    X, y = map(np.asarray, evosel.load_dataset("digits"))
    model = fitted(X[:900], y[:900], max_instances=20)
    chance = KNeighborsClassifier(1).fit(X[:20], y[:20]).score(X[900:], y[900:])  # two of each
    assert len(model.sample_indices_) <= 20 and model.score(X[900:], y[900:]) > chance + 0.05


def test_validation_rows_score_the_subsets():
    X, y = overlapping(200, apart=8)
    validation = overlapping(50, seed=1, apart=8)[0], np.full(50, 7)
    validation[1][:20] = overlapping(50)[1][:20]  # the rest are of a class unknown in training
    assert evosel.select(X, y, validation=validation, random_state=0).search_accuracy == 0.4


def test_a_model_that_cannot_read_the_table_says_so():
    X, y = overlapping(100, 5)
    with pytest.raises(ValueError, match="Negative"):
        evosel.select(X, y, estimator=MultinomialNB())


@pytest.mark.parametrize("factor", [1e-25, 1e25])
def test_unscaled_values_past_its_range_are_refused(factor):
    X, y = overlapping(40)
    with pytest.raises(ValueError, match="scaling='robust'"):
        evosel.select(factor * X, y, AUTO.replace(scaling=None))


def test_it_picks_parts_that_suit_the_job():
    X, y = overlapping(60, 4)
    short = AUTO.replace(generations=2)
    regression = evosel.select(X, X[:, 0], short, estimator=LinearRegression(), only="features")
    assert regression.features[0]
    joint = evosel.select(X, y, short, estimator=LogisticRegression())
    assert isinstance(joint.strategy.fitness, ModelNeeds)
    for fitness in Wrapper(GaussianNB()), "weighted":
        assert evosel.select(X, y, short.replace(fitness=fitness)).strategy.improvement is None
    assert evosel.select(X, y, only="features", random_state=0).instances.all()
    assert evosel.select(X, y, only="instances", random_state=0).features.all()


@pytest.mark.parametrize(("rows", "classes"), [(2, 2), (3, 2), (5, 2), (9, 2), (9, 9), (1500, 700)])
def test_every_class_keeps_a_row(rows, classes):
    X, y = overlapping(rows)[0], np.arange(rows) % classes
    assert len(set(y[evosel.select(X, y, random_state=0).instances])) == classes
