"""A strategy: one component in each slot, and the sizes of a run."""

import copy
import dataclasses
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from evosel.checks import check_count, check_flag, check_weight
from evosel.data.space import SCALINGS
from evosel.parameters import nested_parameters, parameters_of, split_changes, with_parameters
from evosel.strategy import plain
from evosel.strategy.slots import HALVES, Scheme, make
from evosel.text import suggest

if TYPE_CHECKING:
    from deap.base import Toolbox

    from evosel.data.problem import Problem

SLOTS = (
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


@dataclass(frozen=True, repr=False)
class Strategy:
    """One component in each slot, and the sizes of a run. Change it with `replace`.

    A slot takes a registered name, a dict of `name` and parameters, or an object.

    Attributes:
        offspring: children a generation; None for as many as the population.
        generations, max_evaluations, max_seconds: the run stops at the first that it meets.
        patience: it also stops after this many generations without a better subset.
        scaling: "minmax", "standard" or None, fitted on the training rows.
        keep_classes: whether `min_per_class` is 1 unless the user gives it.
        adaptation: picks parts and sizes once the table is known, as `auto` does.
        pinned: what `replace` has set, and the adaptation must therefore leave alone.
    """

    encoding: Any = "both"
    initialization: Any = "random"
    selection: Any = "random_pair_truncation"
    crossover: Any = "uniform"
    mutation: Any = "bit_flip"
    improvement: Any = None
    fitness: Any = "weighted"
    population_size: int = 50
    offspring: int | None = None
    generations: int | None = 100
    max_evaluations: int | None = None
    max_seconds: float | None = None
    patience: int | None = None
    scaling: str | None = "minmax"
    keep_classes: bool = False
    adaptation: Any = None
    pinned: tuple[str, ...] = field(default=())

    def __post_init__(self) -> None:
        vars(self).update({slot: make(slot, getattr(self, slot)) for slot in SLOTS})
        vars(self)["pinned"] = tuple(self.pinned)
        check_count("population_size", self.population_size)
        for name, least in (
            ("offspring", 1),
            ("generations", 0),
            ("max_evaluations", 1),
            ("patience", 1),
        ):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), least)
        if self.max_seconds is not None:
            check_weight("max_seconds", self.max_seconds)
        if all(getattr(self, name) is None for name in STOPS):
            raise ValueError(f"the run would never stop: set one of {', '.join(STOPS)}")
        if self.scaling not in SCALINGS:
            raise ValueError(f"scaling must be one of {SCALINGS}, not {self.scaling!r}")
        check_flag("keep_classes", self.keep_classes)

    @classmethod
    def preset(cls, name: str) -> "Strategy":
        """The registered strategy of that name."""
        strategy = make("preset", name)
        if not isinstance(strategy, Strategy):
            raise TypeError(f"the preset {name!r} gave {strategy!r}, not a Strategy")
        return copy.copy(strategy)

    @classmethod
    def of(cls, strategy: "Strategy | str | Mapping[str, Any]") -> "Strategy":
        """A strategy from itself, a preset's name or its plain form."""
        if isinstance(strategy, Strategy):
            return strategy
        if isinstance(strategy, Mapping):
            return cls.from_dict(strategy)
        if isinstance(strategy, str):
            return cls.preset(strategy)
        raise TypeError(f"strategy must be a preset's name or a Strategy, not {strategy!r}")

    def replace(self, **changes: Any) -> "Strategy":
        """A copy with these changes.

        `mutation__rate=0.1` reaches inside a slot; `mating=` and `survival=` swap half a scheme.
        """
        changes = {
            f"selection__{key}" if key.partition("__")[0] in HALVES else key: value
            for key, value in changes.items()
        }
        values = self.get_params(deep=False)
        direct, nested = split_changes(changes)
        for name in [*direct, *nested]:
            if name not in values:
                raise ValueError(f"a strategy has no {name!r}.{suggest(name, values)}")
        values.update(direct)
        for name, inner in nested.items():
            part = make(name, values[name]) if name in SLOTS else values[name]
            if part is None:
                raise ValueError(f"cannot set {name}__{next(iter(inner))}: there is no {name}")
            values[name] = with_parameters(part, inner)
        if make("adaptation", values["adaptation"]) is None:
            values["pinned"] = ()
        elif "pinned" not in direct:
            kept = [key for key in self.pinned if key.partition("__")[0] not in direct]
            values["pinned"] = sorted({*kept, *changes} - {"adaptation"})
        return type(self)(**values)

    def adapted_to(self, problem: "Problem") -> "Strategy":
        """The strategy that will run on this table: the adaptation's choices, then the user's."""
        if self.adaptation is None:
            return self
        mine = self.get_params()
        direct, nested = split_changes({key: mine[key] for key in self.pinned})
        plain_self = dataclasses.replace(self, adaptation=None, pinned=())
        adapted = plain_self.replace(**self.adaptation(self, problem))
        for name, inner in nested.items():
            # A part that the user tuned stays, if its stand-in lacks what they tuned.
            if not inner.keys() <= nested_parameters(parameters_of(getattr(adapted, name))).keys():
                direct[name] = mine[name]
        direct.pop("adaptation", None)
        inside = {key: mine[key] for key in self.pinned if key.partition("__")[0] not in direct}
        inside = {key: value for key, value in inside.items() if not key.startswith("adaptation")}
        return adapted.replace(**direct, **inside)

    def toolbox(self, X: Any, y: Any, **options: Any) -> "Toolbox":
        """A DEAP toolbox for this strategy on this table.

        It takes `select`'s arguments that describe the search: `random_state`, `n_jobs`,
        `validation`, `groups`, `estimator`, `fit_params`, `only` and the limits.
        """
        from evosel.evolution.run import Run
        from evosel.evolution.toolbox import build_toolbox

        return build_toolbox(Run(X, y, self, **options))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The fields, and with `deep` the components' parameters, as scikit-learn expects."""
        values = {f.name: getattr(self, f.name) for f in dataclasses.fields(self)}
        return nested_parameters(values) if deep else values

    def set_params(self, **changes: Any) -> "Strategy":
        """`replace` in place, as scikit-learn expects."""
        vars(self).update(vars(self.replace(**changes)))
        return self

    def __sklearn_clone__(self) -> "Strategy":
        return copy.deepcopy(self)

    def to_dict(self) -> dict[str, Any]:
        """The plain form: names, numbers and text only. Every component must be registered."""
        values = self.get_params(deep=False)
        if self.adaptation is None:
            del values["adaptation"], values["pinned"]
        return {"format": plain.FORMAT} | {
            name: plain.component_to_plain(name, value) if name in SLOTS else plain.to_plain(value)
            for name, value in values.items()
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Strategy":
        """From the plain form. With a `preset` key, the other keys are changes to that preset."""
        changes = plain.from_plain(dict(data))
        if (version := changes.pop("format", plain.FORMAT)) != plain.FORMAT:
            raise ValueError(f"this evosel reads strategy format {plain.FORMAT}, not {version!r}")
        base = cls.preset(changes.pop("preset")) if "preset" in changes else cls()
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
    def load(cls, path: str | os.PathLike[str]) -> "Strategy":
        """Read a .toml or .json file."""
        return cls.from_dict(plain.read(path))

    def __repr__(self) -> str:
        defaults = {f.name: f.default for f in dataclasses.fields(self)}
        lines = [
            f"    {name}={value!r},\n"
            for name, value in self.get_params(deep=False).items()
            if defaults[name] not in (None, (), False) or value not in (None, (), False)
        ]
        return f"Strategy(\n{''.join(lines)})"
