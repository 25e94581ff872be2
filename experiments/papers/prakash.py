"""Reproduce Prakash and Murty's tables and figure, and do the check that they left undone."""

import argparse
from functools import cached_property

import joblib
import numpy as np
import pandas as pd
from scipy.stats import spearmanr
from sklearn.model_selection import StratifiedKFold

import evosel
from evosel import plots
from experiments.papers.data import labelled, read_sets
from experiments.reporting import read_options, run_parts, show, with_spread

Part = tuple[np.ndarray, np.ndarray]

# Table I's ratio, then Table II: features kept, and accuracy with all features and the subset.
PAPER = pd.DataFrame(
    {
        "iris": (12.5, 4, 96.0, 96.0),
        "8OX": (1.9, 7, 93.3, 100.0),
        "vowel": (9.0, 7, 56.1, 60.1),
        "waveform": (20.6, 12, 77.0, 80.0),
        "soybean": (1.4, 22, 86.4, 95.0),
        "sonar": (1.7, 33, 91.3, 100.0),
    },
    index=["ratio", "features", "all", "subset"],
)
TABLE_III = {
    "vowel": {"all": (99.1, 99.1, 99.1, 56.1, 55.1), "subset": (98.7, 99.1, 98.1, 60.1, 53.0)},
    "waveform": {"all": (75.6, 75.6, 76.4, 77.0, 73.0), "subset": (76.4, 75.6, 78.2, 80.0, 77.0)},
    "soybean": {"all": (84.0, 86.4, 89.1, 86.4, 85.0), "subset": (91.0, 90.9, 93.2, 95.0, 89.5)},
    "sonar": {"all": (63.5, 89.4, 82.7, 91.3, 77.9), "subset": (74.0, 92.3, 88.9, 100.0, 75.0)},
}
POPULATIONS = {"waveform": 50, "soybean": 100, "sonar": 100}
CROSSOVER = 0.95, 0.85, 0.75, 0.65, 0.55, 0.45
VOWEL_ROWS_A_SPEAKER = 66


def search(strategy: evosel.Strategy, first: Part, second: Part | None, seed: int) -> evosel.Result:
    """The paper's search: scored on the second set if there is one, else by leave-one-out."""
    return evosel.select(*first, strategy, validation=second, random_state=seed)


class Reproduction:
    """The sizes and data sets, and a method for each part of the paper."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.output = options, options.output
        self.repeats, self.resplits = (2, 2) if options.quick else (5, 30)
        print("Skipped five-class and fossil: no public copy of either could be found")
        files = {name: f"{name.lower()}.csv" for name in ("8OX", "vowel", "soybean", "sonar")}
        frames = read_sets(options.data, files)
        frames |= {
            name: pd.concat(evosel.load_dataset(name), axis=1) for name in ("iris", "waveform")
        }
        frames["waveform"]["split"] = ["train"] * 300 + ["test"] * 1000
        self.frames = {name: frames[name] for name in PAPER if name in frames}
        self.genetic = [name for name in POPULATIONS if name in frames]
        self._searches: dict[tuple[str, str], list[evosel.Result]] = {}

    def table1(self) -> None:
        """The data sets."""
        rows = []
        for name, frame in self.frames.items():
            first, second = self._parts(name)
            rows.append(
                {
                    "set": name,
                    "features": first[0].shape[1],
                    "classes": frame["class"].nunique(),
                    "rows": f"{len(first[1])} + {len(second[1])}" if second else len(frame),
                    "ratio: paper": PAPER[name]["ratio"],
                    "ratio: ours": f"{self._ratio(name):.1f}",
                }
            )
        show("Table I: rows a class over features", rows, self.output / "table1.csv")

    def table2(self) -> None:
        """The best subsets. For the GA, the best of the whole sweep and the mean at 0.95."""
        rows = []
        for name in self.frames:
            paper, best, (first, second) = PAPER[name], self._best(name), self._parts(name)
            if second:
                whole = self._checks[name].loc["all", "1 -> 2"]
            else:
                everything = np.ones_like(best.features)[None], best.instances[None]
                whole = evosel.count_correct(*first, *everything)[0] / len(first[1])
            row = {
                "set": name,
                "search": "genetic" if name in self.genetic else "exhaustive",
                "features: paper": int(paper["features"]),
                "features: ours": best.features.sum(),
                "accuracy: paper": f"{paper['all']} -> {paper['subset']}",
                "accuracy: ours": f"{100 * whole:.1f} -> {best.fitness:.1f}",
            }
            if name in self.genetic:
                runs = self._runs(name, crossover__probability=CROSSOVER[0])
                row["one run"] = with_spread([run.fitness for run in runs])
            rows.append(row)
        show("Table II: the best subsets", rows, self.output / "table2.csv")

    def figure1(self) -> None:
        """Convergence against random search, and the sweep of crossover probability."""
        figure, rows = plots.new_figure((1 + 3 * len(self.genetic), 3.4)), []
        panels = figure.subplots(1, len(self.genetic), squeeze=False)[0]
        for name, axes in zip(self.genetic, panels, strict=True):
            runs = {str(p): self._runs(name, crossover__probability=p) for p in CROSSOVER}
            runs["random"] = self._runs(name, crossover=None, mutation="resample")
            rows.append(
                {"set": name} | {k: with_spread([r.fitness for r in runs[k]]) for k in runs}
            )
            for key, label in (
                (str(CROSSOVER[0]), "GA, crossover 0.95"),
                ("random", "random search"),
            ):
                best = np.array([run.logbook.select("best") for run in runs[key]])
                generations = np.arange(best.shape[1])
                axes.plot(generations, best.mean(axis=0), label=label)
                axes.fill_between(generations, best.min(axis=0), best.max(axis=0), alpha=0.2)
            whole = 100 * self._checks[name].loc["all", "1 -> 2"]
            axes.axhline(whole, color="0.3", linestyle=":", label="all features")
            axes.set(title=name, xlabel="generation")
            axes.spines[["top", "right"]].set_visible(False)
        panels[0].set_ylabel(f"best accuracy on set 2 (%)\nmean and range of {self.repeats} runs")
        figure.legend(
            *axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
        )
        plots.save(figure, self.output / "figure1.png")
        show("The best accuracy by crossover probability", rows, self.output / "sweep.csv")

    def table3(self) -> None:
        """The five-way bias check of Table II's subsets."""
        rows = [
            {"set": name, "features": kind}
            | {
                way: f"{100 * ours:.1f} ({paper})"
                for (way, ours), paper in zip(check.loc[kind].items(), figures, strict=True)
            }
            for name, check in self._checks.items()
            for kind, figures in TABLE_III[name].items()
        ]
        show("Table III: ours (the paper's)", rows, self.output / "table3.csv")

    def unseen(self) -> None:
        """Random thirds: one gives the references, one steers the search, one is never seen."""
        rows, lost = [], {}
        for name in self.frames:
            checks = joblib.Parallel(self.options.jobs)(
                joblib.delayed(check_thirds)(self._strategy(name), *self._thirds(name, seed), seed)
                for seed in range(self.resplits)
            )
            seen, new = np.array([c.loc["gain", ["1 -> 2", "1 -> unseen"]] for c in checks]).T
            lost[name] = seen.mean() - new.mean()
            rows.append(
                {
                    "set": name,
                    "ratio": f"{self._ratio(name):.1f}",
                    "gain that the search saw": with_spread(seen, 100),
                    "gain on unseen rows": with_spread(new, 100),
                    "survives": f"{new.mean() / seen.mean():.0%}" if seen.any() else "-",
                    "bias": f"{100 * lost[name]:.1f}",
                }
            )
            if name in self._checks:
                gains = self._checks[name].loc["gain"]
                excess = gains["1 -> 2"] - gains.drop("1 -> 2").mean()
                rows[-1]["Table III's bias"] = f"{100 * excess:.1f}"
        show("Points gained over all features", rows, self.output / "unseen.csv")
        if len(lost) > 2:
            rho = spearmanr([self._ratio(name) for name in lost], list(lost.values())).statistic
            print(f"\nSpearman's correlation of ratio and bias: {rho:.2f} on {len(lost)} sets")

    @cached_property
    def _checks(self) -> dict[str, pd.DataFrame]:
        names = [name for name in TABLE_III if name in self.frames]
        return {name: evosel.bias_check(*self._parts(name), self._best(name)) for name in names}

    def _parts(self, name: str) -> tuple[Part, Part | None]:
        frame = self.frames[name]
        if "split" not in frame:
            return labelled(frame), None
        return labelled(frame[frame["split"] == "train"]), labelled(frame[frame["split"] == "test"])

    def _thirds(self, name: str, seed: int) -> list[Part]:
        X, y = labelled(self.frames[name])
        if name == "vowel":  # one speaker's rows are near copies, so they stay together
            speakers = np.arange(len(y)) // VOWEL_ROWS_A_SPEAKER
            third = np.random.default_rng(seed).permutation(speakers.max() + 1)[speakers] % 3
            return [(X[third == part], y[third == part]) for part in range(3)]
        folds = StratifiedKFold(3, shuffle=True, random_state=seed).split(X, y)
        return [(X[rows], y[rows]) for _, rows in folds]

    def _ratio(self, name: str) -> float:
        X, y = labelled(self.frames[name])
        return len(y) / len(set(y)) / X.shape[1]

    def _strategy(self, name: str) -> evosel.Strategy:
        if name not in self.genetic:
            return evosel.Strategy.preset("exhaustive")
        strategy = evosel.Strategy.preset("prakash").replace(population_size=POPULATIONS[name])
        return strategy.replace(generations=2) if self.options.quick else strategy

    def _runs(self, name: str, **changes: object) -> list[evosel.Result]:
        if (key := (name, repr(changes))) not in self._searches:
            strategy = self._strategy(name).replace(**changes)
            self._searches[key] = joblib.Parallel(self.options.jobs)(
                joblib.delayed(search)(strategy, *self._parts(name), seed)
                for seed in range(self.repeats if name in self.genetic else 1)
            )
        return self._searches[key]

    def _best(self, name: str) -> evosel.Result:
        if name not in self.genetic:
            return self._runs(name)[0]
        runs = [run for p in CROSSOVER for run in self._runs(name, crossover__probability=p)]
        return max(runs, key=lambda run: run.fitness)


def check_thirds(
    strategy: evosel.Strategy, first: Part, second: Part, unseen: Part, seed: int
) -> pd.DataFrame:
    return evosel.bias_check(first, second, unseen=unseen, strategy=strategy, random_state=seed)


def main() -> None:
    options = read_options(__doc__, "prakash", ("table1", "table2", "figure1", "table3", "unseen"))
    run_parts(Reproduction(options), options)


if __name__ == "__main__":
    main()
