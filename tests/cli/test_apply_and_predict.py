from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cli.commands import run, selected

import evosel

ALL_COLUMNS = ["--only", "rows", "--strategy", "auto", "--generations", "3"]


@pytest.fixture
def new():
    """Rows without a label or an identifier, in another order of columns, with gaps."""
    rng = np.random.default_rng(1)
    return pd.DataFrame(
        {
            "site": rng.choice([*"pqrsz", None], 50),
            "noise": np.where(rng.random(50) < 0.2, np.nan, rng.normal(size=50).round(2)),
            "code": rng.choice([7.0, 12.0], 50),
            "signal": rng.normal(1.5, 2, size=50).round(2),
        }
    )


def succeeds(*words):
    outcome = run(*words)
    assert (outcome.exit_code, outcome.stderr) == (0, "")
    return outcome.stdout


@pytest.mark.parametrize("name", ["new.csv", "new.parquet", "new.xlsx"])
def test_predict_agrees_with_the_model_that_python_trains(table, new, name):
    selected("data.csv", *ALL_COLUMNS, "--save", "subset.json")
    strategy = evosel.Strategy.preset("auto").replace(generations=3)
    result = evosel.select(*table, strategy, only="rows", random_state=1)
    expected = evosel.SubsetModel.of(result, *table).predict(new).tolist()
    assert set(expected) == {"a", "b"}
    new.to_csv("new.csv", sep=";", decimal=",", index=False)
    new.to_parquet("new.parquet")
    new.to_excel("new.xlsx", index=False)
    assert succeeds("predict", "subset.json", name, "-o", "out.csv") == "Wrote 50 rows to out.csv\n"
    assert pd.read_csv("out.csv").to_dict("list") == {"class": expected}


def test_apply_copies_the_kept_columns_of_every_row_with_the_label():
    selected("data.csv", "--fixed-features", "code", "--max-features=1", "--save", "subset.json")
    succeeds("apply", "subset.json", "data.csv", "--keep", "id", "-o", "out.csv")
    expected = pd.read_csv("data.csv", dtype=str)[["code", "id", "class"]]
    assert Path("out.csv").read_text() == expected.to_csv(index=False)


def test_a_mark_for_gaps_given_to_select_also_holds_for_predict():
    rows = [f"{x},{'low' if x < 5 else 'high'}" for x in (0.5, 1.5, 8.5, 9.5, 9.6, 9.7)]
    Path("gaps.csv").write_text("\n".join(["x,y", *rows]))
    selected("gaps.csv", "--missing=-999", "--only=columns", "--save", "subset.json")
    Path("new.csv").write_text("x\n-999\n-998\n")
    succeeds("predict", "subset.json", "new.csv", "-o", "out.csv")
    assert Path("out.csv").read_text() == "y\nhigh\nlow\n"


def test_a_subset_saved_in_python_predicts_from_a_file():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            400: rng.random(40),
            "flag": rng.random(40) < 0.5,
            "grade": pd.Categorical(rng.integers(1, 4, 40)),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(99, size=40), "D"),
            "took": pd.to_timedelta(rng.integers(99, size=40), "min"),
        }
    )
    y = rng.integers(3, size=40)
    model = evosel.SubsetModel(X[:20], y[:20])
    model.save("subset.json")
    X.to_csv("new.csv", index=False)
    succeeds("predict", "subset.json", "new.csv", "-o", "out.csv")
    assert pd.read_csv("out.csv")["prediction"].tolist() == model.predict(X).tolist()


def test_a_subset_of_an_array_finds_its_columns_by_position(iris):
    X, y = iris
    model = evosel.SubsetModel(X, y, np.array([False, True, False, True]))
    model.save("subset.json")
    np.savetxt("new.csv", X, delimiter=",")
    succeeds("predict", "subset.json", "new.csv", "--no-header", "-o", "out.csv")
    assert pd.read_csv("out.csv")["prediction"].tolist() == model.predict(X).tolist()


def test_a_subset_for_your_own_model_cuts_files_but_does_not_predict(new):
    found = selected("data.csv", "--estimator=GaussianNB", "--only=columns", "--save=subset.json")
    new.to_csv("new.csv", index=False)
    succeeds("apply", "subset.json", "new.csv", "-o", "out.parquet")
    assert list(pd.read_parquet("out.parquet")) == found["features"]
    outcome = run("predict", "subset.json", "new.csv", "-o", "out.csv")
    assert outcome.exit_code == 1
    assert "evosel apply" in outcome.stderr


@pytest.mark.parametrize("command", ["apply", "predict"])
def test_bad_input_is_one_line_and_leaves_the_old_output(new, command):
    selected("data.csv", *ALL_COLUMNS, "--save", "subset.json")
    new.drop(columns="noise").to_csv("lacking.csv", index=False)
    new.assign(signal="high").to_csv("changed.csv", index=False)
    Path("out.csv").write_text("old")
    for words, message in [
        ("subset.json lacking.csv -o out.csv", "lacking.csv: it lacks the column 'noise'"),
        ("subset.json changed.csv -o out.csv", "line 2, column 'signal': 'high' is not a number"),
        ("subset.json absent.csv -o out.csv", "absent.csv: No such file"),
        ("subset.json data.csv -o data.csv", "is an input"),
        ("data.csv subset.json -o out.csv", "not a saved subset"),
    ]:
        outcome = run(command, *words.split())
        assert (outcome.exit_code, outcome.stderr.count("\n")) == (1, 1)
        assert message in outcome.stderr
    assert Path("out.csv").read_text() == "old"
