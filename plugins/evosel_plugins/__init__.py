"""evosel's built-in components, for use as objects. Their names come from `hooks`."""

from evosel_plugins.auto import SuitTable
from evosel_plugins.crossovers import (
    HalfUniformCrossover,
    OnePointCrossover,
    TwoPointCrossover,
    UniformCrossover,
)
from evosel_plugins.encodings import Both, Features, Instances
from evosel_plugins.fitnesses import (
    Accuracy,
    AccuracyReduction,
    HitScorer,
    NeighborRule,
    ThreeObjectives,
    WeightedFitness,
)
from evosel_plugins.guided import PlannedStart, RankedExchange, SwapInstances
from evosel_plugins.initializations import RandomBits
from evosel_plugins.margin import Margin
from evosel_plugins.matings import RandomPairs, Roulette, StochasticRemainder, Tournament
from evosel_plugins.model_needs import ModelNeeds
from evosel_plugins.mutations import BiasedMutation, BitFlip, Resample
from evosel_plugins.pruning import PruneInstances
from evosel_plugins.restarts import Cataclysm, IncestPrevention, RestartingTruncation
from evosel_plugins.survivals import DistinctTruncation, Elitism, Truncation
from evosel_plugins.wrapper import Wrapper
from evosel_plugins.wrapper_search import AddDrop, VariedSizes
