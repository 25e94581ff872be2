"""A job that cannot fit in memory is refused before it starts."""

import numpy as np
import pytest

import evosel
from evosel import memory


def test_an_oversize_array_is_refused_with_its_size():
    X, y = np.broadcast_to(np.uint8(1), (1000, 10**6)), np.arange(1000) % 2
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(memory, "memory_limit", lambda: 2e9)
        with pytest.raises(ValueError, match=r"12\.0 GB of memory and the limit here is 2\.0 GB"):
            evosel.select(X, y, "ishibuchi")


def test_every_platform_has_a_limit():
    assert 1e8 < memory.memory_limit() < 1e15
