"""Copies of rows and identifiers are found, and rows that are equal by nature are left alone."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from evosel.data import identifier_kind, is_identifier_name, is_measurement, row_groups


def measurements(m=120, n=5, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(m, n)), rng.integers(2, size=m)


def answers(m, n, levels, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(levels, size=(m, n))
    return X, X[:, 0] + X[:, 1] + rng.normal(size=m) / 3 > levels - 1


def same_grouping(first, second):
    return np.array_equal(pd.factorize(first)[0], pd.factorize(second)[0])


def with_text_and_gaps(X):
    frame = pd.DataFrame(X).add_prefix("c")
    return frame.assign(c0=np.where(X[:, 0] > 0, "up", None), c1=frame.c1.where(X[:, 1] < 1))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, with_text_and_gaps])
@pytest.mark.parametrize("n", [4, 200])
@pytest.mark.parametrize("how", ["stacked", "bootstrapped", "oversampled"])
def test_each_row_is_grouped_with_exactly_its_copies(container, n, how):
    (X, y), rng = measurements(400, n), np.random.default_rng(1)
    y = np.arange(400) < 3
    source = {
        "stacked": np.tile(np.arange(400), 3),
        "bootstrapped": rng.integers(400, size=400),
        "oversampled": np.append(np.arange(400), [0, 1, 2, 0, 1, 2]),
    }[how]
    found = row_groups(container(X[source]), y[source])
    assert same_grouping(found.codes, source)
    assert f"{len(source) - len(set(source))} of the" in found.notes[0]


@pytest.mark.parametrize("one_hot", [False, True])
@pytest.mark.parametrize("shape", [(900, 3, 9), (400, 9, 2), (700, 5, 4), (300, 2, 3)], ids=str)
def test_rows_that_are_equal_by_nature_stand_alone_until_the_table_is_stacked(shape, one_hot):
    X, y = answers(*shape, seed=1)
    X = pd.get_dummies(pd.DataFrame(X).astype(str)).to_numpy() if one_hot else X
    assert pd.DataFrame(X).duplicated().mean() > 0.2
    assert row_groups(X, y).codes is None
    if shape[1] > 2:
        codes = row_groups(np.repeat(X, 3, axis=0), np.repeat(y, 3)).codes
        assert same_grouping(codes, np.repeat(np.arange(len(y)), 3))


def test_a_block_of_rows_at_their_floor_is_not_taken_for_copies():
    X, y = measurements(2000)
    X = np.maximum(X + np.random.default_rng(1).normal(0, 2, (2000, 1)), 0)
    assert (X == 0).all(axis=1).mean() > 0.2
    assert row_groups(X, y).codes is None


def test_natural_twins_are_recognised_from_a_sample_of_a_tall_table(monkeypatch):
    monkeypatch.setattr("evosel.data.copies._MOST_SAMPLED", 1000)
    assert row_groups(*answers(30_000, 15, 2, seed=0)).codes is None


def test_a_stray_copy_changes_nothing():
    X, y = measurements()
    X[1], y[1] = X[0], y[0]
    assert row_groups(X, y) == row_groups(X, y, detect=False)


def test_copies_with_new_row_numbers_are_still_copies():
    X, y = measurements()
    found = row_groups(np.column_stack((np.tile(X, (2, 1)), np.arange(240))), np.tile(y, 2))
    assert found.identifiers == (5,)
    assert same_grouping(found.codes, np.arange(240) % 120)


def test_a_row_number_that_was_copied_with_its_row_is_still_one():
    X, y = measurements()
    X = np.column_stack((X, np.arange(120)))
    assert row_groups(np.tile(X, (2, 1)), np.tile(y, 2)).identifiers == (5,)


def test_copies_join_the_users_groups_unless_that_leaves_too_few():
    X, y = measurements()
    X, y = np.tile(X, (2, 1)), np.tile(y, 2)
    assert same_grouping(row_groups(X, y, np.arange(240) // 4).codes, np.arange(240) % 120 // 4)
    sites = np.random.default_rng(0).integers(6, size=240)
    assert same_grouping(row_groups(X, y, sites).codes, sites)


@pytest.mark.parametrize("text", [False, True])
def test_a_repeating_identifier_groups_the_rows_and_is_no_feature(text):
    X, y = measurements()
    patient = np.arange(120) // 4 * 7
    X = pd.DataFrame(X).assign(PatientID=[f"p{p}" for p in patient] if text else patient)
    found = row_groups(X, y)
    assert found.identifiers == (5,)
    assert same_grouping(found.codes, patient)
    assert "fixed_features=['PatientID']" in found.notes[0]
    assert row_groups(X, y, keep=[5]) == row_groups(X, y, detect=False)
    assert same_grouping(row_groups(X, y, np.arange(120) % 3).codes, np.arange(120) % 3)


def test_nested_identifiers_group_by_the_wider_and_crossed_ones_by_the_first():
    (X, y), rows = measurements(), np.arange(120)
    X = pd.DataFrame(X).assign(visit_id=rows // 2, patient_id=rows // 6, nurse_id=rows % 7)
    found = row_groups(X, y)
    assert found.identifiers == (5, 6, 7)
    assert same_grouping(found.codes, rows // 6)


def test_rows_without_their_identifier_stand_alone():
    X, y = measurements(20)
    X = pd.DataFrame(X).assign(id=[*np.arange(18) // 2, None, None])
    assert same_grouping(row_groups(X, y).codes, np.append(np.arange(18) // 2, [20, 21]))


def test_an_identifier_that_is_the_class_is_left_out_but_groups_nothing():
    X, speaker = measurements()[0], np.arange(120) % 6
    found = row_groups(pd.DataFrame(X).assign(speaker_id=speaker), speaker)
    assert (found.codes, found.identifiers) == (None, (5,))


@pytest.mark.parametrize("seed", range(5))
def test_a_row_number_is_found_in_a_shuffled_sample_of_the_rows(seed):
    rng = np.random.default_rng(seed)
    numbers = {"row": 1001 + rng.permutation(200)[:120], "price": rng.integers(200, size=120)}
    X = pd.DataFrame(numbers | {"income": rng.permutation(10**5)[:120]})
    assert row_groups(X, rng.integers(2, size=120)).identifiers == (0,)


def test_a_table_of_ranks_has_no_row_numbers():
    X, y = measurements()
    X[:, :4] = X[:, :4].argsort(axis=0)
    assert row_groups(X, y).identifiers == ()


def test_names_of_identifiers_are_told_from_ordinary_words():
    named = ["id", "ID", "user id", "MouseID", "userid", "subject#", "patient_nbr", "id_client"]
    ordinary = ["paid", "acid", "COVID", "heat_index", "idle", "id_01", "num_users", 3, None]
    assert [name for name in named + ordinary if is_identifier_name(name)] == named
    assert identifier_kind("color_id", np.arange(30) % 3) is None
    assert identifier_kind("lipid_id", np.arange(30) % 7 / 2) is None


def test_whole_numbers_are_a_measurement_if_their_counts_are_smooth():
    rng = np.random.default_rng(0)
    grades = rng.binomial(20, 0.6, 800)
    assert is_measurement(grades)
    assert not is_measurement(rng.permutation(21)[grades])
    assert not is_measurement(rng.integers(26, size=800))
