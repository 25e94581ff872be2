import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cli.commands import run, selected
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import TimeSeriesSplit

import evosel


def answer(*words):
    outcome = run("select", *words, "--seed", "0", "--json")
    assert outcome.exit_code == 0, outcome.stderr
    return json.loads(outcome.stdout)


@pytest.fixture
def prices():
    """A shuffled file whose price follows `size` and `town`, and its table in time order."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "sold": pd.date_range("2024-01-01", periods=90),
            "size": rng.normal(size=90).round(2),
            "town": rng.choice(["north", "south"], 90),
            "noise": np.where(rng.random(90) < 0.1, np.nan, rng.normal(size=90).round(2)),
        }
    )
    frame["price"] = (3 * frame["size"] + 4 * (frame["town"] == "north") + rng.random(90)).round(2)
    frame.sample(frac=1, random_state=0).to_csv("prices.csv", index=False)
    return frame[["size", "town", "noise"]], frame["price"]


def test_a_model_by_import_path_runs_the_search_and_estimate_that_python_does(table):
    found = answer(
        *("data.csv", "--only", "columns", "--scoring", "neg_log_loss"),
        *("--estimator", '{model="sklearn.linear_model.LogisticRegression", C=0.5}'),
    )
    job = {"estimator": LogisticRegression(C=0.5), "only": "columns", "scoring": "neg_log_loss"}
    result = evosel.select(*table, random_state=0, **job)
    estimate = evosel.estimate(*table, random_state=0, **job)
    assert (found["features"], found["fitness"]) == (result.feature_names, result.fitness)
    assert found["estimate"]["score"] == estimate.score < 0
    assert found["estimate"]["baseline_score"] == estimate.baseline_score


def test_time_orders_the_folds_and_rows_keep_the_files_numbers(prices):
    words = ["--estimator=Ridge", "--only=columns", "--max-features=2"]
    found = answer("prices.csv", *words, "--time=sold", "-o", "a.csv")
    job = {"estimator": Ridge(), "only": "columns", "max_features": 2, "cv": TimeSeriesSplit(5)}
    assert found["estimate"]["score"] == evosel.estimate(*prices, random_state=0, **job).score
    assert found["features"] == ["size", "town"]
    assert pd.read_csv("a.csv").equals(pd.read_csv("prices.csv").drop(columns="noise"))

    words = ["--estimator=Ridge", "--only=rows", "--max-instances=20", "--no-estimate"]
    words += ["--strategy=ishibuchi", "--set=population_size=4", "--generations=1"]
    rows = answer("prices.csv", *words, "--time=sold", "-o", "b.csv")["instances"]
    assert pd.read_csv("b.csv").equals(pd.read_csv("prices.csv").loc[rows].reset_index(drop=True))


def test_a_target_of_many_numbers_is_a_regression_unless_the_user_says_not(prices):
    words = ["prices.csv", "--ignore", "sold", "--only", "columns", "--no-estimate"]
    outcome = run("select", *words, "--max-evaluations", "10", "--seed", "0")
    assert outcome.exit_code == 0
    for part in "3 columns, regression", "--task classification", "The model is Hist", "  size\n":
        assert part in outcome.stdout
    found = selected(*words, "--task", "classification")
    assert (found["task"], len(found["classes"])) == ("classification", prices[1].nunique())


def test_many_numbered_classes_are_pointed_out():
    rows = [f"{row % 12 + row / 100:.2f},{row % 12}" for row in range(48)]
    Path("codes.csv").write_text("\n".join(["x,y", *rows]))
    found = selected("codes.csv")
    assert found["task"] == "classification"
    assert "--task regression" in found["notes"][-1]


def test_a_regressions_score_makes_a_regression_of_a_few_grades():
    words = ["-t", "code", "--scoring", "neg_mean_absolute_error", "--max-evaluations", "1"]
    Path("data.csv").write_text(Path("data.csv").read_text().replace(",0", ","))
    assert answer("data.csv", *words, "--only=columns", "--no-estimate")["task"] == "regression"


@pytest.mark.parametrize(("always", "recall"), [("fraud", 1), ("ok", 0)])
def test_the_rarer_of_two_named_classes_is_the_positive_one(always, recall):
    rows = [f"{row * 0.37 % 1:.2f},{'ok' if row % 4 else 'fraud'}" for row in range(40)]
    Path("cards.csv").write_text("\n".join(["x,y", *rows]))
    model = f'{{model="DummyClassifier", strategy="constant", constant="{always}"}}'
    found = answer("cards.csv", "--estimator", model, "--scoring=recall", "--only=columns")
    assert (found["estimate"]["scoring"], found["estimate"]["score"]) == ("recall", recall)
    assert "the rarer class, 'fraud'" in found["notes"][-1]


def test_the_report_has_the_size_curve_and_the_reasons_of_the_json(prices):
    words = ["prices.csv", "--ignore=sold", "--estimator=Ridge", "--only=columns", "--no-estimate"]
    words.append("--max-features=2")
    found = answer(*words)
    report = run("select", *words, "--seed=0", "--plots=.").stdout
    [kept] = [point for point in found["size_curve"] if point["kept"]]
    assert kept["names"] == ["size", "town"]
    assert re.search(rf" 2 +{kept['score']:.4f} .*<- kept", report)
    assert re.search(rf"town +{found['reasons'][1]['loss']:.4f}", report.split("Why")[1])
    assert {"size_curve.png", "reasons.png"} <= {path.name for path in Path().iterdir()}


def test_what_a_model_prints_stays_out_of_the_json(monkeypatch):
    Path("chatty.py").write_text(
        "from sklearn.naive_bayes import GaussianNB\n"
        "class Chatty(GaussianNB):\n"
        "    def fit(self, X, y):\n"
        "        print('fitting')\n"
        "        return super().fit(X, y)\n"
    )
    monkeypatch.syspath_prepend(".")
    found = answer("data.csv", "--estimator=chatty.Chatty", "--only=columns", "--no-estimate")
    assert found["estimator"] == "Chatty"


def test_a_strategy_file_cannot_name_an_import_path():
    Path("mine.toml").write_text(
        'fitness = {name = "wrapper", estimator = {model = "sklearn.svm.SVC"}}\n'
    )
    assert "has no model 'sklearn.svm.SVC'" in run("select", "data.csv", "-s", "mine.toml").stderr
