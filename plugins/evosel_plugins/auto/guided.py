"""`auto`'s operators. They follow the scorer's `Plan`, or else the one that `margin` would make."""

from dataclasses import dataclass

import numpy as np

from evosel import Plan, Problem, Run, check_count, check_rate
from evosel_plugins.auto.local_search import as_evaluations
from evosel_plugins.auto.margin import Margin, MarginScorer
from evosel_plugins.auto.relief import stage_sizes
from evosel_plugins.auto.sampling import mask_of


@dataclass
class PlannedStart:
    """Starts from the subsets in the fitness's plan, or else from its best-ranked columns.

    Attributes:
        spread: After the first genome, the number of columns varies by up to this share.
    """

    spread: float = 0.25

    def __post_init__(self) -> None:
        check_rate("spread", self.spread)

    def __call__(
        self, shape: tuple[int, int], rng: np.random.Generator, problem: Problem, run: Run
    ) -> np.ndarray:
        layout, plan = problem.layout, _plan(run)
        starts = plan.starts or _starts_from_ranking(plan, problem)
        genomes = rng.random(shape, np.float32) < 0.5
        for place, genome in enumerate(genomes):
            features, instances = starts[place % len(starts)]
            if place and plan.ranking is not None:
                size = round(features.sum() * (1 + rng.uniform(-self.spread, self.spread)))
                size = min(max(size, 1), problem.limits.max_features)
                kept_first = plan.ranking[np.argsort(~features[plan.ranking], kind="stable")]
                features = mask_of(kept_first[:size], len(features))
            if len(genome[layout.features]):
                genome[layout.features] = features
            if len(genome[layout.instances]):
                genome[layout.instances] = instances
        return genomes


@dataclass
class RankedExchange:
    """Exchanges some of the kept rows for others, and drops and adds some columns.

    Attributes:
        rate: The share of the kept rows to exchange. Of k kept columns, 4 x `rate` x sqrt(k) are
            dropped on average, and as many are added: the better ranked, the likelier.
    """

    rate: float = 0.05

    def __post_init__(self) -> None:
        check_rate("rate", self.rate)

    def __call__(
        self, genomes: np.ndarray, rng: np.random.Generator, problem: Problem, run: Run
    ) -> np.ndarray:
        mutated = genomes.copy()
        for genome in mutated:
            if len(features := genome[problem.layout.features]):
                self._change_columns(features, _ranking(run), rng)
            instances = genome[problem.layout.instances]
            kept, absent = np.flatnonzero(instances), np.flatnonzero(~instances)
            if count := min(rng.binomial(len(kept), self.rate), len(absent)):
                instances[rng.choice(kept, count, replace=False)] = False
                instances[rng.choice(absent, count, replace=False)] = True
        return mutated

    def _change_columns(
        self, features: np.ndarray, ranking: np.ndarray, rng: np.random.Generator
    ) -> None:
        kept, absent = np.flatnonzero(features), ranking[~features[ranking]]
        n_drops, n_adds = rng.poisson(4 * self.rate * np.sqrt(len(kept)), 2)
        if len(absent):
            places = rng.exponential(max(len(kept) / 2, 4), n_adds).astype(int)
            features[absent[places % len(absent)]] = True
        features[rng.permutation(kept)[: min(n_drops, max(features.sum() - 1, 0))]] = False
        if not features.any():
            features[ranking[0]] = True


@dataclass
class SwapInstances:
    """Adds, swaps and drops rows wherever that raises the `margin` fitness.

    If the pilot found that the table needs all its rows, every genome gets them all. Trying as
    many rows as a genome keeps, and at least 30, counts as one evaluation.

    Attributes:
        offers: How many other rows to try in each genome. One more is tried for each row that it
            keeps, and one for every 30 rows that score it.
    """

    offers: int = 60

    def __post_init__(self) -> None:
        check_count("offers", self.offers, least=0)

    def __call__(
        self, genomes: np.ndarray, rng: np.random.Generator, problem: Problem, run: Run
    ) -> np.ndarray:
        if not problem.layout.selects_instances:
            return genomes
        scorer, subsets = _margin_scorer(run), problem.decode(genomes)
        favorites = np.logical_or.reduce(subsets.instances)
        # Each genome has its own generator, so that threads do not change the result.
        seeds = rng.integers(2**63, size=len(genomes))

        def improve(place: int) -> tuple[np.ndarray, int]:
            masks = subsets.features[place], subsets.instances[place]
            own_rng = np.random.default_rng(seeds[place])
            return scorer.improve_rows(*masks, self.offers, favorites, own_rng)

        places = np.flatnonzero(np.prod(subsets.sizes, axis=0)).tolist()
        improved = problem.threads.map(improve, places)
        for place, (instances, n_tried) in zip(places, improved, strict=True):
            work = as_evaluations(n_tried, int(instances.sum())) if n_tried else 0
            if work and not run.spend(work, keep=len(genomes)):
                break
            subsets.instances[place] = instances
        return problem.layout.encode(subsets)


def _plan(run: Run) -> Plan:
    plan = run.scorer.plan
    return plan if plan.starts or plan.ranking is not None else _margin_scorer(run).plan


def _ranking(run: Run) -> np.ndarray:
    ranking = run.scorer.plan.ranking
    if ranking is None:
        ranking = _margin_scorer(run).plan.ranking
    assert ranking is not None
    return ranking


def _starts_from_ranking(plan: Plan, problem: Problem) -> list[tuple[np.ndarray, np.ndarray]]:
    """Ever more of the best-ranked columns, with all the rows."""
    assert plan.ranking is not None
    instances = np.ones(problem.n_instances, bool)
    sizes = reversed(stage_sizes(problem))
    return [(mask_of(plan.ranking[:size], problem.n_features), instances) for size in sizes]


def _margin_scorer(run: Run) -> MarginScorer:
    """The run's own scorer if its fitness is `margin`, and otherwise a default one."""
    if isinstance(run.scorer, MarginScorer):
        return run.scorer
    scorer = run.problem.remember(_default_margin_scorer)
    # A resumed run makes this scorer again, and must not count its pilot twice.
    if not run.state.get("margin_pilot_counted"):
        run.state["margin_pilot_counted"] = run.spend(scorer.plan.evaluations)
    return scorer


def _default_margin_scorer(problem: Problem) -> MarginScorer:
    return MarginScorer(Margin(), problem, spend=lambda evaluations: True)
