"""What a search found."""

import dataclasses
import html
import textwrap
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from deap.tools import Logbook

from evosel.adapters import as_fitness, as_scorer
from evosel.checks import check_count, check_weight
from evosel.contract import Run
from evosel.data.feature_repair import is_affordable
from evosel.data.frames import as_given
from evosel.data.labels.check import suspect_rows
from evosel.data.layout import Subsets
from evosel.data.population import Population
from evosel.data.problem import Problem
from evosel.data.table import as_table, match_columns, take
from evosel.results.front import Front
from evosel.results.reasons import TITLE, find_reasons
from evosel.results.versions import library_versions, plugin_versions
from evosel.strategy.strategy import Strategy

_NAMES_SHOWN = 20
_REASONS_SHOWN = 10
_WIDEST_SETTING = 80
# These keep MathJax from typesetting a column called $x$.
_NO_MATHEMATICS = "tex2jax_ignore mathjax_ignore"


@dataclass(repr=False, eq=False)
class Result:
    """The winning subset, and how it was found. It does not hold the table.

    Attributes:
        features: A boolean mask over the user's columns, in their order.
        instances: The same for the rows.
        columns: The names of all the columns. `feature_names` gives those that were kept.
        settings: Whatever else the genome chose, such as `n_neighbors`.
        fitness: The winner's search fitness, or a tuple if there are several objectives.
        search_accuracy: Its accuracy on the rows that steered the search, from 0 to 1, or NaN if
            the fitness has none. It is optimistic: for new data, ask `evosel.estimate`.
        evaluations: How many subsets were scored, cache hits included.
        logbook: A DEAP Logbook with one record a generation.
        front: The Pareto front if there are several objectives, the best subset of each size if
            a model scored them, and otherwise None.
        point: The winner's row in `front.table`.
        stopped: What ended the run: a budget's name, "patience", "finished", "callback" or
            "interrupted".
        seconds: How long the search took.
        strategy: The strategy as it ran. With `seed` and `versions`, it repeats the run.
        seed: The seed of the search.
        versions: The versions of Python, the libraries and the plugins.
        notes: Sentences about how the table was read.
        identifiers: The positions of the columns that only identify rows. A search of the rows
            keeps them in `features`, but no model is trained on them.
        checkpoint_error: Why the checkpoint's last save failed, or None.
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
    point: int = 0
    # What `explain` needs to score again, and its latest answer.
    _job: dict[str, Any] = field(default_factory=dict)
    _genome: np.ndarray = field(default_factory=lambda: np.empty(0, bool))
    _reasons: pd.DataFrame | None = None

    @classmethod
    def of(cls, run: Run, best: Population, stopped: str, measure: bool = True) -> Result:
        """The result of a run, whose winner or front is `best`. `measure` asks for its accuracy."""
        by_size = run.best_by_size if best.objectives is None else None
        front, point = _front_of(run, best), 0
        if measure:
            front.accuracy = run.scorer.accuracy(front.subsets)
        if by_size is not None:
            front, point = _with_other_sizes(run, front, best, by_size)
        return cls(
            **_point(front, point),
            columns=run.problem.feature_names,
            evaluations=int(run.evaluations),
            logbook=run.logbook,
            front=None if best.objectives is None and by_size is None else front,
            stopped=stopped,
            seconds=run.seconds,
            strategy=run.strategy,
            seed=run.seed,
            versions=library_versions() | plugin_versions(run.strategy),
            notes=tuple(run.problem.notes),
            identifiers=run.problem.identifiers,
            _job=_job_of(run.problem),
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

    def pick(self, point: int) -> Result:
        """This result with another point of the front, a row of `front.table`, as its subset."""
        front = self._front()
        if not -len(front) <= point < len(front):
            raise IndexError(f"the front has {len(front)} points, so there is no point {point}")
        return dataclasses.replace(self, **_point(front, point % len(front)), _reasons=None)

    def best_within(
        self,
        max_features: int | None = None,
        *,
        max_instances: int | None = None,
        max_cost: float | None = None,
    ) -> Result:
        """The best point of the front that is within these limits. No new search is run."""
        front = self._front()
        fits = np.ones(len(front), bool)
        limits = {"max_features": max_features, "max_instances": max_instances}
        for (name, most), sizes in zip(limits.items(), front.subsets.sizes, strict=True):
            if most is not None:
                check_count(name, most)
                fits &= sizes <= most
        if max_cost is not None:
            check_weight("max_cost", max_cost)
            if front.costs is None:
                raise ValueError("max_cost needs a search that was given feature_costs")
            fits &= is_affordable(front.costs, max_cost)
        if not fits.any():
            raise ValueError(
                "no point of the front is within these limits; see front.table, or give the "
                "limits to select"
            )
        return self._smallest_of(fits & (front.merits == front.merits[fits].max()))

    def smallest_within(self, tolerance: float) -> Result:
        """The point of the front with the fewest cells whose first objective is near the best.

        The tolerance is in that objective's units: those of the model's score, or percentage
        points of accuracy for `nsga2` without a model.
        """
        check_weight("tolerance", tolerance)
        merits = self._front().merits
        return self._smallest_of(merits >= merits.max() - tolerance - 1e-9)

    def explain(self, X: Any, y: Any) -> pd.DataFrame:
        """Say why each column was kept, by scoring the subset again without it.

        The figures come from the rows that steered the search, so they are optimistic. They are in
        the units of the model's score, or of accuracy from 0 to 1 if there was no model.

        Args:
            X: The table that was searched.
            y: Its target.

        Returns:
            A row for each column, in the table's order. `kept` says whether it is in the subset.
            `rank` is 1 for the kept column with the largest `loss`, and the dropped ones come
            last. `loss` is the score that is lost without it, or without its group. It is 0 for a
            dropped column, and NaN beyond the first 100 kept ones. `substitute` is the dropped
            column that best takes its place, if any helps, and `substitute_loss` is what is still
            lost then. `frequency` is the share of the folds that chose the column from their
            training rows alone, which only `auto` with a model works out.
        """
        if not self.scored:
            raise ValueError("there are no reasons: the search stopped before it scored a subset")
        self.apply(X, y)  # checks that this is the search's table
        settings = self.strategy.table_settings(self._job["estimator"])
        problem = Problem(match_columns(as_table(X), self.columns, "X"), y, **settings, **self._job)
        if not problem.layout.selects_features:
            raise ValueError("explain gives reasons for columns, and this search kept them all")
        scorer = as_scorer(as_fitness(self.strategy.fitness).bind(problem), problem)
        genomes = self._genome[None]
        chosen_too = problem.decode(genomes).settings
        winner = Subsets(genomes, self.features[None], self.instances[None], chosen_too)
        ranking = scorer.plan.ranking
        if self.front is not None and self.front.ranking is not None:
            ranking = self.front.ranking
        self._reasons = find_reasons(problem, scorer, winner, ranking, self._frequencies())
        return self._reasons.copy()

    def suspect_rows(self, X: Any, y: Any, groups: Any = None) -> pd.DataFrame:
        """Rank the rows by how likely their labels are to be wrong, whatever the search kept.

        Args:
            X: The table that was searched.
            y: Its labels.
            groups: A value for each row. By default, the groups that the search was given.

        Returns:
            The table of `evosel.suspect_rows`, with `row`, `label`, `suggested` and `score`, the
            most suspect first. A further column, `kept`, says whether the row is in the subset.
        """
        self.apply(X, y)  # checks that this is the search's table
        table = suspect_rows(
            X,
            y,
            groups=self._job.get("groups") if groups is None else groups,
            regression=self._job.get("regression", False),
            random_state=self.seed,
        )
        return table.assign(kept=self.instances[table["row"]])

    def _front(self) -> Front:
        if self.front is None:
            raise ValueError(
                "this result has no front: select for an `estimator`, or use several objectives, "
                "as `nsga2` does"
            )
        return self.front

    def _smallest_of(self, candidates: np.ndarray) -> Result:
        cells = np.prod(self._front().subsets.sizes, axis=0)
        return self.pick(int(np.where(candidates, cells, np.inf).argmin()))

    def _frequencies(self) -> np.ndarray | None:
        if self.front is None or self.front.frequencies is None:
            return None
        return self.front.frequencies[self.point]

    def _top_reasons(self) -> pd.DataFrame | None:
        """The first kept columns of `explain`, or as much of that as the search has worked out."""
        if self._reasons is not None:
            top = self._reasons[self.features].sort_values("rank").drop(columns="kept")
            return top.dropna(axis="columns", how="all").head(_REASONS_SHOWN)
        frequencies = self._frequencies()
        if self.front is None or self.front.ranking is None or frequencies is None:
            return None
        kept = self.front.ranking[self.features[self.front.ranking]][:_REASONS_SHOWN]
        names = pd.Index([self.columns[at] for at in kept], name="column", tupleize_cols=False)
        return pd.DataFrame({"frequency": frequencies[kept]}, names).rename_axis(columns=TITLE)

    def _summary(self) -> dict[str, str]:
        names = [repr(name) for name in self.feature_names]
        shown = ", ".join(names[:_NAMES_SHOWN])
        if len(names) > _NAMES_SHOWN:
            shown += ", ..."
        fitness = ", ".join(f"{value:.6g}" for value in np.atleast_1d(self.fitness))
        summary = {
            "features": f"{len(names):,} of {len(self.features):,}: {shown}",
            "instances": f"{self.instances.sum():,} of {len(self.instances):,}",
            **{name: _in_one_line(value) for name, value in self.settings.items()},
            "search fitness": f"{fitness} (optimistic: not an estimate for new data)",
            "search": f"{self.evaluations:,} evaluations in {self.seconds:.2f} s, seed {self.seed}",
            "stopped": self.stopped,
        }
        if not self.scored:
            summary["search fitness"] = "none: the search was stopped before it scored a subset"
        summary |= {f"note {number}": note for number, note in enumerate(self.notes, start=1)}
        if self.front is not None:
            summary["front"] = f"{len(self.front)} points"
        return summary

    def __repr__(self) -> str:
        lines = [f"  {name:<15}{text}" for name, text in self._summary().items()]
        return "\n".join(["evosel.Result", *lines])

    def _repr_html_(self) -> str:
        cell = '<{0} style="text-align: left">{1}</{0}>'
        rows = "".join(
            f"<tr>{cell.format('th', html.escape(name))}{cell.format('td', html.escape(text))}</tr>"
            for name, text in self._summary().items()
        )
        page = f'<table class="{_NO_MATHEMATICS}">{rows}</table>'
        if (top := self._top_reasons()) is not None:
            page += top.to_html(classes=_NO_MATHEMATICS, float_format="{:.3g}".format, na_rep="")
            if self._reasons is None:
                page += "<p><code>explain(X, y)</code> adds each column's loss and substitute.</p>"
        return page


def _in_one_line(setting: Any) -> str:
    """A setting's text, cut short if it is something large, such as a mask of the rows."""
    return textwrap.shorten(str(setting), _WIDEST_SETTING, placeholder=" ...")


def _front_of(run: Run, members: Population) -> Front:
    subsets, limits = run.problem.decode(members.genomes), run.problem.limits
    values = run.signed(members.scores).reshape(len(members), -1)
    costs = subsets.features @ limits.costs if "feature_costs" in limits.given else None
    return Front(subsets, values, run.objectives, np.full(len(members), np.nan), costs)


def _with_other_sizes(
    run: Run, winner: Front, best: Population, by_size: Population
) -> tuple[Front, int]:
    """The front of the best subset of each size, and the point of the winner in it."""
    axis = 0 if run.problem.layout.selects_features else 1
    sizes, size = run.problem.decode(by_size.genomes).sizes[axis], winner.subsets.sizes[axis][0]
    smaller = by_size[sizes < size]
    front = _front_of(run, smaller.join(best, by_size[sizes > size]))
    front.accuracy[len(smaller)] = winner.accuracy[0]
    return front, len(smaller)


def _job_of(problem: Problem) -> dict[str, Any]:
    """The arguments of the `Problem`, apart from the table and what the strategy gives."""
    names = ("estimator", "scoring", "cv", "fit_params", "validation", "only", "regression", "seed")
    job = {name: getattr(problem, name) for name in names}
    return job | {"groups": problem.given_groups, "limits": problem.limits.given}


def _point(front: Front, row: int) -> dict[str, Any]:
    subsets, values = front.subsets, front.values[row].tolist()
    return {
        "features": subsets.features[row].copy(),
        "instances": subsets.instances[row].copy(),
        "settings": {
            name: chosen[row].copy() if chosen.ndim > 1 else chosen.tolist()[row]
            for name, chosen in subsets.settings.items()
        },
        "fitness": tuple(values) if len(values) > 1 else values[0],
        "point": row,
        "_genome": subsets.genomes[row].copy(),
        "search_accuracy": float(front.accuracy[row]),
    }
