"""Saves a run between generations, and resumes it exactly.

A checkpoint is a NumPy .npz archive, read without pickle: arrays, and one JSON document, `meta`.
"""

import json
import os
import time
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from evosel.atomic import write_atomically
from evosel.data.population import Population
from evosel.evolution.run import Run
from evosel.fingerprint import fingerprint
from evosel.strategy.strategy import STOPS

FORMAT = 1

_COUNTERS = ("generation", "improved_at", "evaluations", "seconds", "state")
_LEAST_PAUSE_SECONDS = 1.0
_PAUSE_PER_WRITE_TIME = 20


class Checkpoint:
    """The checkpoint file of one job. Called after each generation, it saves when that is due."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self._due = 0.0
        self._meta: dict[str, Any] = {}
        self._arrays: dict[str, np.ndarray] = {}
        self._job: dict[str, str] = {}
        if self.path.exists() and self.path.stat().st_size:
            self._read()
        elif not os.access(self.path.resolve().parent, os.W_OK):
            raise ValueError(f"cannot write the checkpoint {self.path}: check its folder")

    @property
    def seed(self) -> int | None:
        """The seed of the saved run, if there is one."""
        return self._meta.get("seed")

    def attach(self, run: Run, **also: Any) -> None:
        """Put `run` where the saved one stopped. Only its budgets may differ."""
        problem = run.problem
        parts = {
            "data": problem.X,
            "labels": problem.y,
            "seed": run.seed,
            "limits": problem.limits.given,
            **{
                name: getattr(problem, name)
                for name in ("validation", "groups", "estimator", "fit_params", "only")
            },
            **{
                name: part
                for name, part in run.strategy.get_params(deep=False).items()
                if name not in STOPS
            },
            **also,
        }
        self._job = {name: fingerprint(part) for name, part in parts.items()}
        if not self._meta:
            return
        if differing := [
            name for name in self._job if self._job[name] != self._meta["job"].get(name)
        ]:
            raise ValueError(
                f"the checkpoint {self.path} is from another job: it differs in "
                f"{', '.join(differing)}. Delete it, or choose another path, to start afresh"
            )
        meta, arrays = self._meta, self._arrays
        for name in _COUNTERS:
            setattr(run, name, meta[name])
        run.rng.bit_generator.state = meta["rng"]
        run.logbook.extend(meta["log"])
        run.population, run.best = (
            _unpack(arrays, name, problem.layout.length) for name in ("population", "best")
        )
        # A fitness may give up on hopeless subsets by estimate, so what it knew matters too.
        run.evaluator.floor = meta["floor"]
        run.evaluator.cache = dict(
            zip(map(bytes, arrays["keys"]), arrays["scores"].tolist(), strict=True)
        )

    def __call__(self, run: Run) -> None:
        if time.monotonic() >= self._due:
            self.save(run)

    def save(self, run: Run) -> None:
        """Write the run as it stands between two generations."""
        began = time.monotonic()
        cache = run.evaluator.cache
        meta = {name: getattr(run, name) for name in _COUNTERS} | {
            "format": FORMAT,
            "job": self._job,
            "seed": run.seed,
            "rng": run.rng.bit_generator.state,
            "log": run.logbook,
            "floor": run.evaluator.floor,
        }
        document = json.dumps(meta, default=_plain_number).encode()
        arrays: dict[str, Any] = {
            "meta": np.frombuffer(document, np.uint8),
            "keys": np.frombuffer(b"".join(cache), np.uint8).reshape(
                len(cache), -1 if cache else 0
            ),
            "scores": np.array(list(cache.values())),
        }
        for name, group in ("population", run.population), ("best", run.best):
            if group is not None:
                arrays[f"{name}_genomes"] = np.packbits(group.genomes, axis=1)
                arrays[f"{name}_fitness"], arrays[f"{name}_scores"] = group.fitness, group.scores
        with write_atomically(self.path) as temporary, temporary.open("wb") as file:
            np.savez(file, **arrays)
        now = time.monotonic()
        self._due = now + max(_LEAST_PAUSE_SECONDS, _PAUSE_PER_WRITE_TIME * (now - began))

    def _read(self) -> None:
        try:
            with self.path.open("rb") as file:
                self._arrays = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
            self._meta = json.loads(self._arrays["meta"].tobytes())
            version = self._meta["format"]
        except (zipfile.BadZipFile, KeyError, ValueError, EOFError) as error:
            raise ValueError(f"{self.path} is not an evosel checkpoint, or is damaged") from error
        if version != FORMAT:
            raise ValueError(
                f"{self.path} has checkpoint format {version}; this evosel reads {FORMAT}"
            )


def _unpack(arrays: dict[str, np.ndarray], name: str, length: int) -> Population | None:
    if f"{name}_genomes" not in arrays:
        return None
    genomes = np.unpackbits(arrays[f"{name}_genomes"], axis=1, count=length).view(bool)
    scores = arrays[f"{name}_scores"]
    return Population(genomes, arrays[f"{name}_fitness"], scores if scores.ndim > 1 else None)


def _plain_number(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"run.state may hold only what JSON can, and a component put in {type(value)}")
