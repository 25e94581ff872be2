"""The search for the columns that the user's own model needs."""

import itertools
import time

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import evosel

AUTO = evosel.Strategy.preset("auto")
FOLDS = KFold(3, shuffle=True, random_state=0)
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(400, 20))).add_prefix("x")
SIGNAL = ["x3", "x7", "x12"]
VALUES = X[SIGNAL] @ [3, -2, 1.5] + RNG.normal(size=400)
CLASSES = np.where(VALUES > 0, "yes", "no")
LOGISTIC = make_pipeline(StandardScaler(), LogisticRegression())
SMALL_TREES = {
    "n_estimators": 20,
    "learning_rate": 0.3,
    "num_leaves": 8,
    "n_jobs": 1,
    "verbose": -1,
}


def columns_for(model, X=X, y=VALUES, strategy=AUTO, **options):
    options = {"only": "columns", "random_state": 0} | options
    return evosel.select(X, y, strategy, estimator=model, **options)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (Ridge(), VALUES),
        (LOGISTIC, CLASSES),
        (LOGISTIC, pd.qcut(VALUES, 3, labels=False)),
        (LGBMRegressor(**SMALL_TREES), VALUES),
        (KNeighborsRegressor(), VALUES),
    ],
)
def test_the_signal_is_kept_the_noise_is_dropped_and_the_score_is_the_models_own(model, y):
    result = columns_for(model, y=y, cv=FOLDS)
    assert set(SIGNAL) <= set(result.feature_names) and len(result.feature_names) <= 4
    scores = cross_val_score(
        model, X[result.feature_names], y, cv=FOLDS, scoring=result.front.scoring
    )
    assert result.fitness == pytest.approx(scores.mean(), abs=1e-9)
    assert result.instances.all()


def test_trees_get_columns_that_no_linear_model_could_use():
    y = (X["x2"].abs() > 0.7) & (X["x9"].abs() > 0.4)
    result = columns_for(LGBMClassifier(**SMALL_TREES), y=y)
    assert result.feature_names == ["x2", "x9"]
    assert "stand_in" in result.front.table and "held_out" not in result.front.table


def test_on_random_labels_the_held_out_score_stays_near_chance():
    rng = np.random.default_rng(0)
    result = columns_for(LOGISTIC, rng.normal(size=(80, 1000)), np.arange(80) % 2, max_features=10)
    largest = result.front.table.iloc[-1]
    assert largest["score"] > 0.85 and largest["held_out"] < 0.7


def test_evolution_finds_the_pair_that_every_ranking_misses():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(600, 12))
    y = table[:, 0] + table[:, 1] + 0.1 * rng.normal(size=600)
    table[:, 2:7] = y[:, None] + 0.5 * table[:, 2:7]  # each is a better start than 0 or 1
    result = columns_for(Ridge(100), table, y, max_features=2)
    assert result.feature_names == [0, 1]


def test_a_cap_gets_the_best_subset_that_brute_force_finds():
    rng = np.random.default_rng(1)
    table = rng.normal(size=(500, 7)) @ rng.normal(size=(7, 7))
    y = table @ rng.normal(size=7) + rng.normal(size=500)
    best = max(
        cross_val_score(LinearRegression(), table[:, columns], y, cv=FOLDS).mean()
        for columns in itertools.combinations(range(7), 3)
    )
    result = columns_for(LinearRegression(), table, y, cv=FOLDS, max_features=3)
    assert result.fitness == pytest.approx(best)


def test_a_higher_price_keeps_fewer_columns():
    y = X @ 0.75 ** np.arange(20) + np.random.default_rng(0).normal(size=400)
    cheap, dear = (
        columns_for(Ridge(), y=y, strategy=AUTO.replace(fitness__size_price=price)).features.sum()
        for price in (1, 40)
    )
    assert dear < cheap


def test_costs_buy_a_cheap_stand_in_and_hold_at_every_size():
    table = X.assign(cheap=X["x3"] + 0.2 * np.random.default_rng(0).normal(size=400))
    costs = {"x3": 100, "x7": 10, "x12": 10, "cheap": 5}
    result = columns_for(Ridge(), table, feature_costs=costs, max_cost=100)
    assert {"x7", "x12", "cheap"} <= set(result.feature_names)
    paid = [
        sum(costs.get(name, 0) for name in table.columns[m]) for m in result.front.subsets.features
    ]
    assert result.front.table["cost"].tolist() == paid and max(paid) <= 100


@pytest.mark.parametrize("model", [Ridge(), LGBMRegressor(**SMALL_TREES)])
def test_groups_fixed_columns_and_sizes_hold_at_every_size(model):
    limits = {"fixed_features": ["x0"], "min_features": 3, "max_features": 5}
    result = columns_for(model, cv=FOLDS, feature_groups={"pair": ["x3", "x4"]}, **limits)
    masks = result.front.subsets.features
    assert masks[:, 0].all() and (masks[:, 3] == masks[:, 4]).all()
    assert set(masks.sum(axis=1)) <= {3, 4, 5}
    assert result.feature_names == ["x0", "x3", "x4", "x7", "x12"]


def test_rows_of_a_group_do_not_vouch_for_a_column():
    rng = np.random.default_rng(0)
    groups = np.arange(400) // 10
    table = X.iloc[:, :5].assign(site=rng.normal(size=40)[groups])
    y = X["x3"] + rng.normal(size=40)[groups]
    model = LGBMRegressor(**SMALL_TREES, min_child_samples=5)
    assert "site" in columns_for(model, table, y).feature_names
    result = columns_for(model, table, y, groups=groups, cv=GroupKFold(4), max_features=1)
    assert result.feature_names == ["x3"]


def test_folds_in_order_of_time_are_the_ones_scored():
    result = columns_for(Ridge(), cv=TimeSeriesSplit(4), scoring="neg_mean_absolute_error")
    expected = cross_val_score(
        Ridge(), X[SIGNAL], VALUES, cv=TimeSeriesSplit(4), scoring="neg_mean_absolute_error"
    )
    assert result.feature_names == SIGNAL and result.fitness == pytest.approx(expected.mean())


def test_text_gaps_and_sparse_tables_are_ranked():
    table = X.assign(x3=pd.cut(X["x3"], 6).astype(str), x7=X["x7"].mask(X.index % 20 == 0))
    assert columns_for(Ridge(), table, max_features=3).feature_names == SIGNAL
    assert columns_for(Ridge(), sparse.csr_array(X), max_features=3).feature_names == [3, 7, 12]


def test_a_rare_class_is_not_given_up():
    y = np.quantile(VALUES, 0.95) < VALUES
    result = columns_for(LGBMClassifier(**SMALL_TREES), y=y)
    assert result.front.scoring == "roc_auc" and {"x3", "x7"} <= set(result.feature_names)


def test_three_positives_are_enough_for_roc_auc():
    y = VALUES.rank() > len(VALUES) - 3
    assert columns_for(LOGISTIC, y=y, scoring="roc_auc").fitness > 0.9


def test_every_entry_point_runs_the_same_search():
    y = X @ 0.8 ** np.arange(20) + 2 * np.random.default_rng(0).normal(size=400)
    job = {"estimator": Ridge(), "scoring": "neg_mean_absolute_error", "cv": TimeSeriesSplit(3)}
    result = evosel.select(X, y, only="columns", random_state=0, **job)
    selector = evosel.FeatureSelector(random_state=0, **job).fit(X, y)
    pd.testing.assert_frame_equal(selector.result_.front.table, result.front.table)
    kept = X[result.feature_names]
    pd.testing.assert_frame_equal(
        pd.DataFrame(selector.transform(kept), columns=kept.columns), kept
    )

    by_hand = [
        evosel.select(X.iloc[train], y[train], only="columns", **job).features.sum()
        for train, _ in job["cv"].split(X)
    ]
    study = evosel.ablate(
        datasets={"one": (X, y)}, only="columns", repeats=1, baselines=False, **job
    )
    assert study.runs["features"].tolist() == by_hand
    assert evosel.estimate(X, y, only="columns", **job).features == pytest.approx(np.mean(by_hand))


@pytest.mark.parametrize("model", [LOGISTIC, LGBMClassifier(**SMALL_TREES)])
def test_workers_do_not_change_the_result(model):
    one, two = (columns_for(model, y=CLASSES, cv=3, max_features=4, n_jobs=n) for n in (1, 2))
    pd.testing.assert_frame_equal(one.front.table, two.front.table)
    assert one.feature_names == two.feature_names


@pytest.mark.parametrize("model", [LOGISTIC, GaussianNB()])
@pytest.mark.parametrize("generation", [0, 1, 3])
def test_a_resumed_search_equals_an_unbroken_one(model, generation, tmp_path):
    job = {
        "y": CLASSES,
        "strategy": AUTO.replace(generations=4, population_size=4),
        "cv": 2,
        "max_features": 5,
    }
    whole, path = columns_for(model, **job), tmp_path / "run.npz"
    columns_for(model, checkpoint=path, callbacks=lambda run: run.generation == generation, **job)
    resumed = columns_for(model, checkpoint=path, **job)
    pd.testing.assert_frame_equal(resumed.front.table, whole.front.table)
    assert (resumed.feature_names, resumed.evaluations) == (whole.feature_names, whole.evaluations)


@pytest.mark.parametrize("budget", [1, 5, 30])
def test_a_small_budget_still_gives_a_scored_answer(budget):
    result = columns_for(Ridge(), strategy=AUTO.replace(max_evaluations=budget), max_features=3)
    assert result.evaluations <= budget and result.feature_names == SIGNAL


class CountedForest(RandomForestClassifier):
    """Calls `on_fit` with the number of each fit."""

    fits, on_fit = itertools.count(), print

    def fit(self, X, y):
        type(self).on_fit(next(self.fits))
        return super().fit(X, y)


@pytest.mark.parametrize("stop", ["max_seconds", "interrupted"])
def test_a_search_that_is_stopped_early_fits_no_more_and_gives_a_marked_answer(stop, monkeypatch):
    def stop_at_once(number):
        if stop == "interrupted":
            raise KeyboardInterrupt
        later = time.time() + 1000
        monkeypatch.setattr(time, "time", lambda: later)

    monkeypatch.setattr(CountedForest, "fits", itertools.count())
    monkeypatch.setattr(CountedForest, "on_fit", stop_at_once)
    strategy = AUTO.replace(max_seconds=500)
    result = columns_for(CountedForest(5), y=CLASSES, strategy=strategy, max_features=3)
    assert (result.stopped, result.scored, next(CountedForest.fits)) == (stop, False, 1)
    assert result.feature_names == SIGNAL


def test_nsga2_trades_a_models_score_against_its_columns():
    strategy = evosel.Strategy.preset("nsga2").replace(population_size=30, generations=30)
    result = columns_for(Ridge(), strategy=strategy, cv=FOLDS)
    three = result.best_within(max_features=3)
    assert three.feature_names == SIGNAL
    expected = cross_val_score(Ridge(), X[SIGNAL], VALUES, cv=FOLDS).mean()
    assert three.fitness[0] == pytest.approx(expected)


def test_the_algorithm_names_the_fitness_that_it_needs():
    with pytest.raises(ValueError, match="needs the fitness 'model_columns'"):
        evosel.select(X, CLASSES, AUTO.replace(algorithm="column_evolution", fitness="accuracy"))
