import itertools
import os
import time
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import oracle
import pytest
from deap import creator, tools
from evosel_plugins import Accuracy, RandomBits, WeightedFitness
from runs import outcome, scaled, short
from sklearn.metrics import balanced_accuracy_score

import evosel

ENCODINGS = ["features", "instances", "both"]
SCHEMES = [
    "random_pair_truncation",
    "stochastic_remainder_elitism",
    "roulette_elitism",
    "tournament",
    "tournament_truncation",
]
CROSSOVERS = ["uniform", "one_point", "two_point", "half_uniform"]
MUTATIONS = ["bit_flip", "biased", "resample"]


def hits(X, y, result, **rule):
    return oracle.count(oracle.distances(X, result.features, result.instances, **rule), y, y)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_combination_reports_a_real_individual(wine, encoding):
    X, y = wine[0][::5], wine[1][::5]
    m, n = X.shape

    def reduction(correct, f, p):
        dropped = {
            "features": [1 - f / n],
            "instances": [1 - p / m],
            "both": [1 - f / n, 1 - p / m],
        }
        return 50 * correct / m + 50 * np.mean(dropped[encoding])

    formulas = {
        "weighted": lambda correct, f, p: 5 * correct - f - p,
        "accuracy": lambda correct, f, p: 100 * correct / m,
        "accuracy_reduction": reduction,
        "three_objectives": lambda correct, f, p: (100 * correct / m, f, p),
    }
    for seed, (scheme, crossover, mutation, fitness) in enumerate(
        itertools.product(SCHEMES, CROSSOVERS, MUTATIONS, formulas)
    ):
        strategy = evosel.Strategy(
            encoding, "random", scheme, crossover, mutation, None, fitness, 7, generations=3
        )
        result = evosel.select(X, y, strategy, random_state=seed)
        kept = result.features.sum(), result.instances.sum()
        correct = hits(scaled(X), y, result)
        assert result.fitness == pytest.approx(formulas[fitness](correct, *kept))
        assert result.search_accuracy == correct / m
        last = result.logbook[-1]
        assert (last["best"], last["features"], last["instances"]) == (
            np.ravel(result.fitness)[0],
            *kept,
        )
        assert result.features.all() or encoding != "instances"
        assert result.instances.all() or encoding != "features"


def test_the_log_and_the_count_of_evaluations(wine):
    result = evosel.select(*wine, short(), random_state=0)
    assert isinstance(result.logbook, tools.Logbook)
    assert result.logbook.select("evaluations") == list(range(12, 85, 12))
    assert result.evaluations == 84
    best, mean = np.array(result.logbook.select("best", "mean"))
    assert (np.diff(best) >= 0).all() and (mean <= best).all()
    assert "repairs" in str(result.logbook)


def test_equation_7_lets_a_row_find_itself(wine):
    X, y = wine
    result = evosel.select(
        X, y, short(fitness=WeightedFitness(2, 3, 0.5, leave_one_out=False)), random_state=0
    )
    correct = hits(scaled(X), y, result, leave_one_out=False)
    assert result.fitness == 2 * correct - 3 * result.features.sum() - 0.5 * result.instances.sum()


def test_neighbours_balance_and_groups(wine):
    X, y = wine
    groups = np.arange(len(y)) // 9
    strategy = short(fitness=Accuracy(n_neighbors=3, balanced=True))
    result = evosel.select(X, y, strategy, groups=groups, random_state=0)
    votes = oracle.vote(
        oracle.distances(scaled(X), result.features, result.instances, groups=groups), y, 3
    )
    assert result.fitness == pytest.approx(100 * balanced_accuracy_score(y, votes))
    assert result.search_accuracy == np.mean(votes == y)


def test_validation_rows_are_scaled_by_the_training_rows(wine):
    (X, V), (y, truth) = ((part[::2], part[1::2]) for part in wine)
    result = evosel.select(
        X, y, short(fitness="accuracy"), validation=(V * 1.1, truth), random_state=0
    )
    queries = (V * 1.1 - X.min(axis=0)) / np.ptp(X, axis=0)
    total = oracle.distances(scaled(X), result.features, result.instances, queries=queries)
    assert result.fitness == 100 * oracle.count(total, y, truth) / len(truth)


@pytest.mark.parametrize("name", ["ishibuchi", "chc", "ssma"])
def test_giving_up_on_hopeless_children_changes_nothing(wine, name):
    strategy = short(name, generations=60)
    toolbox = strategy.toolbox(*wine, random_state=3)
    toolbox.register("survival_floor", lambda population: None)
    assert outcome(evosel.select(*wine, toolbox=toolbox)) == outcome(
        evosel.select(*wine, strategy, random_state=3)
    )


@pytest.mark.parametrize("scheme", SCHEMES)
def test_an_empty_subset_is_never_scored_or_returned(iris, scheme):
    def fitness(subsets):
        assert np.min(subsets.sizes) > 0
        return -subsets.sizes[1]

    strategy = short(
        selection=scheme,
        selection__survival={"name": "elitism", "elites": 0},
        fitness=fitness,
        mutation=lambda genomes, rng: np.zeros_like(genomes),
    )
    result = evosel.select(*iris, strategy, random_state=0)
    assert result.features.any() and result.instances.any()
    with pytest.raises(ValueError, match="no subset could be scored"):
        evosel.select(*iris, strategy.replace(initialization=RandomBits(0)))


@pytest.mark.parametrize("name", ["ishibuchi", "prakash", "auto", "ssma", "nsga2"])
def test_a_seed_repeats_in_threads_and_workers(wine, name, global_state_untouched):
    classes = dict(vars(creator))

    def search(n_jobs):
        return outcome(evosel.select(*wine, short(name), random_state=0, n_jobs=n_jobs))

    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(search, [1, 2])) == [search(None)] * 2
    assert vars(creator) == classes


def test_an_unseeded_run_records_a_seed_that_repeats_it(wine):
    result = evosel.select(*wine, short())
    assert outcome(evosel.select(*wine, result.strategy, random_state=result.seed)) == outcome(
        result
    )
    assert result.versions["numpy"] == np.__version__


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_a_slow_local_fitness_runs_in_workers(iris, tmp_path, backend):
    def fitness(subsets, problem):
        import threading

        (tmp_path / f"{os.getpid()}-{threading.get_ident()}").touch()
        time.sleep(0.012 * len(subsets))
        return problem.neighbors().count(subsets.features, subsets.instances)

    strategy = short(fitness=fitness, generations=1)
    serial = evosel.select(*iris, strategy, random_state=0)
    with joblib.parallel_config(backend):
        assert outcome(evosel.select(*iris, strategy, random_state=0, n_jobs=2)) == outcome(serial)
    assert len(list(tmp_path.iterdir())) > 1


def test_a_repeated_genome_is_scored_once_but_counted(iris):
    seen = []

    def fitness(subsets):
        seen.extend(map(bytes, subsets.features))
        return subsets.sizes[0]

    result = evosel.select(*iris, short("prakash", fitness=fitness), random_state=0)
    assert len(seen) == len(set(seen)) <= 15 < result.evaluations


def test_the_presets_are_the_papers():
    first, second = map(evosel.Strategy.preset, ["ishibuchi", "prakash"])
    assert (first.population_size, first.generations, first.scaling) == (50, 1000, "minmax")
    assert first.fitness == WeightedFitness(5, 1, 1)
    assert (second.population_size, second.scaling, second.mutation.rate) == (100, None, 0.05)
    assert (second.crossover.probability, second.selection.survival.elites) == (0.95, 1)
    assert not first.keep_classes and not second.keep_classes


@pytest.mark.parametrize("name", ["ishibuchi", "chc", "ssma"])
def test_evolution_beats_random_search_on_the_same_budget(wine, name):
    strategy = evosel.Strategy.preset(name).replace(generations=None, max_evaluations=3000)
    blind = strategy.replace(
        algorithm="genetic",
        selection="random_pair_truncation",
        crossover=None,
        mutation="resample",
        improvement=None,
    )
    evolved, drawn = (evosel.select(*wine, one, random_state=0) for one in (strategy, blind))
    assert 2900 < evolved.evaluations <= 3000
    assert evolved.fitness > drawn.fitness
    assert evolved.instances.sum() < drawn.instances.sum() / 2


@pytest.mark.parametrize("rows", [150, 900])  # the larger goes through lists of near rows
def test_pruning_stops_where_every_drop_would_lose_a_hit(rows):
    X, y = (part.to_numpy() for part in evosel.load_dataset("waveform", n_rows=rows))
    toolbox = short("ssma").toolbox(X, y, random_state=0)
    genomes = toolbox.initialize_batch(3)
    for before, after in zip(genomes, toolbox.improve_batch(genomes), strict=True):
        drops = after & ~np.eye(len(y), dtype=bool)[after]
        masks = np.vstack([before, after, drops])
        counts = evosel.count_correct(scaled(X), y, np.ones((len(masks), 21), bool), masks)
        assert not (after & ~before).any()
        assert counts[1] >= counts[0] and counts[1] > counts[2:].max()


@pytest.mark.parametrize(
    ("limits", "allowed"),
    [
        ({}, lambda mask: True),
        (
            {"min_features": 2, "max_features": 3, "fixed_features": [2]},
            lambda mask: mask[2] and 2 <= sum(mask) <= 3,
        ),
        (
            {"feature_groups": [[0, 6, 7]], "max_features": 4},
            lambda mask: mask[0] == mask[6] == mask[7] and sum(mask) <= 4,
        ),
    ],
)
def test_exhaustive_search_tries_everything_and_returns_the_smallest_best(wine, limits, allowed):
    X, y = wine[0][::3, :8], wine[1][::3]
    masks = np.array(
        [m for m in itertools.product([False, True], repeat=8) if any(m) and allowed(m)]
    )
    counts = np.array([oracle.count(oracle.distances(X, mask, y >= 0), y, y) for mask in masks])
    result = evosel.select(X, y, "exhaustive", **limits)
    assert result.fitness == 100 * counts.max() / len(y)
    assert result.features.sum() == masks[counts == counts.max()].sum(axis=1).min()
    seen = set()

    def fitness(subsets):
        seen.update(map(bytes, subsets.features))
        return subsets.sizes[0]

    evosel.select(
        X,
        y,
        evosel.Strategy.preset("exhaustive").replace(fitness=fitness, population_size=7),
        **limits,
    )
    assert seen == set(map(bytes, masks))


@pytest.mark.parametrize(("n", "count"), [(40, "1,099,511,627,775"), (5000, "about 10\\^1505")])
def test_exhaustive_search_refuses_too_many_with_the_count(n, count):
    with pytest.raises(ValueError, match=count):
        evosel.select(np.zeros((4, n)), [0, 1, 0, 1], "exhaustive")


def test_the_pareto_front(wine):
    X, y = wine
    result = evosel.select(X, y, short("nsga2", population_size=30, generations=60), random_state=0)
    table, front = result.front.table, result.front.pareto_front
    assert isinstance(front, tools.ParetoFront)
    assert sorted(one.fitness.values for one in front) == sorted(map(tuple, table.to_numpy()))
    assert not any(a.fitness.dominates(b.fitness) for a in front for b in front)
    assert len(table.drop_duplicates()) == len(table) > 3
    for row in table.itertuples():
        point = result.pick(row.Index)
        sizes = point.features.sum(), point.instances.sum()
        assert point.fitness == (100 * hits(scaled(X), y, point) / len(y), *sizes) == row[1:]
    near = table[table.accuracy >= table.accuracy.max() - 5]
    small = result.smallest_within(5)
    assert small.features.sum() * small.instances.sum() == (near.features * near.instances).min()
    with pytest.raises(ValueError, match="no front"):
        evosel.select(X, y, short()).pick(0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: (np.where(X[3, 1] == X, np.inf, X), y), "infinite value in row"),
        (lambda X, y: (X, 0 * y), "only one class"),
        (lambda X, y: (X, X[:, 0]), "continuous"),
        (lambda X, y: (X, y[1:]), "150 rows but y has 149"),
        (lambda X, y: (X[:, 0], y), "1-D"),
        (lambda X, y: (X, np.where(y == 1, np.nan, y)), "missing"),
    ],
)
def test_bad_input_is_named(iris, change, message):
    with pytest.raises(ValueError, match=message):
        evosel.select(*change(*iris), "ishibuchi")


def test_a_population_too_large_for_memory_is_refused(iris):
    with pytest.raises(ValueError, match="the limit here is"):
        evosel.select(*iris, short(population_size=10**12))


def test_a_result_shows_column_names_as_text(iris):
    X, y = evosel.load_dataset("iris")
    result = evosel.select(X.set_axis(["<b>", "$x$", "a", "b"], axis=1), y, short(), min_features=4)
    assert "&lt;b&gt;" in result._repr_html_() and "'<b>'" in repr(result)
