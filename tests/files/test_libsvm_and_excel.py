import io
from datetime import datetime

import numpy as np
import openpyxl
import pytest
from files.samples import HEADER, ROWS, assert_clean
from sklearn.datasets import dump_svmlight_file


@pytest.mark.parametrize("zero_based", [True, False])
@pytest.mark.parametrize("name", ["a", "a.txt.test", "a.dat"])
def test_libsvm_is_known_by_its_lines_and_columns_keep_their_index(read, name, zero_based):
    X, y = [[0, 0, 0], [0.5, 0, -2], [0, 1.25, 3]], [1, -1, 1]
    file = io.BytesIO()
    dump_svmlight_file(np.array(X), y, file, zero_based=zero_based, comment="made up")
    table = read(file.getvalue(), name=name)
    assert table.X.to_numpy().tolist() == X
    assert table.y.tolist() == y
    assert table.X.columns[0] == ("column0" if zero_based else "column1")


@pytest.mark.parametrize("row", ["1 2:1 1:1", "1 1:x", "1,2 1:1", "cat 1:1"])
def test_a_bad_libsvm_row_is_named(read, row):
    with pytest.raises(ValueError, match=r"line 4 .* not a LIBSVM row"):
        read(f"1 1:0.5 2:1\n\n0 1:2\n{row}\n1 2:3\n")


def test_times_of_day_are_not_taken_for_libsvm(read):
    assert read("1,12:30,a\n2,13:45,b\n", header=False).X["column2"].tolist() == ["12:30", "13:45"]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def typed(gap):
    readers = [float, int, str, datetime.fromisoformat, str]
    return [[f(c) if c else gap for f, c in zip(readers, row, strict=True)] for row in ROWS]


@pytest.mark.parametrize(
    "rows",
    [
        [HEADER, *typed(None)],
        [HEADER, *typed("#N/A")],
        [HEADER, *ROWS],
        [[], HEADER, [], *typed(None), [" "], []],
    ],
    ids=["typed", "errors as gaps", "all text", "empty rows"],
)
def test_a_sheet_reads_like_the_clean_file(read, rows):
    assert_clean(read(workbook(data=rows), name="a.xlsx"))


def test_a_title_in_a_sheet_is_an_error_that_skip_rows_settles(read):
    content = workbook(data=[["Survey"], HEADER, *typed(None)])
    with pytest.raises(ValueError, match=r"row 2 has 5 cells.*--skip-rows"):
        read(content, name="a.xlsx")
    assert_clean(read(content, name="a.xlsx", skip_rows=1))


def test_the_first_sheet_is_announced_and_another_can_be_named(read):
    content = workbook(old=[["a", "b"], [0.5, "x"]], new=[HEADER, *typed(None)])
    assert "first sheet, 'old', and not 'new'" in read(content, name="a.xlsx").notes[0]
    assert_clean(read(content, name="a.xlsx", sheet="new"))
    with pytest.raises(ValueError, match="Did you mean 'new'"):
        read(content, name="a.xlsx", sheet="news")


def test_codes_stored_as_text_stay_text(read):
    table = read(workbook(data=[["zip", "y"], ["02139", 1], [10001, 2]]), name="a.xlsx")
    assert table.X["zip"].tolist() == ["02139", "10001"]
    assert table.y.tolist() == [1, 2]


def test_an_error_says_that_there_are_other_sheets(read):
    with pytest.raises(ValueError, match="first sheet, 'cover', and not 'data'"):
        read(workbook(cover=[["Survey"], ["2024"]], data=[HEADER, *ROWS]), name="a.xlsx")
