"""Logistic regression by L-BFGS, compiled.

scikit-learn stops its solver well short of the optimum, so only the same steps give the same
model. These are the steps of L-BFGS-B without bounds (Byrd, Lu, Nocedal and Zhu, 1995), with the
line search of Moré and Thuente (1994), and with the constants that SciPy and scikit-learn use.
"""

import math

import numpy as np

from evosel.kernels import jit

_REMEMBERED_STEPS = 10
_ENOUGH_DECREASE, _ENOUGH_FLATTENING = 1e-3, 0.9  # the Wolfe conditions
_MOST_LINE_TRIALS = 20
_SMALLEST_PROGRESS = 64 * np.finfo(float).eps
_FASTMATH = {"reassoc", "contract", "arcp", "nnan", "nsz"}
_ROWS_A_LOGARITHM = 64
_TAYLOR_SERIES = np.array([1 / math.factorial(term) for term in range(9, -1, -1)])


def probabilities(margins: np.ndarray) -> np.ndarray:
    """The class probabilities for (outputs, rows) margins. One output is the second class's."""
    if len(margins) == 1:
        return 1 / (1 + np.exp(-np.maximum(margins, -40)))
    odds = np.exp(margins - margins.max(axis=0))
    return odds / odds.sum(axis=0)


@jit
def fit_logistic(
    columns: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    penalties: np.ndarray,
    coefficients: np.ndarray,
    tolerance: float,
    max_iter: int,
) -> tuple[float, int]:
    """Improve `coefficients` in place, and return the loss and the iterations that it took.

    Args:
        columns: (k, m), a row for each column of the table. The intercept is a row of ones.
        targets: (c, m), 1 where a row is of that class. Two classes have only the second's.
        weights: (m,), which sum to 1.
        penalties: (k,), each column's L2 penalty.
        coefficients: (c, k), the starting point.
        tolerance: it stops when no element of the gradient is larger.
        max_iter: the most iterations. It is also the answer if a line search fails.
    """
    point = coefficients.reshape(-1)
    size = len(point)
    work = np.empty((len(targets) + 2, len(weights)))
    gradient, direction = np.empty(size), np.empty(size)
    moves, changes = np.empty((_REMEMBERED_STEPS, size)), np.empty((_REMEMBERED_STEPS, size))
    loss = _loss(columns, targets, weights, penalties, point, gradient, work)
    for iteration in range(max_iter):
        if _largest(gradient) <= tolerance:
            return loss, iteration
        _find_direction(gradient, moves, changes, iteration, direction)
        start, first_gradient, first_loss = point.copy(), gradient.copy(), loss
        first_slope = _dot(gradient, direction)
        step = 1.0 if iteration else 1 / math.sqrt(_dot(direction, direction))
        best, far_end = (0.0, loss, first_slope), math.nan
        for _ in range(_MOST_LINE_TRIALS):
            for i in range(size):
                point[i] = start[i] + step * direction[i]
            loss = _loss(columns, targets, weights, penalties, point, gradient, work)
            slope = _dot(gradient, direction)
            decreased = loss <= first_loss + _ENOUGH_DECREASE * step * first_slope
            if decreased and abs(slope) <= -_ENOUGH_FLATTENING * first_slope:
                break
            step, best, far_end = _next_step(best, (step, loss, slope), far_end)
        else:
            return loss, max_iter
        if first_loss - loss <= _SMALLEST_PROGRESS * max(first_loss, 1.0):
            return loss, iteration + 1
        slot = iteration % _REMEMBERED_STEPS
        for i in range(size):
            moves[slot, i] = point[i] - start[i]
            changes[slot, i] = gradient[i] - first_gradient[i]
    return loss, max_iter


@jit
def _find_direction(
    gradient: np.ndarray, moves: np.ndarray, changes: np.ndarray, done: int, direction: np.ndarray
) -> None:
    """The two-loop recursion over the last of the `done` steps."""
    for i in range(len(gradient)):
        direction[i] = -gradient[i]
    if not done:
        return
    oldest = max(done - _REMEMBERED_STEPS, 0)
    shares, curvatures = np.empty(_REMEMBERED_STEPS), np.empty(_REMEMBERED_STEPS)
    for step in range(done - 1, oldest - 1, -1):
        slot = step % _REMEMBERED_STEPS
        curvatures[slot] = _dot(moves[slot], changes[slot])
        shares[slot] = _dot(moves[slot], direction) / curvatures[slot]
        _add(direction, -shares[slot], changes[slot])
    last = (done - 1) % _REMEMBERED_STEPS
    scale = curvatures[last] / _dot(changes[last], changes[last])
    for i in range(len(direction)):
        direction[i] *= scale
    for step in range(oldest, done):
        slot = step % _REMEMBERED_STEPS
        correction = _dot(changes[slot], direction) / curvatures[slot]
        _add(direction, shares[slot] - correction, moves[slot])


Trial = tuple[float, float, float]  # a step's length, and the loss and its slope there


@jit
def _next_step(best: Trial, trial: Trial, far_end: float) -> tuple[float, Trial, float]:
    """The next length to try, the best trial so far, and the other end of the bracket, or NaN.

    The loss is convex, so the fourth case of Moré and Thuente cannot arise.
    """
    (start, start_loss, start_slope), (step, loss, slope) = best, trial
    width = step - start
    theta = 3 * (start_loss - loss) / width + start_slope + slope
    gamma = math.copysign(math.sqrt(max(theta**2 - start_slope * slope, 0.0)), width)
    cubic = start + width * (gamma - start_slope + theta) / (2 * gamma - start_slope + slope)
    if loss > start_loss:
        quadratic = start + width * start_slope / ((start_loss - loss) / width + start_slope) / 2
        is_nearer = abs(cubic - start) <= abs(quadratic - start)
        return cubic if is_nearer else (cubic + quadratic) / 2, best, step
    secant = step - width * slope / (slope - start_slope)
    if slope * start_slope < 0:
        return cubic if abs(cubic - step) > abs(secant - step) else secant, trial, start
    farthest = step + 4 * width if math.isnan(far_end) else step + 0.66 * (far_end - step)
    if gamma == 0 or (cubic - step) * width <= 0:
        cubic = farthest
    if math.isnan(far_end):
        nearest = step + 1.1 * width if start else 0.0
        return max(min(max(cubic, secant), farthest), nearest), trial, far_end
    return (
        step
        + width * min((cubic - step) / width, (secant - step) / width, (farthest - step) / width),
        trial,
        far_end,
    )


@jit(fastmath=_FASTMATH)
def _loss(
    columns: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    penalties: np.ndarray,
    point: np.ndarray,
    gradient: np.ndarray,
    work: np.ndarray,
) -> float:
    """The mean log loss with its penalty. Its gradient goes in `gradient`."""
    n_outputs = len(targets)
    coefficients = point.reshape(n_outputs, -1)
    margins, tops, totals = work[:n_outputs], work[n_outputs], work[n_outputs + 1]
    slopes = gradient.reshape(n_outputs, -1)
    if n_outputs == 1:
        np.dot(point, columns, margins[0])
        loss = _two_classes(margins[0], targets[0], weights, totals)
        np.dot(columns, margins[0], gradient)
    else:
        np.dot(coefficients, columns, margins)
        loss = _many_classes(margins, targets, weights, tops, totals)
        np.dot(margins, columns.T, slopes)
    for output in range(n_outputs):
        for column in range(len(penalties)):
            pull = penalties[column] * coefficients[output, column]
            slopes[output, column] += pull
            loss += pull * coefficients[output, column] / 2
    return loss


@jit(fastmath=_FASTMATH)
def _two_classes(
    margins: np.ndarray, targets: np.ndarray, weights: np.ndarray, totals: np.ndarray
) -> float:
    """Return the log loss, and turn the margins into its slopes. `totals` is room to work in."""
    loss = 0.0
    for row in range(len(margins)):
        margin = margins[row]
        odds = _exp(-abs(margin))
        totals[row] = 1 + odds
        loss += weights[row] * (max(margin, 0.0) - targets[row] * margin)
        margins[row] = weights[row] * ((1.0 if margin > 0 else odds) / (1 + odds) - targets[row])
    return loss + _weighted_logarithms(totals, weights)


@jit(fastmath=_FASTMATH)
def _many_classes(
    margins: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    tops: np.ndarray,
    totals: np.ndarray,
) -> float:
    """The same for a row of margins a class."""
    for row in range(len(tops)):
        tops[row], totals[row] = margins[0, row], 0.0
    for output in range(1, len(margins)):
        for row in range(len(tops)):
            tops[row] = max(tops[row], margins[output, row])
    loss = 0.0
    for output in range(len(margins)):
        margin, target = margins[output], targets[output]
        for row in range(len(tops)):
            below_top = margin[row] - tops[row]
            loss -= weights[row] * target[row] * below_top
            margin[row] = _exp(below_top)
            totals[row] += margin[row]
    loss += _weighted_logarithms(totals, weights)
    for row in range(len(tops)):
        totals[row] = 1 / totals[row]
    for output in range(len(margins)):
        margin, target = margins[output], targets[output]
        for row in range(len(tops)):
            margin[row] = weights[row] * (margin[row] * totals[row] - target[row])
    return loss


@jit(fastmath={"contract"})
def _exp(x: float) -> float:
    """`exp(x)` for x <= 0, to within 1e-14. Unlike the library's, it runs on whole vectors.

    It is the Taylor series of `exp(x / 32)`, squared five times.
    """
    x = max(x, -36.0) * (1 / 32)
    power = 0.0
    for coefficient in _TAYLOR_SERIES:
        power = power * x + coefficient
    for _ in range(5):
        power *= power
    return power


@jit(fastmath=_FASTMATH)
def _weighted_logarithms(values: np.ndarray, weights: np.ndarray) -> float:
    """Logarithms are slow, so rows of equal weight share the logarithm of their product."""
    total = 0.0
    for start in range(0, len(values), _ROWS_A_LOGARITHM):
        some = values[start : start + _ROWS_A_LOGARITHM]
        their_weights = weights[start : start + _ROWS_A_LOGARITHM]
        product, unequal = 1.0, 0
        for row in range(len(some)):
            product *= some[row]
            unequal += their_weights[row] != their_weights[0]
        if unequal:
            for row in range(len(some)):
                total += their_weights[row] * math.log(some[row])
        else:
            total += their_weights[0] * math.log(product)
    return total


@jit(fastmath=_FASTMATH)
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@jit
def _add(total: np.ndarray, factor: float, values: np.ndarray) -> None:
    for i in range(len(total)):
        total[i] += factor * values[i]


@jit
def _largest(values: np.ndarray) -> float:
    largest = 0.0
    for value in values:
        largest = max(largest, abs(value))
    return largest
