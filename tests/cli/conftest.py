import numpy as np
import pandas as pd
import pytest


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    """A file sorted by class, whose row 2 has no label, and the table that it stands for."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "id": range(41),
            "signal": (np.arange(41) // 21 * 3 + rng.normal(size=41)).round(2),
            "code": rng.choice(["007", "012"], 41),
            "noise": rng.normal(size=41).round(2),
            "site": rng.choice(list("pqrstu"), 41),
            "class": ["a", "a", None] + ["a"] * 18 + ["b"] * 20,
        }
    )
    frame.to_csv("data.csv", index=False)
    frame = frame.dropna().astype({"code": float})
    return frame.iloc[:, 1:-1], frame["class"]
