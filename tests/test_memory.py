"""A job that cannot fit in memory is refused before it starts."""

import weakref
from functools import partial

import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

import evosel
from evosel import memory


@pytest.mark.parametrize(
    "job",
    [
        evosel.select,
        partial(evosel.select, strategy="ishibuchi"),
        partial(evosel.select, estimator=GaussianNB()),
        evosel.estimate,
        evosel.suspect_rows,
    ],
)
def test_an_oversize_array_is_refused_before_its_cells_are_read(job):
    X, y = np.broadcast_to(np.uint8(1), (1000, 10**6)), np.arange(1000) % 2
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(memory, "memory_limit", lambda: 2e9)
        patch.delattr("evosel.data.groups.find_copies")  # it would read every cell
        with pytest.raises(ValueError, match=r"12\.0 GB of memory and the limit here is 2\.0 GB"):
            job(X, y)


def test_every_platform_has_a_limit():
    assert 1e8 < memory.memory_limit() < 1e15


def test_a_large_search_first_frees_those_before_it():
    X, y = np.random.default_rng(0).random((16, 2**17)), np.arange(16) % 2
    strategy = evosel.Strategy.preset("ishibuchi").replace(population_size=2, generations=0)
    runs = []
    for _ in range(3):
        evosel.select(X, y, strategy, callbacks=lambda run: runs.append(weakref.ref(run)))
    assert [run() for run in runs[:2]] == [None, None]
