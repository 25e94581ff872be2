"""What a study holds equal: the splits, the budget, and each variant's own baselines."""

from dataclasses import dataclass

import numpy as np
import pytest
from evosel_plugins import BiasedMutation, BitFlip, Wrapper
from sklearn.linear_model import Ridge
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GroupKFold, ShuffleSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import MinMaxScaler
from small_studies import SHORT, study_of

import evosel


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


def test_each_strategy_meets_its_own_classifier_whatever_the_order(wine):
    X, y = wine
    methods = {
        "scaled": SHORT,
        "raw": SHORT.replace(scaling=None, generations=9),
        "three": SHORT.replace(fitness__n_neighbors=3),
    }
    studies = [study_of(wine, strategy=dict(order(methods.items()))) for order in (list, reversed)]
    summaries = [study.summary().drop(columns="seconds").sort_index() for study in studies]
    assert summaries[0].equals(summaries[1])
    study, split = studies[0], studies[0].datasets["t"].splits[0]
    first = study.runs[study.runs["repeat"] == 0].set_index("variant")["test_accuracy"]
    scaled = MinMaxScaler().fit(X[split.train]).transform(X)
    for variant, table, k in zip(
        study.design.variants, (scaled, X, scaled), (1, 1, 3), strict=False
    ):
        model = KNeighborsClassifier(k).fit(table[split.train], y[split.train])
        expected = model.score(table[split.test], y[split.test])
        assert first[variant.baselines[0]] == pytest.approx(expected)
        assert variant.baselines[1] == f"random search for {variant.name}"


def test_each_estimator_is_compared_with_its_own_baseline(iris):
    X, y = iris
    study = study_of(iris, {"estimator": [None, GaussianNB()]}, baselines=["no_selection"])
    assert study.against_baselines()[["variant", "against"]].to_numpy().tolist() == [
        ["estimator=none", "no selection, estimator=none"],
        ["estimator=GaussianNB()", "no selection, estimator=GaussianNB()"],
    ]
    split = study.datasets["t"].splits[0]
    expected = GaussianNB().fit(X[split.train], y[split.train]).score(X[split.test], y[split.test])
    assert study.runs["test_accuracy"][3] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("vary", "settings", "spent"),
    [
        ({"population_size": [5, 10, 25]}, {}, [50, 50, 50, 0, 50]),
        ({"population_size": [4, 20]}, {"max_evaluations": 80}, [80, 80, 0, 80]),
        ({"strategy": ["prakash", SHORT, "nsga2"]}, {"baselines": False}, [50, 50, 50]),
        ({"generations": [1, 3], "population_size": [5, 20]}, {}, [20, 20, 40, 40, 0, 20]),
        ({"max_evaluations": [20, 200]}, {}, [20, 200, 0, 20]),
    ],
)
def test_variants_share_a_budget_unless_it_is_the_factor(iris, vary, settings, spent):
    assert study_of(iris, vary, repeats=1, **settings).runs["evaluations"].tolist() == spent


class Spending:
    """A local search that changes nothing, at a cost that depends on the split."""

    def __call__(self, genomes, rng, run):
        run.spend(10 * (1 + run.seed % 5))
        return genomes


def test_variants_get_what_a_base_with_local_search_spent_on_each_split(iris):
    strategy = SHORT.replace(improvement=Spending())
    runs = study_of(iris, {"improvement": [None]}, strategy, design="one_at_a_time").runs
    spent = runs.pivot(index="seed", columns="variant", values="evaluations")
    assert spent["base"].tolist() == [50 + 50 * (1 + seed % 5) for seed in spent.index]
    assert spent["base"].nunique() > 1
    assert spent["base"].equals(spent["improvement=none"].rename("base"))
    assert spent["base"].equals(spent["random search"].rename("base"))


def test_a_strategy_that_sets_its_own_length_is_capped_but_sets_no_budget_for_others(iris):
    costly = SHORT.replace(improvement=Spending(), generations=50)
    study = study_of(iris, strategy=["exhaustive", SHORT, costly], baselines=False, repeats=1)
    exhaustive, short, capped = study.runs["evaluations"]
    assert exhaustive <= 16 and short == 50 and capped <= 50
    assert "exhaustive ended by themselves" in str(study)
    assert f"equal work: on average exhaustive spent {exhaustive} evaluations" in str(study)


def test_auto_runs_as_select_runs_it(iris):
    X, y = iris
    study = study_of(iris, strategy="auto", repeats=1)
    run, train = study.runs.iloc[0], study.datasets["t"].splits[0].train
    alone = evosel.select(X[train], y[train], random_state=run["seed"])
    assert run["kept_instances"] == tuple(np.flatnonzero(train)[alone.instances])
    assert run["evaluations"] == alone.evaluations and study.failures.empty


def test_set_up_counts_and_a_budget_that_it_uses_up_is_reported(iris):
    @dataclass
    class Piloted(evosel.Fitness):
        def bind(self, problem):
            problem.budget.spend(35)
            return lambda subsets: -subsets.sizes[0]

    study = study_of(iris, {"fitness": ["weighted", Piloted()]}, max_evaluations=40, repeats=1)
    assert study.runs["evaluations"].max() == 40
    assert "set-up or the first population in 1 of the runs of fitness=Piloted" in str(study)
    assert "evaluations  seconds" in str(study)


def test_a_time_budget_replaces_generations(iris):
    runs = study_of(iris, repeats=1, max_seconds=0.05, baselines=False).runs
    assert runs["stopped"].tolist() == ["max_seconds"]


def test_random_search_ignores_what_it_has_found(wine):
    summary = study_of(wine, max_evaluations=1005).summary()
    kept = summary["instance_fraction"]
    assert summary["evaluations"]["random search"] == 1005
    assert kept["random search"] > 0.3 > kept["base"]


def test_auto_s_random_search_lacks_only_the_evolution(iris):
    base, random = study_of(iris, strategy="auto", baselines=["random_search"], repeats=1).records
    for field in "fitness", "initialization", "population_size", "scaling":
        assert random["ran"][field] == base["ran"][field]
    assert random["ran"]["algorithm"] != base["ran"]["algorithm"]


def test_methods_with_one_fitness_share_a_random_search_and_the_report_ranks_none(iris, wine):
    methods = {
        "genetic": SHORT,
        "swarm": SHORT.replace(algorithm="pso", population_size=5),
        "columns": SHORT.replace(encoding="features"),
    }
    study = evosel.ablate(methods, datasets=[iris, wine], repeats=1, max_evaluations=30)
    assert study.design.names[3:] == [
        "no selection",
        "random search for genetic and 1 more",
        "random search for columns",
    ]
    ranking = study.ranks(methods=[*methods, "no selection"])
    assert f"that 4 variants rank alike gives p = {ranking.p:.2g}" in study.report()


def test_a_baseline_is_named_by_the_one_change_that_calls_for_it(iris):
    vary = {"scaling": [None], "crossover": [None]}
    study = study_of(iris, vary, design="one_at_a_time", baselines=["random_search"], repeats=1)
    assert study.design.names[3:] == ["random search", "random search, scaling=none"]


def test_settings_that_change_with_a_factor_are_stated(iris):
    def adaptation(strategy, problem):
        is_weighted = type(strategy.fitness) is type(SHORT.fitness)
        return {"mutation": "biased" if is_weighted else "bit_flip", "crossover": "uniform"}

    strategy = evosel.Strategy(adaptation=adaptation, population_size=6)
    study = study_of(iris, {"fitness": ["weighted", "accuracy"]}, strategy, max_evaluations=12)
    assert study.differences().to_dict("list") == {
        "mutation": ["BiasedMutation", "BitFlip"],
        "fitness": ["WeightedFitness", "Accuracy"],
    }
    assert "fitness=accuracy also changed mutation, so" in str(study)


def test_folds_do_not_replace_a_fitness_or_its_own_folds(iris):
    job = {"estimator": GaussianNB(), "cv": 2, "repeats": 1, "baselines": False}
    fitnesses = {"fitness": ["weighted", Wrapper(cv=3), Wrapper()]}
    ran = study_of(iris, fitnesses, max_evaluations=2, **job).differences()["fitness"]
    assert ran.tolist() == ["WeightedFitness", "Wrapper(cv=3)", "Wrapper(cv=2)"]


def test_one_at_a_time_does_not_repeat_the_base(iris):
    vary = {"mutation": ["bit_flip", "biased"], "crossover__probability": [0.5]}
    study = study_of(iris, vary, design="one_at_a_time", baselines=False)
    assert study.design.names == ["base", "mutation=bit_flip", "crossover__probability=0.5"]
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


def test_a_fitness_without_an_accuracy_gets_leave_one_out(iris):
    X, y = iris
    study = study_of(iris, {"fitness": [lambda s: s.sizes[1]]}, SHORT.replace(scaling=None))
    run, train = study.runs.iloc[0], study.datasets["t"].splits[0].train
    features = np.isin(np.arange(4), run["kept_features"])
    instances = np.isin(np.flatnonzero(train), run["kept_instances"])
    hits = evosel.count_correct(X[train], y[train], features[None], instances[None])[0]
    assert run["search_accuracy"] == hits / train.sum()


@pytest.mark.parametrize("cv", [0.3, 3, GroupKFold(3)])
def test_near_copies_within_a_group_cannot_leak(cv):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), 4)
    X = rng.random((60, 5))[groups] + rng.normal(0, 0.01, (240, 5))
    y = rng.integers(2, size=60)[groups]
    leaky = study_of((X, y), cv=3, repeats=1).summary()
    honest = study_of((X, y, [f"g{group}" for group in groups]), cv=cv, repeats=2).summary()
    assert leaky["test_accuracy"]["no selection"] > 0.9
    assert honest["test_accuracy"].max() < 0.7 and honest["search_accuracy"].max() < 0.8


@pytest.mark.filterwarnings("ignore::evosel.LeakWarning")
def test_copies_stay_together_unless_the_user_says_otherwise():
    rng = np.random.default_rng(0)
    table = np.tile(rng.random((60, 5)), (2, 1)), np.tile(rng.integers(2, size=60), 2)
    assert study_of(table).summary()["test_accuracy"].max() < 0.68
    separate = study_of(table, strategy=SHORT.replace(prevent_leaks=False)).summary()
    assert separate["test_accuracy"]["no selection"] > 0.75
    as_listed = study_of(table, cv=[(range(60), range(60, 120))], repeats=1)
    assert as_listed.summary()["test_accuracy"]["no selection"] == 1
    assert "can flatter every score" in as_listed.report()


def test_an_unseeded_splitter_follows_the_study_seed(iris):
    runs = [study_of(iris, cv=ShuffleSplit(2), repeats=None).runs for _ in range(2)]
    assert len(runs[0]) == 6 and runs[0]["kept_instances"].equals(runs[1]["kept_instances"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"vary": {"mutaton": ["biased"]}}, "'mutaton'.*Did you mean 'mutation'"),
        ({"vary": {"mutation": ["biassed"]}}, "mutation 'biassed'"),
        ({"vary": {"mutation": "biased"}}, "must be a list"),
        ({"vary": {"mutation": []}}, "no levels"),
        ({"vary": {"mutation__rat": [0.1]}}, "no parameter 'rat'"),
        ({"vary": {"generations": [1, 2]}, "max_evaluations": 9}, "no effect"),
        ({"vary": {"estimator": [None, Ridge()]}}, "cannot mix regressors and classifiers"),
        ({"design": "factorail"}, "Did you mean 'factorial'"),
        ({"baselines": ["random"]}, "unknown baseline"),
        ({"max_feature": 2}, "Did you mean 'max_features'"),
        ({"max_features": 0}, "max_features must be"),
        ({"fixed_features": ["nope"]}, "'nope'"),
        ({"estimator": MinMaxScaler()}, "must be a scikit-learn classifier or regressor"),
        ({"scoring": ["f1_marco"]}, "unknown scoring 'f1_marco'"),
        ({"cv": 1}, "cv must be"),
        ({"cv": [([0, 1], [1, 2])]}, "both trains on row 1"),
        ({"repeats": 0}, "repeats must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
    ],
)
def test_a_bad_study_is_refused_by_name(iris, settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        study_of(iris, **settings)
