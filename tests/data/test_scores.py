"""The shared scores agree with scikit-learn's, and the default suits the target."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import accuracy_score, balanced_accuracy_score, recall_score
from sklearn.model_selection import LeaveOneOut
from sklearn.neighbors import KNeighborsClassifier

from evosel import data


@pytest.mark.parametrize("seed", range(3))
def test_recalls_and_balanced_accuracy_are_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    truth, guesses = rng.choice(3, 80, p=[0.7, 0.2, 0.1]), rng.integers(3, size=(2, 80))
    weights, correct = rng.random(80), guesses == truth
    recalls = [recall_score(truth, guess, average=None, sample_weight=weights) for guess in guesses]
    np.testing.assert_allclose(data.class_recalls(correct, truth, 3, weights), recalls)
    balanced = balanced_accuracy_score(truth, guesses[0])
    assert data.balanced_accuracy(correct[0], truth) == pytest.approx(balanced)

    guarded = accuracy_score(truth, guesses[0], sample_weight=np.bincount(truth)[truth] ** -0.5)
    assert data.guarded_accuracy(truth, guesses[0]) == pytest.approx(guarded)
    weighted = [np.mean(correct[0] * data.hit_weights(truth, power)) for power in (0, 0.5, 1)]
    np.testing.assert_allclose(weighted, [correct[0].mean(), guarded, balanced])


def test_a_class_that_was_not_tested_is_named_and_counts_as_missed():
    labels, correct = np.array([0, 0, 2]), np.ones(3, bool)
    assert data.untested_classes(labels, np.array(list("abcd"))) == ["b", "d"]
    assert data.balanced_accuracy(correct, labels, n_classes=4) == 0.5
    assert np.isnan(data.class_recalls(correct, labels, 4)).tolist() == [False, True, False, True]


@pytest.mark.parametrize(
    ("model", "y", "expected"),
    [
        (Ridge(), np.arange(30.0), "r2"),
        (LogisticRegression(), np.repeat(["a", "b"], [27, 3]), "roc_auc"),
        (LogisticRegression(), np.arange(30) % 3, "accuracy"),
        (LogisticRegression(), np.repeat([0, 1, 2], [14, 14, 2]), "guarded_accuracy"),
        (KNeighborsClassifier(), np.eye(30, 2, dtype=int), "mean_accuracy"),
    ],
)
def test_the_default_score_suits_the_target_and_can_be_computed(model, y, expected):
    X = np.random.default_rng(0).normal(size=(30, 2))
    assert data.default_scoring(model, y) == expected
    assert 0 < data.get_scorer(model, expected)(model.fit(X, y), X, y) <= 1


def test_the_default_is_no_ranking_score_if_a_fold_tests_one_class():
    y = np.arange(10) % 2
    assert data.default_scoring(LogisticRegression(), y, LeaveOneOut().split(y)) == "accuracy"
