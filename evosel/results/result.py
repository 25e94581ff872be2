"""What a search found."""

import dataclasses
import html
import platform
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from typing import Any

import numpy as np
import pandas as pd
from deap.tools import Logbook, ParetoFront

from evosel.checks import check_weight
from evosel.contract import Run
from evosel.data.frames import as_given
from evosel.data.layout import Subsets
from evosel.data.population import Population
from evosel.data.table import as_table, match_columns, take
from evosel.deap_bridge.individuals import to_individuals
from evosel.strategy.registry import registered_as
from evosel.strategy.strategy import SLOTS, Strategy

_LIBRARIES = ("evosel", "deap", "joblib", "numba", "numpy", "pandas", "pluggy", "scikit-learn")
_NAMES_SHOWN = 20


@dataclass(repr=False, eq=False)
class Front:
    """The subsets that no other beat on every objective, best on the first objective first.

    `values` (p, d) holds their objectives, and `weights` each objective's name and direction.
    """

    subsets: Subsets
    values: np.ndarray
    weights: dict[str, int]
    accuracy: np.ndarray

    @property
    def table(self) -> pd.DataFrame:
        """A row for each point; its index is what `Result.pick` takes."""
        sizes = dict(zip(("features", "instances"), self.subsets.sizes, strict=True))
        return pd.DataFrame(dict(zip(self.weights, self.values.T, strict=True)) | sizes)

    @property
    def pareto_front(self) -> ParetoFront:
        """The same points as DEAP individuals."""
        weights = list(self.weights.values())
        front = ParetoFront()
        for individual in to_individuals(self.subsets.genomes, weights, self.values * weights):
            front.insert(individual)
        return front

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        return repr(self.table)

    def _repr_html_(self) -> str:
        return self.table.to_html(max_rows=60)


@dataclass(repr=False, eq=False)
class Result:
    """The winning subset, and how it was found. It does not hold the table.

    Attributes:
        features, instances: boolean masks over the user's columns and rows, in their order.
        columns: the names of all the columns; `feature_names` gives those kept.
        settings: whatever else the genome chose, such as `n_neighbors`.
        fitness: the winner's search fitness; a tuple if there are several objectives.
        search_accuracy: its accuracy on the rows that steered the search, from 0 to 1, or NaN if
            the fitness has none. It is optimistic: for new data, ask `evosel.estimate`.
        evaluations: subsets scored, cache hits included.
        logbook: a DEAP Logbook, one record a generation.
        front: the Pareto front if there are several objectives, else None.
        stopped: what ended the run: a budget's name, "patience", "finished", "callback" or
            "interrupted".
        strategy, seed, versions: what it takes to repeat the run.
        notes: sentences about how the table was read.
        identifiers: the positions of the columns that only identify rows. A search of the rows
            keeps them in `features`, but no model is trained on them.
        checkpoint_error: why the checkpoint's last save failed, or None.
    """

    features: np.ndarray
    instances: np.ndarray
    columns: list[Any]
    settings: dict[str, Any]
    fitness: Any
    search_accuracy: float
    evaluations: int
    logbook: Logbook
    front: Front | None
    stopped: str
    seconds: float
    strategy: Strategy
    seed: int
    versions: dict[str, str]
    notes: tuple[str, ...] = ()
    identifiers: tuple[int, ...] = ()
    checkpoint_error: str | None = None

    @classmethod
    def of(cls, run: Run, best: Population, stopped: str, measure: bool = True) -> "Result":
        """The result of a run, whose winner or front is `best`. `measure` asks for its accuracy."""
        subsets, values = run.problem.decode(best.genomes), run.signed(best.scores)
        accuracy = run.scorer.accuracy(subsets) if measure else np.full(len(best), np.nan)
        front = Front(subsets, values, run.objectives, accuracy)
        return cls(
            **_point(front, 0),
            columns=run.problem.feature_names,
            evaluations=int(run.evaluations),
            logbook=run.logbook,
            front=None if best.objectives is None else front,
            stopped=stopped,
            seconds=run.seconds,
            strategy=run.strategy,
            seed=run.seed,
            versions=library_versions() | plugin_versions(run.strategy),
            notes=tuple(run.problem.notes),
            identifiers=run.problem.identifiers,
        )

    @property
    def scored(self) -> bool:
        """False if the search stopped before it scored a subset, so that this one is a guess."""
        return not np.isnan(self.fitness).any()

    @property
    def interrupted(self) -> bool:
        """Whether Ctrl-C ended the search; the subset is then the best so far."""
        return self.stopped == "interrupted"

    @property
    def feature_names(self) -> list[Any]:
        """The kept columns' names, or their positions if the table had no names."""
        return [self.columns[position] for position in np.flatnonzero(self.features)]

    def apply(self, X: Any, y: Any) -> tuple[Any, Any]:
        """The kept rows and columns of the training table, and their labels, in their own types."""
        X = match_columns(as_table(X), self.columns, "X")
        if not X.shape[0] == len(y) == len(self.instances):
            raise ValueError(
                f"apply needs the {len(self.instances)} training rows and their labels"
            )
        return as_given(take(X, self.instances, self.features)), take(y, self.instances)

    def pick(self, point: int) -> "Result":
        """This result with another point of the front, a row of `front.table`, as its subset."""
        return dataclasses.replace(self, **_point(self._front(), point))

    def smallest_within(self, tolerance: float) -> "Result":
        """The point of the front with the fewest cells whose first objective is near the best.

        The tolerance is in that objective's units: percentage points of accuracy for `nsga2`.
        """
        check_weight("tolerance", tolerance)
        front = self._front()
        near = np.abs(front.values[:, 0] - front.values[0, 0]) <= tolerance + 1e-9
        return self.pick(int(np.where(near, np.prod(front.subsets.sizes, axis=0), np.inf).argmin()))

    def _front(self) -> Front:
        if self.front is None:
            raise ValueError("this result has no front: use several objectives, as `nsga2` does")
        return self.front

    def _summary(self) -> dict[str, str]:
        names = [repr(name) for name in self.feature_names]
        shown = ", ".join(names[:_NAMES_SHOWN] + ["..."] * (len(names) > _NAMES_SHOWN))
        fitness = ", ".join(f"{value:.6g}" for value in np.atleast_1d(self.fitness))
        summary = {
            "features": f"{len(names):,} of {len(self.features):,}: {shown}",
            "instances": f"{self.instances.sum():,} of {len(self.instances):,}",
            **{name: str(value) for name, value in self.settings.items()},
            "search fitness": f"{fitness} (optimistic: not an estimate for new data)",
            "search": f"{self.evaluations:,} evaluations in {self.seconds:.2f} s, seed {self.seed}",
            "stopped": self.stopped,
        }
        if not self.scored:
            summary["search fitness"] = "none: the search was stopped before it scored a subset"
        summary |= {f"note {number}": note for number, note in enumerate(self.notes, start=1)}
        return summary | ({"front": f"{len(self.front)} points"} if self.front else {})

    def __repr__(self) -> str:
        lines = [f"  {name:<15}{text}" for name, text in self._summary().items()]
        return "\n".join(["evosel.Result", *lines])

    def _repr_html_(self) -> str:
        cell = '<{0} style="text-align: left">{1}</{0}>'
        rows = "".join(
            f"<tr>{cell.format('th', html.escape(name))}{cell.format('td', html.escape(text))}</tr>"
            for name, text in self._summary().items()
        )
        # The classes keep MathJax from typesetting a column called $x$.
        return f'<table class="tex2jax_ignore mathjax_ignore">{rows}</table>'


def _point(front: Front, row: int) -> dict[str, Any]:
    subsets, values = front.subsets, front.values[row].tolist()
    return {
        "features": subsets.features[row].copy(),
        "instances": subsets.instances[row].copy(),
        "settings": {
            name: chosen[row].copy() if chosen.ndim > 1 else chosen.tolist()[row]
            for name, chosen in subsets.settings.items()
        },
        "fitness": tuple(values) if isinstance(values, list) else values,
        "search_accuracy": float(front.accuracy[row]),
    }


@cache
def library_versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {n: metadata.version(n) for n in _LIBRARIES}


def plugin_versions(strategy: Strategy) -> dict[str, str]:
    parts = {slot: getattr(strategy, slot) for slot in SLOTS} | strategy.operators()
    offers = [registered_as(kind, part) for kind, part in parts.items() if part is not None]
    return {offer.package: offer.version for offer in offers if offer and offer.version}
