"""Run the command line in this process."""

import errno
import json
import os
import sys
from pathlib import Path

from click.testing import CliRunner

from evosel.cli import main

QUICK = ["--strategy", "ishibuchi", "--generations", "20", "--seed", "1"]
COMMAND = [sys.executable, "-m", "evosel"]


def run(*words):
    return CliRunner().invoke(main, words, catch_exceptions=False)


def selected(*words):
    outcome = run("select", *QUICK, "--no-estimate", "--json", *words)
    assert (outcome.exit_code, outcome.stderr) == (0, "")
    return json.loads(outcome.stdout)


def full_disk_at(monkeypatch, name):
    replace = os.replace

    def fail(source, target):
        if Path(target).name == name:
            raise OSError(errno.ENOSPC, "No space left on device", str(source))
        replace(source, target)

    monkeypatch.setattr(os, "replace", fail)
