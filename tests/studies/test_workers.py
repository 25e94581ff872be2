"""Studies on several workers and on Dask, and workers that die or are left behind."""

import os
import signal
import subprocess
import sys
import time

import joblib
import psutil
import pytest
from distributed import Client, LocalCluster
from small_studies import SHORT, same_rows, study_of
from threadpoolctl import threadpool_info

import evosel
from evosel.evolution import workers
from evosel.studies import estimation
from evosel.studies.running.workers import in_parallel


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


def test_workers_give_the_same_rows_and_start_no_threads(wine, monkeypatch):
    def counting_threads(genomes, rng):
        assert {pool["num_threads"] for pool in threadpool_info()} == {1}
        assert joblib.effective_n_jobs(-1) == 1
        return genomes

    vary = {"mutation": ["biased", counting_threads]}
    serial = study_of(wine, vary, repeats=2)
    assert serial.failures.empty and same_rows(serial, study_of(wine, vary, repeats=2, n_jobs=2))
    monkeypatch.setattr(estimation, "_WORTH_PROCESSES_SECONDS", 0)
    alone, spread = (evosel.estimate(*wine, SHORT, random_state=0, n_jobs=n) for n in (1, 2))
    assert alone == spread


def test_a_run_that_kills_its_worker_fails_alone(wine):
    study = study_of(wine, {"mutation": ["biased", fatal()]}, repeats=1, n_jobs=2)
    assert study.failures["variant"].tolist() == ["mutation=mutate"]
    assert study.runs["test_accuracy"].count() == 3


WAITING = """
import time, joblib
from evosel.studies.running.workers import in_parallel
try:
    tasks = [joblib.delayed(time.sleep)(seconds) for seconds in (0, 100, 100)]
    print("starting", flush=True)
    for _ in in_parallel(tasks, 2, return_as="generator"):
        print("running", flush=True)
except KeyboardInterrupt:
    pass
"""


def waiting_job(until):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    job = subprocess.Popen([sys.executable, "-c", WAITING], start_new_session=True, **pipes)
    assert until in iter(job.stdout.readline, "")
    return job


def test_workers_end_with_a_study_that_is_killed():
    with waiting_job("running\n") as job:
        children = psutil.Process(job.pid).children(recursive=True)
        job.kill()
        job.communicate(timeout=60)  # the pipes close when the last of the children has ended
    assert len(children) >= 2


def test_ctrl_c_while_workers_start_prints_no_traceback():
    with waiting_job("starting\n") as job:
        time.sleep(0.3)
        os.killpg(job.pid, signal.SIGINT)
        assert job.communicate(timeout=60)[1] == ""


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_stopping_with_tasks_in_the_queue_prints_no_traceback():
    for _ in range(2):  # it is a race, which is lost about two times in three
        tasks = [joblib.delayed(time.sleep)(0)] * 2000
        results = in_parallel(tasks, 2, return_as="generator", batch_size=1, pre_dispatch="all")
        next(results)
        results.close()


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
