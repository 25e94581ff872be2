"""IFS-CoCo and feature weights: the classifier that predicts is the one that was scored."""

import numpy as np
import pytest
from runs import outcome
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import MinMaxScaler

import evosel


@pytest.fixture(scope="module")
def waves():
    X, y = (part.to_numpy() for part in evosel.load_dataset("waveform", n_rows=300))
    return X[:150], y[:150], X[150:], y[150:]


def nearest(X, y, queries, features, instances, weights=1):
    scaler = MinMaxScaler().fit(X)
    X, queries = scaler.transform(X) * weights, scaler.transform(queries) * weights
    model = KNeighborsClassifier(1).fit(X[instances][:, features], y[instances])
    return model.predict(queries[:, features])


def test_three_voters_decide_in_the_search_and_in_predict(waves):
    X, y, X_new, y_new = waves
    strategy = evosel.Strategy.preset("ifs_coco").replace(max_evaluations=1500)
    result = evosel.select(X, y, strategy, validation=(X_new, y_new), random_state=0)
    (all_columns, rows), (columns, all_rows), joint = voters = result.settings["voters"]
    assert all_columns.all() and all_rows.all() and not rows.all() and not columns.all()
    assert np.array_equal(joint[0], result.features) and np.array_equal(joint[1], result.instances)

    votes = np.array([nearest(X, y, X_new, *voter) for voter in voters])
    strongest = (votes == y_new).sum(axis=1).argmax()
    expected = [
        np.bincount(three).argmax() if len(set(three)) < 3 else three[strongest]
        for three in votes.T
    ]
    model = evosel.SubsetModel.of(result, X, y)
    assert model.predict(X_new).tolist() == expected != votes[2].tolist()
    assert model.predict_proba(X_new).argmax(axis=1).tolist() == expected
    accuracy = np.mean(expected == y_new)
    rewards = 0.4 * (0.99 * (1 - rows.mean()) + 1 - joint[1].mean())
    rewards += 0.01 * (0.6 * (1 - columns.mean()) + 1 - joint[0].mean())
    assert result.search_accuracy == accuracy
    assert result.fitness == pytest.approx(100 * (0.6 * 0.99 * accuracy + rewards))


def test_every_voter_keeps_the_limits(waves):
    strategy = evosel.Strategy.preset("ifs_coco").replace(max_evaluations=400)
    result = evosel.select(*waves[:2], strategy, max_features=3, max_instances=20, random_state=0)
    assert all(f.sum() <= 3 and p.sum() <= 20 for f, p in result.settings["voters"])


def test_coevolution_improves_every_part_and_resumes_exactly(waves, tmp_path):
    def search(budget, **options):
        strategy = evosel.Strategy.preset("ifs_coco").replace(max_evaluations=budget)
        return evosel.select(*waves[:2], strategy, random_state=0, **options)

    search(700, checkpoint=tmp_path / "run")
    result = search(4000, checkpoint=tmp_path / "run")
    assert outcome(result) == outcome(search(4000))
    assert result.settings["voters"][0][1].mean() < 0.2 and result.instances.mean() < 0.2
    assert result.search_accuracy > 0.85


def test_weights_reach_the_fitness_predict_and_a_saved_subset(waves, tmp_path):
    X, y, X_new, y_new = waves
    strategy = evosel.Strategy.preset("feature_weights").replace(generations=30)
    result = evosel.select(X, y, strategy, validation=(X_new, y_new), random_state=0)
    weights = result.settings["weights"]
    assert set(weights * 8) <= set(range(1, 9)) and len(set(weights[result.features])) > 1

    expected = nearest(X, y, X_new, result.features, result.instances, weights)
    assert (expected != nearest(X, y, X_new, result.features, result.instances)).any()
    assert result.search_accuracy == np.mean(expected == y_new)
    evosel.SubsetModel.of(result, X, y).save(tmp_path / "subset.json")
    assert (evosel.SubsetModel.load(tmp_path / "subset.json").predict(X_new) == expected).all()
