"""What the commands print, and how."""

import json
import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import click

from evosel.text import printable

# Exit statuses.
FAILED = 1
INTERRUPTED = 130

_STDOUT, _STDERR = 1, 2


def say(text: str = "") -> None:
    """Lines on standard output, whatever its encoding."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    lines = "\n".join(map(printable, text.split("\n")))
    click.echo(lines.encode(encoding, "backslashreplace").decode(encoding))


def say_json(document: Any) -> None:
    click.echo(json.dumps(_plain(document), default=str))


def remark(message: str) -> None:
    """One line on standard error, above any progress bar."""
    line = "evosel: " + printable(" ".join(part.strip() for part in message.splitlines()))
    if "tqdm" in sys.modules:
        sys.modules["tqdm"].tqdm.write(line, file=sys.stderr)
    else:
        click.echo(line, err=True)


def cause_of(error: BaseException) -> str:
    """What went wrong, in one line for the user."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, MemoryError):
        return f"out of memory. {error}"
    if isinstance(error, ValueError | TypeError | OSError | ImportError):
        return str(error)
    return f"{type(error).__name__}: {error} (EVOSEL_TRACEBACK=1 shows where)"


def write_failure(path: Path, error: BaseException) -> str:
    """Why a file was not written. It names the user's path, and not the temporary one."""
    cause = error.strerror if isinstance(error, OSError) and error.strerror else cause_of(error)
    return cause if cause.startswith(f"cannot write {path}") else f"cannot write {path}: {cause}"


@contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """Keep what a model or a plugin prints out of the report, also from C code and from workers."""
    saved = os.dup(_STDOUT)
    os.dup2(_STDERR, _STDOUT)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(saved, _STDOUT)
        os.close(saved)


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


def _plain(value: Any) -> Any:
    """The value in JSON's types. It has no NaN or infinity, so those become null."""
    if hasattr(value, "tolist"):  # from NumPy, which this module must not import
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
