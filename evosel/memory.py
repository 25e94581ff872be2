"""Refuse a job that cannot fit in memory, before it starts."""

import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@cache
def memory_limit() -> float:
    """The most bytes this process can have: the least of the machine's, container's and its own."""
    limits = [psutil.virtual_memory().total]
    if sys.platform != "win32":
        import resource

        limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limit for limit in limits if limit > 0)


def check_memory(needed: float, what: str, advice: str) -> None:
    """Raise if `what` needs more bytes than there are."""
    if needed > memory_limit():
        raise ValueError(
            f"{what} needs about {needed / 1e9:,.1f} GB of memory and the limit here is "
            f"{memory_limit() / 1e9:,.1f} GB; {advice}"
        )
