"""Read what each column costs from a small table of names and numbers."""

from pathlib import Path

from evosel.files.formats import read_parts
from evosel.files.names import shorten
from evosel.files.numbers import parse_number
from evosel.files.options import ReadOptions
from evosel.files.source import cells_as_text, errors_naming


def read_costs(path: Path) -> dict[str, float]:
    """Each row holds a column's name and its cost. A header above them is optional."""
    costs: dict[str, float] = {}
    with errors_naming(path):
        for source in read_parts(path, ReadOptions(header=False)):
            if len(source.names) != 2:
                raise ValueError("it must have two columns: a column's name, and its cost")
            rows = range(len(source.read([0, 1], as_text=[0, 1])))
            cells = source.cells(rows, [0, 1]).apply(cells_as_text).fillna("")
            for row, name, cell in cells.map(str.strip).itertuples():
                cost = parse_number(cell, source.decimal, settled=False)
                if cost is None and row == 0 and cell[:1].isalpha():
                    continue
                if cost is None:
                    raise ValueError(
                        f"{source.place(row)}: {shorten(cell)!r} is not a plain number"
                    )
                if name in costs:
                    raise ValueError(f"{source.place(row)}: {name!r} has a cost already")
                costs[name] = cost.value
    return costs
