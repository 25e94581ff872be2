"""The filter fitnesses, held to scikit-learn's mutual information."""

import numpy as np
import pytest
from evosel_plugins import CFS, MRMR, Features
from sklearn.metrics import mutual_info_score, normalized_mutual_info_score

import evosel


def test_the_formulas_match_scikit_learn():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=200)
    X = np.where(
        rng.random((200, 6)) < np.linspace(0, 0.7, 6), y[:, None], rng.integers(4, size=(200, 6))
    )
    problem = evosel.Problem(X, y, encoding=Features())
    subsets = problem.decode(rng.random((20, 6)) < 0.7)
    for mask, cfs, mrmr in zip(
        subsets.features, CFS()(subsets, problem), MRMR()(subsets, problem), strict=True
    ):
        kept = X.T[mask]
        relevance = np.mean([mutual_info_score(y, a) for a in kept])
        assert mrmr == pytest.approx(
            relevance - np.mean([mutual_info_score(a, b) for a in kept for b in kept])
        )
        pairs = sum(normalized_mutual_info_score(a, b) for a in kept for b in kept)
        assert cfs == pytest.approx(
            sum(normalized_mutual_info_score(y, a) for a in kept) / pairs**0.5
        )


def test_cfs_under_auto_keeps_two_causes_and_drops_noise_and_a_copy():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 10))
    X[:, 9] = X[:, 0]
    strategy = evosel.Strategy.preset("auto").replace(fitness="cfs")
    result = evosel.select(X, X[:, 0] + X[:, 1] > 0, strategy, random_state=0)
    assert result.feature_names in ([0, 1], [1, 9]) and result.instances.all()


def test_a_filter_refuses_to_select_rows(wine):
    with pytest.raises(ValueError, match="columns only"):
        evosel.select(*wine, evosel.Strategy(fitness="mrmr"))
