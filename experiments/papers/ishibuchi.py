"""Reproduce Ishibuchi, Nakashima and Nii's tables, figures and side claims."""

import argparse
import dataclasses
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

import evosel
from evosel import plots
from experiments.papers.data import gaussians, labelled, read_sets, wavy_square
from experiments.papers.network import Network
from experiments.reporting import read_options, run_parts, show, with_interval, with_spread

# Tables 1 to 3 as printed, and the network's hidden units (ours for sets I and II).
PAPER = pd.DataFrame(
    {
        "I": (2.0, 7.1, 70.2, 70.0, 3.6, 0.3, 5),
        "II": (1.7, 12.9, 61.2, 64.3, 3.6, 0.4, 5),
        "iris": (2.5, 6.2, 94.5, 93.2, 3.8, 0.2, 5),
        "appendicitis": (2.4, 4.7, 83.9, 88.4, 2.8, 0.2, 5),
        "cancer": (3.7, 22.5, 68.8, 73.8, 16.4, 1.6, 15),
        "wine": (5.6, 6.4, 97.7, 95.8, 3.3, 0.2, 2),
    },
    index=["features", "instances", "original", "reduced", "original s", "reduced s", "hidden"],
)
# Each Gaussian set's standard deviation, and whether it is cut to the unit square.
GAUSSIANS = {
    "I, as printed": (0.4, False),
    "I, second reading": (0.4**0.5, True),
    "II, as printed": (0.6, False),
    "II, second reading": (0.6**0.5, True),
}
PICTURED = "II, as printed", "II, second reading"
TRAINING_ROWS, TEST_ROWS = 100, 1000
KINDS = "original", "reduced"


def printed(name: str) -> pd.Series:
    return PAPER[name.partition(",")[0]]


class Reproduction:
    """The sizes and data sets, and a method for each part of the paper."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.output = options, options.output
        self.strategy = evosel.Strategy.preset("ishibuchi")
        self.trials, self.epochs = 30, 5000
        if options.quick:
            self.strategy, self.trials, self.epochs = self.strategy.replace(generations=5), 2, 5
        self.datasets: dict[str, Any] = {name: self._fresh_draws(name) for name in GAUSSIANS}
        tables = {name: evosel.load_dataset(name) for name in ("iris", "wine")}
        files = {"appendicitis": "appendicitis.csv", "cancer": "breast_cancer.csv"}
        tables |= {name: labelled(f) for name, f in read_sets(options.data, files).items()}
        self.datasets |= {name: {"X": X, "y": y} for name, (X, y) in tables.items()}

    def example(self) -> None:
        """Figure 1. The paper does not give its points, so the table covers many draws."""
        draws = [wavy_square(30, np.random.default_rng(seed)) for seed in range(self.trials)]
        results = [
            evosel.select(X, y, self.strategy, random_state=seed)
            for seed, (X, y) in enumerate(draws)
        ]
        X, y = draws[0]
        X = pd.DataFrame(X, columns=["x1", "x2"])
        first = dataclasses.replace(results[0], columns=list(X))
        plots.save(plots.boundary(first, X, y), self.output / "figure1.png")
        correct = [
            np.mean(evosel.SubsetModel.of(result, X, y).predict(X) == y)
            for result, (X, y) in zip(results, draws, strict=True)
        ]
        ours = {
            "features": with_spread([result.features.sum() for result in results]),
            "instances": with_spread([result.instances.sum() for result in results]),
            "training rows correct (%)": with_spread(correct, 100),
        }
        rows = [{"": "paper", **dict(zip(ours, (2, 6, 100), strict=True))}, {"": "ours", **ours}]
        show("Figure 1: the two-dimensional example", rows, self.output / "example.csv")

    def table1(self) -> None:
        """Features and instances kept."""
        rows = []
        for name, runs in self._study().runs.groupby("dataset", sort=False):
            ours, whole = runs[~runs["baseline"]], runs[runs["baseline"]]
            row = {"set": name}
            for axis in "features", "instances":
                miss = ours[axis].mean() / printed(name)[axis] - 1
                row[f"{axis}: paper"] = printed(name)[axis]
                row[f"{axis}: ours"] = f"{with_spread(ours[axis])} ({miss:+.0%})"
            row["1-NN: original"] = with_spread(whole["test_accuracy"], 100)
            row["1-NN: reduced"] = with_spread(ours["test_accuracy"], 100)
            rows.append(row)
        show("Table 1: the selected features and instances", rows, self.output / "table1.csv")

    def networks(self) -> None:
        """Tables 2 and 3, and Figures 2 to 5, on Table 1's splits and seeds."""
        accuracies, times, trials = [], [], {}
        for name, dataset in self._study().datasets.items():
            paper, X, y = printed(name), *(np.asarray(self.datasets[name][key]) for key in "Xy")
            network = Network(int(paper["hidden"]), self.epochs)
            trials[name] = done = joblib.Parallel(self.options.jobs)(
                joblib.delayed(train_both)(
                    network, self.strategy, X[s.train], y[s.train], X[s.test], y[s.test], s.seed
                )
                for s in dataset.splits
            )
            accuracy = {kind: np.array([t[kind]["test"][-1] for t in done]) for kind in KINDS}
            seconds = {kind: np.array([t[kind]["seconds"] for t in done]) for kind in KINDS}
            accuracies.append({"set": name})
            times.append({"set": name})
            for kind in KINDS:
                accuracies[-1][f"{kind}: paper"] = paper[kind]
                accuracies[-1][f"{kind}: ours"] = with_spread(accuracy[kind], 100)
                times[-1][f"{kind}: paper (s)"] = paper[f"{kind} s"]
                times[-1][f"{kind}: ours (ms)"] = with_spread(seconds[kind], 1000)
            accuracies[-1]["gain: paper"] = f"{paper['reduced'] - paper['original']:+.1f}"
            accuracies[-1]["gain: ours"] = with_spread(
                accuracy["reduced"] - accuracy["original"], 100
            )
            times[-1]["ratio: paper"] = f"{paper['original s'] / paper['reduced s']:.0f}"
            times[-1]["ratio: ours"] = f"{seconds['original'].sum() / seconds['reduced'].sum():.0f}"
        show("Table 2: the network's test accuracy (%)", accuracies, self.output / "table2.csv")
        show("Table 3: the network's training time", times, self.output / "table3.csv")
        plots.save(boundaries(trials), self.output / "figures2-3.png")
        plots.save(learning_curves(trials), self.output / "figures4-5.png")

    def claims(self) -> None:
        """Each claim's alternative against the paper's own choice."""
        for key, factor, level, title in (
            ("equation7", "fitness__leave_one_out", False, "Equation 7 against equation 8"),
            ("roulette", "selection", "roulette_elitism", "Roulette against truncation"),
        ):
            study = self._study({factor: [level]})
            tests = pd.concat([study.effects(per_dataset=True), study.effects()])
            means = study.summary(per_dataset=True)["instances"].unstack(sort=False)
            rows = [
                {"set": row["dataset"], "held-out accuracy, points": with_interval(row)}
                | {"p (Holm)": f"{row['p_holm']:.2g}"}
                for _, row in tests.iterrows()
            ]
            for row, (own, other, _) in zip(rows, means.to_numpy(), strict=False):
                row["instances kept"] = f"{other:.1f} against {own:.1f}"
            show(title, rows, self.output / f"{key}.csv")

    def _fresh_draws(self, name: str) -> dict[str, Any]:
        """One table that holds each trial's own training and test rows."""
        size, rng = TRAINING_ROWS + TEST_ROWS, np.random.default_rng(list(GAUSSIANS).index(name))
        X, y = gaussians(self.trials * size, *GAUSSIANS[name], rng)
        cv = [np.split(rows, [TRAINING_ROWS]) for rows in np.arange(len(y)).reshape(-1, size)]
        return {"X": X, "y": y, "cv": cv, "repeats": 1}

    def _study(self, vary: dict[str, Any] | None = None) -> evosel.Study:
        """The strategy on every set. The parts share one folder, and so their finished runs."""
        return evosel.ablate(
            self.strategy,
            vary,
            datasets=self.datasets,
            design="one_at_a_time",
            cv=1 / 3,
            repeats=self.trials,
            baselines=["no_selection"],
            random_state=0,
            n_jobs=self.options.jobs,
            output=None if self.options.quick else self.output / "study",
            progress=True,
        )


def train_both(
    network: Network,
    strategy: evosel.Strategy,
    X: np.ndarray,
    y: np.ndarray,
    X_test: np.ndarray,
    y_test: np.ndarray,
    seed: int,
) -> dict[str, dict[str, Any]]:
    """A network on the original and on the reduced data, and its accuracy as it learned."""
    scaler = make_pipeline(SimpleImputer(strategy="median"), MinMaxScaler()).fit(X)
    X, X_test = scaler.transform(X), scaler.transform(X_test)
    reduced = evosel.SubsetClassifier(network, strategy, random_state=seed).fit(X, y)
    kept = dataclasses.replace(reduced.result_, logbook=None)
    everything = dataclasses.replace(
        kept, features=np.ones(X.shape[1], bool), instances=np.ones(len(y), bool)
    )
    original = evosel.seeded_clone(network, seed).fit(X, y)
    trial = {}
    for kind, model, cells in (
        ("original", original, everything),
        ("reduced", reduced.estimator_, kept),
    ):
        trial[kind] = {"model": model, "cells": cells, "seconds": model.seconds_, "table": (X, y)}
        for part, rows, labels in ("training", X, y), ("test", X_test, y_test):
            stages = model.staged_predict(rows[:, cells.features])
            trial[kind][part] = [np.mean(predicted == labels) for predicted in stages]
    return trial


def boundaries(trials: dict[str, list[dict[str, Any]]]) -> Any:
    """Figures 2 and 3, from the first trial in which the search kept both features."""
    figure = plots.new_figure((8, 7.2))
    for name, panels in zip(PICTURED, figure.subplots(2, 2), strict=True):
        trial = max(trials[name], key=lambda each: each["reduced"]["cells"].features.all())
        for kind, axes in zip(KINDS, panels, strict=True):
            own = trial[kind]
            plots.boundary(own["cells"], *own["table"], axes, own["model"])
            axes.get_legend().remove()
            rows = own["cells"].instances.sum()
            axes.set(xlabel="x1, scaled", ylabel="x2, scaled")
            axes.set_title(f"{name}: {kind}, {rows} rows, test {own['test'][-1]:.1%}", size=9)
    return figure


def learning_curves(trials: dict[str, list[dict[str, Any]]]) -> Any:
    """Figures 4 and 5: means over the trials, with their standard errors as bands."""
    figure = plots.new_figure((8, 5.6))
    grid = figure.subplots(2, 2, sharex=True, sharey="row")
    for name, panels in zip(PICTURED, grid, strict=True):
        for kind, axes in zip(KINDS, panels, strict=True):
            epochs = list(trials[name][0][kind]["model"].stages_)
            for part, label in ("training", "all 100 training rows"), ("test", "test rows"):
                rates = 100 * pd.DataFrame([trial[kind][part] for trial in trials[name]])
                mean, error = rates.mean(), rates.sem()
                axes.plot(epochs, mean, label=label)
                axes.fill_between(epochs, mean - error, mean + error, alpha=0.2)
            axes.set_xscale("log")
            axes.set_title(f"{name}: trained on the {kind} data", size=9)
            axes.grid(alpha=0.25)
    figure.supxlabel("epochs", size=10)
    figure.supylabel("classified correctly (%)", size=10)
    grid[0, 0].legend(frameon=False, loc="lower right")
    return figure


def main() -> None:
    options = read_options(__doc__, "ishibuchi", ("example", "table1", "networks", "claims"))
    run_parts(Reproduction(options), options)


if __name__ == "__main__":
    main()
