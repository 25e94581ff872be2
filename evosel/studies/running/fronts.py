"""A search with several objectives, on the test rows: its whole front, and its hypervolume."""

from dataclasses import replace

import moocore
import numpy as np

from evosel.data.problem import Problem
from evosel.results.result import Result
from evosel.studies.outline import Record
from evosel.studies.trials.methods import Search, Training
from evosel.studies.trials.splits import Split
from evosel.studies.trials.testbed import Testbed


def measure_front(
    testbed: Testbed, split: Split, search: Search, result: Result, training: Training
) -> Record:
    """Train and test a model for each point of the front, and take the hypervolume."""
    front = result.front
    assert front is not None
    # Accuracy needs no scorer, and a job without classes has its standard score.
    standard = [score for score in testbed.scores if score.name in ("r2", "mean_accuracy")]
    testbed = replace(testbed, scores=standard if testbed.table.labels is None else [])
    points, qualities = [], []
    for number, values in enumerate(front.values.tolist()):
        point = result.pick(number)
        trial = testbed.test(search, point, search.train(point, training), training, split)
        scores = trial.scores if trial.correct is None else {"accuracy": trial.correct.mean()}
        qualities.append(next(iter(scores.values())))
        points.append(
            {f"test_{name}": float(value) for name, value in scores.items()}
            | {
                f"objective_{name}": value
                for name, value in zip(front.weights, values, strict=True)
            }
            | {"kept_features": np.flatnonzero(point.features).tolist()}
            | {"kept_instances": training.rows[point.instances].tolist()}
        )

    layout = Problem(
        training.X,
        training.y,
        encoding=result.strategy.encoding,
        only=search.options.get("only"),
        regression=testbed.table.regression,
    ).layout
    shares = []
    if layout.selects_features:
        shares.append(front.subsets.features.mean(axis=1))
    if layout.selects_instances:
        shares.append(front.subsets.instances.mean(axis=1))
    return {"front": points, "test_hypervolume": hypervolume(np.array(qualities), shares)}


def hypervolume(scores: np.ndarray, shares_kept: list[np.ndarray]) -> float:
    """The share of all combinations of score and sizes that some point is at least as good as.

    The score counts from 0 to 1, and so does the share kept of each axis that is selected.
    """
    losses = np.column_stack([1 - np.nan_to_num(scores).clip(0, 1), *shares_kept])
    return float(moocore.hypervolume(losses, ref=np.ones(losses.shape[1])))
