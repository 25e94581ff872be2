import joblib
import numpy as np
from evosel_example import Swap
from sklearn.metrics import recall_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import MinMaxScaler

import evosel


def test_every_component_conforms():
    evosel.testing.check_package("evosel-example")


def test_swap_moves_one_bit():
    rng = np.random.default_rng(0)
    genomes = rng.random((100, 30)) < 0.3
    mutated = Swap(rate=1)(genomes, rng)
    assert (mutated.sum(axis=1) == genomes.sum(axis=1)).all()
    assert ((mutated != genomes).sum(axis=1) == 2).all()


def test_the_chosen_number_of_neighbours_reaches_the_fitness_and_the_model():
    X, y = (part.to_numpy() for part in evosel.load_dataset("waveform", n_rows=600))
    result = evosel.select(
        X[:300], y[:300], "fair_neighbors", random_state=0, validation=(X[300:], y[300:])
    )
    assert result.settings["n_neighbors"] > 1
    scaled = MinMaxScaler().fit(X[:300]).transform(X)
    reference = KNeighborsClassifier(**result.settings).fit(*result.apply(scaled[:300], y[:300]))
    expected = reference.predict(scaled[300:, result.features])
    assert (evosel.SubsetModel.of(result, X[:300], y[:300]).predict(X[300:]) == expected).all()
    cells = result.features.mean() * result.instances.mean()
    assert np.isclose(
        result.fitness, recall_score(y[300:], expected, average=None).min() - 0.1 * cells
    )


def search_by_name(seed):
    strategy = evosel.Strategy.preset("fair_neighbors").replace(mutation="swap", generations=5)
    result = evosel.select(*evosel.load_dataset("iris"), strategy, random_state=seed)
    return result.fitness, result.versions["evosel-example"]


def test_worker_processes_find_it_by_name():
    search = joblib.wrap_non_picklable_objects(search_by_name)
    in_workers = joblib.Parallel(2)(joblib.delayed(search)(seed) for seed in range(2))
    assert in_workers == [search_by_name(seed) for seed in range(2)]
