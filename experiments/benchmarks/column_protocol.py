"""The tables, splits, models and score on which column selectors are compared."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import datasets
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

FOLDERS = ("regression", "mixed", "wide", "rare", "suite")
BUILT_IN = {"diabetes": datasets.load_diabetes, "breast_cancer": datasets.load_breast_cancer}
COMMONEST_VALUES = 10
MOST_TRAINING_ROWS, MOST_TEST_ROWS = 3000, 6000
SMALL_TABLE_ROWS = 1500  # a smaller table is split three times


@dataclass
class Split:
    """One table's training rows and test rows. A regression has no classes."""

    table: str
    number: int
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray
    n_classes: int

    @property
    def scoring(self):
        return {0: "r2", 2: "roc_auc"}.get(self.n_classes, "accuracy")

    @property
    def work(self):
        """Rows times columns, times the classes if there are more than two. Fits take that long."""
        return self.X.size * (self.n_classes if self.n_classes > 2 else 1)

    def model(self, kind):
        """An unfitted "linear" or "boosting" model."""
        if kind == "linear":
            last = LogisticRegression(max_iter=1000) if self.n_classes else Ridge()
            return make_pipeline(StandardScaler(), last)
        booster = LGBMClassifier if self.n_classes else LGBMRegressor
        return booster(n_estimators=60, num_leaves=15, min_child_samples=10, n_jobs=1, verbose=-1)

    def score(self, kind, columns):
        """The test score, in points of 100, of the model trained on these columns."""
        columns = np.sort(columns)
        model = self.model(kind).fit(self.X[:, columns], self.y)
        return 100 * get_scorer(self.scoring)(model, self.X_test[:, columns], self.y_test)


def table_names(data: Path | None):
    """Each table as FOLDER/NAME; without a folder, two of scikit-learn's."""
    if data is None:
        return list(BUILT_IN)
    files = [path for folder in FOLDERS for path in sorted((data / folder).glob("*.csv*"))]
    return [f"{path.parent.name}/{path.name.partition('.')[0]}" for path in files]


def splits(name, data: Path | None, most_training_rows=MOST_TRAINING_ROWS):
    """The table's 70/30 splits, stratified if it has classes."""
    X, y, n_classes = _read(name, data)
    sizes = {
        "train_size": min(int(0.7 * len(X)), most_training_rows),
        "test_size": min(int(0.3 * len(X)), MOST_TEST_ROWS),
    }
    for number in range(3 if len(X) < SMALL_TABLE_ROWS else 1):
        train, test = train_test_split(
            np.arange(len(X)), stratify=y if n_classes else None, random_state=number, **sizes
        )
        yield Split(name, number, X[train], y[train], X[test], y[test], n_classes)


def _read(name, data):
    if data is None:
        table = BUILT_IN[name](as_frame=True).frame
        regression = table.iloc[:, -1].nunique() > 2
    else:
        table = pd.read_csv(next(data.glob(f"{name}.csv*")), low_memory=False)
        regression = table.columns[-1] == "target"
    X, y = table.iloc[:, :-1].drop(columns="split", errors="ignore"), table.iloc[:, -1]
    numbers = X.select_dtypes("number")
    parts = [numbers.fillna(numbers.median()).fillna(0).to_numpy(float)]
    for _, text in X.drop(columns=numbers.columns).items():
        parts += [text == value for value in text.value_counts().index[:COMMONEST_VALUES]]
    X = np.column_stack(parts).astype(float)
    if regression:
        return X, y.to_numpy(float), 0
    labels, classes = pd.factorize(y, sort=True)
    return X, labels, len(classes)
