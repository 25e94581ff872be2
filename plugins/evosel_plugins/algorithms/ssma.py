"""SSMA's local search (García, Cano and Herrera, 2008)."""

from dataclasses import dataclass

import numpy as np

from evosel import Problem, Run, check_count, check_rate
from evosel.kernels import draw_seed, jit, uniform

_MOST_PAIRS = 2**26  # of a kept row and a query; a larger subset is thinned at random first
_PAIRS_TO_CACHE = 2**24
_PAIRS_AT_ONCE = 2**20
# How many of its nearest rows are listed for each query, among few kept rows and among many.
_SHORT_LIST, _LONG_LIST, _MANY_ROWS = 4, 8, 200
_QUERIES_AT_ONCE = 128
# An entry in a list is a float32 distance's bits above a row's number, so entries sort by distance.
_ROW_BITS = 0xFFFFFFFF
_LARGEST_DISTANCE = 0x7F7FFFFF  # the distance to a row that may not be a neighbour is infinite
_UNLISTED = -1  # in a list, a row that is too far down to be known
# A row's tally: the queries that it is nearest to, the hits gained if it goes, and the queries for
# which that is not known, because their second nearest row is unlisted.
_SERVED, _GAIN, _UNSURE = range(3)


@dataclass
class PruneInstances:
    """Drops kept rows one at a time, while a drop gains at least a threshold of 1-NN hits.

    It works on each child that beats the worst parent, and on the others with `probability`. The
    threshold starts at 0. It rises when `patience` pairs of children have brought no more accurate
    winner, and falls when as many have brought no smaller one, by at most one a generation. A trial
    counts as the fraction of an evaluation that it classifies again.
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
            threshold = self._threshold(run, run.best.genomes[:1], len(genomes) / 2)
            lucky = rng.random(len(genomes)) < self.probability
            chosen = (lucky | _beat_the_worst(genomes, run, run.population.scores)).nonzero()[0]
        if not len(chosen):
            return genomes
        subsets = problem.decode(genomes.take(chosen, 0))
        for features, instances in zip(subsets.features, subsets.instances, strict=True):
            pruned = instances.copy()
            cost = _prune(problem, features, pruned, threshold, rng)
            if not run.spend(cost, keep=len(genomes)):
                break
            instances[:] = pruned
        improved = genomes.copy()
        improved[chosen] = problem.layout.encode(subsets)
        return improved

    def _threshold(self, run: Run, winner: np.ndarray, pairs_a_generation: float) -> int:
        # For hits and dropped rows: the winner's count, and the generation since which we wait.
        state = run.state.setdefault(
            "pruning", {"threshold": 0, "hits": [-1, 0], "dropped": [-1, 0]}
        )
        if run.improved_at == run.generation:
            subsets = run.problem.decode(winner)
            hits = run.problem.neighbors().count(subsets.features, subsets.instances)[0]
            for name, value in ("hits", hits), ("dropped", (~subsets.instances).sum()):
                last, since = state[name]
                state[name] = [int(value), run.generation if value > last else since]
        for name, step in ("hits", 1), ("dropped", -1):
            if (run.generation - state[name][1]) * pairs_a_generation >= self.patience:
                state["threshold"] += step
                state[name][1] = run.generation
        return state["threshold"]


def _beat_the_worst(genomes: np.ndarray, run: Run, parents: np.ndarray) -> np.ndarray:
    """On the first objective. The loop counts each child's one evaluation, so this does not."""
    if parents.ndim > 1:
        return run.signed(run.toolbox.evaluate_batch(genomes))[:, 0] > parents[:, 0].min()
    worst = parents[parents.argmin()]
    return run.signed(run.toolbox.evaluate_batch(genomes, worst)) > worst


def _prune(
    problem: Problem,
    features: np.ndarray,
    kept: np.ndarray,
    threshold: int,
    rng: np.random.Generator,
) -> float:
    """Clear `kept` for the rows that can go, and return the evaluations that it took.

    Each query lists only its few nearest rows. A trial that would need more than that waits until
    no other is left, and then the lists are made again from the rows that remain.
    """
    truth, rows = problem.scored_labels, kept.nonzero()[0]
    if (excess := len(rows) - _MOST_PAIRS // len(truth) - 1) > 0:
        kept[rng.choice(rows, excess, replace=False)] = False
    job = problem.labels, truth, threshold, problem.limits.min_per_class
    untried, reclassified, is_done = kept.copy(), 0, False
    while not is_done:
        lists = _list_nearest(problem, features, kept.nonzero()[0])
        count, is_done = _try_drops(lists, kept, untried, *job, draw_seed(rng))
        reclassified += count
    return reclassified / len(truth)


def _list_nearest(problem: Problem, features: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Each query's nearest rows, in a column. Where rows run out, it holds the table's length."""
    m, n_queries = problem.n_instances, len(problem.scored_labels)
    depth = _SHORT_LIST if len(rows) < _MANY_ROWS else _LONG_LIST
    lists = np.full((depth, n_queries), _LARGEST_DISTANCE << 32 | m)
    is_cached = not problem.layout.selects_features and m * n_queries <= _PAIRS_TO_CACHE
    size = _PAIRS_AT_ONCE // n_queries + 1
    for start in range(0, len(rows), size):
        problem.budget.check_time()
        some = rows[start : start + size]
        if is_cached:
            distances = problem.remember(_all_distances).take(some, 0)
        else:
            distances = problem.neighbors().distances(features, some)
        _insert(distances.view(np.int32), some, lists)
    return lists


def _all_distances(problem: Problem) -> np.ndarray:
    everything = np.ones(problem.n_features, bool), np.arange(problem.n_instances)
    return problem.neighbors().distances(*everything)


@jit
def _insert(distances: np.ndarray, rows: np.ndarray, lists: np.ndarray) -> None:
    """Put each row in its place in each query's list, in loops that the compiler can vectorise."""
    depth, n_queries = lists.shape
    entries = np.empty(_QUERIES_AT_ONCE, np.int64)
    for first in range(0, n_queries, _QUERIES_AT_ONCE):
        start, count = np.uint64(first), np.uint64(min(_QUERIES_AT_ONCE, n_queries - first))
        for slot in range(len(rows)):
            row, n_nearer = rows[slot], 0
            for i in range(count):
                entries[i] = np.int64(distances[slot, start + i]) << 32 | row
                n_nearer += entries[i] < lists[depth - 1, start + i]
            for place in range(depth if n_nearer else 0):
                for i in range(count):
                    held, new = lists[place, start + i], entries[i]
                    lists[place, start + i], entries[i] = min(held, new), max(held, new)


@jit
def _try_drops(
    lists: np.ndarray,
    kept: np.ndarray,
    untried: np.ndarray,
    labels: np.ndarray,
    truth: np.ndarray,
    threshold: int,
    per_class: int,
    seed: int,
) -> tuple[int, bool]:
    """Try the `untried` rows in random order, starting over with all kept rows after each drop.

    Returns how many queries the trials classified again, and whether the search is done. If it is
    not, `untried` is left marking the rows that wait for new lists.
    """
    (depth, n_queries), m = lists.shape, len(kept)
    # For each row, a linked list of the entries that name it. Row m stands for "no row".
    latest, previous = np.full(m + 1, -1), np.empty(depth * n_queries, np.int64)
    tally = np.zeros((m + 1, 3), np.int64)
    for query in range(n_queries):
        for place in range(depth):
            row, entry = lists[place, query] & _ROW_BITS, query * depth + place
            lists[place, query], previous[entry], latest[row] = row, latest[row], entry
        _count_query(tally, lists, query, labels, truth[query], 1)
    rows, class_sizes = np.empty(m, np.int64), np.zeros(m, np.int64)
    n_rows = n_untried = 0
    for row in range(m):
        if kept[row]:
            rows[n_rows] = row
            if untried[row]:  # these come first
                rows[n_rows], rows[n_untried] = rows[n_untried], row
                n_untried += 1
            n_rows += 1
            class_sizes[labels[row]] += 1
    reclassified = drawn = 0
    while n_untried and n_rows > 1:
        pick = int(uniform(seed, drawn) * n_untried)
        drawn, n_untried, row = drawn + 1, n_untried - 1, rows[pick]
        rows[pick], rows[n_untried] = rows[n_untried], row
        untried[row] = tally[row, _UNSURE] > 0
        if untried[row]:
            continue
        reclassified += tally[row, _SERVED]
        if tally[row, _GAIN] < threshold or class_sizes[labels[row]] <= per_class:
            continue
        kept[row] = False
        class_sizes[labels[row]] -= 1
        n_rows -= 1
        rows[n_untried], n_untried = rows[n_rows], n_rows
        entry = latest[row]
        while entry >= 0:
            query, entry = entry // depth, previous[entry]
            _count_query(tally, lists, query, labels, truth[query], -1)
            is_after = False
            for place in range(depth - 1):
                is_after |= lists[place, query] == row
                if is_after:
                    lists[place, query] = lists[place + 1, query]
            if lists[depth - 1, query] != m:
                lists[depth - 1, query] = _UNLISTED
            _count_query(tally, lists, query, labels, truth[query], 1)
    is_done = True
    for slot in range(n_rows if n_rows > 1 else 0):
        is_done &= not untried[rows[slot]]
    return reclassified, is_done


@jit(inline="always")
def _count_query(
    tally: np.ndarray, lists: np.ndarray, query: int, labels: np.ndarray, truth: int, sign: int
) -> None:
    """Add one query to its nearest row's tally, or with a `sign` of -1 take it off."""
    nearest, second, m = lists[0, query], lists[1, query], len(labels)
    right_now = nearest < m and labels[nearest] == truth
    right_after = 0 <= second < m and labels[second] == truth
    tally[nearest, _SERVED] += sign
    tally[nearest, _GAIN] += sign * (int(right_after) - int(right_now))
    tally[nearest, _UNSURE] += sign * (second == _UNLISTED)
