import csv
import gzip
import os
import threading

import numpy as np
import pandas as pd
import pytest
from files.samples import (
    ARFF,
    CLEAN,
    COMMAS,
    HEADER,
    ROWS,
    X,
    as_text,
    assert_clean,
    dated,
    gaps_as,
    respelt,
)

from evosel import memory
from evosel.files import read_table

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
        ("a,b,c\n1,2,\n3,y\n3,4,5,y\n", {}, "line 3 has 2 cells"),
        ('a,b\n1,x\n2,"y\n3,z\n', {}, "quote on line 3"),
        ("a,b\n1,1.1\n2,1.10\n", {}, "same number.*--text 'b'"),
        ("a,b\n5 kg,x\n7 g,y\n8 kg,y\n", {}, "line 3.*'7 g'"),
        ("a,b\n13/01/2024,x\n01/13/2024,y\n", {}, "not a date"),
        ("a,b\n1,x\n2,y\n3,x\n4,y\n", {}, "no column is left.*running number"),
        (CLEAN, {"target": "clas"}, "Did you mean 'class'"),
        (CLEAN, {"keep": "city", "ignore": "CITY"}, "both name 'city'"),
        (CLEAN, {"skiprows": 1}, "Did you mean 'skip_rows'"),
        (CLEAN, {"encoding": "klingon"}, "unknown encoding"),
        (CLEAN, {"name": "a.csv.gz"}, "gzip"),
        (gzip.compress(CLEAN.encode())[:-20], {"name": "a.csv.gz"}, "gzip"),
        (CLEAN, {"name": "a.parquet"}, "Parquet"),
        (CLEAN, {"name": "a.arff"}, "@data"),
        (CLEAN, {"name": "a.xls"}, "save the table as CSV"),
        (CLEAN, {"name": "a.xlsx"}, "cannot be read as an Excel workbook"),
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


def test_a_target_of_many_numbers_is_read_as_any_column_of_numbers(read):
    prices = [f"${1000 + 37 * n:,}.50" for n in range(30)]
    table = read(as_text([[n % 7 + 0.5, price] for n, price in enumerate(prices)], ["a", "price"]))
    assert table.y.tolist() == [1000.5 + 37 * n for n in range(30)]


def test_a_stray_word_in_a_target_of_numbers_names_the_column_and_the_option(read):
    rows = [[n % 7 + 0.5, n * 1.5] for n in range(30)] + [[1, "lost"]]
    with pytest.raises(ValueError, match=r"line 32, column 'price': 'lost'.*--target"):
        read(as_text(rows, ["a", "price"]))


def test_a_repeating_identifier_stays_for_the_search_to_group_by(read):
    rows = [[n // 3 * 7, n % 4 + 0.5, n % 2] for n in range(60)]
    assert list(read(as_text(rows, ["patient_id", "a", "class"])).X) == ["patient_id", "a"]


@pytest.mark.parametrize("twin", ["rich.", "\uff52ich"])
def test_a_class_that_only_differs_in_typing_is_pointed_out(read, twin):
    table = read(f"x,class\n0.5,rich\n0.7,poor\n0.1,{twin}\n")
    assert f"In 'class', 'rich' and {twin!r} count as different values." in table.notes
