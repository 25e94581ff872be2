"""Which numbers of columns to try, and which of them to choose."""

import numpy as np

# A quick model is tried at every size up to the first number. Sizes then grow by the factor.
_EVERY_QUICK_SIZE, _QUICK_GROWTH = 10, 1.35
_EVERY_SLOW_SIZE, _SLOW_GROWTH = 3, 1.6
_MANY_COLUMNS, _GROWTH_AMONG_MANY = 64, 2.0
# Near a perfect score, a tenfold size costs no more than this share of what is left to gain.
_SHARE_OF_SHORTFALL, _LEAST_SHARE_OF_PRICE = 0.3, 0.1


def sizes_to_try(fewest: int, most: int, is_quick: bool, every_up_to: int = 0) -> np.ndarray:
    """Sizes from `fewest` to `most`: every small one, and then with growing gaps."""
    every, growth = (
        (_EVERY_QUICK_SIZE, _QUICK_GROWTH) if is_quick else (_EVERY_SLOW_SIZE, _SLOW_GROWTH)
    )
    sizes = [fewest]
    while (size := sizes[-1]) < most:
        if size < max(every, every_up_to):
            sizes.append(size + 1)
            continue
        factor = growth if size < _MANY_COLUMNS else _GROWTH_AMONG_MANY
        # A size that is nearly the largest would show nothing new.
        sizes.append(round(size * factor) if size * factor**1.2 <= most else most)
    return np.array(sizes)


def score_scale(scores: np.ndarray) -> float:
    """What to multiply scores by to get points of 100.

    An error, such as "neg_mean_squared_error", is in the target's own units. Its points are
    percentages of the error of the first score, which is the smallest subset's.
    """
    known = scores[np.isfinite(scores)]
    if not len(known) or 0 < known.max() <= 1:
        return 100.0
    return 100 / (abs(known[0]) or 1.0)


def size_costs(sizes: np.ndarray, scores: np.ndarray, size_price: float) -> np.ndarray:
    """What each size is charged, in the units of the `scores` that these sizes reach."""
    scale = score_scale(scores)
    best = np.max(scores, initial=-np.inf, where=np.isfinite(scores))
    shortfall = scale * abs((1.0 if 0 < best <= 1 else 0.0) - best)
    share = np.clip(_SHARE_OF_SHORTFALL * shortfall, _LEAST_SHARE_OF_PRICE, 1)
    return share * size_price * np.log10(sizes) / scale


def best_place(
    sizes: np.ndarray, scores: np.ndarray, size_price: float, margins: np.ndarray
) -> int:
    """The position of the size whose score is highest, less its price and its margin of error."""
    scores = np.where(np.isnan(scores), -np.inf, scores)
    # A peak that the next size does not share is partly luck.
    following = np.append(scores[1:], scores[-1])
    following = np.where(np.isfinite(following), following, scores)
    damped = np.minimum(scores, (2 * scores + following) / 3)
    return int(np.argmax(damped - size_costs(sizes, scores, size_price) - margins))


def errors_of_gaps(scores: np.ndarray) -> np.ndarray:
    """The standard error of each size's gap to the largest, from (folds, sizes) scores."""
    return np.nan_to_num(standard_error(scores - scores[:, -1:]))


def standard_error(by_fold: np.ndarray) -> np.ndarray:
    """The standard error of the mean over the first axis, or zero if there is one fold."""
    if len(by_fold) < 2:
        return np.zeros(by_fold.shape[1:])
    return by_fold.std(axis=0, ddof=1) / np.sqrt(len(by_fold))
