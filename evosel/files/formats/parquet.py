"""Parquet, through pyarrow."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from evosel.files.source import CELLS_PER_PART, TypedSource, check_fits, require_extra

EXTENSIONS = ("parquet", "pq")


@dataclass(kw_only=True)
class Parquet(TypedSource):
    """A column has one type throughout the file, so its cells can be copied to any format."""


def read_parts(path: Path, wanted: Sequence[str] | None) -> Iterator[Parquet]:
    require_extra("parquet", "pyarrow")
    import pyarrow.parquet

    with path.open("rb") as file:
        try:
            reader = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)
            shape = reader.metadata
            if wanted is None:
                check_fits(shape.num_rows * shape.num_columns)
                batches = [reader.read()]
            else:
                batches = reader.iter_batches(CELLS_PER_PART // max(shape.num_columns, 1) + 1)
            first_row = 0
            for batch in batches:
                yield _part(batch.to_pandas(), first_row)
                first_row += len(batch)
        except (pyarrow.ArrowException, OSError) as error:
            raise ValueError(f"it cannot be read as Parquet: {error}") from None


def write(frames: Iterable[pd.DataFrame], path: Path) -> None:
    import pyarrow.parquet

    tables = (pyarrow.Table.from_pandas(frame, preserve_index=False) for frame in frames)
    first = next(tables)
    # The first part decides the types, so they must leave room for what later parts may hold.
    fields = []
    for field in first.schema:
        if pyarrow.types.is_null(field.type):
            field = field.with_type(pyarrow.string())
        elif pyarrow.types.is_dictionary(field.type):
            values, ordered = field.type.value_type, field.type.ordered
            field = field.with_type(pyarrow.dictionary(pyarrow.int32(), values, ordered))
        fields.append(field)
    schema = pyarrow.schema(fields, first.schema.metadata)
    with path.open("wb") as file, pyarrow.parquet.ParquetWriter(file, schema) as writer:
        writer.write_table(first.cast(schema))
        for table in tables:
            writer.write_table(table.cast(schema))


def _part(frame: pd.DataFrame, first_row: int) -> Parquet:
    if any(frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    names = [str(name) for name in frame.columns]
    frame.columns = range(len(names))
    frame.index = range(first_row, first_row + len(frame))
    return Parquet(
        names=names,
        categorical={
            column for column, dtype in enumerate(frame.dtypes) if dtype.name == "category"
        },
        frame=frame,
        describe="row {} (from 0)".format,
    )
