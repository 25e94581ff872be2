"""A three-layer sigmoid network, trained by back-propagation one pattern at a time."""

import time
from collections.abc import Iterator

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin

from evosel.kernels import jit

Weights = tuple[np.ndarray, np.ndarray]

_STAGES = 40


class Network(ClassifierMixin, BaseEstimator):
    """One output a class and squared error, with momentum. Weights start within 0.5 of zero.

    Attributes:
        seconds_: the processor time that training took.
        stages_: the weights after various numbers of epochs, up to the last.
    """

    def __init__(
        self,
        hidden: int = 5,
        epochs: int = 5000,
        rate: float = 0.1,
        momentum: float = 0.9,
        random_state: int | None = None,
    ) -> None:
        self.hidden, self.epochs, self.rate, self.momentum = hidden, epochs, rate, momentum
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray) -> Network:
        """Train on the rows in one random order, the same in every epoch."""
        rng = np.random.default_rng(self.random_state)
        self.classes_, labels = np.unique(y, return_inverse=True)
        order = rng.permutation(len(labels))
        inputs, targets = _with_bias(X)[order], np.eye(len(self.classes_))[labels[order]]
        shapes = (self.hidden, inputs.shape[1]), (targets.shape[1], self.hidden + 1)
        weights = tuple(rng.uniform(-0.5, 0.5, shape) for shape in shapes)
        steps = tuple(np.zeros(shape) for shape in shapes)
        job = inputs, targets, *weights, *steps, float(self.rate), float(self.momentum)
        train(*job, 0)  # compiles before the clock starts
        self.stages_: dict[int, Weights] = {}
        done, began = 0, time.thread_time()
        for epoch in np.unique(np.geomspace(1, self.epochs, _STAGES).round()).astype(int).tolist():
            train(*job, epoch - done)
            self.stages_[epoch], done = (weights[0].copy(), weights[1].copy()), epoch
        self.seconds_ = time.thread_time() - began
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        """The class whose output is highest."""
        return self.classes_[outputs(X, self.stages_[self.epochs]).argmax(axis=1)]

    def staged_predict(self, X: np.ndarray) -> Iterator[np.ndarray]:
        """The predictions at each of `stages_`."""
        return (self.classes_[outputs(X, stage).argmax(axis=1)] for stage in self.stages_.values())


def outputs(X: np.ndarray, weights: Weights) -> np.ndarray:
    """The output units for each row."""
    return expit(_with_bias(expit(_with_bias(X) @ weights[0].T)) @ weights[1].T)


def _with_bias(X: np.ndarray) -> np.ndarray:
    return np.column_stack((np.asarray(X, float), np.ones(len(X))))


@jit
def train(
    inputs: np.ndarray,
    targets: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    lower_step: np.ndarray,
    upper_step: np.ndarray,
    rate: float,
    momentum: float,
    epochs: int,
) -> None:
    """Update the weights and their last steps in place. The last input is the constant 1."""
    hidden, output = np.ones(len(lower) + 1), np.empty(len(upper))
    hidden_error, output_error = np.empty(len(lower)), np.empty(len(upper))
    for _ in range(epochs):
        for row in range(len(inputs)):
            _activate(lower, inputs[row], hidden)
            _activate(upper, hidden, output)
            for k in range(len(upper)):
                output_error[k] = (targets[row, k] - output[k]) * output[k] * (1 - output[k])
            for j in range(len(lower)):
                blame = 0.0
                for k in range(len(upper)):
                    blame += output_error[k] * upper[k, j]
                hidden_error[j] = blame * hidden[j] * (1 - hidden[j])
            _descend(upper, upper_step, output_error, hidden, rate, momentum)
            _descend(lower, lower_step, hidden_error, inputs[row], rate, momentum)


@jit(inline="always")
def _activate(weights: np.ndarray, below: np.ndarray, units: np.ndarray) -> None:
    for unit in range(len(weights)):
        total = 0.0
        for source in range(len(below)):
            total += weights[unit, source] * below[source]
        units[unit] = 1 / (1 + np.exp(-total))


@jit(inline="always")
def _descend(
    weights: np.ndarray,
    step: np.ndarray,
    error: np.ndarray,
    below: np.ndarray,
    rate: float,
    momentum: float,
) -> None:
    for unit in range(len(weights)):
        for source in range(len(below)):
            step[unit, source] = rate * error[unit] * below[source] + momentum * step[unit, source]
            weights[unit, source] += step[unit, source]
