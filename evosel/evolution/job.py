"""The arguments of a search that are not part of its strategy."""

from collections.abc import Iterator, Mapping
from typing import Any

from evosel.checks import check_jobs
from evosel.evolution.run import as_seed


def describe_job(
    *,
    estimator: Any = None,
    only: str | None = None,
    scoring: Any = None,
    cv: Any = None,
    fit_params: Mapping[str, Any] | None = None,
    validation: Any = None,
    groups: Any = None,
    random_state: Any = None,
    n_jobs: int | None = None,
    **limits: Any,
) -> dict[str, Any]:
    """Turn `select`'s arguments into those of `Problem`."""
    check_jobs(n_jobs)
    return {
        "estimator": estimator,
        "only": only,
        "scoring": scoring,
        "cv": list(cv) if isinstance(cv, Iterator) else cv,  # it is read more than once
        "fit_params": fit_params,
        "validation": validation,
        "groups": groups,
        "seed": as_seed(random_state),
        "n_jobs": n_jobs,
        "limits": limits,
    }
