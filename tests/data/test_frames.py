"""Polars frames go in and come out, and columns are matched by names of any type."""

import datetime
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

from evosel.data import as_given, as_table, match_columns, take
from evosel.data.space import Space

DAY = datetime.datetime(2020, 1, 1, 12)
STAMPS = pl.Series([DAY, None, DAY + datetime.timedelta(1)])
EVERY_KIND = pl.DataFrame(
    {
        "whole": pl.Series([1, 2, 3], dtype=pl.UInt8),
        "large": [2**62 + 1, None, 5],
        "small": pl.Series([1, None, 5], dtype=pl.Int16),
        "float": pl.Series([0.5, None, 2], dtype=pl.Float32),
        "flag": [True, False, True],
        "flag with a gap": [True, None, False],
        "text": ["007", None, "nan"],
        "no text": pl.Series([None] * 3, dtype=pl.String),
        "category": pl.Series(["b", None, "a"], dtype=pl.Categorical),
        "enum": pl.Series(["b", None, "b"], dtype=pl.Enum(["z", "b"])),
        "date": STAMPS.dt.date(),
        "stamp": STAMPS,
        "zoned": STAMPS.dt.replace_time_zone("Europe/Paris"),
        "duration": STAMPS - DAY,
        "time": STAMPS.dt.time(),
        "decimal": [Decimal("1.5"), None, Decimal("2.0")],
    }
)


def test_a_cut_of_a_polars_frame_comes_back_with_its_values_and_dtypes():
    table = pickle.loads(pickle.dumps(as_table(EVERY_KIND)))
    assert_frame_equal(as_given(table), EVERY_KIND)
    rows, columns = np.array([False, True, True]), np.arange(1, 14)
    expected = EVERY_KIND[1:, 1:14]
    assert_frame_equal(as_given(take(table, rows, columns)), expected)
    assert_frame_equal(take(EVERY_KIND, rows, columns), expected)
    assert take(EVERY_KIND["text"], rows).to_list() == [None, "nan"]


def test_a_polars_frame_is_measured_as_its_pandas_twin_is():
    ours = Space.fit(as_table(EVERY_KIND), "minmax")
    theirs = Space.fit(EVERY_KIND.to_pandas(), "minmax")
    np.testing.assert_array_equal(ours[0].nominal, theirs[0].nominal)
    np.testing.assert_allclose(ours[1], theirs[1])


def test_an_arrow_table_comes_back_as_one():
    table = pa.table({"a": [1, None], "b": ["x", None], "c": [0.5, 1.0]})
    assert as_given(as_table(table)).equals(table)


def test_a_lazy_frame_is_refused_with_the_way_out():
    with pytest.raises(TypeError, match="collect"):
        as_table(EVERY_KIND.lazy())


@pytest.mark.parametrize(
    "names", [list("abc"), [400, 410, 420], [0, 1, 2], [("p", 1), ("p", 2), ("q", 1)]], ids=str
)
def test_reordered_columns_are_matched_by_name(names):
    X = pd.DataFrame([[1, 2, 3]], columns=pd.Index(names))
    pd.testing.assert_frame_equal(match_columns(X.iloc[:, [2, 0, 1]], names, "X"), X)


def test_other_columns_are_refused_by_name():
    with pytest.raises(ValueError, match="column 430 where training had 410"):
        match_columns(pd.DataFrame([[1, 2]], columns=[400, 430]), [400, 410], "X")
