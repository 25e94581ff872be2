"""`evosel select`: its options."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click


class _Option(click.Option):
    """An option that belongs to a section of the help."""

    def __init__(self, *args: Any, section: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.section = section


class _Command(click.Command):
    """Shows its options by section, and hands each section's to the callback as one dict."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections.setdefault(getattr(parameter, "section", "general"), []).append(record)
        for title, records in sections.items():
            with formatter.section(title.capitalize()):
                formatter.write_dl(records)

    def invoke(self, ctx: click.Context) -> Any:
        for option in self.params:
            if isinstance(option, _Option) and option.section != "general" and option.name:
                section = ctx.params.setdefault(option.section, {})
                if (value := ctx.params.pop(option.name)) not in (None, ()):
                    section[option.name] = value
        return super().invoke(ctx)


def _section(name: str) -> Callable[..., Any]:
    return partial(click.option, cls=_Option, section=name)


general, search, limit, stop, read = map(
    _section, ("general", "search", "limits", "stopping", "reading")
)
COUNT: dict[str, Any] = {"type": int, "metavar": "N"}
PATH: Any = click.types.FuncParamType(lambda text: Path(text).expanduser())  # for --output=~/a.csv
FILE: dict[str, Any] = {"type": PATH, "metavar": "FILE"}
COLUMNS: dict[str, Any] = {"multiple": True, "metavar": "A,B"}


@click.command(cls=_Command)
@click.argument("source", metavar="FILE|NAME")
@general("-t", "--target", metavar="COLUMN", help="The label's column.  [default: the last]")
@general("-o", "--output", **FILE, help="Write what is kept: .csv, .tsv, .gz, .parquet or .arff.")
@general("--plots", type=PATH, metavar="FOLDER", help="Draw convergence, boundary and front there.")
@general(
    "--plot-format", type=click.Choice(["png", "svg", "pdf"]), default="png", help="[default: png]"
)
@general("--json", "as_json", is_flag=True, help="Print one JSON object instead.")
@general("--no-estimate", is_flag=True, help="Skip the held-out estimate: up to 5 more searches.")
@search(
    "-s",
    "--strategy",
    default="auto",
    metavar="NAME|FILE",
    help="A preset, or a .toml or .json strategy.  [default: auto]",
)
@search(
    "--set",
    "changes",
    multiple=True,
    metavar="KEY=VALUE",
    help="Change the strategy: mutation=bit_flip, mutation.rate=0.1, population_size=80.",
)
@search(
    "--only",
    type=click.Choice(["columns", "rows", "features", "instances"]),
    metavar="columns|rows",
    help="Select one, and keep all of the other.",
)
@search("--estimator", metavar="MODEL", help="The scikit-learn classifier that the subset is for.")
@search("--groups", metavar="COLUMN", help="Rows that share this value never score each other.")
@search("--seed", **COUNT, help="Repeat a run.  [default: a new one]")
@search("-j", "--jobs", **COUNT, help="Workers; -1 for every core. The result is the same.")
@search("--start", **FILE, multiple=True, help="Start from a subset that --json printed.")
@search("--checkpoint", **FILE, help="Save the search there as it goes; resume if it exists.")
@limit("--min-features", **COUNT, help="Keep at least N columns.")
@limit("--max-features", **COUNT, help="Keep at most N columns.")
@limit("--fixed-features", **COLUMNS, help="Always keep these columns.")
@limit("--feature-group", "feature_groups", **COLUMNS, help="Keep all of these or none.")
@limit("--max-instances", **COUNT, help="Keep at most N rows.")
@limit("--min-per-class", **COUNT, help="Keep at least N rows of each class.")
@stop("--generations", **COUNT, help="Stop after N generations.")
@stop("--max-evaluations", **COUNT, help="Stop before scoring more than N subsets.")
@stop("--max-seconds", type=float, metavar="S", help="Stop each search after S seconds.")
@stop("--patience", **COUNT, help="Stop after N generations without a better subset.")
@read("--keep", **COLUMNS, help="Use these columns, though they look like identifiers.")
@read("--ignore", **COLUMNS, help="Leave these columns out.")
@read("--text", **COLUMNS, help="Read these columns as categories.")
@read("--missing", multiple=True, metavar="CELL", help="This too marks a gap, as ? and NA do.")
@read("--header/--no-header", default=None, help="Whether the first line holds the names.")
@read("--skip-rows", **COUNT, help="Skip N lines above the header.")
@read("--separator", metavar="MARK", help="One character, 'tab' or 'space'.")
@read("--encoding", metavar="NAME", help="Such as cp1252 or utf-16.  [default: utf-8]")
@read("--decimal", type=click.Choice([".", ","]), help="The other mark then groups thousands.")
@read("--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="How to read 01/02/03.")
@read("--letter-case", type=click.Choice(["keep", "ignore"]), help="Whether Yes and yes differ.")
@read("--number-repeats", is_flag=True, default=None, help="Call columns of one name a, a.2, ...")
def select(**options: Any) -> None:
    """Choose the columns and rows of a table to keep.

    FILE is CSV, TSV or ARFF, plain or gzipped, or Parquet. NAME is a data set that `evosel plugins
    dataset` lists. Ctrl-C stops the search and keeps the best subset so far.

    \b
    Examples:
      evosel select wine
      evosel select data.csv --target class --output small.csv
      evosel select data.csv --only columns --max-features 5 --plots plots
      evosel select data.csv --strategy prakash --set mutation.rate=0.1 --seed 0 --json
      evosel select big.csv.gz --checkpoint run.npz --max-seconds 600 --jobs -1
    """
    from evosel.cli.job import run_selection

    run_selection(**options)
