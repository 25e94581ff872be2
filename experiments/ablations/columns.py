"""What evolution adds to the rankings that the search for a model's columns starts from.

    python -m experiments.ablations.columns [--data FOLDER] [--quick] [MODEL ...]

FOLDER is that of the benchmark of columns. Without it, the table is one of scikit-learn's.
"""

import argparse
import warnings

import evosel
from experiments.benchmarks.column_protocol import Split, splits, table_names
from experiments.benchmarks.row_protocol import model_for
from experiments.reporting import read_options, show, with_interval

KEPT_COLUMNS, FEWEST_COLUMNS = 5, 20
# Each model takes the tables whose `Split.work` is at most this, so that its study takes minutes.
MOST_WORK = {"linear": 1_500_000, "boosting": 400_000, "svm": 40_000}
MEASURES = {"test_accuracy": "Held-out accuracy", "search_fitness": "Search accuracy"}


def tables(options: argparse.Namespace, most_work: int) -> list[Split]:
    """The first split of each table that has classes and enough columns to choose from."""
    firsts = (next(splits(name, options.data)) for name in table_names(options.data))
    return [
        split
        for split in firsts
        if split.n_classes and split.X.shape[1] >= FEWEST_COLUMNS and split.work <= most_work
    ]


def compared(kind: str, options: argparse.Namespace) -> dict[str, object]:
    chosen = tables(options, MOST_WORK[kind])
    study = evosel.ablate(
        "auto",
        {"generations": [0]},
        design="one_at_a_time",
        datasets={split.table: (split.X, split.y) for split in chosen},
        estimator=model_for(kind, chosen[0]),
        only="columns",
        max_features=KEPT_COLUMNS,
        scoring="accuracy",
        repeats=2 if options.quick else 3,
        baselines=False,
        random_state=0,
        n_jobs=options.jobs,
    )
    if len(study.failures):
        raise SystemExit(f"{len(study.failures)} runs failed")
    study.runs.to_csv(options.output / f"{kind}-runs.csv", index=False)
    effects = {name: with_interval(study.effects(m).iloc[0]) for m, name in MEASURES.items()}
    evolved, start = study.summary()["seconds"]
    return {"Model": kind, "Tables": len(chosen), **effects, "Time": f"{start / evolved:.2f}x"}


def main() -> None:
    options = read_options(__doc__, "column-ablation", tuple(MOST_WORK))
    with warnings.catch_warnings(action="ignore", category=evosel.LeakWarning):
        rows = [compared(kind, options) for kind in options.parts]
    title = "Stopping before any evolution: changes in points, with 95% intervals"
    show(title, rows, options.output / "columns.csv")


if __name__ == "__main__":
    main()
