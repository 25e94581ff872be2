"""The held-out estimate, and the bias check."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from evosel_plugins import Wrapper
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score
from sklearn.model_selection import KFold, StratifiedKFold, TimeSeriesSplit, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from small_studies import SHORT, linear_target, study_of, two_classes

import evosel
from evosel.studies import estimation
from evosel.studies.trials import methods

TINY = SHORT.replace(population_size=4, generations=1)


def test_noise_is_estimated_near_chance_with_its_gap():
    rng = np.random.default_rng(0)
    X, y = rng.random((150, 20)), rng.integers(2, size=150)
    found = evosel.estimate(X, y, SHORT.replace(generations=300), random_state=0)
    assert abs(found.accuracy - 0.5) < 0.12 and abs(found.baseline_accuracy - 0.5) < 0.12
    assert found.gap == found.search_accuracy - found.accuracy > 0.15
    assert f"gap {100 * found.gap:+.1f}" in repr(found) and found.test_rows == 150
    assert (found.scoring, found.score) == ("accuracy", found.accuracy)


def test_the_estimate_is_a_study_of_one_strategy(wine):
    found = evosel.estimate(*wine, SHORT, folds=2, random_state=3, max_features=2)
    summary = study_of(wine, cv=2, repeats=1, random_state=3, max_features=2).summary()
    assert found.accuracy == pytest.approx(summary["test_accuracy"]["base"])
    assert found.baseline_accuracy == pytest.approx(summary["test_accuracy"]["no selection"])
    assert found.features <= 2


@pytest.mark.parametrize(
    ("table", "model", "scoring", "cv"),
    [
        (linear_target(), Ridge(), "neg_mean_absolute_error", TimeSeriesSplit(3)),
        (two_classes(0), GaussianNB(), "roc_auc", StratifiedKFold(3)),
    ],
)
def test_each_fold_runs_select_with_the_same_arguments(table, model, scoring, cv, monkeypatch):
    X, y = np.asarray(table[0]), table[1]
    searches = []

    def recording(*arguments, **options):
        searches.append(evosel.select(*arguments, **options))
        return searches[-1]

    monkeypatch.setattr(methods, "select", recording)
    job = {"estimator": model, "only": "columns", "scoring": scoring, "cv": cv}
    found = evosel.estimate(X, y, TINY, random_state=0, **job)
    scores = []
    for result, (train, test) in zip(searches, cv.split(X, y), strict=True):
        again = evosel.select(X[train], y[train], TINY, random_state=result.seed, **job)
        assert (again.fitness, again.feature_names) == (result.fitness, result.feature_names)
        split = [(train, test)]
        scores += [*cross_val_score(model, X[:, again.features], y, scoring=scoring, cv=split)]
    assert found.score == pytest.approx(np.mean(scores))
    whole = cross_val_score(model, X, y, scoring=scoring, cv=cv)
    assert found.baseline_score == pytest.approx(whole.mean())


def test_a_regression_of_two_targets_has_a_score_and_no_accuracy():
    X, y = linear_target()
    strategy = TINY.replace(encoding="features", fitness=Wrapper(Ridge(), cv=2))
    found = evosel.estimate(X, np.column_stack([y, -y]), strategy, folds=2, random_state=0)
    assert found.scoring == "r2" and found.baseline_score > 0.85
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["accuracy"] is None
    assert "r2" in repr(found) and "nan" not in repr(found)


def test_listed_splits_are_cut_to_each_search_s_own_rows():
    X, y = linear_target()
    job = {"estimator": Ridge(), "only": "columns", "random_state": 0}
    found = evosel.estimate(X, y, TINY, cv=KFold(3).split(X), **job)
    assert found.baseline_score == pytest.approx(cross_val_score(Ridge(), X, y, cv=3).mean())
    with pytest.raises(ValueError, match="time order"):
        evosel.estimate(X, y, TINY, cv=TimeSeriesSplit(3), folds=3, **job)


def test_a_function_of_the_result_and_the_split_is_a_score(wine):
    def columns_kept(result, split):
        assert len(split.model.predict(split.X_test)) == split.test.sum()
        return result.features.sum()

    found = evosel.estimate(*wine, SHORT, scoring=columns_kept, folds=2, random_state=0)
    assert (found.score, found.baseline_score) == (found.features, 13)


@pytest.mark.parametrize(
    ("scoring", "message"),
    [("f1_marco", "Did you mean 'f1_m"), (f1_score, "make_scorer"), (["f1", "r2"], "one scoring")],
)
def test_a_bad_scoring_is_refused_by_name(wine, scoring, message):
    with pytest.raises(ValueError, match=message):
        evosel.estimate(*wine, SHORT, scoring=scoring)


def test_sample_weights_count_in_the_score():
    X, y = two_classes(0)
    job = {"estimator": DummyClassifier(), "fit_params": {"sample_weight": 1 + 3 * y}}
    found = evosel.estimate(X, y, TINY, scoring="accuracy", folds=2, random_state=0, **job)
    assert (found.baseline_score, found.baseline_accuracy) == pytest.approx((0.8, 0.5))


def test_the_fitness_s_own_model_is_what_is_tested(iris):
    class AlwaysTwo:
        def __call__(self, subsets):
            return -subsets.sizes[0]

        def model(self, result, X, y):
            return DummyClassifier(strategy="constant", constant=2).fit(X, y)

    found = evosel.estimate(*iris, TINY.replace(fitness=AlwaysTwo()), random_state=0)
    assert found.recalls == found.baseline_recalls == {0: 0, 1: 0, 2: 1}


def test_giving_up_a_rare_class_shows_in_its_recall():
    X, y = np.random.default_rng(0).random((100, 3)), ["no"] * 95 + ["yes"] * 5
    found = evosel.estimate(X, y, TINY, estimator=DummyClassifier(), random_state=0)
    assert found.recalls == {"no": 1, "yes": 0} and found.accuracy == found.majority_share == 0.95
    assert "yes: 0.0%" in repr(found)


def test_a_class_that_no_fold_tests_is_named_and_counts_as_never_found():
    X, y = np.random.default_rng(0).normal(size=(30, 4)), np.arange(30) == 0
    found = evosel.estimate(X, y, TINY, random_state=0)
    assert found.untested_classes == [True] and found.balanced_accuracy == found.recalls[False] / 2
    assert "True: untested" in repr(found) and "the class True" in found.notes[-1]


def test_auc_is_taken_on_the_folds_that_have_both_classes():
    X, y = np.random.default_rng(0).normal(size=(40, 3)), np.arange(40) < 3
    X[:3] += 9
    job = {"estimator": LogisticRegression(), "scoring": "roc_auc", "random_state": 0}
    found = evosel.estimate(X, y, TINY.replace(generations=0), only="columns", **job)
    assert found.baseline_score == 1 and "only 3 of the 5 folds" in found.notes[-1]


def test_tiny_classes_are_no_obstacle():
    X, y = np.random.default_rng(0).random((24, 3)), list("a" * 20 + "bbb" + "c")
    assert evosel.estimate(X, y, SHORT, random_state=0).test_rows == 24
    assert evosel.estimate(X[:23], y[:23], SHORT, random_state=0, min_per_class=3).folds == 5
    with pytest.raises(ValueError, match="too few rows"):
        evosel.estimate(X[:2], ["a", "b"], SHORT)


@pytest.mark.parametrize("cv", [None, KFold(3, shuffle=True)])
def test_copies_and_identifiers_cannot_vouch_for_a_test_row(cv):
    rng = np.random.default_rng(0)
    patient = rng.permutation(np.repeat(np.arange(80), 3))
    X, y = rng.random((80, 5))[patient], rng.integers(2, size=80)[patient]
    visits = pd.DataFrame(X + rng.normal(0, 0.01, X.shape)).assign(patient_id=patient)
    for table in X, visits:
        with pytest.warns(evosel.LeakWarning) as warned:
            found = evosel.estimate(
                table, y, SHORT.replace(prevent_leaks=True), cv=cv, random_state=0
            )
        assert len(warned) == 1
        assert max(found.accuracy, found.baseline_accuracy) < 0.68
        assert found.standard_error > 0.05 and "80 groups" in found.notes[-1]


def test_a_polars_frame_gives_what_its_pandas_twin_gives():
    X, y = two_classes(0)
    twin = pl.DataFrame({name: X[name].to_numpy() for name in X})
    found = evosel.estimate(twin, pl.Series(y), SHORT, random_state=0)
    assert found == evosel.estimate(X, y, SHORT, random_state=0)


def test_predictions_in_a_column_are_not_broadcast(iris):
    class InAColumn(GaussianNB):
        def predict(self, X):
            return super().predict(X)[:, None]

    plain, column = (
        evosel.estimate(*iris, TINY, estimator=model, folds=2, random_state=0)
        for model in (GaussianNB(), InAColumn())
    )
    assert plain == column


def test_a_large_table_runs_only_the_folds_that_it_needs(wine, monkeypatch):
    monkeypatch.setattr(estimation, "_ENOUGH_TEST_ROWS", 20)
    monkeypatch.setattr(estimation, "_MOST_TEST_ROWS", 25)
    found = evosel.estimate(*wine, SHORT, random_state=0)
    assert (found.folds, found.test_rows) == (1, 25)
    X, y = wine[0], wine[1].copy()
    y[[0, 1]] = 3
    assert evosel.estimate(X, y, SHORT, random_state=0).untested_classes == []


def test_the_bias_check_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=90)
    X = pd.DataFrame(rng.normal(y[:, None], 2, (90, 5)), columns=list("abcde"))
    first, second, unseen = ((X[part::3], y[part::3]) for part in range(3))
    table = evosel.bias_check(first, second, unseen=unseen, strategy="exhaustive")
    for row, columns in ("all", list(X)), ("subset", table.attrs["features"]):

        def accuracy(references, queries=None, columns=columns):
            model = KNeighborsClassifier(1).fit(references[0][columns], references[1])
            if queries is None:
                return np.mean(model.predict(None) == references[1])
            return model.score(queries[0][columns], queries[1])

        both = pd.concat([first[0], second[0]]), np.concatenate([first[1], second[1]])
        ways = [first], [second], [both], [first, second], [second, first], [first, unseen]
        assert table.loc[row].tolist() == pytest.approx([accuracy(*way) for way in ways])
    assert table.loc["gain", "1 -> 2"] > 0
    assert evosel.bias_check(first, second, table.attrs["features"]).equals(table.iloc[:, :5])
