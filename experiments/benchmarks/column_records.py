"""Runs one column selector on one split, and keeps the record so that it need not run again."""

import json
import time
import warnings
from pathlib import Path

import numpy as np


class Records:
    """Each method's columns, processor time and test score. A file has a JSON line for each."""

    def __init__(self, path: Path | None = None):
        self._path = path
        lines = path.read_text().splitlines() if path and path.exists() else []
        self._known = {tuple(record["key"]): record for record in map(json.loads, lines)}

    def get(self, split, kind, k, name):
        """The stored record, or None. `k` is the limit on the columns, or None."""
        return self._known.get((split.table, split.number, kind, k, name))

    def run(self, split, kind, k, name, method):
        """Select and score, and store the record."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            start = time.process_time()
            columns = method(split, kind, k)
            return self.store(split, kind, k, name, columns, time.process_time() - start)

    def store(self, split, kind, k, name, columns, seconds):
        """Score columns that are already chosen, and store the record."""
        key = split.table, split.number, kind, k, name
        record = self._known[key] = {
            "key": key,
            "score": split.score(kind, columns),
            "seconds": seconds,
            "n_columns": split.X.shape[1],
            "columns": np.sort(columns).tolist(),
        }
        if self._path:
            with self._path.open("a") as file:
                file.write(json.dumps(record) + "\n")
        return record
