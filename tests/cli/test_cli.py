import contextlib
import csv
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import evosel
from evosel.cli import main

QUICK = ["--strategy", "ishibuchi", "--generations", "20", "--seed", "1"]
COMMAND = [sys.executable, "-m", "evosel"]


def run(*words):
    return CliRunner().invoke(main, words, catch_exceptions=False)


def selected(*words):
    outcome = run("select", *QUICK, "--no-estimate", "--json", *words)
    assert (outcome.exit_code, outcome.stderr) == (0, "")
    return json.loads(outcome.stdout)


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    """A file sorted by class, whose row 2 has no label, and the table that it stands for."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "id": range(41),
            "signal": (np.arange(41) // 21 * 3 + rng.normal(size=41)).round(2),
            "code": rng.choice(["007", "012"], 41),
            "noise": rng.normal(size=41).round(2),
            "site": rng.choice(list("pqrstu"), 41),
            "class": ["a", "a", None] + ["a"] * 18 + ["b"] * 20,
        }
    )
    frame.to_csv("data.csv", index=False)
    frame = frame.dropna().astype({"code": float})
    return frame.iloc[:, 1:-1], frame["class"]


def test_json_and_output_hold_what_python_selects(table):
    X, y = table
    strategy = evosel.Strategy.preset("ishibuchi").replace(generations=20)
    result = evosel.select(X, y, strategy, random_state=1, fixed_features=["code"])
    found = selected("data.csv", "--target", "CLASS", "--fixed-features", "code", "-o", "out.csv")
    assert found["features"] == result.feature_names
    assert found["instances"] == X.index[result.instances].tolist()
    assert [entry["kept"] for entry in found["classes"]] == [
        (y[result.instances] == name).sum() for name in "ab"
    ]
    written = pd.read_csv("data.csv", dtype=str).loc[found["instances"]]
    assert Path("out.csv").read_text() == written[[*found["features"], "class"]].to_csv(index=False)


def test_the_default_report_is_silent_on_standard_error_and_gives_the_estimate(table):
    outcome = run("select", "data.csv", "--generations", "3")
    assert (outcome.exit_code, outcome.stderr) == (0, "")
    seed = int(re.search(r"seed (\d+)", outcome.stdout)[1])
    strategy = evosel.Strategy.preset("auto").replace(generations=3)
    estimate = evosel.estimate(*table, strategy, random_state=seed)
    assert re.search(rf"with selection +{estimate.accuracy:.1%}", outcome.stdout)
    assert re.search(rf"baseline +{estimate.baseline_accuracy:.1%}", outcome.stdout)
    for part in ["last column, 'class'", "Set aside 'id'", "1 row without a label", " of 20\n"]:
        assert part in outcome.stdout


def test_a_table_too_small_to_estimate_still_gets_its_subset():
    Path("two.csv").write_text("x,class\n0.5,a\n0.7,b\n")
    outcome = run("select", "two.csv", *QUICK, "--json")
    assert json.loads(outcome.stdout)["estimate"] is None
    assert "no held-out estimate" in outcome.stderr


def test_a_data_set_by_name():
    found = selected("iris", "--only", "rows", "--ignore", "1", "--output", "out.tsv")
    X, _ = evosel.load_dataset("iris")
    assert found["features"] == list(X)[1:]
    written = pd.read_csv("out.tsv", sep="\t").iloc[:, :-1]
    assert np.array_equal(written, X.iloc[found["instances"], 1:])


def test_limits_and_one_axis():
    found = selected("data.csv", "--only", "columns", "--min-features", "3", "--max-features", "3")
    assert (len(found["features"]), len(found["instances"])) == (3, 40)
    found = selected(
        *("data.csv", "--max-instances", "8", "--min-per-class", "4"),
        *("--fixed-features", "noise", "--feature-group", "noise,site"),
    )
    assert [entry["kept"] for entry in found["classes"]] == [4, 4]
    assert {"noise", "site"} <= set(found["features"])


def test_groups_reach_the_search_and_the_output_but_are_no_feature(table):
    X, y = table
    found = selected("data.csv", "--groups", "site", "--only", "rows", "-o", "out.csv")
    strategy = evosel.Strategy.preset("ishibuchi").replace(generations=20)
    result = evosel.select(
        X.drop(columns="site"), y, strategy, random_state=1, groups=X["site"], only="instances"
    )
    assert found["instances"] == X.index[result.instances].tolist()
    assert list(pd.read_csv("out.csv")) == [*found["features"], "site", "class"]


def test_a_strategy_file_and_changes_to_it():
    Path("mine.toml").write_text('preset = "prakash"\npopulation_size = 12\n')
    changes = ["mutation.rate=0.2", "crossover=uniform", "scaling=minmax", "patience=none"]
    found = selected("data.csv", "-s", "mine.toml", *(f"--set={change}" for change in changes))
    assert evosel.Strategy.from_dict(found["strategy"]) == evosel.Strategy.preset(
        "prakash"
    ).replace(
        population_size=12,
        mutation__rate=0.2,
        crossover="uniform",
        scaling="minmax",
        generations=20,
    )


def test_the_estimator_is_the_one_estimated():
    outcome = run("select", "iris", *QUICK, "--estimator", '{model="DummyClassifier"}')
    assert "accuracy of DummyClassifier" in outcome.stdout
    assert re.search(r"baseline +33\.3%", outcome.stdout)


@pytest.mark.parametrize(
    ("option", "value"), [("max-evaluations", "200"), ("max-seconds", "0"), ("patience", "1")]
)
def test_stopping(option, value):
    assert selected("data.csv", f"--{option}", value)["stopped"] == option.replace("-", "_")


def test_a_resumed_run_equals_an_unbroken_one():
    selected("data.csv", "--generations", "3", "--checkpoint", "run.npz")
    resumed = selected("data.csv", "--generations", "6", "--checkpoint", "run.npz")
    unbroken = selected("data.csv", "--generations", "6")
    assert "Resumed from run.npz." in resumed["notes"]
    for key in "features", "instances", "fitness", "evaluations":
        assert resumed[key] == unbroken[key]


def test_a_printed_subset_starts_another_search():
    first = selected("data.csv", "--generations", "100")
    Path("first.json").write_text(json.dumps(first))
    second = selected("data.csv", "--generations", "0", "--start", "first.json")
    assert (second["features"], second["instances"]) == (first["features"], first["instances"])


def test_a_front_and_its_plots():
    found = selected("data.csv", "-s", "nsga2", "--plots", "new/plots", "--plot-format", "svg")
    assert found["front"][0]["instances"] == found["instances"]
    for name in "convergence", "boundary", "front":
        assert "<svg" in Path(f"new/plots/{name}.svg").read_text()


def test_names_stay_plain_text():
    names = ["$x$", "[red]", "a|b", "\x1b[2Jtwo\nlines"]
    with open("odd.csv", "w", newline="") as file:
        csv.writer(file).writerows([[*names, "y"], *([0.5, 1, 2, 3, "\a" * n] for n in (1, 2) * 4)])
    outcome = run("select", "odd.csv", *QUICK, "--no-estimate", "--only", "rows")
    assert "  $x$\n  [red]\n  a|b\n  \\x1b[2Jtwo\\nlines\n" in outcome.stdout
    assert outcome.stdout.replace("\n", "").isprintable()
    assert selected("odd.csv", "--only", "rows")["features"] == names


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("selct", "No such command"),
        ("--colour", "No such option"),
        ("select", "Missing argument"),
        ("select wine --jobs many", "not a valid integer"),
        ("select win", "Did you mean 'wine'"),
        ("select absent.csv", "absent.csv is not a file"),
        ("select wine --no-header", "--header is for files"),
        ("select data.csv --target klass", "Did you mean 'class'"),
        ("select data.csv -s ishibuci", "Did you mean 'ishibuchi'"),
        ("select data.csv -s absent.toml", "absent.toml: No such file"),
        ("select data.csv --set mutation", "KEY=VALUE"),
        ("select data.csv -s prakash --set mutation.rate=2", "from 0 to 1"),
        ("select data.csv --estimator 3", "--estimator"),
        ("select data.csv --fixed-features id", "--keep"),
        ("select data.csv --output ./data.csv", "is an input"),
        ("select data.csv --checkpoint data.csv", "is an input"),
        ("select data.csv --output a.csv --checkpoint a.csv", "of their own"),
        ("select data.csv --output absent/out.csv", "cannot write absent/out.csv"),
        ("select data.csv --plots data.csv", "data.csv"),
        ("select data.csv --start start.json", "2 is not among this table's instances"),
        ("ablate absent.toml", "absent.toml"),
        ("plugins mutations_", "Did you mean 'mutation'"),
    ],
)
def test_bad_input_is_one_line_before_any_search(words, message, monkeypatch):
    monkeypatch.setattr(evosel, "select", lambda *_, **__: pytest.fail("the search began"))
    Path("start.json").write_text('{"instances": [0, 2]}')
    outcome = run(*words.split())
    assert outcome.exit_code != 0
    assert outcome.stdout == ""
    assert message in outcome.stderr
    assert outcome.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [(KeyError("x"), 1, "KeyError"), (MemoryError(), 1, "memory"), (KeyboardInterrupt(), 130, "")],
)
def test_nothing_ends_in_a_traceback(monkeypatch, error, status, message):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(evosel, "select", fail)
    outcome = run("select", "data.csv")
    assert (outcome.exit_code, outcome.stderr.count("\n")) == (status, 1)
    assert message in outcome.stderr


def test_an_interrupted_estimate_keeps_the_subset(monkeypatch):
    monkeypatch.setattr(evosel, "estimate", lambda *_, **__: signal.raise_signal(signal.SIGINT))
    outcome = run("select", "data.csv", *QUICK, "--json", "-o", "out.csv")
    found = json.loads(outcome.stdout)
    assert (outcome.exit_code, found["interrupted"], found["stopped"]) == (130, True, "generations")
    assert len(pd.read_csv("out.csv")) == len(found["instances"])


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_shows_progress_and_ctrl_c_keeps_the_best_so_far():
    import pty
    import termios

    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 120))
    words = ["select", "data.csv", *QUICK, "--generations", "10000000", "--max-seconds", "100"]
    process = subprocess.Popen(
        [*COMMAND, *words, "--json", "-o", "out.csv"],
        stdout=subprocess.PIPE,
        stderr=terminal,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    os.close(terminal)
    shown = b""
    while not re.search(rb"generation \d+, best", shown):
        shown += os.read(screen, 4096)
    process.send_signal(signal.SIGINT)
    with contextlib.suppress(OSError):  # raised when the other end closes
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)
    found = json.loads(process.communicate()[0])
    assert (process.returncode, found["stopped"]) == (130, "interrupted")
    assert len(pd.read_csv("out.csv")) == len(found["instances"])
    assert b"best subset so far" in shown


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
    for command in [], ["select"], ["ablate"], ["plugins"]:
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
