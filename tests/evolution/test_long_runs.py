"""Stopping, watching, interrupting, resuming and starting from given subsets."""

import io
import subprocess
import sys
import time

import numpy as np
import pytest
from evosel_plugins import BitFlip, RandomBits
from runs import outcome, short
from sklearn.naive_bayes import GaussianNB

import evosel
from evosel.fingerprint import fingerprint


def test_each_way_to_stop(iris):
    def search(**changes):
        return evosel.select(*iris, short(**{"generations": None, **changes}), random_state=0)

    assert (search(generations=0).evaluations, search(max_evaluations=5).evaluations) == (12, 5)
    budgeted = search(max_evaluations=100)
    assert (budgeted.stopped, budgeted.evaluations) == ("max_evaluations", 96)
    timed = search(max_seconds=0.05)
    assert timed.stopped == "max_seconds" and timed.seconds >= 0.05
    level = search(patience=7)
    assert level.stopped == "patience"
    assert len(set(level.logbook.select("best")[-8:])) == 1


def test_callbacks_see_each_generation_and_may_stop_the_run(iris):
    seen = []
    callbacks = [lambda run: run.generation == 3, lambda run: seen.append(run.logbook[-1]["gen"])]
    assert evosel.select(*iris, short(), callbacks=callbacks).stopped == "callback"
    assert seen == [0, 1, 2, 3]


def test_progress_shows_only_when_asked_and_on_a_terminal(iris, capsys, monkeypatch):
    evosel.select(*iris, short(), progress=True)
    assert capsys.readouterr() == ("", "")
    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda self: True})()
    monkeypatch.setattr(sys, "stderr", terminal)
    evosel.select(*iris, short())
    assert not terminal.getvalue()
    evosel.select(*iris, short(), progress=True, callbacks=lambda run: time.sleep(0.03))
    assert "features" in terminal.getvalue()


@pytest.mark.parametrize("after", [1, 30])
def test_ctrl_c_keeps_the_best_so_far_even_in_the_first_generation(iris, after):
    scored = []

    def fitness(subsets):
        if len(scored) >= after:
            raise KeyboardInterrupt
        scored.extend(subsets.sizes[1])
        return subsets.sizes[1]

    result = evosel.select(*iris, short(fitness=fitness), random_state=0)
    assert result.interrupted
    assert result.fitness == result.instances.sum() == max(scored)


STRATEGIES = {
    name: short(name) for name in ("ishibuchi", "prakash", "chc", "ssma", "nsga2", "auto")
}


@pytest.mark.parametrize("name", [*STRATEGIES, "wrapper"])
def test_resuming_equals_one_run(wine, tmp_path, name):
    strategy = STRATEGIES.get(name) or short(
        fitness={"name": "wrapper", "estimator": GaussianNB(), "cv": 3}
    )
    path, total = tmp_path / "run", 40 if name in ("chc", "ssma") else 6
    begun = evosel.select(
        *wine, strategy.replace(generations=total // 2), checkpoint=path, random_state=5
    )
    seen = []
    strategy = strategy.replace(generations=total)
    resumed = evosel.select(
        *wine, strategy, checkpoint=path, callbacks=lambda run: seen.append(run.generation)
    )
    assert outcome(resumed) == outcome(evosel.select(*wine, strategy, random_state=5))
    assert seen == list(range(len(begun.logbook), len(resumed.logbook)))
    assert np.load(path, allow_pickle=False)["population_genomes"].dtype == np.uint8


def test_a_checkpoint_from_another_job_is_refused_and_kept(wine, tmp_path):
    X, y = wine
    path = tmp_path / "run.npz"
    job = {"X": X, "y": y, "strategy": short(), "random_state": 0, "checkpoint": path}
    evosel.select(**job)
    saved = path.read_bytes()
    for change, named in [
        ({"X": X + np.eye(*X.shape)}, "data"),
        ({"y": y[::-1]}, "labels"),
        ({"random_state": 1}, "seed"),
        ({"max_features": 4}, "limits"),
        ({"strategy": short(mutation__drop_rate=0.2)}, "mutation"),
    ]:
        with pytest.raises(ValueError, match=f"differs in {named}\\."):
            evosel.select(**job | change)
    assert path.read_bytes() == saved
    for content in b"my,table\n1,2\n", saved[:200]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not an evosel checkpoint"):
            evosel.select(**job)
        assert path.read_bytes() == content


def test_a_checkpoint_survives_a_kill_in_mid_write(wine, tmp_path):
    script = """
import os, sys, numpy as np, evosel
from sklearn.datasets import load_wine
strategy = evosel.Strategy.preset("ishibuchi").replace(population_size=12, generations=6)
def die(file, **arrays):
    file.write(b"PK half"); file.flush(); os._exit(9)
def sabotage(run):
    np.savez = die
X, y = load_wine(return_X_y=True)
evosel.select(X, y, strategy, random_state=0, checkpoint=sys.argv[1], callbacks=sabotage)
"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "run"]).returncode == 9
    resumed = evosel.select(*wine, short(), checkpoint=tmp_path / "run")
    assert outcome(resumed) == outcome(evosel.select(*wine, short(), random_state=0))


def test_fingerprints_tell_apart_local_code_that_differs():
    def wrap(operator):
        return lambda genomes, rng: operator(genomes, rng)

    variants = [wrap(BitFlip(0.1)), wrap(BitFlip(0.2)), lambda g, rng: g, lambda g, rng: ~g]
    assert len(set(map(fingerprint, variants))) == 4
    assert fingerprint(wrap(BitFlip(0.1))) == fingerprint(variants[0])


@pytest.mark.parametrize("name", ["ishibuchi", "auto"])
def test_starting_subsets_are_in_the_first_generation(name):
    X, y = evosel.load_dataset("wine")
    earlier = evosel.select(X, y, short(name), random_state=0)
    rows, first = [0, 70, 170], []
    start = [earlier, {"features": ["hue", "alcohol"], "instances": rows}, ([3], None)]
    evosel.select(
        X,
        y,
        short(name, generations=0),
        start=start,
        callbacks=lambda run: first.append(run.problem.decode(run.population.genomes)),
    )
    held = [
        (np.flatnonzero(f).tolist(), np.flatnonzero(p).tolist())
        for f, p in zip(first[0].features, first[0].instances, strict=True)
    ]
    wanted = [
        (np.flatnonzero(earlier.features).tolist(), np.flatnonzero(earlier.instances).tolist()),
        ([0, 10], rows),
        ([3], list(range(178))),
    ]
    assert len(held) == 12 and all(subset in held for subset in wanted)
    with pytest.raises(ValueError, match="cannot hold the instances"):
        evosel.select(X, y, "prakash", start=([1], rows))


def test_the_first_generation_has_the_density_asked_for(wine):
    strategy, densities = (
        short(initialization=RandomBits(0.05), population_size=200, generations=0),
        [],
    )
    evosel.select(
        *wine,
        strategy,
        random_state=0,
        callbacks=lambda run: densities.append(run.population.genomes.mean()),
    )
    assert densities == [pytest.approx(0.05, abs=0.005)]
