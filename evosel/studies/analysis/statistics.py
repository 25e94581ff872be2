"""The tests and indices behind a study's answers. SciPy loads `stats` when it is first used."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt
import pandas as pd
import scipy

ALPHA = 0.05
# Differences of accuracies that should be equal, or zero, can miss by a rounding error.
DECIMALS = 12
_MOST_FOR_EXACT_TEST = 200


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
    nonzero = differences[differences != 0]
    if len(nonzero) <= _MOST_FOR_EXACT_TEST:
        p = _exact_signed_rank_p(nonzero)
    else:
        p = float(scipy.stats.wilcoxon(nonzero, method="asymptotic").pvalue)
    return dataclasses.replace(plain, p=p)


def _exact_signed_rank_p(differences: np.ndarray) -> float:
    """The two-sided p over every way to sign the ranks, in which tied sizes share a mean rank.

    SciPy's exact method ignores ties, and its permutation method takes a second a test.
    """
    doubled_ranks = (2 * scipy.stats.rankdata(np.abs(differences))).astype(int)
    chance_of_sum = np.zeros(doubled_ranks.sum() + 1)
    chance_of_sum[0] = 1
    for rank in doubled_ranks:  # each rank is in the sum of the positive ones, or is not
        chance_of_sum = (chance_of_sum + np.roll(chance_of_sum, rank)) / 2
    smaller = min(doubled_ranks[differences > 0].sum(), doubled_ranks[differences < 0].sum())
    return min(2 * float(chance_of_sum[: smaller + 1].sum()), 1.0)


def wilcoxon_can_tell(n_datasets: int, n_tests: int) -> bool:
    """Whether even a win on every data set could pass, after Holm's correction."""
    return 2.0 ** (1 - n_datasets) * n_tests < ALPHA


def holm(p_values: npt.ArrayLike) -> np.ndarray:
    """Holm's step-down correction. A NaN is no test, and stays NaN."""
    p = np.asarray(p_values, float)
    order = np.argsort(p, kind="stable")[: np.count_nonzero(~np.isnan(p))]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted


@dataclass(frozen=True, repr=False, eq=False)
class Ranking:
    """Friedman's mean ranks across data sets, best first. The best has rank 1.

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
    """Rank the columns within each row, which is a data set. The highest score has rank 1."""
    scores = scores.round(DECIMALS)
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
    return differences[~np.isnan(differences)].round(DECIMALS)
