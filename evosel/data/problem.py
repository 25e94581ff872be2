"""One training table, as the components of a search see it."""

from collections.abc import Callable, Hashable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from evosel.data.budget import Budget
from evosel.data.groups import encode_groups, row_groups
from evosel.data.layout import Layout, Subsets
from evosel.data.limits import Limits, fixed_columns
from evosel.data.space import Space
from evosel.data.table import as_table, as_target, column_names, encode_classes, match_columns
from evosel.data.threads import Threads
from evosel.kernels import Neighbors

_AXES = {
    None: None,
    "features": "features",
    "columns": "features",
    "instances": "instances",
    "rows": "instances",
}
# With fewer cells than this, a task is mostly Python, and threads would wait for each other.
_FEWEST_CELLS_FOR_THREADS = 10_000


class Problem:
    """The table and the job. A component gets it by having a parameter named `problem`.

    Its arrays are read-only, because all the components of a search share them.

    Attributes:
        X: The user's table, as `evosel.data.as_table` gives it.
        y: The target, as an array. It has a column for each target if there are several.
        regression: Whether the target holds quantities, and not classes.
        n_instances: The number of rows.
        n_features: The number of columns.
        feature_names: The columns' names, or their positions if they have none.
        classes: The sorted classes. It is empty for a regression or for several targets.
        labels: Each row's position in `classes`. It is None if there are no `classes`.
        groups: A code for each row's group, or None. Rows of one group never score each other.
        given_groups: The same, for just the groups that the user gave. With `prevent_leaks`,
            `groups` also joins copies of a row, and rows that share an identifier.
        identifiers: The positions of the columns that only identify rows. They are zero in
            `values`, and a search of the columns never keeps them.
        validation: The user's `(X, y)` to score on in place of the training rows, or None.
        estimator: The model that the subset is for, or None.
        scoring: How that model is to be scored, or None for the default.
        cv: The folds that it is to be scored on, or None for the default.
        fit_params: The arguments of its `fit`.
        only: "features" or "instances" when the other axis is kept whole, else None.
        scaling: How `values` is scaled.
        metric: The distance between rows.
        layout: Which of a genome's bits stand for columns, for rows and for anything else.
        limits: The limits on every subset.
        budget: Where slow set-up code counts its work and checks the time.
        notes: Sentences for the user about how the table was read.
        seed: The run's seed, for set-up that needs chance but has no `rng`.
        n_jobs: How many workers the search may use, by joblib's convention.
    """

    classes: np.ndarray
    labels: Any

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        encoding: Callable[[Any], Layout] = Layout,
        limits: Mapping[str, Any] | None = None,
        keep_classes: bool = False,
        prevent_leaks: bool = False,
        scaling: str | None = None,
        metric: str = "euclidean",
        regression: bool = False,
        validation: Any = None,
        groups: Any = None,
        estimator: Any = None,
        scoring: Any = None,
        cv: Any = None,
        fit_params: Mapping[str, Any] | None = None,
        only: str | None = None,
        seed: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        if not isinstance(only, str | None) or only not in _AXES:
            raise ValueError(
                f"only must be 'columns' ('features'), 'rows' ('instances') or None, not {only!r}"
            )
        self.X = _read_only(as_table(X))
        self.n_instances, self.n_features = self.X.shape
        self.feature_names = column_names(self.X)
        self.y, self.regression = _read_only(as_target(y, self.n_instances)), regression
        has_classes = not regression and self.y.ndim == 1
        classes, labels = encode_classes(self.y) if has_classes else (np.empty(0), None)
        self.classes, self.labels = _read_only(classes), _read_only(labels)
        self.given_groups = _read_only(encode_groups(groups, self.n_instances))
        self.validation = None if validation is None else self._check_validation(validation)
        self.estimator, self.scoring, self.cv = estimator, scoring, cv
        self.fit_params = dict(fit_params or {})
        self.scaling, self.metric, self.only = scaling, metric, _AXES[only]
        self.seed, self.n_jobs = seed, n_jobs
        self.budget = Budget()
        self._remembered: dict[Hashable, Any] = {}
        self._encoding = encoding
        fixed = fixed_columns(limits or {}, self.feature_names)
        found = row_groups(self.X, self.y, self.given_groups, detect=prevent_leaks, keep=fixed)
        self.groups, self.identifiers = _read_only(found.codes), found.identifiers
        self.notes = list(found.notes)
        self.layout = self._checked_layout(encoding(self))
        self.limits = Limits(self, limits or {}, keep_classes)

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
        return _read_only(self.space.nominal)

    @property
    def threads(self) -> Threads:
        """Its `map(function, tasks)` shares work that releases the GIL among `n_jobs` threads."""
        is_small = self.n_instances * (self.n_features + 10) < _FEWEST_CELLS_FOR_THREADS
        return Threads(1 if is_small else self.n_jobs, self.budget)

    @cached_property
    def queries(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The validation rows' values and label codes (-1: a class not in training), or None."""
        if self.validation is None:
            return None
        X, y = self.validation
        labels = pd.Index(self.classes).get_indexer(y).astype(np.int64)
        return self._without_identifiers(self.space.transform(X)), _read_only(labels)

    @property
    def scored_labels(self) -> np.ndarray:
        """The label codes of the rows that a subset is scored on."""
        self.require_classes()
        return self.labels if self.queries is None else self.queries[1]

    def require_classes(self) -> None:
        """Raise an error unless there is one target, and it holds classes."""
        if self.y.ndim > 1:
            raise ValueError(
                f"this search needs one value a row, but the shape of y is {self.y.shape}. For "
                "several targets, give an `estimator` that takes them"
            )
        if self.labels is None:
            raise ValueError("a nearest-neighbour fitness needs classes; use fitness='wrapper'")

    def neighbors(self, leave_one_out: bool = True) -> Neighbors:
        """The kernel that scores subsets on the validation rows, or else on the table's own."""
        return self.remember(_neighbors, leave_one_out)

    def remember[Remembered](
        self, function: Callable[..., Remembered], *arguments: Hashable
    ) -> Remembered:
        """Return `function(problem, *arguments)`, working it out only the first time.

        Use it for work that several calls or components share, such as a ranking of the columns.
        Checkpoints do not save it, so it must depend on nothing but the problem and the arguments.
        """
        key = (function, *arguments)
        if key not in self._remembered:
            self._remembered[key] = function(self, *arguments)
        return self._remembered[key]

    def checked_genomes(self, genomes: np.ndarray) -> np.ndarray:
        """Return the genomes as a contiguous matrix, or raise an error if they are not genomes."""
        if not isinstance(genomes, np.ndarray):
            genomes = np.array(genomes)
        if genomes.dtype != bool or genomes.ndim != 2 or genomes.shape[1] != self.layout.length:
            raise ValueError(
                f"genomes must be a boolean matrix with {self.layout.length} bits a row, not "
                f"{genomes.dtype} of shape {genomes.shape}"
            )
        return genomes if genomes.flags.carray else np.array(genomes, order="C")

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
        genomes = self.checked_genomes(genomes)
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
        settings = {name: np.asarray(values) for name, values in subsets.settings.items()}
        for name, values in settings.items():
            if values.shape[:1] != (len(genomes),):
                raise ValueError(f"the encoding {self._encoding!r} needs one {name!r} a genome")
        return Subsets(genomes, masks[0], masks[1], settings)

    def _checked_layout(self, layout: Any) -> Layout:
        if not isinstance(layout, Layout):
            raise TypeError(
                f"the encoding {self._encoding!r} returned {layout!r}, not an evosel.Layout"
            )
        selects = {"features": layout.selects_features, "instances": layout.selects_instances}
        if self.only and not selects[self.only]:
            raise ValueError(
                f"this search is for {self.only}, but the strategy's encoding {self._encoding!r} "
                "selects none; replace its encoding or choose another strategy"
            )
        return layout

    @cached_property
    def _in_space(self) -> tuple[Space, np.ndarray]:
        space, values = Space.fit(self.X, self.scaling, self.metric, self.threads)
        return space, self._without_identifiers(values)

    def _without_identifiers(self, values: np.ndarray) -> np.ndarray:
        """The values with zeros for identifiers, so that no distance or ranking can see them."""
        values[:, list(self.identifiers)] = 0
        return _read_only(values)

    def _check_validation(self, validation: Any) -> tuple[Any, np.ndarray]:
        if not (isinstance(validation, tuple | list) and len(validation) == 2):
            raise ValueError("validation must be a pair (X, y)")
        X = as_table(validation[0], "the validation X")
        X = match_columns(X, self.feature_names, "the validation X")
        y = as_target(validation[1], X.shape[0], "the validation y")
        if y.shape[1:] != self.y.shape[1:]:
            raise ValueError(f"the validation y has the shape {y.shape}, and y {self.y.shape}")
        if self.labels is not None and not pd.Index(y).isin(self.classes).any():
            raise ValueError("the validation y has none of the training classes")
        return _read_only(X), _read_only(y)


def _neighbors(problem: Problem, leave_one_out: bool) -> Neighbors:
    problem.require_classes()
    return Neighbors(
        problem.values,
        problem.labels,
        nominal=problem.nominal,
        groups=problem.groups,
        queries=problem.queries,
        leave_one_out=leave_one_out,
        metric=problem.metric,
        check_time=problem.budget.check_time,
    )


def _read_only(array: Any) -> Any:
    """A view of a NumPy array that cannot be written to. The user's own array stays writable."""
    if not isinstance(array, np.ndarray):
        return array
    view = array.view()
    view.flags.writeable = False
    return view
