"""What a genome's bits mean, and the subsets that they decode to."""

from collections.abc import Iterator, Mapping, MutableMapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from evosel.kernels import count_bits


class Settings(MutableMapping[str, np.ndarray]):
    """Whatever else the genomes chose, by name. Each array has one entry, or one row, a genome.

    It notes which names are read, because a setting that the fitness ignores is an error.
    """

    __slots__ = ("_arrays", "_read")

    def __init__(self, arrays: Mapping[str, np.ndarray] | None = None) -> None:
        self._arrays = dict(arrays) if arrays else {}
        self._read: set[str] = set()

    def __getitem__(self, name: str) -> np.ndarray:
        self._read.add(name)
        return self._arrays[name]

    def __setitem__(self, name: str, values: np.ndarray) -> None:
        self._arrays[name] = values

    def __delitem__(self, name: str) -> None:
        del self._arrays[name]

    def __contains__(self, name: object) -> bool:
        return name in self._arrays

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self._arrays else default

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def __repr__(self) -> str:
        return repr(self._arrays)

    @property
    def unread(self) -> list[str]:
        """The names that have not been read from these settings, or from any part of them."""
        return [name for name in self._arrays if name not in self._read]

    def count_as_read(self) -> None:
        """Vouch for every setting, for a fitness that decodes the genomes itself."""
        self._read.update(self._arrays)

    def take(self, rows: Any) -> Settings:
        """Return the settings of some of the genomes."""
        some = Settings({name: values[rows] for name, values in self._arrays.items()})
        some._read = self._read
        return some


class TableShape(Protocol):
    """What a layout needs to know of a `Problem`."""

    n_features: int
    n_instances: int
    only: str | None


@dataclass
class Subsets:
    """A batch of k subsets: `features` (k, n) and `instances` (k, m) are boolean masks.

    `settings` holds whatever else the `genomes` chose, such as `n_neighbors` (k,) or a weight for
    each column, `weights` (k, n). It may be given as a dict.
    """

    genomes: np.ndarray
    features: np.ndarray
    instances: np.ndarray
    settings: Any = field(default_factory=Settings)
    _sizes: tuple[np.ndarray, np.ndarray] | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        if type(self.settings) is not Settings:
            self.settings = Settings(self.settings)

    @property
    def sizes(self) -> tuple[np.ndarray, np.ndarray]:
        """How many features, and how many instances, each subset keeps."""
        if self._sizes is None:
            self._sizes = count_bits(self.features), count_bits(self.instances)
        return self._sizes

    def __len__(self) -> int:
        return len(self.genomes)

    def __getitem__(self, rows: Any) -> Subsets:
        settings = self.settings.take(rows)
        some = Subsets(self.genomes[rows], self.features[rows], self.instances[rows], settings)
        if self._sizes is not None:
            some._sizes = self._sizes[0][rows], self._sizes[1][rows]
        return some


class Layout:
    """A genome of feature bits, then instance bits, then extra bits; each part may be absent.

    `features`, `instances` and `extra` are the parts' slices. An axis without bits is kept whole.
    An encoding that is not a plain mask subclasses this and overrides `decode`; if it chooses an
    axis through its extra bits, it also sets `selects_features` or `selects_instances`.
    """

    def __init__(
        self,
        problem: TableShape,
        *,
        features: bool = True,
        instances: bool = True,
        extra_bits: int = 0,
    ) -> None:
        self.n_features, self.n_instances = problem.n_features, problem.n_instances
        self.selects_features = features and problem.only != "instances"
        self.selects_instances = instances and problem.only != "features"
        n = self.n_features if self.selects_features else 0
        m = self.n_instances if self.selects_instances else 0
        self.length = n + m + extra_bits
        self.features = slice(0, n)
        self.instances = slice(n, n + m)
        self.extra = slice(n + m, self.length)

    def parts(self) -> list[slice]:
        """The stretches of a genome that can evolve apart from each other."""
        return [
            part for part in (self.features, self.instances, self.extra) if part.stop > part.start
        ]

    def row_bits(self) -> np.ndarray:
        """A mask of the bits that stand for rows, which some operators treat differently."""
        mask = np.zeros(self.length, bool)
        mask[self.instances] = True
        return mask

    def decode(self, genomes: np.ndarray) -> Subsets:
        """The subsets that the genomes stand for, in arrays of their own."""
        features = _mask(genomes, self.features, self.n_features)
        return Subsets(genomes, features, _mask(genomes, self.instances, self.n_instances))

    def encode(self, subsets: Subsets) -> np.ndarray:
        """The subsets' genomes, with the masks written back where they have bits."""
        genomes = subsets.genomes.copy()
        for part, masks in (self.features, subsets.features), (self.instances, subsets.instances):
            if part.stop > part.start:
                genomes[:, part] = masks
        return genomes


def _mask(genomes: np.ndarray, part: slice, size: int) -> np.ndarray:
    if part.stop > part.start:
        return genomes[:, part].copy()
    return np.ones((len(genomes), size), bool)
