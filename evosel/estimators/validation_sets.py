"""The tables that a boosting model watches to stop early, in each form that `fit` takes them."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from evosel.data.table import take
from evosel.estimators.column_settings import cannot_cut

# Each parameter that holds tables, and the one that holds their targets. `eval_set` holds both.
VALIDATION_TABLES = {"eval_set": None, "X_val": "y_val", "eval_X": "eval_y"}
# These hold one value for each row of those tables.
_ROW_VALUES = {
    "base_margin_eval_set",
    "eval_init_score",
    "eval_sample_weight",
    "sample_weight_eval_set",
    "sample_weight_val",
}
VALIDATION_PARAMETERS = {*VALIDATION_TABLES, "y_val", "eval_y", *_ROW_VALUES}

# From a table and its targets to new ones, and which of the rows those keep (None for all).
Change = Callable[[Any, Any], tuple[Any, Any, np.ndarray | None]]


def change_validation_sets(fit_params: Mapping[str, Any], change: Change) -> dict[str, Any]:
    """The fit parameters, with each validation set changed and left in the form that it had."""
    changed = dict(fit_params)
    for full_name, value in fit_params.items():
        name = full_name.rpartition("__")[2]
        if name not in VALIDATION_TABLES or value is None:
            continue
        step = full_name.removesuffix(name)
        if name == "eval_set":
            several = not _is_pair(value)
            pairs = value if several and isinstance(value, list | tuple) else [value]
            if not all(_is_pair(pair) for pair in pairs):
                raise cannot_cut(full_name, "it must hold pairs (X, y), and not a Pool or a file")
            sets = [change(*pair) for pair in pairs]
            changed[full_name] = [new[:2] for new in sets] if several else sets[0][:2]
        else:
            targets_name = f"{step}{VALIDATION_TABLES[name]}"
            if fit_params.get(targets_name) is None:
                raise ValueError(f"{full_name} was given without {targets_name}")
            targets, several = fit_params[targets_name], isinstance(value, tuple)
            pairs = list(zip(value, targets, strict=True)) if several else [(value, targets)]
            sets = [change(*pair) for pair in pairs]
            for key, part in (full_name, 0), (targets_name, 1):
                changed[key] = tuple(new[part] for new in sets) if several else sets[0][part]
        _cut_row_values(changed, step, [new[2] for new in sets])
    return changed


def _is_pair(value: Any) -> bool:
    return isinstance(value, tuple | list) and len(value) == 2 and not isinstance(value[0], tuple)


def _cut_row_values(fit_params: dict[str, Any], step: str, kept: list[np.ndarray | None]) -> None:
    if all(rows is None for rows in kept):
        return
    for name in _ROW_VALUES:
        if (values := fit_params.get(step + name)) is None:
            continue
        if name == "sample_weight_val":
            fit_params[step + name] = take(values, kept[0])
        else:
            fit_params[step + name] = [
                None if one is None else take(one, rows)
                for one, rows in zip(values, kept, strict=False)
            ]
