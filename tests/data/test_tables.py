"""Real tables go in, and the user's own values come out."""

import datetime
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.datasets import load_wine
from sklearn.naive_bayes import GaussianNB

import evosel
from evosel.data.space import Space

SHORT = evosel.Strategy(population_size=10, generations=5, keep_classes=True)
DAYS = [datetime.date(2020, 1, 1), None, datetime.date(2020, 1, 2), datetime.date(2020, 1, 5)]
STAMPS = pd.to_datetime(pd.Series(DAYS))
NUMBERS, WORDS, FLAGS = [1, None, 2, 5], ["a", None, "b", "a"], [True, None, False, True]
DECIMALS = [number and Decimal(number) for number in NUMBERS]

MEASURED = {
    **{d: pd.Series(NUMBERS, dtype=d) for d in ["float16", "UInt8", "Float32", "int64[pyarrow]"]},
    "object": pd.Series([1, pd.NaT, 2.0, 5], dtype=object),
    "sparse": pd.Series(NUMBERS, dtype="Sparse[float]"),
    "decimal": pd.Series(DECIMALS),
    "arrow decimal": pd.Series(DECIMALS, dtype=pd.ArrowDtype(pa.decimal128(5, 2))),
    "date": pd.Series(DAYS),
    "arrow date": pd.Series(DAYS, dtype="date32[pyarrow]"),
    "timestamp": STAMPS,
    "time zone": STAMPS.dt.tz_localize("UTC"),
    "period": STAMPS.dt.to_period("D"),
    "object period": STAMPS.dt.to_period("D").astype(object),
    "duration": STAMPS - STAMPS[0],
}
COMPARED = {
    **{d: pd.Series(WORDS, dtype=d) for d in ["object", "string", "string[pyarrow]", "category"]},
    **{f"{d} flags": pd.Series(FLAGS, dtype=d) for d in ["object", "boolean", "bool[pyarrow]"]},
    "bool": pd.Series([False, False, True, False]),
    "number category": pd.Series(pd.Categorical([7, None, 3, 7], categories=[3, 5, 7])),
    "arrow dictionary": pd.Series(WORDS, dtype=pd.ArrowDtype(pa.dictionary(pa.int8(), pa.utf8()))),
    "mixed": pd.Series([1, None, "1", 1]),
}


def mixed(m=60, seed=0):
    rng = np.random.default_rng(seed)
    y = pd.Series(rng.choice(["yes", "no", "maybe"], m), dtype="category", name="answer")
    X = pd.DataFrame(
        {
            "size": np.where(rng.random(m) < 0.1, np.nan, y.cat.codes + rng.normal(size=m)),
            "count": pd.array(rng.choice([1, 2, 30, None], m), "Int16"),
            "color": rng.choice(["red", "green", "blue", "gray", None], m),
            "kind": pd.Categorical(np.where(rng.random(m) < 0.7, y, "other")),
            "flag": rng.random(m) < 0.5,
            "day": pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(900, size=m), "D"),
            "constant": 4.0,
            "blank": None,
        }
    )
    X.index = y.index = [f"row {number}" for number in rng.permutation(m)]
    return X, y


@pytest.mark.parametrize("kind", MEASURED)
def test_numbers_and_dates_are_scaled_and_their_gaps_get_the_median(kind):
    X = MEASURED[kind].to_frame()
    space, values = Space.fit(X, "minmax")
    assert not space.nominal[0]
    assert values[:, 0].tolist() == [0, 0.25, 0.25, 1]
    assert space.transform(X.to_numpy(object)[1:2]).tolist() == [[0.25]]


@pytest.mark.parametrize("kind", COMPARED)
def test_other_columns_are_compared_by_equality_and_their_gaps_get_the_commonest(kind):
    X = COMPARED[kind].to_frame()
    space, values = Space.fit(X, "standard")
    assert space.nominal[0]
    assert values[:, 0].tolist() == [0, 0, 1, 0]
    np.testing.assert_array_equal(space.transform(X.to_numpy(object)[::-1]), values[::-1])


@pytest.mark.parametrize("dtype", ["bool", "boolean", "object"])
def test_flags_may_come_back_as_numbers_or_with_gaps(dtype):
    X = pd.DataFrame({"flag": pd.Series([True, False, True], dtype=dtype)})
    model = evosel.SubsetModel(X, ["on", "off", "on"])
    assert model.predict(pd.DataFrame({"flag": [0, 1, np.nan]})).tolist() == ["off", "on", "on"]


@pytest.mark.parametrize("seed", range(4))
def test_predictions_follow_the_definition_on_a_mixed_table(seed):
    (X, y), (new, _) = mixed(seed=seed), mixed(200, seed + 10)
    new["color"] = new["color"].replace("gray", "unseen")
    new["constant"], new["blank"] = 1e9, "late"
    rows = np.random.default_rng(seed).random(len(X)) < 0.3
    distances = np.zeros((len(new), rows.sum()))
    for name in X.columns[:6]:
        known, asked = X[name], new[name]
        if name in ("color", "kind", "flag"):
            known, asked = known.astype(object), asked.astype(object)
            fill = known.value_counts(sort=False).idxmax()
            known, asked = (np.where(c.isna(), fill, c) for c in (known, asked))
            distances += asked[:, None] != known[rows]
        else:
            if name == "day":
                known, asked = ((c - pd.Timestamp(0)).dt.total_seconds() for c in (known, asked))
            low, span, fill = known.min(), known.max() - known.min(), known.median()
            known, asked = (
                (c.astype(float).fillna(fill).to_numpy() - low) / span for c in (known, asked)
            )
            distances += (asked[:, None] - known[rows]) ** 2
    predicted = evosel.SubsetModel(X, y, instances=rows).predict(new)
    np.testing.assert_array_equal(predicted, np.asarray(y)[rows][distances.argmin(axis=1)])


def test_what_comes_out_is_the_users_own():
    X, y = mixed()
    before = X.copy()
    columns = evosel.FeatureSelector(random_state=0).fit(X, y)
    pd.testing.assert_frame_equal(columns.transform(X), X.loc[:, columns.support_])
    assert "kind" in columns.get_feature_names_out()
    rows = evosel.InstanceSelector(random_state=0)
    X_kept, y_kept = rows.fit_resample(X, y)
    assert (np.diff(rows.sample_indices_) > 0).all()
    pd.testing.assert_frame_equal(X_kept, X.iloc[rows.sample_indices_])
    pd.testing.assert_series_equal(y_kept, y.iloc[rows.sample_indices_])
    pd.testing.assert_frame_equal(X, before)


@pytest.mark.parametrize(
    "container",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        lambda X: X.astype(object),
        lambda X: X.astype(np.uint16),
        lambda X: pd.DataFrame(X).convert_dtypes(),
        lambda X: pd.DataFrame(X).convert_dtypes(dtype_backend="pyarrow"),
        lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0)),
        sparse.csr_matrix,
        sparse.csc_array,
        sparse.coo_array,
    ],
)
def test_the_container_does_not_change_the_result(container):
    X, y = load_wine(return_X_y=True)
    X = X.round()
    plain = evosel.SubsetClassifier(strategy=SHORT, random_state=0).fit(X, y)
    other = evosel.SubsetClassifier(strategy=SHORT, random_state=0).fit(container(X), y)
    np.testing.assert_array_equal(other.sample_indices_, plain.sample_indices_)
    np.testing.assert_array_equal(other.predict(container(X)), plain.predict(X))


def test_masked_cells_are_gaps():
    X = np.ma.masked_equal([[1], [-999], [2], [5]], -999)
    assert evosel.Problem(X, [0, 1, 0, 1], scaling="minmax").values.ravel().tolist() == [
        0,
        0.25,
        0.25,
        1,
    ]


@pytest.mark.parametrize(
    "classes",
    [[-7, 10**12], ["a", "b"], [False, True], [0.5, 1.5], [1, "1"], [(0, 1), (1, 0)], DAYS[2:]],
    ids=str,
)
@pytest.mark.parametrize("dtype", [None, "category"])
def test_labels_of_any_type_come_back(classes, dtype):
    X, y = (
        np.repeat([[0.0], [9.0]], 10, axis=0),
        pd.Series(classes).repeat(10).astype(dtype or object),
    )
    predicted = evosel.SubsetClassifier(random_state=0).fit(X, y).predict([[8.0], [1.0]])
    assert predicted.tolist() == classes[::-1]


@pytest.mark.parametrize("dtype", ["boolean", "Int64"])
def test_a_model_predicts_nullable_labels_in_their_own_type(dtype):
    y = pd.Series([0, 0, 1, 1], dtype=dtype)
    predicted = evosel.SubsetModel([[0], [1], [8], [9]], y, estimator=GaussianNB()).predict([[7]])
    assert (predicted[0], predicted.dtype) == (1, y.dtype.numpy_dtype)


def test_a_text_column_with_thousands_of_values_is_one_column_and_is_not_kept_in_the_model():
    X = pd.DataFrame({"name": [f"customer number {i}" for i in range(5000)], "x": range(5000)})
    y = X["x"] >= 2500
    assert evosel.Problem(X, y).values.shape == (5000, 2)
    model = evosel.SubsetModel(X, y, instances=X["x"] % 500 == 250)
    assert len(pickle.dumps(model)) < 3000
    assert (model.predict(X) == y).mean() > 0.999


def test_sparse_output_stays_sparse():
    X, y = load_wine(return_X_y=True)
    selector = evosel.FeatureSelector(SHORT, random_state=0)
    kept = selector.fit_transform(sparse.csr_matrix(X), y)
    assert isinstance(kept, sparse.csr_matrix)
    np.testing.assert_array_equal(kept.toarray(), X[:, selector.support_])


def test_a_sparse_table_too_large_to_make_dense_names_the_way_out():
    with pytest.raises(ValueError, match=r"FeatureSelector\(estimator="):
        evosel.SubsetClassifier().fit(sparse.eye_array(100_000, format="csr"), [0, 1] * 50_000)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (pd.DataFrame({"a": [1, np.inf]}), [0, 1], "infinite value in row 1 of column 'a'"),
        (pd.DataFrame({"a": [1, 1e308]}), [0, 1], "too large to measure, in row 1 of column 'a'"),
        (pd.DataFrame({"a": [[1], [2]]}), [0, 1], "column 'a': each cell"),
        ([[1], [2]], ["a", None], "y is missing .* row 1"),
        ([[1], [2]], [0, 1, 1], "2 rows but y has 3"),
        ([[1], [2]], [1, 1], "only one class"),
        ([[1], [2], [3]], [0.1, 0.2, 0.3], "continuous"),
        ([[1], [2]], [[0, 1], [1, 0]], "one value a row"),
        ([1, 2], [0, 1], "not 1-D"),
    ],
)
def test_bad_input_is_named(X, y, message):
    with pytest.raises((ValueError, TypeError), match=message):
        evosel.select(X, y)


def test_a_column_that_changes_its_kind_is_named():
    X, y = mixed()
    model = evosel.SubsetModel(X, y)
    with pytest.raises(ValueError, match="'size' held numbers"):
        model.predict(X.assign(size="large"))
    with pytest.raises(ValueError, match="'size' held numbers"):
        model.predict(X.assign(size=X["day"]))
    with pytest.raises(ValueError, match="'day' held dates"):
        model.predict(X.assign(day=3))
