"""Selecting rows, or rows and columns, for the user's own model."""

import numpy as np
import pandas as pd
import pytest
from evosel_plugins.models.rows import fitness, guide, planning, trials
from evosel_plugins.models.rows.merit import _points_of_auc
from scipy import sparse
from sklearn.datasets import make_blobs, make_moons
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.model_selection import TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

import evosel

AUTO = evosel.Strategy.preset("auto")
SHORT = AUTO.replace(generations=3)


def moons(n_rows, seed=0, noise=0.25):
    return make_moons(n_rows, noise=noise, random_state=seed)


def rows_for(model, X, y, strategy=SHORT, **options):
    return evosel.select(X, y, strategy, estimator=model, only="rows", random_state=0, **options)


def score_on_new_rows(model, X, y, kept, new):
    return model.fit(X[kept], y[kept]).score(*new)


def random_score(model, X, y, size, new):
    samples = [np.random.default_rng(seed).permutation(len(y))[:size] for seed in range(10)]
    return np.mean([score_on_new_rows(model, X, y, rows, new) for rows in samples])


@pytest.mark.parametrize("model", [SVC(C=10), DecisionTreeClassifier(random_state=0)])
def test_a_twentieth_trains_as_well_as_a_random_fifth(model):
    (X, y), new = moons(800), moons(4000, seed=1)
    kept = rows_for(model, X, y, AUTO, max_instances=40).instances
    assert kept.sum() <= 40
    assert score_on_new_rows(model, X, y, kept, new) > random_score(model, X, y, 160, new)


def test_exchanges_improve_on_the_grown_subset():
    X, y = moons(600)
    best = rows_for(DecisionTreeClassifier(), X, y, AUTO, max_instances=30).logbook.select("best")
    assert len(best) == 21 and best[-1] > best[0]


def test_wrong_labels_are_dropped_with_no_cap():
    (X, truth), new, model = moons(600, noise=0.1), moons(2000, 1, 0.1), KNeighborsClassifier(3)
    is_wrong = np.random.default_rng(0).random(600) < 0.2
    y = truth ^ is_wrong
    kept = rows_for(model, X, y).instances
    assert is_wrong[kept].mean() < 0.03
    assert score_on_new_rows(model, X, y, kept, new) > model.fit(X, y).score(*new) + 0.05


def test_a_model_that_needs_every_row_keeps_them_until_size_is_worth_more():
    X = np.random.default_rng(0).random((600, 2))
    y = (6 * X).astype(int).sum(axis=1) % 2  # a chessboard
    model = KNeighborsClassifier(1)
    assert rows_for(model, X, y).instances.mean() > 0.9
    assert rows_for(model, X, y, SHORT.replace(fitness__size_price=200)).instances.mean() <= 0.5


def test_an_easy_table_shrinks_with_no_cap():
    X, y = make_blobs(4000, centers=[[0, 0], [3, 0]], random_state=0)
    assert rows_for(LogisticRegression(), X, y).instances.mean() <= 0.25


def rare_table(n_rows, seed):
    rng = np.random.default_rng(seed)
    y = (rng.random(n_rows) < 0.04).astype(int)
    return rng.normal(size=(n_rows, 6)) + np.outer(y, [1.2, 1.2, 0, 0, 0, 0]), y


@pytest.mark.parametrize("job", [{"only": "rows", "max_instances": 75}, {"only": "rows"}, {}])
def test_a_rare_class_keeps_its_auc(job):
    (X, y), (new_X, new_y), model = rare_table(1500, 0), rare_table(6000, 1), LogisticRegression()
    result = evosel.select(X, y, SHORT, estimator=model, random_state=0, **job)
    whole = roc_auc_score(new_y, model.fit(X, y).decision_function(new_X))
    values = model.fit(*result.apply(X, y)).decision_function(new_X[:, result.features])
    assert roc_auc_score(new_y, values) > whole - 0.02


def test_balanced_finds_more_of_a_rare_class_than_accuracy_does():
    (X, y), (new_X, new_y), model = rare_table(1000, 0), rare_table(4000, 1), LogisticRegression()
    results = [
        rows_for(model, X, y, SHORT.replace(fitness__balanced=True), max_instances=60),
        rows_for(model, X, y, max_instances=60, scoring="accuracy"),
    ]
    balanced, plain = (
        balanced_accuracy_score(new_y, model.fit(*result.apply(X, y)).predict(new_X))
        for result in results
    )
    assert balanced > plain + 0.1


def test_the_rows_parts_of_auc_average_to_the_weighted_auc():
    rng = np.random.default_rng(0)
    y, values, weights = rng.integers(2, size=200), rng.integers(9, size=200), rng.random(200)
    points = _points_of_auc(values + y, np.eye(2, dtype=bool)[y], weights)
    assert points.mean() == pytest.approx(roc_auc_score(y, values + y, sample_weight=weights))


def waves(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n_rows, 2))
    return X, 100 * np.sin(2 * X[:, 0]) * X[:, 1] + rng.normal(0, 10, n_rows)


def test_a_regressors_rows_beat_a_random_sample_half_as_large_again():
    (X, y), new, model = waves(800, 0), waves(2000, 1), KNeighborsRegressor(3)
    kept = rows_for(model, X, y, max_instances=60).instances
    assert score_on_new_rows(model, X, y, kept, new) > random_score(model, X, y, 90, new)


def test_an_error_score_is_the_models_own_in_percent_of_a_constants():
    X, y = waves(400, 0)
    model = KNeighborsRegressor(3)
    result = rows_for(model, X, y, max_instances=40, scoring="neg_mean_absolute_error")
    error = np.abs(model.fit(*result.apply(X, y)).predict(X) - y).mean()
    assert result.fitness == pytest.approx(1 - 100 * error / np.abs(y - y.mean()).mean())


@pytest.mark.parametrize("kind", ["cv", "groups", "validation"])
def test_the_fitness_is_the_score_on_the_users_own_test_rows(kind):
    (X, y), new, model = moons(300), moons(100, seed=1), GaussianNB()
    options = {
        "cv": {"cv": TimeSeriesSplit(2)},
        "groups": {"groups": np.arange(300) % 2},
        "validation": {"validation": new},
    }[kind]
    result = rows_for(model, X, y, max_instances=30, scoring="f1", **options)
    halves = np.arange(0, 300, 2), np.arange(1, 300, 2)
    folds = {"cv": TimeSeriesSplit(2).split(X), "groups": [halves, halves[::-1]]}.get(kind, [])
    tests = [(train, (X[test], y[test])) for train, test in folds] or [(np.arange(300), new)]
    scores = []
    for train, test in tests:
        rows = train[result.instances[train]]
        scores.append(evosel.data.get_scorer(model, "f1")(model.fit(X[rows], y[rows]), *test))
    assert result.fitness == pytest.approx(100 * np.mean(scores) + 1)


def test_rows_of_no_weight_are_neither_kept_nor_counted():
    X, truth = moons(600, noise=0.1)
    weights = (np.arange(600) % 3 == 0).astype(float)
    y = np.where(weights > 0, truth, 1 - truth)
    options = {"max_instances": 30, "fit_params": {"sample_weight": weights}}
    kept = rows_for(SVC(C=10), X, y, **options).instances
    assert weights[kept].all()
    assert SVC(C=10).fit(X[kept], y[kept]).score(X, truth) > 0.95


def test_the_joint_job_drops_noise_columns_and_keeps_to_every_limit():
    X, y = make_blobs(600, centers=3 * np.eye(3)[:, :2], random_state=0)
    X = np.hstack([X, np.random.default_rng(0).normal(size=(600, 8))])
    limits = {"max_instances": 30, "min_per_class": 9, "max_features": 3, "fixed_features": [9]}
    result = evosel.select(X, y, SHORT, estimator=GaussianNB(), random_state=0, **limits)
    assert result.feature_names == [0, 1, 9]
    assert result.instances.sum() <= 30 and np.bincount(y[result.instances]).min() >= 9


@pytest.mark.parametrize("kind", ["text and gaps", "sparse", "several targets"])
def test_any_kind_of_table_gives_rows_that_train_the_model(kind):
    X, y = make_blobs(300, centers=[[0, 0], [4, 4]], random_state=0)
    model = RidgeClassifier()
    if kind == "text and gaps":
        X = pd.DataFrame({"a": np.where(X[:, 0] > 5, np.nan, X[:, 0]), "b": X[:, 1] > 2})
        X["b"] = X["b"].map({True: "high", False: "low"})
    elif kind == "sparse":
        X = sparse.hstack([X, sparse.random(300, 400, 0.01, random_state=0)]).tocsr()
    else:
        model, y = Ridge(), X @ [[1, 2], [3, 4]]
    result = rows_for(model, X, y, max_instances=20)
    assert result.instances.sum() == 20 and result.fitness > 90


@pytest.mark.parametrize("cap", [None, 9, 12])
def test_a_model_is_never_left_with_fewer_rows_than_it_needs(cap):
    X, y = evosel.load_dataset("wine")
    model = evosel.SubsetClassifier(KNeighborsClassifier(7), SHORT, max_instances=cap)
    assert len(model.set_params(random_state=0).fit(X, y).sample_indices_) >= 7
    assert len(model.predict(X)) == len(X)


def test_a_cap_that_the_model_cannot_work_under_raises_its_error():
    with pytest.raises(ValueError, match="n_neighbors"):
        rows_for(KNeighborsClassifier(7), *moons(100), max_instances=4)


def test_a_scorer_that_cannot_work_fails_on_its_first_call():
    calls = []

    def broken(model, X, y):
        calls.append(model)
        raise KeyError("no such column")

    with pytest.raises(KeyError, match="no such column"):
        rows_for(GaussianNB(), *moons(200), max_instances=20, scoring=broken)
    assert len(calls) == 1


@pytest.mark.parametrize("job", [{"only": "rows"}, {"only": "rows", "max_instances": 60}, {}])
def test_an_unknown_model_is_never_fitted_on_most_of_a_tall_table(monkeypatch, job):
    sizes = []

    class Spy(GaussianNB):
        def fit(self, X, y):
            sizes.append(len(y))
            return super().fit(X, y)

    spy = Spy()
    for module in fitness, guide, trials:
        monkeypatch.setattr(module, "TALL_ROWS", 1000)
    monkeypatch.setattr(planning, "_ROWS_TO_CHOOSE_COLUMNS", 300)
    monkeypatch.setattr(trials, "_JUDGED_ROWS", 400)
    (X, y), new = moons(1500), moons(2000, seed=1)
    result = evosel.select(X, y, SHORT, estimator=spy, random_state=0, **job)
    assert max(sizes) <= 500
    assert score_on_new_rows(spy, X, y, result.instances, new) > spy.fit(X, y).score(*new) - 0.02


@pytest.mark.parametrize("model", [SVC(), LinearSVC(dual=True, max_iter=10_000)])
def test_workers_do_not_change_the_result(model):
    alone, shared = (rows_for(model, *moons(300), max_instances=30, n_jobs=n) for n in (1, 2))
    assert (alone.instances == shared.instances).all() and alone.fitness == shared.fitness


@pytest.mark.parametrize("stop", [5, 19, 28])
def test_a_resumed_search_equals_an_unbroken_one(stop, tmp_path):
    def search(evaluations, **options):
        strategy = AUTO.replace(max_evaluations=evaluations)
        return rows_for(GaussianNB(), *moons(200), strategy, max_instances=30, **options)

    first = search(stop, checkpoint=tmp_path / "run")
    assert first.evaluations <= stop and first.instances.sum() == 30
    resumed, unbroken = search(40, checkpoint=tmp_path / "run"), search(40)
    assert (resumed.instances == unbroken.instances).all()
    assert resumed.logbook.select("best") == unbroken.logbook.select("best")
    assert resumed.evaluations == unbroken.evaluations


def test_a_search_with_no_time_still_answers_within_the_limits():
    X, y = moons(300)
    result = rows_for(SVC(), X, y, AUTO.replace(max_seconds=1e-6), max_instances=30)
    assert result.stopped == "max_seconds" and not result.scored
    assert result.instances.sum() == 30 and len(set(y[result.instances])) == 2


def test_every_entry_point_runs_the_same_search():
    X, y = moons(200)
    options = {"estimator": SVC(), "max_instances": 20, "random_state": 0}
    selector = evosel.InstanceSelector(SHORT, **options).fit(X, y)
    classifier = evosel.SubsetClassifier(strategy=SHORT, **options).fit(X, y)
    rows_only = evosel.select(X, y, SHORT, only="rows", **options)
    assert (selector.result_.instances == rows_only.instances).all()
    assert (classifier.result_.instances == evosel.select(X, y, SHORT, **options).instances).all()


def test_the_algorithm_refuses_another_fitness():
    with pytest.raises(ValueError, match="needs the fitness 'model_needs'"):
        evosel.select(*moons(50), evosel.Strategy(algorithm="row_exchange"))
