"""The three estimators, as scikit-learn and imbalanced-learn use them."""

import pickle
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pytest
from evosel_plugins import Wrapper
from sklearn import clone, config_context
from sklearn.datasets import load_wine, make_classification
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import Ridge
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_predict, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC
from sklearn.utils import estimator_checks, estimator_html_repr

import evosel
from evosel import FeatureSelector, InstanceSelector, SubsetClassifier

ESTIMATORS = [FeatureSelector, InstanceSelector, SubsetClassifier]
SHORT = evosel.Strategy(population_size=10, generations=5, keep_classes=True)
TINY = SHORT.replace(population_size=4, generations=1)
X, y = load_wine(return_X_y=True, as_frame=True)
X.index = y.index = [f"bottle {number}" for number in range(len(X))]
WEIGHTS = pd.Series(np.arange(1.0, len(X) + 1), X.index)
GROUPS = np.arange(len(X)) % 9


class Spy(DummyClassifier):
    """Keeps what it was trained on, and on which rows it was asked."""

    calls = []  # noqa: RUF012 (shared by all clones)

    def fit(self, X, y, sample_weight=None):
        self.X_, self.y_, self.weights_ = X, y, sample_weight
        return super().fit(X, y)

    def predict(self, X):
        Spy.calls.append((self.X_.index, X.index, self.weights_))
        return super().predict(X)


def make_sampling_pipeline(*steps):
    """These tests also run on the newest scikit-learn, which imbalanced-learn may not support."""
    return pytest.importorskip("imblearn.pipeline").make_pipeline(*steps)


@pytest.fixture
def calls():
    Spy.calls.clear()
    return Spy.calls


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_scikit_learns_checks_pass_with_the_defaults(kind):
    estimator_checks.check_estimator(kind())
    estimator_checks.check_dataframe_column_names_consistency(kind.__name__, kind())


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_global_output_transform_pandas,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_get_feature_names_out_error,
    ],
)
def test_output_containers_and_feature_names(check):
    check("FeatureSelector", FeatureSelector(TINY))


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_an_estimator_is_one_call_to_select(kind):
    only = {FeatureSelector: "features", InstanceSelector: "instances"}.get(kind)
    fitted = kind(random_state=3).fit(X, y)
    expected = evosel.select(X, y, random_state=3, only=only)
    np.testing.assert_array_equal(fitted.result_.features, expected.features)
    np.testing.assert_array_equal(fitted.result_.instances, expected.instances)
    assert expected.instances.all() == (only == "features")
    assert expected.features.all() == (only == "instances")
    assert kind.__name__ in estimator_html_repr(fitted.set_params(strategy=SHORT))


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (FeatureSelector("chc"), "selects none"),
        (InstanceSelector("prakash"), "selects none"),
        (FeatureSelector(scoring="f1"), "scoring can only be used with an `estimator`"),
        (SubsetClassifier(Ridge()), "needs a classifier"),
    ],
)
def test_what_cannot_work_is_refused(estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(X, y)


@pytest.mark.parametrize("encoding", ["features", "instances", "both"])
@pytest.mark.parametrize("n_neighbors", [1, 3])
def test_the_compact_model_is_the_rule_that_the_search_scored(encoding, n_neighbors):
    data, labels = make_classification(300, 8, n_informative=4, n_classes=3, random_state=0)
    strategy = SHORT.replace(encoding=encoding, fitness__n_neighbors=n_neighbors)
    model = SubsetClassifier(strategy=strategy, random_state=0).fit(data[:100], labels[:100])
    assert model.support_.all() == (encoding == "instances")
    assert (len(model.sample_indices_) == 100) == (encoding == "features")
    scaled = MinMaxScaler().fit(data[:100]).transform(data)[:, model.support_]
    rows = model.sample_indices_
    oracle = KNeighborsClassifier(n_neighbors).fit(scaled[rows], labels[rows])
    np.testing.assert_array_equal(model.predict(data), oracle.predict(scaled))
    np.testing.assert_allclose(model.predict_proba(data), oracle.predict_proba(scaled))


def test_a_tie_goes_to_the_earliest_row():
    assert evosel.SubsetModel([[2], [0]], ["z", "a"]).predict([[1]]).tolist() == ["z"]


def test_a_named_preset_keeps_its_fitness_whatever_the_estimator():
    strategy = evosel.Strategy.preset("ishibuchi").replace(generations=20)
    alone, given = (SubsetClassifier(e, strategy, random_state=0).fit(X, y) for e in (None, SVC()))
    np.testing.assert_array_equal(given.sample_indices_, alone.sample_indices_)
    oracle = SVC().fit(*alone.result_.apply(X, y))
    kept = X.loc[:, alone.support_]
    np.testing.assert_array_equal(given.decision_function(X), oracle.decision_function(kept))
    assert not hasattr(given, "predict_proba")


def test_a_class_with_no_kept_row_has_probability_zero():
    for estimator in None, GaussianNB():
        model = evosel.SubsetModel(X, y, instances=y != 1, estimator=estimator)
        probabilities = model.predict_proba(X)
        assert not probabilities[:, 1].any()
        np.testing.assert_array_equal(probabilities.argmax(axis=1), model.predict(X))


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("container", [pd.Series.copy, np.array, list])
def test_kept_rows_keep_their_label_order_and_weight(routing, container):
    with config_context(enable_metadata_routing=routing):
        spy = Spy().set_fit_request(sample_weight=True) if routing else Spy()
        model = SubsetClassifier(spy, SHORT, random_state=0)
        model.fit(X, y, sample_weight=container(WEIGHTS))
    rows, spy = model.sample_indices_, model.estimator_
    pd.testing.assert_frame_equal(spy.X_, X.iloc[rows, model.support_])
    pd.testing.assert_series_equal(spy.y_, y.iloc[rows])
    np.testing.assert_array_equal(spy.weights_, WEIGHTS.iloc[rows])


def test_the_nearest_neighbor_rule_takes_no_weights():
    with pytest.raises(TypeError, match="sample_weight"):
        SubsetClassifier().fit(X, y, sample_weight=WEIGHTS)


def test_dropping_rows_inside_cross_validation_predicts_every_test_row(calls):
    assert (cross_val_predict(SubsetClassifier(random_state=0), X, y, cv=2) == y).mean() > 0.8
    for model in (
        SubsetClassifier(Spy(), SHORT, random_state=0),
        make_sampling_pipeline(InstanceSelector(random_state=0), Spy()),
    ):
        calls.clear()
        cross_validate(model, X, y, cv=2, error_score="raise")
        assert [(len(train) < 89, len(test)) for train, test, _ in calls] == [(True, 89)] * 2


@pytest.mark.parametrize("kind", [FeatureSelector, InstanceSelector])
def test_groups_and_weights_are_routed_through_a_pipeline(kind, calls):
    with config_context(enable_metadata_routing=True):
        spy = Spy().set_fit_request(sample_weight=True)
        selector = kind(TINY, estimator=spy, cv=GroupKFold(3), random_state=0)
        final = GaussianNB().set_fit_request(sample_weight=False)
        make_sampling_pipeline(selector, final).fit(X, y, groups=GROUPS, sample_weight=WEIGHTS)
    group_of = pd.Series(GROUPS, X.index)
    assert calls
    for train, test, weights in calls:
        assert not set(group_of[train]) & set(group_of[test])
        pd.testing.assert_series_equal(weights, WEIGHTS[train])


@pytest.mark.parametrize("own_score", [False, True])
def test_weights_are_routed_to_a_score_that_asks_for_them(own_score):
    with config_context(enable_metadata_routing=True):
        model = GaussianNB().set_fit_request(sample_weight=False)
        model.set_score_request(sample_weight=own_score)
        weighted = make_scorer(accuracy_score).set_score_request(sample_weight=True)
        options = {"scoring": None if own_score else weighted, "cv": 3}
        selector = FeatureSelector(TINY, estimator=model, random_state=0, **options)
        kept = selector.fit_transform(X, y, sample_weight=WEIGHTS)
        oracle = cross_validate(model, kept, y, params={"sample_weight": WEIGHTS}, **options)
    assert selector.result_.fitness == pytest.approx(oracle["test_score"].mean(), abs=1e-12)


@pytest.mark.parametrize("strategy", ["auto", "random", SHORT, SHORT.replace(mutation="bit_flip")])
def test_a_grid_search_really_varies_the_strategy(strategy):
    grid = {"strategy__population_size": [4, 6], "strategy__mutation__rate": [0.25]}
    grid |= {"strategy__generations": [1]}
    if strategy == "random":
        grid["strategy__mutation"] = ["bit_flip"]
    seen = []

    def scoring(pipeline, X, y):
        used = pipeline[0].result_.strategy
        seen.append((used.population_size, used.mutation.rate))
        return 0.0

    pipeline = make_pipeline(FeatureSelector(strategy, random_state=0), GaussianNB())
    grid = {f"featureselector__{name}": values for name, values in grid.items()}
    GridSearchCV(pipeline, grid, scoring=scoring, cv=2, refit=False, error_score="raise").fit(X, y)
    assert seen == [(4, 0.25)] * 2 + [(6, 0.25)] * 2
    assert (SHORT.population_size, SHORT.mutation.rate) == (10, 0.01)


def test_a_clone_fits_alike_and_a_pickle_predicts_in_a_new_process(tmp_path):
    model = SubsetClassifier(random_state=0).fit(X, y)
    np.testing.assert_array_equal(clone(model).fit(X, y).sample_indices_, model.sample_indices_)
    (path := tmp_path / "model.pickle").write_bytes(pickle.dumps((model, X)))
    code = "import pickle, sys; m, X = pickle.load(open(sys.argv[1], 'rb')); print(*m.predict(X))"
    printed = subprocess.check_output([sys.executable, "-c", code, path], text=True)
    assert printed.split() == model.predict(X).astype(str).tolist()


def test_a_pickle_holds_the_kept_cells_only():
    data, labels = make_classification(2000, 30, random_state=0)
    model = SubsetClassifier(strategy=SHORT, max_instances=20, random_state=0).fit(data, labels)
    assert len(pickle.dumps(model)) < data.nbytes / 20


@pytest.mark.parametrize(
    ("kind", "only", "limits"),
    [
        (FeatureSelector, "columns", {"feature_costs": np.arange(13), "max_cost": 9}),
        (InstanceSelector, "rows", {"max_instances": 30}),
        (SubsetClassifier, None, {"max_features": 3}),
    ],
)
def test_a_model_its_scoring_and_its_folds_mean_what_they_mean_to_select(kind, only, limits):
    job = {"estimator": GaussianNB(), "scoring": "f1_macro", "cv": 2, "random_state": 0, **limits}
    fitted, expected = (
        kind(strategy=TINY, **job).fit(X, y),
        evosel.select(X, y, TINY, only=only, **job),
    )
    assert fitted.result_.logbook == expected.logbook
    assert fitted.result_.feature_names == expected.feature_names
    assert 0.5 < expected.fitness <= 1  # an F1, and not the preset's own fitness


def test_a_wrappers_subclass_and_its_penalty_are_kept():
    class Mine(Wrapper):
        pass

    strategy = TINY.replace(fitness=Mine(penalty=0.25))
    fitted = FeatureSelector(strategy, estimator=GaussianNB(), cv=2, random_state=0).fit(X, y)
    assert type(fitted.result_.strategy.fitness) is Mine
    score = cross_validate(GaussianNB(), fitted.transform(X), y, cv=2)["test_score"].mean()
    assert fitted.result_.fitness == pytest.approx(score - 0.25 * fitted.support_.mean())


def test_the_model_inside_a_fitness_is_the_one_that_predicts():
    strategy = TINY.replace(fitness=Wrapper(SVC(), cv=2))
    model = SubsetClassifier(strategy=strategy, random_state=0).fit(X, y)
    oracle = SVC().fit(*model.result_.apply(X, y))
    expected = oracle.decision_function(X.loc[:, model.support_])
    np.testing.assert_array_equal(model.decision_function(X), expected)
    assert not hasattr(model, "predict_proba")


def test_a_fitness_may_make_the_classifier_that_it_scored():
    @dataclass
    class Bayes(evosel.Fitness):
        def bind(self, problem):
            return lambda subsets: -subsets.sizes[0]

        def model(self, result, X, y):
            return GaussianNB().fit(X, y)

    model = SubsetClassifier(strategy=TINY.replace(fitness=Bayes()), random_state=0).fit(X, y)
    np.testing.assert_array_equal(model.predict_proba(X), GaussianNB().fit(X, y).predict_proba(X))


@pytest.mark.parametrize("metric", ["cosine", "manhattan"])
def test_the_compact_model_follows_the_metric(metric):
    model = SubsetClassifier(strategy=SHORT.replace(metric=metric, scaling=None), random_state=0)
    data, labels = make_classification(200, 8, random_state=0)
    model.fit(data[:100], labels[:100])
    oracle = KNeighborsClassifier(1, metric=metric).fit(
        *model.result_.apply(data[:100], labels[:100])
    )
    np.testing.assert_array_equal(model.predict(data), oracle.predict(data[:, model.support_]))


@pytest.mark.parametrize(
    "names",
    [list(X.columns), range(13), range(400, 413), [("p", i) for i in range(13)], ["a", *range(12)]],
)
def test_a_frame_may_have_only_the_kept_columns_in_any_order(names):
    frame = X.set_axis(pd.Index(names), axis=1)
    options = {"strategy": SHORT, "min_features": 3, "max_features": 5, "random_state": 0}
    selector, model = FeatureSelector(**options), SubsetClassifier(**options)
    kept = selector.fit_transform(frame, y)
    pd.testing.assert_frame_equal(selector.transform(kept.iloc[:, ::-1]), kept)
    expected = model.fit(frame, y).predict(frame)
    np.testing.assert_array_equal(
        model.predict(frame.loc[:, model.support_].iloc[:, ::-1]), expected
    )
    with pytest.raises(ValueError, match=r"features|feature names"):
        selector.transform(kept.iloc[:, 1:])
    if not hasattr(model, "feature_names_in_"):  # scikit-learn refuses text names out of order
        pd.testing.assert_frame_equal(selector.transform(frame.iloc[:, ::-1]), kept)
        np.testing.assert_array_equal(model.predict(frame.iloc[:, ::-1]), expected)


def test_polars_frames_go_in_and_come_out():
    frame = pl.DataFrame(X.to_dict("list")).with_columns(kind=pl.Series(["a", None] * 89))
    labels = pl.Series("class", y.tolist())
    selector = FeatureSelector(SHORT, fixed_features=["kind"], random_state=0).fit(frame, labels)
    kept = frame.select(selector.get_feature_names_out().tolist())
    assert selector.transform(frame).equals(kept)
    assert selector.transform(kept[:, ::-1]).equals(kept)
    sampler = InstanceSelector(SHORT, random_state=0)
    rows, their_labels = sampler.fit_resample(frame, labels)
    assert rows.equals(frame[sampler.sample_indices_])
    assert their_labels.equals(labels[sampler.sample_indices_])
    with pytest.raises(ValueError, match="same order"):
        SubsetClassifier(strategy=SHORT).fit(frame, labels).predict(frame[:, ::-1])
