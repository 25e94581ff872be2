import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest
from files.samples import (
    ARFF,
    CLEAN,
    COMMAS,
    ROWS,
    X,
    as_text,
    assert_clean,
)
from scipy.io import arff

from evosel.files import check_output, read_table, write_frames, write_subset


@pytest.mark.parametrize("seed", range(15))
def test_written_cells_are_the_cells_that_were_read(read, tmp_path, seed):
    rng = np.random.default_rng(seed)
    numbers = ["007", "1.50", "1e3", "-0", "NA", "12345678901234567890", "2 "]
    words = ["a,b", 'say "hi"', "two\nlines", "a;b", "it's", "=1+1", "$x$", "a|b", "tab\there", ""]
    pools = [words if rng.random() < 0.5 else numbers for _ in range(4)] + [["x", "y", "y", ""]]
    rows = [[str(rng.choice(pool)) for pool in pools] for _ in range(rng.integers(25, 50))]
    rows = [row for row in rows if any(row)]
    header = ["a|1", "b 2", "c'3", "d,4", "class"]
    dialect = {"delimiter": ",;\t"[seed % 3], "lineterminator": ["\n", "\r\n"][seed % 2]}
    table = read(as_text(rows, header, **dialect))
    assert list(table.X) == header[:4]
    features, instances = rng.random(4) < 0.7, rng.random(len(table.X)) < 0.5
    (tmp_path / "table.csv").write_text("changed since")
    write_subset(table, tmp_path / "out.csv", features, instances)
    columns = [*np.flatnonzero(features), 4]
    labelled = [row for row in rows if row[4]]
    kept = [header, *(row for row, keep in zip(labelled, instances, strict=True) if keep)]
    with open(tmp_path / "out.csv", newline="") as file:
        written = list(csv.reader(file, delimiter=dialect["delimiter"]))
    assert written == [[row[column] for column in columns] for row in kept]


@pytest.mark.parametrize("output", ["b.csv", "b.tsv.gz", "b.parquet", "b.arff", "b.xlsx"])
@pytest.mark.parametrize("name", ["a.csv", "a.arff", "a.parquet"])
def test_any_format_can_be_written_from_any_other(read, tmp_path, name, output):
    parquet = X.assign(y=[row[4] for row in ROWS]).to_parquet()
    content = {"a.csv": as_text(COMMAS, delimiter=";"), "a.arff": ARFF, "a.parquet": parquet}[name]
    write_subset(read(content, name=name), tmp_path / output, [True] * 4, [True] * 5)
    assert_clean(read_table(tmp_path / output))


def test_typed_formats_keep_leading_zeros(read, tmp_path):
    table = read("code,n,class\n007,5,0\n012,6,1\n")
    for name in ["b.parquet", "b.arff"]:
        write_subset(table, tmp_path / name, [True, True], [True, False])
    assert pd.read_parquet(tmp_path / "b.parquet").to_numpy().tolist() == [["007", 5, 0]]
    assert arff.loadarff(tmp_path / "b.arff")[0].tolist() == [(b"007", 5.0, b"0")]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (("\ufeff" + as_text(COMMAS, delimiter=";", lineterminator="\r\n")).encode(), {}),
        (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
        (b"a,0.50,3\nb,1.0,2\n", {"header": False, "target": 1}),
    ],
)
def test_keeping_everything_writes_the_same_bytes(read, tmp_path, content, options):
    table = read(content, **options)
    write_subset(table, tmp_path / "b.csv", [True] * table.X.shape[1], [True] * len(table.X))
    assert (tmp_path / "b.csv").read_bytes() == content


def test_output_never_replaces_the_input(read, tmp_path):
    table = read(CLEAN)
    (tmp_path / "link.csv").symlink_to(table.path)
    for name in ["table.csv", "link.csv"]:
        with pytest.raises(ValueError, match="is an input"):
            write_subset(table, tmp_path / name, [True] * 4, [True] * 5)
    assert table.path.read_bytes() == CLEAN.encode()


@pytest.mark.parametrize("name", ["absent/out.csv", ".", "out.xls"])
def test_an_unwritable_output_is_found_beforehand(tmp_path, name):
    with pytest.raises((OSError, ValueError), match="cannot write"):
        check_output(tmp_path / name)


FORMULAS = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", " =1", "\t=1"]


def test_text_from_another_format_never_becomes_a_formula_in_csv(read, tmp_path):
    harmless = ["-1", "+2.5", "+", "-", "a\r=1"]
    frame = pd.DataFrame({"=name": FORMULAS + harmless, "n": -1.5, "class": "-x"})
    table = read(frame.to_parquet(), name="a.parquet", text="=name", keep="=name")
    write_subset(table, tmp_path / "b.csv", [True] * 2, [True] * len(frame))
    with open(tmp_path / "b.csv", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=name", "n", "class"]
    assert rows == [[c, "-1.5", "'-x"] for c in ["'" + cell for cell in FORMULAS] + harmless]


def test_a_workbook_holds_text_as_text(tmp_path):
    write_frames([pd.DataFrame({"=name": [*FORMULAS, "#N/A"]})], tmp_path / "b.xlsx")
    [cells] = openpyxl.load_workbook(tmp_path / "b.xlsx").active.columns
    assert [cell.value for cell in cells] == ["=name", *FORMULAS, "#N/A"]
    assert {cell.data_type for cell in cells} == {"s"}


def test_text_that_a_workbook_cannot_hold_is_refused_and_leaves_no_file(tmp_path):
    with pytest.raises(ValueError, match="a workbook cannot hold"):
        write_frames([pd.DataFrame({"a": ["bell\a"]})], tmp_path / "b.xlsx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["b.csv", "b.parquet", "b.arff", "b.xlsx"])
def test_later_parts_may_hold_what_the_first_lacks(tmp_path, name):
    first = pd.DataFrame({"n": [5, 5], "word": pd.Series([None] * 2, dtype=object), "class": "a"})
    second = pd.DataFrame({"n": [np.nan, 7], "word": "x", "class": "b"})
    write_frames([first, second], tmp_path / name, "class")
    table = read_table(tmp_path / name)
    assert table.X.fillna({"n": 0, "word": ""}).values.tolist() == [
        [5, ""],
        [5, ""],
        [0, "x"],
        [7, "x"],
    ]
    assert table.y.tolist() == list("aabb")


def test_a_measured_target_stays_numeric_in_arff(read, tmp_path):
    table = read("a,price\n0.5,1.5\n0.25,2.75\n")
    write_subset(table, tmp_path / "b.arff", [True], [True, True], regression=True)
    assert arff.loadarff(tmp_path / "b.arff")[0].tolist() == [(0.5, 1.5), (0.25, 2.75)]
