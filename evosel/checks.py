"""Checks of parameter values, for the framework and for components' `__post_init__`."""

import math
from numbers import Integral, Real
from typing import Any


def check_rate(name: str, value: Any) -> None:
    """Refuse anything but a number from 0 to 1."""
    if not (_is(value, Real) and 0 <= value <= 1):
        raise ValueError(f"{name} must be a rate from 0 to 1, not {value!r}")


def check_weight(name: str, value: Any) -> None:
    """Refuse anything but a finite number of at least 0."""
    if not (_is(value, Real) and 0 <= value < math.inf):
        raise ValueError(f"{name} must be a finite number of at least 0, not {value!r}")


def check_count(name: str, value: Any, least: int = 1) -> None:
    """Refuse anything but a whole number of at least `least`."""
    if not (_is(value, Integral) and value >= least):
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")


def check_flag(name: str, value: Any) -> None:
    """Refuse anything but true or false: the text "false" would count as true."""
    if value not in (True, False):
        raise ValueError(f"{name} must be true or false, not {value!r}")


def check_jobs(n_jobs: Any) -> None:
    """Refuse anything but a number of workers by joblib's convention."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be a whole number other than 0, or None: {n_jobs!r}")


def _is(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)
