"""The design of a study, its fairness, and the held-out estimate."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from evosel_plugins import BiasedMutation, BitFlip
from sklearn.linear_model import LinearRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GroupKFold, ShuffleSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import MinMaxScaler

import evosel
from evosel.studies import held_out, splits

SHORT = evosel.Strategy.preset("ishibuchi").replace(population_size=10, generations=4)


def study_of(table, vary=None, strategy=SHORT, **settings):
    settings = {"repeats": 3, "random_state": 0} | settings
    return evosel.ablate(strategy, vary, datasets={"t": table}, **settings)


def test_every_run_agrees_with_scikit_learn_on_its_own_subset(wine, global_state_untouched):
    X, y = wine
    study = study_of(wine, {"mutation": ["biased", BitFlip(0.1)], "crossover": ["uniform", None]})
    assert len(study.runs) == 3 * (4 + 2)
    for run in study.runs.itertuples():
        split = study.datasets["t"].splits[run.repeat]
        rows, columns = list(run.kept_instances), list(run.kept_features)
        scaled = MinMaxScaler().fit(X[split.train]).transform(X)[:, columns]
        predicted = KNeighborsClassifier(1).fit(scaled[rows], y[rows]).predict(scaled[split.test])
        assert split.train[rows].all() and run.seed == split.seed
        assert (run.features, run.instances) == (len(columns), len(rows))
        assert run.test_accuracy == pytest.approx(np.mean(predicted == y[split.test]))
        balanced = balanced_accuracy_score(y[split.test], predicted)
        assert run.test_balanced_accuracy == pytest.approx(balanced)
    first, split = study.runs.iloc[0], study.datasets["t"].splits[0]
    again = evosel.select(X[split.train], y[split.train], SHORT, random_state=first["seed"])
    assert tuple(np.flatnonzero(split.train)[again.instances]) == first["kept_instances"]
    assert first["gap"] == pytest.approx(again.search_accuracy - first["test_accuracy"])


def test_test_rows_steer_nothing(wine):
    X, y = wine
    cv = [(np.arange(0, 178, 2), np.arange(1, 178, 2))]
    spoilt = X.copy()
    spoilt[1::2] *= 1000
    runs = [study_of((table, y), cv=cv).runs for table in (X, spoilt)]
    chosen = ["kept_features", "kept_instances", "search_accuracy"]
    assert runs[0][chosen].equals(runs[1][chosen])
    assert runs[1]["test_accuracy"].mean() < runs[0]["test_accuracy"].mean() - 0.2


@pytest.mark.parametrize(
    ("vary", "settings", "spent"),
    [
        ({"population_size": [5, 10, 25]}, {}, [50, 50, 50, 0, 50]),
        ({"population_size": [4, 20]}, {"max_evaluations": 80}, [80, 80, 0, 80]),
        ({"strategy": [SHORT, "prakash", "nsga2"]}, {}, [50, 50, 50, 0, 50]),
        ({"generations": [1, 3], "population_size": [5, 20]}, {}, [20, 20, 40, 40, 0, 20]),
        ({"max_evaluations": [20, 200]}, {}, [20, 200, 0, 20]),
    ],
)
def test_variants_share_a_budget_unless_it_is_the_factor(iris, vary, settings, spent):
    assert study_of(iris, vary, repeats=1, **settings).runs["evaluations"].tolist() == spent


def test_local_search_counts_towards_the_budget(iris):
    def spending(genomes, rng, run):
        run.score(genomes)
        return genomes

    strategy = SHORT.replace(improvement=spending)
    runs = study_of(iris, {"improvement": [spending, None]}, strategy, repeats=1).runs
    assert runs["evaluations"].tolist() == [100, 100, 0, 100]


def test_a_time_budget_replaces_generations(iris):
    runs = study_of(iris, repeats=1, max_seconds=0.05, baselines=False).runs
    assert runs["seconds"][0] >= 0.05


def test_random_search_ignores_what_it_has_found(wine):
    summary = study_of(wine, max_evaluations=1000).summary()
    assert (
        summary["instance_fraction"]["random search"] > 0.3 > summary["instance_fraction"]["base"]
    )


def test_auto_and_its_baselines_run(iris):
    runs = study_of(iris, strategy="auto", repeats=1).runs
    assert runs["error"].tolist() == [""] * 3 and runs["test_accuracy"].min() > 0.7


def test_one_at_a_time_does_not_repeat_the_base(iris):
    vary = {"mutation": ["bit_flip", "biased"], "crossover__probability": [0.5]}
    study = study_of(iris, vary, design="one_at_a_time", baselines=False)
    assert list(study.summary().index) == [
        "base",
        "mutation=bit_flip",
        "crossover__probability=0.5",
    ]
    assert study.effects()["against"].tolist() == ["biased", "base"]
    assert study.interactions().empty


def test_any_level_gets_a_distinct_stable_label(iris):
    def closing_over(operator):
        return lambda genomes, rng: operator(genomes, rng)

    levels = [closing_over(BitFlip(0)), closing_over(BitFlip(0.5)), BiasedMutation(0.2), None]
    runs = study_of(iris, {"mutation": levels}, repeats=1, baselines=False).runs
    labels = ["lambda", "lambda #2", "BiasedMutation(drop_rate=0.2)", "none"]
    assert runs["mutation"].tolist() == labels
    assert runs["kept_instances"][0] != runs["kept_instances"][1]


def test_a_component_starts_each_run_afresh(iris):
    @dataclass
    class Tiring:
        calls: int = 0

        def __call__(self, genomes, rng):
            self.calls += 1
            assert self.calls <= 4
            return genomes

    assert study_of(iris, {"mutation": [Tiring()]}).failures.empty


def test_each_classifier_is_compared_with_its_own_baseline(iris):
    X, y = iris
    study = study_of(iris, {"estimator": [None, GaussianNB()]}, baselines=["no_selection"])
    assert study.against_baselines()[["variant", "against"]].to_numpy().tolist() == [
        ["estimator=none", "no selection, estimator=none"],
        ["estimator=GaussianNB()", "no selection, estimator=GaussianNB()"],
    ]
    split = study.datasets["t"].splits[0]
    expected = GaussianNB().fit(X[split.train], y[split.train]).score(X[split.test], y[split.test])
    assert study.runs["test_accuracy"][3] == pytest.approx(expected)


def test_a_fitness_without_an_accuracy_gets_leave_one_out(iris):
    X, y = iris
    study = study_of(iris, {"fitness": [lambda s: s.sizes[1]]}, SHORT.replace(scaling=None))
    run, train = study.runs.iloc[0], study.datasets["t"].splits[0].train
    features = np.isin(np.arange(4), run["kept_features"])
    instances = np.isin(np.flatnonzero(train), run["kept_instances"])
    hits = evosel.count_correct(X[train], y[train], features[None], instances[None])[0]
    assert run["search_accuracy"] == hits / 100


@pytest.mark.parametrize("seed", range(20))
def test_splits_are_stratified_and_keep_groups_whole(seed):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.repeat(np.arange(4), rng.integers(2, 30, 4)))
    sizes = np.bincount(labels)
    folds = splits.k_fold(labels, None, 5, seed, 0)
    assert (sum(split.test.astype(int) for split in folds) == 1).all()
    for split in *folds, *splits.hold_out(labels, None, 0.2, seed, 0):
        assert (split.train ^ split.test).all()
        share = split.test.mean() * sizes
        assert np.abs(np.bincount(labels[split.test], minlength=4) - share).max() < 1.5
    groups = pd.factorize(rng.integers(12, size=len(labels)), sort=True)[0]
    grouped = splits.k_fold(labels, groups, 3, seed, 0) + splits.hold_out(
        labels, groups, 0.3, seed, 0
    )
    assert len(grouped) == 4
    assert not any(set(groups[split.train]) & set(groups[split.test]) for split in grouped)


@pytest.mark.parametrize("cv", [0.3, 3, GroupKFold(3)])
def test_copies_within_a_group_cannot_leak(cv):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), 4)
    X, y = rng.random((60, 5))[groups], rng.integers(2, size=60)[groups]
    leaky = study_of((X, y), cv=3, repeats=1).summary()
    honest = study_of((X, y, [f"g{group}" for group in groups]), cv=cv, repeats=2).summary()
    assert leaky["test_accuracy"]["no selection"] > 0.9
    assert honest["test_accuracy"].max() < 0.7 and honest["search_accuracy"].max() < 0.8


def test_an_unseeded_splitter_follows_the_study_seed(iris):
    runs = [study_of(iris, cv=ShuffleSplit(2), repeats=None).runs for _ in range(2)]
    assert len(runs[0]) == 6 and runs[0]["kept_instances"].equals(runs[1]["kept_instances"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"vary": {"mutaton": ["biased"]}}, "'mutaton'.*Did you mean 'mutation'"),
        ({"vary": {"mutation": ["biassed"]}}, "unknown mutation 'biassed'"),
        ({"vary": {"mutation": "biased"}}, "must be a list"),
        ({"vary": {"mutation": []}}, "no levels"),
        ({"vary": {"mutation__rat": [0.1]}}, "no parameter 'rat'"),
        ({"vary": {"generations": [1, 2]}, "max_evaluations": 9}, "no effect"),
        ({"design": "factorail"}, "Did you mean 'factorial'"),
        ({"baselines": ["random"]}, "unknown baseline"),
        ({"max_feature": 2}, "Did you mean 'max_features'"),
        ({"max_features": 0}, "max_features must be"),
        ({"fixed_features": ["nope"]}, "'nope'"),
        ({"estimator": LinearRegression()}, "must be a scikit-learn classifier"),
        ({"cv": 1}, "cv must be"),
        ({"cv": [([0, 1], [1, 2])]}, "both trains on row 1"),
        ({"repeats": 0}, "repeats must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
    ],
)
def test_a_bad_study_is_refused_by_name(iris, settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        study_of(iris, **settings)


def test_noise_is_estimated_near_chance_with_its_gap():
    rng = np.random.default_rng(0)
    X, y = rng.random((150, 20)), rng.integers(2, size=150)
    found = evosel.estimate(X, y, SHORT.replace(generations=300), random_state=0)
    assert abs(found.accuracy - 0.5) < 0.12 and abs(found.baseline_accuracy - 0.5) < 0.12
    assert found.gap == found.search_accuracy - found.accuracy > 0.15
    assert f"gap {100 * found.gap:+.1f}" in repr(found) and found.test_rows == 150


def test_the_estimate_is_a_study_of_one_strategy(wine):
    found = evosel.estimate(*wine, SHORT, folds=2, random_state=3, max_features=2)
    summary = study_of(wine, cv=2, repeats=1, random_state=3, max_features=2).summary()
    assert found.accuracy == pytest.approx(summary["test_accuracy"]["base"])
    assert found.baseline_accuracy == pytest.approx(summary["test_accuracy"]["no selection"])
    assert found.features <= 2


def test_the_estimate_copes_with_tiny_classes():
    X, y = np.random.default_rng(0).random((24, 3)), list("a" * 20 + "bbb" + "c")
    assert evosel.estimate(X, y, SHORT, random_state=0).test_rows == 24
    assert evosel.estimate(X[:23], y[:23], SHORT, random_state=0, min_per_class=3).folds == 5
    with pytest.raises(ValueError, match="too few rows"):
        evosel.estimate(X[:2], ["a", "b"], SHORT)


def test_a_large_table_runs_fewer_folds(wine, monkeypatch):
    monkeypatch.setattr(held_out, "_ENOUGH_TEST_ROWS", 20)
    monkeypatch.setattr(held_out, "_MOST_TEST_ROWS", 25)
    found = evosel.estimate(*wine, SHORT, random_state=0)
    assert (found.folds, found.test_rows) == (1, 25)


def test_the_bias_check_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=90)
    X = pd.DataFrame(rng.normal(y[:, None], 2, (90, 5)), columns=list("abcde"))
    first, second, unseen = ((X[part::3], y[part::3]) for part in range(3))
    table = evosel.bias_check(first, second, unseen=unseen, strategy="exhaustive")
    for row, columns in ("all", list(X)), ("subset", table.attrs["features"]):

        def accuracy(references, queries=None, columns=columns):
            model = KNeighborsClassifier(1).fit(references[0][columns], references[1])
            if queries is None:
                return np.mean(model.predict(None) == references[1])
            return model.score(queries[0][columns], queries[1])

        both = pd.concat([first[0], second[0]]), np.concatenate([first[1], second[1]])
        ways = [first], [second], [both], [first, second], [second, first], [first, unseen]
        assert table.loc[row].tolist() == pytest.approx([accuracy(*way) for way in ways])
    assert table.loc["gain", "1 -> 2"] > 0
    assert evosel.bias_check(first, second, table.attrs["features"]).equals(table.iloc[:, :5])
