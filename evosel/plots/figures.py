"""Makes, labels and saves figures without pyplot."""

import io
import os
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from evosel.atomic import write_atomically
from evosel.text import printable


class _Figure(Figure):
    """A notebook shows it even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()


def new_figure(size: tuple[float, float] = (7, 4.5)) -> Any:
    """An empty figure of that many inches."""
    return _Figure(figsize=size, layout="constrained")


def new_axes(ax: Axes | None = None, size: tuple[float, float] = (7, 4.5)) -> Any:
    """`ax` itself, or the axes of a new figure."""
    if ax is None:
        ax = new_figure(size).add_subplot()
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def plain(value: object, longest: int = 50) -> str:
    """Text that matplotlib shows as it is: no mathematics, and no hiding from legends."""
    text = printable(value)
    text = text if len(text) <= longest else text[: longest - 1] + "…"
    return ("\u200b" if text.startswith("_") else "") + text.replace("$", r"\$")


def save(figure: Figure, path: str | os.PathLike[str]) -> None:
    """Write a figure atomically, in the format that the extension names."""
    with write_atomically(path) as temporary:
        figure.savefig(temporary, dpi=150, format=Path(path).suffix[1:] or "png")
