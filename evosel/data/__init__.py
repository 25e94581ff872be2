"""The table, its folds and scores, the subsets of it, and the limits on them."""

from evosel.data.budget import SearchStopped
from evosel.data.folds import Fold, is_time_ordered, make_folds
from evosel.data.frames import as_given
from evosel.data.groups import RowGroups, row_groups
from evosel.data.identifiers import identifier_kind, is_identifier_name
from evosel.data.labels.check import LabelCheck, check_labels
from evosel.data.labels.points import as_points, nearest_rows, square_distances
from evosel.data.limits import FEATURE_LIMITS, INSTANCE_LIMITS, LIMITS, Limits, fixed_columns
from evosel.data.model_folds import search_folds
from evosel.data.names import find_columns
from evosel.data.scores import (
    balanced_accuracy,
    class_recalls,
    default_scoring,
    get_scorer,
    guarded_accuracy,
    has_rare_class,
    hit_weights,
    majority_share,
    needs_two_classes,
    untested_classes,
)
from evosel.data.table import (
    as_table,
    as_target,
    column_names,
    column_values,
    is_measurement,
    match_columns,
    take,
    take_parameters,
)
from evosel.data.threads import Threads

__all__ = [
    "FEATURE_LIMITS",
    "INSTANCE_LIMITS",
    "LIMITS",
    "Fold",
    "LabelCheck",
    "Limits",
    "RowGroups",
    "SearchStopped",
    "Threads",
    "as_given",
    "as_points",
    "as_table",
    "as_target",
    "balanced_accuracy",
    "check_labels",
    "class_recalls",
    "column_names",
    "column_values",
    "default_scoring",
    "find_columns",
    "fixed_columns",
    "get_scorer",
    "guarded_accuracy",
    "has_rare_class",
    "hit_weights",
    "identifier_kind",
    "is_identifier_name",
    "is_measurement",
    "is_time_ordered",
    "majority_share",
    "make_folds",
    "match_columns",
    "nearest_rows",
    "needs_two_classes",
    "row_groups",
    "search_folds",
    "square_distances",
    "take",
    "take_parameters",
    "untested_classes",
]
