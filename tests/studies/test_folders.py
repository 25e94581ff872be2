"""A study's folder: resuming, loading, the folders of 0.1.0, and writes that fail."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import write_study_0_1_0
from small_studies import SHORT, same_rows, study_of, two_classes

import evosel
from evosel.studies.storage import store

pytestmark = pytest.mark.usefixtures("without_plots")

OLD = Path(__file__).parent / "study_0_1_0"
VARY = {"mutation": ["biased", "bit_flip"]}
TESTED = ["effect", "low", "high", "p", "p_holm", "n"]


def test_a_loaded_study_has_every_table_and_runs_nothing(tmp_path, monkeypatch):
    vary = {"strategy": {"one": SHORT, "front": "nsga2"}, "population_size": [4, 8]}
    X, y = two_classes(0)
    datasets = {"a": (X.set_axis([("t", 1), 2, "x", 0.5], axis=1), y), "b": two_classes(1)}
    settings = {"scoring": ["f1"], "repeats": 2, "max_evaluations": 16, "random_state": 0}
    study = evosel.ablate(vary=vary, datasets=datasets, output=tmp_path / "one", **settings)
    study.save(tmp_path / "two")
    monkeypatch.setattr(evosel.studies.running.measuring, "_measurements", None)
    for folder in "one", "two":
        loaded = evosel.Study.load(tmp_path / folder)
        for table in "runs", "curves", "fronts":
            assert getattr(loaded, table).equals(getattr(study, table))
        assert loaded.report() == study.report()
        assert loaded.latex(control="no selection") == study.latex(control="no selection")
        assert (loaded.datasets["b"].splits[1].test == study.datasets["b"].splits[1].test).all()


def test_a_folder_that_is_no_study_s_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"has no study\.json"):
        evosel.Study.load(tmp_path)
    (tmp_path / "study.json").write_text('{"evosel_study_format": 1, "study": {}}')
    with pytest.raises(ValueError, match="is damaged"):
        evosel.Study.load(tmp_path)


def stored(name, **where):
    table = pd.read_csv(OLD / f"{name}.csv").replace("'-plain", "-plain")
    return table[(table[list(where)] == pd.Series(where, dtype=object)).all(axis=1)]


@pytest.mark.parametrize("metric", ["test_accuracy", "instance_fraction"])
def test_a_folder_of_0_1_0_gives_the_tests_that_it_stored(metric):
    study, where = evosel.Study.load(OLD), {"metric": metric, "test": "corrected t"}
    found = {
        "effects": study.effects(metric, True),
        "interactions": study.interactions(metric, True),
        "comparisons": pd.concat(
            [study.against_baselines(metric, True), study.comparisons(metric, True)]
        ),
    }
    for name, table in found.items():
        expected = stored(name, **where)
        assert table["against"].tolist() == expected["against"].tolist()
        assert table[TESTED].to_numpy(float) == pytest.approx(expected[TESTED].to_numpy(float))


def test_a_folder_of_0_1_0_opens_whole():
    study, summary = evosel.Study.load(OLD), stored("summary").set_index(["dataset", "variant"])
    found = study.summary(per_dataset=True)[summary.columns]
    assert found.to_numpy() == pytest.approx(summary.to_numpy(), nan_ok=True)
    assert study.ranks().ranks.to_dict() == dict(stored("ranks").to_numpy())
    assert study.feature_frequency("named").index.tolist() == ["a", "=b", "c", "4"]
    assert study.feature_frequency("-plain").index.tolist() == [0, 1, 2, 3]
    assert study.curves["run"].nunique() == 36 and study.design.factors["population_size"] == [4, 8]
    assert study.table(control="no selection").shape == (6, 5) and "0.1.0 ran" in study.report()


def test_a_stopped_study_of_0_1_0_opens_from_its_journal(tmp_path):
    shutil.copy(OLD / "study.json", tmp_path)
    lines = (OLD / "runs.jsonl").read_text().splitlines(keepends=True)
    (tmp_path / "runs.jsonl").write_text("".join(lines[:-2]))
    study, whole = evosel.Study.load(tmp_path), evosel.Study.load(OLD)
    assert len(study.failures) == 2 and study.design == whole.design
    effects = [one.effects(per_dataset=True).query("dataset == 'named'") for one in (study, whole)]
    assert effects[0]["p"].tolist() == pytest.approx(effects[1]["p"].tolist())


def test_running_again_in_a_folder_of_0_1_0_loses_nothing(tmp_path):
    folder = shutil.copytree(OLD, tmp_path / "old")
    study = write_study_0_1_0.run(folder)
    assert study.failures.empty and same_rows(study, evosel.Study.load(folder))
    for file in OLD.iterdir():
        assert (folder / "evosel-0.1.0" / file.name).read_bytes() == file.read_bytes()
    assert (folder / "runs.jsonl").read_bytes().startswith((OLD / "runs.jsonl").read_bytes())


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
    broken = SHORT.replace(fitness=lambda subsets: 1 / 0, improvement=lambda genomes, rng: genomes)
    study_of(wine, VARY, broken, baselines=False, output=tmp_path)
    assert "6 of 6 runs failed" in (tmp_path / "report.md").read_text()


def test_ctrl_c_stops_the_study_and_stores_no_half_run(wine, tmp_path, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(type(SHORT.replace(mutation="bit_flip").mutation), "__call__", interrupt)
    with pytest.raises(KeyboardInterrupt):
        study_of(wine, VARY, output=tmp_path)
    lines = (tmp_path / "runs.jsonl").read_text().splitlines()
    assert [json.loads(line)["variant"] for line in lines] == ["mutation=biased"]
    assert len(evosel.Study.load(tmp_path).failures) == 11


KILLED = """
import os, signal, sys, evosel
from evosel.studies.storage.store import Store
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
    first = json.loads((tmp_path / "runs.jsonl").read_text().splitlines()[0])
    foreign = ["{}", "[1]", "7", json.dumps({"format": 1, "key": first["key"]}), '{"format":1,"k']
    with (tmp_path / "runs.jsonl").open("a") as journal:
        journal.write("\n".join(foreign))
    job = {"datasets": ["iris"], "repeats": 3, "max_evaluations": 100}
    vary = {"crossover": ["uniform", "one_point"]}
    resumed = evosel.ablate("ishibuchi", vary, **job, output=tmp_path)
    assert resumed.reused == 5
    assert same_rows(resumed, evosel.ablate("ishibuchi", vary, **job, random_state=resumed.seed))
    assert evosel.ablate("ishibuchi", vary, **job, output=tmp_path).reused == 12


def test_a_folder_of_other_files_is_left_alone(wine, tmp_path):
    (tmp_path / "report.md").write_text("mine")
    with pytest.raises(ValueError, match="would be overwritten"):
        study_of(wine, output=tmp_path)
    (tmp_path / "study.json").write_text('{"evosel_study_format": 2}')
    with pytest.raises(ValueError, match="format 2"):
        study_of(wine, output=tmp_path)
    assert (tmp_path / "report.md").read_text() == "mine"


def test_a_second_job_on_one_folder_is_refused(wine, tmp_path):
    with (
        store.Store(tmp_path).opened(),
        pytest.raises(ValueError, match="another study is running"),
    ):
        study_of(wine, output=tmp_path)
    assert study_of(wine, output=tmp_path).failures.empty


def test_a_full_disk_does_not_cost_the_study(wine, tmp_path):
    resource = pytest.importorskip("resource")
    expected, before = study_of(wine, VARY), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (3000, before[1]))
    try:
        with pytest.warns(RuntimeWarning, match="runs.jsonl: File too large"):
            study = study_of(wine, VARY, output=tmp_path / "full")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert same_rows(study, expected)
    assert all(f"write {tmp_path / 'full'}{os.sep}" in error for error in study.write_errors)
    study.save(tmp_path / "full")
    assert not study.write_errors and same_rows(evosel.Study.load(tmp_path / "full"), expected)


def test_a_file_that_cannot_be_replaced_costs_only_itself(wine, tmp_path):
    study = study_of(wine, output=tmp_path)
    (tmp_path / "summary.csv").unlink()
    (tmp_path / "summary.csv").mkdir()
    (tmp_path / "report.md").unlink()
    with pytest.raises(OSError, match=r"could not write .*summary\.csv"):
        study.save(tmp_path)
    assert (tmp_path / "report.md").exists()
