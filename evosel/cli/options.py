"""Options in sections, and the options for reading a file, which several commands share."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

# The shell does not expand the tilde in --output=~/a.csv.
PATH: Any = click.types.FuncParamType(lambda text: Path(text).expanduser())
FILE: dict[str, Any] = {"type": PATH, "metavar": "FILE"}
COUNT: dict[str, Any] = {"type": int, "metavar": "N"}
COLUMNS: dict[str, Any] = {"multiple": True, "metavar": "A,B"}


class _SectionOption(click.Option):
    def __init__(self, *args: Any, section: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.section = section


class SectionedCommand(click.Command):
    """Shows its options by section. The callback gets a dict for each section, of those given."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"options": []}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                title = parameter.section if isinstance(parameter, _SectionOption) else "options"
                sections.setdefault(title, []).append(record)
        for title, records in sections.items():
            with formatter.section(title.capitalize()):
                formatter.write_dl(records)

    def invoke(self, ctx: click.Context) -> Any:
        for option in self.params:
            if isinstance(option, _SectionOption) and option.name:
                given = ctx.params.setdefault(option.section, {})
                if (value := ctx.params.pop(option.name)) not in (None, ()):
                    given[option.name] = value
        return super().invoke(ctx)


def section(name: str) -> Callable[..., Any]:
    """A `click.option` whose options belong to that section."""
    return partial(click.option, cls=_SectionOption, section=name)


reading = section("reading")

_READING_OPTIONS = [
    reading("--text", **COLUMNS, help="Read these columns as categories."),
    reading(
        "--missing", multiple=True, metavar="CELL", help="This too marks a gap, as ? and NA do."
    ),
    reading("--header/--no-header", default=None, help="Whether the first line holds the names."),
    reading("--skip-rows", **COUNT, help="Skip N lines above the header."),
    reading("--sheet", metavar="NAME", help="A workbook's sheet.  [default: the first]"),
    reading("--separator", metavar="MARK", help="One character, 'tab' or 'space'."),
    reading("--encoding", metavar="NAME", help="Such as cp1252 or utf-16.  [default: utf-8]"),
    reading("--decimal", type=click.Choice(".,"), help="The other mark then groups thousands."),
    reading("--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="How to read 01/02/03."),
    reading(
        "--letter-case", type=click.Choice(["keep", "ignore"]), help="Whether Yes and yes differ."
    ),
    reading(
        "--number-repeats", is_flag=True, default=None, help="Call columns of one name a, a.2, ..."
    ),
]


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options that settle what a file leaves open."""
    for option in reversed(_READING_OPTIONS):
        command = option(command)
    return command
