"""evosel's built-in components, for use as objects. Their names come from `hooks`."""

from evosel_plugins.algorithms.chc import CHC
from evosel_plugins.algorithms.exhaustive import Exhaustive
from evosel_plugins.algorithms.genetic import Genetic
from evosel_plugins.algorithms.ssma import PruneInstances
from evosel_plugins.auto.adaptation import SuitTable
from evosel_plugins.auto.guided import PlannedStart, RankedExchange, SwapInstances
from evosel_plugins.auto.margin import Margin
from evosel_plugins.fitnesses.neighbors import (
    Accuracy,
    AccuracyReduction,
    HitScorer,
    NeighborRule,
    ThreeObjectives,
    WeightedFitness,
)
from evosel_plugins.models.needs import ModelNeeds
from evosel_plugins.models.operators import AddDrop, VariedSizes
from evosel_plugins.models.wrapper import Wrapper
from evosel_plugins.operators.crossovers import (
    HalfUniformCrossover,
    OnePointCrossover,
    TwoPointCrossover,
    UniformCrossover,
)
from evosel_plugins.operators.encodings import Both, Features, Instances
from evosel_plugins.operators.initializations import RandomBits
from evosel_plugins.operators.matings import RandomPairs, Roulette, StochasticRemainder, Tournament
from evosel_plugins.operators.mutations import BiasedMutation, BitFlip, Resample
from evosel_plugins.operators.survivals import DistinctTruncation, Elitism, Truncation
