import numpy as np
import pandas as pd
import pytest
from scipy.io import arff

from evosel import memory
from evosel.files import read_table, write_frames

HEAD = "@relation r\n@attribute x {}\n@attribute c {{'a b', n}}\n@data\n"


@pytest.fixture
def read_arff(read):
    return lambda content, **options: read(content, name="a.arff", **options)


@pytest.mark.parametrize(
    "row",
    [
        "1.5,'a b'",
        '1.5,"a b"',
        "1.5 , 'a b' % it's checked",
        "1.5\t'a b'",
        "'1.5' 'a b'",
        "1.5,a b",
    ],
)
def test_every_spelling_of_a_row_gives_the_same_class(read_arff, row):
    table = read_arff(HEAD.format("numeric") + f"2.5,n\n% a remark\n\n{row}\n")
    assert table.X["x"].tolist() == [2.5, 1.5]
    assert table.y.tolist() == ["n", "a b"]


@pytest.mark.parametrize(
    ("kind", "cell", "value"),
    [
        ("string", "'02139'", "02139"),
        ("string", "NA", "NA"),
        ("string", "'?'", "?"),
        ("string", r"'50% {off}, it\'s\ta \\ deal'", "50% {off}, it's\ta \\ deal"),
        ("{1, 01}", "01", "01"),
        ("{New York,\n  Oslo}", "New York", "New York"),
        ("INTEGER % whole", "7", 7),
        ("date", "2020-03-04T05:06:07", pd.Timestamp("2020-03-04 05:06:07")),
        ("date yyyyMMdd", "20201231", pd.Timestamp("2020-12-31")),
        ('date "yy/MM/dd"', "20/01/13", pd.Timestamp("2020-01-13")),
        ("date 'd MMM yyyy h:mm a'", "'1 Feb 2020 3:04 PM'", pd.Timestamp("2020-02-01 15:04")),
        ("date \"yyyy-MM-dd'T'HHZ\"", "2020-02-01T03+0200", pd.Timestamp("2020-02-01 01:00")),
    ],
)
def test_the_declared_type_decides_what_a_cell_is(read_arff, kind, cell, value):
    column = read_arff(HEAD.format(kind) + f"{cell},n\n?,n\n").X["x"]
    assert column[0] == value
    assert pd.isna(column[1])


def test_a_sparse_row_leaves_out_zeros_and_first_values(read_arff):
    table = read_arff(HEAD.format("real") + "{0 1.5, 1 n}\n{}\n{0 ?}\n4,n\n")
    assert table.X["x"].fillna(-1).tolist() == [1.5, 0, -1, 4]
    assert table.y.tolist() == ["n", "a b", "a b", "n"]


@pytest.mark.parametrize(
    ("kind", "row", "message"),
    [
        ("real", "1,nn", "line 6, column 'c': 'nn' is not a declared value"),
        ("real", "one,n", "line 6, column 'x': 'one' is not a number"),
        ("real", "NA,n", "'NA' is not a number"),
        ("date yyyy-MM-dd", "2020-13-01,n", "line 6.*not a date in the declared format"),
        ("real", "1,n,{5}", "line 6: .*weighted rows"),
        ("real", "{0 1}, {5}", "line 6: .*weighted rows"),
        ("real", "1", "line 6: the row has 1 values, but 2"),
        ("real", ",n", "line 6: the row has 1 values"),
        ("real", "1,'n", "line 6: a quote is never closed"),
        ("real", "{2 1}", "line 6: '2' is no index"),
        ("real", "{0}", "line 6: a sparse row"),
        ("relational\n@attribute y real\n@end x", "'1',n", "line 2: 'x' is a relational attribute"),
        ("y real", "1,n", "line 2: 'y' is not an ARFF type"),
        ("{a, b", "a,n", "line 2: a { is never closed"),
        ("date GGGG", "1,n", "line 2: 'GGGG' in the date format"),
    ],
)
def test_a_fault_is_named_with_its_line(read_arff, kind, row, message):
    with pytest.raises(ValueError, match=message):
        read_arff(HEAD.format(kind) + f"?,n\n{row}\n")


def test_sparse_rows_beyond_memory_are_refused(read_arff, monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 1e6)
    attributes = "".join(f"@attribute x{n} real\n" for n in range(100))
    with pytest.raises(ValueError, match="needs about"):
        read_arff(f"@relation r\n{attributes}@data\n" + "{}\n" * 1000)


@pytest.mark.parametrize("seed", range(10))
def test_names_and_values_survive_a_round_trip(tmp_path, seed):
    rng = np.random.default_rng(seed)

    def word(number):
        return f"w{''.join(rng.choice([*AWKWARD], 5))}{number}"

    frame = pd.DataFrame({word(n): rng.choice([word(0), word(1), "?"], 8) for n in range(3)})
    frame.insert(0, word(3), rng.normal(size=8).round(9))
    write_frames([frame], tmp_path / "a.arff")
    table = read_table(tmp_path / "a.arff")
    assert table.X.join(table.y).to_dict("list") == frame.to_dict("list")


AWKWARD = "'\"\\ ,%{}\t\n\r?né"


def test_a_plain_file_reads_as_scipy_reads_it(read_arff):
    rng = np.random.default_rng(0)
    rows = [f"{rng.normal():.9f},{rng.choice(['p', 'n'])}\n" for _ in range(50)]
    table = read_arff("@relation r\n@attribute x real\n@attribute c {p,n}\n@data\n" + "".join(rows))
    expected, _ = arff.loadarff(table.path)
    assert table.X["x"].tolist() == expected["x"].tolist()
    assert table.y.tolist() == expected["c"].astype(str).tolist()


def test_keel_names_its_inputs_and_its_output(read):
    table = read(
        "@relation r\n@attribute Class{p, n}\n@attribute Size real[0.0, 9.0]\n"
        "@attribute Age integer [1, 9]\n@attribute Note real\n"
        "@inputs Size, Age\n@outputs Class\n@data\np, 1.5, 3, 0\nn, <null>, 8, 0\n",
        name="a.dat",
    )
    assert table.X.fillna(-1).to_dict("list") == {"Size": [1.5, -1], "Age": [3, 8]}
    assert table.y.to_dict() == {0: "p", 1: "n"}
    assert table.notes == ["Set aside 'Note': not among the @inputs (--keep overrides this)."]
