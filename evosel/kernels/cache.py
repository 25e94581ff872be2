"""The files in which compiled functions are kept from one process to the next.

They are only a cache. A file that is missing, damaged or out of date is passed over, and so is a
folder that cannot be written.
"""

import hashlib
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType

import llvmlite
import numba

_DIGEST_BYTES = 32


class CacheFiles:
    """One function's files, one for each `variant`: its argument types and the processor.

    A file starts with a checksum of its content and of the source files that it was made from.
    That also catches a write that was cut short, or two writes at once.
    """

    def __init__(self, function: FunctionType, sources: Iterable[Path], user_folder: str) -> None:
        self._source = Path(function.__code__.co_filename).absolute()
        self._name = f"{self._source.stem}.{function.__name__.strip('<>')}"
        self._user_folder = user_folder
        versions = sys.version, numba.__version__, llvmlite.__version__
        place = function.__qualname__, function.__code__.co_firstlineno
        self._origin = repr((versions, place, sorted(map(_file_digest, sources)))).encode()

    def read(self, variant: str) -> bytes | None:
        for path in self._paths(variant):
            with suppress(OSError):
                stored = path.read_bytes()
                if stored[:_DIGEST_BYTES] == self._checksum(stored[_DIGEST_BYTES:]):
                    return stored[_DIGEST_BYTES:]
        return None

    def write(self, variant: str, content: bytes) -> None:
        for path in self._paths(variant):
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(self._checksum(content) + content)
                return
            with suppress(OSError):
                path.unlink()  # on a full disk, give back the room that a part of it took

    def _checksum(self, content: bytes) -> bytes:
        return hashlib.sha256(self._origin + content).digest()

    def _paths(self, variant: str) -> Iterator[Path]:
        """Where the file may be, in order of preference."""
        name = f"{self._name}-{_short_digest(variant + sys.version)}.nbc"
        package = f"{self._source.parent.name}_{_short_digest(str(self._source.parent))}"
        if chosen := os.environ.get("NUMBA_CACHE_DIR"):
            yield Path(chosen, package, name)
        else:
            yield self._source.parent / "__pycache__" / name
            yield Path(self._user_folder, package, name)


def _short_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


@cache
def _file_digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()
