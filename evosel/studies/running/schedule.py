"""Which runs a study does, in which order, and on what budget.

A strategy such as `auto` decides for itself how long to search. It runs first, as it is, and the
variants that were made from it then get what it spent on each split.
"""

from collections.abc import Mapping

from evosel.fingerprint import fingerprint
from evosel.studies.outline import Record
from evosel.studies.planning.budget import LIMITING_STOPS, RunBudget, stated_budget, with_stops
from evosel.studies.planning.variants import PlannedVariant
from evosel.studies.running.measuring import Job, failure
from evosel.studies.running.runner import Runner
from evosel.studies.trials.methods import Method, Search


class Schedule:
    """Runs every variant on every split, each within its budget.

    Args:
        variants: the variants, baselines included.
        given: the budget that the user gave for every search, which may have no limits.
    """

    def __init__(self, variants: list[PlannedVariant], given: RunBudget) -> None:
        for variant in variants:
            if given and (stops := variant.stops.keys() & set(LIMITING_STOPS)):
                raise ValueError(
                    f"vary.{min(stops)} would have no effect: the study sets every run's budget"
                )
        self._variants = variants
        bases = [variant.base for variant in variants if variant.base is not None]
        self._budgets: dict[str, RunBudget] = {}
        # The variants whose budget is what another run spends, and the name of that run.
        self._budget_run_of: dict[str, str] = {}
        self._budget_runs: dict[str, Search] = {}
        for variant in variants:
            if variant.base is None:
                continue
            stated = (stated_budget(base, variant.stops) for base in bases)
            self._budgets[variant.name] = given or RunBudget.smallest(stated)
            if not given and not stated_budget(variant.base, variant.stops):
                self._budget_run_of[variant.name] = self._add_budget_run(
                    with_stops(variant.base, variant.stops)
                )

    def run(self, runner: Runner) -> list[Record]:
        """Each variant's record on each split, in the order of data sets, splits and variants."""
        methods: dict[str, Method] = {
            variant.name: self._within(variant, self._budgets.get(variant.name))
            for variant in self._variants
            if variant.name not in self._budget_run_of
        }
        methods |= self._budget_runs
        # Split by split, so that a study that is cut short has whole pairs.
        runner.run([Job(*place, *named) for place in runner.places for named in methods.items()])
        runner.run(self._jobs_that_follow(runner))
        return [
            runner.records[*place, variant.name]
            for place in runner.places
            for variant in self._variants
        ]

    def budgets(self, runner: Runner) -> dict[str, str]:
        """Each data set's budget in words, once the study has run."""
        stated = [str(one) for one in dict.fromkeys(self._budgets.values()) if one]
        spent: dict[str, list[int]] = {dataset: [] for dataset, _ in runner.places}
        for (dataset, _, variant), record in runner.records.items():
            if variant in self._budget_runs and "error" not in record:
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

    def _add_budget_run(self, budget_run: Search) -> str:
        """Name the run that sets a budget: the variant that is the same search, if there is one."""
        known: Mapping[str, Method] = {
            one.name: one.method for one in self._variants
        } | self._budget_runs
        digest = fingerprint(budget_run)
        same = (name for name, method in known.items() if fingerprint(method) == digest)
        name = next(same, f"(budget {len(self._budget_runs) + 1})")
        self._budget_runs[name] = budget_run
        return name

    def _jobs_that_follow(self, runner: Runner) -> list[Job]:
        jobs = []
        for place in runner.places:
            for variant in self._variants:
                if variant.name not in self._budget_run_of:
                    continue
                budget_run = self._budget_run_of[variant.name]
                record = runner.records[*place, budget_run]
                if "error" in record:
                    if budget_run != variant.name:
                        cause = (
                            f"the base strategy, which sets the budget, failed: {record['error']}"
                        )
                        job = Job(*place, variant.name, variant.method)
                        runner.keep(job, failure(RuntimeError(cause)))
                    continue
                spent = RunBudget(
                    max(record["evaluations"], 1),
                    self._budget_runs[budget_run].strategy.max_seconds,
                )
                budget = RunBudget.smallest([spent, self._budgets[variant.name]])
                if budget_run != variant.name or budget != spent:
                    jobs.append(Job(*place, variant.name, self._within(variant, budget)))
        return jobs

    @staticmethod
    def _within(variant: PlannedVariant, budget: RunBudget | None) -> Method:
        if budget is None or not isinstance(variant.method, Search):
            return variant.method
        return budget.imposed_on(variant.method)
