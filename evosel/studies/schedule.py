"""Which runs a study does, in which order, and on what budget.

A strategy such as `auto` decides for itself how long to search. It runs first, as it is, and the
variants that were made from it then get what it spent on each split.
"""

from collections.abc import Mapping

from evosel.fingerprint import fingerprint
from evosel.studies.budget import LIMITING_STOPS, Allowance, stated_budget, with_stops
from evosel.studies.methods import Method, Search
from evosel.studies.outline import Record
from evosel.studies.records import Job, failure
from evosel.studies.runner import Runner
from evosel.studies.variants import Entrant


class Schedule:
    """Runs every variant on every split, each within its budget.

    Args:
        entrants: the variants, baselines included.
        given: the budget that the user gave for every search, which may have no limits.
    """

    def __init__(self, entrants: list[Entrant], given: Allowance) -> None:
        for entrant in entrants:
            if given and (stops := entrant.stops.keys() & set(LIMITING_STOPS)):
                raise ValueError(
                    f"vary.{min(stops)} would have no effect: the study sets every run's budget"
                )
        self._entrants = entrants
        bases = [entrant.base for entrant in entrants if entrant.base is not None]
        self._allowances: dict[str, Allowance] = {}
        # The variants whose budget is what another run spends, and the name of that run.
        self._pacer_of: dict[str, str] = {}
        self._pacers: dict[str, Search] = {}
        for entrant in entrants:
            if entrant.base is None:
                continue
            stated = (stated_budget(base, entrant.stops) for base in bases)
            self._allowances[entrant.name] = given or Allowance.smallest(stated)
            if not given and not stated_budget(entrant.base, entrant.stops):
                self._pacer_of[entrant.name] = self._add_pacer(
                    with_stops(entrant.base, entrant.stops)
                )

    def run(self, runner: Runner) -> list[Record]:
        """Each variant's record on each split, in the order of data sets, splits and variants."""
        methods: dict[str, Method] = {
            entrant.name: self._within(entrant, self._allowances.get(entrant.name))
            for entrant in self._entrants
            if entrant.name not in self._pacer_of
        }
        methods |= self._pacers
        # Split by split, so that a study that is cut short has whole pairs.
        runner.run([Job(*place, *named) for place in runner.places for named in methods.items()])
        runner.run(self._paced_jobs(runner))
        return [
            runner.records[*place, entrant.name]
            for place in runner.places
            for entrant in self._entrants
        ]

    def budgets(self, runner: Runner) -> dict[str, str]:
        """Each data set's budget in words, once the study has run."""
        stated = [str(one) for one in dict.fromkeys(self._allowances.values()) if one]
        spent: dict[str, list[int]] = {dataset: [] for dataset, _ in runner.places}
        for (dataset, _, variant), record in runner.records.items():
            if variant in self._pacers and "error" not in record:
                spent[dataset].append(record["evaluations"])
        budgets = {}
        for dataset, counts in spent.items():
            budgets[dataset] = ", or ".join(stated)
            if counts:
                budgets[dataset] += "; where a base sets its own length, " if stated else ""
                budgets[dataset] += (
                    f"what the base spent on each split, from {min(counts):,} to {max(counts):,} "
                    "evaluations"
                )
        return budgets

    def _add_pacer(self, pacer: Search) -> str:
        """Name the run that sets a budget: the variant that is the same search, if there is one."""
        known: Mapping[str, Method] = {
            one.name: one.method for one in self._entrants
        } | self._pacers
        digest = fingerprint(pacer)
        same = (name for name, method in known.items() if fingerprint(method) == digest)
        name = next(same, f"(budget {len(self._pacers) + 1})")
        self._pacers[name] = pacer
        return name

    def _paced_jobs(self, runner: Runner) -> list[Job]:
        jobs = []
        for place in runner.places:
            for entrant in self._entrants:
                if entrant.name not in self._pacer_of:
                    continue
                pacer = self._pacer_of[entrant.name]
                paced = runner.records[*place, pacer]
                if "error" in paced:
                    if pacer != entrant.name:
                        cause = (
                            f"the base strategy, which sets the budget, failed: {paced['error']}"
                        )
                        job = Job(*place, entrant.name, entrant.method)
                        runner.keep(job, failure(RuntimeError(cause)))
                    continue
                spent = Allowance(
                    max(paced["evaluations"], 1), self._pacers[pacer].strategy.max_seconds
                )
                allowance = Allowance.smallest([spent, self._allowances[entrant.name]])
                if pacer != entrant.name or allowance != spent:
                    jobs.append(Job(*place, entrant.name, self._within(entrant, allowance)))
        return jobs

    @staticmethod
    def _within(entrant: Entrant, allowance: Allowance | None) -> Method:
        if allowance is None or not isinstance(entrant.method, Search):
            return entrant.method
        return allowance.imposed_on(entrant.method)
