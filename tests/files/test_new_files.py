import csv
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from files.samples import ARFF, CLEAN, COMMAS, HEADER, ROWS, X, as_text, dated

from evosel.files import ReadOptions, read_table, text, write_frames
from evosel.files.formats import arff, excel, libsvm, parquet
from evosel.files.new_file import NewFile
from evosel.files.saved_columns import SavedColumn
from evosel.files.saved_reading import SavedReading

KINDS = {"größe": "number", "city": "text", "seen": "date"}


@pytest.fixture
def new_file(tmp_path):
    def new_file(content, kinds=KINDS, name="new.csv", levels=(), saved=None, **options):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode(options.get("encoding", "utf-8")))
        columns = [SavedColumn(column, kind, levels) for column, kind in kinds.items()]
        return NewFile(
            tmp_path / name, columns, "class", saved or SavedReading(), ReadOptions(**options)
        )

    return new_file


def parts_of(file):
    """What a model would be asked to predict from."""
    parts = []

    def predict(values):
        parts.append(values)
        return np.zeros(len(values))

    file.write_predictions(predict, file.path.with_name("predicted.csv"))
    return parts


def values_of(file):
    return pd.concat(parts_of(file), ignore_index=True)


def assert_is_sample(values):
    pd.testing.assert_frame_equal(values, X[list(KINDS)], check_column_type=False)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (as_text([row[3::-1] for row in ROWS], HEADER[3::-1]), {}),
        (as_text(header=[name.title() for name in HEADER]), {}),
        (as_text([[*row, "1", "x"] for row in ROWS], [*HEADER, "count", "count"]), {}),
        (as_text(COMMAS, delimiter=";", lineterminator="\r\n"), {"encoding": "utf-16"}),
        (dated("%d/%m/%Y") + ",,,,\n", {}),
        (ARFF, {"name": "new.arff"}),
    ],
    ids=["reordered", "other case", "repeated names", "European", "padding", "ARFF"],
)
def test_the_saved_columns_are_found_in_any_layout(new_file, content, options):
    assert_is_sample(values_of(new_file(content, **options)))


@pytest.mark.parametrize("name", ["new.parquet", "new.xlsx", "new.arff", "new.csv.gz"])
@pytest.mark.parametrize("output", ["out.parquet", "out.xlsx", "out.arff", "out.tsv"])
def test_any_format_is_cut_to_any_other_in_parts(new_file, tmp_path, monkeypatch, name, output):
    for module in arff, excel, parquet:
        monkeypatch.setattr(module, "CELLS_PER_PART", 1)
    monkeypatch.setattr(text, "BLOCK_SIZE", 80)
    labels = [row[4] for row in ROWS]
    write_frames([X.assign(**{"class": labels})], tmp_path / name)
    assert len(parts_of(new_file(None, name=name))) > 1
    new_file(None, name=name).write_columns(tmp_path / output)
    table = read_table(tmp_path / output, keep="city")
    assert_is_sample(table.X.reset_index(drop=True))
    assert table.y.tolist() == labels


@pytest.mark.parametrize("seed", range(20))
def test_cells_are_copied_as_written_wherever_the_blocks_end(new_file, tmp_path, monkeypatch, seed):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(text, "BLOCK_SIZE", int(rng.integers(40, 90)))
    words = ["é€", "=1+1", "NA", "", *(["a,b", '5"', "two\nlines\n"] if seed % 2 else [])]
    rows = [["x", rng.choice(words), rng.choice(["007", "1.50", ""])] for _ in range(40)]
    ending = ["\n", "\r\n"][seed % 3 == 0]
    content = as_text(rows, ["a", "b", "c"], lineterminator=ending).replace("\nx", "\n\nx", 9)
    kinds = {"c": "number", "b": "text"}
    new_file(content, kinds).write_columns(tmp_path / "out.csv")
    with open(tmp_path / "out.csv", newline="", encoding="utf-8") as file:
        assert list(csv.reader(file)) == [["c", "b"], *([c, b] for _, b, c in rows)]
    with pytest.raises(ValueError, match=f"line {content.count(chr(10)) + 1}, column 'c'"):
        values_of(new_file(content + "x,y,z", kinds))


def test_memory_does_not_grow_with_the_file(new_file, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_SIZE", 1 << 16)
    file = new_file("a,b\n" + f"1.5,{'x' * 500}\n" * 10_000, {"a": "number"})
    tracemalloc.start()
    file.write_columns(tmp_path / "out.csv")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert file.rows == 10_000
    assert peak < file.path.stat().st_size / 3


def test_a_date_order_that_one_part_settles_holds_for_the_next(new_file, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_SIZE", 30)
    content = "seen,a\n25/01/2024,1\n" + "01/02/2024,1\n" * 5
    assert values_of(new_file(content, {"seen": "date"}))["seen"].dt.month.tolist() == [1] + [2] * 5


@pytest.mark.parametrize(
    ("content", "kinds"),
    [("a\n1\n\n3\n", "a"), ('a\n1\n""\n3\n', "a"), ("a,b\n1,1\n,\n\n3,3\n", "ab")],
)
def test_a_row_of_gaps_keeps_its_place_if_the_file_has_no_other_column(new_file, content, kinds):
    values = values_of(new_file(content, dict.fromkeys(kinds, "number")))
    assert values["a"].fillna(0).tolist() == [1, 0, 3]


def test_libsvm_may_lack_the_label_and_the_last_indices(new_file, monkeypatch):
    monkeypatch.setattr(libsvm, "CELLS_PER_PART", 1)
    file = new_file("1:0.5 2:3\n2:4\n", {"column9": "number", "column1": "number"})
    assert values_of(file).to_numpy().tolist() == [[0, 0.5], [0, 0]]


@pytest.mark.parametrize(
    ("kind", "levels", "cells", "expected"),
    [
        ("text", ["007", "7"], ["007", "7", "07"], ["007", "7", "07"]),
        ("text", [3, 4], ["3", "4.0", "5"], [3, 4, "5"]),
        ("text", ["NA", "EU"], ["NA", "n/a"], ["NA", None]),
        ("text", ["true", "false"], ["TRUE", "False"], ["true", "false"]),
        ("text", ["=x", "y"], ["'=x", " y ", "Y"], ["=x", "y", "Y"]),
        ("boolean", [], ["True", "0", "NA"], [True, False, None]),
        ("duration", [], ["0 days 00:01:00"], [pd.Timedelta(minutes=1)]),
        ("duration", [], ["60"], [pd.Timedelta(minutes=1)]),
    ],
)
def test_cells_become_the_values_that_training_had(new_file, kind, levels, cells, expected):
    content = as_text([[cell, 1] for cell in cells], ["a", "b"])
    values = values_of(new_file(content, {"a": kind}, levels=levels))["a"]
    assert [None if pd.isna(value) else value for value in values] == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("city", "citys"), "lacks the column 'city'.*Did you mean 'citys'"),
        (CLEAN.replace("count", "city"), "columns 2 and 3 are both named 'city'"),
        (CLEAN.replace("0.5", "tall"), "line 6, column 'größe': 'tall'.* held numbers"),
        ("größe,city,seen\n2024-01-01,a,2024-01-01\n", "column 'größe'.* held numbers"),
        ("größe,city,seen\n1,7,2024-01-01\n", "column 'city': '7' is a number.* held text"),
        ("größe,city,seen\n1,a,45000\n", "column 'seen'.* held dates"),
        ("größe,city,seen\n", "no data rows"),
        ("id,größe,city,seen,class\n", "no data rows"),
        ("a,b\n1,2\n", "lacks the columns.*--skip-rows"),
    ],
)
def test_a_missing_or_changed_column_is_named_and_nothing_is_written(new_file, content, message):
    file = new_file(content)
    with pytest.raises(ValueError, match=message):
        file.write_columns(file.path.with_name("out.csv"))
    assert list(file.path.parent.iterdir()) == [file.path]


def test_what_cells_meant_in_training_is_remembered(read, new_file):
    options = {"missing": "-999", "text": "zip", "letter_case": "ignore"}
    table = read("n,zip,class\n1.5,007,a\n-999,AB,b\n", **options)
    saved = SavedReading.from_dict(SavedReading.of(table, ["n", "zip"]).to_dict())
    kinds = {"n": "number", "zip": "text"}
    values = values_of(new_file("n,zip\n-999.0,012\n2,ab\n", kinds, levels=["AB"], saved=saved))
    assert values.fillna({"n": 0}).to_numpy().tolist() == [[0, "012"], [2, "AB"]]


@pytest.mark.parametrize("content", ["a,1.5,2.5\n", "1.5,2.5\n"])
def test_a_file_without_a_header_may_lack_a_label_that_came_first(read, tmp_path, content):
    table = read("a,0.5,0.25\nb,4.5,3.25\n", target=1, header=False)
    (tmp_path / "new.csv").write_text(content)
    file = NewFile(
        tmp_path / "new.csv",
        [SavedColumn("column2", "number")],
        "column1",
        SavedReading.of(table, ["column2"]),
        ReadOptions(header=False),
    )
    assert values_of(file)["column2"].tolist() == [1.5]


def test_copied_cells_stay_as_written_and_predictions_never_run_as_formulas(new_file, tmp_path):
    file = new_file("id,a\n=007,1\n", {"a": "number"}, keep="id")
    file.write_predictions(lambda values: np.array(["=x"]), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "id,class\n=007,'=x\n"


@pytest.mark.parametrize("cell", ["O\u2019Hare", "O'HARE", "O'Hare."])
def test_a_new_value_that_looks_like_a_known_one_is_pointed_out(new_file, cell):
    values_of(file := new_file(f"a,b\n{cell},1\nJFK,2\n", {"a": "text"}, levels=["O'Hare", "JFK"]))
    [note] = file.notes
    assert f"""In 'a', "O'Hare" and {cell!r} count as different values""" in note


def test_whole_numbers_of_a_workbook_stay_whole_in_csv(new_file, tmp_path):
    pd.DataFrame({"a": [3, -2.5, None], "b": 1}).to_excel(tmp_path / "new.xlsx", index=False)
    new_file(None, {"a": "number", "b": "number"}, "new.xlsx").write_columns(tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "a,b\n3,1\n-2.5,1\n,1\n"


def test_totals_and_a_column_with_nothing_familiar_are_pointed_out(new_file, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_SIZE", 20)
    file = new_file("a,b\n" + "2,X\n" * 9 + "18,\n", {"a": "number"})
    assert len(parts_of(file)) > 1
    assert file.notes == ["The last row holds the columns' totals, and was used like any other."]
    values_of(file := new_file(None, {"b": "text"}, levels=["y"]))
    assert file.notes == ["In 'b', every cell is a gap or a value that the subset lacks."]
