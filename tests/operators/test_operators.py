"""Each operator's rule, statistically."""

import evosel_plugins as parts
import numpy as np
import pytest
from deap import tools
from scipy import stats

import evosel
from evosel.deap_bridge.individuals import to_individuals


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture
def problem():
    return evosel.Problem(np.zeros((70, 30)), np.arange(70) % 2)


def population(*fitness):
    return evosel.Population(np.zeros((len(fitness), 4), bool), np.array(fitness, float))


def assert_rate(hits, rate):
    assert stats.binomtest(int(hits.sum()), hits.size, rate).pvalue > 1e-4


def assert_shares(rows, shares):
    shares = np.array(shares) / np.sum(shares)
    counts = np.bincount(rows, minlength=len(shares))
    assert not counts[shares == 0].any()
    assert stats.chisquare(counts[shares > 0], len(rows) * shares[shares > 0]).pvalue > 1e-4


def opposites(pairs, length):
    return np.zeros((pairs, length), bool), np.ones((pairs, length), bool)


@pytest.mark.parametrize("rate", [0, 1e-3, 0.05, 0.5, 0.99, 1])
@pytest.mark.parametrize("length", [1, 7, 300])
def test_bit_flip_hits_every_position_at_its_rate(rng, rate, length):
    genomes = rng.random((120_000 // length, length)) < 0.3
    flipped = parts.BitFlip(rate)(genomes, rng) != genomes
    for part in flipped[genomes], flipped[~genomes], flipped[:, 0], flipped[:, -1]:
        assert_rate(part, rate)


def test_bit_flip_reaches_the_first_and_last_cell(rng):
    flips = np.array([parts.BitFlip(0.2)(np.zeros((2, 3), bool), rng) for _ in range(3000)])
    assert_rate(flips[:, 0, 0], 0.2)
    assert_rate(flips[:, -1, -1], 0.2)
    assert_rate(flips[:, 0, 0] & flips[:, 0, 1], 0.04)


def test_biased_mutation_has_three_rates(rng, problem):
    genomes = rng.random((4000, 100)) < 0.5
    flipped = parts.BiasedMutation(0.2, 0.01, 0.05)(genomes, rng, problem) != genomes
    for bit, rate in (True, 0.2), (False, 0.01):
        assert_rate(flipped[:, 30:][genomes[:, 30:] == bit], rate)
        assert_rate(flipped[:, :30][genomes[:, :30] == bit], 0.05)


def test_random_bits_have_their_densities(rng, problem):
    genomes = parts.RandomBits(0.05, feature_density=0.8)((2000, 100), rng, problem)
    assert_rate(genomes[:, :30], 0.8)
    assert_rate(genomes[:, 30:], 0.05)


CROSSOVERS = [
    parts.UniformCrossover,
    parts.OnePointCrossover,
    parts.TwoPointCrossover,
    parts.HalfUniformCrossover,
]


@pytest.mark.parametrize("crossover", CROSSOVERS)
def test_crossover_only_moves_bits_and_obeys_its_probability(rng, crossover):
    for length in 1, 2, 65:
        first, second = rng.random((2, 50, length)) < 0.5
        assert (np.sum(crossover()(first, second, rng), 0) == first.astype(int) + second).all()
    child, _ = crossover(probability=0.3)(*opposites(5000, 40), rng)
    assert_rate(child.any(axis=1), 0.3)


def test_uniform_crossover_swaps_bits_independently(rng):
    child, _ = parts.UniformCrossover()(*opposites(4000, 33), rng)
    assert_rate(child, 0.5)
    assert_rate(child[:, :-1:2] == child[:, 1::2], 0.5)


def test_one_point_cuts_once_and_evenly(rng):
    child, _ = parts.OnePointCrossover()(*opposites(5000, 8), rng)
    assert (np.diff(child).sum(axis=1) == 1).all()
    assert_shares(child.argmax(axis=1), [0] + [1] * 7)


def test_two_point_swaps_the_segments_that_deap_does(rng):
    child, _ = parts.TwoPointCrossover()(*opposites(6000, 5), rng)
    theirs, _ = evosel.from_deap(tools.cxTwoPoint)(*opposites(500, 5), rng)
    segments, which = np.unique(child, axis=0, return_inverse=True)
    assert np.array_equal(segments, np.unique(theirs, axis=0))
    assert_shares(which.ravel(), [1] * 10)


def test_half_uniform_swaps_exactly_half_the_differences(rng):
    first, second = rng.random((2, 500, 41)) < 0.5
    child, _ = parts.HalfUniformCrossover()(first, second, rng)
    assert ((child != first).sum(axis=1) == (first != second).sum(axis=1) // 2).all()
    gains, losses = parts.HalfUniformCrossover(add_rate=0.25)(*opposites(3000, 10), rng)
    assert (losses.sum(axis=1) == 5).all()
    assert_rate(losses[:, -1], 0.5)
    assert_rate(gains[~losses], 0.25)


def test_random_pairs_ignore_fitness(rng):
    assert_shares(parts.RandomPairs()(population(1, 50, -np.inf), 9000, rng), [1, 1, 1])


@pytest.mark.parametrize("size", [1, 2, 3])
def test_tournament_odds(rng, size):
    rows = parts.Tournament(size)(population(-3, 0, 1, 7), 20_000, rng)
    assert_shares(rows, np.diff(np.arange(5) ** size))


def test_roulette_odds_with_and_without_scaling(rng):
    assert_shares(parts.Roulette(None)(population(1, 2, 5, -np.inf), 20_000, rng), [1, 2, 5, 0])
    # The mean keeps its share and the best gets twice that ...
    assert_shares(parts.Roulette(2)(population(100, 100, 101, 103), 20_000, rng), [0.5, 0.5, 1, 2])
    # ... unless the worst would go below zero.
    assert_shares(parts.Roulette(2)(population(0, 4, 4, 4), 20_000, rng), [0, 1, 1, 1])


@pytest.mark.parametrize("replacement", [True, False])
def test_stochastic_remainder_guarantees_the_whole_parts(rng, replacement):
    expected = np.array([2.5, 1.0, 0.25, 1.75, 0.5, 0.0])
    mating = parts.StochasticRemainder(replacement)
    counts = np.array(
        [np.bincount(mating(population(*expected), 6, rng), minlength=6) for _ in range(3000)]
    )
    extra = counts - np.floor(expected)
    assert (counts.sum(axis=1) == 6).all()
    assert extra.min() == 0
    assert extra.max() == (2 if replacement else 1)
    assert counts.mean(axis=0) == pytest.approx(expected, abs=0.05 if replacement else 0.09)


PROPORTIONAL = [
    parts.Roulette(),
    parts.Roulette(None),
    parts.StochasticRemainder(),
    parts.StochasticRemainder(False, 2),
    evosel.from_deap(tools.selRoulette),
    evosel.from_deap(tools.selStochasticUniversalSampling),
]


@pytest.mark.parametrize("mating", PROPORTIONAL, ids=repr)
def test_roulette_copes_with_negative_equal_and_unscored_fitness(rng, mating):
    for same in 0, -4, 3, -np.inf:
        rows = mating(population(*[same] * 4), 2000, rng)
        assert len(rows) == 2000
        assert_shares(rows, [1] * 4)
    for fitness in (-30, -20, -10), (-5, 0, 5), (-np.inf, -2, -1):
        counts = np.bincount(mating(population(*fitness), 2000, rng), minlength=3)
        assert counts.sum() == 2000
        assert counts[0] <= counts[1] < counts[2]


def test_survivals(rng):
    pool = population(5, 9, 1, 2, 7, 3)
    assert sorted(parts.Truncation()(pool, 3, rng)) == [0, 1, 4]
    assert sorted(parts.Elitism(1)(pool, 3, rng)) == [1, 4, 5]
    assert sorted(parts.Elitism(0)(pool, 3, rng)) == [3, 4, 5]
    assert sorted(parts.Elitism(1)(pool, 5, rng)) == [0, 1, 3, 4, 5]


@pytest.mark.parametrize("seed", range(5))
def test_several_objectives_are_ordered_as_deap_orders_them(seed):
    points = np.random.default_rng(seed).random((40, 3))
    fitness = evosel.Population.of(np.zeros((40, 1), bool), points).fitness
    fronts = tools.sortNondominated(to_individuals(np.zeros((40, 1), bool), [1] * 3, points), 40)
    for rank, front in enumerate(fronts):
        ours = fitness[[individual.row for individual in front]] + rank
        tools.emo.assignCrowdingDist(front)
        assert ((ours >= 0) & (ours < 1)).all()
        assert np.isclose(ours, 0.9).tolist() == [
            one.fitness.crowding_dist == np.inf for one in front
        ]
