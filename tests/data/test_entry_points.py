"""Every entry point allows for copies and identifiers, and takes polars and several targets."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal, assert_series_equal
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import evosel

pytestmark = pytest.mark.filterwarnings("ignore::evosel.LeakWarning")

AUTO = evosel.Strategy.preset("auto")
SHORT = evosel.Strategy(population_size=6, generations=2)


def noise(m=150):
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.normal(size=(m, 3)), columns=list("abc")), rng.integers(2, size=m)


def noise_twice():
    X, y = noise()
    return pd.concat([X, X]), np.tile(y, 2)


def patients():
    X, y = noise(300)
    return X.assign(patient_id=np.arange(300) // 5 * 7), np.repeat(y[:60], 5)


def test_copies_are_reported_and_do_not_vouch_for_each_other_unless_asked():
    with pytest.warns(evosel.LeakWarning, match="150 of the 300 rows are copies"):
        careful = evosel.select(*noise_twice(), only="columns", random_state=0)
    trusting = AUTO.replace(prevent_leaks=False)
    fooled = evosel.select(*noise_twice(), trusting, only="columns", random_state=0)
    assert careful.search_accuracy < 0.7 < 0.95 < fooled.search_accuracy
    assert "copies" in careful.notes[0]
    assert careful.strategy.prevent_leaks is True


@pytest.mark.parametrize("table", [noise_twice, patients])
@pytest.mark.parametrize("cv", [None, 3, KFold(3, shuffle=True)], ids=str)
def test_a_models_folds_keep_copies_and_patients_together(table, cv):
    options = {"estimator": DecisionTreeClassifier(), "scoring": "accuracy", "only": "columns"}
    assert evosel.select(*table(), SHORT, cv=cv, random_state=0, **options).fitness < 0.7


@pytest.mark.parametrize("estimator", [None, GaussianNB()])
def test_the_papers_presets_take_the_table_as_it_is(estimator):
    strategy = evosel.Strategy.preset("ishibuchi").replace(generations=30)
    result = evosel.select(*patients(), strategy, estimator=estimator, random_state=0)
    assert (result.notes, result.feature_names) == ((), ["patient_id"])


@pytest.mark.parametrize("column", ["patient_id", "row"])
def test_an_identifier_is_kept_only_if_it_is_fixed(column):
    X, y = noise(200)[0], np.arange(200) // 100
    X[column] = np.arange(200) // 4 if column == "patient_id" else np.arange(200)
    with pytest.warns(evosel.LeakWarning, match=rf"fixed_features=\['{column}'\]"):
        assert not evosel.FeatureSelector(random_state=0).fit(X, y).support_[3]
    fixed = evosel.select(X, y, fixed_features=[column], random_state=0)
    assert fixed.notes == ()
    assert fixed.search_accuracy > 0.9


@pytest.mark.parametrize("estimator", [None, DecisionTreeClassifier()])
def test_a_search_of_the_rows_returns_an_identifier_but_trains_nothing_on_it(estimator):
    X, y = noise(200)[0].assign(id=np.arange(200)), np.arange(200) // 100
    result = evosel.select(X, y, estimator=estimator, only="rows", max_instances=20, random_state=0)
    assert list(result.apply(X, y)[0]) == list(X)
    model = evosel.SubsetModel.of(result, X, y, estimator)
    assert (model.predict(X) == model.predict(X.assign(id=0))).all()
    assert not result.search_accuracy > 0.8


@pytest.mark.parametrize("table", [noise_twice, patients])
def test_held_out_scores_on_random_labels_are_near_chance(table):
    assert evosel.estimate(*table(), random_state=0).accuracy < 0.65
    study = evosel.ablate([SHORT], datasets=[table()], cv=KFold(3, shuffle=True), progress=False)
    assert study.runs["test_accuracy"].max() < 0.7


def polars_table():
    X, _ = noise()
    word = [None if abs(b) < 0.1 else "up" if b > 0 else "down" for b in X.b]
    frame = pl.DataFrame({"a": X.a.tolist(), "word": word, "count": [1, None, 3] * 50})
    return frame, pl.Series("label", np.where(X.b > 0, "yes", "no"))


def test_polars_goes_in_and_comes_out_of_the_estimators():
    X, y = polars_table()
    assert_frame_equal(evosel.FeatureSelector(random_state=0).fit_transform(X, y), X[["word"]])
    sampler = evosel.InstanceSelector(random_state=0)
    X_kept, y_kept = sampler.fit_resample(X, y)
    assert_frame_equal(X_kept, X[sampler.sample_indices_])
    assert_series_equal(y_kept, y[sampler.sample_indices_])
    assert evosel.SubsetClassifier(random_state=0).fit(X, y).score(X, y) > 0.9


def test_the_users_model_gets_polars_frames():
    seen = set()

    class Spy(GaussianNB):
        def fit(self, X, y):
            seen.add(type(X))
            return super().fit(X, y)

    X, y = noise()
    X = pl.DataFrame(X.to_dict("list"))
    evosel.estimate(X, pl.Series(y), SHORT, estimator=Spy(), only="columns", random_state=0)
    assert seen == {pl.DataFrame}


def test_lightgbm_is_never_given_the_polars_text_that_would_crash_it():
    lightgbm = pytest.importorskip("lightgbm")
    X, y = polars_table()
    X = X.with_columns(kind=pl.col("word").cast(pl.Categorical))
    model = lightgbm.LGBMClassifier(n_estimators=20, n_jobs=1, verbose=-1)
    selector = evosel.FeatureSelector(SHORT, estimator=model, cv=2, random_state=0).fit(X, y)
    assert selector.result_.fitness > 0.9
    assert np.mean(evosel.SubsetModel(X, y, estimator=model).predict(X) == y.to_numpy()) > 0.9


def test_polars_needs_no_pyarrow():
    script = """
import sys
sys.modules["pyarrow"] = None
import polars as pl
from evosel.data import as_given, as_table
frame = pl.DataFrame({"a": [1, None], "b": ["x", None]}).with_columns(c=pl.date(2020, 1, 1))
assert as_given(as_table(frame)).equals(frame)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("regression", [True, False])
def test_several_targets_keep_the_columns_that_any_of_them_needs(regression):
    X, _ = noise()
    model, Y = (
        (Ridge(), X[["a", "c"]]) if regression else (DecisionTreeClassifier(), X[["a", "c"]] > 0)
    )
    result = evosel.select(X, Y, estimator=model, only="columns", max_features=2, random_state=0)
    assert result.feature_names == ["a", "c"]
