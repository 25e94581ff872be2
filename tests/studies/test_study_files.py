"""A study that is written in a TOML file."""

import json

import pandas as pd
import pytest
from small_studies import AWKWARD, two_classes

from evosel.studies import ablate_file

STUDY_FILE = """
strategy = {preset = "ishibuchi", population_size = 10, generations = 3}
repeats = 2
seed = 0
estimator = {model = "GaussianNB"}

[datasets."=$a|b$"]
path = "data/mine.csv"
target = "Label"
groups = "patient"

[vary]
mutation = [{name = "bit_flip", rate = 0.1}, "none"]
"""


@pytest.fixture
def study_file(tmp_path):
    X, y = two_classes(0)
    frame = X.assign(label=pd.Series(y, dtype="Int64").mask(X.index == 0), patient=X.index // 2)
    (tmp_path / "data").mkdir()
    frame.to_csv(tmp_path / "data/mine.csv", index=False, sep=";")
    (tmp_path / "study.toml").write_text(STUDY_FILE)
    return tmp_path / "study.toml"


def test_a_study_file_writes_its_report_with_text_kept_as_text(study_file):
    study = ablate_file(study_file, progress=True)
    folder = study_file.parent / "study-results"
    runs, report = pd.read_csv(folder / "runs.csv"), (folder / "report.md").read_text()
    assert study.output == folder and study.failures.empty
    assert runs["test_accuracy"].tolist() == pytest.approx(study.runs["test_accuracy"].tolist())
    whole = runs[runs["variant"] == "no selection"].iloc[0]
    assert json.loads(whole["kept_features"]) == AWKWARD
    rows = set(json.loads(whole["kept_instances"]))  # data rows, of which row 0 has no label
    assert 0 not in rows and all(row ^ 1 in rows for row in rows - {1})
    assert set(runs["dataset"]) == {"'=$a|b$"} and r"=\$a\|b\$" in report
    assert "'=1+1" in pd.read_csv(folder / "features.csv")["feature"].tolist()
    pictures = sorted(folder.glob("plots/*.png"))
    assert len(pictures) == 5 and all(f"(plots/{path.name})" in report for path in pictures)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("repeats", "repeat", "'repeat'.*Did you mean 'repeats'"),
        ("generations", "generation", "'generation'"),
        ("target", "tagret", "'tagret'"),
        ("mutation =", "mutations =", "'mutations'"),
        ("rate =", "rat =", "'rat'"),
        ("[vary]", "[very]", "'very'"),
        ("GaussianNB", "GausianNB", "'GausianNB'"),
        ('"patient"', '"patent"', "'patent'"),
        ('path = "data/mine.csv"\ntarget = "Label"', 'name = "wien"', "'wien'.*'wine'"),
        ("[vary]", "[vary]\nrepeats = 3", "unknown factor 'repeats'"),
    ],
)
def test_a_typo_is_named_before_anything_runs(study_file, right, wrong, message):
    study_file.write_text(STUDY_FILE.replace(right, wrong))
    with pytest.raises(ValueError, match=message):
        ablate_file(study_file)
    assert not (study_file.parent / "study-results").exists()


@pytest.mark.parametrize("levels", ["['{}']", "{{labelled = '{}'}}"])
def test_a_factor_cannot_make_a_model_use_the_disk(tmp_path, levels):
    (tmp_path / "study.toml").write_text(f"""
        datasets = ["iris"]
        repeats = 1
        [strategy]
        preset = "prakash"
        max_evaluations = 2
        fitness.name = "wrapper"
        fitness.estimator.model = "Pipeline"
        fitness.estimator.steps = [["a", {{model = "Normalizer"}}], ["b", {{model = "SVC"}}]]
        [vary]
        fitness__estimator__memory = {levels.format(tmp_path / "pickles")}
    """)
    with pytest.raises(ValueError, match="would make a model use the disk"):
        ablate_file(tmp_path / "study.toml")
    assert not (tmp_path / "pickles").exists()


def test_a_file_cannot_choose_the_cluster_that_runs_it(study_file):
    study_file.write_text('scheduler = "inproc://nowhere"' + STUDY_FILE)
    with pytest.raises(ValueError, match="may not name a scheduler"):
        ablate_file(study_file)
