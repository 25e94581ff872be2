"""What a genome's bits mean, and the subsets that they decode to."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from evosel.kernels.bits import count_bits

if TYPE_CHECKING:
    from evosel.data.problem import Problem


@dataclass
class Subsets:
    """A batch of k subsets: `features` (k, n) and `instances` (k, m) are boolean masks.

    `settings` holds whatever else the `genomes` chose, such as `n_neighbors`: k values a name.
    """

    genomes: np.ndarray
    features: np.ndarray
    instances: np.ndarray
    settings: dict[str, np.ndarray] = field(default_factory=dict)
    _sizes: tuple[np.ndarray, np.ndarray] | None = field(default=None, init=False, repr=False)

    @property
    def sizes(self) -> tuple[np.ndarray, np.ndarray]:
        """How many features, and how many instances, each subset keeps."""
        if self._sizes is None:
            self._sizes = count_bits(self.features), count_bits(self.instances)
        return self._sizes

    def __len__(self) -> int:
        return len(self.genomes)

    def __getitem__(self, rows: Any) -> "Subsets":
        settings = {name: values[rows] for name, values in self.settings.items()}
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
        problem: "Problem",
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
    return (
        genomes[:, part].copy() if part.stop > part.start else np.ones((len(genomes), size), bool)
    )
