"""The options of `evosel apply` and `evosel predict`, which use a saved subset on a new file."""

from collections.abc import Callable
from typing import Any

import click

from evosel.cli.options import COLUMNS, FILE, PATH, SectionedCommand, reading, reading_options


def _shared_options(command: Callable[..., Any]) -> Callable[..., Any]:
    options = [
        click.argument("subset", metavar="SUBSET.json", type=PATH),
        click.argument("source", metavar="NEW_FILE", type=PATH),
        click.option(
            "-o",
            "--output",
            **FILE,
            required=True,
            help="The file to write: .csv, .tsv, .xlsx, .parquet or .arff.",
        ),
        reading("--keep", **COLUMNS, help="Copy these columns too, such as an identifier."),
        reading_options,
    ]
    for option in reversed(options):
        command = option(command)
    return command


@click.command(cls=SectionedCommand)
@_shared_options
def apply(**options: Any) -> None:
    """Cut a new file to the columns of a saved subset.

    SUBSET.json comes from `evosel select --save`. Every row is written, with its label if the file
    has one. The file may have any format, its columns in any order, and be larger than memory.

    \b
    Examples:
      evosel apply subset.json new.csv -o small.csv
      evosel apply subset.json new.xlsx --keep id -o small.parquet
    """
    from evosel.cli.saved import apply_subset

    apply_subset(**options)


@click.command(cls=SectionedCommand)
@_shared_options
def predict(**options: Any) -> None:
    """Label a new file with a saved nearest-neighbour classifier.

    SUBSET.json comes from `evosel select --save` without --estimator. The output has a row for each
    row of the file, which may have any format, its columns in any order, and be larger than memory.

    \b
    Examples:
      evosel predict subset.json new.csv -o labels.csv
      evosel predict subset.json new.parquet --keep id -o labels.parquet
    """
    from evosel.cli.saved import predict_labels

    predict_labels(**options)
