"""What makes two searches the same job, so that one may resume the other's checkpoint."""

from typing import Any

from evosel.evolution.run import ActiveRun
from evosel.strategy.strategy import STOPS, Strategy


def parts_of_job(run: ActiveRun) -> dict[str, Any]:
    """All that must be the same for a checkpoint to be resumed. Only the budgets may differ."""
    problem = run.problem
    fields = run.strategy.get_params(deep=False)
    return {
        "data": problem.X,
        "labels": problem.y,
        "seed": run.seed,
        "limits": problem.limits.given,
        "validation": problem.validation,
        "groups": problem.given_groups,
        "estimator": problem.estimator,
        "scoring": problem.scoring,
        "cv": problem.cv,
        "fit_params": problem.fit_params,
        "only": problem.only,
        **{name: part for name, part in fields.items() if name not in STOPS},
    }


def chosen_by_evosel(requested: Strategy, adapted: Strategy) -> set[str]:
    """The fields that the user did not give, and that another release may have filled otherwise."""
    given = requested.get_params(deep=False)
    chosen = {name for name, part in adapted.get_params(deep=False).items() if part != given[name]}
    chosen |= set(adapted.unused_fields)
    if "selection" in chosen:  # other algorithms were once made of the genetic one's parts
        chosen |= {"mutation", "population_size"}
    return chosen
