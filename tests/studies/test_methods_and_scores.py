"""Methods from other libraries, any score, regression, and fronts."""

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import EditedNearestNeighbours, RandomUnderSampler
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.metrics import f1_score, get_scorer, make_scorer
from sklearn.model_selection import TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import MinMaxScaler, OrdinalEncoder, StandardScaler
from small_studies import SHORT, linear_target, same_rows, study_of, two_classes

import evosel
from evosel.studies.running.fronts import hypervolume


@pytest.mark.parametrize(
    ("steps", "features", "knows_columns", "knows_rows"),
    [
        ([SelectKBest(k=3)], 3, True, True),
        ([EditedNearestNeighbours()], 13, True, True),
        (
            [StandardScaler(), SelectKBest(k=5), EditedNearestNeighbours(), SelectKBest(k=2)],
            2,
            1,
            1,
        ),
        ([SelectKBest(k=4), SMOTE(random_state=0)], 4, True, False),
        ([StandardScaler(), PCA(2)], 2, False, True),
    ],
)
def test_an_outside_method_scores_as_its_own_library_scores_it(
    wine, steps, features, knows_columns, knows_rows
):
    (X, y), method = wine, steps[0] if len(steps) == 1 else make_pipeline(*steps)
    job = {"estimator": GaussianNB(), "scoring": ["roc_auc_ovr"], "repeats": 1}
    study = study_of(wine, strategy=[method], **job)
    run, split = study.runs.iloc[0], study.datasets["t"].splits[0]
    model = make_pipeline(*map(clone, steps), GaussianNB()).fit(X[split.train], y[split.train])
    for name in "accuracy", "roc_auc_ovr":
        expected = get_scorer(name)(model, X[split.test], y[split.test])
        assert run[f"test_{name}"] == pytest.approx(expected)
    assert (run["features"], run["instances"]) == (features, model[-1].class_count_.sum())
    assert len(run["kept_features"]) == (features if knows_columns else 0)
    assert len(run["kept_instances"]) == (run["instances"] if knows_rows else 0)
    assert study.design.names[1:] == ["no selection"]


def test_an_outside_method_shares_the_strategies_classifier_and_seed(wine):
    (X, y), methods = wine, [SHORT, SelectKBest(k=3), RandomUnderSampler()]
    study = study_of(wine, strategy=methods)
    run, split = study.runs.iloc[1], study.datasets["t"].splits[0]
    model = make_pipeline(SelectKBest(k=3), MinMaxScaler(), KNeighborsClassifier(1))
    model.fit(X[split.train], y[split.train])
    assert run["kept_features"] == tuple(model[0].get_support(indices=True))
    assert run["test_accuracy"] == pytest.approx(model.score(X[split.test], y[split.test]))
    assert same_rows(study, study_of(wine, strategy=methods)) and not hasattr(methods[1], "scores_")


def test_a_pipeline_that_ends_in_a_model_has_that_as_its_classifier(iris):
    methods = {"mine": make_pipeline(SelectKBest(k=2), GaussianNB()), "short": SHORT}
    study = study_of(iris, strategy=methods, repeats=1)
    assert study.design.variants[0].baselines == ["no selection, estimator=GaussianNB()"]


@pytest.mark.parametrize("before", [[], [MinMaxScaler()], [OrdinalEncoder(), SimpleImputer()]])
def test_a_selector_can_read_text_and_gaps(before):
    X, y = two_classes(0)
    X = pd.DataFrame(
        {"gaps": np.where(X.index < 9, np.nan, X.index % 3), "word": np.where(y, "yes", "no")}
    )
    X.loc[57:, "word"] = ["no", "yes", "no"]
    runs = study_of((X, y), strategy=make_pipeline(*before, SelectKBest(k=1)), baselines=False).runs
    assert set(runs["kept_features"]) == {("word",)} and runs["test_accuracy"].min() > 0.5


def test_a_setting_of_strategies_cannot_be_varied_for_an_outside_method(iris):
    with pytest.raises(ValueError, match="mutation is a setting of strategies"):
        study_of(iris, {"mutation": ["biased"]}, [SHORT, SelectKBest()])


def test_names_scorers_and_functions_each_get_a_column(wine):
    def cells(result, split):
        return -result.features.sum() * result.instances.sum()

    scoring = ["f1_macro", make_scorer(f1_score, average="macro"), cells]
    study = study_of(wine, {"mutation": ["biased", "bit_flip"]}, scoring=scoring)
    runs = study.runs
    assert runs["test_f1_macro"].equals(runs["test_f1_score"].rename("test_f1_macro"))
    assert (runs["test_cells"] == -runs["features"] * runs["instances"]).all()
    means = runs.groupby("mutation")["test_cells"].mean()
    assert study.effects("test_cells")["effect"][0] == pytest.approx(means.diff().iloc[1])
    assert study.metric == "test_f1_macro" and "held-out f1_macro" in str(study)
    assert "cells" in study.plot.accuracy_against_size(metric="test_cells").axes[0].get_ylabel()


def test_a_regression_on_time_ordered_splits(tmp_path):
    X, y = linear_target()
    methods = [SHORT.replace(population_size=4, generations=1), SelectKBest(f_regression, k=2)]
    job = {"estimator": Ridge(), "only": "columns", "cv": TimeSeriesSplit(3), "repeats": None}
    study = study_of((X, y), strategy=methods, baselines=["no_selection"], **job)
    runs = study.runs.set_index(["variant", "fold"])
    for fold, (train, test) in enumerate(TimeSeriesSplit(3).split(X)):
        expected = Ridge().fit(X[train], y[train]).score(X[test], y[test])
        assert runs.loc[("no selection", fold), "test_r2"] == pytest.approx(expected)
    assert study.failures.empty and "held-out r2" in study.report()
    assert "TimeSeriesSplit" in study.records[0]["ran"]["fitness"]


def test_recall_is_given_for_each_class_and_an_untested_class_is_named():
    X, y = two_classes(0)
    study = study_of((X, np.where(X.index == 0, 2, y)), cv=[(range(30), range(30, 60))], repeats=1)
    recalls = study.recalls()["base"]
    assert recalls.isna().tolist() == [False, False, True]
    assert study.runs["test_balanced_accuracy"][0] == pytest.approx(recalls.sum() / 3)
    assert "No split could test the class 2" in study.report()


def test_hypervolume_by_hand():
    volume = hypervolume(np.array([0.9, 0.5, 0.4]), [np.array([0.5, 0.1, 0.6])])
    assert volume == pytest.approx(0.9 * 0.5 + 0.5 * 0.4)


@pytest.mark.parametrize("only", [None, "columns"])
def test_every_point_of_a_front_is_tested(wine, only):
    X, y = wine
    X = X + np.random.default_rng(0).normal(0, 1e-3, X.shape)  # libraries break ties differently
    front = evosel.Strategy.preset("nsga2").replace(population_size=10, generations=4)
    study = study_of((X, y), strategy=[front, SHORT], only=only, repeats=1, baselines=False)
    points, split = study.fronts, study.datasets["t"].splits[0]
    again = evosel.select(X[split.train], y[split.train], front, only=only, random_state=split.seed)
    assert len(points) == len(again.front) > 1
    scaled = MinMaxScaler().fit(X[split.train]).transform(X)
    for point in points.itertuples():
        table, rows = scaled[:, list(point.kept_features)], list(point.kept_instances)
        model = KNeighborsClassifier(1).fit(table[rows], y[rows])
        assert point.test_accuracy == pytest.approx(model.score(table[split.test], y[split.test]))

    axes = ["feature_fraction"] if only else ["feature_fraction", "instance_fraction"]
    losses = pd.concat([1 - points["test_accuracy"], points[axes]], axis=1).to_numpy()
    samples = np.random.default_rng(0).random((20_000, 1, losses.shape[1]))
    covered = (losses <= samples).all(axis=2).any(axis=1).mean()
    volumes = study.runs["test_hypervolume"]
    assert volumes[0] == pytest.approx(covered, abs=0.015) and np.isnan(volumes[1])
    assert len(study.plot.fronts().axes[0].lines[0].get_xdata()) == len(points)
