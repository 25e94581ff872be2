import csv
import json
import re
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cli.commands import QUICK, run, selected

import evosel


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
    for part in ["last column, 'class'", "Set aside 'id'", "1 row without a label", "of 40 rows"]:
        assert part in outcome.stdout


def test_the_report_gives_the_size_of_each_class_when_rows_are_dropped():
    outcome = run("select", "data.csv", "--max-instances", "10", "--no-estimate", "--seed", "0")
    assert "  20\n" in outcome.stdout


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


def test_a_time_limit_only_ever_shortens_a_run():
    words = ["select", "data.csv", "--seed", "0", "--no-estimate", "--json"]
    free, limited = (json.loads(run(*words, *more).stdout) for more in ([], ["--max-seconds=900"]))
    assert (limited["stopped"], limited["evaluations"]) == (free["stopped"], free["evaluations"])
    found = selected("data.csv", "--set", "max_seconds=0", "--max-seconds", "900")
    assert found["stopped"] == "max_seconds"


def test_a_time_limit_covers_the_estimate(monkeypatch):
    def endless(*_, **__):
        while True:
            time.sleep(0.01)

    expected = selected("data.csv")["instances"]  # this also compiles
    monkeypatch.setattr(evosel, "estimate", endless)
    outcome = run("select", "data.csv", *QUICK, "--max-seconds", "2", "--json", "-o", "out.csv")
    found = json.loads(outcome.stdout)
    assert (outcome.exit_code, found["instances"], found["estimate"]) == (0, expected, None)
    assert (found["interrupted"], found["strategy"]["max_seconds"]) == (False, 2)
    assert "no held-out estimate: --max-seconds ran out" in outcome.stderr


def test_a_time_limit_covers_the_reading(monkeypatch):
    def slow(*arguments, **options):
        time.sleep(0.3)
        return evosel.files.read_table(*arguments, **options)

    monkeypatch.setattr("evosel.cli.data.read_table", slow)
    assert not selected("data.csv", "--max-seconds", "0.3")["scored"]


def test_a_saved_vote_names_the_other_columns_that_it_needs():
    found = selected("data.csv", "-s", "ifs_coco", "--generations", "5", "--save", "vote.json")
    others = set(evosel.SubsetModel.load("vote.json").feature_names) - set(found["features"])
    assert others
    assert all(repr(name) in found["notes"][-1] for name in others)


def test_a_subset_that_was_never_scored_says_so():
    outcome = run("select", "data.csv", "--max-seconds", "0")
    assert outcome.exit_code == 0
    assert "NOT SCORED" in outcome.stdout
    assert "Held-out" not in outcome.stdout


def test_the_report_gives_each_recall_and_the_majority_and_names_an_untested_class(table):
    with open("data.csv", "a") as file:
        file.write("41,9.5,007,0.1,p,lone\n")
    words = ["select", "data.csv", *QUICK, "--estimator", "GaussianNB"]
    report = run(*words).stdout
    estimate = json.loads(run(*words, "--json").stdout)["estimate"]
    assert re.search(rf"majority class +{estimate['majority_share']:.1%}", report)
    recalls = estimate["recalls"]["b"], estimate["baseline_recalls"]["b"]
    assert re.search(r"\n  b +{:.1%} +{:.1%}\n".format(*recalls), report)
    assert re.search(r"lone +untested", report)


def test_a_repeating_identifier_groups_the_rows_and_the_note_names_the_override():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"patient_id": np.repeat(np.arange(20) * 7, 4), "x": rng.normal(size=80)})
    frame.assign(y=np.repeat(rng.choice(["n", "p"], 20), 4)).to_csv("visits.csv", index=False)
    words = ["visits.csv", "--strategy", "auto"]
    found = selected(*words)
    assert found["features"] == ["x"]
    assert "give --fixed-features patient_id" in found["notes"][-1]
    assert "give --groups COLUMN" in found["notes"][-1]
    assert "patient_id" in selected(*words, "--fixed-features", "patient_id")["features"]
    selected(*words, "--only=rows", "--estimator=GaussianNB", "--save=subset.json")
    assert evosel.SubsetModel.load("subset.json").feature_names == ["x"]


@pytest.mark.parametrize("option", ["--keep", "--fixed-features"])
def test_a_row_number_can_be_brought_back(option):
    assert "id" in selected("data.csv", "--strategy", "auto", option, "id")["features"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("costs.csv", "column,cost\nSignal,5\nnoise,1\ncode,0.5\nsite,1\nid,9\n"),
        ("costs.csv", "signal;5\nnoise;1\ncode;0,5\nsite;1\n"),
        ("costs.json", '{"signal": 5, "noise": 1, "code": 0.5, "site": 1}'),
    ],
)
def test_costs_come_from_a_file(name, content):
    Path(name).write_text(content)
    found = selected("data.csv", "--costs", name, "--max-cost", "2.5", "--min-features", "3")
    assert (found["features"], found["cost"]) == (["code", "noise", "site"], 2.5)


def test_suspect_rows_have_the_files_own_numbers():
    frame = pd.DataFrame({"x": np.arange(60) // 30 * 9 + np.random.default_rng(0).normal(size=60)})
    frame["y"] = ["a", None] + ["a"] * 9 + ["b"] + ["a"] * 18 + ["b"] * 30
    frame.to_csv("flipped.csv", index=False)
    selected("flipped.csv", "--suspect-rows", "suspects.csv")
    suspects = pd.read_csv("suspects.csv")
    assert suspects.loc[0, ["row", "label", "suggested"]].tolist() == [11, "b", "a"]
    assert suspects.loc[0, "place"] == "line 13"
    assert suspects["score"].is_monotonic_decreasing


def test_the_metric_and_the_algorithm_can_be_set():
    found = selected("data.csv", "--metric", "cosine", "--set", "algorithm=pso")
    strategy = evosel.Strategy.from_dict(found["strategy"])
    assert strategy.metric == "cosine"
    assert found["strategy"]["algorithm"]["name"] == "pso"
    assert "  pso  [evosel]" in run("plugins", "algorithm").stdout
