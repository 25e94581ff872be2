import importlib
import io
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeClassifier

import evosel
from evosel import plots

X, y = evosel.load_dataset("iris")


def search(X, y=y, preset="ishibuchi", **options):
    strategy = evosel.Strategy.preset(preset).replace(generations=30)
    return evosel.select(X, y, strategy, random_state=0, **options)


def regions(figure):
    """Each pixel's place, and the class whose colour it has."""
    image = figure.axes[0].images[0]
    pixels = np.asarray(image.get_array())
    left, right, bottom, top = image.get_extent()
    sides = np.linspace(left, right, pixels.shape[1]), np.linspace(bottom, top, pixels.shape[0])
    colours = np.array([line.get_color() for line in figure.axes[0].get_legend().get_lines()])
    paleness = 1 - pixels.reshape(-1, 3)
    likeness = paleness @ ((1 - colours) / np.linalg.norm(1 - colours, axis=1, keepdims=True)).T
    return np.stack(np.meshgrid(*sides), -1).reshape(-1, 2), np.unique(y)[likeness.argmax(axis=1)]


def test_convergence_draws_the_log():
    result = search(X)
    fitness, columns, rows = plots.convergence(result).axes
    assert fitness.lines[0].get_ydata().tolist() == result.logbook.select("best")
    assert columns.lines[0].get_ydata()[-1] == result.features.sum()
    assert rows.lines[0].get_ydata()[-1] == result.instances.sum()


@pytest.mark.parametrize("columns", [[2], [1, 3]])
def test_regions_are_those_of_the_nearest_kept_row(columns):
    table = X.iloc[:, columns] * [1, 1000][: len(columns)]
    result = search(table, only="instances")
    figure = plots.boundary(result, table, y)
    places, drawn = regions(figure)
    kept = table.to_numpy()[result.instances]
    steps = (places[:, None, : len(columns)] - kept) / np.ptp(table.to_numpy(), axis=0)
    nearest = y.to_numpy()[result.instances][(steps**2).sum(axis=2).argmin(axis=1)]
    assert np.mean(drawn == nearest) > 0.999  # all but ties
    outlined = [dots for dots in figure.axes[0].collections if dots.get_alpha() is None]
    across = np.concatenate([dots.get_offsets()[:, 0] for dots in outlined])
    assert np.allclose(np.sort(across), np.sort(kept[:, 0]))


def test_a_classifier_draws_its_own_regions():
    table = X.iloc[:, :2]
    result = search(table, only="instances")
    tree = DecisionTreeClassifier(random_state=0).fit(*result.apply(table, y))
    places, drawn = regions(plots.boundary(result, table, y, classifier=tree))
    assert (drawn == tree.predict(pd.DataFrame(places, columns=table.columns))).all()


def test_projecting_a_flat_table_loses_nothing():
    table = np.c_[X.iloc[:, :2], X.iloc[:, :2]] + np.tile(
        np.random.default_rng(0).random((150, 2)), 2
    )
    title = plots.boundary(search(table, only="instances"), table, y).axes[0].get_title()
    assert "projected from 4 columns; 100% of rows" in title


@pytest.mark.parametrize("names", [["when", "kind"], ["flat", "gaps"], ["kind"], None])
def test_any_type_of_column_can_be_drawn(names):
    table = pd.DataFrame(
        {
            "when": pd.Timestamp("2024-01-01") + pd.to_timedelta(X.iloc[:, 2] * 50, "D"),
            "kind": pd.cut(X.iloc[:, 3], 3, labels=["low", "middle", "high"]),
            "flat": 7.0,
            "gaps": X.iloc[:, 2].mask(X.index % 9 == 0),
        }
    )[names or slice(None)]
    result = search(table, only="instances", min_per_class=1)
    assert set(regions(plots.boundary(result, table, y))[1]) == set(y)


def test_front_draws_every_point_on_given_axes():
    result, axes = search(X, preset="nsga2"), plots.new_axes()
    assert plots.front(result, axes) is axes.figure
    points = result.front.table[["instances", "accuracy"]]
    assert np.array_equal(axes.collections[0].get_offsets(), points)
    with pytest.raises(ValueError, match="no front"):
        plots.front(search(X))


def test_users_text_stays_plain():
    table = X.iloc[:, :2].set_axis(["$x^$ [red]|", "a\\$b\x1b\n"], axis=1)
    labels = y.map({"setosa": "_hidden", "versicolor": r"$\bad$", "virginica": "c"})
    figure = plots.boundary(search(table, labels, only="instances"), table, labels)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(svg := io.StringIO(), format="svg")
    for text in ">$x^$ [red]|<", r">a\$b\x1b\n<", "_hidden (", r">$\bad$ (":
        assert text in svg.getvalue()


def test_plots_leave_matplotlib_alone_and_show_in_a_notebook(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)  # importing it would now fail
    before = dict(dict.items(matplotlib.rcParams))  # its own items() would choose a backend
    result = search(X, preset="nsga2")
    for figure in plots.convergence(result), plots.boundary(result, X, y), plots.front(result):
        assert figure._repr_png_().startswith(b"\x89PNG")
    assert dict(dict.items(matplotlib.rcParams)) == before


def test_a_missing_matplotlib_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "evosel.plots")
    with pytest.raises(ImportError, match=r"evosel\[plots\]"):
        importlib.import_module("evosel.plots")


@pytest.fixture(scope="module")
def for_a_model():
    table, target = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    result = evosel.select(table, target, estimator=Ridge(), only="columns", random_state=0)
    return result, result.explain(table, target)


def test_the_size_curve_shows_the_front_its_errors_and_the_chosen_point(for_a_model):
    result, _ = for_a_model
    table, axes = result.front.table, plots.size_curve(result).axes[0]
    (searched, held_out), (band, chosen) = axes.lines, axes.collections
    assert np.array_equal(searched.get_xydata(), table[["features", "score"]])
    assert np.array_equal(held_out.get_xydata(), table[["features", "held_out"]].dropna())
    assert band.get_paths()[0].vertices[:, 1].max() == (table["score"] + table["error"]).max()
    assert chosen.get_offsets().tolist() == [[result.features.sum(), result.fitness]]
    assert axes.get_ylabel() == "r2"
    with pytest.raises(ValueError, match="no score for each size"):
        plots.size_curve(search(X))


def test_reasons_are_drawn_for_the_kept_columns_in_order_of_loss(for_a_model):
    result, table = for_a_model
    axes = plots.reasons(table).axes[0]
    losses = table["loss"][result.feature_names].sort_values(ascending=False)
    assert [label.get_text() for label in axes.get_yticklabels()] == losses.index.tolist()
    assert [bar.get_width() for bar in axes.patches] == losses.tolist()
    assert "search score" in axes.get_xlabel()
    with pytest.raises(ValueError, match="explain"):
        plots.reasons(result)


@pytest.mark.parametrize(
    ("preset", "metric"),
    [("feature_weights", "euclidean"), ("ishibuchi", "manhattan"), ("ifs_coco", "euclidean")],
)
def test_regions_are_what_the_subset_model_predicts(preset, metric):
    table = X.iloc[:, :2]
    strategy = evosel.Strategy.preset(preset).replace(generations=10, metric=metric)
    result = evosel.select(table, y, strategy, min_features=2, random_state=1)
    if preset == "feature_weights":
        result.settings["weights"] = np.array([1, 0.125])
    places, drawn = regions(plots.boundary(result, table, y))
    model = evosel.SubsetModel.of(result, table, y)
    assert (drawn == model.predict(pd.DataFrame(places, columns=table.columns))).all()
