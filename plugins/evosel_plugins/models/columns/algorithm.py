"""Selects columns for a model: it starts from rankings, and evolves where that helps."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from evosel import Algorithm, Population, Run
from evosel_plugins.models.columns.breeding import Elite
from evosel_plugins.models.columns.family import Family
from evosel_plugins.models.columns.pilot import Pilot, Ranked
from evosel_plugins.models.columns.scorer import ColumnsScorer
from evosel_plugins.models.columns.sizes import score_scale, size_costs, standard_error
from evosel_plugins.models.operators import AddDrop
from evosel_plugins.models.scores import side_by_side

# With a fast scorer the front has every size up to the first number, or the second for cheap fits.
_EVERY_SIZE, _EVERY_CHEAP_SIZE, _CHEAP_ROWS_TIMES_CLASSES = 12, 30, 2000
# Guided evolution is for choosing a few columns among many. It breeds the largest few sizes.
_MOST_GUIDED_SIZE, _MOST_GUIDED_SIZE_WITHOUT_LIMIT, _MOST_GUIDED_SHARE = 50, 10, 0.15
_BRED_SIZES, _JUDGED_SIZES = 12, 3
_MOST_GUIDED_GENERATIONS = 2
# In points of 100 on the held-out rows: a gain that earns another guided generation, and a loss
# that shows that a wide table cannot bear evolution.
_CLEAR_GAIN, _CLEAR_LOSS = 0.2, 0.5
_MOST_GENERATIONS, _PATIENCE = 80, 30


@dataclass
class ColumnEvolution(Algorithm):
    """Starts from the best cheap ranking at each size, and evolves as far as held-out rows allow.

    The first generations are bred by a guide, a quick model like the user's. Each fold breeds its
    own as well, and a generation counts only if those do better on the held-out rows. For a model
    that no guide is like, further generations are bred by the model's own score. So are any that
    the strategy asks for beyond the guided ones.
    """

    has_own_start: ClassVar[bool] = True
    finishes: ClassVar[bool] = True

    def first_population(self, rng: np.random.Generator, run: Run) -> Population:
        pilot = _scorer(run).pilot(spend=True)
        sizes = _front_sizes(pilot, run)
        run.state["columns"] = {
            "sizes": pilot.sizes,
            "curve": pilot.curve,
            "has_stand_in": pilot.has_stand_in,
            "size": None if np.isnan(pilot.curve).all() else pilot.size,
            "ranking": _ranking_of_columns(pilot),
            "front_sizes": sizes,
            "frequencies": np.mean([pilot.subsets(fold, sizes) for fold in pilot.folds], axis=0),
            "guided_left": _MOST_GUIDED_GENERATIONS if _largest_to_breed(pilot) else 0,
            "bears_evolution": True,
            "bred": None,
        }
        # The chosen size goes first, in case the search is stopped.
        masks = pilot.subsets(pilot.whole, sizes[np.argsort(sizes != pilot.size, kind="stable")])
        population = run.evaluate(_distinct(masks[masks.any(axis=1)], pilot))
        self._finish_if_done(pilot, run)
        return population

    def __call__(self, population: Population, rng: np.random.Generator, run: Run) -> Population:
        if "columns" not in run.state:  # the population comes from another algorithm's checkpoint
            return population.join(self.first_population(rng, run))
        pilot = _scorer(run).pilot(spend=False)
        if run.state["columns"]["guided_left"]:
            population = population.join(_guided_generation(pilot, rng, run))
        else:
            population = _generation_by_model(population, pilot.size_price, rng, run)
        self._finish_if_done(pilot, run)
        return population

    def _finish_if_done(self, pilot: Pilot, run: Run) -> None:
        state, strategy = run.state["columns"], run.strategy
        stops = strategy.generations, strategy.max_evaluations, strategy.patience
        if state["guided_left"] or any(stop is not None for stop in stops):
            return
        needs_model = pilot.family is Family.OTHER and state["bears_evolution"]
        has_stalled = run.generation - run.improved_at >= _PATIENCE
        has_choice = len(pilot.units) > 1
        if not (needs_model and has_choice) or has_stalled or run.generation >= _MOST_GENERATIONS:
            run.finish()


def _scorer(run: Run) -> ColumnsScorer:
    if not isinstance(run.scorer, ColumnsScorer):
        raise ValueError(
            "the algorithm 'column_evolution' needs the fitness 'model_columns', which ranks the "
            f"columns for it, not {run.strategy.fitness!r}"
        )
    return run.scorer


def _front_sizes(pilot: Pilot, run: Run) -> np.ndarray:
    """The sizes at which the model itself is scored."""
    is_quick, every = _scorer(run).scores.fast is not None, _EVERY_SIZE
    if run.problem.n_instances * len(run.problem.classes) <= _CHEAP_ROWS_TIMES_CLASSES:
        every = _EVERY_CHEAP_SIZE
    sizes = pilot.sizes_to_try(is_quick, every if is_quick else 0)
    # Far above the chosen size, only the largest is of interest.
    is_near = sizes <= max(2 * pilot.size, every if is_quick else _EVERY_SIZE)
    return np.union1d(sizes[is_near], [pilot.size, sizes[-1]])


def _ranking_of_columns(pilot: Pilot) -> np.ndarray:
    """The columns in the order of the ranking that is best at the chosen size, fixed ones first."""
    units = pilot.units
    places = np.full(len(units) + 1, len(units))
    places[pilot.whole.whole_rankings[pilot.ranking_at(pilot.size)]] = np.arange(len(units))
    return np.argsort(np.where(units.fixed, -1, places[units.of_column]), kind="stable")


def _distinct(masks: np.ndarray, pilot: Pilot) -> np.ndarray:
    """The masks without repeats, or one of all the columns if there are none."""
    distinct = list({mask.tobytes(): mask for mask in masks}.values())
    return np.array(distinct or [pilot.units.mask(np.arange(len(pilot.units)))])


def _largest_to_breed(pilot: Pilot) -> int:
    """The largest size that guided evolution should work on, or 0 if it is not worth its time."""
    units, most = pilot.units, int(pilot.sizes[-1])
    if len(units) < 2 or np.isnan(pilot.curve).all():
        return 0
    if units.are_limited and most <= max(_BRED_SIZES, pilot.size):
        return most if most <= _MOST_GUIDED_SIZE else 0
    if units.are_limited or pilot.family is Family.OTHER:
        return pilot.size if pilot.size <= _MOST_GUIDED_SIZE else 0
    is_few = pilot.size <= min(_MOST_GUIDED_SIZE_WITHOUT_LIMIT, _MOST_GUIDED_SHARE * most)
    return pilot.size if is_few else 0


def _guided_generation(pilot: Pilot, rng: np.random.Generator, run: Run) -> Population:
    """Breed in the whole table and in each fold. Score the former if the latter did better."""
    state, largest = run.state["columns"], _largest_to_breed(pilot)
    # The tree guide is slow, so it breeds only the sizes that are judged.
    n_sizes = _JUDGED_SIZES if pilot.family is Family.TREES else _BRED_SIZES
    sizes = np.arange(max(largest - n_sizes + 1, pilot.sizes[0]), largest + 1)
    everywhere = [pilot.whole, *pilot.folds]
    parents = state["bred"]
    if parents is None:
        parents = np.array([pilot.subsets(ranked, sizes) for ranked in everywhere])
    seeds = rng.integers(2**32, size=len(everywhere))
    tasks = [(pilot, sizes, *task) for task in zip(everywhere, parents, seeds, strict=True)]
    bred, counts = zip(*side_by_side(_breed, tasks, run.problem.n_jobs), strict=True)
    children = np.array(bred)
    if not run.spend(counts[0] + 2 * len(sizes)):
        return run.evaluate(children[0, :0])

    both = np.concatenate([parents[1:], children[1:]], axis=1)
    before, after = np.split(pilot.judge(list(both)), 2, axis=1)
    gains = (after - before)[:, -_JUDGED_SIZES:].mean(axis=1) * score_scale(state["curve"])
    gain = gains.mean()
    if pilot.is_wide and gain > 0:
        gain = max(gain - pilot.lead_needed * standard_error(gains), 0)
    state["guided_left"] = state["guided_left"] - 1 if gain > _CLEAR_GAIN else 0
    if not gain > 0:
        if pilot.is_wide and state["bred"] is None and not gain > -_CLEAR_LOSS:
            state["bears_evolution"] = False
        return run.evaluate(children[0, :0])

    state["bred"] = children
    state["curve"] = _updated(state["curve"], state["sizes"], after.mean(axis=0), sizes)
    state["frequencies"] = _updated(
        state["frequencies"], state["front_sizes"], children[1:].mean(axis=0), sizes
    )
    state["size"] = pilot.best_size(state["curve"])
    is_shown = np.isin(sizes, state["front_sizes"]) | (sizes == state["size"])
    is_new = (children[0] != parents[0]).any(axis=1) | (sizes == state["size"])
    return run.evaluate(children[0, is_shown & is_new & children[0].any(axis=1)])


def _breed(
    pilot: Pilot, sizes: np.ndarray, ranked: Ranked, parents: np.ndarray, seed: int
) -> tuple[np.ndarray, int]:
    """The masks of these sizes after one generation, and how many subsets that tried."""
    units, smallest, largest = pilot.units, int(sizes[0]), int(sizes[-1])
    starts = [units.of_mask(mask) for mask in parents]
    if smallest <= units.fixed.sum() + 1:
        starts.insert(0, np.empty(0, int))
    mates = [units.of_mask(units.prefixes(ranking, sizes[-1:])[0]) for ranking in ranked.rankings]
    elite = Elite(ranked.guides[pilot.ranking_at(largest)], starts, np.random.default_rng(seed))
    elite.evolve(smallest, largest, mates)
    return np.array([units.mask(elite.at_most(size)) for size in sizes]), elite.n_tried


def _updated(
    values: np.ndarray, sizes: np.ndarray, new: np.ndarray, of_sizes: np.ndarray
) -> np.ndarray:
    """A copy of the values of `sizes`, with new ones where `of_sizes` has the same size."""
    values = values.copy()
    values[np.isin(sizes, of_sizes)] = new[np.isin(of_sizes, sizes)]
    return values


def _generation_by_model(
    population: Population, size_price: float, rng: np.random.Generator, run: Run
) -> Population:
    """One step of a genetic algorithm on the model's own score, less the price of the size."""
    run.state["columns"]["size"] = None  # the model's score now chooses the size too
    count, curve = run.strategy.population_size, run.state["columns"]["curve"]

    def costs(genomes: np.ndarray) -> np.ndarray:
        return size_costs(np.maximum(genomes.sum(axis=1), 1), curve, size_price)

    def fittest(pool: Population) -> Population:
        pool = pool[np.argsort(costs(pool.genomes) - pool.fitness, kind="stable")]
        firsts = {genome.tobytes(): row for row, genome in reversed(list(enumerate(pool.genomes)))}
        return pool[sorted(firsts.values())[:count]]

    population = fittest(population)
    # The population is in order, so the lower of two positions wins their tournament.
    first, second = population.genomes[
        rng.integers(len(population), size=(2, count, 2)).min(axis=2)
    ]
    children = np.where(rng.random(first.shape) < 0.5, first, second)
    children = run.problem.repair(AddDrop()(children, rng, run.problem))[0]
    floor = None
    if len(population) == count:
        floor = population.fitness[-1] - costs(population.genomes)[-1] + costs(children).min()
    return fittest(population.join(run.evaluate(children, floor)))
