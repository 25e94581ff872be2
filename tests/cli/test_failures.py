import contextlib
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from cli.commands import COMMAND, QUICK, full_disk_at, run, selected

import evosel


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
        ("select data.csv --estimator SVCC", "Did you mean 'SVC'"),
        ("select data.csv --estimator sklearn.svm.SVCC", "Did you mean 'SVC'"),
        ("select data.csv --estimator sklearm.svm.SVC", "Did you mean 'sklearn'"),
        ("select data.csv --estimator pathlib.Path", "pathlib has no model 'Path'"),
        ("select data.csv --estimator StandardScaler", "a classifier or a regressor"),
        ("select data.csv --estimator Ridge", "the label 'class' holds 'a'; --target"),
        ("select data.csv --estimator SVC --task regression", "SVC is not for that"),
        ("select data.csv -t signal --estimator SVC", "label 'signal' holds"),
        ("select data.csv -t signal --text signal", "--target names another"),
        ("select data.csv --estimator XGBRegressor", "Did you mean 'xgboost.XGBRegressor'"),
        ("select data.csv --estimator SVC(C=0.3)", '{model="SVC", C=10}'),
        ("select data.csv --estimator SVC --metric cosine", "goes in --scoring"),
        ("select data.csv --scoring rocauc", "Did you mean 'roc_auc'"),
        ("select data.csv --scoring r2", "the label 'class' holds 'a'"),
        ("select data.csv --scoring r2 --estimator SVC", "r2 needs numbers"),
        ("select data.csv --scoring roc_auc -t signal", "roc_auc needs classes"),
        ("select data.csv --scoring roc_auc -t site", "give --scoring roc_auc_ovr"),
        ("select data.csv --max-cost 3", "needs --costs FILE"),
        ("select data.csv --time site", "--time needs dates or numbers"),
        ("select data.csv -t site --time class", "'class' has none on line 4"),
        ("select data.csv --costs data.csv", "must have two columns"),
        ("select data.csv --costs start.json", "'instances' is not a column"),
        ("select data.csv --fixed-features class", "is the label"),
        ("select data.csv --save data.csv", "is an input"),
        ("select data.csv --output ./data.csv", "is an input"),
        ("select data.csv --checkpoint data.csv", "is an input"),
        ("select data.csv --output a.csv --checkpoint a.csv", "of its own"),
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


@pytest.mark.parametrize("name", ["out.csv", "subset.json", "run.npz", "convergence.svg"])
def test_a_failed_write_costs_neither_the_answer_nor_the_other_files(monkeypatch, name):
    expected = selected("data.csv")["instances"]
    full_disk_at(monkeypatch, name)
    words = ["-o", "out.csv", "--save", "subset.json", "--checkpoint", "run.npz"]
    if name.endswith(".svg"):
        words += ["--plots", ".", "--plot-format", "svg"]
    outcome = run("select", "data.csv", *QUICK, "--no-estimate", "--json", *words)
    found = json.loads(outcome.stdout)
    assert (outcome.exit_code, found["instances"]) == (1, expected)
    assert re.search(rf"error: .* {name}.*No space left", outcome.stderr)
    assert {"out.csv", "subset.json", "run.npz"} - {name} <= set(os.listdir())
    assert name not in [*found["written"], *os.listdir()]


def test_an_estimate_that_crashes_does_not_cost_the_subset(monkeypatch):
    monkeypatch.setattr(evosel, "estimate", lambda *_, **__: 1 / 0)
    outcome = run("select", "data.csv", *QUICK, "--json")
    assert (outcome.exit_code, json.loads(outcome.stdout)["estimate"]) == (1, None)
    assert "no held-out estimate: ZeroDivisionError" in outcome.stderr


def test_a_label_with_one_value_is_named():
    Path("one.csv").write_text("x,kind\n0.5,a\n0.7,a\n")
    assert "'kind' has only one value, 'a'; --target" in run("select", "one.csv").stderr


def test_limits_are_named_as_options():
    outcome = run("select", "data.csv", "--min-features", "3", "--max-features", "2")
    assert "--max-features" in outcome.stderr
    assert "max_features" not in outcome.stderr
