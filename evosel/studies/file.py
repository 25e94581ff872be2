"""A study written in a TOML file, whose keys are `ablate`'s arguments."""

import os
from pathlib import Path
from typing import Any

from evosel.parameters import signature_of
from evosel.strategy import plain
from evosel.studies.ablation import ablate
from evosel.studies.planning.datasets import is_registered
from evosel.studies.study import Study
from evosel.studies.trials.methods import SEARCH_OPTIONS
from evosel.text import suggest

FORMAT = 1
# The command line's words for the same things.
_ALIASES = {"seed": "random_state", "jobs": "n_jobs"}


def ablate_file(
    path: str | os.PathLike[str],
    *,
    n_jobs: int | None = None,
    output: str | os.PathLike[str] | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> Study:
    """Run the study in a file. Arguments that are given replace the file's own.

    Paths in the file start from its folder. The output goes to NAME-results there by default.
    """
    path = Path(path).expanduser()
    settings = plain.read(path)
    given = {"n_jobs": n_jobs, "output": output, "scheduler": scheduler}
    try:
        arguments = _arguments(settings, path)
        arguments |= {name: value for name, value in given.items() if value is not None}
        return ablate(**arguments, progress=progress)
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path}: {error}") from error


def _arguments(settings: dict[str, Any], path: Path) -> dict[str, Any]:
    if (version := settings.pop("format", FORMAT)) != FORMAT:
        raise ValueError(f"this evosel reads study format {FORMAT}, not {version!r}")
    if "scheduler" in settings:
        raise ValueError(
            "a study file may not name a scheduler, which would get the data and could run code "
            "here; give it with --scheduler, or as an argument of ablate_file"
        )
    known = {*signature_of(ablate), *SEARCH_OPTIONS, *_ALIASES} - {"progress", "scheduler"}
    for key in settings:
        if key not in known:
            raise ValueError(f"unknown key {key!r}.{suggest(key, known)}")
    for alias, name in _ALIASES.items():
        if alias in settings:
            if name in settings:
                raise ValueError(f"{alias} and {name} are the same setting; give one")
            settings[name] = settings.pop(alias)
    if "datasets" not in settings:
        raise ValueError('it needs `datasets`, such as datasets = ["wine", "mine.csv"]')
    datasets, output = settings.pop("datasets"), settings.pop("output", f"{path.stem}-results")
    if not isinstance(output, str):
        raise ValueError(f"output must be a folder's name, not {output!r}")
    if isinstance(datasets, dict):
        datasets = {name: _located(spec, path.parent) for name, spec in datasets.items()}
    else:
        listed = datasets if isinstance(datasets, list) else [datasets]
        datasets = [_located(spec, path.parent) for spec in listed]
    arguments = {key: plain.from_plain(value) for key, value in settings.items() if key != "vary"}
    if not isinstance(vary := settings.get("vary", {}), dict):
        raise ValueError("vary must be a table of factors, each with a list of levels")
    arguments["vary"] = {factor: _levels(factor, levels) for factor, levels in vary.items()}
    return arguments | {"datasets": datasets, "output": path.parent / Path(output).expanduser()}


def _levels(factor: str, levels: Any) -> Any:
    def read(level: Any) -> Any:
        # Under its factor's name, so that a parameter that would use the disk is refused.
        return plain.from_plain({factor: level})[factor]

    if isinstance(levels, dict):  # its keys are labels, even one called "model"
        return {label: read(level) for label, level in levels.items()}
    return read(levels)


def _located(spec: Any, folder: Path) -> Any:
    if isinstance(spec, str) and not is_registered(spec):
        file = folder / Path(spec).expanduser()
        return file if file.suffix or file.exists() else {"name": spec}
    if not isinstance(spec, dict):
        return spec
    spec = spec | {"cv": plain.from_plain(spec["cv"])} if "cv" in spec else spec
    return spec | {"path": folder / Path(spec["path"]).expanduser()} if "path" in spec else spec
