"""What an algorithm may count on, and what the loop does for it."""

from dataclasses import dataclass

import numpy as np
import pytest
from evosel_plugins import DistinctTruncation, HalfUniformCrossover, Truncation
from runs import outcome, short

import evosel


@dataclass
class Umda:
    share: float = 0.3

    def __call__(self, population, rng, run):
        best = population[np.argsort(-population.fitness)[: int(self.share * len(population))]]
        odds = best.genomes.mean(axis=0).clip(0.02, 0.98)
        run.state["odds"] = odds = (odds + run.state.get("odds", odds)) / 2
        return run.evaluate(rng.random(population.genomes.shape) < odds)


def bits_set(subsets):
    return subsets.genomes.sum(axis=1)


def test_a_short_algorithm_beats_random_search(wine):
    umda = evosel.Strategy.preset("ishibuchi").replace(algorithm=Umda(), generations=60)
    chance = evosel.Strategy.preset("random").replace(generations=60)
    found, baseline = (evosel.select(*wine, one, random_state=0) for one in (umda, chance))
    assert found.evaluations == baseline.evaluations == 61 * 50
    assert found.fitness > baseline.fitness + 30


def test_arrays_in_the_state_survive_a_checkpoint(wine, tmp_path):
    strategy = short(algorithm=Umda())
    evosel.select(*wine, strategy.replace(generations=3), random_state=0, checkpoint=tmp_path / "c")
    resumed = evosel.select(*wine, strategy, checkpoint=tmp_path / "c")
    assert outcome(resumed) == outcome(evosel.select(*wine, strategy, random_state=0))


def test_evaluate_keeps_the_order_and_applies_the_limits(wine):
    def algorithm(population, rng, run):
        genomes = rng.random((7, population.genomes.shape[1])) < 0.5
        genomes[:, :13] = np.arange(13) < 3
        genomes[0, :13] = True
        scored = run.evaluate(genomes)
        assert (scored.genomes[1:] == genomes[1:]).all() and scored.genomes[0, :13].sum() == 3
        assert (scored.fitness == scored.genomes.sum(axis=1)).all()
        return scored

    strategy = short(algorithm=algorithm, fitness=bits_set)
    assert evosel.select(*wine, strategy, max_features=3).evaluations == 12 + 6 * 7


@pytest.mark.parametrize("size", [6, 7])
@pytest.mark.parametrize("crossover", [None, {"name": "uniform", "probability": 0.0}])
def test_each_child_stands_where_its_parent_stood(wine, size, crossover):
    seen = []

    def mutation(genomes, rng, run):
        seen.append(np.array_equal(genomes, run.population.genomes))
        return genomes.copy()

    def everyone(population, count, rng):
        return np.arange(len(population))

    strategy = short(population_size=size, mating=everyone, crossover=crossover, mutation=mutation)
    evosel.select(*wine, strategy, random_state=0)
    assert seen == [True] * 6


def test_a_subset_scored_by_an_operator_can_win_and_stays_within_the_budget(wine):
    def mutation(genomes, rng, run):
        run.score(np.ones((5, genomes.shape[1]), bool))
        return genomes.copy()

    strategy = short(mutation=mutation, fitness=bits_set, generations=99)
    for budget in range(17, 60, 7):
        result = evosel.select(*wine, strategy.replace(max_evaluations=budget), random_state=0)
        assert result.fitness == result.logbook[-1]["best"] == 13 + 178
        assert budget - 12 < result.evaluations <= budget


def test_an_algorithm_can_finish_by_itself(wine):
    class Thrice(evosel.Algorithm):
        finishes = True

        def __call__(self, population, rng, run):
            if run.generation == 2:
                run.finish()
            return run.evaluate(~population.genomes)

    result = evosel.select(*wine, short(algorithm=Thrice(), generations=None))
    assert (result.stopped, result.logbook[-1]["gen"]) == ("finished", 3)


def test_an_algorithm_that_scores_nothing_cannot_run_for_ever(iris):
    idle = short(algorithm=lambda last, rng, run: last, generations=None, max_evaluations=100)
    with pytest.raises(ValueError, match="scored nothing"):
        evosel.select(*iris, idle)


def test_an_algorithm_must_return_a_population(wine):
    with pytest.raises(TypeError, match="returned ndarray, not a Population"):
        evosel.select(*wine, short(algorithm=lambda last, rng, run: last.genomes))


@pytest.mark.parametrize(
    "rows",
    [slice(1, 4), slice(None, None, -2), [3, 0, 3], np.array([-1, 2]), np.arange(6) % 2 == 1, []],
    ids=["slice", "steps", "list", "negative", "mask", "nothing"],
)
@pytest.mark.parametrize("shape", [(6,), (6, 2)], ids=["one objective", "two"])
def test_a_population_indexes_like_an_array(rows, shape):
    rng = np.random.default_rng(0)
    genomes, scores = rng.random((6, 9)) < 0.5, rng.random(shape)
    part = evosel.Population.of(genomes, scores)[rows]
    assert np.array_equal(part.genomes, genomes[rows])
    assert np.array_equal(part.scores, scores[rows])


def test_the_log_gives_the_mean_share_of_bits_in_which_two_genomes_differ(wine):
    expected = []

    def watch(run):
        genomes = run.population.genomes
        expected.append((genomes[:, None] != genomes).mean(axis=2).sum() / (12 * 11))

    result = evosel.select(*wine, short(), random_state=0, callbacks=watch)
    assert result.logbook.select("diversity") == pytest.approx(expected)


class AbandonsBelowTheFloor(evosel.Scorer):
    def __call__(self, subsets, floor=None):
        scores = bits_set(subsets).astype(float)
        return scores if floor is None else np.where(scores < floor, -np.inf, scores)


class WorstOnes(Truncation):
    def __call__(self, pool, count, rng):
        return pool.fitness.argsort()[:count]


@pytest.mark.parametrize("survival", [DistinctTruncation(), WorstOnes()], ids=repr)
def test_no_abandoned_child_survives(wine, survival):
    def copies(shape, rng):
        return np.ones(shape, bool)

    def watch(run):
        assert np.isfinite(run.population.fitness).all()

    parts = {"initialization": copies, "survival": survival, "fitness": AbandonsBelowTheFloor()}
    evosel.select(*wine, short(**parts, mutation="bit_flip"), random_state=0, callbacks=watch)


@pytest.mark.parametrize("shape", [(3, 13), (3, 500), (191,)])
def test_genomes_of_the_wrong_shape_are_refused(wine, shape):
    with pytest.raises(ValueError, match="191 bits a row"):
        evosel.Problem(*wine, limits={"max_features": 3}).decode(np.ones(shape, bool))


def test_parents_of_unlike_shapes_are_refused():
    first, second = np.ones((4, 900), bool), np.zeros((1, 9), bool)
    with pytest.raises(ValueError, match="one shape"):
        HalfUniformCrossover()(first, second, np.random.default_rng(0))


@pytest.mark.parametrize("name", ["X", "y", "values", "labels", "classes", "groups", "nominal"])
def test_the_problems_arrays_are_read_only_and_the_users_are_not(wine, name):
    X, y = wine[0].copy(), wine[1].copy()
    array = getattr(evosel.Problem(X, y, groups=np.arange(178) // 2), name)
    with pytest.raises(ValueError, match="read-only"):
        array[0] = 0
    assert X.flags.writeable and y.flags.writeable
