"""SSMA's local search, against the kernel's exact counts."""

import numpy as np
import pytest
from evosel_plugins.algorithms import ssma

import evosel

SSMA = evosel.Strategy.preset("ssma")


@pytest.mark.parametrize("depth", [2, 8])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_no_drop_is_missed_when_the_lists_of_neighbours_run_out(metric, depth, monkeypatch):
    for name in "_SHORT_LIST", "_LONG_LIST":
        monkeypatch.setattr(ssma, name, depth)
    monkeypatch.setattr(ssma, "_PAIRS_AT_ONCE", 5000)
    rng = np.random.default_rng(depth)
    y = rng.integers(3, size=300)
    X = rng.normal(size=(300, 4)) + y[:, None]
    toolbox = SSMA.replace(scaling=None, metric=metric).toolbox(X, y, random_state=0)
    genomes = toolbox.initialize_batch(4)
    for before, after in zip(genomes, toolbox.improve_batch(genomes), strict=True):
        masks = np.vstack([before, after, after & ~np.eye(300, dtype=bool)[after]])
        hits = evosel.count_correct(X, y, np.ones((len(masks), 4), bool), masks, metric=metric)
        assert hits[1] >= hits[0] and hits[1] > hits[2:].max()


@pytest.mark.parametrize(("offspring", "generations"), [(2, 10), (4, 5), (20, 1)])
def test_patience_counts_pairs_of_children(offspring, generations):
    # The winner soon cannot become more accurate, so the wait for that starts over and over.
    X, y, waits = np.arange(40.0)[:, None], np.r_[np.zeros(39), 1], []

    def note(run):
        if "pruning" in run.state:
            waits.append(run.state["pruning"]["hits"][1])

    strategy = SSMA.replace(offspring=offspring, generations=45, max_evaluations=None)
    evosel.select(X, y, strategy, random_state=0, callbacks=note)
    assert np.diff(np.unique(waits))[-2:].tolist() == [generations] * 2
