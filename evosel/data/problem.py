"""One training table, as the components of a search see it."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from evosel.data.layout import Layout, Subsets
from evosel.data.limits import Limits
from evosel.data.space import Space
from evosel.data.table import as_column, as_table, check_same_columns, column_names, encode_classes
from evosel.kernels import Neighbors


class Problem:
    """What a component gets when it has a parameter named `problem`.

    Attributes:
        X, y: the user's own table, and the target as an array.
        n_instances, n_features, feature_names: the table's shape and column names.
        classes, labels: the sorted classes and each row's code; empty and None for regression.
        groups: a code for each row's group, or None.
        validation: the user's `(X, y)` to score on in place of the training rows, or None.
        estimator, fit_params: the model that the subset is for, or None, and its fit parameters.
        only: "features" or "instances" when the other axis is held whole, else None.
        layout, limits: the genome's parts, and the limits on every subset.
        seed: the run's seed, for set-up that needs chance but has no `rng`.
        scratch: a dict for work to reuse within the run. It is not saved in checkpoints.
    """

    layout: Layout
    limits: Limits
    classes: np.ndarray
    labels: Any

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        scaling: str | None = None,
        regression: bool = False,
        validation: Any = None,
        groups: Any = None,
        estimator: Any = None,
        fit_params: Mapping[str, Any] | None = None,
        only: str | None = None,
        seed: int = 0,
    ) -> None:
        if only not in (None, "features", "instances"):
            raise ValueError(f"only must be 'features', 'instances' or None, not {only!r}")
        self.X = as_table(X)
        self.n_instances, self.n_features = self.X.shape
        self.feature_names = column_names(self.X)
        self.y = as_column(y, self.n_instances)
        self.classes, self.labels = (np.empty(0), None) if regression else encode_classes(self.y)
        self.groups = None if groups is None else _encode_groups(groups, self.n_instances)
        self.validation = None if validation is None else self._check_validation(validation)
        self.scaling, self.only, self.seed = scaling, only, seed
        self.estimator, self.fit_params = estimator, dict(fit_params or {})
        self.scratch: dict[Any, Any] = {}

    @property
    def values(self) -> np.ndarray:
        """The table as scaled floats without gaps, with codes in the `nominal` columns."""
        return self._in_space[1]

    @property
    def space(self) -> Space:
        """What turned the table into `values`."""
        return self._in_space[0]

    @property
    def nominal(self) -> np.ndarray:
        """Which columns are compared by equality."""
        return self.space.nominal

    @cached_property
    def queries(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The validation rows' values and label codes (-1: a class not in training), or None."""
        if self.validation is None:
            return None
        X, y = self.validation
        return self.space.transform(X), pd.Index(self.classes).get_indexer(y).astype(np.int64)

    @property
    def scored_labels(self) -> np.ndarray:
        """The label codes of the rows that a subset is scored on."""
        if self.labels is None:
            raise ValueError("a nearest-neighbour fitness needs classes; use fitness='wrapper'")
        return self.labels if self.queries is None else self.queries[1]

    def neighbors(self, leave_one_out: bool = True) -> Neighbors:
        """The kernel that scores subsets on the validation rows, or else on the table's own."""
        if (key := (Neighbors, leave_one_out)) not in self.scratch:
            _ = self.scored_labels
            self.scratch[key] = Neighbors(
                self.values,
                self.labels,
                nominal=self.nominal,
                groups=self.groups,
                queries=self.queries,
                leave_one_out=leave_one_out,
            )
        return self.scratch[key]

    def arrange(
        self, encoding: Callable[["Problem"], Layout], limits: Mapping[str, Any], keep_classes: bool
    ) -> None:
        """Settle the genome's layout and the limits."""
        self.layout = layout = encoding(self)
        if not isinstance(layout, Layout):
            raise TypeError(f"the encoding {encoding!r} returned {layout!r}, not an evosel.Layout")
        if self.only and not getattr(layout, f"selects_{self.only}"):
            raise ValueError(
                f"this search is for {self.only}, but the strategy's encoding {encoding!r} "
                "selects none; replace its encoding or choose another strategy"
            )
        self._encoding = encoding
        self.limits = Limits(self, limits, keep_classes)

    def decode(self, genomes: np.ndarray) -> Subsets:
        """The subsets that the genomes stand for, always within the limits."""
        subsets = self._decode(genomes)
        if self.limits.active:
            self.limits.enforce(subsets)
        return subsets

    def repair(self, genomes: np.ndarray) -> tuple[np.ndarray, int]:
        """The genomes with the limits written into them, and how many that changed."""
        if not self.limits.active:
            return genomes, 0
        subsets = self._decode(genomes)
        repairs = self.limits.enforce(subsets)
        return (self.layout.encode(subsets) if repairs else genomes), repairs

    def _decode(self, genomes: np.ndarray) -> Subsets:
        subsets = self.layout.decode(genomes)
        if type(self.layout) is Layout:
            return subsets
        masks = []
        for axis, size in ("features", self.n_features), ("instances", self.n_instances):
            mask = np.array(getattr(subsets, axis), order="C")
            if mask.dtype != bool or mask.shape != (len(genomes), size):
                raise ValueError(
                    f"the encoding {self._encoding!r} decoded {axis} of dtype {mask.dtype} and "
                    f"shape {mask.shape}, not bool and {(len(genomes), size)}"
                )
            masks.append(mask if self.only in (None, axis) else np.ones_like(mask))
        for name, values in subsets.settings.items():
            if np.shape(values) != (len(genomes),):
                raise ValueError(f"the encoding {self._encoding!r} needs one {name!r} a genome")
        return Subsets(genomes, masks[0], masks[1], subsets.settings)

    @cached_property
    def _in_space(self) -> tuple[Space, np.ndarray]:
        return Space.fit(self.X, self.scaling)

    def _check_validation(self, validation: Any) -> tuple[Any, np.ndarray]:
        if not (isinstance(validation, tuple | list) and len(validation) == 2):
            raise ValueError("validation must be a pair (X, y)")
        X = as_table(validation[0], "the validation X")
        check_same_columns(X, self.feature_names, "the validation X")
        y = as_column(validation[1], X.shape[0], "the validation y")
        if self.labels is not None and not pd.Index(y).isin(self.classes).any():
            raise ValueError("the validation y has none of the training classes")
        return X, y


def _encode_groups(groups: Any, n_rows: int) -> np.ndarray:
    codes, distinct = pd.factorize(as_column(groups, n_rows, "groups"), sort=True)
    if len(distinct) < 2:
        raise ValueError("groups puts all rows in one group, which leaves none to score against")
    return codes.astype(np.int64)
