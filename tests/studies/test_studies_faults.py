"""Studies on several workers and on Dask, and studies that fail, die and resume."""

import json
import os
import signal
import subprocess
import sys

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from threadpoolctl import threadpool_info

import evosel
from evosel.evolution import workers
from evosel.studies import held_out, output

SHORT = evosel.Strategy.preset("ishibuchi").replace(population_size=10, generations=4)
VARY = {"mutation": ["biased", lambda genomes, rng: genomes ^ (rng.random(genomes.shape) < 0.1)]}


def study_of(table, vary=VARY, strategy=SHORT, **settings):
    settings = {"repeats": 3, "random_state": 0} | settings
    return evosel.ablate(strategy, vary, datasets={"t": table}, **settings)


def same_rows(one, other):
    return one.runs.drop(columns="seconds").equals(other.runs.drop(columns="seconds"))


def fatal(marker=None):
    """A mutation that changes nothing, but kills its process: once if there is a marker file."""
    parent = os.getpid()

    def mutate(genomes, rng):
        if os.getpid() != parent and not (marker and os.path.exists(marker)):
            if marker:
                open(marker, "w").close()
            os.kill(os.getpid(), signal.SIGKILL)
        return genomes

    return mutate


@pytest.fixture(autouse=True)
def without_reports(monkeypatch):
    monkeypatch.setattr(output, "write_study", lambda study, folder: folder)


def test_workers_give_the_same_rows_and_start_no_threads(wine, monkeypatch):
    def counting_threads(genomes, rng):
        assert {pool["num_threads"] for pool in threadpool_info()} == {1}
        assert joblib.effective_n_jobs(-1) == 1
        return genomes

    vary = {"mutation": [*VARY["mutation"], counting_threads]}
    serial = study_of(wine, vary, repeats=2)
    assert serial.failures.empty and same_rows(serial, study_of(wine, vary, repeats=2, n_jobs=2))
    monkeypatch.setattr(held_out, "_WORTH_PROCESSES_SECONDS", 0)
    alone, spread = (evosel.estimate(*wine, SHORT, random_state=0, n_jobs=n) for n in (1, 2))
    assert alone == spread


def test_a_run_that_kills_its_worker_fails_alone(wine):
    study = study_of(wine, {"mutation": ["biased", fatal()]}, repeats=1, n_jobs=2)
    assert study.failures["variant"].tolist() == ["mutation=mutate"]
    assert study.runs["test_accuracy"].count() == 3


def test_a_failed_run_is_recorded_and_tried_again(wine, tmp_path):
    def needing_a_file(genomes, rng):
        (tmp_path / "needed").read_bytes()
        return genomes

    vary = {"mutation": ["biased", needing_a_file], "crossover": ["uniform", "one_point"]}
    study = study_of(wine, vary, output=tmp_path)
    assert len(study.failures) == 6 and study.failures["error"].str.startswith("FileNotFound").all()
    assert "needing_a_file" in study.failures["traceback"].iloc[0]
    assert study.summary()["failed"].tolist() == [0, 0, 3, 3, 0, 0]
    assert "6 of 18 runs failed" in str(study) and "FileNotFoundError" in study.report()
    assert study.effects()["n"].tolist() == [0, 3]
    (tmp_path / "needed").touch()
    again = study_of(wine, vary, output=tmp_path)
    assert again.failures.empty and again.reused == 12


def test_a_study_in_which_every_run_fails_still_reports(wine, tmp_path, monkeypatch):
    monkeypatch.undo()
    broken = SHORT.replace(fitness=lambda subsets: 1 / 0)
    study_of(wine, strategy=broken, baselines=False, output=tmp_path)
    assert "6 of 6 runs failed" in (tmp_path / "report.md").read_text()


def test_ctrl_c_stops_the_study_and_stores_no_half_run(wine, tmp_path):
    def interrupted(genomes, rng):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        study_of(wine, {"mutation": ["biased", interrupted]}, output=tmp_path)
    lines = (tmp_path / "runs.jsonl").read_text().splitlines()
    assert [json.loads(line)["variant"] for line in lines] == ["mutation=biased"]


KILLED = """
import os, signal, sys, evosel
from evosel.studies.store import Store
add, finished = Store.add, []
def add_then_die(store, record):
    add(store, record)
    finished.append(record)
    if len(finished) == 5:
        os.kill(os.getpid(), signal.SIGKILL)
Store.add = add_then_die
evosel.ablate("ishibuchi", {"crossover": ["uniform", "one_point"]}, datasets=["iris"],
              repeats=3, max_evaluations=100, output=sys.argv[1])
"""


def test_after_kill_9_only_the_missing_runs_are_done(tmp_path):
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path]).returncode == -signal.SIGKILL
    with (tmp_path / "runs.jsonl").open("a") as journal:
        journal.write('{"format":1,"key":"cut sho')
    job = {"datasets": ["iris"], "repeats": 3, "max_evaluations": 100}
    vary = {"crossover": ["uniform", "one_point"]}
    resumed = evosel.ablate("ishibuchi", vary, **job, output=tmp_path)
    assert resumed.reused == 5
    assert same_rows(resumed, evosel.ablate("ishibuchi", vary, **job, random_state=resumed.seed))
    assert evosel.ablate("ishibuchi", vary, **job, output=tmp_path).reused == 12


def test_only_runs_of_the_very_same_job_are_reused(wine, tmp_path):
    X, y = wine
    study_of(wine, output=tmp_path)
    wider = {"mutation": ["bit_flip", *VARY["mutation"]]}
    grown = study_of(wine, wider, repeats=4, output=tmp_path)
    assert grown.reused == 12 and same_rows(grown, study_of(wine, wider, repeats=4))
    nudged = X.copy()
    nudged[100, 5] += 1e-9
    for table in (nudged, y), (X, np.roll(y, 1)), (X, y, np.arange(178) // 2):
        assert study_of(table, output=tmp_path).reused == 0
    for change in {"random_state": 1}, {"cv": 0.25}, {"strategy": SHORT.replace(scaling=None)}:
        assert study_of(wine, output=tmp_path, **change).reused == 0
    for change in {"max_evaluations": 60}, {"max_features": 3}:
        assert study_of(wine, output=tmp_path, **change).reused == 3  # no selection's
    edited = {"mutation": [lambda genomes, rng: genomes ^ (rng.random(genomes.shape) < 0.2)]}
    assert study_of(wine, edited, baselines=False, output=tmp_path).reused == 0


def test_a_folder_of_other_files_is_left_alone(wine, tmp_path):
    (tmp_path / "report.md").write_text("mine")
    with pytest.raises(ValueError, match="would be overwritten"):
        study_of(wine, output=tmp_path)
    (tmp_path / "study.json").write_text('{"evosel_study_format": 2}')
    with pytest.raises(ValueError, match="format 2"):
        study_of(wine, output=tmp_path)
    assert (tmp_path / "report.md").read_text() == "mine"


@pytest.fixture(scope="module")
def cluster():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, scheduler_kwargs={"allowed_failures": 1}, **settings) as cluster:
        yield cluster


def test_one_search_spreads_its_fitness_over_dask(wine, cluster, monkeypatch, tmp_path):
    def fitness(subsets):
        (tmp_path / str(os.getpid())).touch()
        return subsets.sizes[0] - subsets.sizes[1]

    monkeypatch.setattr(workers, "_WORTH_PROCESSES_SECONDS", 0)
    strategy = SHORT.replace(fitness=fitness)
    with Client(cluster), joblib.parallel_config(backend="dask"):
        spread = evosel.select(*wine, strategy, random_state=0, n_jobs=-1)
    assert len(os.listdir(tmp_path)) > 1
    assert spread.logbook == evosel.select(*wine, strategy, random_state=0).logbook


def test_a_dask_study_outlives_a_killed_worker(wine, cluster, tmp_path):
    vary = {"mutation": ["biased", fatal(str(tmp_path / "killed"))]}
    with Client(cluster), joblib.parallel_config(backend="dask"):
        spread = study_of(wine, vary)
    assert (tmp_path / "killed").exists() and same_rows(spread, study_of(wine, vary))


def test_a_run_that_dask_gives_up_on_fails_alone(wine, cluster):
    cluster.scheduler.allowed_failures = 0
    vary = {"mutation": ["biased", fatal()]}
    study = study_of(wine, vary, repeats=1, baselines=False, scheduler=cluster.scheduler_address)
    assert study.failures["variant"].tolist() == ["mutation=mutate"]
