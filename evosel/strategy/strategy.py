"""A strategy: one component in each slot, and the sizes of a run."""

import copy
import dataclasses
import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from deap.base import Toolbox

from evosel.adapters import as_algorithm, as_fitness
from evosel.checks import check_count, check_flag, check_weight
from evosel.contract import GENETIC_FIELDS
from evosel.data.problem import Problem
from evosel.data.space import SCALINGS
from evosel.deap_bridge.aliases import deap_toolbox
from evosel.evolution.job import describe_job
from evosel.kernels import METRICS
from evosel.parameters import nested_parameters, split_changes, with_parameters
from evosel.strategy import plain
from evosel.strategy.auto import Auto
from evosel.strategy.registry import upgrade_strategy
from evosel.strategy.slots import HALVES, Scheme, make_component
from evosel.text import suggest

SLOTS = (
    "algorithm",
    "encoding",
    "initialization",
    "selection",
    "crossover",
    "mutation",
    "improvement",
    "fitness",
    "adaptation",
)
STOPS = ("generations", "max_evaluations", "max_seconds", "patience")

# The fields that may say "auto", and what each gets if no adaptation chooses for it.
STANDARD: Mapping[str, Any] = {
    "algorithm": "genetic",
    "encoding": "both",
    "initialization": "random",
    "selection": "random_pair_truncation",
    "crossover": "uniform",
    "mutation": "bit_flip",
    "improvement": None,
    "fitness": "weighted",
    "population_size": 50,
    "offspring": None,
    "generations": 100,
    "max_evaluations": None,
    "patience": None,
}
_LEAST_COUNTS = {"offspring": 1, "generations": 0, "max_evaluations": 1, "patience": 1}


@dataclass(frozen=True, repr=False)
class Strategy:
    """One component in each slot, and the sizes of a run. Change it with `replace`.

    A slot takes a registered name, a dict of `name` and parameters, or an object. A field that
    you leave out says "auto". The `adaptation` fills those fields, and only those, once the table
    is known. With no adaptation they get the values of a plain genetic algorithm at once.

    Attributes:
        algorithm: Makes each generation from the last.
        encoding: Says what a genome's bits mean, and so which axes are selected.
        initialization: Makes the first generation.
        selection: Says who mates and who survives.
        crossover: Mixes pairs of parents. It may be None.
        mutation: Changes each child. It may be None.
        improvement: A local search on each new genome. It may be None.
        fitness: What is maximised.
        population_size: How many genomes a generation has.
        offspring: How many children a generation has. None is as many as the population.
        generations: The run stops after this many.
        max_evaluations: The run stops before it would score more subsets than this.
        max_seconds: The run stops when this time is up.
        patience: The run stops after this many generations without a better subset.
        scaling: How columns are scaled for distances: "minmax", "standard", "robust" or None.
            "auto" is "robust", except under the cosine metric, where it is None.
        metric: The distance between rows: "euclidean", "cosine" or "manhattan".
        keep_classes: Whether `min_per_class` is 1 unless the user gives it.
        prevent_leaks: Whether copies of a row, and rows that share an identifier, are kept from
            scoring each other, and identifiers are left out of the features. "auto" is True if
            there is an adaptation or the user's model scores the subsets, and otherwise False.
        adaptation: Chooses the fields that say "auto".
    """

    encoding: Any = "auto"
    initialization: Any = "auto"
    selection: Any = "auto"
    crossover: Any = "auto"
    mutation: Any = "auto"
    improvement: Any = "auto"
    fitness: Any = "auto"
    population_size: Any = "auto"
    offspring: Any = "auto"
    generations: Any = "auto"
    max_evaluations: Any = "auto"
    max_seconds: float | None = None
    patience: Any = "auto"
    scaling: str | None = "minmax"
    keep_classes: bool = False
    adaptation: Any = None
    algorithm: Any = "auto"
    metric: str = "euclidean"
    prevent_leaks: bool | str = "auto"

    def __post_init__(self) -> None:
        fields = vars(self)  # the class is frozen for its users, but not while it is being made
        fields["adaptation"] = make_component("adaptation", self.adaptation)
        fields["algorithm"] = self._settled("algorithm", self.algorithm)
        unused = self.unused_fields
        for name in STANDARD:
            if name in unused:
                fields[name] = self._left_unset(name, fields[name])
            elif name != "algorithm":
                fields[name] = self._settled(name, fields[name])
        if self.scaling == "auto" and self.adaptation is None:
            fields["scaling"] = self._chosen_scaling
        self._check_sizes()
        if self.scaling != "auto" and self.scaling not in SCALINGS:
            raise ValueError(f"scaling must be 'auto' or one of {SCALINGS}, not {self.scaling!r}")
        if self.metric not in METRICS:
            raise ValueError(f"there is no metric {self.metric!r}.{suggest(self.metric, METRICS)}")
        check_flag("keep_classes", self.keep_classes)
        if self.prevent_leaks != "auto":
            check_flag("prevent_leaks", self.prevent_leaks)

    @classmethod
    def preset(cls, name: str) -> Strategy:
        """Return the registered strategy of that name."""
        strategy = make_component("preset", name)
        if not isinstance(strategy, Strategy):
            raise TypeError(f"the preset {name!r} gave {strategy!r}, not a Strategy")
        return copy.copy(strategy)

    @classmethod
    def of(cls, strategy: Strategy | str | Mapping[str, Any]) -> Strategy:
        """Return a strategy for itself, a preset's name or its plain form."""
        if isinstance(strategy, Strategy):
            return strategy
        if isinstance(strategy, Mapping):
            return cls.from_dict(strategy)
        if isinstance(strategy, str):
            return cls.preset(strategy)
        raise TypeError(f"strategy must be a preset's name or a Strategy, not {strategy!r}")

    def replace(self, **changes: Any) -> Strategy:
        """Return a copy with these changes.

        `mutation__rate=0.1` reaches inside a slot, and `mating=` or `survival=` swaps half a
        selection scheme. A new `algorithm` lets go of the operators that it does not use.
        """
        values = self.get_params(deep=False)
        direct, nested = split_changes(_with_halves_inside_selection(changes))
        for name in [*direct, *nested]:
            if name not in values:
                raise ValueError(f"a strategy has no {name!r}.{suggest(name, values)}")
        values.update(direct)
        for name, inner in nested.items():
            values[name] = _with_parameters(name, values[name], inner)
        if "algorithm" in direct or "algorithm" in nested:
            values["algorithm"] = _made("algorithm", values["algorithm"])
            for name in _unused_by(values["algorithm"]):
                if name not in direct and name not in nested:
                    values[name] = Auto()
        return type(self)(**values)

    @property
    def unused_fields(self) -> tuple[str, ...]:
        """The fields that the algorithm does not read. They cannot be set."""
        return _unused_by(self.algorithm)

    @property
    def given_fields(self) -> tuple[str, ...]:
        """Of the fields that could say "auto", those that have a value or a parameter instead."""
        return tuple(name for name in STANDARD if getattr(self, name) != Auto())

    def adapted_to(self, problem: Problem) -> Strategy:
        """Return the strategy that runs on this table, with every choice made."""
        strategy = self
        for_model = (problem.estimator, problem.scoring, problem.cv)
        if any(given is not None for given in for_model) and not isinstance(self.fitness, Auto):
            strategy = self.replace(fitness=as_fitness(self.fitness).for_model(problem))
        if strategy.adaptation is None:
            return strategy
        return strategy._filled_with(strategy.adaptation(strategy, problem))

    def table_settings(self, estimator: Any = None) -> dict[str, Any]:
        """Return the fields that shape the `Problem` of a job, as its arguments."""
        return {
            "encoding": _standard_if_open("encoding", self.encoding),
            "scaling": self._chosen_scaling,
            "metric": self.metric,
            "keep_classes": self.keep_classes,
            "prevent_leaks": self._prevents_leaks(estimator),
        }

    def operators(self) -> dict[str, Any]:
        """Return the toolbox's operators by kind. Standard ones stand in for any left unset."""
        kinds = ("initialization", "crossover", "mutation", "improvement")
        scheme = _standard_if_open("selection", self.selection)
        operators = {kind: _standard_if_open(kind, getattr(self, kind)) for kind in kinds}
        return operators | {"mating": scheme.mating, "survival": scheme.survival}

    @property
    def most_genomes(self) -> int:
        """The size of the population or of its offspring, whichever is larger."""
        return max(self.population_size, _standard_if_open("offspring", self.offspring) or 0)

    def resized(self, population_size: int) -> Strategy:
        """Return a copy for a population of another size, with the offspring in proportion."""
        # This is far quicker than `replace`, which an algorithm's loop would feel.
        resized = copy.copy(self)
        vars(resized)["population_size"] = population_size
        if self.offspring not in (None, Auto()):
            in_proportion = self.offspring * population_size // self.population_size
            vars(resized)["offspring"] = max(in_proportion, 1)
        return resized

    def toolbox(self, X: Any, y: Any, **options: Any) -> Toolbox:
        """Return a DEAP toolbox for this strategy on this table.

        It takes the arguments of `select` that describe the search: `random_state`, `n_jobs`,
        `validation`, `groups`, `estimator`, `scoring`, `cv`, `fit_params`, `only` and the limits.
        """
        return deap_toolbox(X, y, self, describe_job(**options))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the fields, and with `deep` the components' parameters, for scikit-learn."""
        names = ["algorithm", *(field.name for field in dataclasses.fields(self))]
        values = {name: getattr(self, name) for name in names}
        return nested_parameters(values) if deep else values

    def set_params(self, **changes: Any) -> Strategy:
        """Do `replace` in place, as scikit-learn expects."""
        vars(self).update(vars(self.replace(**changes)))
        return self

    def __sklearn_clone__(self) -> Strategy:
        return copy.deepcopy(self)

    def to_dict(self) -> dict[str, Any]:
        """Return the plain form: names, numbers and text only. Components must be registered."""
        data: dict[str, Any] = {"format": plain.FORMAT}
        for name, value in self.get_params(deep=False).items():
            if name in self.unused_fields or (name == "adaptation" and value is None):
                continue
            if name in SLOTS or isinstance(value, Auto):
                data[name] = plain.component_to_plain(name, value)
            else:
                data[name] = plain.to_plain(value)
        return data

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Strategy:
        """Read the plain form. With a `preset` key, the other keys are changes to that preset."""
        changes = plain.from_plain(dict(data))
        version = changes.pop("format", 1)
        if version not in range(1, plain.FORMAT + 1):
            raise ValueError(
                f"this evosel reads strategy format 1 to {plain.FORMAT}, not {version!r}"
            )
        if version < plain.FORMAT:
            upgrade_strategy(changes, version)
        if "preset" in changes:
            base = cls.preset(changes.pop("preset"))
        else:
            base = cls(adaptation=changes.pop("adaptation", None))
        if isinstance(scheme := changes.get("selection"), dict) and scheme.keys() == set(HALVES):
            changes["selection"] = Scheme(**scheme)
        for slot in (*SLOTS, *HALVES):
            if isinstance(changes.get(slot), dict) and "name" not in changes[slot]:
                changes |= {f"{slot}__{key}": value for key, value in changes.pop(slot).items()}
        return base.replace(**changes)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the plain form to a .toml or .json file."""
        plain.write(self.to_dict(), path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Strategy:
        """Read a .toml or .json file."""
        return cls.from_dict(plain.read(path))

    def __repr__(self) -> str:
        lines = [
            f"    {name}={value!r},\n"
            for name, value in self.get_params(deep=False).items()
            if name not in self.unused_fields and not self._goes_without_saying(name, value)
        ]
        return f"Strategy(\n{''.join(lines)})"

    def _goes_without_saying(self, name: str, value: Any) -> bool:
        if name in STANDARD:
            return value is None and STANDARD[name] is None and self.adaptation is None
        return name != "scaling" and value == self.__dataclass_fields__[name].default

    @property
    def _chosen_scaling(self) -> str | None:
        if self.scaling != "auto":
            return self.scaling
        # Shifting or stretching a column would make a row's length matter to its direction.
        return None if self.metric == "cosine" else "robust"

    def _prevents_leaks(self, estimator: Any) -> bool:
        if self.prevent_leaks != "auto":
            return bool(self.prevent_leaks)
        if self.adaptation is not None:
            return True
        fitness = as_fitness(self.fitness)
        return fitness.estimator is not None or (estimator is not None and fitness.uses_estimator)

    def _settled(self, name: str, value: Any) -> Any:
        value = _made(name, value)
        return _standard_if_open(name, value) if self.adaptation is None else value

    def _left_unset(self, name: str, value: Any) -> Auto:
        if _made(name, value) not in (None, Auto()):
            raise ValueError(
                f"the algorithm {self.algorithm!r} does not use {name}, so setting it would do "
                "nothing; leave it out, or choose algorithm='genetic'"
            )
        return Auto()

    def _check_sizes(self) -> None:
        if not isinstance(self.population_size, Auto):
            check_count("population_size", self.population_size)
        for name, least in _LEAST_COUNTS.items():
            if getattr(self, name) not in (None, Auto()):
                check_count(name, getattr(self, name), least)
        if self.max_seconds is not None:
            check_weight("max_seconds", self.max_seconds)
        if any(getattr(self, name) is not None for name in STOPS):
            return
        if not isinstance(self.algorithm, Auto) and not as_algorithm(self.algorithm).finishes:
            raise ValueError(f"the run would never stop: set one of {', '.join(STOPS)}")

    def _filled_with(self, choices: Mapping[str, Any]) -> Strategy:
        """This strategy without its adaptation, and with these choices for its open fields."""
        values = self.get_params(deep=False)
        direct, nested = split_changes(_with_halves_inside_selection(choices))
        if unknown := sorted({*direct, *nested} - values.keys()):
            hint = suggest(unknown[0], values)
            raise ValueError(f"the adaptation {self.adaptation!r} chose {unknown[0]!r}.{hint}")
        open_fields = [name for name in STANDARD if isinstance(values[name], Auto)]
        if not open_fields:
            warnings.warn(
                f"the adaptation {self.adaptation!r} has nothing to choose: it fills only fields "
                'that say "auto", as in replace(population_size="auto")',
                stacklevel=2,
            )
        for name in open_fields:  # the algorithm comes first, and decides which others are used
            if name in _unused_by(values["algorithm"]):
                continue
            chosen = _standard_if_open(name, _made(name, direct.get(name, Auto())))
            # The user's parameters come last, so that they win.
            for parameters in nested.get(name, {}), values[name].parameters:
                chosen = _with_parameters(name, chosen, parameters)
            values[name] = chosen
        values |= {"adaptation": None, "prevent_leaks": self._prevents_leaks(None)}
        return type(self)(**values)


def _made(name: str, value: Any) -> Any:
    """A field's value with any name in it looked up."""
    value = Auto.read(value)
    return make_component(name, value) if name in SLOTS and not isinstance(value, Auto) else value


def _standard_if_open(name: str, value: Any) -> Any:
    if not isinstance(value, Auto):
        return value
    return _with_parameters(name, STANDARD[name], value.parameters)


def _with_parameters(name: str, value: Any, parameters: Mapping[str, Any]) -> Any:
    part = _made(name, value)
    if not parameters:
        return part
    if part is None or name not in SLOTS:
        raise ValueError(f"cannot set {name}__{next(iter(parameters))}: there is no {name} to tune")
    if isinstance(part, Auto):
        return Auto(**{**part.parameters, **parameters})
    return with_parameters(part, parameters)


def _unused_by(algorithm: Any) -> tuple[str, ...]:
    if isinstance(algorithm, Auto):
        return ()
    algorithm = as_algorithm(algorithm)
    unused = tuple(name for name in GENETIC_FIELDS if name not in algorithm.uses)
    return ("initialization", *unused) if algorithm.has_own_start else unused


def _with_halves_inside_selection(changes: Mapping[str, Any]) -> dict[str, Any]:
    return {
        f"selection__{key}" if key.partition("__")[0] in HALVES else key: value
        for key, value in changes.items()
    }
