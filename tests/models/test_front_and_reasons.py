"""The follow-up questions that one search for a model answers."""

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_score

import evosel

FOLDS = KFold(4, shuffle=True, random_state=0)
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(300, 7)), columns=["a", "b", "<c>", "n1", "n2", "n3", "twin"])
X["twin"] = X["a"] + 0.4 * X["twin"]
y = 3 * X["a"] + 2 * X["b"] + X["<c>"] + 0.5 * RNG.normal(size=300)


def search(**options):
    return evosel.select(
        X, y, estimator=Ridge(), only="columns", cv=FOLDS, random_state=0, **options
    )


def scores(columns):
    return cross_val_score(Ridge(), X[list(columns)], y, cv=FOLDS)


def test_the_front_has_each_size_with_the_models_score_and_its_error():
    result = search()
    table = result.front.table
    assert table["features"].tolist() == [1, 2, 3, 4, 5, 6, 7]
    for point, row in table.iterrows():
        expected = scores(result.pick(point).feature_names)
        assert row["score"] == pytest.approx(expected.mean())
        assert row["error"] == pytest.approx(expected.std(ddof=1) / 2)
    assert result.feature_names == result.pick(result.point).feature_names == ["a", "b", "<c>"]


def test_other_sizes_are_picked_without_a_new_search():
    result = search(feature_costs={"a": 5, "b": 3, "<c>": 2})
    assert result.best_within(max_features=2).feature_names == ["a", "b"]
    assert result.best_within(max_cost=7).feature_names == ["a"]
    shortfall = result.front.table["score"].max() - scores("ab").mean()
    assert result.smallest_within(shortfall + 1e-6).feature_names == ["a", "b"]
    assert result.smallest_within(shortfall - 1e-6).feature_names == ["a", "b", "<c>"]
    with pytest.raises(ValueError, match="no point of the front"):
        result.best_within(max_cost=1)
    with pytest.raises(IndexError, match="7 points"):
        result.pick(7)


def test_a_columns_loss_and_substitute_are_those_of_refitting():
    table = search().explain(X, y)
    kept = {"a", "b", "<c>"}
    assert table.index.tolist() == X.columns.tolist() and set(table.index[table["kept"]]) == kept
    whole = scores(kept).mean()
    for name in kept:
        assert table["loss"][name] == pytest.approx(whole - scores(kept - {name}).mean())
    assert table["rank"].tolist()[:3] == [1, 2, 3] and sorted(table["rank"]) == [*range(1, 8)]
    assert table["substitute"]["a"] == "twin"
    with_twin = scores(["twin", "b", "<c>"]).mean()
    assert table["substitute_loss"]["a"] == pytest.approx(whole - with_twin)
    assert table["frequency"].tolist() == [1, 1, 1, 0, 0, 0, 0]


def test_a_column_that_only_fits_the_noise_is_no_substitute():
    table = search().explain(X, y)
    assert table["substitute"]["b"] is None and table["substitute"]["<c>"] is None


def test_a_lone_column_is_compared_with_guessing():
    guessing = cross_val_score(DummyRegressor(), X, y, cv=FOLDS).mean()
    table = search().best_within(max_features=1).explain(X, y)
    assert table["loss"]["a"] == pytest.approx(scores("a").mean() - guessing)


def test_a_group_is_explained_whole():
    table = search(feature_groups=[["a", "b"]]).explain(X, y)
    lost = scores(["a", "b", "<c>"]).mean() - scores(["<c>"]).mean()
    assert table["loss"][["a", "b"]].tolist() == pytest.approx([lost, lost])


def test_the_html_shows_the_top_reasons_as_search_scores():
    result = search()
    assert "frequency" in result._repr_html_() and "explain(X, y)" in result._repr_html_()
    result.explain(X, y)
    page = result._repr_html_()
    assert "search scores" in page and "<td>twin</td>" in page and "<c>" not in page
    assert "<td>twin</td>" not in result.pick(0)._repr_html_()


@pytest.mark.parametrize("preset", ["auto", "ishibuchi", "feature_weights", "nsga2"])
def test_a_search_without_a_model_is_explained_too(preset):
    strategy = evosel.Strategy.preset(preset).replace(generations=20)
    table = evosel.select(X, X["b"] > 0, strategy, random_state=0).explain(X, X["b"] > 0)
    assert table["rank"]["b"] == 1 and table["loss"]["b"] > 0.2


def test_a_vote_of_several_classifiers_is_explained():
    strategy = evosel.Strategy.preset("ifs_coco").replace(max_evaluations=400)
    result = evosel.select(X, y > 0, strategy, random_state=0)
    assert result.explain(X, y > 0)["loss"].notna().all()


def test_explain_refuses_another_table():
    with pytest.raises(ValueError, match="300 training rows"):
        search().explain(X[:50], y[:50])
