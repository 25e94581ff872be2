"""The wrapper fitness, held to scikit-learn's own cross-validation."""

import random
import warnings
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import pytest
from deap import creator
from evosel_plugins import AddDrop, DistinctTruncation, Wrapper
from scipy import sparse
from sklearn import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import make_classification, make_regression
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    ShuffleSplit,
    StratifiedKFold,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, RobustScaler, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import evosel
from evosel import FeatureSelector, InstanceSelector
from evosel.evolution import workers

AUTO = evosel.Strategy.preset("auto").replace(fitness="wrapper")
SHORT = AUTO.replace(population_size=4, generations=2)
X, CODES = make_classification(
    90, 8, n_informative=4, n_classes=3, weights=[0.5, 0.3], random_state=0
)
y = np.array(["c", "a", "b"])[CODES]
FRAME = pd.DataFrame(X).add_prefix("x")
TREE = DecisionTreeClassifier(random_state=0)


def bound(wrapper, X, y, count=3, only=None, **options):
    """A scorer, and random subsets for it."""
    problem = evosel.Problem(X, y, only=only, **options)
    genomes = np.random.default_rng(0).random((count, problem.layout.length)) < 0.6
    genomes[:, 0] = True
    return wrapper.bind(problem), problem.decode(genomes)


def oracle(model, X, y, subsets, folds, **options):
    """`cross_val_score`, with the dropped rows taken out of the training folds."""
    scores = []
    for features, instances in zip(subsets.features, subsets.instances, strict=True):
        cv = [(train[instances[train]], test) for train, test in folds]
        kept = X.loc[:, features] if isinstance(X, pd.DataFrame) else X[:, features]
        scores.append(cross_val_score(model, kept, y, cv=cv, error_score="raise", **options).mean())
    return scores


@pytest.mark.parametrize(
    ("model", "scoring", "table"),
    [
        (LogisticRegression(), None, FRAME),
        (LogisticRegression(class_weight={"a": 9}), "f1_macro", X),
        (make_pipeline(StandardScaler(), LogisticRegression()), "neg_log_loss", X),
        (TREE, "balanced_accuracy", X.astype(np.float32)),
        (TREE, "accuracy", np.where(X > 1.5, np.nan, X)),
        (MultinomialNB(), None, sparse.csr_array(X.clip(0))),
        (SGDClassifier(random_state=0), None, FRAME.convert_dtypes()),
        (KNeighborsClassifier(weights="distance"), None, X),
        (KNeighborsClassifier(p=1), None, X),
        (make_pipeline(MinMaxScaler(), KNeighborsClassifier()), None, X),
        (GaussianNB(), lambda model, X, y: model.predict_proba(X)[y == "a", 0].mean(), X),
    ],
)
def test_the_fitness_is_the_cross_validated_score(model, scoring, table):
    folds = list(ShuffleSplit(3, test_size=0.3, random_state=0).split(X))
    scorer, subsets = bound(Wrapper(model, scoring, folds), table, y)
    expected = oracle(model, table, y, subsets, folds, scoring=scoring)
    np.testing.assert_allclose(scorer(subsets), expected, rtol=1e-12)


@pytest.mark.parametrize("table", [X, X.round(), FRAME.round(1), X.astype("f4"), X + 1e8])
@pytest.mark.parametrize(
    ("steps", "scoring", "only"),
    [
        ([KNeighborsClassifier(1)], None, None),
        ([KNeighborsClassifier(4, algorithm="brute")], "balanced_accuracy", None),
        ([StandardScaler(), KNeighborsClassifier(3)], "accuracy", "features"),
        ([RobustScaler(), MinMaxScaler(clip=True), KNeighborsClassifier(2)], None, "features"),
    ],
)
def test_the_kernel_gives_scikit_learns_neighbors_even_with_ties(table, steps, scoring, only):
    model, folds = make_pipeline(*steps), list(StratifiedKFold(2).split(X, y))
    scorer, subsets = bound(Wrapper(model, scoring, 2), table, y, 4, only)
    assert scorer.scores.fast is not None
    expected = oracle(model, table, y, subsets, folds, scoring=scoring)
    np.testing.assert_allclose(scorer(subsets), expected, rtol=1e-12)


def test_a_search_does_not_depend_on_the_path():
    class Slow(KNeighborsClassifier):
        pass

    strategy = SHORT.replace(population_size=8)
    fast, slow = (
        FeatureSelector(strategy, estimator=kind(3), cv=3, random_state=0).fit(X.round(1), y)
        for kind in (KNeighborsClassifier, Slow)
    )
    assert fast.result_.logbook == slow.result_.logbook


@pytest.mark.parametrize("model", [GaussianNB(), KNeighborsClassifier(3)])
def test_validation_rows_replace_the_folds(model):
    truth = np.where(np.arange(30) < 3, "new", y[60:])
    scorer, subsets = bound(Wrapper(model), X[:60], y[:60], validation=(X[60:], truth))
    expected = [
        clone(model).fit(X[:60][rows][:, cols], y[:60][rows]).score(X[60:, cols], truth)
        for cols, rows in zip(subsets.features, subsets.instances, strict=True)
    ]
    np.testing.assert_allclose(scorer(subsets), expected)


@pytest.mark.parametrize("scoring", ["f1", "average_precision"])
def test_a_scorer_sees_the_users_own_labels(scoring):
    labels, folds = np.where(y == "a", 1, 2), list(KFold(3).split(X))
    scorer, subsets = bound(Wrapper(GaussianNB(), scoring, folds), X, labels)
    expected = oracle(GaussianNB(), X, labels, subsets, folds, scoring=scoring)
    np.testing.assert_allclose(scorer(subsets), expected)


def test_weights_are_cut_to_each_training_fold():
    weights = {"sample_weight": np.where(y == "a", 20.0, 1.0)}
    parameters = weights | {"scoring__sample_weight": None}
    scorer, subsets = bound(Wrapper(GaussianNB(), cv=KFold(3)), X, y, fit_params=parameters)
    expected = oracle(GaussianNB(), X, y, subsets, list(KFold(3).split(X)), params=weights)
    np.testing.assert_allclose(scorer(subsets), expected)


def test_the_penalty_is_for_the_fraction_of_cells_kept():
    (free, subsets), (taxed, _) = (bound(Wrapper(TREE, cv=2, penalty=p), X, y) for p in (0, 0.1))
    kept = subsets.features.mean(axis=1) * subsets.instances.mean(axis=1)
    np.testing.assert_allclose(taxed(subsets), free(subsets) - 0.1 * kept)


def test_dropping_early_depends_on_the_subset_and_the_floor_alone():
    scorer, subsets = bound(Wrapper(KNeighborsClassifier(3)), X, y, 200)
    full, dropped = scorer(subsets), np.zeros(200, bool)
    for floor in np.quantile(full, [0.1, 0.5, 0.9]):
        scores = scorer(subsets, floor)
        assert np.isinf(scores[dropped]).all()
        dropped = np.isinf(scores)
        np.testing.assert_array_equal(scores[~dropped], full[~dropped])
        assert dropped[full >= floor].mean() < 0.15
        fresh = bound(Wrapper(KNeighborsClassifier(3)), X, y)[0]
        assert [fresh(subsets[[row]], floor)[0] for row in range(20)] == scores[:20].tolist()
    assert dropped.mean() > 0.4
    patient = bound(Wrapper(KNeighborsClassifier(3), drop_early=False), X, y)[0]
    np.testing.assert_array_equal(patient(subsets, 1.0), full)


def test_a_default_search_finds_the_columns_that_matter_in_a_wide_table():
    rng = np.random.default_rng(0)
    wide = rng.normal(size=(200, 2000))
    labels = wide[:, [5, 900, 1500]].sum(axis=1) > 0
    selector = FeatureSelector(estimator=KNeighborsClassifier(), scoring="accuracy", random_state=0)
    selector.fit(wide, labels)
    assert selector.support_[[5, 900, 1500]].all()
    assert selector.support_.sum() < 30
    again = cross_val_score(KNeighborsClassifier(), selector.transform(wide), labels).mean()
    assert selector.result_.fitness == selector.result_.search_accuracy == pytest.approx(again)


def test_a_regressor_selects_columns_and_rows():
    data, target, weights = make_regression(80, 8, n_informative=2, coef=True, random_state=0)
    strategy = AUTO.replace(population_size=8, generations=4)
    options = {"estimator": Ridge(), "cv": 2, "random_state": 0}
    selector = FeatureSelector(strategy, scoring="neg_mean_absolute_error", **options)
    assert selector.fit(data, target).support_[weights > 0].all()
    assert np.isnan(selector.result_.search_accuracy)
    kept = InstanceSelector(SHORT, max_instances=30, **options).fit_resample(data, target)[1]
    assert 0 < len(kept) <= 30
    assert evosel.select(data, target, SHORT, estimator=Ridge(), random_state=0).fitness > 0.9


def test_a_model_that_picks_columns_by_dtype_gets_the_frame_intact():
    table = FRAME.iloc[:, :3].assign(
        kind=pd.Categorical(y), count=pd.array(np.arange(90) % 7, "Int8")
    )
    table.index = table.index.astype(str)
    by_dtype = OneHotEncoder(), make_column_selector(dtype_include="category")
    model = make_pipeline(make_column_transformer(by_dtype, remainder="passthrough"), TREE)

    def scoring(model, X, y):
        pd.testing.assert_frame_equal(X, table.loc[X.index, X.columns])
        return model.score(X, y)

    selector = FeatureSelector(SHORT, estimator=model, scoring=scoring, cv=2, random_state=0)
    with warnings.catch_warnings(action="error"):
        assert selector.fit(table, y).result_.fitness == 1


def test_gaps_reach_a_model_that_handles_them():
    table = np.column_stack([X, np.where(y == "c", np.nan, 0)])
    selector = FeatureSelector(SHORT, estimator=TREE, cv=2, random_state=0).fit(table, y == "c")
    assert selector.result_.fitness == 1
    assert np.isnan(selector.transform(table)[y == "c", -1]).all()


@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
def test_no_group_is_on_both_sides_after_rows_are_dropped(cv):
    groups, sides = np.array(list("abcdefghi") * 10), []

    class Spy(GaussianNB):
        def fit(self, X, y):
            self.rows_ = X.index
            return super().fit(X, y)

        def predict(self, X):
            sides.append((self.rows_, X.index))
            return super().predict(X)

    InstanceSelector(SHORT, estimator=Spy(), cv=cv, random_state=0).fit(FRAME, y, groups=groups)
    assert all(len(train) < 60 and len(test) == 30 for train, test in sides[:4])
    assert not any(set(groups[train]) & set(groups[test]) for train, test in sides)


def test_a_generator_of_splits_equals_its_list():
    once, listed = (
        FeatureSelector(SHORT, estimator=GaussianNB(), cv=cv, random_state=0).fit(X, y)
        for cv in (KFold(3).split(X), list(KFold(3).split(X)))
    )
    assert once.result_.logbook == listed.result_.logbook
    with pytest.raises(ValueError, match="used it up"):
        once.fit(X, y)


def test_unseeded_models_and_splitters_follow_the_seed_in_threads_and_workers(monkeypatch):
    monkeypatch.setattr(workers, "_WORTH_PROCESSES_SECONDS", 0)

    def halve(genomes, rng):  # like one from a notebook: it cannot be imported
        return genomes ^ (rng.random(genomes.shape) < 0.5)

    def fit(n_jobs=None):
        selector = FeatureSelector(
            SHORT.replace(mutation=halve),
            estimator=DecisionTreeClassifier(splitter="random"),
            scoring=lambda model, X, y: model.score(X, y),
            cv=KFold(3, shuffle=True),
            random_state=0,
            n_jobs=n_jobs,
        )
        return selector.fit(X, y).result_.logbook

    def global_state():
        numpy_state = np.random.get_state()  # noqa: NPY002
        return random.getstate(), numpy_state[1].tolist(), numpy_state[2], dir(creator)

    before, serial = global_state(), fit()
    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(fit, [None, None])) == [serial, serial]
    with joblib.parallel_config("loky"):
        assert fit(2) == serial
    assert global_state() == before


@pytest.mark.parametrize("failure", [lambda: np.nan, lambda: 1 / 0])
def test_subsets_that_fail_rank_last_with_one_warning(failure):
    def scoring(model, X, y):
        return failure() if "x0" in X else check_scoring(model)(model, X, y)

    selector = FeatureSelector(SHORT, estimator=GaussianNB(), scoring=scoring, cv=2, random_state=0)
    with pytest.warns(evosel.FitnessWarning, match="NaN|ZeroDivisionError") as caught:
        selector.fit(FRAME, y)
    assert len(caught) == 1
    assert not selector.support_[0]
    with pytest.raises((ValueError, ZeroDivisionError), match=r"NaN|division"):
        selector.set_params(fixed_features=["x0"]).fit(FRAME, y)


def test_a_models_own_warning_is_shown_once():
    with pytest.warns(ConvergenceWarning) as caught:
        FeatureSelector(SHORT, estimator=LogisticRegression(max_iter=1), cv=2).fit(X, y)
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("wrapper", "options", "message"),
    [
        (Wrapper(), {}, "needs a model"),
        (Wrapper(Ridge()), {}, "y holds text"),
        (Wrapper(TREE), {"fit_params": {"sample_weight": [1, 2]}}, "sample_weight has 2"),
        (Wrapper(LogisticRegression(C=-1)), {}, "'C' parameter"),
        (Wrapper(KNeighborsClassifier(leaf_size=0)), {}, "'leaf_size' parameter"),
        (Wrapper(KNeighborsClassifier(89)), {}, "n_neighbors <= n_samples_fit"),
        (Wrapper(SVC(kernel="precomputed")), {}, "precomputed"),
        (Wrapper(TREE, scoring="acuracy"), {}, "'scoring' parameter"),
    ],
)
def test_a_wrapper_that_cannot_work_raises_the_cause(wrapper, options, message):
    with pytest.raises(ValueError, match=message):
        evosel.select(X, y, SHORT.replace(fitness=wrapper), **options)


@pytest.mark.parametrize(
    ("budget", "evaluations"), [({"generations": 70}, 71 * 48), ({"max_evaluations": 4800}, 4800)]
)
def test_a_budget_that_the_user_gives_is_spent(budget, evaluations):
    selector = FeatureSelector(AUTO.replace(**budget), estimator=KNeighborsClassifier(1))
    assert selector.fit(X, y).result_.evaluations == evaluations


@pytest.mark.parametrize(("rate", "each_way"), [(None, 1), (0.01, 2.5)])
def test_add_drop_adds_as_many_as_it_drops(rate, each_way):
    rng = np.random.default_rng(0)
    problem = evosel.Problem(rng.random((90, 500)), y, only="features")
    genomes = np.tile(np.arange(500) < 10, (2000, 1))
    mutated = AddDrop(rate)(genomes, rng, problem)
    assert (genomes > mutated).sum(axis=1).mean() == pytest.approx(each_way, rel=0.1)
    assert (genomes < mutated).sum(axis=1).mean() == pytest.approx(each_way, rel=0.1)


def test_distinct_truncation_prefers_the_smaller_and_puts_copies_last():
    genomes = np.array([[1, 1, 1], [0, 1, 0], [1, 0, 1], [1, 1, 1]], bool)
    pool = evosel.Population(genomes, np.array([0.9, 0.5, 0.9, 0.9]))
    assert genomes[DistinctTruncation()(pool, 3, None)].sum(axis=1).tolist() == [2, 3, 1]


class Scored(GaussianNB):
    def score(self, X, y):
        return self.predict_proba(X).max(axis=1).mean()


@pytest.mark.parametrize(
    ("model", "cut", "scoring"),
    [(GaussianNB(), 0, None), (Scored(), 0, None), (GaussianNB(), 1.5, "roc_auc")],
)
def test_with_no_scoring_it_is_the_models_own_score_unless_a_class_is_rare(model, cut, scoring):
    table = np.random.default_rng(0).normal(size=(200, 4))
    table, labels = table[:, :3], table[:, 0] + table[:, 3] > cut
    result = evosel.select(table, labels, "exhaustive", estimator=model, cv=3)
    expected = cross_val_score(model, table[:, result.features], labels, cv=3, scoring=scoring)
    assert result.fitness == pytest.approx(expected.mean())


@pytest.mark.parametrize(
    ("strategy", "name"),
    [
        ("exhaustive", "accuracy"),
        ("auto", "roc_auc"),
        (evosel.Strategy.preset("auto").replace(fitness__balanced=True), "balanced_accuracy"),
    ],
)
def test_an_estimate_reports_the_score_that_was_searched(strategy, name):
    table = np.random.default_rng(0).normal(size=(100, 3))
    job = table[:, :2], table[:, 0] + table[:, 2] > 0, strategy
    options = {"estimator": LogisticRegression(), "only": "columns", "cv": 2, "random_state": 0}
    assert evosel.select(*job, **options).front.scoring == name
    assert evosel.estimate(*job, **options).scoring == name
