"""The optional abilities of a fitness, and the settings that a genome may choose."""

import numpy as np
import pytest
from runs import short

import evosel


class WeightsLayout(evosel.Layout):
    def decode(self, genomes):
        subsets = super().decode(genomes)
        subsets.settings["emphasis"] = 1.0 + genomes[:, self.extra]
        return subsets


def with_emphasis(problem):
    return WeightsLayout(problem, extra_bits=problem.n_features)


def test_a_setting_may_be_an_array(wine):
    def fitness(subsets):
        return subsets[::-1].settings["emphasis"].sum(axis=1)[::-1]

    result = evosel.select(*wine, short(encoding=with_emphasis, fitness=fitness), random_state=0)
    assert result.settings["emphasis"].shape == (13,)
    assert result.settings["emphasis"].sum() == result.fitness


@pytest.mark.parametrize("fitness", ["weighted", "margin", lambda subsets: subsets.sizes[0]])
def test_a_setting_that_the_fitness_ignores_is_an_error(wine, fitness):
    with pytest.raises(ValueError, match="chooses 'emphasis'"):
        evosel.select(*wine, short(encoding=with_emphasis, fitness=fitness))


def test_a_fitness_that_takes_the_problem_keeps_its_abilities(wine):
    class Picky:
        releases_gil = True

        def __call__(self, subsets, problem):
            return np.where(subsets.features[:, :3].all(axis=1), np.nan, problem.n_features)

        def accuracy(self, subsets):
            return np.full(len(subsets), 0.75)

        def diagnose(self, subsets):
            return KeyError("three in a row")

    threads = []
    with pytest.warns(evosel.FitnessWarning, match="three in a row"):
        result = evosel.select(
            *wine,
            short(fitness=Picky(), population_size=30, generations=1),
            random_state=0,
            callbacks=lambda run: threads.append(run.scorer.releases_gil),
        )
    assert result.search_accuracy == 0.75 and threads == [True, True]


def test_a_search_in_which_most_subsets_fail_is_an_error(wine):
    class NeedsNearlyAll(evosel.Scorer):
        may_fail = True

        def __call__(self, subsets):
            return np.where(subsets.sizes[0] == 13, 1.0, np.nan)

        def diagnose(self, subsets):
            return KeyError("a column is missing")

    with pytest.raises(KeyError, match="a column is missing") as raised:
        evosel.select(*wine, short(fitness=NeedsNearlyAll(), generations=1), start=(None, None))
    assert "too many" in raised.value.__notes__[0]


def test_the_best_of_each_size_is_kept_for_a_scorer_that_asks(iris):
    worth = np.array([1.0, 8.0, 2.0, 4.0])

    class Sums(evosel.Scorer):
        keeps_best_by_size = True

        def __call__(self, subsets, floor=None):
            return subsets.features @ worth

    seen = []
    strategy = evosel.Strategy.preset("exhaustive").replace(fitness=Sums(), population_size=4)
    evosel.select(*iris, strategy, callbacks=lambda run: seen.append(run.best_by_size))
    assert seen[-1].fitness.tolist() == [8, 12, 14, 15]


def test_a_strangers_fitness_brings_its_own_parts_and_plan_to_auto(wine):
    class Ranked(evosel.Scorer):
        plan = evosel.Plan(ranking=np.arange(13)[::-1])

        def __call__(self, subsets, floor=None):
            return subsets.sizes[0]

    def from_plan(shape, rng, run):
        genomes = np.zeros(shape, bool)
        genomes[:, run.scorer.plan.ranking[:2]] = True
        return genomes

    class Mine(evosel.Fitness):
        def bind(self, problem):
            return Ranked()

        def recommend(self, problem):
            return {"initialization": from_plan, "generations": 0, "population_size": 3}

    strategy = evosel.Strategy.preset("auto").replace(fitness=Mine(), population_size=5)
    result = evosel.select(*wine, strategy, only="columns")
    assert (result.feature_names, result.evaluations) == ([11, 12], 5)


@pytest.mark.parametrize(
    "argument", [{"scoring": "f1_macro"}, {"cv": 3}, {"fit_params": {"sample_weight": [1] * 178}}]
)
def test_arguments_for_a_model_are_refused_without_one(wine, argument):
    with pytest.raises(ValueError, match=r"(scoring|cv|sample_weight) can only be used with"):
        evosel.select(*wine, **argument)
