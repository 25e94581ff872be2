"""The experiments' quick modes, and the pieces that their figures rest on."""

import importlib
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import evosel
from evosel import plots


@pytest.fixture
def experiment(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1])
    return importlib.import_module


@pytest.fixture
def run_quickly(experiment, monkeypatch, capsys, tmp_path):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, "--quick", "--output", str(tmp_path), *arguments])
        experiment(name).main()
        return capsys.readouterr().out

    # Drawing takes most of a quick run, and other tests save figures.
    monkeypatch.setattr(plots, "save", lambda figure, path: path.touch())
    return run


def test_the_network_steps_down_the_numerical_gradient(experiment):
    network, rng = experiment("experiments.papers.network"), np.random.default_rng(0)
    X, target = rng.random((1, 4)), np.array([[0.0, 1.0, 0.0]])
    weights = rng.normal(size=(2, 5)), rng.normal(size=(3, 3))

    def error():
        return np.sum((target - network.outputs(X, weights)) ** 2) / 2

    gradients = [np.zeros_like(layer) for layer in weights]
    for layer, gradient in zip(weights, gradients, strict=True):
        for at in np.ndindex(layer.shape):
            for sign in 1, -1:
                layer[at] += sign * 1e-6
                gradient[at] += sign * error() / 2e-6
                layer[at] -= sign * 1e-6
    last = [rng.normal(size=layer.shape) for layer in weights]
    moved = [array.copy() for array in (*weights, *last)]
    network.train(np.append(X, [[1.0]], axis=1), target, *moved, 0.1, 0.9, 1)
    for after, before, gradient, step in zip(moved, weights, gradients, last, strict=False):
        np.testing.assert_allclose(after - before, 0.9 * step - 0.1 * gradient, atol=1e-9)


def test_the_network_learns_exclusive_or(experiment):
    X, y = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), list("abba")
    assert (
        experiment("experiments.papers.network")
        .Network(random_state=0)
        .fit(X, y)
        .predict(X)
        .tolist()
        == y
    )


@pytest.mark.parametrize("deviation", [0.4, 0.6])
def test_the_gaussian_sets_have_their_bayes_accuracy(experiment, deviation):
    gaussians, rng = experiment("experiments.papers.data").gaussians, np.random.default_rng(0)
    X, y = gaussians(40_000, deviation, False, rng)
    bayes = norm.cdf(0.5**0.5 / deviation)
    assert np.mean((X[:, 0] > X[:, 1]) == y) == pytest.approx(bayes, abs=0.005)
    inside = gaussians(500, deviation, True, rng)[0]
    assert 0 <= inside.min() < inside.max() <= 1


def test_iris_and_wine_come_near_table_1():
    study = evosel.ablate(
        "ishibuchi", datasets=["iris", "wine"], repeats=6, baselines=False, random_state=0
    )
    kept = study.summary(per_dataset=True)[["features", "instances"]].to_numpy()
    # Six trials are noisier than the paper's thirty.
    np.testing.assert_allclose(kept, [[2.5, 6.2], [5.6, 6.4]], rtol=0.25)


def test_ishibuchi_quickly(run_quickly, tmp_path):
    printed = run_quickly("experiments.papers.ishibuchi")
    assert "Skipped appendicitis" in printed and "Skipped cancer" in printed
    for table in "table1", "table2", "table3", "equation7", "roulette":
        assert {"I, second reading", "wine"} < set(pd.read_csv(tmp_path / f"{table}.csv")["set"])
    assert len(list(tmp_path.glob("figure*.png"))) == 3


def test_prakash_quickly_with_one_file(run_quickly, tmp_path):
    rng, labels = np.random.default_rng(0), np.arange(40) % 2
    sonar = pd.DataFrame(rng.normal(labels[:, None], 2, (40, 6)), columns=list("abcdef"))
    sonar["split"], sonar["class"] = np.repeat(["train", "test"], 20), labels
    sonar.to_csv(tmp_path / "sonar.csv", index=False)
    printed = run_quickly("experiments.papers.prakash", "--data", str(tmp_path))
    assert all(f"Skipped {name}" in printed for name in ("five-class and fossil", "8OX", "vowel"))
    table = pd.read_csv(tmp_path / "table2.csv", index_col="set")
    assert table["accuracy: ours"]["iris"] == "96.0 -> 96.0"
    assert pd.read_csv(tmp_path / "table1.csv")["ratio: ours"].tolist() == [12.5, 20.6, 3.3]
    assert pd.read_csv(tmp_path / "unseen.csv")["set"].tolist() == ["iris", "waveform", "sonar"]


def test_the_ablation_quickly(run_quickly, tmp_path):
    assert "Skipped sonar.csv" in run_quickly("experiments.ablations.operators")
    factors = pd.read_csv(tmp_path / "papers.csv")["factor"].tolist()
    assert factors == ["selection", "crossover", "mutation", "fitness"]
    assert "improvement" in pd.read_csv(tmp_path / "auto.csv")["factor"].tolist()


def test_the_suite_quickly(run_quickly, tmp_path):
    run_quickly("experiments.benchmarks.suite", "auto", "edited", "ishibuchi")
    methods = pd.read_csv(tmp_path / "methods.csv", index_col="method")
    assert set(methods.index) == {"auto", "edited", "ishibuchi", "majority class", "random subset"}
    assert methods["median cells %"]["auto"] < methods["median cells %"]["edited"]


def test_the_speed_of_auto_quickly(run_quickly, tmp_path):
    run_quickly("experiments.benchmarks.auto", "workers", "stopping")
    assert pd.read_csv(tmp_path / "workers.csv")["same subset"].tolist() == [True]
    assert len(pd.read_csv(tmp_path / "stopping.csv")) == 1


def test_the_study_benchmark_quickly(run_quickly, tmp_path):
    run_quickly("experiments.benchmarks.studies", "speedup", "alarms")
    assert pd.read_csv(tmp_path / "speedup.csv")["same rows"].tolist() == ["-", "True", "True"]
    assert pd.read_csv(tmp_path / "alarms.csv")["test"].tolist() == ["corrected t", "Wilcoxon"]


def test_the_column_ablation_quickly(run_quickly, tmp_path):
    run_quickly("experiments.ablations.columns", "linear")
    runs = pd.read_csv(tmp_path / "linear-runs.csv")
    assert runs["variant"].nunique() == 2 and runs["features"].max() <= 5


def test_the_modern_network_quickly(run_quickly, tmp_path):
    run_quickly("experiments.papers.modern")
    rows = pd.read_csv(tmp_path / "network.csv", index_col="trained on")["rows"]
    assert rows["auto, for the network"] <= rows["random"] < rows["all rows"]
