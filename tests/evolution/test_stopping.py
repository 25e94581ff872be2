"""A search can always be stopped, always answers, and loses nothing to a failed write."""

import errno
import time

import numpy as np
import pytest
from runs import outcome, short

import evosel


class SlowSetUp(evosel.Fitness):
    """Its set-up never ends by itself."""

    def __init__(self, proposal=None, interrupt=False):
        self.proposal, self.interrupt = proposal, interrupt

    def bind(self, problem):
        if self.proposal is not None:
            problem.budget.propose(self.proposal)
        if self.interrupt:
            raise KeyboardInterrupt
        for _ in range(2000):
            problem.budget.check_time()
            time.sleep(0.005)
        raise AssertionError("the time limit did not reach the set-up")


@pytest.mark.parametrize("stopped", ["max_seconds", "interrupted"])
def test_a_stop_during_set_up_gives_a_marked_answer_within_the_limits(wine, stopped):
    strategy = short(fitness=SlowSetUp(interrupt=stopped == "interrupted"), max_seconds=0.05)
    result = evosel.select(*wine, strategy, max_features=4, max_instances=9, min_per_class=3)
    assert (result.stopped, result.scored, result.features.sum()) == (stopped, False, 4)
    assert np.bincount(wine[1][result.instances]).tolist() == [3, 3, 3]
    assert "before it scored" in repr(result)


def test_a_stop_during_set_up_gives_what_was_proposed(wine):
    strategy = short(fitness=SlowSetUp(np.arange(13) > 10), max_seconds=0.05)
    result = evosel.select(*wine, strategy)
    assert result.feature_names == [11, 12] and result.instances.all()


def test_a_time_limit_cuts_a_generation_short_and_keeps_what_it_scored(wine):
    scored = []

    def slow(subsets):
        time.sleep(0.4 * len(subsets))
        scored.extend(subsets.sizes[1])
        return subsets.sizes[1]

    evosel.select(*wine, short(generations=0))  # compiles
    result = evosel.select(*wine, short(fitness=slow, max_seconds=1), random_state=0)
    assert result.stopped == "max_seconds" and 0 < result.evaluations == len(scored) < 12
    assert result.fitness == max(scored)


def test_a_time_limit_never_lengthens_a_run(iris):
    auto = evosel.Strategy.preset("auto")
    free, limited = (
        evosel.select(*iris, auto.replace(max_seconds=seconds), random_state=0)
        for seconds in (None, 600)
    )
    assert outcome(limited) == outcome(free)


@pytest.mark.parametrize("name", ["auto", "ssma", "chc", "ishibuchi"])
@pytest.mark.parametrize("first_budget", [5, 333, 700])
def test_a_raised_budget_gives_the_unbroken_run(wine, tmp_path, name, first_budget):
    def search(budget, **options):
        strategy = evosel.Strategy.preset(name).replace(max_evaluations=budget)
        result = evosel.select(*wine, strategy, random_state=1, **options)
        assert result.scored and result.evaluations <= budget
        return outcome(result)

    search(first_budget, checkpoint=tmp_path / "run.npz")
    assert search(1200, checkpoint=tmp_path / "run.npz") == search(1200)


def test_an_interrupted_generation_is_made_again_on_resuming(wine, tmp_path):
    interrupts = [KeyboardInterrupt]

    class Wobbly:
        def __call__(self, population, rng, run):
            drift = run.state.setdefault("drift", np.zeros(191))
            drift += rng.normal(size=191)
            if run.generation == 3 and Wobbly.interrupts:
                raise Wobbly.interrupts.pop()
            return run.evaluate(rng.normal(size=(12, 191)) < drift)

    Wobbly.interrupts = interrupts
    strategy, path = short(algorithm=Wobbly()), tmp_path / "run.npz"
    Wobbly.__module__, Wobbly.__qualname__ = "evosel", "Wobbly"  # known by name, not by its list
    assert evosel.select(*wine, strategy, random_state=0, checkpoint=path).interrupted
    resumed = evosel.select(*wine, strategy, checkpoint=path)
    assert outcome(resumed) == outcome(evosel.select(*wine, strategy, random_state=0))


def test_a_full_disk_costs_the_checkpoint_but_not_the_answer(wine, tmp_path, monkeypatch):
    def no_room(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np, "savez", no_room)
    with pytest.warns(evosel.CheckpointWarning) as warned:
        result = evosel.select(*wine, short(), random_state=0, checkpoint=tmp_path / "run.npz")
    assert outcome(result) == outcome(evosel.select(*wine, short(), random_state=0))
    assert len(warned) == 1 and str(tmp_path / "run.npz") in result.checkpoint_error
    assert "No space left" in result.checkpoint_error


def test_a_second_job_on_one_checkpoint_is_refused(wine, iris, tmp_path):
    def second_job(run):
        with pytest.raises(ValueError, match="in use by another job"):
            evosel.select(*iris, short(), checkpoint=tmp_path / "run.npz")

    first = evosel.select(*wine, short(), checkpoint=tmp_path / "run.npz", callbacks=second_job)
    assert outcome(evosel.select(*wine, short(), checkpoint=tmp_path / "run.npz")) == outcome(first)
