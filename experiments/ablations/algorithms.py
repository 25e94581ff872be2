"""Compare all the algorithms on one budget, by their fitness and on held-out rows.

python -m experiments.ablations.algorithms [--data FOLDER] [--quick]
"""

import pandas as pd

import evosel
from experiments.reporting import read_options, show

EVALUATIONS = 5000
BUILT_IN_TABLES = ("iris", "wine", "breast_cancer")
SUITE_TABLES = ("australian", "bupa", "glass", "heart", "hepatitis", "sonar", "vote")


def strategies():
    """Each algorithm on `ishibuchi`'s encoding and fitness, then the presets with their own."""
    base = evosel.Strategy.preset("ishibuchi")
    biased_halves = {"name": "half_uniform", "add_rate": 0.25}
    alike = {
        "genetic": base,
        "islands": base.replace(algorithm="islands"),
        "chc": base.replace(algorithm="chc", crossover=biased_halves, mutation=None),
        "coevolution": base.replace(algorithm="coevolution"),
        "pbil": base.replace(algorithm="pbil"),
        "umda": base.replace(algorithm={"name": "pbil", "learning_rate": 1}),
        "pso, S-shaped": base.replace(algorithm="pso"),
        "pso, V-shaped": base.replace(algorithm={"name": "pso", "transfer": "v"}),
        "differential": base.replace(algorithm="differential"),
        "random": evosel.Strategy.preset("random"),
    }
    return alike, {name: evosel.Strategy.preset(name) for name in ("feature_weights", "ifs_coco")}


def main():
    options = read_options(__doc__, "algorithms", ("comparison",))
    tables = {name: evosel.load_dataset(name) for name in BUILT_IN_TABLES}
    if options.data:
        for name in SUITE_TABLES:
            frame = pd.read_csv(options.data / "suite" / f"{name}.csv")
            tables[name] = frame.drop(columns=["class", "split"], errors="ignore"), frame["class"]
    alike, others = strategies()
    study = evosel.ablate(
        "ishibuchi",
        {"strategy": alike | others},
        datasets={"iris": tables["iris"]} if options.quick else tables,
        repeats=1 if options.quick else 5,
        max_evaluations=200 if options.quick else EVALUATIONS,
        baselines=["no_selection"],
        random_state=0,
        n_jobs=options.jobs,
    )
    runs = study.runs.assign(method=lambda runs: runs["strategy"].fillna("no selection"))
    same_fitness = runs[runs["method"].isin(alike)]
    fitness = same_fitness.pivot_table("search_fitness", ["dataset", "repeat"], "method")
    ranks = fitness.rank(axis=1, ascending=False).mean()
    wins = fitness.gt(fitness["random"], axis=0).sum()
    measures = ["test_accuracy", "feature_fraction", "instance_fraction"]
    means = 100 * runs.groupby("method", sort=False)[measures].mean()
    rows = [
        {
            "Method": method,
            "Mean rank of fitness": f"{ranks[method]:.1f}" if method in alike else pd.NA,
            f"Beats random, of {len(fitness)}": f"{wins[method]}" if method in alike else pd.NA,
            "Held-out accuracy %": f"{mean['test_accuracy']:.1f}",
            "Columns kept %": f"{mean['feature_fraction']:.0f}",
            "Rows kept %": f"{mean['instance_fraction']:.0f}",
        }
        for method, mean in means.iterrows()
    ]
    show("All the algorithms on one budget", rows, options.output / "algorithms.csv")


if __name__ == "__main__":
    main()
