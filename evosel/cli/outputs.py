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
from evosel.files.names import listed
from evosel.files.saved_reading import SavedReading

_PLOTS = ("convergence", "boundary", "front", "size_curve", "reasons")


@dataclass
class Outputs:
    """The options of the help's "Outputs" section, and what became of each file.

    Attributes:
        written: The files that were written.
        failures: A sentence for each that was not.
        notes: Sentences about what the files hold.
    """

    output: Path | None = None
    save: Path | None = None
    suspect_rows: Path | None = None
    plots: Path | None = None
    plot_format: str = "png"
    written: list[Path] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def check(self, inputs: list[Path], checkpoint: Path | None) -> None:
        """Fail now if a file could not be written after the search, or would replace an input."""
        tables = [path for path in (self.output, self.suspect_rows) if path]
        others = [path for path in (self.save, checkpoint) if path]
        if self.plots:
            importlib.import_module("evosel.plots")  # it says which extra is missing
            self.plots.mkdir(parents=True, exist_ok=True)
            others += [self.plots / f"{name}.{self.plot_format}" for name in _PLOTS]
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
        self._attempt(self.save, partial(self._save_subset, job, result))

    def write_extras(self, job: Job, result: evosel.Result) -> None:
        """Write `--suspect-rows`, and those of the `--plots` that this result has."""
        self._attempt(self.suspect_rows, partial(_write_suspect_rows, job, result))
        self._plot("convergence", result)
        if not job.is_regression:
            self._plot("boundary", result, job.X, job.y)
        if result.front:
            self._plot("size_curve" if result.front.by_size else "front", result)

    def plot_reasons(self, reasons: pd.DataFrame) -> None:
        self._plot("reasons", reasons)

    def _plot(self, name: str, *arguments: Any) -> None:
        """Save what the function of that name in `evosel.plots` draws."""
        if self.plots is None:
            return
        from evosel import plots

        draw = getattr(plots, name)
        path = self.plots / f"{name}.{self.plot_format}"
        self._attempt(path, lambda path: plots.save(draw(*arguments), path))

    def _save_subset(self, job: Job, result: evosel.Result, path: Path) -> None:
        model = evosel.SubsetModel.of(result, job.X, job.y, train=job.estimator is None)
        file = job.data.file
        reading = SavedReading.of(file, model.feature_names) if file else SavedReading()
        model.reading = replace(reading, label_type=_label_type(job)).to_dict()
        model.save(path)
        if job.estimator is not None:
            self.notes.append(
                f"{path} holds the columns and not the model, so it is for `evosel apply` only."
            )
        elif others := [name for name in model.feature_names if name not in result.feature_names]:
            self.notes.append(f"The classifier in {path} also needs {listed(others)}.")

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


def _label_type(job: Job) -> str:
    if job.is_regression:
        return "measurement"
    return "integer" if job.data.y.dtype.kind in "iu" else "text"


def _write_suspect_rows(job: Job, result: evosel.Result, path: Path) -> None:
    suspects = result.suspect_rows(job.X, job.y)
    suspects["row"] = job.X.index[suspects["row"]]
    if job.data.file is not None:
        suspects["place"] = job.data.file.source.places(suspects["row"].tolist())
    write_frames([suspects], path)
