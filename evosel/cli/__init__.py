"""The `evosel` command. Its modules import the library only once a command runs."""

import atexit
import gc
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from evosel.cli.ablate import ablate
from evosel.cli.apply import apply, predict
from evosel.cli.plugins import plugins
from evosel.cli.select import select
from evosel.cli.terminal import FAILED, INTERRUPTED, cause_of, remark


class _Program(click.Group):
    """Reports each failure and warning in one line."""

    def make_context(self, *args: Any, **kwargs: Any) -> click.Context:
        with _one_line_failures():
            return super().make_context(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        with _one_line_failures(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: remark(f"warning: {message}")
            return super().invoke(ctx)


@contextmanager
def _one_line_failures() -> Iterator[None]:
    try:
        yield
    except click.exceptions.Exit, click.exceptions.NoArgsIsHelpError, BrokenPipeError:
        raise
    except click.UsageError as error:
        remark(f"error: {error.format_message()} (see --help)")
        raise click.exceptions.Exit(error.exit_code) from None
    except (Exception, KeyboardInterrupt) as error:
        if os.environ.get("EVOSEL_TRACEBACK"):
            raise
        # An interrupt inside an import or a compiled call can arrive wrapped in another error.
        if any(isinstance(e, KeyboardInterrupt) for e in (error, error.__context__)):
            remark("interrupted")
            raise click.exceptions.Exit(INTERRUPTED) from None
        remark(f"error: {cause_of(error)}")
        raise click.exceptions.Exit(FAILED) from None


@click.group(
    cls=_Program,
    commands=[select, apply, predict, ablate, plugins],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="evosel")
def main() -> None:
    """Evolve which columns and rows of a labelled table to keep.

    \b
    Examples:
      evosel select wine
      evosel select data.csv --target class --output small.csv --save subset.json
      evosel predict subset.json new.csv --output labels.csv
      evosel ablate study.toml --jobs -1
      evosel plugins preset
    """
    # The imports make many objects that live to the end. Going over them again and again, and
    # once more on the way out, would take a good part of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
