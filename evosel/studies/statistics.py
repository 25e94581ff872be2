"""The tests and indices behind a study's answers. SciPy loads `stats` when it is first used."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy

ALPHA = 0.05
# Differences of accuracies that should be equal, or zero, can miss by a rounding error.
_DECIMALS = 12


@dataclass(frozen=True)
class Difference:
    """A mean paired difference, its 95% interval, its p-value and the pairs behind it."""

    effect: float
    low: float
    high: float
    p: float
    n: int


def corrected_t(differences: np.ndarray, test_over_train: float) -> Difference:
    """Nadeau and Bengio's resampled t-test, for overlapping splits of one data set."""
    differences = _present(differences)
    if (n := len(differences)) < 2:
        return Difference(differences[0] if n else math.nan, math.nan, math.nan, math.nan, n)
    mean = float(differences.mean())
    if not np.ptp(differences):  # no spread for a t-test: all that is left is to count signs
        return Difference(mean, mean, mean, 2.0 ** (1 - n) if mean else 1.0, n)
    error = math.sqrt(differences.var(ddof=1) * (1 / n + test_over_train))
    margin = float(scipy.special.stdtrit(n - 1, 1 - ALPHA / 2)) * error
    p = 2 * float(scipy.special.stdtr(n - 1, -abs(mean) / error))
    return Difference(mean, mean - margin, mean + margin, p, n)


def wilcoxon(differences: np.ndarray) -> Difference:
    """Wilcoxon's signed-rank test on one difference a data set, with the t interval of the mean."""
    differences = _present(differences)
    plain = corrected_t(differences, 0)
    if plain.n < 2 or not differences.any():
        return plain
    # With ties SciPy would permute, which takes a second. Rounding the statistic up against the
    # exact distribution, as its "exact" method does, errs on the safe side.
    method = "exact" if plain.n <= 50 else "asymptotic"
    p = scipy.stats.wilcoxon(differences[differences != 0], method=method).pvalue
    return Difference(plain.effect, plain.low, plain.high, float(p), plain.n)


def wilcoxon_can_tell(n_datasets: int, n_tests: int) -> bool:
    """Whether even a win on every data set could pass, after Holm's correction."""
    return 2.0 ** (1 - n_datasets) * n_tests < ALPHA


def holm(p: np.ndarray) -> np.ndarray:
    """Holm's step-down correction. A NaN is no test, and stays NaN."""
    order = np.argsort(p, kind="stable")[: np.count_nonzero(~np.isnan(p))]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted


@dataclass(frozen=True, repr=False, eq=False)
class Ranking:
    """Friedman's mean ranks across data sets, best first, with 1 for the highest value.

    Attributes:
        p: Friedman's test that all variants rank alike; Wilcoxon's if there are only two.
        critical_difference: mean ranks further apart than this differ, by Nemenyi's test at 5%.
    """

    ranks: pd.Series
    p: float
    critical_difference: float
    n_datasets: int

    def __repr__(self) -> str:
        return (
            f"{self.ranks.to_string(float_format='%.2f', header=False)}\n"
            f"Friedman p = {self.p:.3g} on {self.n_datasets} data sets; "
            f"critical difference {self.critical_difference:.2f}"
        )


def friedman(scores: pd.DataFrame) -> Ranking:
    """Rank the columns within each row, a data set."""
    scores = scores.round(_DECIMALS)
    n, k = scores.shape
    if n < 2 or k < 2:
        raise ValueError("ranks need at least two data sets on which two variants have results")
    values = scores.to_numpy()
    if k == 2 or not np.ptp(values, axis=1).any():
        p = wilcoxon(values[:, 0] - values[:, 1]).p
    else:
        p = float(scipy.stats.friedmanchisquare(*values.T).pvalue)
    q = scipy.stats.studentized_range.ppf(1 - ALPHA, k, np.inf) / math.sqrt(2)
    ranks = scores.rank(axis=1, ascending=False).mean().sort_values(kind="stable").rename("rank")
    return Ranking(ranks, p, float(q * math.sqrt(k * (k + 1) / (6 * n))), n)


def stability(frequency: np.ndarray, n_runs: int) -> float:
    """Nogueira, Sechidis and Brown's index, from each feature's share of runs.

    It is 1 if every run chose the same features, and about 0 if they chose at random.
    """
    if n_runs < 2:
        return math.nan
    spread = np.mean(frequency * (1 - frequency)) * n_runs / (n_runs - 1)
    return float(1 - spread / (frequency.mean() * (1 - frequency.mean()))) if spread else 1.0


def _present(differences: np.ndarray) -> np.ndarray:
    return differences[~np.isnan(differences)].round(_DECIMALS)
