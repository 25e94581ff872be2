"""Checkpoints and strategy files written by release 0.1.0 open whole."""

import json
import shutil

import numpy as np
import pytest
from write_0_1_0 import FOLDER, jobs, table

import evosel
from evosel import Strategy

PRESETS = ("auto", "ishibuchi", "prakash", "exhaustive", "chc", "ssma", "nsga2", "random")


@pytest.mark.parametrize("name", PRESETS)
def test_a_saved_preset_is_todays(name):
    assert Strategy.load(FOLDER / f"{name}.toml") == Strategy.preset(name)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        (
            "auto",
            {
                "fitness__size_price": 3,
                "mutation__rate": 0.2,
                "generations": 4,
                "crossover": "one_point",
            },
        ),
        ("chc", {"algorithm__restart_rate": 0.2, "algorithm__threshold": 0.1}),
        ("exhaustive", {"algorithm__max_subsets": 100}),
    ],
)
def test_a_saved_strategy_keeps_its_changes(name, changes):
    assert Strategy.load(FOLDER / f"{name}_tuned.toml") == Strategy.preset(name).replace(**changes)


@pytest.mark.parametrize(
    ("written", "changes"),
    [
        ({"preset": "chc", "mutation": {"rate": 0.2}}, {"algorithm__restart_rate": 0.2}),
        ({"preset": "chc", "mating__threshold": 0.1}, {"algorithm__threshold": 0.1}),
        ({"preset": "chc", "mutation": "bit_flip"}, {"mutation": "bit_flip"}),
        (
            {"preset": "chc", "selection": "tournament"},
            {"algorithm": "genetic", "selection": "tournament"},
        ),
        ({"preset": "exhaustive", "adaptation": {"max_subsets": 9}}, {"algorithm__max_subsets": 9}),
        ({"preset": "auto", "fitness": {"size_price": 3}}, {"fitness__size_price": 3}),
    ],
)
def test_a_file_written_by_hand_keeps_its_meaning(written, changes):
    expected = Strategy.preset(written["preset"]).replace(**changes)
    assert Strategy.from_dict({"format": 1, **written}) == expected


@pytest.mark.parametrize("name", ["auto", "auto_model", "exhaustive"])
def test_the_strategy_of_a_result_still_runs(name):
    options = jobs()[name][2] | {"random_state": 0}
    result = evosel.select(*table(), Strategy.load(FOLDER / f"{name}_as_run.toml"), **options)
    assert result.scored and result.features.any()


@pytest.mark.parametrize("name", jobs())
def test_a_checkpoint_keeps_its_log_and_population_and_goes_on(name, tmp_path):
    strategy, larger_budget, options = jobs()[name]
    path = shutil.copy(FOLDER / f"{name}.npz", tmp_path)
    with np.load(path) as stored:
        meta = json.loads(stored["meta"].tobytes())
        best_bits = stored["best_genomes"]

    as_it_was = evosel.select(*table(), strategy.replace(generations=0), checkpoint=path, **options)
    assert as_it_was.evaluations == int(meta["evaluations"])
    if name in ("ishibuchi", "prakash", "chc", "ssma"):  # their scoring has not changed
        assert as_it_was.fitness == meta["log"][-1]["best"]
    if name == "ishibuchi":
        genome = np.concatenate((as_it_was.features, as_it_was.instances))
        assert np.array_equal(np.packbits(genome), best_bits[0])

    result = evosel.select(*table(), strategy.replace(**larger_budget), checkpoint=path, **options)
    for old, new in zip(meta["log"], result.logbook, strict=False):
        assert old.items() <= new.items()
    assert len(result.logbook) > len(meta["log"]) and result.evaluations > meta["evaluations"]
    assert result.seed == 0 and result.scored
    with np.load(path) as rewritten:
        assert json.loads(rewritten["meta"].tobytes())["format"] == 2


@pytest.mark.parametrize(("name", "other"), [("ishibuchi", "nsga2"), ("ishibuchi", "auto")])
def test_a_checkpoint_of_another_strategy_is_still_refused(name, other, tmp_path):
    path = shutil.copy(FOLDER / f"{name}.npz", tmp_path)
    with pytest.raises(ValueError, match="another job"):
        evosel.select(*table(), jobs()[other][0], checkpoint=path)
