"""SSMA's local search (García, Cano and Herrera, 2008)."""

from dataclasses import dataclass

import numpy as np

from evosel import Problem, Run, check_count, check_rate
from evosel.kernels import draw_seed, jit, uniform

_MOST_DISTANCES = 2**26
_FAR = 0x7F7FFFFF  # the largest finite float32: a barred row is further
_ROW = 0xFFFFFFFF
# Among many rows, a search for a query's two nearest lists more, to spare later searches.
_ROWS_FOR_LISTS, _LISTED = 200, 16


@dataclass
class PruneInstances:
    """Drops kept rows one at a time, while a drop gains at least a threshold of 1-NN hits.

    It works on each child that beats the worst parent, and on the others with `probability`. The
    threshold starts at 0. It rises after `patience` generations without a more accurate winner,
    and falls after as many without a smaller one. A trial counts as the fraction of an
    evaluation that it classifies again.
    """

    probability: float = 0.0625
    patience: int = 10

    def __post_init__(self) -> None:
        check_rate("probability", self.probability)
        check_count("patience", self.patience)

    def __call__(
        self, genomes: np.ndarray, rng: np.random.Generator, problem: Problem, run: Run
    ) -> np.ndarray:
        if not problem.layout.selects_instances or problem.labels is None:
            return genomes
        threshold, chosen = 0, np.arange(len(genomes))
        if run.population is not None and run.best is not None:
            threshold = self._threshold(run, run.best.genomes[:1])
            lucky = rng.random(len(genomes)) < self.probability
            chosen = (lucky | _beat_the_worst(genomes, run, run.population.scores)).nonzero()[0]
        if not len(chosen):
            return genomes
        subsets, truth = problem.decode(genomes.take(chosen, 0)), problem.scored_labels
        most_rows = _MOST_DISTANCES // len(truth) + 1
        for features, instances in zip(subsets.features, subsets.instances, strict=True):
            problem.budget.check_time()
            before, rows = instances.copy(), instances.nonzero()[0]
            if len(rows) < 2:
                continue
            if len(rows) > most_rows:  # thinned at random first, to bound the memory
                instances[rng.choice(rows, len(rows) - most_rows, replace=False)] = False
                rows = instances.nonzero()[0]
            cost = _prune(
                _distances(problem, features, rows).view(np.int32),
                rows,
                problem.labels[rows],
                truth,
                instances,
                threshold,
                problem.limits.min_per_class,
                draw_seed(rng),
            )
            if not run.spend(cost, keep=len(genomes)):
                instances[:] = before
                break
        improved = genomes.copy()
        improved[chosen] = problem.layout.encode(subsets)
        return improved

    def _threshold(self, run: Run, winner: np.ndarray) -> int:
        state = run.state.setdefault(
            "pruning", {"threshold": 0, "hits": [-1, 0], "dropped": [-1, 0]}
        )
        if run.improved_at == run.generation:
            subsets = run.problem.decode(winner)
            hits = run.problem.neighbors().count(subsets.features, subsets.instances)[0]
            for name, value in ("hits", hits), ("dropped", (~subsets.instances).sum()):
                if value > state[name][0]:
                    state[name] = [int(value), run.generation]
        for name, step in ("hits", 1), ("dropped", -1):
            if run.generation - state[name][1] >= self.patience:
                state["threshold"] += step
                state[name][1] = run.generation
        return state["threshold"]


def _beat_the_worst(genomes: np.ndarray, run: Run, parents: np.ndarray) -> np.ndarray:
    """On the first objective. The loop counts each child's one evaluation, so this does not."""
    if parents.ndim > 1:
        return run.signed(run.toolbox.evaluate_batch(genomes))[:, 0] > parents[:, 0].min()
    worst = parents[parents.argmin()]
    return run.signed(run.toolbox.evaluate_batch(genomes, worst)) > worst


def _distances(problem: Problem, features: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """From these rows to every scored row; all are kept at hand if the columns never change."""
    m = problem.n_instances
    if problem.layout.selects_features or m * len(problem.scored_labels) > _MOST_DISTANCES // 4:
        return problem.neighbors().distances(features, rows)
    return problem.remember(_all_distances).take(rows, 0)


def _all_distances(problem: Problem) -> np.ndarray:
    everything = np.ones(problem.n_features, bool), np.arange(problem.n_instances)
    return problem.neighbors().distances(*everything)


@jit
def _prune(
    distances: np.ndarray,
    rows: np.ndarray,
    labels: np.ndarray,
    truth: np.ndarray,
    kept: np.ndarray,
    threshold: int,
    per_class: int,
    seed: int,
) -> float:
    """Clear `kept` for the rows that can go, and return the evaluations that it took."""
    n_rows, n_queries = distances.shape
    alive = np.arange(n_rows, dtype=np.uint32)  # the kept rows, those not yet tried first
    # The row after the last is nobody, who never goes; the one after that has always gone.
    gone = np.zeros(n_rows + 2, np.bool_)
    gone[-1] = True
    nearest, heir = np.full((2, n_queries), n_rows, np.uint32)
    lists = np.full((2 if n_rows < _ROWS_FOR_LISTS else _LISTED, n_queries), n_rows + 1)
    touched, stale = np.empty((2, n_queries + 1), np.uint32)
    tally = np.zeros((n_rows + 1, 2), np.int64)  # each row's queries, and the gain if it goes
    n_alive, untried, reclassified, drawn, dropped = n_rows, n_rows, 0, 0, n_rows
    while untried and n_alive > 1:
        n_touched = 0
        for query in range(n_queries if dropped >= 0 else 0):
            touched[n_touched] = query
            n_touched += (nearest[query] == dropped) | (heir[query] == dropped)
        n_stale = 0
        for place in range(n_touched):
            query = stale[n_stale] = touched[place]
            if drawn:
                _enter(tally, nearest[query], heir[query], labels, truth[query], -1)
            n_stale += not _promote_two(lists, query, gone)
        _list_nearest(distances, alive, n_alive, stale, n_stale, lists)
        for place in range(n_touched):
            query = touched[place]
            nearest[query], heir[query] = lists[0, query] & _ROW, lists[1, query] & _ROW
            _enter(tally, nearest[query], heir[query], labels, truth[query], 1)
        pick = int(uniform(seed, drawn) * untried)
        drawn, untried, dropped = drawn + 1, untried - 1, -1
        row = alive[pick]
        alive[pick], alive[untried] = alive[untried], row
        reclassified += tally[row, 0]
        classmates = 0
        for place in range(n_alive if per_class else 0):
            classmates += labels[alive[place]] == labels[row]
        if tally[row, 1] >= threshold and (classmates > per_class or not per_class):
            kept[rows[row]], gone[row] = False, True
            n_alive -= 1
            alive[untried] = alive[n_alive]
            untried, dropped = n_alive, row
    return reclassified / n_queries


@jit(inline="always")
def _promote_two(lists: np.ndarray, query: int, gone: np.ndarray) -> bool:
    """Move the rows that are left to the front of the query's list, and say if there are two."""
    left = 0
    for place in range(len(lists)):
        key, lists[place, query] = lists[place, query], len(gone) - 1
        if not gone[key & _ROW]:
            lists[left, query] = key
            left += 1
    return left >= 2


@jit(inline="always")
def _list_nearest(
    distances: np.ndarray,
    rows: np.ndarray,
    n_rows: int,
    queries: np.ndarray,
    n_queries: int,
    lists: np.ndarray,
) -> None:
    """Fill those queries' lists with the nearest of those rows, in order."""
    depth = len(lists)
    for slot in range(n_queries):
        for place in range(depth):
            lists[place, queries[slot]] = _FAR << 32 | len(distances)
    for member in range(n_rows if n_queries else 0):
        for slot in range(n_queries):
            query = queries[slot]
            # A float32's bits sort as it does, so one integer holds distance and row.
            key = np.int64(distances[rows[member], query]) << 32 | rows[member]
            if depth == 2 or key < lists[depth - 1, query]:
                for place in range(depth):
                    held = lists[place, query]
                    lists[place, query], key = min(held, key), max(held, key)


@jit(inline="always")
def _enter(
    tally: np.ndarray, nearest: int, heir: int, labels: np.ndarray, truth: int, sign: int
) -> None:
    """Add one query to its nearest row's tally, or with a `sign` of -1 take it off."""
    right_now = nearest < len(labels) and labels[nearest] == truth
    right_after = heir < len(labels) and labels[heir] == truth
    tally[nearest, 0] += sign
    tally[nearest, 1] += sign * (int(right_after) - int(right_now))
