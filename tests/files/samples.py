"""One small table, and the ways in which people spell it."""

import csv
import io

import numpy as np
import pandas as pd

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


def assert_clean(table):
    pd.testing.assert_frame_equal(table.X, X, check_index_type=False, check_column_type=False)
    assert table.y.tolist() == [row[4] for row in ROWS]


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
