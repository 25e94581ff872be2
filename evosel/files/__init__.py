"""Read a labelled table from a file, and write a subset of it back."""

from evosel.files.formulas import escape_formulas
from evosel.files.options import ReadOptions
from evosel.files.output import check_output, check_writable, write_frame, write_subset
from evosel.files.table import FileTable, read_table

__all__ = [
    "FileTable",
    "ReadOptions",
    "check_output",
    "check_writable",
    "escape_formulas",
    "read_table",
    "write_frame",
    "write_subset",
]
