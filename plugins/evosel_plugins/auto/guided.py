"""`auto`'s operators, which follow the ranking of the columns and the pilot's plan."""

from dataclasses import dataclass

import numpy as np

from evosel import Problem, Run, check_count, check_rate
from evosel_plugins.auto.arena import mask_of, sample_rows
from evosel_plugins.auto.margin import Margin
from evosel_plugins.auto.pilot import Plan
from evosel_plugins.auto.relief import ranking
from evosel_plugins.fitnesses.neighbors import hit_weights


@dataclass
class PlannedStart:
    """As many best-ranked columns as the fitness plans, and the rows that its pilot chose.

    After the first genome, the number of columns varies by up to the share `spread`.
    """

    spread: float = 0.25

    def __post_init__(self) -> None:
        check_rate("spread", self.spread)

    def __call__(
        self, shape: tuple[int, int], rng: np.random.Generator, problem: Problem, run: Run
    ) -> np.ndarray:
        layout = problem.layout
        plan = run.scorer.plan if isinstance(run.scorer.plan, Plan) else Margin().plan(problem)
        genomes = rng.random(shape, np.float32) < 0.5
        if layout.features.stop:
            sizes = plan.n_features * (1 + rng.uniform(-self.spread, self.spread, (shape[0], 1)))
            sizes[:1] = plan.n_features
            sizes = sizes.round().clip(1, problem.limits.max_features)
            genomes[:, layout.features] = np.argsort(ranking(problem)) < sizes
        if m := layout.instances.stop - layout.instances.start:
            per_class = max(problem.limits.min_per_class, 1)
            for place, genome in enumerate(genomes):
                rows = (
                    plan.instances[place % len(plan.instances)]
                    if plan.instances
                    else sample_rows(
                        problem.labels, np.arange(m), problem.limits.max_instances, rng, per_class
                    )
                )
                genome[layout.instances] = mask_of(rows, m)
        return genomes


@dataclass
class RankedExchange:
    """Exchanges the share `rate` of the kept rows for others, and drops and adds some columns.

    Of k kept columns, 4 x `rate` x sqrt(k) are dropped on average, and as many are added: the
    better ranked, the likelier.
    """

    rate: float = 0.05

    def __post_init__(self) -> None:
        check_rate("rate", self.rate)

    def __call__(
        self, genomes: np.ndarray, rng: np.random.Generator, problem: Problem
    ) -> np.ndarray:
        mutated = genomes.copy()
        for genome in mutated:
            if len(features := genome[problem.layout.features]):
                self._change_features(features, ranking(problem), rng)
            instances = genome[problem.layout.instances]
            kept, absent = np.flatnonzero(instances), np.flatnonzero(~instances)
            count = min(rng.binomial(len(kept), self.rate), len(absent))
            instances[rng.choice(kept, count, replace=False)] = False
            instances[rng.choice(absent, count, replace=False)] = True
        return mutated

    def _change_features(
        self, features: np.ndarray, order: np.ndarray, rng: np.random.Generator
    ) -> None:
        kept, absent = np.flatnonzero(features), order[~features[order]]
        drops, adds = rng.poisson(4 * self.rate * np.sqrt(len(kept)), 2)
        if len(absent):
            places = rng.exponential(max(len(kept) / 2, 4), adds).astype(int)
            features[absent[places % len(absent)]] = True
        features[rng.permutation(kept)[: min(drops, max(features.sum() - 1, 0))]] = False
        if not features.any():
            features[order[0]] = True


@dataclass
class SwapInstances:
    """Drops, adds and swaps rows wherever that raises the `margin` fitness.

    Each genome is offered `offers` other rows, and one more for each that it keeps. Trying as many
    as it keeps counts as one evaluation. A table that needs all its rows is left alone.
    """

    offers: int = 60

    def __post_init__(self) -> None:
        check_count("offers", self.offers, least=0)

    def __call__(
        self, genomes: np.ndarray, rng: np.random.Generator, problem: Problem, run: Run
    ) -> np.ndarray:
        margin = run.strategy.fitness if isinstance(run.strategy.fitness, Margin) else Margin()
        if (price := margin.price(problem)) is None:
            return genomes
        arena, subsets = margin.arena(problem), problem.decode(genomes)
        weights = hit_weights(arena.truth, margin.balanced)
        favorites = np.logical_or.reduce(subsets.instances)
        for features, instances in zip(subsets.features, subsets.instances, strict=True):
            kept = np.flatnonzero(instances)
            offers = self.offers + len(kept)
            if not (len(kept) and features.any()):
                continue
            problem.budget.check_time()
            chosen, tried = arena.improve(features, kept, weights, price, offers, rng, favorites)
            if not run.spend(1 + tried // len(kept), keep=len(genomes)):
                break
            instances[:] = mask_of(chosen, len(instances))
        return problem.layout.encode(subsets)
