"""evosel's built-in components, for use as objects. Their names come from `hooks`."""

from evosel_plugins.algorithms.chc import CHC
from evosel_plugins.algorithms.coevolution import Coevolution
from evosel_plugins.algorithms.differential import DifferentialEvolution
from evosel_plugins.algorithms.exhaustive import Exhaustive
from evosel_plugins.algorithms.genetic import Genetic
from evosel_plugins.algorithms.ifs_coco import ThreeVoters, ThreeVotersEncoding
from evosel_plugins.algorithms.islands import Islands
from evosel_plugins.algorithms.pbil import PBIL
from evosel_plugins.algorithms.pso import ParticleSwarm
from evosel_plugins.algorithms.ssma import PruneInstances
from evosel_plugins.auto.adaptation import SuitTable
from evosel_plugins.auto.guided import PlannedStart, RankedExchange, SwapInstances
from evosel_plugins.auto.margin import Margin
from evosel_plugins.fitnesses.filters import CFS, MRMR
from evosel_plugins.fitnesses.neighbors import (
    Accuracy,
    AccuracyReduction,
    HitScorer,
    NeighborRule,
    ThreeObjectives,
    WeightedFitness,
)
from evosel_plugins.models.columns.algorithm import ColumnEvolution
from evosel_plugins.models.columns.fitness import ModelColumns
from evosel_plugins.models.operators import AddDrop, VariedSizes
from evosel_plugins.models.rows.algorithm import RowExchange
from evosel_plugins.models.rows.fitness import ModelNeeds
from evosel_plugins.models.wrapper import ModelObjectives, Wrapper
from evosel_plugins.operators.crossovers import (
    HalfUniformCrossover,
    OnePointCrossover,
    TwoPointCrossover,
    UniformCrossover,
)
from evosel_plugins.operators.encodings import Both, Features, Instances, WeightedColumns
from evosel_plugins.operators.initializations import RandomBits
from evosel_plugins.operators.matings import RandomPairs, Roulette, StochasticRemainder, Tournament
from evosel_plugins.operators.mutations import BiasedMutation, BitFlip, Resample
from evosel_plugins.operators.survivals import DistinctTruncation, Elitism, Truncation
