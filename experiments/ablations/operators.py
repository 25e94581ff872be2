"""The project's ablation: the two papers' operators crossed, and what each part of auto adds."""

import argparse
from typing import Any

import evosel
from experiments.reporting import read_options, show, with_interval

BUNDLED = "iris", "wine", "breast_cancer"
FILES = (
    "australian.csv",
    "bupa.csv",
    "colon.csv.gz",
    "glass.csv",
    "heart.csv",
    "hepatitis.csv",
    "musk1.csv.gz",
    "sonar.csv",
    "vote.csv",
)
MEASURES = {
    "test_accuracy": "held-out accuracy",
    "search_accuracy": "search accuracy",
    "feature_fraction": "features kept",
    "instance_fraction": "instances kept",
}
AUTO_PARTS = (
    "algorithm",
    "fitness",
    "initialization",
    "selection",
    "crossover",
    "mutation",
    "improvement",
    "population_size",
)
COUNTED_HITS = {"name": "accuracy_reduction", "alpha": 0.9}


def papers() -> dict[str, Any]:
    """Each factor's first level is Ishibuchi et al.'s, and its second Prakash and Murty's."""
    vary = {
        "selection": {
            "truncation": "random_pair_truncation",
            "remainder": "stochastic_remainder_elitism",
        },
        "crossover": ["uniform", "one_point"],
        # Both levels flip feature bits at 0.01, so that they differ in the bias alone.
        "mutation": {"biased": "biased", "plain": "bit_flip"},
        "fitness": ["weighted", "accuracy"],
    }
    return {"strategy": "ishibuchi", "vary": vary, "max_evaluations": 10_000}


def auto_with_its_parts_named() -> evosel.Strategy:
    """`auto` would choose other operators for another fitness, unless they are given."""
    chosen = evosel.select(*evosel.load_dataset("iris"), random_state=0).strategy
    return evosel.Strategy.preset("auto").replace(
        **{field: getattr(chosen, field) for field in AUTO_PARTS}
    )


def auto() -> dict[str, Any]:
    """Each part taken out, or replaced by the plainest that there is."""
    vary = {
        "fitness": {"counted hits": COUNTED_HITS},
        "fitness__instance_price": [0.3],
        "scaling": ["minmax"],
        "initialization": ["random"],
        "selection": ["random_pair_truncation"],
        "crossover": [None],
        "mutation": [None, "bit_flip"],
        "improvement": [None],
        "generations": [0],
    }
    return {"strategy": auto_with_its_parts_named(), "vary": vary, "design": "one_at_a_time"}


def crossed() -> dict[str, Any]:
    """The three parts of `auto` that use the margin, since one may make up for another."""
    base = auto_with_its_parts_named()
    vary = {
        "fitness": {"margin": base.fitness, "counted hits": COUNTED_HITS},
        "initialization": {"planned": base.initialization, "random": "random"},
        "improvement": {"swaps": base.improvement, "none": None},
    }
    return {"strategy": base, "vary": vary, "baselines": ["no_selection"]}


def data_sets(options: argparse.Namespace) -> list[Any]:
    """The bundled sets, and the files that are there."""
    found: list[Any] = list(BUNDLED[: 1 if options.quick else None])
    for file in FILES:
        if options.data is None or not (path := options.data / file).exists():
            print(f"Skipped {file}: it is not in {options.data or 'a --data folder'}")
        else:
            ignored = ["split"] if "split" in evosel.files.read_table(path).X else []
            found.append({"path": path, "target": "class", "ignore": ignored})
    return found


def effect_rows(study: evosel.Study) -> list[dict[str, Any]]:
    """Every effect, and each interaction that is clear on some measure."""
    rows: dict[tuple[str, str], dict[str, Any]] = {}
    for method in study.effects, study.interactions:
        tables = {name: method(metric) for metric, name in MEASURES.items()}
        is_clear = sum(table["significant"] for table in tables.values()) > 0
        for name, table in tables.items():
            for _, row in (table if method == study.effects else table[is_clear]).iterrows():
                labels = {"factor": row["factor"], "level": row["level"]}
                rows.setdefault((row["factor"], row["level"]), labels)[name] = with_interval(row)
    return list(rows.values())


def main() -> None:
    parts = {"papers": papers, "auto": auto, "crossed": crossed}
    options = read_options(__doc__, "ablation", tuple(parts))
    datasets = data_sets(options)
    for part in options.parts:
        settings = parts[part]() | {"cv": 5, "repeats": 1, "output": options.output / part}
        if options.quick:
            settings |= {"cv": 0.7, "max_evaluations": 60, "output": None}
            settings["vary"].pop("generations", None)  # the budget now sets them
        study = evosel.ablate(
            **settings, datasets=datasets, random_state=0, n_jobs=options.jobs, progress=True
        )
        print(f"\n{study}")
        title = "Effects in points, with 95% intervals; * is p < 0.05 after Holm's correction"
        show(title, effect_rows(study), options.output / f"{part}.csv")
        if len(study.failures):
            raise SystemExit(f"{len(study.failures)} runs failed")


if __name__ == "__main__":
    main()
