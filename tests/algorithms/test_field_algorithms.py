"""The field's algorithms: they search well, and work with any encoding, fitness and limit."""

import numpy as np
import pytest
from evosel_plugins import CHC, PBIL, Islands
from runs import outcome, short
from sklearn.naive_bayes import GaussianNB

import evosel

ALGORITHMS = {
    "pso": "pso",
    "pso_v": {"name": "pso", "transfer": "v"},
    "differential": "differential",
    "pbil": "pbil",
    "umda": {"name": "pbil", "learning_rate": 1},
    "islands": "islands",
    "islands_of_swarms": {"name": "islands", "algorithm": "pso", "interval": 2},
    "islands_of_vectors": {"name": "islands", "algorithm": "differential", "interval": 2},
    "islands_of_chc": {"name": "islands", "algorithm": "chc", "interval": 2},
}
each_algorithm = pytest.mark.parametrize("algorithm", ALGORITHMS.values(), ids=ALGORITHMS)


@each_algorithm
def test_it_finds_a_hidden_pattern_far_sooner_than_chance(algorithm):
    rng = np.random.default_rng(0)
    X, y, pattern = rng.random((50, 10)), np.arange(50) % 2, rng.random(60) < 0.5

    def matches(subsets):
        return (subsets.genomes == pattern).sum(axis=1)

    sizes = {"population_size": 48, "generations": None, "max_evaluations": 5000}
    strategy = (
        short(fitness=matches, **sizes).replace(mutation="bit_flip").replace(algorithm=algorithm)
    )
    # The best of 5,000 random genomes matches about 44 of the 60 bits.
    assert evosel.select(X, y, strategy, random_state=0).fitness >= 55


@each_algorithm
@pytest.mark.parametrize(
    "changes",
    [
        {"encoding": "features", "fitness": "cfs"},
        {"encoding": "instances", "fitness": "three_objectives"},
        {"encoding": "weighted_columns"},
        {"fitness": {"name": "wrapper", "estimator": GaussianNB(), "cv": 2}, "population_size": 4},
    ],
    ids=["filter", "objectives", "weights", "model"],
)
def test_it_keeps_the_limits_and_resumes_exactly(iris, tmp_path, algorithm, changes):
    limits = {"fixed_features": [0], "min_per_class": 4}
    if changes.get("encoding") != "instances":
        limits["max_features"] = 2
    strategy = short(**changes, generations=4).replace(algorithm=algorithm)

    def search(generations, **options):
        shorter = strategy.replace(generations=generations)
        return evosel.select(*iris, shorter, random_state=0, **limits, **options)

    search(2, checkpoint=tmp_path / "run")
    result = search(4, checkpoint=tmp_path / "run")
    assert outcome(result) == outcome(search(4))
    assert result.features[0] and result.features.sum() <= limits.get("max_features", 4)
    assert np.bincount(iris[1][result.instances]).min() >= 4


def test_umda_draws_from_the_frequencies_of_the_best(wine):
    seen = []
    strategy = short(algorithm=PBIL(learning_rate=1, share=0.25), generations=1)
    evosel.select(
        *wine, strategy, callbacks=lambda run: seen.append((run.population, dict(run.state)))
    )
    first = seen[0][0]
    best = first.genomes[np.argsort(-first.fitness, kind="stable")[:3]]
    assert np.allclose(seen[1][1]["odds"], best.mean(axis=0).clip(1 / 191, 190 / 191))


@pytest.mark.parametrize("velocity", [-2.0, -0.3, 1.0])
@pytest.mark.parametrize("transfer", ["s", "v"])
def test_a_swarm_turns_velocities_into_bits_at_the_published_rates(wine, transfer, velocity):
    seen = []

    def set_velocities(run):
        seen.append(run.state.get("positions", run.population.genomes))
        run.state["velocities"] = np.full(run.population.genomes.shape, velocity, np.float32)

    coasting = {"name": "pso", "transfer": transfer, "inertia": 1, "cognitive": 0, "social": 0}
    strategy = short(algorithm=coasting, population_size=200, generations=1)
    evosel.select(*wine, strategy, callbacks=set_velocities, random_state=0)
    if transfer == "s":
        assert seen[1].mean() == pytest.approx(1 / (1 + np.exp(-velocity)), abs=0.01)
    else:
        assert (seen[1] != seen[0]).mean() == pytest.approx(abs(np.tanh(velocity)), abs=0.01)


def test_differential_evolution_never_lets_a_place_get_worse(wine):
    history = []
    strategy = short(algorithm="differential", generations=20)
    evosel.select(*wine, strategy, callbacks=lambda run: history.append(run.population.fitness))
    assert (np.diff(history, axis=0) >= 0).all() and (history[-1] > history[0]).any()


def test_the_best_of_each_island_replaces_the_worst_of_the_next(wine):
    def stands_still(population, rng, run):
        assert len(population) == run.strategy.population_size == 4
        return population

    history = []
    strategy = short(algorithm=Islands(stands_still, count=3, interval=2), generations=3)
    evosel.select(*wine, strategy, callbacks=lambda run: history.append(run.population.fitness))
    before, after = np.sort(history[0].reshape(3, 4)), np.sort(history[3].reshape(3, 4))
    assert np.array_equal(history[0], history[2])
    before[:, 0] = np.roll(before[:, -1], 1)
    assert np.array_equal(np.sort(before), after)


def test_islands_survive_a_strategy_file(tmp_path):
    strategy = short(algorithm="islands").replace(algorithm__algorithm="pso")
    strategy = strategy.replace(algorithm__algorithm__transfer="v")
    strategy.save(tmp_path / "s.toml")
    assert evosel.Strategy.load(tmp_path / "s.toml") == strategy


def test_chc_mates_only_the_unlike_and_restarts_from_the_best():
    rng, genomes = np.random.default_rng(0), np.zeros((8, 4000), bool)
    genomes[:4] = True

    def breed(parents):
        assert len(parents) and (parents[::2] != parents[1::2]).all()
        return parents

    def evaluate(children, floor):
        return evosel.Population(children, np.zeros(len(children)))

    state, chc = {}, CHC(restart_rate=0.4, restart_density=0.25)
    kept = chc.step(evosel.Population(genomes, np.arange(1.0, 9)), state, rng, breed, evaluate)
    assert sorted(kept.fitness) == list(range(1, 9)) and state["threshold"] == 999

    clones = evosel.Population(np.ones((8, 4000), bool), np.arange(1.0, 9))
    restarted = chc.step(clones, state, rng, breed, evaluate)
    assert restarted.fitness[0] == 8 and restarted.genomes[0].all()
    assert (~restarted.genomes[1:]).mean() == pytest.approx(0.4 * 0.75, abs=0.01)
    assert state["threshold"] == int(0.4 * 0.6 * 4000)
