"""A run as it stands between two generations, and its file.

The file is a NumPy .npz archive, read without pickle: arrays, and one JSON document, `meta`.
"""

import itertools
import json
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from evosel.atomic import write_atomically
from evosel.data.population import Population
from evosel.evolution.run import ActiveRun

FORMAT = 2

_GROUPS = ("population", "best", "best_by_size")
_ARRAY_MARK = "__array__"


@dataclass
class Snapshot:
    """The contents of a checkpoint. Taking one is cheap, so the loop does it every generation.

    Attributes:
        meta: The seed, the job's digests, the counters, the generator and `run.state`.
        arrays: The packed populations, and the arrays of `run.state`.
        log, cache: The run's own logbook and cache of scores. Both only grow, so the snapshot
            is their first `log_length` and `cache_length` entries.
    """

    meta: dict[str, Any]
    arrays: dict[str, np.ndarray]
    log: list[dict[str, Any]]
    log_length: int
    cache: dict[bytes, Any]
    cache_length: int

    @classmethod
    def of(cls, run: ActiveRun, job: dict[str, str]) -> Snapshot:
        """Take a snapshot that later generations do not change."""
        arrays: dict[str, np.ndarray] = {}
        meta = {
            "format": FORMAT,
            "python": sys.implementation.cache_tag,
            "job": job,
            "seed": run.seed,
            "rng": run.rng.bit_generator.state,
            "generation": run.generation,
            "improved_at": run.improved_at,
            "evaluations": run.evaluations,
            "seconds": run.seconds,
            "finished": run.finished,
            "floor": run.evaluator.floor,
            "state": _without_arrays(run.state, arrays),
        }
        for name, group in zip(_GROUPS, (run.population, run.best, run.best_by_size), strict=True):
            if group is not None:
                arrays[f"{name}_genomes"] = np.packbits(group.genomes, axis=1)
                arrays[f"{name}_fitness"] = group.fitness.copy()
                arrays[f"{name}_scores"] = group.scores.copy()
        cache = run.evaluator.cache
        return cls(meta, arrays, run.logbook, len(run.logbook), cache, len(cache))

    @classmethod
    def read(cls, path: Path) -> Snapshot:
        """Read a file of this format or of an earlier one."""
        try:
            with path.open("rb") as file:
                arrays = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
            meta = json.loads(arrays.pop("meta").tobytes())
            if (version := meta["format"]) in range(1, FORMAT + 1):
                keys, scores = map(bytes, arrays.pop("keys")), arrays.pop("scores").tolist()
                log, cache = meta.pop("log"), dict(zip(keys, scores, strict=True))
                return cls(meta, arrays, log, len(log), cache, len(cache))
        except (zipfile.BadZipFile, KeyError, ValueError, TypeError, EOFError) as error:
            raise ValueError(f"{path} is not an evosel checkpoint, or is damaged") from error
        raise ValueError(f"{path} has checkpoint format {version}; this evosel reads 1 to {FORMAT}")

    def write(self, path: Path) -> None:
        """Replace the file atomically."""
        meta = self.meta | {"log": self.log[: self.log_length]}
        cache = dict(itertools.islice(self.cache.items(), self.cache_length))
        keys = np.frombuffer(b"".join(cache), np.uint8)
        arrays: dict[str, Any] = self.arrays | {
            "meta": np.frombuffer(json.dumps(meta, default=np.generic.item).encode(), np.uint8),
            "keys": keys.reshape(len(cache), -1) if cache else keys.reshape(0, 0),
            "scores": np.array(list(cache.values())),
        }
        with write_atomically(path) as temporary, temporary.open("wb") as file:
            np.savez(file, **arrays)

    @property
    def job(self) -> dict[str, str]:
        """A digest of each part of the job."""
        return self.meta["job"]

    @property
    def is_from_earlier_format(self) -> bool:
        """Whether an earlier release wrote it, whose scores and algorithms may have differed."""
        return self.meta["format"] < FORMAT

    @property
    def is_from_other_python(self) -> bool:
        """Whether its digests of the user's code may be of other bytecode. Format 1 omits it."""
        return self.meta.get("python") != sys.implementation.cache_tag

    def restore(self, run: ActiveRun) -> None:
        """Put the run's population, log, counters and state where the snapshot has them."""
        meta, length = self.meta, run.problem.layout.length
        run.generation, run.improved_at = meta["generation"], meta["improved_at"]
        run.problem.budget.evaluations = meta["evaluations"]
        run.finished = meta.get("finished", False)
        run.state = _with_arrays(meta["state"], self.arrays)
        run.rng.bit_generator.state = meta["rng"]
        run.logbook.extend(self.log)
        for record in run.logbook:
            record.setdefault("diversity", np.nan)  # format 1 has none
        run.population, run.best, run.best_by_size = (self._group(name, length) for name in _GROUPS)

    def restore_scores(self, run: ActiveRun) -> None:
        """Give a restored run, once it is set up, the scores that go with its population."""
        if not (self.is_from_earlier_format or self.is_from_other_python):
            # A fitness may give up on hopeless subsets by estimate, so what it knew matters too.
            run.evaluator.floor, run.evaluator.cache = self.meta["floor"], self.cache
            return
        assert run.population is not None
        genomes = run.population.genomes
        if run.best is not None:
            genomes = np.concatenate((genomes, run.best.genomes))
        scores = run.signed(run.toolbox.evaluate_batch(genomes))
        size = len(run.population)
        run.population, run.best = Population.of(genomes[:size], scores[:size]), None
        run.keep_if_best(genomes, scores)
        # Any other algorithm gets the chance to set up its own state.
        is_genetic = "selection" not in run.strategy.unused_fields
        run.needs_new_start = not is_genetic or size != run.strategy.population_size

    def _group(self, name: str, length: int) -> Population | None:
        if f"{name}_genomes" not in self.arrays:
            return None
        genomes = np.unpackbits(self.arrays[f"{name}_genomes"], axis=1, count=length).view(bool)
        fitness, scores = self.arrays[f"{name}_fitness"], self.arrays[f"{name}_scores"]
        return Population(genomes, fitness, scores if scores.ndim > 1 else None)


def _without_arrays(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """A copy of the state for JSON, with each array moved to `arrays` and its name left behind."""
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        name = f"state_{len(arrays)}"
        arrays[name] = np.array(value)
        return {_ARRAY_MARK: name, "scalar": isinstance(value, np.generic)}
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {key: _without_arrays(item, arrays) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_arrays(item, arrays) for item in value]
    if value is None or isinstance(value, str | int | float):
        return value
    raise TypeError(
        "run.state may hold NumPy arrays, numbers and text, in lists and in dicts with text keys, "
        f"but a component put in {type(value).__name__}: {value!r:.60}"
    )


def _with_arrays(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(value, list):
        return [_with_arrays(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    if _ARRAY_MARK in value:
        array = arrays[value[_ARRAY_MARK]]
        return array[()] if value["scalar"] else array
    return {key: _with_arrays(item, arrays) for key, item in value.items()}
