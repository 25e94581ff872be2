"""Named selection schemes. `selection__mating` and `selection__survival` reach each half."""

from dataclasses import dataclass
from typing import Any

from evosel import Scheme


@dataclass
class RandomPairTruncation(Scheme):
    """Random pairs mate; the best of parents and children survive (Ishibuchi et al.)."""

    mating: Any = "random_pairs"
    survival: Any = "truncation"


@dataclass
class StochasticRemainderElitism(Scheme):
    """Stochastic remainder roulette; children and one elite survive (Prakash and Murty)."""

    mating: Any = "stochastic_remainder"
    survival: Any = "elitism"


@dataclass
class RouletteElitism(Scheme):
    """Linearly scaled roulette; children and one elite survive (Ishibuchi et al. also tried it)."""

    mating: Any = "roulette"
    survival: Any = "elitism"


@dataclass
class TournamentElitism(Scheme):
    """Binary tournaments; children and one elite survive."""

    mating: Any = "tournament"
    survival: Any = "elitism"


@dataclass
class TournamentTruncation(Scheme):
    """Binary tournaments; the best of parents and children survive (NSGA-II, SSMA)."""

    mating: Any = "tournament"
    survival: Any = "truncation"
