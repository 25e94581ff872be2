"""Boosting libraries, called as people call them, get what a hand-made cut would give them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor, early_stopping
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder, StandardScaler
from xgboost import XGBClassifier

import evosel
from evosel import FeatureSelector, SubsetClassifier, SubsetModel

# CatBoost is the last of these to be built for a new Python.
catboost_library = pytest.importorskip("catboost")

pytestmark = pytest.mark.filterwarnings("ignore:The argument 'eval_set' is deprecated")


def lightgbm(kind=LGBMClassifier, **settings):
    return kind(n_estimators=15, min_child_samples=5, n_jobs=1, verbose=-1, **settings)


def xgboost(**settings):
    return XGBClassifier(n_estimators=10, max_depth=3, n_jobs=1, **settings)


def catboost(kind=catboost_library.CatBoostClassifier, **settings):
    quiet = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
    return kind(iterations=8, depth=3, **quiet, **settings)


def histogram(**settings):
    return HistGradientBoostingClassifier(max_iter=8, min_samples_leaf=5, **settings)


def table(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 5)), columns=["a", "b", "code", "c", "d"])
    X.insert(1, "junk", rng.integers(0, 4, n_rows))
    X["code"] = rng.integers(0, 6, n_rows)
    score = X.b - X.d + 2 * X.code.isin([1, 4]) + rng.normal(size=n_rows)
    return X, (score > 0.5).astype(int)


X, y = table(160, 0)
X_VAL, Y_VAL = table(160, 1)  # as long as the table, which must not get it cut to the kept rows
KEPT = ["b", "code", "d"]
FEATURES, INSTANCES = X.columns.isin(KEPT), np.arange(len(X)) % 5 > 0
CITIES = np.array(["Oslo", "Lima", "Pune", "Kyiv", "Doha", "Apia"], object)


def assert_trained_alike(whole, by_hand, whole_params=None, params=None, form=lambda frame: frame):
    subset = SubsetModel(form(X), y, FEATURES, INSTANCES, estimator=whole, fit_params=whole_params)
    by_hand = evosel.seeded_clone(by_hand, 0)
    by_hand.fit(form(X.loc[INSTANCES, KEPT]), y[INSTANCES], **(params or {}))
    expected = by_hand.predict_proba(form(X_VAL[KEPT]))
    np.testing.assert_array_equal(subset.predict_proba(form(X_VAL)), expected)


@pytest.mark.filterwarnings("ignore:categorical_feature")
@pytest.mark.parametrize(
    ("library", "name", "whole", "cut"),
    [
        (lightgbm, "monotone_constraints", [1, 0, -1, 0, 0, 1], [-1, 0, 1]),
        (lightgbm, "monotone_constraints", "1,0,-1,0,0,1", "-1,0,1"),
        (lightgbm, "interaction_constraints", [[0, 2], [3, 5], [4]], [[0], [1, 2]]),
        (lightgbm, "feature_contri", [1, 1, 0.01, 1, 1, 0.5], [0.01, 1, 0.5]),
        (lightgbm, "categorical_feature", [1, 3], [1]),
        (lightgbm, "categorical_feature", "1,3", "1"),
        (xgboost, "monotone_constraints", (1, 0, -1, 0, 0, 1), (-1, 0, 1)),
        (xgboost, "monotone_constraints", "(1,0,-1)", "(-1,0,0)"),
        (xgboost, "monotone_constraints", {"a": 1, "d": 1}, {"d": 1}),
        (xgboost, "interaction_constraints", "[[0, 2], [3, 5]]", "[[0], [1, 2]]"),
        (xgboost, "interaction_constraints", [["a", "b"], ["code", "d"]], [["b"], ["code", "d"]]),
        (xgboost, "feature_types", ["q", "c", "q", "c", "q", "q"], ["q", "c", "q"]),
        (catboost, "cat_features", ["junk", "code"], ["code"]),
        (catboost, "cat_features", [1, 3], [1]),
        (catboost, "cat_features", [1], []),
        (catboost, "ignored_features", [0, 2], [0]),
        (catboost, "monotone_constraints", "0:1,d:1", "d:1"),
        (catboost, "feature_weights", {"a": 9, 2: 0.0}, {0: 0.0}),
        (histogram, "categorical_features", ["junk", "code"], ["code"]),
        (histogram, "categorical_features", X.columns.isin(["junk", "code"]), [1]),
        (histogram, "monotonic_cst", {"a": 1, "b": -1}, {"b": -1}),
        (histogram, "interaction_cst", [{0, 2}, {3, 5}], [{0}, {1, 2}]),
        (histogram, "interaction_cst", [{0, 1}], None),
    ],
)
def test_a_setting_follows_its_columns(library, name, whole, cut):
    assert_trained_alike(library(**{name: whole}), library(**{name: cut}))


@pytest.mark.parametrize(
    ("model", "whole", "cut"),
    [
        (lightgbm(), {"categorical_feature": [1, 3]}, {"categorical_feature": [1]}),
        (lightgbm(), {"categorical_feature": ["junk", "code"]}, {"categorical_feature": ["code"]}),
        (catboost(), {"cat_features": ["junk", "code"]}, {"cat_features": ["code"]}),
        (
            lightgbm(),
            {"eval_X": (X_VAL,), "eval_y": (Y_VAL,), "callbacks": [early_stopping(1, False, 0)]},
            {"eval_X": X_VAL[KEPT], "eval_y": Y_VAL, "callbacks": [early_stopping(1, False, 0)]},
        ),
        (
            xgboost(early_stopping_rounds=1, learning_rate=1),
            {"eval_set": [(X, y), (X_VAL.iloc[:, ::-1], Y_VAL)], "verbose": False},
            {"eval_set": [(X[KEPT], y), (X_VAL[KEPT], Y_VAL)], "verbose": False},
        ),
        (
            catboost(learning_rate=1),
            {"eval_set": (X_VAL, Y_VAL)},
            {"eval_set": (X_VAL[KEPT], Y_VAL)},
        ),
        (
            histogram(early_stopping=True, n_iter_no_change=1, learning_rate=1),
            {"X_val": X_VAL, "y_val": Y_VAL},
            {"X_val": X_VAL[KEPT], "y_val": Y_VAL},
        ),
    ],
)
def test_a_fit_parameter_follows_its_columns(model, whole, cut):
    assert_trained_alike(model, model, whole, cut)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_lightgbm_may_be_told_the_names_of_an_arrays_columns():
    whole = {"feature_name": list(X.columns), "categorical_feature": ["junk", "code"]}
    cut = {"feature_name": KEPT, "categorical_feature": ["code"]}
    assert_trained_alike(lightgbm(), lightgbm(), whole, cut, form=np.asarray)


def test_settings_and_fit_parameters_follow_their_columns_through_a_pipeline():
    def pipeline(constraints):
        return make_pipeline(StandardScaler(), xgboost(monotone_constraints=constraints))

    assert_trained_alike(pipeline((1, 0, -1, 0, 0, 1)), pipeline((-1, 0, 1)))
    model = make_pipeline("passthrough", catboost())
    whole, cut = ({"catboostclassifier__cat_features": columns} for columns in ([1, 3], [1]))
    assert_trained_alike(model, model, whole, cut)


@pytest.mark.parametrize("selection", [["junk", "code"], make_column_selector(dtype_include=int)])
def test_positions_are_followed_through_a_column_transformer(selection):
    def pipeline(columns, categorical, constraints):
        coder = make_column_transformer((OrdinalEncoder(), columns), remainder="passthrough")
        booster = histogram(categorical_features=categorical, monotonic_cst=constraints)
        return make_pipeline(coder, booster)

    whole = pipeline(selection, [0, 1], [0, 0, 1, -1, 0, 1])
    assert_trained_alike(whole, pipeline(["code"], [0], [0, -1, 1]))


@pytest.mark.parametrize(
    "model",
    [
        lightgbm(),
        xgboost(),
        xgboost(enable_categorical=True),
        catboost(),
        catboost(cat_features=["junk", "code"]),
        histogram(),
    ],
)
def test_text_with_gaps_and_unseen_values_needs_no_preparation(model):
    def as_text(frame, gaps):
        city = pd.Series(CITIES[frame.code]).mask(gaps)
        return frame.assign(code=city, junk=frame.junk.astype(str), b=frame.b.mask(gaps[::-1]))

    rows = np.arange(len(X))
    train, new = as_text(X, rows % 20 == 0), as_text(X_VAL, rows % 20 == 1)
    new.loc[0, "code"] = "Rome"
    labels = np.array(["no", "yes"])
    subset = SubsetModel(train, labels[X.code.isin([1, 4]) * 1], FEATURES, estimator=model)
    assert np.mean(subset.predict(new) == labels[X_VAL.code.isin([1, 4]) * 1]) > 0.93


def test_lightgbm_keeps_its_categories_and_gaps_when_text_is_coded():
    mixed = X.assign(code=X.code.astype("category"), b=X.b.mask(X.a > 1), d=CITIES[X.junk])
    subset = SubsetModel(mixed, y, FEATURES, estimator=lightgbm(min_data_per_group=5))
    by_hand = pd.get_dummies(mixed[KEPT], columns=["d"])
    expected = lightgbm(min_data_per_group=5).fit(by_hand, y).predict_proba(by_hand)
    np.testing.assert_array_equal(subset.predict_proba(mixed), expected)


@pytest.mark.parametrize("form", [pd.DataFrame.copy, pl.from_pandas])
def test_lightgbm_never_gets_the_polars_text_that_would_abort_it(form):
    mixed = X.assign(code=pd.Categorical(CITIES[X.code]))
    model, watched = make_pipeline("passthrough", lightgbm()), pl.from_pandas(mixed)
    fit_params = {"lgbmclassifier__eval_X": watched, "lgbmclassifier__eval_y": y}
    subset = SubsetModel(form(mixed), y, FEATURES, estimator=model, fit_params=fit_params)
    expected = lightgbm().fit(mixed[KEPT], y).predict_proba(mixed[KEPT])
    np.testing.assert_array_equal(subset.predict_proba(watched), expected)


def test_xgboost_takes_any_labels_and_a_class_with_no_kept_row():
    codes = np.where(X.a > 1, 1, 2 * y)
    labels, rows = np.array(["high", "low", "medium"])[codes], codes != 1
    watched = {"eval_set": [(X, labels)], "sample_weight_eval_set": [X.a.abs()], "verbose": False}
    subset = SubsetModel(X, labels, instances=rows, estimator=xgboost(), fit_params=watched)
    by_hand = xgboost().fit(X[rows], y[rows])
    np.testing.assert_array_equal(subset.predict_proba(X)[:, [0, 2]], by_hand.predict_proba(X))
    assert not subset.predict_proba(X)[:, 1].any()
    assert subset.predict(X).tolist() == np.array(["high", "medium"])[by_hand.predict(X)].tolist()
    loss = log_loss(y[rows], by_hand.predict_proba(X[rows]), sample_weight=X.a.abs()[rows])
    assert subset.classifier.evals_result()["validation_0"]["logloss"][-1] == pytest.approx(loss)


@pytest.mark.filterwarnings("ignore:The least populated class")
def test_a_class_of_one_row_does_not_stop_xgboost():
    labels = np.where(np.arange(len(X)) == 0, 1, 2 * y)
    short = evosel.Strategy(fitness="wrapper", population_size=4, generations=1, keep_classes=True)
    model = SubsetClassifier(xgboost(), short, cv=2, random_state=0).fit(X, labels)
    assert model.classes_.tolist() == [0, 1, 2]
    assert model.predict_proba(X).shape == (len(X), 3)


def test_catboost_predicts_one_class_a_row():
    labels = y + (X.a > 0.5)
    predicted = SubsetModel(X, labels, estimator=catboost()).predict(X)
    np.testing.assert_array_equal(predicted, catboost().fit(X, labels).predict(X)[:, 0])


@pytest.mark.parametrize(
    "model", [lightgbm(LGBMRegressor), catboost(catboost_library.CatBoostRegressor)]
)
def test_a_search_drops_the_noise_from_a_table_with_text_and_a_validation_set(model):
    def job(frame):
        return frame[["junk", "code"]].astype(str), 1.0 * frame.code.isin([1, 4])

    selector = FeatureSelector("exhaustive", estimator=model, cv=2, max_features=1)
    assert selector.fit(*job(X), eval_set=[job(X_VAL)]).result_.feature_names == ["code"]


@pytest.mark.parametrize(
    ("model", "fit_params", "message"),
    [
        (catboost(), {"eval_set": catboost_library.Pool(X_VAL, Y_VAL)}, "eval_set cannot be cut"),
        (lightgbm(), {"init_model": "model.txt"}, "init_model cannot be cut"),
        (catboost(cat_features=["city"]), {}, "cat_features has 'city'"),
        (xgboost(feature_types=["q", "c"]), {}, "feature_types has 2 values"),
        (xgboost(), {"eval_set": [(X_VAL[KEPT], Y_VAL)]}, "validation set has 3 columns"),
    ],
)
def test_what_cannot_be_cut_is_refused_by_name(model, fit_params, message):
    with pytest.raises(ValueError, match=message):
        FeatureSelector(estimator=model).fit(X, y, **fit_params)
