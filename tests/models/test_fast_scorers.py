"""The fast scorers, held to scikit-learn's own cross-validation."""

import numpy as np
import pandas as pd
import pytest
from evosel_plugins import Wrapper
from sklearn import clone
from sklearn.base import is_regressor
from sklearn.datasets import make_classification, make_regression
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    PolynomialFeatures,
    RobustScaler,
    StandardScaler,
)

import evosel
from evosel.strategy import registry

FOLDS = KFold(3, shuffle=True, random_state=0)
X, TARGETS = make_regression(120, 8, n_informative=5, n_targets=2, noise=30, random_state=0)
X = X * np.geomspace(0.1, 10, 8) + 3
VALUES = TARGETS[:, 0]
TWO, THREE = (pd.qcut(VALUES + TARGETS[:, 1], count, labels=False) for count in (2, 3))
MASKS = np.vstack([np.random.default_rng(0).random((3, 8)) < 0.5, np.eye(8)[0] > 0, [True] * 8])


def fold_scores(model, X, y, scoring=None, **options):
    job = {"estimator": model, "only": "features", "regression": is_regressor(model)}
    problem = evosel.Problem(X, y, **job, **options)
    return Wrapper(model, scoring, FOLDS).bind(problem).scores


def by_scikit_learn(model, X, y, scoring, masks=MASKS):
    return [cross_val_score(model, X[:, mask], y, scoring=scoring, cv=FOLDS) for mask in masks]


@pytest.mark.parametrize(
    ("steps", "y", "scoring"),
    [
        ([Ridge(30)], VALUES, "r2"),
        ([LinearRegression()], VALUES, "neg_mean_squared_error"),
        ([Ridge(fit_intercept=False)], VALUES, "neg_mean_absolute_error"),
        ([StandardScaler(), Ridge(30)], TARGETS, "r2"),
        ([MinMaxScaler(), Ridge()], TARGETS, "neg_root_mean_squared_error"),
        ([RobustScaler(), MaxAbsScaler(), Ridge()], VALUES, "neg_median_absolute_error"),
        ([LogisticRegression(C=0.01)], TWO, "accuracy"),
        ([StandardScaler(), LogisticRegression()], TWO, "roc_auc"),
        ([StandardScaler(), LogisticRegression()], THREE, "neg_log_loss"),
        ([MinMaxScaler(), LogisticRegression(class_weight="balanced")], THREE, "f1_macro"),
        ([StandardScaler(with_mean=False), LogisticRegression(C=0.1)], TWO, "balanced_accuracy"),
        ([RobustScaler(), LogisticRegression(fit_intercept=False)], TWO, "neg_brier_score"),
    ],
)
def test_a_fast_scorer_gives_the_models_own_score(steps, y, scoring):
    model = make_pipeline(*steps)
    scores, is_exact = fold_scores(model, X, y, scoring).fast.estimate(range(3), MASKS, None)
    assert is_exact.all()
    np.testing.assert_allclose(scores, by_scikit_learn(model, X, y, scoring), rtol=1e-7)


@pytest.mark.parametrize(
    ("model", "y", "scoring", "metric", "method"),
    [
        (Ridge(30), VALUES, "r2", r2_score, "predict"),
        (LogisticRegression(C=0.01), TWO, "roc_auc", roc_auc_score, "decision_function"),
    ],
)
def test_weights_train_and_score_a_fast_scorer(model, y, scoring, metric, method):
    weights = np.random.default_rng(0).exponential(size=len(y))
    fast = fold_scores(model, X, y, scoring, fit_params={"sample_weight": weights}).fast
    expected = []
    for train, test in FOLDS.split(X):
        fitted = clone(model).fit(X[train], y[train], weights[train])
        predicted = getattr(fitted, method)(X[test])
        expected.append(metric(y[test], predicted, sample_weight=weights[test]))
    np.testing.assert_allclose(fast.estimate(range(3), MASKS[-1:], None)[0], [expected])


@pytest.mark.parametrize("n_neighbors", [1, 4, 7])
@pytest.mark.parametrize("scalers", [[], [StandardScaler()]])
@pytest.mark.parametrize("digits", [12, 0, -1])
def test_the_auc_of_neighbours_is_the_models_own_even_with_ties(n_neighbors, scalers, digits):
    table, model = X.round(digits), make_pipeline(*scalers, KNeighborsClassifier(n_neighbors))
    masks = np.vstack([np.random.default_rng(1).random((12, 8)) < 0.5, MASKS])
    scores = fold_scores(model, table, np.array(["no", "yes"])[TWO], "roc_auc")
    expected = by_scikit_learn(model, table, TWO, "roc_auc", masks)
    np.testing.assert_allclose(scores.exact(masks), expected, rtol=1e-12)
    assert scores.fast.estimate(range(3), masks, None)[1].all() == (digits == 12)


def test_least_squares_leaves_columns_that_repeat_each_other_to_the_model():
    table = np.column_stack([X[:, :6], X[:, 0] + X[:, 1], np.full(len(X), 7.0)])
    scores = fold_scores(LinearRegression(), table, VALUES)
    assert not scores.fast.estimate(range(3), MASKS[-1:], None)[1].any()
    expected = by_scikit_learn(LinearRegression(), table, VALUES, "r2")
    np.testing.assert_allclose(scores.exact(MASKS), expected, atol=1e-9)


def test_ridge_is_exact_on_a_table_too_wide_for_one_gram_matrix():
    table, y = make_regression(40, 1100, random_state=0)
    masks = np.random.default_rng(0).random((3, 1100)) < np.array([[0.01], [0.1], [0.9]])
    expected = by_scikit_learn(Ridge(), table, y, "r2", masks)
    np.testing.assert_allclose(fold_scores(Ridge(), table, y).exact(masks), expected)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_fit_that_does_not_converge_is_left_to_the_model():
    model = LogisticRegression(max_iter=3)
    scores = fold_scores(model, X, TWO, "neg_log_loss")
    assert not scores.fast.estimate(range(3), MASKS[-1:], None)[1].any()
    np.testing.assert_allclose(scores.exact(MASKS), by_scikit_learn(model, X, TWO, "neg_log_loss"))


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (Ridge(positive=True), VALUES),
        (make_pipeline(PolynomialFeatures(), Ridge()), VALUES),
        (LogisticRegression(solver="liblinear"), TWO),
        (LogisticRegression(class_weight={0: 5}), TWO),
    ],
)
def test_a_model_that_differs_gets_no_fast_scorer(model, y):
    assert fold_scores(model, X, y).fast is None


def test_a_plugins_approximation_screens_but_is_never_reported(monkeypatch):
    asked = []

    class ByWidth(evosel.FastScorer):
        def estimate(self, folds, features, instances):
            asked.append(len(features))
            scores = np.tile(features.mean(axis=1)[:, None], len(folds))
            return scores, np.zeros(scores.shape, bool)

    class Plugin:
        @evosel.hookimpl
        def evosel_fast_scorers(self):
            return {"by_width": lambda models, problem: ByWidth()}

    monkeypatch.setattr(registry, "_loaded", None)
    evosel.register(Plugin())
    table, y = make_classification(90, 4, random_state=0)
    strategy = evosel.Strategy.preset("auto").replace(generations=1)
    options = {"estimator": GaussianNB(), "scoring": "accuracy", "cv": FOLDS}
    front = evosel.select(table, y, strategy, only="columns", random_state=0, **options).front
    expected = by_scikit_learn(GaussianNB(), table, y, "accuracy", front.subsets.features)
    assert asked
    np.testing.assert_allclose(front.table["score"], np.mean(expected, axis=1))
