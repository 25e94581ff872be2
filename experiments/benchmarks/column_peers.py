"""The column selectors that people would otherwise use. Each returns column positions."""

import abess
import numpy as np
from boruta import BorutaPy
from sklearn.feature_selection import RFE, RFECV, f_classif, f_regression
from sklearn.linear_model import LogisticRegression, lars_path
from sklearn.preprocessing import scale
from sklearn.svm import l1_min_c


def k_best(split, kind, k):
    return np.argsort(-_f_statistic(split))[:k]


def mrmr(split, kind, k):
    """The F statistic over the mean correlation with the chosen, as `mrmr_selection` has it."""
    relevance, X = _f_statistic(split), scale(split.X)
    chosen, redundancy = [int(relevance.argmax())], np.zeros(len(relevance))
    while len(chosen) < k:
        redundancy += np.abs(X[:, chosen[-1]] @ X / len(X)).clip(0.001)
        merit = relevance / redundancy
        merit[chosen] = -np.inf
        chosen.append(int(merit.argmax()))
    return chosen


def lasso(split, kind, k):
    """The largest coefficients at the first point of the L1 path that has k of them."""
    X = scale(split.X)
    for weights in _logistic_path(X, split) if split.n_classes else _lasso_path(X, split.y, k):
        if np.count_nonzero(weights) >= k:
            break
    return np.argsort(-weights)[:k]


def best_subset(split, kind, k):
    models = {0: abess.LinearRegression, 2: abess.LogisticRegression}
    model = models.get(split.n_classes, abess.MultinomialRegression)(support_size=[k], thread=1)
    varying = np.flatnonzero(split.X.std(axis=0) > 1e-9)
    model.fit(scale(split.X[:, varying]), split.y)
    weights = np.abs(model.coef_).reshape(len(varying), -1).sum(axis=1)
    return varying[np.argsort(-weights)[:k]]


def importance(split, kind, k):
    model = split.model(kind)
    if kind == "boosting":
        model.set_params(importance_type="gain")
        return np.argsort(-model.fit(split.X, split.y).feature_importances_)[:k]
    weights = np.atleast_2d(model.fit(split.X, split.y)[-1].coef_)
    return np.argsort(-np.linalg.norm(weights, axis=0))[:k]


def rfe(split, kind, k):
    selector = RFE(split.model(kind), n_features_to_select=k, **_elimination(split, kind))
    return selector.fit(split.X, split.y).get_support(indices=True)


def rfecv(split, kind, k=None):
    selector = RFECV(split.model(kind), cv=5, scoring=split.scoring, **_elimination(split, kind))
    return selector.fit(split.X, split.y).get_support(indices=True)


def boruta(split, kind, k=None):
    """Confirmed and tentative columns, with LightGBM's gains as the importances."""
    model = split.model("boosting").set_params(importance_type="gain")
    selector = BorutaPy(model, n_estimators=60, max_iter=30, random_state=0).fit(split.X, split.y)
    return np.flatnonzero(selector.ranking_ <= max(2, selector.ranking_.min()))


def at_random(split, kind, k):
    return np.random.default_rng(split.number).permutation(split.X.shape[1])[:k]


def all_columns(split, kind, k=None):
    return np.arange(split.X.shape[1])


CAPPED = {
    "abess": best_subset,
    "Lasso path": lasso,
    "RFE": rfe,
    "top-k importance": importance,
    "mRMR": mrmr,
    "SelectKBest": k_best,
    "random": at_random,
}
UNCAPPED = {"RFECV": rfecv, "Boruta": boruta, "all columns": all_columns}
# These choose the same columns whatever the model is.
MODEL_FREE = ("abess", "Lasso path", "mRMR", "SelectKBest", "Boruta")


def _elimination(split, kind):
    getter = (lambda pipeline: pipeline[-1].coef_) if kind == "linear" else "auto"
    return {"step": max(1, split.X.shape[1] // 50), "importance_getter": getter}


def _f_statistic(split):
    test = f_classif if split.n_classes else f_regression
    return np.nan_to_num(test(split.X, split.y)[0], posinf=1e12)


def _lasso_path(X, y, k):
    return np.abs(lars_path(X, y - y.mean(), method="lasso", max_iter=10 * k)[2].T)


def _logistic_path(X, split):
    targets = [split.y == label for label in range(split.n_classes)][split.n_classes == 2 :]
    targets = [target for target in targets if target.any()]
    weakest = min(l1_min_c(X, target, loss="log") for target in targets)
    for strength in weakest * 1.2 ** np.arange(1, 50):
        model = LogisticRegression(
            C=strength, l1_ratio=1, solver="liblinear", intercept_scaling=10, random_state=0
        )
        yield sum(np.abs(model.fit(X, target).coef_[0]) for target in targets)
