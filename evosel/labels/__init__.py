"""Finds the rows whose labels look wrong."""

from evosel.labels.check import LabelCheck, check_labels, suspect_rows
from evosel.labels.points import as_points, nearest_rows

__all__ = ["LabelCheck", "as_points", "check_labels", "nearest_rows", "suspect_rows"]
