"""Gets a study's records: from its folder where that is safe, and otherwise by running them."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from typing import Any

from evosel.fingerprint import fingerprint
from evosel.results.versions import plugin_versions
from evosel.studies.outline import Outline, Record, place_of
from evosel.studies.running.measuring import Job
from evosel.studies.running.parallel import run_jobs
from evosel.studies.running.reuse import Digests
from evosel.studies.storage.store import Store
from evosel.studies.trials.methods import NoSelection, Search
from evosel.studies.trials.testbed import Testbed

# A data set's name, a position in its splits, and a variant's name.
Place = tuple[str, int, str]


class Runner:
    """Does jobs, and keeps their records in memory and in the store.

    The user's own code may read values that no digest sees. So a variant that has any always runs
    its first split on each data set, and its other runs are reused only if that one is unchanged.

    Attributes:
        places: each data set's name with each position in its splits.
        records: the latest record of each job, by its place and variant.
    """

    def __init__(
        self,
        outline: Outline,
        testbeds: Mapping[str, Testbed],
        store: Store | None,
        n_jobs: int | None,
        on_record: Callable[[Job, bool], object],
    ) -> None:
        self.places = [(name, n) for name, bed in testbeds.items() for n in range(len(bed.splits))]
        self.records: dict[Place, Record] = {}
        self._outline, self._testbeds, self._store = outline, testbeds, store
        self._n_jobs, self._on_record = n_jobs, on_record
        self._keys: dict[Place, str] = {}
        self._reused: set[Place] = set()
        self._digests = Digests()
        self._dataset_digests = {
            name: self._digests.of(_what_matters_of_data(name, testbed))
            for name, testbed in testbeds.items()
        }

    @property
    def reused(self) -> int:
        """How many of the variants' records came from the store."""
        return sum(variant in self._outline.design.names for *_, variant in self._reused)

    def run(self, jobs: list[Job]) -> None:
        """Get a record for each job."""
        if not jobs:
            return
        digests, with_own_code = self._digests_of(jobs)
        checks: dict[tuple[str, str], Job] = {}
        if self._store:
            for job in with_own_code:
                checks.setdefault((job.dataset, job.variant), job)
        outcomes: dict[tuple[str, str], str] = {}

        def set_key(job: Job) -> str:
            outcome = outcomes.get((job.dataset, job.variant))
            key = self._keys[_place(job)] = fingerprint([digests[_place(job)], outcome])
            return key

        for job, record in self._finishing(list(checks.values())):
            outcomes[job.dataset, job.variant] = fingerprint(record | {"seconds": None})
            if not self._reuse(job, set_key(job)):
                self.keep(job, record)
        rest = [job for job in jobs if checks.get((job.dataset, job.variant)) is not job]
        missing = [job for job in rest if not self._reuse(job, set_key(job))]
        if self._store:
            self._store.describe(self._outline, self._planned())
        for job, record in self._finishing(missing):
            self.keep(job, record)

    def keep(self, job: Job, measured: Record) -> None:
        """Take this as the job's record."""
        if _place(job) not in self._keys:  # it failed before it could be run
            self._keys[_place(job)] = fingerprint([_place(job), measured])
        record = self.records[_place(job)] = self._identity(_place(job)) | measured
        self._reused.discard(_place(job))
        if self._store:
            self._store.add(record)
        self._on_record(job, False)

    def _reuse(self, job: Job, key: str) -> bool:
        stored = self._store.finished(key) if self._store else None
        if stored is None:
            return False
        self.records[_place(job)] = stored | self._identity(_place(job))
        self._reused.add(_place(job))
        self._on_record(job, True)
        return True

    def _finishing(self, jobs: list[Job]) -> Iterator[tuple[Job, Record]]:
        with closing(run_jobs(jobs, self._testbeds, self._n_jobs)) as finished:
            yield from finished

    def _digests_of(self, jobs: list[Job]) -> tuple[dict[Place, str], list[Job]]:
        """For each job, a digest of all that its record depends on; and the jobs with own code."""
        methods = {id(job.method): job.method for job in jobs}
        method_digests = {
            key: self._digests.of(_what_matters_of_method(one)) for key, one in methods.items()
        }
        digests, with_own_code = {}, []
        # Variants that look alike are still run apart, since no digest sees all that they read.
        alike = Counter[str]()
        for job in jobs:
            split = self._testbeds[job.dataset].splits[job.split]
            data, own_scores = self._dataset_digests[job.dataset]
            method, own_method = method_digests[id(job.method)]
            digest = fingerprint([data, split.train, split.test, split.seed, method])
            alike[digest] += 1
            digests[_place(job)] = f"{digest} {alike[digest]}"
            if own_scores or own_method:
                with_own_code.append(job)
        return digests, with_own_code

    def _planned(self) -> list[Record]:
        """Every run of the study, with an empty key if its budget is not known yet."""
        names = self._outline.design.names
        return [place_of(self._identity((*place, name))) for place in self.places for name in names]

    def _identity(self, place: Place) -> Record:
        dataset, number, variant = place
        split = self._testbeds[dataset].splits[number]
        where = {"repeat": split.repeat, "fold": split.fold, "seed": split.seed}
        return {"key": self._keys.get(place, ""), "dataset": dataset, "variant": variant, **where}


def _place(job: Job) -> Place:
    return job.dataset, job.split, job.variant


def _what_matters_of_data(name: str, testbed: Testbed) -> list[Any]:
    """All of a data set that a run on one of its splits depends on."""
    table = testbed.table
    data = [table.X, table.y, table.given_groups, table.usable_columns, testbed.untested_classes]
    return [name, data, testbed.scores, testbed.scoring, testbed.cv]


def _what_matters_of_method(method: Any) -> Any:
    """What of a method can change its runs."""
    if isinstance(method, NoSelection):
        return method.classifier
    if isinstance(method, Search):
        options = {name: value for name, value in method.options.items() if value is not None}
        return dataclasses.replace(method, options=options), plugin_versions(method.strategy)
    return method
