"""Rewrites strategy files of earlier formats in today's terms."""

import warnings
from typing import Any

from evosel import Strategy

Data = dict[str, Any]

# What a format 1 file holds for a field that the user never set: in `auto`, and in any strategy.
_UNSET_ANYWHERE: Data = {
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
_UNSET_IN_AUTO: Data = {
    "initialization": {"name": "planned", "spread": 0.25},
    "selection": {
        "mating": {"name": "tournament", "size": 2},
        "survival": "distinct_truncation",
    },
    "mutation": {"name": "ranked_exchange", "rate": 0.05},
    "improvement": {"name": "swap_instances", "offers": 60},
    "fitness": {"name": "margin", "size_price": 1.0, "instance_price": None, "balanced": False},
    "population_size": 8,
    "generations": 15,
}


def upgrade(data: Data, version: int) -> None:
    """Change the contents of a strategy file of that format in place."""
    if version == 1:
        pinned = data.pop("pinned", None)
        _make_exhaustive_an_algorithm(data, pinned)
        _make_chc_an_algorithm(data)
        if pinned is not None and data.get("adaptation") is not None:
            _open_unpinned_fields(data, pinned)


def _name(spec: Any) -> Any:
    return spec.get("name") if isinstance(spec, dict) else spec


def _parameters(spec: Any) -> Data:
    if not isinstance(spec, dict):
        return {}
    return {key: value for key, value in spec.items() if key != "name"}


def _take_changes(data: Data, slot: str) -> Data:
    """Remove and return the changes to a preset's slot: `slot.key` and `slot__key` alike."""
    changes = {}
    if isinstance(data.get(slot), dict) and "name" not in data[slot]:
        changes = data.pop(slot)
    for key in [key for key in data if key.startswith(f"{slot}__")]:
        changes[key.removeprefix(f"{slot}__")] = data.pop(key)
    return changes


def _make_exhaustive_an_algorithm(data: Data, pinned: list[str] | None) -> None:
    """It was the adaptation `exhaust`, with `enumerate` as initialization and as mutation."""
    if data.get("preset") == "exhaustive":
        changes = _take_changes(data, "adaptation")
        data |= {f"algorithm__{key}": value for key, value in changes.items()}
    if _name(data.get("mutation")) == "enumerate":
        adaptation = data.pop("adaptation") if _name(data.get("adaptation")) == "exhaust" else None
        data["algorithm"] = {"name": "exhaustive", **_parameters(adaptation)}
        for field in "initialization", "selection", "crossover", "mutation", "improvement":
            data.pop(field, None)
        data.pop("offspring", None)
        if adaptation is not None:  # it chose these two, unless the user had
            today = Strategy.preset("exhaustive")
            for field in {"population_size", "generations"} - set(pinned or ()):
                data[field] = getattr(today, field)
        return
    if _name(data.get("adaptation")) == "exhaust":
        _lost(data, "adaptation", None, "sized only an exhaustive search")
    if _name(data.get("initialization")) == "enumerate":
        _lost(data, "initialization", "random", "is now part of the exhaustive algorithm")


def _make_chc_an_algorithm(data: Data) -> None:
    """It was `incest_prevention`, `cataclysm` and `restarting_truncation`, joined by a flag."""
    selection = _parameters(data.get("selection"))
    mating = data.get("mating", selection.get("mating"))
    if mating is None and _name(data.get("selection")) == "incest_prevention_restart":
        mating = "incest_prevention"
    from_preset = data.get("preset") == "chc"
    keeps_mating = _name(mating) is None and _name(data.get("selection")) is None
    is_chc = _name(mating) == "incest_prevention" or (from_preset and keeps_mating)

    cataclysm = (
        _take_changes(data, "mutation") if from_preset and not _name(data.get("mutation")) else {}
    )
    if _name(data.get("mutation")) == "cataclysm":
        cataclysm = {"rate": 0.35, "density": 0.5} | _parameters(data["mutation"])
        data["mutation"] = None  # outside a restart it changed nothing

    if is_chc:
        parameters = _parameters(mating) | _take_changes(data, "mating")
        parameters |= _take_changes(data, "selection__mating")
        parameters |= {f"restart_{key}": value for key, value in cataclysm.items()}
        survival = _name(data.get("survival", selection.get("survival")))
        if survival not in (None, "restarting_truncation") or data.get("offspring") is not None:
            warnings.warn("CHC has its own survival and number of children now", stacklevel=2)
        for field in "selection", "mating", "survival", "offspring":
            data.pop(field, None)
        if not from_preset:
            data["algorithm"] = "chc"
        data |= {f"algorithm__{key}": value for key, value in parameters.items()}
        return
    if from_preset:
        data["algorithm"] = "genetic"
    # Without restarts, that survival was a truncation.
    for holder in data, data.get("selection"):
        if isinstance(holder, dict) and _name(holder.get("survival")) == "restarting_truncation":
            holder["survival"] = "truncation"
    if _name(data.get("selection")) == "incest_prevention_restart":
        data["selection"] = {"survival": "truncation"} | _parameters(data["selection"])


def _open_unpinned_fields(data: Data, pinned: list[str]) -> None:
    """Format 1 stored a value in every field, and listed in `pinned` those that the user set."""
    is_auto = _name(data["adaptation"]) == "suit_table"
    for field, standard in _UNSET_ANYWHERE.items():
        if field in pinned or field not in data:
            continue
        tuned = {
            key.removeprefix(f"{field}__"): _value_at(data, key)
            for key in pinned
            if key.startswith(f"{field}__")
        }
        if is_auto and field in _UNSET_IN_AUTO:
            unset = data[field] == _UNSET_IN_AUTO[field] or bool(tuned)
        else:
            unset = _is_standard(field, data[field], standard) or (is_auto and bool(tuned))
        if unset:
            data[field] = {"name": "auto", **tuned}
    if is_auto:
        data["preset"] = "auto"
        if "scaling" not in pinned and data.get("scaling") == "minmax":
            del data["scaling"]


def _is_standard(field: str, value: Any, standard: Any) -> bool:
    if _name(value) != standard:
        return False
    return Strategy.from_dict({"format": 2, field: value}) == Strategy()


def _value_at(data: Data, key: str) -> Any:
    value: Any = data
    for name in key.split("__"):
        value = value[name] if isinstance(value, dict) else value.get_params()[name]
    return value


def _lost(data: Data, field: str, replacement: Any, reason: str) -> None:
    warnings.warn(
        f"the {field} {_name(data[field])!r} {reason}, so this strategy has {replacement!r}",
        stacklevel=2,
    )
    data[field] = replacement
