"""Robust scaling, gaps that count, and a space saved as JSON."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import tukeylambda
from sklearn.preprocessing import minmax_scale

from evosel.data.space import SCALINGS, Space


def awkward_numbers(seed):
    rng = np.random.default_rng(seed)
    rows = rng.choice([3, 20, 400])
    normal = rng.normal(size=rows)
    spread_out = 4.0 ** rng.integers(12, size=rows) + np.arange(rows)
    mostly_zero = np.where(np.arange(rows) % 5 == 1, rng.exponential(size=rows), 0)
    sentinels = np.where(np.arange(rows) % 7 == 0, -999999, normal)
    return np.column_stack((normal, np.exp(3 * normal), spread_out, mostly_zero, sentinels))


def mixed_table(rows, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "size": np.where(rng.random(rows) < 0.2, np.nan, rng.exponential(size=rows)),
            "color": rng.choice(["red", "green", f"shade {seed}", None], rows),
            "band": pd.cut(rng.random(rows), [0, 0.3, 1]),
            "flag": rng.random(rows) < 0.7,
            "day": pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(900, size=rows), "D"),
            "constant": 4.0 + seed,
            "blank": None,
        }
    )


@pytest.mark.parametrize("seed", range(10))
def test_robust_scaling_follows_its_blend_of_range_and_rank(seed):
    X = awkward_numbers(seed)
    space, values = Space.fit(X, "robust")
    ranks = np.empty_like(X)
    for column, numbers in enumerate(X.T):
        _, places, counts = np.unique(numbers, return_inverse=True, return_counts=True)
        room = np.sqrt(counts)
        ranks[:, column] = tukeylambda.ppf((room.cumsum() - room / 2) / room.sum(), 0.25)[places]
    expected = (minmax_scale(X) + 2 * minmax_scale(ranks)) / 3
    assert np.abs(values - expected).max() < 1 / 12
    for column, saved in enumerate(space.to_dict()["columns"]):
        at_knots = np.isin(X[:, column], saved["knots"])
        np.testing.assert_allclose(values[at_knots, column], expected[at_knots, column], atol=1e-4)
        assert len(saved["knots"]) <= 25


@pytest.mark.parametrize("share", [0.002, 0.3])
def test_sentinels_leave_the_other_numbers_spread_out(share):
    X = np.random.default_rng(0).normal(size=(500, 1))
    X[: int(500 * share)] = -999999
    values = Space.fit(X, "robust")[1][X > -999999]
    assert np.diff(np.quantile(values, [0, 0.05, 0.5, 0.95, 1])).min() > 0.005
    assert np.ptp(values) > 0.4


def test_new_numbers_beyond_the_training_range_get_its_ends():
    space, _ = Space.fit(np.arange(50.0)[:, None], "robust")
    assert space.transform(np.array([[-1e9], [1e9]])).tolist() == [[0], [1]]


def test_copying_every_row_changes_no_scaled_value():
    X = awkward_numbers(1)
    X[::3, 0] = np.nan
    tripled = Space.fit(np.tile(X, (3, 1)), "robust")[0]
    np.testing.assert_array_equal(tripled.transform(X), Space.fit(X, "robust")[1])


@pytest.mark.parametrize(
    "known", [["yes"] * 6, ["a", "b"] * 3, [1.0] * 6, [0, 0, 0, 0, 0, 1], [0, 1, 2, 3, 4, 5]]
)
def test_under_robust_scaling_a_gap_differs_from_every_value(known):
    X = pd.DataFrame({"x": [*known, None, None]})
    space, values = Space.fit(X, "robust")
    assert np.abs(values[:6] - values[6]).min() > 0.05
    smaller = space.knowing_only(X[:1]).transform(X)
    assert smaller[0] != smaller[6]


def test_a_gap_that_training_never_saw_gets_the_median_or_the_commonest():
    X = pd.DataFrame({"x": [1.0, 2, 3, 40, 500], "color": list("abbbc")})
    space, values = Space.fit(X, "robust")
    gaps = space.transform(pd.DataFrame({"x": [np.nan], "color": [None]}))
    np.testing.assert_allclose(gaps[0], values[2], atol=1e-4)


@pytest.mark.parametrize("scaling", SCALINGS)
def test_a_saved_space_gives_the_same_values(scaling):
    space, _ = Space.fit(mixed_table(80, 0), scaling)
    loaded = Space.from_dict(json.loads(json.dumps(space.to_dict(), allow_nan=False)))
    new = mixed_table(200, 1)
    np.testing.assert_array_equal(loaded.transform(new), space.transform(new))
    assert loaded.to_dict() == space.to_dict()


def test_a_saved_curve_is_plain_interpolation():
    X = awkward_numbers(4)
    space, _ = Space.fit(X, "robust")
    new = X * np.random.default_rng(0).uniform(0.5, 2, X.shape)
    for column, saved in enumerate(space.to_dict()["columns"]):
        expected = np.interp(new[:, column], saved["knots"], saved["scaled"])
        np.testing.assert_allclose(space.transform(new)[:, column], expected, atol=1e-12)


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        ({"kind": "number", "gap": 0}, "lacks 'shift'"),
        ({"kind": "colour", "gap": 0}, "unknown kind"),
        ({"kind": "number", "knots": [2, 1], "scaled": [0, 1], "gap": 0}, "not rising"),
        ({"kind": "number", "shift": 0, "scale": 0, "gap": 0}, "above 0"),
        ({"kind": "category", "levels": ["a", "a"], "gap": 0}, "a level twice"),
    ],
)
def test_a_damaged_description_is_refused(column, cause):
    with pytest.raises(ValueError, match=cause):
        Space.from_dict({"columns": [column]})
