"""scikit-learn's callbacks, on each release that has them."""

import inspect

import numpy as np
import pytest
from sklearn import config_context
from sklearn.datasets import load_wine
from sklearn.pipeline import make_pipeline

import evosel
from evosel import FeatureSelector, SubsetClassifier

callback = pytest.importorskip("sklearn.callback")
# Release 1.10 gave the monitor a score for validation rows, and callbacks their own metadata.
ROUTES = "scoring_val" in inspect.signature(callback.ScoringMonitor).parameters

SHORT = evosel.Strategy(population_size=10, generations=5, keep_classes=True)
X, y = load_wine(return_X_y=True)


def accuracy_by_generation(monitor, table):
    log = getattr(monitor.get_logs(), f"{table}_as_pandas")
    return log.loc[log["task_name"] == "generation", "accuracy"]


def test_callbacks_see_each_generation_and_can_stop_the_search():
    tasks = []

    class StopAtThree(callback.FitCallback):
        def setup(self, estimator, context): ...
        def teardown(self, estimator, context): ...
        def on_fit_task_begin(self, estimator, context): ...
        def on_fit_task_end(self, estimator, context):
            tasks.append(context.task_name)
            return len(tasks) == 3

    selector = FeatureSelector(SHORT, random_state=0).set_callbacks(StopAtThree()).fit(X, y)
    assert tasks == ["generation"] * 3 + ["fit"]
    assert selector.result_.stopped == "callback"


def test_a_monitor_scores_the_best_subset_of_each_generation():
    monitor = callback.ScoringMonitor(**{"scoring_train" if ROUTES else "scoring": "accuracy"})
    model = SubsetClassifier(strategy=SHORT, random_state=0).set_callbacks(monitor).fit(X, y)
    scores = accuracy_by_generation(monitor, "train_scores" if ROUTES else "data")
    assert len(scores) == 6
    assert scores.iloc[-1] == model.score(X, y)


@pytest.mark.skipif(not ROUTES, reason="needs scikit-learn 1.10")
@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline])
def test_validation_rows_are_routed_to_a_monitor(wrap):
    held_out = np.arange(len(X)) % 3 == 0
    with config_context(enable_metadata_routing=True):
        monitor = callback.ScoringMonitor(scoring_val="accuracy")
        monitor.set_on_fit_task_end_request(X_val=True, y_val=True)
        model = SubsetClassifier(strategy=SHORT, random_state=0).set_callbacks(monitor)
        wrap(model).fit(X[~held_out], y[~held_out], X_val=X[held_out], y_val=y[held_out])
    scores = accuracy_by_generation(monitor, "val_scores")
    assert len(scores) == 6
    assert scores.iloc[-1] == model.score(X[held_out], y[held_out])
