"""Turns the judges' predictions into the chance that each label is wrong.

The model is that every row has a true label, which the judges predict, and that some share of the
rows were then given another. That share is estimated from the table. It is near zero where classes
merely overlap, since the rows that the judges are surest of are then all labelled as predicted.
"""

import numpy as np

from evosel.data.budget import Budget

_MOST_FITTED_ROWS = 5_000
_LEAST_NOISE, _MOST_NOISE = 1e-3, 0.45
_SUREST_SHARE = 0.2
# Among the surest rows, fewer disputed labels than this may just be a rare class that overlaps.
_EVIDENT_NOISE = 0.05
_WEIGHT_PENALTY, _OFFSET_PENALTY = 0.01, 0.5
_DEGREES_OF_FREEDOM = 4
_ROWS_A_SCALE = 300


def class_chances(
    predictions: np.ndarray,
    labels: np.ndarray,
    rng: np.random.Generator,
    budget: Budget,
    noise: float = 0.0,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's probability of each true class, and the chance that its label is wrong."""
    n_rows, n_classes = predictions.shape[1:]
    sample = rng.permutation(n_rows)[:_MOST_FITTED_ROWS]
    known = predictions[:, sample], labels[sample], budget
    # Row c of `confusions` says which labels a mislabelled row of class c gets. At first, any.
    confusions = (1 - np.eye(n_classes)) / (n_classes - 1)
    probabilities = _blended(predictions, _fit_blend(*known, confusions, _LEAST_NOISE)[0])

    confusions = _confusions(probabilities, labels)
    blend, noise = _fit_blend(*known, confusions, max(noise, _least_noise(probabilities, labels)))
    probabilities = _blended(predictions, blend)
    if_right = (1 - noise) * probabilities[np.arange(n_rows), labels]
    if_wrong = noise * (probabilities * confusions.T[labels]).sum(axis=1)
    return probabilities, if_wrong / (if_right + if_wrong)


def value_chances(predictions: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's predicted value, and the chance that its own value is wrong.

    A right value's error has Student's distribution, with the scale of the rows that are predicted
    alike. A wrong value may lie anywhere in the target's range.
    """
    from scipy.optimize import nnls
    from scipy.stats import t

    predicted = nnls(predictions.T, values)[0] @ predictions
    errors, scales = np.abs(values - predicted), np.empty(len(values))
    for rows in np.array_split(np.argsort(predicted), max(len(values) // _ROWS_A_SCALE, 1)):
        scales[rows] = np.median(errors[rows])
    scales = np.maximum(scales, errors.mean() / 4 + 1e-9) / t.ppf(0.75, _DEGREES_OF_FREEDOM)
    if_right = t.pdf(errors, _DEGREES_OF_FREEDOM, scale=scales)
    if_wrong, noise = 1 / max(np.ptp(values), 1.0), 0.05
    for _ in range(30):  # expectation-maximisation
        chances = noise * if_wrong / (noise * if_wrong + (1 - noise) * if_right)
        noise = np.clip(chances.mean(), _LEAST_NOISE, _MOST_NOISE)
    return predicted, chances


def _blended(predictions: np.ndarray, blend: np.ndarray) -> np.ndarray:
    """The class probabilities for a `blend`: a weight for each judge, then an offset a class."""
    from scipy.special import softmax

    weights, offsets = np.split(blend, [len(predictions)])
    return softmax(np.tensordot(weights, predictions, 1) + offsets, axis=1)


def _fit_blend(
    predictions: np.ndarray,
    labels: np.ndarray,
    budget: Budget,
    confusions: np.ndarray,
    least_noise: float,
) -> tuple[np.ndarray, float]:
    """The blend, and the share of wrong labels, under which the given labels are likeliest."""
    from scipy.optimize import minimize

    n_judges, _, n_classes = predictions.shape
    predictions = predictions.astype(float)
    if_right, if_wrong = np.eye(n_classes)[labels], confusions.T[labels]
    penalties = np.repeat([_WEIGHT_PENALTY, _OFFSET_PENALTY], [n_judges, n_classes])

    def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        budget.check_time()
        blend, noise = parameters[:-1], parameters[-1]
        probabilities = _blended(predictions, blend)
        joint = probabilities * ((1 - noise) * if_right + noise * if_wrong)
        likelihoods = joint.sum(axis=1, keepdims=True)
        by_output = probabilities - joint / likelihoods
        by_blend = np.append(np.tensordot(predictions, by_output, 2), by_output.sum(axis=0))
        by_noise = (probabilities * (if_right - if_wrong) / likelihoods).sum()
        loss = penalties @ blend**2 - np.log(likelihoods).sum()
        return loss, np.append(by_blend + 2 * penalties * blend, by_noise)

    start = np.concatenate(
        [np.full(n_judges, 8 / n_judges), np.zeros(n_classes), [max(least_noise, 0.05)]]
    )
    bounds = [(0, None)] * n_judges + [(None, None)] * n_classes + [(least_noise, _MOST_NOISE)]
    found = minimize(loss_and_gradient, start, jac=True, bounds=bounds, options={"ftol": 1e-6}).x
    return found[:-1], float(found[-1])


def _least_noise(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """The share of disputed labels among the clearest rows, if it is too high to be overlap.

    Where the judges know little, the likelihood alone cannot tell wrong labels from a rare class.
    """
    surest = np.argsort(-probabilities.max(axis=1))[: int(_SUREST_SHARE * len(labels)) + 1]
    share = np.mean(probabilities[surest].argmax(axis=1) != labels[surest])
    error = np.sqrt(share * (1 - share) / len(surest))
    return min(share, _MOST_NOISE) if share - 2 * error >= _EVIDENT_NOISE else _LEAST_NOISE


def _confusions(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each class, the shares of the other labels among the clearer half of its rows."""
    n_classes = probabilities.shape[1]
    predicted, sureness = probabilities.argmax(axis=1), probabilities.max(axis=1)
    counts = np.full((n_classes, n_classes), 2.0)  # so that a few rows do not decide
    for code in np.unique(predicted):
        rows = np.flatnonzero(predicted == code)
        clearer = rows[sureness[rows] >= np.median(sureness[rows])]
        counts[code] += np.bincount(labels[clearer], minlength=n_classes)
    np.fill_diagonal(counts, 0)
    return counts / counts.sum(axis=1, keepdims=True)
