"""How a study scales: the speed-up on two cores, the time outside its runs, and false alarms."""

import argparse
import tempfile
import time
from dataclasses import dataclass

import numpy as np
from evosel_plugins import BiasedMutation

import evosel
from experiments.reporting import read_options, show

VARY = {"crossover": ["uniform", "one_point"]}


def timed_study(**settings: object) -> tuple[evosel.Study, float]:
    began = time.perf_counter()
    study = evosel.ablate("ishibuchi", VARY, datasets=["wine"], baselines=False, **settings)
    return study, time.perf_counter() - began


def speedup(options: argparse.Namespace) -> None:
    sizes = {"repeats": 2, "max_evaluations": 200} if options.quick else {"repeats": 60}
    serial, alone = timed_study(n_jobs=1, random_state=0, **sizes)
    rows = [{"workers": 1, "runs": len(serial.runs), "seconds": f"{alone:.2f}"}]
    for label in "2, with their start", "2, already started":
        study, seconds = timed_study(n_jobs=2, random_state=0, **sizes)
        same = study.runs.drop(columns="seconds").equals(serial.runs.drop(columns="seconds"))
        measured = {"seconds": f"{seconds:.2f}", "speed-up": f"{alone / seconds:.2f}"}
        rows.append({"workers": label, "runs": len(study.runs), **measured, "same rows": str(same)})
    show("Speed-up", rows, options.output / "speedup.csv")


def overhead(options: argparse.Namespace) -> None:
    sizes = {"repeats": 3 if options.quick else 500, "max_evaluations": 3000, "random_state": 0}
    timed_study(n_jobs=options.jobs, repeats=4, max_evaluations=100)
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for label, workers, output in ("no", 1, None), ("no", 2, None), ("yes", 1, folder):
            study, seconds = timed_study(n_jobs=workers, output=output, **sizes)
            inside = study.runs["seconds"].sum() / workers
            rows.append(
                {
                    "workers": workers,
                    "folder, report and plots": label,
                    "runs": len(study.runs),
                    "ms a run": f"{1000 * study.runs['seconds'].mean():.1f}",
                    "seconds": f"{seconds:.2f}",
                    "outside the runs": f"{1 - inside / seconds:.1%}",
                }
            )
    show("Time outside the runs", rows, options.output / "overhead.csv")


@dataclass
class OtherLuck:
    """The biased mutation on a random stream of its own: an equal strategy that is not a copy."""

    stream: int

    def __call__(
        self, genomes: np.ndarray, rng: np.random.Generator, problem: evosel.Problem
    ) -> np.ndarray:
        own = np.random.default_rng([self.stream, rng.integers(2**62)])
        return BiasedMutation()(genomes, own, problem)


def alarms(options: argparse.Namespace) -> None:
    rng, studies, rows = np.random.default_rng(0), 2 if options.quick else 200, []
    for n_datasets, repeats in (1, 10), (10, 1):
        called = 0
        for _ in range(studies):
            labels = np.arange(60) % 2
            tables = [(rng.normal(labels[:, None], 1, (60, 4)), labels) for _ in range(n_datasets)]
            study = evosel.ablate(
                evosel.Strategy.preset("ishibuchi").replace(generations=5),
                {"mutation": [OtherLuck(1), OtherLuck(2)]},
                datasets=tables,
                repeats=repeats,
                baselines=False,
                random_state=rng,
            )
            effect = study.effects().iloc[0]
            called += effect["significant"]
        setting = {"test": effect["test"], "data sets": n_datasets, "splits": repeats}
        rows.append(setting | {"studies": studies, "called different": f"{called / studies:.1%}"})
    show("Two equal strategies", rows, options.output / "alarms.csv")


def main() -> None:
    parts = {"speedup": speedup, "overhead": overhead, "alarms": alarms}
    options = read_options(__doc__, "bench_studies", tuple(parts))
    timed_study(repeats=1, max_evaluations=200)  # loads the compiled code
    for part in options.parts:
        parts[part](options)


if __name__ == "__main__":
    main()
