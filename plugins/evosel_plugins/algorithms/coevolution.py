"""Cooperative coevolution (Potter and De Jong, 1994), with a CHC population for each part."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from evosel import Algorithm, Population, Run, check_rate
from evosel_plugins.algorithms.chc import CHC
from evosel_plugins.algorithms.genetic import crossed
from evosel_plugins.operators.crossovers import HalfUniformCrossover


@dataclass
class Coevolution(Algorithm):
    """Evolves each part of the genome apart, and scores it with the best of the other parts.

    The encoding says what the parts are. Each has `population_size` members.

    Attributes:
        add_rate: The chance that a child takes a row which crossover offers it.
        restart_density: At a restart of CHC, the chance that a redrawn bit is set.
    """

    add_rate: float = 0.25
    restart_density: float = 0.25

    def __post_init__(self) -> None:
        check_rate("add_rate", self.add_rate)
        check_rate("restart_density", self.restart_density)

    def __call__(self, population: Population, rng: np.random.Generator, run: Run) -> Population:
        if len(run.objectives) > 1:
            raise ValueError("coevolution needs a fitness with one objective")
        if run.best is None:  # no part can be judged until some whole genome can be scored
            return self.first_population(rng, run)
        scored = []
        for number, part in enumerate(run.problem.layout.parts()):
            first = {"members": population.genomes[:, part], "merits": population.fitness}
            scored += self._evolve_part(
                part, run.state.setdefault(f"part {number}", first), rng, run
            )
        return run.best.join(*scored)

    def _evolve_part(
        self, part: slice, state: dict, rng: np.random.Generator, run: Run
    ) -> list[Population]:
        """Make one generation of the part's members, and return the whole genomes scored."""
        assert run.best is not None
        leader, members = run.best, Population(state["members"], state["merits"])
        is_row, scored = run.problem.layout.row_bits()[part], []
        # A member's merit leaves out what the other parts have gained since the start. So it
        # stays comparable with that of older members, which need not be scored again.
        gain_of_others = leader.fitness[0] - members.fitness.max()

        def breed(parents: np.ndarray) -> np.ndarray:
            children = crossed(parents, partial(HalfUniformCrossover(), rng=rng))
            taken = rng.random(children.shape, np.float32) < self.add_rate
            return children & (parents | ~is_row | taken)

        def evaluate(children: np.ndarray, floor: float | None) -> Population:
            genomes = leader.genomes.repeat(len(children), axis=0)
            genomes[:, part] = children
            scored.append(whole := run.evaluate(genomes))
            return Population(whole.genomes[:, part], whole.fitness - gain_of_others)

        members = CHC(restart_density=self.restart_density).step(
            members, state, rng, breed, evaluate
        )
        state["members"], state["merits"] = members.genomes, members.fitness
        return scored
