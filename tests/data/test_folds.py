"""Folds are stratified, keep groups and time order, and cope with tiny classes."""

import numpy as np
import pytest
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneOut,
    PredefinedSplit,
    RepeatedStratifiedKFold,
    ShuffleSplit,
    StratifiedKFold,
    TimeSeriesSplit,
    check_cv,
)

import evosel
from evosel.data import make_folds, row_groups, search_folds

ROWS = np.arange(90)


def as_lists(folds):
    return [(train.tolist(), test.tolist()) for train, test in folds]


def times_tested(folds, m):
    return np.bincount(np.concatenate([test for _, test in folds]), minlength=m)


def stacked(times=3):
    rng = np.random.default_rng(0)
    source = ROWS % (90 // times)
    return rng.normal(size=(90, 3))[source], (source % 3 == 0).astype(int), source


@pytest.mark.parametrize("seed", range(5))
def test_each_row_is_tested_once_and_each_class_is_spread_evenly(seed):
    y = np.random.default_rng(seed).choice(["a", "b", "c"], 83, p=[0.7, 0.25, 0.05])
    folds = make_folds(5, y, seed=seed)
    assert (times_tested(folds, 83) == 1).all()
    assert all(sorted([*train, *test]) == list(range(83)) for train, test in folds)
    for label in "abc":
        assert np.ptp([np.sum(y[test] == label) for _, test in folds]) <= 1
    assert as_lists(folds) != as_lists(make_folds(5, y, seed=seed, repeat=1))


def test_a_seed_gives_the_splits_that_stored_studies_were_run_on():
    y, groups = np.arange(12) % 2, np.arange(12) // 2
    tested = [
        make_folds(cv, y, groups=g, seed=7, repeat=1)[0].test.tolist()
        for cv, g in [(3, None), (0.25, None), (3, groups)]
    ]
    assert tested == [[2, 4, 7, 11], [1, 4, 9], [2, 3, 8, 9]]


def test_a_regressions_folds_each_cover_the_range_of_a_sorted_target():
    y = np.column_stack((np.arange(100.0), np.zeros(100)))
    for _, test in make_folds(5, y, regression=True):
        assert np.bincount(test // 10).tolist() == [2] * 10


def test_several_class_targets_are_stratified_by_their_combination():
    y = np.column_stack((ROWS % 2, ROWS % 3))
    for _, test in make_folds(5, y):
        assert np.bincount(test % 6).tolist() == [3] * 6


@pytest.mark.parametrize(
    ("cv", "each_row_once"),
    [
        (3, True),
        (KFold(3), True),
        (StratifiedKFold(3, shuffle=True), True),
        (GroupKFold(3), True),
        (LeaveOneOut(), True),
        (PredefinedSplit(ROWS // 30), True),
        (list(KFold(3).split(ROWS)), True),
        (0.3, False),
        (ShuffleSplit(3, test_size=0.3, train_size=0.5), False),
        (RepeatedStratifiedKFold(n_splits=3, n_repeats=2), False),
    ],
    ids=lambda value: type(value).__name__,
)
@pytest.mark.filterwarnings("error")
def test_copies_stay_on_one_side_under_any_splitter(cv, each_row_once):
    X, y, source = stacked()
    folds = make_folds(cv, y, groups=row_groups(X, y).codes, X=X)
    assert all(set(source[train]).isdisjoint(source[test]) for train, test in folds)
    assert all(len(train) > len(test) >= 3 for train, test in folds)
    assert (times_tested(folds, 90) == 1).all() == each_row_once


def test_time_ordered_splits_never_train_on_later_rows():
    X, y = np.random.default_rng(0).normal(size=(90, 2)), ROWS % 2
    y[-1] = 2
    options = {"groups": ROWS % 9, "X": X, "train_on_every_class": True}
    expected = as_lists(TimeSeriesSplit(3).split(X))
    assert as_lists(make_folds(TimeSeriesSplit(3), y, **options)) == expected
    X[80:88], y[80:88] = X[:8], y[:8]
    assert make_folds(TimeSeriesSplit(3), y, **options)[-1].test.tolist() == [
        *range(68, 80),
        88,
        89,
    ]


@pytest.mark.parametrize("cv", [None, 3, 0.5, KFold(4, shuffle=True)], ids=str)
@pytest.mark.filterwarnings("ignore:The least populated class")
def test_a_class_of_one_row_is_in_every_training_part(cv):
    y = np.where(ROWS == 17, 1, 2 * (ROWS % 2))
    for seed in range(4):
        folds = search_folds(evosel.Problem(stacked(1)[0], y, seed=seed), cv)
        assert all(17 in train and 17 not in test for train, test in folds)


@pytest.mark.parametrize("cv", [None, 5, KFold(6)], ids=str)
def test_every_fold_of_a_ranking_score_tests_a_positive(cv):
    y = np.isin(ROWS, [3, 40, 80])
    folds = search_folds(evosel.Problem(stacked(1)[0], y), cv, "roc_auc")
    assert [y[test].sum() for _, test in folds] == [1, 1, 1]


def test_a_ranking_score_is_refused_for_a_single_positive():
    with pytest.raises(ValueError, match="'roc_auc' needs two classes"):
        search_folds(evosel.Problem(stacked(1)[0], ROWS == 0), None, "roc_auc")


@pytest.mark.parametrize("regression", [False, True])
def test_a_number_of_folds_for_a_model_means_what_it_does_to_scikit_learn(regression):
    X, y, _ = stacked(1)
    expected = check_cv(3, y, classifier=not regression).split(X, y)
    assert as_lists(search_folds(evosel.Problem(X, y, regression=regression), 3)) == as_lists(
        expected
    )


@pytest.mark.parametrize("state", [None, np.random.RandomState(0)], ids=type)
def test_a_shuffling_splitter_gives_the_same_folds_each_time(state):
    cv = KFold(3, shuffle=True, random_state=state)
    assert as_lists(make_folds(cv, ROWS % 2)) == as_lists(make_folds(cv, ROWS % 2))
    assert cv.random_state is state


@pytest.mark.parametrize(
    ("cv", "message"),
    [
        (1, "cv must be"),
        (2.5, "cv must be"),
        (True, "cv must be"),
        ("five", "cv must be"),
        (iter([]), "no splits"),
        ([([0, 1], [1, 2])], "both trains on row 1"),
        ([([0, 1], [900])], "split 0 of cv is not"),
        ([([0, 1], [])], "no test rows"),
        ([([0, 1], ROWS < 0)], "no test rows"),
    ],
)
def test_a_bad_cv_is_named(cv, message):
    with pytest.raises(ValueError, match=message):
        make_folds(cv, ROWS % 2)


@pytest.mark.parametrize("n_rows", [4, 7, 9])
def test_a_tiny_regression_gets_folds_on_which_r2_is_defined(n_rows):
    X = np.random.default_rng(0).normal(size=(n_rows, 2))
    problem = evosel.Problem(X, X[:, 0], regression=True)
    folds = search_folds(problem)
    assert min(len(fold.test) for fold in folds) >= 2
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(n_rows))
    with pytest.raises(ValueError, match="R² needs two test rows"):
        search_folds(problem, LeaveOneOut())
    assert len(search_folds(problem, LeaveOneOut(), "neg_mean_squared_error")) == n_rows
