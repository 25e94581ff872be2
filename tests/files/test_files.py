import csv
import gzip
import io
import os
import threading

import numpy as np
import pandas as pd
import pytest
from scipy.io import arff

from evosel import memory
from evosel.files import check_output, read_table, write_subset

HEADER = ["größe", "count", "city", "seen", "class"]
ROWS = [
    ["1.5", "30", "São Paulo", "2024-01-31", "yes"],
    ["-2.25", "12", "Oslo, N", "2024-02-01", "no"],
    ["", "12", "São Paulo", "2023-12-05", "yes"],
    ["4.125", "7", "", "2024-03-20", "no"],
    ["0.5", "900", "Oslo, N", "", "no"],
]
X = pd.DataFrame(
    {
        "größe": [1.5, -2.25, np.nan, 4.125, 0.5],
        "count": [30.0, 12, 12, 7, 900],
        "city": pd.Series(["São Paulo", "Oslo, N", "São Paulo", np.nan, "Oslo, N"], dtype=object),
        "seen": np.array([row[3] for row in ROWS], dtype="datetime64[us]"),
    }
)


def as_text(rows=ROWS, header=HEADER, **dialect):
    file = io.StringIO()
    csv.writer(file, **{"lineterminator": "\n", **dialect}).writerows([header, *rows])
    return file.getvalue()


def respelt(column, spell):
    return [
        [spell(cell) if at == column and cell else cell for at, cell in enumerate(row)]
        for row in ROWS
    ]


def dated(pattern):
    return as_text(respelt(3, lambda cell: pd.Timestamp(cell).strftime(pattern)))


def gaps_as(marker):
    return as_text([[cell or marker for cell in row] for row in ROWS])


CLEAN = as_text()
COMMAS = respelt(0, lambda cell: cell.replace(".", ","))


@pytest.fixture
def read(tmp_path):
    def read(content, target=None, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, target, **options)

    return read


def assert_clean(table):
    pd.testing.assert_frame_equal(table.X, X, check_index_type=False, check_column_type=False)
    assert table.y.tolist() == [row[4] for row in ROWS]


SAME = {
    "clean": CLEAN,
    "semicolons": as_text(delimiter=";"),
    "tabs": as_text(delimiter="\t"),
    "bars": as_text(delimiter="|"),
    "decimal commas": as_text(COMMAS, delimiter=";"),
    "decimal commas and tabs": as_text(COMMAS, delimiter="\t"),
    "byte-order mark": "\ufeff" + as_text(quoting=csv.QUOTE_ALL),
    "CRLF": as_text(lineterminator="\r\n"),
    "CR": as_text(lineterminator="\r"),
    "no last line end": CLEAN.rstrip(),
    "blank lines": "\n \n" + CLEAN.replace("\n", "\n\n  \n"),
    "rows of separators": ",,,,\n" + CLEAN.replace("yes\n", "yes\n,,,,\n") + " , ,,,\n",
    "trailing separators": as_text().replace("\n", ",\n"),
    "trailing separators on some rows": CLEAN.replace("yes\n", "yes,,\n"),
    "spaces": as_text([[f" {c} " for c in row] for row in ROWS], [f" {c} " for c in HEADER]),
    "no-break spaces": CLEAN.replace("o P", "o\xa0P", 1).replace("30", "30\xa0"),
    "loose accents": CLEAN.replace("ã", "a\u0303", 1),
    "minus sign": CLEAN.replace("-2.25", "\u22122.25"),
    "Excel's hint": "sep=;\n" + as_text(delimiter=";"),
    "units": as_text(respelt(1, "{}kg".format)),
    "currency": as_text(respelt(1, "${}".format)),
    **{f"gaps as {marker}": gaps_as(marker) for marker in ["?", " ? ", "NA", "n/a", "#N/A"]},
    **{
        pattern: dated(pattern)
        for pattern in ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y"]
    },
    "time zones": dated("%Y-%m-%dT02:00:00+02:00"),
}


@pytest.mark.parametrize("form", SAME)
def test_a_file_as_people_save_it_reads_like_the_clean_one(read, form):
    assert_clean(read(SAME[form]))


# The file, what its error must say, and the options that then give the clean result.
SETTLED = {
    "title": ("Survey 2024\n\n" + CLEAN, "line 1.*--skip-rows", {"skip_rows": 2}),
    "padded title": ("Survey,,,,\n" + CLEAN, "line 1.*--skip-rows", {"skip_rows": 1}),
    "group names": ("a,b,c,d,e\n" + CLEAN, "line 2.*--skip-rows", {"skip_rows": 1}),
    "cp1252": (CLEAN.encode("cp1252"), "line 1.*--encoding", {"encoding": "cp1252"}),
    "utf-16": (CLEAN.encode("utf-16"), "line 1.*--encoding", {"encoding": "utf-16"}),
    "stray word": (
        CLEAN.replace("\n,12", "\n\nlost,12"),
        "line 5, column 'größe': 'lost'.*--missing 'lost'",
        {"missing": "lost"},
    ),
    "stray date": (
        CLEAN.replace(",,no", ",soon,no"),
        "line 6, column 'seen': 'soon'",
        {"missing": ["soon"]},
    ),
    "infinity": (CLEAN.replace("\n,12", "\n-Inf,12"), "line 4.*=-inf", {"missing": "-inf"}),
    "quoted decimal commas": (as_text(COMMAS), "line 2.*--decimal ,", {"decimal": ","}),
    "label case": (
        CLEAN.replace("05,yes", "05,Yes"),
        "line 4.*'Yes'.*--letter-case",
        {"letter_case": "ignore"},
    ),
    "unnamed column": (
        as_text([[*r[:4], "x", r[4]] for r in ROWS], [*HEADER[:4], "", "class"]),
        "column 5 has no name.*--ignore column5",
        {"ignore": "column5"},
    ),
    "repeated name": (
        as_text([[*r[:4], "1", r[4]] for r in ROWS], [*HEADER[:4], "count", "class"]),
        "columns 2 and 5.*--number-repeats",
        {"number_repeats": True, "ignore": "count.2"},
    ),
}


@pytest.mark.parametrize("form", SETTLED)
def test_doubt_is_an_error_and_its_option_settles_it(read, form):
    content, message, options = SETTLED[form]
    with pytest.raises(ValueError, match=message) as error:
        read(content)
    assert "\n" not in str(error.value)
    assert_clean(read(content, **options))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        ("a,b\n", {}, "no data rows"),
        ("a,b\n1,\n2,?\n", {}, "'b' holds no labels"),
        ("a,b,c\n1,2,x\n3,y\n", {}, "line 3 has 2 cells"),
        ("a,b,c\n1,2,x\n3,4,5,y\n", {}, "line 3 has 4 cells"),
        ('a,b\n1,x\n2,"y\n3,z\n', {}, "quote on line 3"),
        ("a,b\n1,1.1\n2,1.10\n", {}, "same number.*--text 'b'"),
        ("a,b\n5 kg,x\n7 g,y\n8 kg,y\n", {}, "line 3.*'7 g'"),
        ("a,b\n13/01/2024,x\n01/13/2024,y\n", {}, "not a date"),
        ("a,b\n1,x\n2,y\n3,x\n4,y\n", {}, "no column is left.*running number"),
        (CLEAN, {"target": "clas"}, "did you mean 'class'"),
        (CLEAN, {"keep": "city", "ignore": "CITY"}, "both name 'city'"),
        (CLEAN, {"skiprows": 1}, "try skip_rows"),
        (CLEAN, {"encoding": "klingon"}, "unknown encoding"),
        (CLEAN, {"name": "a.csv.gz"}, "gzip"),
        (gzip.compress(CLEAN.encode())[:-20], {"name": "a.csv.gz"}, "gzip"),
        (CLEAN, {"name": "a.parquet"}, "Parquet"),
        (CLEAN, {"name": "a.arff"}, "@data"),
        (CLEAN, {"name": "a.xlsx"}, "save the table as CSV"),
    ],
)
def test_bad_input_names_its_cause(read, content, options, message):
    with pytest.raises(ValueError, match=message):
        read(content, **options)


def test_day_and_month_are_never_guessed(read):
    content = "seen,class\n01/02/2024,a\n03/04/2024,b\n"
    with pytest.raises(ValueError, match=r"line 2.*'01/02/2024'.*--date-order dmy"):
        read(content)
    assert read(content, date_order="dmy").X["seen"].dt.month.tolist() == [2, 4]
    assert read(content, date_order="mdy").X["seen"].dt.month.tolist() == [1, 3]


@pytest.mark.parametrize(
    ("separator", "cell", "decimal"),
    [(";", "1.250", ","), ("\t", "1,250", "."), (",", '"1,250"', ".")],
)
def test_a_thousand_is_never_guessed(read, separator, cell, decimal):
    content = f"a{separator}class\n950{separator}x\n{cell}{separator}y\n"
    with pytest.raises(ValueError, match="--decimal"):
        read(content)
    assert read(content, decimal=decimal).X["a"].tolist() == [950, 1250]


def test_marks_in_names_do_not_hide_the_separator(read):
    assert list(read("a;b,class\n1.5,a\n2.5,b\n").X) == ["a;b"]
    assert read("mass, kg;class\n1,5;a\n2,5;b\n").X.to_dict("list") == {"mass, kg": [1.5, 2.5]}


@pytest.mark.parametrize("content", ["5.1,3.5,a\n4.9,3.0,b\n", "y,n,a\nn,n,b\nn,y,a\n"])
def test_a_missing_header_is_noticed(read, content):
    with pytest.raises(ValueError, match="--no-header"):
        read(content)
    table = read(content, "3", header=False)
    assert table.X.shape == (content.count("\n"), 2)
    assert table.y.name == "column3"


@pytest.mark.parametrize("header", ["0,1,2", "2020,2021,class"])
def test_numbers_in_order_are_names(read, header):
    assert read(f"{header}\n5,3,2\n4,8,0\n").X.shape == (2, 2)


def test_a_label_may_share_its_columns_name(read):
    assert read("links,spam\n7,spam\n0,ham\n").y.tolist() == ["spam", "ham"]


def test_numbers_in_an_unknown_notation_are_not_silently_text(read):
    table = read(as_text([[f"{n % 15}h30", n % 2] for n in range(30)], ["took", "class"]), "class")
    assert table.notes == ["Read 'took' as text, for values like '0h30'."]


def test_runs_of_spaces_separate_cells_when_asked(read):
    table = read("  a    b class\n1.5   20 x\n-2.5   3 y\n", separator="space")
    assert table.X.to_dict("list") == {"a": [1.5, -2.5], "b": [20, 3]}


def test_the_target_is_found_in_another_case_and_the_default_is_announced(read):
    assert read(CLEAN, " CITY").y.name == "city"
    assert "last column, 'class'" in read(CLEAN).notes[0]


@pytest.mark.parametrize(
    ("cells", "options", "labels"),
    [
        (["1", "2.0", "1.0"], {}, [1, 2, 1]),
        (["007", "010", "007"], {}, ["007", "010", "007"]),
        (["None", "Apnea", "NA"], {}, ["None", "Apnea"]),
        (["EU", "NA", "?"], {"text": "class"}, ["EU", "NA"]),
        (["TRUE", "false", "True"], {}, ["TRUE", "false", "TRUE"]),
        (["a", "A", "b"], {"letter_case": "keep"}, ["a", "A", "b"]),
    ],
)
def test_labels(read, cells, options, labels):
    assert read(as_text([[0.5, c] for c in cells], ["a", "class"]), **options).y.tolist() == labels


def test_rows_without_a_label_keep_their_number_and_empty_rows_get_none(read):
    table = read("a,class\n5,x\n\n,\n6,\nNA,?\n9,y\n", "class")
    assert table.X.index.tolist() == table.y.index.tolist() == [0, 3]
    assert table.notes == ["Left out 2 rows without a label, first on line 5."]


def test_a_row_of_totals_is_left_out(read):
    rows = [[n % 3 + 1.5, n % 4, n % 2] for n in range(12)]
    table = read(as_text([*rows, np.sum(rows, axis=0)], ["a", "b", "class"]))
    assert table.y.tolist() == [n % 2 for n in range(12)]
    assert "line 14" in table.notes[1]


def test_identifiers_are_set_aside_unless_kept(read):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "row": np.arange(100, 130),
            "shuffled": rng.permutation(30),
            "patient_id": np.arange(30) * 7,
            "name": [f"p{n}" for n in range(30)],
            "blank": np.nan,
            "salary": np.arange(30) * 1000,
            "class": ["a"] * 14 + [None] + ["b"] * 15,
        },
        index=rng.integers(99, size=30),
    )
    table = read(frame.to_csv())
    assert list(table.X) == ["salary"]
    for name in ["column1", *frame.columns[:5]]:
        assert any(note.startswith("Set aside") and repr(name) in note for note in table.notes)
    assert list(read(frame.to_csv(), keep="row,Name", ignore=["salary"]).X) == ["row", "name"]


def test_row_names_from_r_are_an_index(read):
    assert list(read('"a"\t"class"\n"s1"\t0.5\t"x"\n"s2"\t0.7\t"y"\n').X) == ["a"]


def test_a_late_word_in_a_long_file_keeps_the_spelling_before_it(read):
    filler = ",0" * 500
    header = "code" + "".join(f",x{n}" for n in range(500)) + ",class\n"
    content = header + f"true{filler},a\n" * 2100 + f"maybe{filler},b\n"
    assert read(content).X["code"].value_counts().to_dict() == {"true": 2100, "maybe": 1}


ARFF = """% made up
@RELATION sample
@attribute größe real
@attribute 'count' integer
@attribute city {'São Paulo', 'Oslo, N'}
@attribute seen date "yyyy-MM-dd"
@attribute class string
@data
% a remark
""" + as_text([[c or "?" for c in r] for r in ROWS], [], quotechar="'")


def test_other_formats_read_like_the_clean_file(read):
    assert_clean(read(gzip.compress(SAME["tabs"].encode()), name="a.TSV.GZ"))
    assert_clean(read(ARFF, name="a.arff"))
    assert_clean(read(X.assign(y=[row[4] for row in ROWS]).to_parquet(), name="a.parquet"))


def test_a_declared_category_stays_one(read):
    content = "@relation r\n@attribute a {1,2}\n@attribute b {x,y}\n@data\n1,x\n?,y\n2,x\n"
    assert read(content, name="a.arff").X["a"].fillna("gap").tolist() == ["1", "gap", "2"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read_once(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[CLEAN.encode()], daemon=True).start()
    assert_clean(read_table(pipe))


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.parquet"])
def test_a_table_beyond_memory_is_refused_with_the_limit(read, monkeypatch, name):
    frame = pd.DataFrame(np.zeros((5000, 10)), columns=list("abcdefghij"))
    text = frame.to_csv(index=False).encode()
    content = {"a.csv": text, "a.csv.gz": gzip.compress(text), "a.parquet": frame.to_parquet()}
    monkeypatch.setattr(memory, "memory_limit", lambda: 1e6)
    with pytest.raises(ValueError, match=r"needs about .* the limit here is"):
        read(content[name], name=name)


@pytest.mark.parametrize("seed", range(40))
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


@pytest.mark.parametrize("output", ["b.csv", "b.tsv.gz", "b.parquet", "b.arff"])
@pytest.mark.parametrize("name", ["a.csv", "a.arff", "a.parquet"])
def test_any_format_can_be_written_from_any_other(read, tmp_path, name, output):
    parquet = X.assign(y=[row[4] for row in ROWS]).to_parquet()
    content = {"a.csv": SAME["decimal commas"], "a.arff": ARFF, "a.parquet": parquet}[name]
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


@pytest.mark.parametrize("name", ["absent/out.csv", ".", "out.xlsx"])
def test_an_unwritable_output_is_found_beforehand(tmp_path, name):
    with pytest.raises((OSError, ValueError), match="cannot write"):
        check_output(tmp_path / name)
