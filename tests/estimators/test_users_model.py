"""What a scikit-learn model is given: its weights, its columns, and a table that it can read."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from evosel_plugins.models.fitting import FoldModels
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingClassifier, VotingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import check_scoring, get_scorer
from sklearn.model_selection import KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import evosel
from evosel import ColumnCoder, FeatureSelector, SubsetClassifier, SubsetModel

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(120, 5)), columns=list("abcde"))
y = (X.b + X.e + RNG.normal(size=120) > 0).to_numpy().astype(int)
CITY = RNG.choice(["Oslo", "Lima", "Pune"], 120)
MIXED = X.assign(city=CITY, b=X.b.mask(np.arange(120) % 7 == 0))
WEIGHTS = np.where(np.arange(120) % 4 == 0, 20.0, 1.0)
FOLDS = list(KFold(3).split(X))


def keeping(table, *names):
    return table.columns.isin(names)


def fold_models(model, table=X, target=y, scoring=None, **options):
    return FoldModels(model, scoring, FOLDS, evosel.Problem(table, target, **options))


def scores(models, features):
    return [models.score(fold, features[None])[0] for fold in range(len(models.folds))]


def tree(**settings):
    return DecisionTreeClassifier(max_depth=3, random_state=0, **settings)


@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc", "neg_log_loss", "balanced_accuracy"])
def test_weights_both_train_the_model_and_score_it(scoring):
    models = fold_models(GaussianNB(), scoring=scoring, fit_params={"sample_weight": WEIGHTS})
    kept, expected = X[["a", "b"]].to_numpy(), []
    for train, test in FOLDS:
        model = GaussianNB().fit(kept[train], y[train], sample_weight=WEIGHTS[train])
        scorer = get_scorer(scoring)
        expected.append(scorer(model, kept[test], y[test], sample_weight=WEIGHTS[test]))
    np.testing.assert_allclose(scores(models, keeping(X, "a", "b")), expected, rtol=1e-12)


def test_the_column_that_decides_most_of_the_weight_wins():
    labels = np.where(WEIGHTS > 1, X.a > 0, X.b > 0)
    model = make_pipeline(StandardScaler(), LogisticRegression())
    selector = FeatureSelector("exhaustive", estimator=model, cv=3, max_features=1)
    assert selector.fit(X, labels).result_.feature_names == ["b"]
    selector.fit(X, labels, logisticregression__sample_weight=WEIGHTS)
    assert selector.result_.feature_names == ["a"]


def test_weights_may_be_kept_from_the_score():
    job = {"scoring": "accuracy", "cv": FOLDS}
    selector = FeatureSelector("exhaustive", estimator=GaussianNB(), max_features=1, **job)
    kept = selector.fit_transform(X, y, sample_weight=WEIGHTS, scoring__sample_weight=None)
    expected = cross_val_score(GaussianNB(), kept, y, params={"sample_weight": WEIGHTS}, **job)
    assert selector.result_.fitness == pytest.approx(expected.mean(), abs=1e-12)


def test_the_default_score_is_defined_when_a_fold_weighs_only_one_class():
    weights = np.where((np.arange(120) < 40) & (y == 1), 0.0, 1.0)
    models = fold_models(GaussianNB(), fit_params={"sample_weight": weights})
    assert np.isfinite(scores(models, keeping(X, "b"))).all()


def test_a_scorer_that_takes_no_weights_says_so():
    with pytest.warns(UserWarning, match="do not score it"):
        fold_models(GaussianNB(), scoring=lambda *_: 1.0, fit_params={"sample_weight": WEIGHTS})


@pytest.mark.parametrize("scoring", [None, "accuracy"])
def test_under_routing_a_score_may_decline_the_weights(scoring):
    labels = y + (X.a > 0.5)
    with config_context(enable_metadata_routing=True):
        model = GaussianNB().set_fit_request(sample_weight=True)
        model.set_score_request(sample_weight=False)
        selector = FeatureSelector("exhaustive", estimator=model, scoring=scoring, cv=FOLDS)
        kept = selector.set_params(max_features=1).fit_transform(X, labels, sample_weight=WEIGHTS)
        expected = cross_val_score(model, kept, labels, cv=FOLDS, params={"sample_weight": WEIGHTS})
    assert selector.result_.fitness == pytest.approx(expected.mean(), abs=1e-12)


@pytest.mark.parametrize(
    ("whole", "cut"),
    [
        (["a", "b"], ["b"]),
        ([0, 1, -1], [0, 2]),
        (keeping(X, "a", "d"), [1]),
        (slice(0, 4), [0, 1]),
        (slice("c", "e"), ["d", "e"]),
        (["a", "c"], []),
    ],
)
def test_a_column_transformers_selection_follows_its_columns(whole, cut):
    def pipeline(columns):
        scaler = make_column_transformer((MinMaxScaler(), columns), remainder="passthrough")
        return make_pipeline(scaler, LogisticRegression())

    models = fold_models(pipeline(whole), scoring="neg_log_loss")
    expected = cross_val_score(pipeline(cut), X[list("bde")], y, cv=FOLDS, scoring="neg_log_loss")
    np.testing.assert_allclose(scores(models, keeping(X, *"bde")), expected, rtol=1e-12)


def test_a_subset_of_which_the_model_reads_nothing_scores_as_a_guess():
    words = make_column_transformer((CountVectorizer(), "city"))
    models = fold_models(make_pipeline(words, LogisticRegression()), MIXED, CITY == "Oslo")
    assert scores(models, keeping(MIXED, "a", "city")) == [1, 1, 1]
    assert scores(models, keeping(MIXED, "a")) == [0.5, 0.5, 0.5]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: model,
        lambda model: CalibratedClassifierCV(model, cv=2),
        lambda model: VotingClassifier([("tree", model), ("bayes", GaussianNB())], voting="soft"),
        lambda model: make_pipeline(SimpleImputer(), make_pipeline(StandardScaler(), model)),
    ],
)
def test_constraints_are_cut_inside_other_models(wrap):
    subset = SubsetModel(
        X, y, keeping(X, "b", "e"), estimator=wrap(tree(monotonic_cst=(1, -1, 0, 0, 1)))
    )
    expected = wrap(tree(monotonic_cst=(-1, 1))).fit(X[["b", "e"]], y).predict_proba(X[["b", "e"]])
    np.testing.assert_array_equal(subset.predict_proba(X), expected)


class Doubler(TransformerMixin, BaseEstimator):
    def __init__(self, columns):
        self.columns = columns

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X.assign(**{name: 2 * X[name] for name in self.columns})


@pytest.mark.parametrize("strategy", ["auto", "ishibuchi"])
@pytest.mark.parametrize(
    ("model", "message"),
    [
        (make_pipeline(PCA(2), tree(monotonic_cst=[1, 0])), "monotonic_cst cannot be cut"),
        (BaggingClassifier(tree(monotonic_cst=[1, 0, 0, 0, 0])), "monotonic_cst cannot be cut"),
        (KNeighborsClassifier(metric_params={"w": np.ones(5)}), "metric_params cannot be cut"),
        (make_pipeline(Doubler(["a"]), tree()), "columns names the column 'a'"),
    ],
)
def test_a_setting_that_cannot_be_cut_is_refused_before_the_search(model, message, strategy):
    endless = evosel.Strategy.preset(strategy).replace(generations=10**9)
    with pytest.raises(ValueError, match=message):
        SubsetClassifier(model, endless).fit(X, y)


def test_an_unknown_setting_may_name_fixed_columns():
    model = make_pipeline(Doubler(["a"]), tree())
    selector = FeatureSelector("exhaustive", estimator=model, cv=2, fixed_features=["a"])
    assert selector.set_params(max_features=2).fit(X, X.d > 0).result_.feature_names == ["a", "d"]


def test_text_is_coded_and_gaps_are_filled_from_each_folds_training_rows():
    by_hand = make_column_transformer(
        (SimpleImputer(strategy="median", add_indicator=True), ["b"]), (OneHotEncoder(), ["city"])
    )
    model = make_pipeline(StandardScaler(), LogisticRegression())
    models = fold_models(model, MIXED, scoring="neg_log_loss")
    oracle = make_pipeline(by_hand, model)
    expected = cross_val_score(oracle, MIXED, y, cv=FOLDS, scoring="neg_log_loss")
    np.testing.assert_allclose(scores(models, keeping(MIXED, "b", "city")), expected, rtol=1e-9)

    train, test, sources = models.numbers(0)
    by_hand.fit(MIXED.iloc[FOLDS[0][0]])
    for numbers, rows in zip((train, test), FOLDS[0], strict=True):
        expected = by_hand.transform(MIXED.iloc[rows])
        np.testing.assert_allclose(numbers[:, np.isin(sources, [1, 5])], expected)


def test_the_shipped_pipeline_is_the_model_that_was_trained():
    subset = SubsetModel(MIXED, y, keeping(MIXED, "b", "city"), estimator=LogisticRegression())
    kept = subset.transform(MIXED)
    shipped = make_pipeline(ColumnCoder(), LogisticRegression()).fit(kept, y)
    np.testing.assert_array_equal(subset.predict_proba(MIXED), shipped.predict_proba(kept))
    names = ["b", "b=missing", "city=Lima", "city=Oslo", "city=Pune"]
    assert subset.classifier.feature_names_in_.tolist() == names


def test_what_a_model_can_read_is_left_to_it():
    coder = make_column_transformer(
        (OneHotEncoder(drop="first"), ["city"]), remainder="passthrough"
    )
    model = make_pipeline(coder, LogisticRegression())
    received = SubsetModel(MIXED, y, keeping(MIXED, "b", "city"), estimator=model).classifier
    assert received.feature_names_in_.tolist() == ["b", "b=missing", "city"]
    assert received[-1].n_features_in_ == 4


@pytest.mark.parametrize(
    "column",
    [
        pd.Series(np.where(y, "yes", None)),
        pd.Series(np.where(y, 1.0, np.nan)),
        pd.Series(np.where(y, True, None), dtype="boolean"),
        pd.Series(np.where(y, "02139", RNG.choice(["01000", "90210"], 120))),
        pd.Series(np.where(y, "b", RNG.choice(["a", "c"], 120)), dtype="category"),
        pd.Series(["1" if label else 1 for label in y]),
    ],
)
@pytest.mark.parametrize("form", [pd.DataFrame.copy, lambda frame: frame.to_numpy(object)])
def test_a_linear_model_learns_from_any_kind_of_column(column, form):
    table = form(X[["a"]].assign(telling=column))
    assert (SubsetModel(table, y, estimator=LogisticRegression()).predict(table) == y).all()


def test_dates_become_seconds():
    table = X[["a"]].assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(y * 400, "D"))
    model = make_pipeline(StandardScaler(), LogisticRegression())
    assert (SubsetModel(table, y, estimator=model).predict(table) == y).all()


@pytest.mark.parametrize("form", [pd.DataFrame.copy, np.asarray, pl.from_pandas])
def test_gaps_that_first_come_in_new_rows_get_the_median(form):
    subset = SubsetModel(form(X), y, estimator=LogisticRegression())
    gaps = X.mask(X > 1)
    expected = subset.predict_proba(form(gaps.fillna(X.median())))
    np.testing.assert_allclose(subset.predict_proba(form(gaps)), expected)


def test_gaps_in_the_validation_rows_alone_are_filled():
    gaps = X.mask(X > 1)
    models = fold_models(LogisticRegression(), validation=(gaps, y))
    expected = get_scorer("roc_auc")(LogisticRegression().fit(X, y), gaps.fillna(X.median()), y)
    assert scores(models, np.ones(5, bool)) == [pytest.approx(expected)]


def test_a_models_own_fault_is_not_blamed_on_the_text():
    with pytest.raises(ValueError, match="'C' parameter"):
        FeatureSelector(estimator=LogisticRegression(C=-1)).fit(MIXED, y)


def test_a_model_gets_the_kind_of_frame_that_the_user_gave():
    class Spy(GaussianNB):
        def fit(self, X, y):
            self.kind_ = type(X)
            return super().fit(X, y)

    frame = pl.from_pandas(X)
    assert SubsetModel(frame, y, estimator=Spy()).classifier.kind_ is pl.DataFrame
    assert fold_models(Spy(), frame).fit(0).model.kind_ is pl.DataFrame


def test_a_fitted_model_answers_in_all_the_classes():
    labels = np.array(["x", "y", "z"])[y + (X.a > 0.5)]
    models = fold_models(GaussianNB(), target=labels)
    fitted, rows = models.fit(None, keeping(X, "a", "b"), labels != "y"), np.arange(10)
    oracle = GaussianNB().fit(X.loc[labels != "y", ["a", "b"]], labels[labels != "y"])
    expected = oracle.predict_proba(X.loc[rows, ["a", "b"]])
    np.testing.assert_allclose(fitted.probabilities(rows), np.insert(expected, 1, 0, axis=1))
    np.testing.assert_array_equal(fitted.predict(rows), 2 * expected.argmax(axis=1))


@pytest.mark.parametrize(
    ("model", "scoring", "error"),
    [(LinearSVC(), "neg_log_loss", AttributeError), (GaussianNB(), "f1", ValueError)],
)
def test_a_scorer_that_cannot_work_fails_at_once(model, scoring, error):
    calls = []

    def counting(*arguments):
        calls.append(arguments)
        return check_scoring(model, scoring)(*arguments)

    with pytest.raises(error):
        FeatureSelector(estimator=model, scoring=counting).fit(X, y + (X.a > 0.5))
    assert len(calls) <= 2


def test_no_model_trains_on_an_identifier_that_a_search_of_the_rows_keeps():
    table = X.assign(row_id=np.arange(120))
    models = fold_models(GaussianNB(), table, prevent_leaks=True, only="rows")
    assert models.fit(0).sources.tolist() == models.numbers(0)[2].tolist() == [0, 1, 2, 3, 4]
    with pytest.warns(evosel.LeakWarning):
        result = evosel.select(table, y, only="rows", random_state=0)
    assert result.features.all()
    assert SubsetModel.of(result, table, y).feature_names == list(X.columns)


def test_too_few_rows_for_the_neighbors_are_refused_with_the_remedy():
    model = make_pipeline(StandardScaler(), KNeighborsClassifier(7))
    with pytest.raises(ValueError, match=r"7 neighbours, but only 4 rows.*min_per_class"):
        SubsetModel(X, y, instances=np.arange(120) < 4, estimator=model)


@pytest.mark.parametrize("target", [X.b + X.e, X[["b", "e"]]])
def test_a_regressor_is_trained_on_one_target_or_several(target):
    subset = SubsetModel(X, target, keeping(X, "a", "b"), WEIGHTS == 1, estimator=Ridge())
    oracle = Ridge().fit(X.loc[WEIGHTS == 1, ["a", "b"]], target[WEIGHTS == 1])
    np.testing.assert_allclose(subset.predict(X), oracle.predict(X[["a", "b"]]))
    assert get_scorer("r2")(subset, X, target) == pytest.approx(oracle.score(X[["a", "b"]], target))
    assert not hasattr(subset, "predict_proba")
