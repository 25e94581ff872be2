"""Tables that need no download: scikit-learn's own, and one that is generated."""

import numpy as np
import pandas as pd

from evosel import check_count

Dataset = tuple[pd.DataFrame, pd.Series]


def iris() -> Dataset:
    """Fisher's irises: 150 rows, 4 features, 3 classes."""
    return _bundled("iris")


def wine() -> Dataset:
    """Forina's wines: 178 rows, 13 features, 3 classes."""
    return _bundled("wine")


def breast_cancer() -> Dataset:
    """Wolberg, Street and Mangasarian's Wisconsin diagnoses: 569 rows, 30 features, 2 classes."""
    return _bundled("breast_cancer")


def digits() -> Dataset:
    """Alpaydin and Kaynak's handwritten digits: 1,797 rows, 64 features, 10 classes."""
    return _bundled("digits")


def waveform(n_rows: int = 1300, random_state: int = 0) -> Dataset:
    """Breiman's generated waveforms: 21 features, 3 classes."""
    check_count("n_rows", n_rows)
    rng = np.random.default_rng(random_state)
    labels = rng.integers(3, size=n_rows)
    peaks = np.array([(7, 15), (7, 11), (15, 11)])[labels]
    first, second = np.maximum(6 - np.abs(np.arange(1, 22) - peaks.T[:, :, None]), 0)
    mix = rng.random((n_rows, 1))
    values = mix * first + (1 - mix) * second + rng.normal(size=first.shape)
    return pd.DataFrame(values, columns=[f"x{i}" for i in range(1, 22)]), pd.Series(
        labels, name="class"
    )


def _bundled(name: str) -> Dataset:
    from sklearn import datasets

    bunch = getattr(datasets, f"load_{name}")()
    X = pd.DataFrame(bunch.data, columns=[str(name) for name in bunch.feature_names])
    return X, pd.Series(bunch.target_names[bunch.target], name="class")
