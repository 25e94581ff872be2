"""Read a labelled table from a file, write a subset of it, and use a subset on a new file."""

from evosel.files.formulas import escape_formulas
from evosel.files.options import ReadOptions
from evosel.files.output import check_output, check_writable, write_subset
from evosel.files.table import FileTable, read_table
from evosel.files.writers import write_frames

__all__ = [
    "FileTable",
    "ReadOptions",
    "check_output",
    "check_writable",
    "escape_formulas",
    "read_table",
    "write_frames",
    "write_subset",
]
