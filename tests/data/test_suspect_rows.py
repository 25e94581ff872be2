"""The ranked list of rows whose labels look wrong."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import evosel


def scores_by_row(X, y, **options):
    return evosel.suspect_rows(X, y, **options).sort_values("row")["score"].to_numpy()


def blobs_with_wrong_labels(n_classes=3, share=0.15, n_rows=450):
    centres = 6 * np.eye(n_classes)
    X, truth = make_blobs(n_rows, centers=centres, random_state=0)
    is_wrong = np.random.default_rng(0).random(n_rows) < share
    return X, np.where(is_wrong, (truth + 1) % n_classes, truth), truth, is_wrong


def test_flipped_labels_rank_at_least_as_high_as_under_logistic_regression():
    X, truth = load_breast_cancer(return_X_y=True)
    is_wrong = np.random.default_rng(0).random(len(truth)) < 0.15
    y = truth ^ is_wrong
    model = make_pipeline(StandardScaler(), LogisticRegression())
    own = cross_val_predict(model, X, y, method="predict_proba")[np.arange(len(y)), y]
    precision = average_precision_score(is_wrong, scores_by_row(X, y))
    assert precision > max(average_precision_score(is_wrong, -own), 0.9)


def test_the_table_names_each_row_once_with_its_true_class_as_the_suggestion():
    X, y, truth, is_wrong = blobs_with_wrong_labels(n_classes=5)
    names = np.array(list("abcde"))
    table = evosel.suspect_rows(X, names[y])
    assert sorted(table["row"]) == list(range(len(y)))
    assert table["score"].is_monotonic_decreasing
    assert (table["label"] == names[y][table["row"]]).all()
    assert (table["label"] != table["suggested"]).all()
    suspects = table[table["score"] > 0.5]
    assert len(set(suspects["row"]) ^ set(np.flatnonzero(is_wrong))) <= 0.1 * is_wrong.sum()
    assert (suspects["suggested"] == names[truth][suspects["row"]]).mean() > 0.9


def test_classes_that_only_overlap_give_no_suspects():
    rng = np.random.default_rng(0)
    y = (rng.random(1000) < 0.1).astype(int)
    assert (scores_by_row(rng.normal(size=(1000, 3)) + y[:, None], y) > 0.5).sum() <= 3


def test_copies_of_a_wrong_row_do_not_vouch_for_it():
    X, y, _, is_wrong = blobs_with_wrong_labels(n_rows=200)
    scores = scores_by_row(np.tile(X, (4, 1)), np.tile(y, 4))
    assert average_precision_score(np.tile(is_wrong, 4), scores) > 0.95


def test_wrong_quantities_are_found_even_beside_a_wild_one():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 3))
    truth = 10 * X[:, 0] + rng.normal(size=500)
    y = truth.copy()
    y[:20] += 30 * rng.choice([-1, 1], 20)
    y[0] = 1e9
    table = evosel.suspect_rows(X, y, regression=True)[:20]
    assert (table["row"] < 20).sum() >= 18
    assert np.median(np.abs(table["suggested"] - truth[table["row"]])) < 3


@pytest.mark.parametrize("kind", ["text and gaps", "wide and sparse"])
def test_any_kind_of_table_can_be_checked(kind):
    _, y, truth, is_wrong = blobs_with_wrong_labels()
    rng = np.random.default_rng(1)
    if kind == "text and gaps":
        colours = np.array(["red", None, "blue"], object)[truth]
        X = pd.DataFrame({"colour": colours, "size": np.where(y > 5, 0, rng.random(len(y)))})
        X.loc[::7, "size"] = np.nan
    else:
        is_topical = np.arange(600) // 10 == truth[:, None]
        X = sparse.csr_array(rng.random(is_topical.shape) < np.where(is_topical, 0.7, 0.005))
    assert average_precision_score(is_wrong, scores_by_row(X, y)) > 0.9


@pytest.mark.parametrize("y", [[0, 1], [0, 0, 0, 1], [0, 1, 2, 2, 2]])
def test_a_class_of_one_row_is_not_suspected(y):
    scores = scores_by_row(np.arange(2.0 * len(y)).reshape(-1, 2) ** 2, y)
    assert (scores[np.bincount(y)[y] == 1] < 0.5).all()


def test_a_result_adds_whether_each_row_was_kept():
    X, y, _, _ = blobs_with_wrong_labels(n_rows=150)
    result = evosel.select(X, y, random_state=3)
    table = result.suspect_rows(X, y)
    pd.testing.assert_frame_equal(
        table.drop(columns="kept"), evosel.suspect_rows(X, y, random_state=3)
    )
    assert sorted(table["row"][table["kept"]]) == np.flatnonzero(result.instances).tolist()
    with pytest.raises(ValueError, match="150 training rows"):
        result.suspect_rows(X[:100], y[:100])
