"""Writes the folder `study_0_1_0`. Run it here with evosel 0.1.0 (commit 575368f) on the path."""

import shutil

import numpy as np
import pandas as pd
from sklearn.model_selection import ShuffleSplit

import evosel


def run(output):
    short = evosel.Strategy.preset("ishibuchi").replace(generations=5)
    y = np.arange(30) % 2
    first, second = np.random.default_rng(0).normal(y[:, None], 1.2, (2, 30, 4)).round(2)
    # These splits leave rows out, so the t-test's overlap cannot be told from the training rows.
    own_splits = ShuffleSplit(3, test_size=8, train_size=14, random_state=0)
    datasets = {
        "named": (pd.DataFrame(first, columns=["a", "=b", "c", "4"]), y),
        "-plain": {"X": second, "y": y, "cv": own_splits, "repeats": 2},
    }
    vary = {"strategy": {"auto": "auto", "short": short}, "population_size": [4, 8]}
    settings = {"repeats": 3, "max_evaluations": 24, "random_state": 0, "output": output}
    return evosel.ablate(vary=vary, datasets=datasets, baselines=["no_selection"], **settings)


if __name__ == "__main__":
    run("study_0_1_0")
    shutil.rmtree("study_0_1_0/plots")
