import json
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
from cli.commands import COMMAND, full_disk_at, run

import evosel

STUDY = """
datasets = ["data.csv"]
repeats = 2
strategy = {preset = "ishibuchi", generations = 2}
vary = {crossover = ["uniform", "one_point"]}
"""


def test_ablate_runs_a_study_file():
    Path("study.toml").write_text(STUDY)
    outcome = run("ablate", "study.toml", "--output", "out")
    assert (outcome.exit_code, outcome.stderr) == (0, "")
    assert "one_point" in outcome.stdout
    assert {"uniform", "one_point"} <= set(pd.read_csv("out/runs.csv")["crossover"])


def test_ablate_exits_with_1_if_a_run_failed(monkeypatch):
    monkeypatch.setattr("evosel_plugins.OnePointCrossover.__call__", lambda *_, **__: 1 / 0)
    Path("study.toml").write_text(STUDY)
    outcome = run("ablate", "study.toml")
    assert (outcome.exit_code, outcome.stderr.count("\n")) == (1, 1)
    assert "division by zero" in outcome.stdout


def test_help_loads_no_heavy_library():
    code = "import sys, evosel.cli; print({'numpy', 'pandas', 'numba'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
    for command in [], ["select"], ["apply"], ["predict"], ["ablate"], ["plugins"]:
        assert "Examples:" in run(*command, "--help").stdout


def test_plugins_lists_parameters_and_packages(monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")  # summaries wrap to the terminal
    assert re.search(r"bit_flip  \[evosel\]\n.*flips.*\n +rate=", run("plugins", "mutation").stdout)
    listed = json.loads(run("plugins", "--json").stdout)["components"]
    assert [(entry["kind"], entry["name"]) for entry in listed] == [
        (component.kind, component.name) for component in evosel.components()
    ]


def test_plugins_names_one_that_fails_to_load():
    (info := Path("broken-1.dist-info")).mkdir()
    (info / "METADATA").write_text("Name: broken\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[evosel]\nbroken = no_such_module\n")
    outcome = subprocess.run([*COMMAND, "plugins"], capture_output=True, text=True, check=True)
    assert "ishibuchi" in outcome.stdout
    assert re.fullmatch(r"evosel: warning: .*broken.*no_such_module.*\n", outcome.stderr)


def test_ablate_prints_its_findings_though_a_file_cannot_be_written(monkeypatch):
    Path("study.toml").write_text(STUDY)
    full_disk_at(monkeypatch, "runs.csv")
    outcome = run("ablate", "study.toml", "--output", "out")
    assert outcome.exit_code == 1
    assert "one_point" in outcome.stdout
    assert re.search(r"error: .*out.runs\.csv", outcome.stderr)
