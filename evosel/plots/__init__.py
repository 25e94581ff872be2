"""Pictures of a result.

Each function draws on `ax`, or on a new figure that pyplot does not know of, and returns the
figure. None of them changes matplotlib's settings.
"""

try:
    import matplotlib
except ImportError as error:
    raise ImportError("plots need the extra evosel[plots]: pip install matplotlib") from error

from evosel.plots.explanations import reasons
from evosel.plots.figures import new_axes, new_figure, plain, save
from evosel.plots.fronts import front, size_curve
from evosel.plots.generations import convergence
from evosel.plots.regions import boundary

__all__ = [
    "boundary",
    "convergence",
    "front",
    "new_axes",
    "new_figure",
    "plain",
    "reasons",
    "save",
    "size_curve",
]
