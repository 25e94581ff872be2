"""A stored run is reused only for the very same job. When in doubt, it is run again."""

import importlib
import sys

import numpy as np
import pytest
from small_studies import SHORT, same_rows, study_of

pytestmark = pytest.mark.usefixtures("without_plots")

MODULE = """
RATE = 0.1

class Helper:
    def __init__(self):
        self.rate = RATE
        self.in_rare_cases = 1

def mutate(genomes, rng):
    return genomes ^ (rng.random(genomes.shape) < Helper().rate)
"""


def study_with(mutation, wine, folder, **settings):
    vary = {"mutation": ["biased", mutation]}
    return study_of(wine, vary, baselines=False, output=folder, **settings)


@pytest.fixture
def module(tmp_path, monkeypatch):
    (tmp_path / "my_parts.py").write_text(MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("my_parts")
    del sys.modules["my_parts"]


def test_only_runs_of_the_very_same_job_are_reused(wine, tmp_path):
    X, y = wine
    study_of(wine, {"mutation": ["biased"]}, repeats=2, output=tmp_path)
    wider = {"mutation": ["bit_flip", "biased"]}
    grown = study_of(wine, wider, output=tmp_path)
    assert grown.reused == 6 and same_rows(grown, study_of(wine, wider))
    nudged, once = X.copy(), {"repeats": 1, "output": tmp_path}
    nudged[100, 5] += 1e-9
    for table in (nudged, y), (X, np.roll(y, 1)), (X, y, np.arange(178) // 2):
        assert study_of(table, **once).reused == 0
    unscaled = SHORT.replace(scaling=None)
    for change in (
        {"random_state": 1},
        {"cv": 0.25},
        {"strategy": unscaled},
        {"scoring": "f1_macro"},
    ):
        assert study_of(wine, **once, **change).reused == 0
    for change in {"max_evaluations": 60}, {"max_features": 3}:
        assert study_of(wine, **once, **change).reused == 1  # the run with no selection


def test_own_code_is_reused_until_any_of_its_files_changes(wine, tmp_path, module):
    study_with(module.mutate, wine, tmp_path / "out")
    assert study_with(module.mutate, wine, tmp_path / "out", repeats=4).reused == 6
    (tmp_path / "my_parts.py").write_text(MODULE.replace("cases = 1", "cases = 22"))
    assert study_with(importlib.reload(module).mutate, wine, tmp_path / "out").reused == 3


def test_a_value_that_changes_at_run_time_is_noticed(wine, tmp_path, module):
    before = study_with(module.mutate, wine, tmp_path / "out")
    module.RATE = 0.4
    after = study_with(module.mutate, wine, tmp_path / "out")
    assert after.reused == 3 and not same_rows(before, after)
    assert same_rows(after, study_with(module.mutate, wine, None))


def test_a_notebook_s_code_is_always_run_again(wine, tmp_path):
    cell = {"__name__": "__main__"}
    exec(MODULE, cell)
    study_with(cell["mutate"], wine, tmp_path)
    assert study_with(cell["mutate"], wine, tmp_path).reused == 3
