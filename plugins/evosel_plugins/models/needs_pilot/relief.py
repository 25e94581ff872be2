"""Ranks columns by ReliefF (Kononenko, 1994), measured again as the worst are dropped."""

from collections.abc import Iterator

import numpy as np

from evosel import Problem
from evosel.kernels import jit
from evosel_plugins.models.needs_pilot.arena import Arena, mask_of, sample_rows

_STAGES = 10
_NEIGHBORS = 10
_MOST_PROBES = 1000


def stage_sizes(problem: Problem) -> list[int]:
    """Falling numbers of columns, from all to the fewest allowed, by about equal ratios."""
    limits, n = problem.limits, problem.n_features
    if not problem.layout.selects_features:
        return [n]
    fewest = max(limits.min_features, int(limits.fixed_features.sum()))
    sizes = np.geomspace(n, 1, _STAGES).round().astype(int).clip(fewest)
    return sorted({*sizes.tolist(), limits.max_features}, reverse=True)


def eliminate(problem: Problem, arena: Arena, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """For each of the `stage_sizes`, all columns in order of merit on the arena's rows.

    Each stage finds neighbours by its own columns alone, and reorders those for the next. So a
    column that matters only with others rises as the noise goes, and a redundant one sinks.
    """
    order = np.arange(problem.n_features)
    probes = sample_rows(arena.labels, arena.rows, _MOST_PROBES, rng)
    for size in stage_sizes(problem):
        columns = np.sort(order[:size])
        features = mask_of(columns, len(order))
        arena.hold(features)
        yield order
        weights = np.zeros(size)
        nearest = _nearest(arena.distances(features, probes), arena.labels[probes], arena)
        _weigh(problem.values, problem.nominal, columns, probes, nearest, weights)
        merit = _merit(problem, columns, weights)
        order = np.concatenate(
            (order[:size][np.argsort(-merit[order[:size]], kind="stable")], order[size:])
        )


def ranking(problem: Problem) -> np.ndarray:
    """All columns, the best first, by the whole training table."""
    return problem.remember(_ranking)


def _ranking(problem: Problem) -> np.ndarray:
    problem.require_classes()
    order = np.arange(problem.n_features)
    if len(stage_sizes(problem)) > 1 and is_measurable(problem):
        rng = np.random.default_rng([problem.seed, _STAGES])
        arena = Arena(problem, np.arange(problem.n_instances), rng)
        *_, order = eliminate(problem, arena, rng)
    return order


def _constant_columns(problem: Problem) -> np.ndarray:
    return np.ptp(problem.values, axis=0) == 0


def is_measurable(problem: Problem) -> bool:
    """Whether rows have distances: a user's model may take cells, or a width, that have none."""
    try:
        return problem.values is not None
    except (TypeError, ValueError):
        return False


def _merit(problem: Problem, columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weights by column, with constant ones last, fixed ones first and groups together."""
    merit = np.full(problem.n_features, -np.inf)
    merit[columns] = weights
    merit[problem.remember(_constant_columns)] = -np.inf
    for group in problem.limits.feature_groups:
        merit[group] = merit[group].max(initial=-np.inf)
    merit[problem.limits.fixed_features] = np.inf
    return merit


def _nearest(distances: np.ndarray, labels: np.ndarray, arena: Arena) -> np.ndarray:
    """Each probe's nearest friends and enemies, (probes, 2, k), with -1 where it lacks them."""
    shape = len(distances), 2, min(_NEIGHBORS, len(arena.rows) // 4 + 1)
    nearest, gaps = np.full(shape, -1), np.full(shape, np.inf, np.float32)
    _find_nearest(distances, labels, arena.truth, arena.rows, nearest, gaps)
    return nearest


@jit(_nrt=False)
def _find_nearest(
    distances: np.ndarray,
    labels: np.ndarray,
    truth: np.ndarray,
    rows: np.ndarray,
    nearest: np.ndarray,
    gaps: np.ndarray,
) -> None:
    last = nearest.shape[2] - 1
    for probe in range(len(labels)):
        for query in range(len(truth)):
            distance, side = distances[probe, query], np.uint8(truth[query] != labels[probe])
            if distance < gaps[probe, side, last]:
                place = last
                while place and distance < gaps[probe, side, place - 1]:
                    gaps[probe, side, place] = gaps[probe, side, place - 1]
                    nearest[probe, side, place] = nearest[probe, side, place - 1]
                    place -= 1
                gaps[probe, side, place], nearest[probe, side, place] = distance, rows[query]


@jit(_nrt=False)
def _weigh(
    values: np.ndarray,
    nominal: np.ndarray,
    columns: np.ndarray,
    probes: np.ndarray,
    nearest: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Add each column's gap to the enemies, less that to as many friends."""
    for probe in range(len(probes)):
        row = np.uint64(probes[probe])
        for place in range(nearest.shape[2]):
            friend, enemy = nearest[probe, 0, place], nearest[probe, 1, place]
            if friend < 0 or enemy < 0:
                break
            for slot in range(len(columns)):
                column = np.uint64(columns[slot])
                value = values[row, column]
                near, far = abs(values[friend, column] - value), abs(values[enemy, column] - value)
                weights[slot] += (far > 0) * 1.0 - (near > 0) if nominal[column] else far - near
