"""Finds rows that are copies of each other, as in an oversampled or bootstrapped table.

Equal rows are not always copies. In a table of a few yes-or-no answers, different people give the
same answers by nature, and a new row will have such twins too. The two cases differ in their near
misses: where rows are equal by nature, many others are equal in all but a column or two.
"""

from collections.abc import Collection

import numpy as np
import pandas as pd
from scipy import sparse

from evosel.data.table import Table, take

# Fewer copies than this, in number or as a share of the table and of each class, move no score.
_FEWEST_COPIES = 5
_LEAST_SHARE = 0.03
# Fewer distinct rows than this are a list of cases, such as a truth table, and not a sample.
_FEWEST_DISTINCT = 20
# A row repeats by nature if its values are so common that chance would draw it about once.
_COMMON = 0.9
# Rows are copies if they repeat this many times as often as their near misses predict, plus this
# many standard deviations of that count.
_EXCESS = 4
_NOISE = 3
# A near miss in an almost constant column predicts no more twins than this.
_MOST_TWINS_A_MISS = 3
# Neighbouring columns are hashed together, so that a wide table has no more bands than this.
_MOST_BANDS = 48
# After so many bands, the rows that already differ from all others are not read any further.
_BANDS_BEFORE_PRUNING = (1, 4, 16)
# Near misses are counted among at most this many distinct rows.
_MOST_SAMPLED = 100_000


def find_copies(X: Table, y: np.ndarray, ignore: Collection[int] = ()) -> np.ndarray | None:
    """A code from 0 for each row, which its copies share; None if there are none to speak of.

    Copies have the same target, and the same value in every column but those in `ignore`.
    """
    n_rows = X.shape[0]
    table = _Bands(X, np.setdiff1d(np.arange(X.shape[1]), list(ignore)))
    targets = _hash_cells(np.reshape(y, (n_rows, -1)))
    first_equal = _first_equal_rows(table, targets)
    counts = np.bincount(first_equal)
    n_distinct = np.count_nonzero(counts)
    if n_rows - n_distinct < _FEWEST_COPIES or n_distinct < _FEWEST_DISTINCT:
        return None
    # If every count is a multiple of k, the whole table was stacked k times. Equal rows then
    # belong together at least in sets of k, which restores the table as it was.
    stacked = np.gcd.reduce(counts)
    set_number = pd.Series(first_equal).groupby(first_equal).cumcount().to_numpy() // stacked
    set_number[_are_copies(table, targets, first_equal, set_number > 0)] = 0
    codes = pd.factorize(first_equal * n_rows + set_number)[0]
    return codes if codes.max() + 1 < n_rows else None


def _are_copies(
    table: _Bands, targets: np.ndarray, first_equal: np.ndarray, is_repeat: np.ndarray
) -> np.ndarray:
    """Which of the rows that repeat an earlier row are copies of it, and not twins by nature.

    It is decided for the table as a whole and for each class, since often one is oversampled.
    """
    labels = pd.factorize(targets)[0]
    distinct = np.flatnonzero(first_equal == np.arange(len(labels)))
    if _parts_with_many(is_repeat, labels).any():
        is_repeat = is_repeat & ~_is_common(table, len(distinct), is_repeat)
    suspects = _parts_with_many(is_repeat, labels)
    if not suspects.any():
        return np.zeros_like(is_repeat)

    sample = np.random.default_rng(0).permutation(distinct)[:_MOST_SAMPLED]
    twins = _natural_twins(table.hashes(sample), targets[sample])
    # The chance of at least one twin, which grows with the rows that the sample left out.
    chance = (1 - np.exp(-twins)) * len(distinct) / len(sample)
    # A small class may have no near miss by luck, so it is given at least the table's chance.
    chance_by_part = np.maximum(_mean_by_part(chance, labels[sample], len(suspects)), chance.mean())
    expected = chance_by_part * _sum_by_part(np.ones(len(distinct)), labels[distinct])
    observed = _sum_by_part(np.isin(distinct, first_equal[is_repeat]), labels[distinct])
    is_copied = suspects & (observed > _EXCESS * expected + _NOISE * np.sqrt(expected))
    return is_repeat & (is_copied[0] | is_copied[1:][labels])


class _Bands:
    """A table read in bands of neighbouring columns, as one hash a row and a band."""

    def __init__(self, X: Table, columns: np.ndarray) -> None:
        self._X = X.tocsc() if sparse.issparse(X) else X
        self.bands = np.array_split(columns, min(len(columns), _MOST_BANDS))

    def hash(self, band: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """The hashes of those rows in one band. Only hashes from one call can be compared."""
        cells = take(take(self._X, columns=band), rows)
        return _mix(_hash_cells(cells) + np.uint64(band[0]))

    def hashes(self, rows: np.ndarray) -> np.ndarray:
        """The hashes of those rows, with a row for each band."""
        return np.array([self.hash(band, rows) for band in self.bands])


def _mix(numbers: np.ndarray) -> np.ndarray:
    return pd.util.hash_array(numbers.ravel()).reshape(numbers.shape)


def _hash_cells(cells: Table) -> np.ndarray:
    """One 64-bit hash for each row."""
    if sparse.issparse(cells):
        return _mix(cells @ np.random.default_rng(0).uniform(1, 2, cells.shape[1]) + 0.0)
    dtypes = set(cells.dtypes) if isinstance(cells, pd.DataFrame) else {cells.dtype}
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
        numbers = np.asarray(cells, float) + 0.0  # adding zero makes -0.0 equal to 0.0
        numbers[np.isnan(numbers)] = np.nan  # there are many NaNs, with different bits
    else:
        numbers = np.column_stack([_codes(column) for _, column in pd.DataFrame(cells).items()])
    odd_factors = _mix(np.arange(numbers.shape[1])) | np.uint64(1)
    return _mix(numbers) @ odd_factors


def _codes(column: pd.Series) -> np.ndarray:
    try:
        return pd.factorize(column)[0]
    except TypeError, NotImplementedError:  # cells such as lists, which a user's model may take
        return pd.factorize(column.map(repr))[0]


def _first_equal_rows(table: _Bands, targets: np.ndarray) -> np.ndarray:
    """For each row, the first row that equals it. In most tables one column tells all apart."""
    rows, keys = np.arange(len(targets)), targets
    for count, band in enumerate(table.bands, start=1):
        keys = keys + table.hash(band, rows if len(rows) < len(targets) else None)
        if count in _BANDS_BEFORE_PRUNING:
            has_twin = pd.Series(keys).duplicated(keep=False).to_numpy()
            rows, keys = rows[has_twin], keys[has_twin]
        if not len(rows):
            break
    first_equal = np.arange(len(targets))
    first_equal[rows] = pd.Series(rows).groupby(keys, sort=False).transform("first")
    return first_equal


def _sum_by_part(values: np.ndarray, labels: np.ndarray, n_parts: int = 1) -> np.ndarray:
    """The sum of the values over the whole table, followed by their sum over each class."""
    return np.append(values.sum(), np.bincount(labels, values, n_parts - 1))


def _mean_by_part(values: np.ndarray, labels: np.ndarray, n_parts: int) -> np.ndarray:
    sizes = _sum_by_part(np.ones(len(labels)), labels, n_parts)
    return _sum_by_part(values, labels, n_parts) / np.maximum(sizes, 1)


def _parts_with_many(is_repeat: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Whether the whole table, and then each class, has enough repeats to move a score."""
    sizes = _sum_by_part(np.ones(len(labels)), labels)
    return _sum_by_part(is_repeat, labels) >= np.maximum(_FEWEST_COPIES, _LEAST_SHARE * sizes)


def _is_common(table: _Bands, n_draws: int, asked: np.ndarray) -> np.ndarray:
    """Which of the `asked` rows would turn up in so many draws, were the columns independent."""
    expected = np.where(asked, float(n_draws), 0)
    for band in table.bands:
        codes = pd.factorize(table.hash(band))[0]
        expected *= (np.bincount(codes) / len(codes))[codes]
        if expected.max() < _COMMON:
            break
    return expected >= _COMMON


def _natural_twins(hashes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """How many twins each of some distinct rows would have by nature, going by its near misses.

    Take a run of columns in which two rows agree with the odds of 1 to 4. Then for every four
    rows that differ from a row only there, one more is expected not to differ at all. Runs of
    many widths are tried, since one-hot columns never differ alone; the most telling one counts.
    """
    n_bands, n_rows = hashes.shape
    before = np.concatenate((np.zeros((1, n_rows), np.uint64), np.cumsum(hashes, axis=0)))
    whole, best = before[-1] + targets, np.zeros(n_rows)
    for width in 2 ** np.arange(max(n_bands // 2, 1).bit_length()):
        for start in range(0, n_bands, max(width // 2, 1)):
            inside = before[min(start + width, n_bands)] - before[start]
            misses = _count_others(whole - inside)
            if misses.any():
                agree = _count_others(inside).mean() / (n_rows - 1)
                twins = misses * min(agree / max(1 - agree, 1e-9), _MOST_TWINS_A_MISS)
                best = twins if twins.sum() > best.sum() else best
    return best


def _count_others(keys: np.ndarray) -> np.ndarray:
    """For each key, how many of the others equal it."""
    codes = pd.factorize(keys)[0]
    return np.bincount(codes)[codes] - 1
