"""The files that `evosel select` writes. A write that fails is recorded, and costs nothing else."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

import evosel
from evosel.cli.job import Job
from evosel.cli.terminal import write_failure
from evosel.files import check_output, check_writable, write_frames
from evosel.files.saved_reading import SavedReading

_PLOTS = ("convergence", "boundary", "front", "size_curve", "reasons")


@dataclass
class Outputs:
    """The options of the help's "Outputs" section, and what became of each file.

    Attributes:
        written: The files that were written.
        failures: A sentence for each that was not.
    """

    output: Path | None = None
    save: Path | None = None
    suspect_rows: Path | None = None
    plots: Path | None = None
    plot_format: str = "png"
    written: list[Path] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def check(self, inputs: list[Path], checkpoint: Path | None) -> None:
        """Fail now if a file could not be written after the search, or would replace an input."""
        tables = [path for path in (self.output, self.suspect_rows) if path]
        others = [path for path in (self.save, checkpoint) if path]
        if self.plots:
            importlib.import_module("evosel.plots")  # it says which extra is missing
            self.plots.mkdir(parents=True, exist_ok=True)
            others += self._plot_paths().values()
        for path in tables:
            check_output(path, inputs)
        for path in others:
            check_writable(path, inputs)
        seen = set()
        for path in tables + others:
            if path.resolve() in seen:
                raise ValueError(f"two options name {path}; each needs a file of its own")
            seen.add(path.resolve())

    def write_answer(self, job: Job, result: evosel.Result) -> None:
        """Write `--output` and `--save`, which are quick."""
        self._attempt(self.output, partial(_write_cells, job, result))
        self._attempt(self.save, partial(_save_subset, job, result))

    def write_extras(self, job: Job, result: evosel.Result, reasons: pd.DataFrame | None) -> None:
        """Write `--suspect-rows` and `--plots`."""
        self._attempt(self.suspect_rows, partial(_write_suspect_rows, job, result))
        if self.plots:
            paths = self._plot_paths()
            for name, draw in _drawings(job, result, reasons).items():
                self._attempt(paths[name], partial(_save_figure, draw))

    def _plot_paths(self) -> dict[str, Path]:
        if self.plots is None:
            return {}
        return {name: self.plots / f"{name}.{self.plot_format}" for name in _PLOTS}

    def _attempt(self, path: Path | None, write: Callable[[Path], None]) -> None:
        if path is None:
            return
        try:
            write(path)
        except Exception as error:  # whatever it is, the search's answer must still be printed
            self.failures.append(write_failure(path, error))
        else:
            self.written.append(path)


def _write_cells(job: Job, result: evosel.Result, path: Path) -> None:
    names = [*result.feature_names, *job.row_columns]
    job.data.write(path, names, job.kept_rows(result), job.is_regression)


def _save_subset(job: Job, result: evosel.Result, path: Path) -> None:
    model = evosel.SubsetModel.of(result, job.X, job.y, train=job.estimator is None)
    if job.is_regression:
        label_type = "measurement"
    else:
        label_type = "integer" if job.data.y.dtype.kind in "iu" else "text"
    file = job.data.file
    reading = SavedReading.of(file, result.feature_names) if file else SavedReading()
    model.reading = replace(reading, label_type=label_type).to_dict()
    model.save(path)


def _write_suspect_rows(job: Job, result: evosel.Result, path: Path) -> None:
    suspects = result.suspect_rows(job.X, job.y, groups=job.arguments.get("groups"))
    write_frames([suspects.assign(row=job.X.index[suspects["row"]])], path)


def _drawings(
    job: Job, result: evosel.Result, reasons: pd.DataFrame | None
) -> dict[str, Callable[[], Any]]:
    """The plots that this result has, each as a function that draws it."""
    from evosel import plots

    drawings: dict[str, Callable[[], Any]] = {"convergence": partial(plots.convergence, result)}
    if not job.is_regression:
        drawings["boundary"] = partial(plots.boundary, result, job.X, job.y)
    if result.front and result.front.by_size:
        drawings["size_curve"] = lambda: plots.size_curve(result)
    elif result.front:
        drawings["front"] = partial(plots.front, result)
    if reasons is not None:
        drawings["reasons"] = lambda: plots.reasons(reasons)
    return drawings


def _save_figure(draw: Callable[[], Any], path: Path) -> None:
    from evosel import plots

    plots.save(draw(), path)
