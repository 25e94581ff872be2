"""The table, its folds and scores, the subsets of it, and the limits on them."""

from evosel.data.folds import Fold, is_time_ordered, make_folds
from evosel.data.groups import RowGroups, row_groups
from evosel.data.identifiers import identifier_kind, is_identifier_name
from evosel.data.model_folds import search_folds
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
from evosel.data.table import as_table, column_names, column_values, take

__all__ = [
    "Fold",
    "RowGroups",
    "as_table",
    "balanced_accuracy",
    "class_recalls",
    "column_names",
    "column_values",
    "default_scoring",
    "get_scorer",
    "guarded_accuracy",
    "has_rare_class",
    "hit_weights",
    "identifier_kind",
    "is_identifier_name",
    "is_time_ordered",
    "majority_share",
    "make_folds",
    "needs_two_classes",
    "row_groups",
    "search_folds",
    "take",
    "untested_classes",
]
