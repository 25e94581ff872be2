import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from deap import algorithms, base, tools
from runs import outcome, scaled, short

import evosel

WITHOUT_ARGUMENTS = """Best Worst Random Roulette StochasticUniversalSampling NSGA2 SPEA2
    Lexicase AutomaticEpsilonLexicase TournamentDCD"""
STOCK = [
    ("crossover", tools.cxOnePoint, {}),
    ("crossover", tools.cxTwoPoint, {}),
    ("crossover", tools.cxUniform, {"indpb": 0.5}),
    ("mutation", tools.mutFlipBit, {"indpb": 0.05}),
    ("mutation", tools.mutShuffleIndexes, {"indpb": 0.05}),
    ("mutation", tools.mutUniformInt, {"low": 0, "up": 1, "indpb": 0.05}),
    ("mutation", tools.mutInversion, {}),
    ("selection", tools.selTournament, {"tournsize": 3}),
    (
        "selection",
        tools.selDoubleTournament,
        {"fitness_size": 3, "parsimony_size": 1.4, "fitness_first": True},
    ),
    ("selection", tools.selEpsilonLexicase, {"epsilon": 1}),
    *[("selection", getattr(tools, f"sel{name}"), {}) for name in WITHOUT_ARGUMENTS.split()],
]


@pytest.mark.parametrize("preset", ["ishibuchi", "nsga2"])
@pytest.mark.parametrize(
    ("slot", "operator", "arguments"), STOCK, ids=[one[1].__name__ for one in STOCK]
)
def test_stock_operators_are_seeded_and_safe_in_threads(
    iris, preset, slot, operator, arguments, global_state_untouched
):
    strategy = short(
        preset, population_size=10, generations=3, **{slot: evosel.from_deap(operator, **arguments)}
    )
    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(
            lambda _: outcome(evosel.select(*iris, strategy, random_state=0)), range(2)
        )
    assert first == second
    assert first != outcome(
        evosel.select(*iris, short(preset, population_size=10, generations=3), random_state=0)
    )


def test_nsga3_draws_from_a_seeded_numpy(wine, global_state_untouched):
    scheme = evosel.from_deap(tools.selNSGA3, ref_points=tools.uniform_reference_points(3, 4))
    first, second = (
        evosel.select(*wine, short("nsga2", selection=scheme), random_state=0) for _ in range(2)
    )
    assert outcome(first) == outcome(second)


def test_a_users_own_function_and_its_parameters():
    def set_bit(individual, position):
        individual[position] = 1
        return (individual,)

    strategy = evosel.Strategy(mutation=evosel.from_deap(set_bit, 0.5, position=0)).replace(
        mutation__position=2
    )
    mutated = strategy.mutation(np.zeros((1000, 4), bool), np.random.default_rng(0))
    assert mutated.mean(axis=0) == pytest.approx([0, 0, 0.5, 0], abs=0.05)


@pytest.mark.parametrize(
    ("operator", "arguments", "message"),
    [
        (tools.cxOrdered, {}, "suits bit strings"),
        (tools.mutGaussian, {"mu": 0, "sigma": 1, "indpb": 1}, "suits bit strings"),
        (tools.mutFlipBit, {}, "needs indpb"),
        (tools.mutFlipBit, {"indpb": 2}, "rate from 0 to 1"),
        (tools.mutUniformInt, {"low": 0, "up": 5, "indpb": 1}, "other than 0 and 1"),
        (lambda individual: individual, {}, "must return a tuple"),
    ],
)
def test_unsuitable_operators_are_refused(iris, operator, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        evosel.select(*iris, short(mutation=evosel.from_deap(operator, **arguments)))


LOOPS = {
    "simple": lambda people, toolbox, **rest: algorithms.eaSimple(
        people, toolbox, 0.6, 0.4, 8, **rest
    ),
    "plus": lambda people, toolbox, **rest: algorithms.eaMuPlusLambda(
        people, toolbox, 12, 24, 0.6, 0.4, 8, **rest
    ),
    "comma": lambda people, toolbox, **rest: algorithms.eaMuCommaLambda(
        people, toolbox, 12, 24, 0.6, 0.4, 8, **rest
    ),
}


@pytest.mark.parametrize("loop", LOOPS)
@pytest.mark.parametrize("preset", ["ishibuchi", "prakash", "chc", "ssma", "nsga2", "auto"])
def test_the_toolbox_runs_under_deaps_loops(wine, preset, loop):
    X, y = wine
    toolbox = evosel.Strategy.preset(preset).toolbox(
        X, y, random_state=0, max_features=13, min_features=2
    )
    assert type(toolbox) is base.Toolbox
    random.seed(0)
    fame, statistics = tools.HallOfFame(2), tools.Statistics(lambda one: one.fitness.values[0])
    statistics.register("max", max)
    people, log = LOOPS[loop](
        toolbox.population(n=12), toolbox, stats=statistics, halloffame=fame, verbose=False
    )
    assert len(people) == 12
    assert fame[0].fitness.values == toolbox.evaluate(fame[0])
    assert fame[0].fitness.values[0] >= max(log.select("max"))
    features, instances = toolbox.decode(fame[0])
    assert features.sum() >= 2
    if preset == "ishibuchi":
        correct = evosel.count_correct(scaled(X), y, features[None], instances[None])[0]
        assert fame[0].fitness.values == (5 * correct - features.sum() - instances.sum(),)


def test_select_is_the_half_with_the_pressure(wine):
    for preset in "ishibuchi", "prakash":
        toolbox = evosel.Strategy.preset(preset).toolbox(*wine, random_state=0)
        people = toolbox.population(n=6)
        for value, individual in zip([0, 0, 3, 0, 1, 0], people, strict=True):
            individual.fitness.values = (value,)
        chosen = sorted(one.fitness.values[0] for one in toolbox.select(people, 4))
        assert chosen == ([0, 0, 1, 3] if preset == "ishibuchi" else [1, 3, 3, 3])


def test_map_scores_in_one_batch_and_evaluate_pickles(wine):
    toolbox, batches = short().toolbox(*wine, random_state=0), []
    people = pickle.loads(pickle.dumps(toolbox.population(n=9)))
    one_by_one = list(map(pickle.loads(pickle.dumps(toolbox.evaluate)), people))
    toolbox.decorate(
        "evaluate_batch", lambda f: lambda genomes: batches.append(len(genomes)) or f(genomes)
    )
    assert toolbox.map(toolbox.evaluate, people) == one_by_one
    assert batches == [9]


def test_an_unchanged_toolbox_gives_selects_result_each_time(wine):
    toolbox = short().toolbox(*wine, random_state=4)
    expected = outcome(evosel.select(*wine, short(), random_state=4))
    assert [outcome(evosel.select(*wine, toolbox=toolbox)) for _ in range(2)] == [expected] * 2
    assert evosel.select(*wine, short(generations=2), toolbox=toolbox).evaluations == 36


ALIASES = """individual population evaluate mate mutate select map clone initialize_batch
    select_parents mate_batch mutate_batch improve_batch evaluate_batch select_survivors"""


@pytest.mark.parametrize("preset", ["ishibuchi", "prakash", "auto"])
@pytest.mark.parametrize("alias", ALIASES.split())
def test_no_decorated_alias_is_ignored(iris, preset, alias):
    toolbox, calls = short(preset, generations=2).toolbox(*iris, random_state=0), []
    toolbox.decorate(alias, lambda f: lambda *args, **kwargs: calls.append(1) or f(*args, **kwargs))
    evosel.select(*iris, toolbox=toolbox)
    assert calls


def test_a_registered_evaluate_steers_the_search_within_the_limits(wine):
    toolbox = short(generations=40).toolbox(*wine, random_state=0, max_features=9)
    toolbox.register("evaluate", lambda individual: (sum(individual[:13]) - 1000,))
    result = evosel.select(*wine, toolbox=toolbox)
    assert (result.features.sum(), result.fitness) == (9, -991)


@pytest.mark.parametrize("alias", ["select", "select_survivors"])
def test_a_new_survival_sees_every_childs_real_fitness(wine, alias):
    toolbox, worst = short().toolbox(*wine, random_state=0), []

    def spy(function):
        def choose(pool, count):
            worst.append(
                min(one.fitness.values[0] for one in pool)
                if alias == "select"
                else pool.fitness.min()
            )
            return function(pool, count)

        return choose

    toolbox.decorate(alias, spy)
    evosel.select(*wine, toolbox=toolbox)
    assert np.isfinite(worst).all()


def test_registered_stock_operators_are_seeded(wine, global_state_untouched):
    toolbox = short().toolbox(*wine, random_state=0)
    toolbox.register("mutate", tools.mutFlipBit, indpb=0.1)
    toolbox.register("select", tools.selRoulette)
    assert outcome(evosel.select(*wine, toolbox=toolbox)) == outcome(
        evosel.select(*wine, toolbox=toolbox)
    )


def test_a_change_made_in_a_callback_takes_effect(iris):
    toolbox, calls = short().toolbox(*iris), []

    def switch(run):
        if run.generation == 4:
            toolbox.register("mutate_batch", lambda genomes: calls.append(1) or genomes)

    evosel.select(*iris, toolbox=toolbox, callbacks=switch)
    assert len(calls) == 2


def test_what_cannot_take_effect_is_refused(iris, wine):
    toolbox = short().toolbox(*iris)
    for arguments, options, message in [
        (wine, {}, "another X"),
        (iris, {"max_features": 2}, "another max_features"),
        (iris, {"strategy": short(mutation="bit_flip")}, "another mutation"),
    ]:
        with pytest.raises(ValueError, match=message):
            evosel.select(*arguments, toolbox=toolbox, **options)
    toolbox.register("mutate", tools.mutInversion)
    toolbox.register("mutate_batch", np.logical_not)
    with pytest.raises(ValueError, match="change one of the two"):
        evosel.select(*iris, toolbox=toolbox)
