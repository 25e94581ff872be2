"""All that `evosel select` found, and the same in plain types for `--json`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from evosel.cli.job import Job
from evosel.results.result import Result

if TYPE_CHECKING:
    from evosel.studies import Estimate


@dataclass
class Answer:
    """The search's result, and what is learnt after it.

    Attributes:
        notes: What was assumed about the table, as sentences.
        errors: What went wrong without costing the subset, such as a failed write.
        interrupted: Whether Ctrl-C cut the search short, or what follows it.
        reasons: `result.explain`'s table, where there is one.
    """

    job: Job
    result: Result
    n_jobs: int | None
    notes: list[str]
    errors: list[str]
    interrupted: bool
    reasons: pd.DataFrame | None = None
    estimate: Estimate | None = None

    def classes(self) -> list[dict[str, Any]]:
        """For each class, how many rows it has and how many were kept. A regression has none."""
        if self.job.is_regression:
            return []
        rows = pd.DataFrame({"class": self.job.y, "kept": self.result.instances})
        counts = rows.groupby("class")["kept"].agg(kept="sum", total="size")
        return counts.reset_index().to_dict("records")

    def to_dict(self) -> dict[str, Any]:
        job, result = self.job, self.result
        front = size_curve = reasons = None
        if result.front and result.front.by_size:
            size_curve = [
                row | {"names": result.pick(point).feature_names, "kept": point == result.point}
                for point, row in enumerate(result.front.table.to_dict("records"))
            ]
        elif result.front:
            front = [self._subset(result.pick(point)) for point in range(len(result.front))]
        if self.reasons is not None:
            reasons = self.reasons.rename_axis("column").reset_index().to_dict("records")
        try:
            strategy = result.strategy.to_dict()
        except ValueError:  # a plugin's preset may hold parts that have no name
            strategy = None
        return self._subset(result) | {
            "target": job.y.name,
            "task": "regression" if job.is_regression else "classification",
            "estimator": None if job.estimator is None else type(job.estimator).__name__,
            "n_features": len(result.features),
            "n_instances": len(result.instances),
            "classes": self.classes(),
            "estimate": self.estimate.to_dict() if self.estimate else None,
            "front": front,
            "size_curve": size_curve,
            "reasons": reasons,
            "seed": result.seed,
            "evaluations": result.evaluations,
            "seconds": result.seconds,
            "stopped": result.stopped,
            "scored": result.scored,
            "interrupted": self.interrupted,
            "notes": self.notes,
            "errors": self.errors,
            "strategy": strategy,
            "versions": result.versions,
        }

    def _subset(self, result: Result) -> dict[str, Any]:
        return {
            "features": result.feature_names,
            "instances": self.job.kept_rows(result).tolist(),
            "cost": self.job.cost_of(result),
            "settings": result.settings,
            "fitness": result.fitness,
            "search_accuracy": result.search_accuracy,
        }
