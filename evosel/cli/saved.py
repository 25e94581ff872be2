"""Use a saved subset on a new file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evosel.cli.terminal import remark, say, write_failure
from evosel.estimators.model import SubsetModel
from evosel.files import ReadOptions, check_output
from evosel.files.names import counted, numbered_names
from evosel.files.new_file import NewFile
from evosel.files.saved_columns import SavedColumn
from evosel.files.saved_reading import SavedReading

_UNNAMED_LABEL = "prediction"


def apply_subset(subset: Path, source: Path, output: Path, reading: dict[str, Any]) -> None:
    model = SubsetModel.load(subset)
    file = _new_file(model, subset, source, ReadOptions(**reading))
    check_output(output, [subset, source])
    _write(file, output, file.write_columns)


def predict_labels(subset: Path, source: Path, output: Path, reading: dict[str, Any]) -> None:
    model = SubsetModel.load(subset)
    if not model.predicts:
        raise ValueError(
            f"{subset} holds only the kept columns, since a file cannot hold the model that they "
            "were selected for; cut your files with `evosel apply`, and train that model on them"
        )

    def predict(values: pd.DataFrame) -> np.ndarray:
        return model.predict(values.set_axis(model.feature_names, axis="columns"))

    file = _new_file(model, subset, source, ReadOptions(**reading))
    check_output(output, [subset, source])
    _write(file, output, lambda path: file.write_predictions(predict, path))


def _new_file(model: SubsetModel, subset: Path, source: Path, options: ReadOptions) -> NewFile:
    try:
        saved = SavedReading.from_dict(model.reading)
    except ValueError as error:
        raise ValueError(f"the saved subset {subset} is damaged: {error}") from None
    names = {name: str(name) for name in model.feature_names}
    if options.header is False and all(isinstance(name, int) for name in names):
        # The subset comes from an array, whose columns have positions for names.
        numbered = numbered_names(max(names) + 1)
        names = {position: numbered[position] for position in names}
    types, levels = model.column_types, model.levels
    columns = [SavedColumn(names[name], types[name], levels.get(name, ())) for name in names]
    label = _UNNAMED_LABEL if model.target_name is None else str(model.target_name)
    return NewFile(source, columns, label, saved, options)


def _write(file: NewFile, output: Path, write: Callable[[Path], None]) -> None:
    try:
        write(output)
    except OSError as error:
        if error.filename == str(file.path):
            raise
        raise OSError(write_failure(output, error)) from None
    for note in file.notes:
        remark(f"note: {note}")
    say(f"Wrote {counted(file.rows, 'row')} to {output}")
