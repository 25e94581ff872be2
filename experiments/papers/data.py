"""The papers' data: generated, bundled with scikit-learn, or read from the `--data` folder."""

from pathlib import Path

import numpy as np
import pandas as pd


def read_sets(folder: Path | None, files: dict[str, str]) -> dict[str, pd.DataFrame]:
    """The named sets whose file is there. The others are named as skipped."""
    sets = {}
    for name, file in files.items():
        if folder is not None and (folder / file).exists():
            sets[name] = pd.read_csv(folder / file)
        else:
            print(f"Skipped {name}: no {file} in {folder or 'a --data folder'}")
    return sets


def labelled(frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """A file's features and labels. `split` marks an original split, and is no feature."""
    X = frame.drop(columns=["class", "split"], errors="ignore")
    return X.to_numpy(float), frame["class"].to_numpy()


def gaussians(
    n_rows: int, deviation: float, in_square: bool, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Two equal classes round (0, 1) and (1, 0), perhaps drawn until inside the unit square."""
    y = np.arange(n_rows) % 2
    centres = np.column_stack((y, 1 - y))
    X = rng.normal(centres, deviation)
    while in_square and (outside := ((X < 0) | (X > 1)).any(axis=1)).any():
        X[outside] = rng.normal(centres[outside], deviation)
    return X, y


def wavy_square(per_class: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Uniform points in the unit square, whose classes a sine wave divides."""
    X = rng.random((20 * per_class, 2))
    above = X[:, 1] > 0.5 + 0.25 * np.sin(2 * np.pi * X[:, 0])
    return np.vstack((X[above][:per_class], X[~above][:per_class])), np.repeat([1, 2], per_class)
