"""`auto`'s local search, samples and operators, and how its pilot obeys a budget."""

import _thread
import threading
from dataclasses import dataclass

import numpy as np
import pytest
from evosel_plugins.auto.local_search import LocalSearch
from evosel_plugins.auto.sampling import class_shares, shuffled_by_class
from evosel_plugins.auto.trial import Trial
from patterns import exclusive_or, one_useful_column, overlapping
from scipy.spatial.distance import cdist

import evosel

AUTO = evosel.Strategy.preset("auto")


def same_subset(first, second):
    return np.array_equal(first.features, second.features) and np.array_equal(
        first.instances, second.instances
    )


@pytest.mark.parametrize(("rows", "price"), [(45, 0.1), (45, 0.5), (300, 0.02), (300, 0.2)])
@pytest.mark.parametrize("seed", range(2))
def test_local_search_ends_where_no_single_drop_or_addition_pays(rows, price, seed):
    rng = np.random.default_rng(seed)
    labels = np.arange(rows) % 3
    points = rng.normal(labels[:, None] / 2, 1, (rows, 3)).round(1)  # rounding makes ties
    distances = cdist(points, points, "sqeuclidean").astype(np.float32)
    np.fill_diagonal(distances, np.inf)
    weights = rng.uniform(0.3, 2, rows)
    weights /= weights.mean()

    def worth(kept):
        same, to_kept = labels[kept, None] == labels, distances[kept].astype(float)
        friend, enemy = (to_kept.min(axis=0, where=side, initial=1e37) for side in (same, ~same))
        u = 12 * (enemy - friend) / (enemy + friend + 1e-37)
        return np.sum(weights * (0.5 + u / (2 * np.sqrt(1 + u**2)))) - price * kept.sum()

    search = LocalSearch(distances, labels, labels, weights, most=rows)
    kept = (rng.random(rows) < 0.3) | (np.arange(rows) < 3)
    for _ in range(15):
        before, kept = worth(kept), search.improved(kept, price, np.ones(3, int), tries=rows)[0]
        assert worth(kept) > before - 1e-3
    reached = worth(kept)
    for other in kept ^ np.eye(rows, dtype=bool):
        if len(set(labels[other])) == 3:
            assert worth(other) < reached + 0.01

    capped = LocalSearch(distances, labels, labels, weights, most=7)
    kept, _ = capped.improved(np.arange(rows) < 6, 0.0, np.full(3, 2), tries=rows)
    assert kept.sum() <= 7 and np.bincount(labels[kept]).min() >= 2


def test_a_sample_favours_small_classes_unless_it_is_proportional():
    labels, rng = np.repeat([0, 1, 2], [900, 100, 1]), np.random.default_rng(0)
    favouring = shuffled_by_class(labels, np.arange(1001), rng)
    proportional = shuffled_by_class(labels, np.arange(1001), rng, proportional=True)
    assert sorted(favouring) == list(range(1001))
    assert np.bincount(labels[favouring[:41]]).tolist() == [30, 10, 1]
    assert np.bincount(labels[proportional[:101]]).tolist() == [90, 10, 1]


def test_only_a_class_under_a_third_of_the_largest_gets_extra_weight():
    sizes = np.array([3600, 1200, 600, 400, 36])
    np.testing.assert_allclose(class_shares(sizes, balanced=False) / sizes, [1, 1, 2, 3, 10])


def test_threads_do_not_change_the_result():
    X, y = overlapping(900, 8)
    one, two = (evosel.select(X, y, random_state=0, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert same_subset(one, two)
    assert (one.fitness, one.evaluations) == (two.fitness, two.evaluations)


def test_the_pilot_counts_as_evaluations_and_stops_when_they_run_out(monkeypatch):
    attempts, attempt = [], Trial.attempt
    monkeypatch.setattr(Trial, "attempt", lambda *a, **k: attempts.append(1) or attempt(*a, **k))
    X, y = exclusive_or(400, 30)
    whole = evosel.select(X, y, AUTO.replace(generations=0), random_state=0)
    assert whole.evaluations > len(attempts) > 10
    attempts.clear()
    short = evosel.select(X, y, AUTO.replace(max_evaluations=48), random_state=0)
    assert short.evaluations <= 48 and short.scored and len(attempts) <= 4


@pytest.mark.parametrize("share", [0.3, 1.1])
def test_a_raised_budget_gives_the_unbroken_run_wherever_the_first_ran_out(share, tmp_path):
    X, y = overlapping(150, 5)
    pilot = evosel.select(X, y, AUTO.replace(generations=0), random_state=0).evaluations

    def search(budget, **options):
        strategy = AUTO.replace(max_evaluations=int(budget))
        return evosel.select(X, y, strategy, random_state=0, **options)

    search(share * pilot, checkpoint=tmp_path / "run.npz")
    resumed, unbroken = search(2 * pilot, checkpoint=tmp_path / "run.npz"), search(2 * pilot)
    assert same_subset(resumed, unbroken) and resumed.logbook == unbroken.logbook


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("stop", ["interrupted", "max_seconds"])
def test_a_search_stopped_in_the_pilot_gives_its_best_guess(stop, n_jobs, monkeypatch):
    attempt, once = Trial.attempt, threading.Lock()

    def attempt_until_two_columns(trial, size, **options):
        if size == 2 and stop == "max_seconds":
            trial._problem.budget.limit_time(0)
        elif size == 2 and once.acquire(blocking=False):
            _thread.interrupt_main()
        return attempt(trial, size, **options)

    monkeypatch.setattr(Trial, "attempt", attempt_until_two_columns)
    result = evosel.select(*one_useful_column(800), random_state=0, n_jobs=n_jobs)
    assert result.stopped == stop and not result.scored
    assert result.features[0] and result.features.sum() < 8 and result.instances.sum() < 80


@dataclass
class Planning(evosel.Fitness, evosel.Scorer):
    """A stranger's fitness that ranks the columns from last to first, and likes few."""

    def bind(self, problem):
        self.plan = evosel.Plan(ranking=np.arange(problem.n_features)[::-1])
        return self

    def __call__(self, subsets, floor=None):
        return -subsets.features.sum(axis=1).astype(float)


def test_the_operators_follow_the_plan_of_another_fitness():
    strategy = AUTO.replace(
        fitness=Planning(), initialization="planned", mutation="ranked_exchange", generations=0
    )
    result = evosel.select(*one_useful_column(60), strategy, random_state=0)
    assert result.features[-1] and result.evaluations == result.strategy.population_size


def test_with_no_plan_they_run_the_margin_pilot_and_count_it_once(tmp_path):
    parts = {"initialization": "planned", "mutation": "ranked_exchange", "population_size": 4}
    X, y = one_useful_column(100)

    def search(generations, **options):
        strategy = evosel.Strategy(**parts, generations=generations)
        return evosel.select(X, y, strategy, random_state=0, **options)

    search(1, checkpoint=tmp_path / "run.npz")
    resumed, unbroken = search(3, checkpoint=tmp_path / "run.npz"), search(3)
    assert unbroken.features[0] and resumed.evaluations == unbroken.evaluations > 100
