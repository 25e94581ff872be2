"""What the commands print, and how."""

import json
import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from evosel.text import printable

INTERRUPTED = 130


def say(text: str = "") -> None:
    """Lines on standard output, whatever its encoding."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    lines = "\n".join(map(printable, text.split("\n")))
    click.echo(lines.encode(encoding, "backslashreplace").decode(encoding))


def say_json(document: Any) -> None:
    click.echo(json.dumps(_finite(document), default=str))


def remark(message: str) -> None:
    """One line on standard error, above any progress bar."""
    line = "evosel: " + printable(" ".join(part.strip() for part in message.splitlines()))
    if "tqdm" in sys.modules:
        sys.modules["tqdm"].tqdm.write(line, file=sys.stderr)
    else:
        click.echo(line, err=True)


@contextmanager
def explaining_compilation() -> Iterator[None]:
    """Tell someone at a terminal why the first run is slow."""
    from numba.core import event

    class Notice(event.Listener):
        due = sys.stderr.isatty()

        def on_start(self, _: event.Event) -> None:
            if self.due:
                self.due = False
                remark("compiling for this machine; later runs will start faster")

        def on_end(self, _: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Notice()):
        yield


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
