"""Compiled code under other caches, processors and versions of numba."""

import os
import platform
import runpy
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from numba.core import event

from evosel.kernels import cache, compiler

HEADER = "from evosel.kernels import jit\n"


@pytest.fixture
def answer(tmp_path, monkeypatch):
    """Import a compiled function afresh, and return its value and whether it was in the cache."""
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setattr(compiler.internals, "USER_CACHE_FOLDER", str(tmp_path / "user"))
    (tmp_path / "outer.py").write_text(HEADER + "@jit\ndef answer(): return helper()\n")

    def run(value):
        cache._file_digest.cache_clear()
        (tmp_path / "inner.py").write_text(HEADER + f"@jit\ndef helper(): return {value}\n")
        inner, outer = {"__name__": "inner"}, {"__name__": "outer"}
        for names in inner, outer:
            path = tmp_path / f"{names['__name__']}.py"
            monkeypatch.setitem(sys.modules, names["__name__"], type(sys)(names["__name__"]))
            outer["helper"] = inner.get("helper")
            exec(compile(path.read_text(), path, "exec"), names)
        return outer["answer"](), bool(outer["answer"].stats.cache_hits)

    return run


def test_the_cache_lasts_until_a_helpers_file_changes(answer):
    assert [answer(1), answer(1), answer(2)] == [(1, False), (1, True), (2, False)]


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-100], lambda data: data[:500] + bytes(99) + data[599:]],
    ids=["empty", "cut", "overwritten"],
)
def test_a_damaged_cache_is_mended(answer, damage, tmp_path):
    answer(1)
    for path in tmp_path.rglob("*.nbc"):
        path.write_bytes(damage(path.read_bytes()))
    assert [answer(1), answer(1)] == [(1, False), (1, True)]


def test_a_read_only_install_caches_in_the_users_folder_or_nowhere(answer, tmp_path):
    # A file where a folder should be stands for a read-only disk, even for root.
    (tmp_path / "__pycache__").touch()
    (tmp_path / "user").touch()
    assert [answer(1), answer(1)] == [(1, False), (1, False)]
    (tmp_path / "user").unlink()
    assert [answer(1), answer(1)] == [(1, False), (1, True)]


def test_a_full_disk_neither_ends_the_run_nor_brings_back_old_code(answer, monkeypatch):
    def no_room(path, content):
        raise OSError("No space left on device")

    answer(1)
    monkeypatch.setattr(Path, "write_bytes", no_room)
    assert [answer(2), answer(2)] == [(2, False), (2, False)]


FIGURES = """
import hashlib
import numpy as np
from evosel.kernels import Neighbors

rng, digest = np.random.default_rng(0), hashlib.sha256()
for n in 9, 300:
    X, y = rng.random((150, n)), rng.integers(3, size=150)
    features, instances = rng.random((4, n)) < 0.9, rng.random((4, 150)) < np.c_[[1, 1, 0.5, 0.1]]
    table = Neighbors(X, y)
    digest.update(table.distances(features[0], np.arange(150)).tobytes())
    if with_margins:
        digest.update(np.array(table.margins(features, instances)).tobytes())
figures = digest.hexdigest()
"""


def figures_here_and_in_a_new_process(folder, with_margins, first="", **variables):
    script = folder / "figures.py"
    script.write_text(f"with_margins = {with_margins}\n{FIGURES}")
    code = f"{first}\nimport runpy; print(runpy.run_path({str(script)!r})['figures'])"
    command = [sys.executable, "-W", "error::RuntimeWarning", "-c", code]
    there = subprocess.check_output(command, env=os.environ | variables, text=True)
    return runpy.run_path(str(script))["figures"], there.strip()


@pytest.mark.skipif(platform.machine().lower() not in ("x86_64", "amd64"), reason="needs x86")
def test_approximate_distances_have_the_same_bits_on_a_processor_without_fma(tmp_path):
    old = {"NUMBA_CPU_NAME": "nehalem", "NUMBA_CPU_FEATURES": ""}
    here, there = figures_here_and_in_a_new_process(tmp_path, True, **old)
    assert here == there


def test_a_missing_private_name_of_numba_changes_no_answer(tmp_path):
    remove = "import numba.misc.appdirs as module, numba; del module.user_cache_dir"
    here, there = figures_here_and_in_a_new_process(tmp_path, False, remove)
    assert here == there


def test_ctrl_c_waits_until_a_function_is_compiled():
    class Interrupter(event.Listener):
        def on_start(self, _):
            signal.raise_signal(signal.SIGINT)

        def on_end(self, _):
            pass

    step = 1
    add = compiler.jit(lambda value: value + step)
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with (
            event.install_listener("numba:compile", Interrupter()),
            pytest.raises(KeyboardInterrupt),
        ):
            add(1)
        assert add.signatures and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, earlier)
