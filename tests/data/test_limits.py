"""Limits hold for every subset scored, under any operator."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.naive_bayes import GaussianNB

import evosel

SHORT = evosel.Strategy(population_size=10, generations=4)


def table(m=40, n=12):
    X, y = make_classification(m, n, random_state=0)
    return pd.DataFrame(X).add_prefix("c"), y


def scored(X, y, strategy=SHORT, **limits):
    """The result, and the masks of all the subsets that reached the fitness."""
    seen = []

    def fitness(subsets):
        seen.append((subsets.features.copy(), subsets.instances.copy()))
        return np.sin(subsets.sizes[0] + 3.0 * subsets.sizes[1])

    result = evosel.select(X, y, strategy.replace(fitness=fitness), random_state=0, **limits)
    return result, *(np.concatenate(masks) for masks in zip(*seen, strict=True))


def clear(genomes, rng):
    return np.zeros_like(genomes)


def fill(genomes, rng):
    return np.ones_like(genomes)


def scramble(genomes, rng):
    return rng.random(genomes.shape) < rng.random((len(genomes), 1))


@pytest.mark.parametrize("preset", ["auto", "ishibuchi"])
def test_a_wide_table_is_within_max_features_from_the_first_generation(preset):
    strategy = evosel.Strategy.preset(preset).replace(generations=3)
    result, features, _ = scored(*table(40, 3000), strategy, max_features=10)
    assert set(features.sum(axis=1)) <= set(range(1, 11))
    assert np.isfinite(result.logbook[0]["mean"])


@pytest.mark.parametrize("mutation", ["bit_flip", clear, fill, scramble])
def test_an_exact_number_of_features_holds_under_any_mutation(mutation):
    strategy = SHORT.replace(mutation=mutation)
    result, features, _ = scored(*table(), strategy, min_features=5, max_features=5)
    assert set(features.sum(axis=1)) == {5} == {result.features.sum()}


def test_the_log_counts_the_repairs():
    strategy = SHORT.replace(mutation=fill)
    assert scored(*table(), strategy, max_features=5)[0].logbook.select("repairs")[1:] == [10] * 4
    assert scored(*table(), strategy)[0].logbook.select("repairs") == [0] * 5


@pytest.mark.parametrize("fixed", ["c7", ["c7"], [7], {"c7"}, np.arange(12) == 7])
def test_a_fixed_feature_is_in_every_subset(fixed):
    _, features, _ = scored(*table(), SHORT.replace(mutation=scramble), fixed_features=fixed)
    assert features[:, 7].all()
    assert not features.all(axis=0)[:7].any()


@pytest.mark.parametrize("groups", [[["c1", "c4", "c9"]], {"color": [1, 4, 9]}])
def test_a_group_is_all_in_or_all_out(groups):
    _, features, _ = scored(*table(), SHORT.replace(mutation=scramble), feature_groups=groups)
    assert set(features[:, [1, 4, 9]].sum(axis=1)) == {0, 3}


@pytest.mark.parametrize("seed", range(40))
def test_mixed_limits_hold_or_are_refused_exactly_when_no_subset_meets_them(seed):
    rng, (X, y) = np.random.default_rng(seed), table(n=8)
    groups = np.split(rng.permutation(8), np.sort(rng.choice(range(1, 8), 2, replace=False)))
    groups, fixed = groups[: rng.integers(2, 4)], rng.choice(8, rng.integers(2), replace=False)
    low = int(rng.integers(1, 7))
    high = low + int(rng.integers(2))

    def allowed(masks):
        whole = np.all([masks[:, g].all(axis=1) == masks[:, g].any(axis=1) for g in groups], axis=0)
        sizes = masks.sum(axis=1)
        return whole & masks[:, fixed].all(axis=1) & (low <= sizes) & (sizes <= high)

    limits = {"min_features": low, "max_features": high, "fixed_features": fixed}
    limits |= {"feature_groups": groups, "min_per_class": 2, "max_instances": 7}
    if not allowed(np.array(list(itertools.product([False, True], repeat=8)))).any():
        with pytest.raises(ValueError, match="max_features"):
            scored(X, y, **limits)
        return
    _, features, instances = scored(X, y, SHORT.replace(mutation=scramble), **limits)
    assert allowed(features).all()
    assert instances.sum(axis=1).max() <= 7
    assert min(instances[:, y == label].sum(axis=1).min() for label in (0, 1)) >= 2


@pytest.mark.parametrize("seed", range(60))
def test_costs_hold_or_are_refused_exactly_when_no_subset_meets_them(seed):
    rng, (X, y) = np.random.default_rng(seed), table(n=8)
    groups = np.split(rng.permutation(8), [2, 5])[: rng.integers(3)]
    fixed, tenths = rng.choice(8, rng.integers(2)), rng.choice([0, 1, 2, 7, 30], 8)
    low, most_tenths = int(rng.integers(1, 6)), int(rng.integers(25))
    high = low + int(rng.integers(4))

    def allowed(masks):
        fits = (masks @ tenths <= most_tenths) & masks[:, fixed].all(axis=1)
        for group in groups:
            fits &= masks[:, group].all(axis=1) == masks[:, group].any(axis=1)
        return fits & (low <= masks.sum(axis=1)) & (masks.sum(axis=1) <= high)

    limits = {"min_features": low, "max_features": high, "fixed_features": fixed}
    limits |= {"feature_groups": groups, "feature_costs": tenths / 10, "max_cost": most_tenths / 10}
    every = np.array(list(itertools.product([False, True], repeat=8)))
    if not allowed(every).any():
        with pytest.raises(ValueError, match=r"max_features|max_cost"):
            evosel.Problem(X, y, only="features", limits=limits)
        return
    repaired = evosel.Problem(X, y, only="features", limits=limits).decode(every).features
    assert allowed(repaired).all()
    np.testing.assert_array_equal(repaired[allowed(every)], every[allowed(every)])


@pytest.mark.parametrize("mutation", ["bit_flip", fill, scramble])
def test_a_groups_cost_is_paid_once_and_unlisted_columns_are_free(mutation):
    limits = {"feature_groups": {"scan": ["c0", "c1", "c2"]}, "max_cost": 100}
    limits["feature_costs"] = {"scan": 100, "c3": 60, "c4": 40, "c5": 400}
    _, features, _ = scored(*table(), SHORT.replace(mutation=mutation), **limits)
    assert (features[:, [0, 3, 4, 5]] @ [100, 60, 40, 400]).max() == 100
    assert features[:, 0].any()


def test_a_repair_for_cost_drops_no_free_column():
    limits = {"feature_costs": {"c1": 5, "c700": 5}, "max_cost": 5}
    problem = evosel.Problem(*table(n=900), only="features", limits=limits)
    assert problem.decode(np.ones((1, 900), bool)).features.sum() == 899


def test_repair_ends_where_very_few_choices_of_groups_fit():
    groups = np.arange(5000).reshape(-1, 10)
    _, features, _ = scored(*table(n=5004), feature_groups=groups, min_features=14, max_features=14)
    assert features[:, 5000:].all()
    assert set(features[:, groups].sum(axis=2).ravel()) == {0, 10}
    assert set(features.sum(axis=1)) == {14}


def test_a_rare_class_is_kept():
    X, y = np.random.default_rng(0).normal(size=(100, 4)), np.repeat(["common", "rare"], [95, 5])
    kept = evosel.InstanceSelector(random_state=0).fit_resample(X, y)[1]
    assert set(kept) == {"common", "rare"}
    assert set(y[evosel.select(X, y, random_state=0, min_per_class=3).instances][-3:]) == {"rare"}
    _, _, instances = scored(X, y, SHORT.replace(mutation=scramble), min_per_class=3)
    assert instances[:, 95:].sum(axis=1).min() == 3 <= instances[:, :95].sum(axis=1).min()


def test_the_papers_presets_set_no_limit():
    strategy = evosel.Strategy.preset("ishibuchi").replace(generations=30)
    X, y = np.random.default_rng(0).normal(size=(100, 4)), np.repeat([0, 1], [95, 5])
    assert sum(evosel.select(X, y, strategy, random_state=0).logbook.select("repairs")) == 0


def test_a_wrapped_model_sees_only_subsets_within_the_limits():
    seen = []

    class Spy(GaussianNB):
        def fit(self, X, y):
            seen.append(list(X.columns))
            return super().fit(X, y)

    strategy = evosel.Strategy.preset("auto").replace(generations=2, population_size=4)
    limits = {"max_features": 3, "fixed_features": ["c2"]}
    evosel.FeatureSelector(strategy, estimator=Spy(), cv=2, random_state=0, **limits).fit(*table())
    assert seen
    assert all("c2" in columns and len(columns) <= 3 for columns in seen)


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"min_features": 6, "max_features": 5}, "min_features=6 .* max_features=5"),
        ({"min_features": 13}, "min_features=13 .* 12 columns"),
        ({"fixed_features": [0, 1, 2], "max_features": 2}, "fixed_features .* max_features=2"),
        (
            {"fixed_features": [0], "feature_groups": [[0, 1, 2]], "max_features": 2},
            "fixed_features, with their feature_groups, .* max_features=2",
        ),
        ({"min_per_class": 3, "max_instances": 5}, "min_per_class=3 .* max_instances=5"),
        ({"min_per_class": 30}, "min_per_class=30 .* rows of class"),
        ({"fixed_features": ["c77"]}, "'c77'.*Did you mean 'c7'"),
        ({"fixed_features": [12]}, "does not have"),
        ({"fixed_features": [["c1"]]}, "names or positions"),
        ({"fixed_features": [True, False]}, "mask of 2"),
        ({"fixed_features": iter(["c1"])}, "iterator"),
        ({"feature_groups": [["c1", "c2"], ["c2"]]}, "'c2' in two groups"),
        ({"feature_groups": ["c1", "c2"]}, "lists of columns"),
        ({"max_features": 0.5}, "max_features must be a whole number"),
        ({"max_instances": 0}, "max_instances must be a whole number"),
        ({"max_features": 3, "only": "instances"}, "max_features=3 cannot hold"),
        ({"max_instances": 9, "only": "features"}, "max_instances=9 cannot hold"),
        ({"max_cost": 3}, "max_cost needs feature_costs"),
        ({"feature_costs": {"c1": -1}}, r"feature_costs\['c1'\] must be"),
        ({"feature_costs": {"c111": 1}}, "'c111'.*Did you mean 'c11'"),
        ({"feature_costs": [1, 2]}, "one cost for each of the 12 columns"),
        ({"feature_costs": [2] * 12, "max_cost": 1}, "cheapest subset .* costs 2"),
        ({"feature_costs": {0: 9}, "max_cost": 1, "fixed_features": 0}, "fixed_features cost 9"),
        ({"feature_costs": {0: 9}, "max_cost": 1, "only": "rows"}, "max_cost=1 cannot hold"),
        ({"max_feature": 3}, "unknown argument 'max_feature'"),
    ],
)
def test_bad_limits_are_named(limits, message):
    with pytest.raises((ValueError, TypeError), match=message):
        evosel.select(*table(), SHORT, **limits)
