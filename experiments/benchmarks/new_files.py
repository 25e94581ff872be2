"""Times `evosel predict` and `evosel apply` on large files, beside pandas and scikit-learn.

python -m experiments.benchmarks.new_files [ROWS ...]

Each command is a new process, so its imports count. It needs Linux, for the peak memory.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from evosel import SubsetModel
from experiments.benchmarks.saved import table

COLUMNS, KEPT_COLUMNS, KEPT_ROWS = 20, 7, 200
ROWS_AT_A_TIME = 100_000

PEER_PREDICT = """
import pandas as pd
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
X = pd.read_csv("kept.csv")
y = X.pop("class")
model = make_pipeline(MinMaxScaler(), KNeighborsClassifier(1)).fit(X, y)
labels = model.predict(pd.read_csv("new.csv", usecols=X.columns))
pd.Series(labels, name="class").to_csv("theirs.csv", index=False)
"""
PEER_APPLY = """
import pandas as pd
names = pd.read_csv("kept.csv").columns.drop("class")
pd.read_csv("new.csv", usecols=names, dtype=str).to_csv("theirs.csv", index=False)
"""


def save_subset(folder: Path) -> None:
    X, y = table(KEPT_ROWS, KEPT_COLUMNS, seed=0)
    SubsetModel(X, pd.Series(y, name="class")).save(folder / "subset.json")
    X.assign(**{"class": y}).to_csv(folder / "kept.csv", index=False)


def write_new_file(folder: Path, n_rows: int) -> None:
    rows = table(min(n_rows, ROWS_AT_A_TIME), COLUMNS, seed=1)[0].round(4)
    header, lines = rows.to_csv(index=False).split("\n", 1)
    with (folder / "new.csv").open("w") as file:
        print(header, file=file)
        for _ in range(n_rows // len(rows)):
            file.write(lines)


def measure(folder: Path, *words: str) -> tuple[float, float]:
    """The processor seconds and the peak megabytes of one Python process."""
    process = subprocess.Popen([sys.executable, *words], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{words} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def compare(folder: Path, command: str, peer: str) -> str:
    ours = measure(folder, "-m", "evosel", command, "subset.json", "new.csv", "-o", "ours.csv")
    theirs = measure(folder, "-c", peer)
    is_same = (folder / "ours.csv").read_bytes() == (folder / "theirs.csv").read_bytes()
    return (
        f"{command}: {ours[0]:.1f} s and {ours[1]:,.0f} MB, against {theirs[0]:.1f} s and "
        f"{theirs[1]:,.0f} MB; {'the same' if is_same else 'DIFFERENT'} output"
    )


def main() -> None:
    sizes = [int(word) for word in sys.argv[1:]] or [1_000_000, 4_000_000]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        save_subset(folder)
        write_new_file(folder, 5_000)
        compare(folder, "predict", PEER_PREDICT)  # compiles
        for n_rows in sizes:
            write_new_file(folder, n_rows)
            print(f"{n_rows:,} rows, {(folder / 'new.csv').stat().st_size / 1e6:,.0f} MB")
            for command, peer in ("predict", PEER_PREDICT), ("apply", PEER_APPLY):
                print(f"  {compare(folder, command, peer)}", flush=True)


if __name__ == "__main__":
    main()
