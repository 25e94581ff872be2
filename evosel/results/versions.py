"""The versions of the libraries and plugins that a result came from."""

import platform
from functools import cache
from importlib import metadata

from evosel.strategy.registry import registered_as
from evosel.strategy.strategy import SLOTS, Strategy

_LIBRARIES = ("evosel", "deap", "joblib", "numba", "numpy", "pandas", "pluggy", "scikit-learn")


@cache
def library_versions() -> dict[str, str]:
    """The versions of Python and of the libraries that can change a seeded result."""
    return {"python": platform.python_version()} | {n: metadata.version(n) for n in _LIBRARIES}


def plugin_versions(strategy: Strategy) -> dict[str, str]:
    """The version of each package that offers one of the strategy's components."""
    parts = {slot: getattr(strategy, slot) for slot in SLOTS} | strategy.operators()
    offers = [registered_as(kind, part) for kind, part in parts.items() if part is not None]
    return {offer.package: offer.version for offer in offers if offer and offer.version}
