"""When a stored run may stand for a new one. When in doubt, the run is done again.

Installed code counts by its package's version. The user's own code can change in ways that no
digest of a function sees, so it counts by the text of all their loaded source files. Code that has
no file, as in a notebook, is never taken to be the same.
"""

import inspect
import sys
import uuid
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from evosel.fingerprint import definitions, fingerprint, is_installed
from evosel.results.versions import library_versions

_LIBRARIES_THAT_CHANGE_RESULTS = ("evosel", "numpy", "scikit-learn")


class Digests:
    """Digests of data and methods, for one call of `ablate`."""

    def of(self, value: Any) -> tuple[str, bool]:
        """A digest of the value and the code behind it, and whether any is the user's own."""
        parts = definitions(value)
        own = [part for part in parts if not is_installed(part)]
        packages = {part.__module__.partition(".")[0] for part in parts if is_installed(part)}
        versions = {name: _version_of(name) for name in packages}
        versions |= {name: library_versions()[name] for name in _LIBRARIES_THAT_CHANGE_RESULTS}
        if not own:
            return fingerprint([value, versions]), False
        source = self._own_source if all(map(_has_source_file, own)) else uuid.uuid4().hex
        return fingerprint([value, versions, source]), True

    @cached_property
    def _own_source(self) -> str:
        texts = set()
        for module in list(sys.modules.values()):
            file = vars(module).get("__file__") if inspect.ismodule(module) else None
            if file and not is_installed(module):
                with suppress(OSError):  # a script that was piped in, or has been deleted
                    texts.add(Path(file).read_bytes())
        return fingerprint(texts)


def _has_source_file(definition: Any) -> bool:
    definition = inspect.unwrap(definition)
    try:
        inspect.getsource(definition)
        return Path(inspect.getfile(definition)).is_file()
    except OSError, TypeError:
        return False


def _version_of(package: str) -> str:
    return str(getattr(sys.modules.get(package), "__version__", ""))
