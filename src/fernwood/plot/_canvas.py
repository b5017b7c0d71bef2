"""What all plots share: their axes, their colours, and text that stays text."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from .._io.extras import needing
from .._text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_NAMED_CLASSES = 20
TEXT_RULES: dict[str, Any] = {"usetex": False, "parse_math": True}  # what `escaped` relies on


@contextmanager
def drawing(ax: "Axes | None", size: tuple[float, float] | None = None) -> Iterator["Axes"]:
    """`ax`, or a new figure's. Text made meanwhile follows `TEXT_RULES`."""
    with needing("plot"):
        import matplotlib
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    with matplotlib.rc_context({"text.usetex": False, "text.parse_math": True}):
        yield ax


def escaped(value: Any, width: int | None = None) -> str:
    """A user's text, cut to `width` in the middle. Matplotlib would take `$` for mathematics."""
    text = printable(value, width)
    if text.startswith("_"):
        text = "\N{ZERO WIDTH SPACE}" + text  # or a legend would leave it out
    return text.replace("$", r"\$")


def class_colours(n_classes: int) -> np.ndarray:
    """Red, green and blue for each class."""
    from matplotlib import colormaps

    if n_classes > MOST_NAMED_CLASSES:
        return colormaps["turbo"](np.linspace(0, 1, n_classes))[:, :3]
    return colormaps["tab20"](np.r_[0:20:2, 1:20:2][:n_classes])[:, :3]  # the strong ones first


def tint(colours: np.ndarray, strength: float) -> np.ndarray:
    return 1 - strength * (1 - colours)


def column_names(model: Any, n_columns: int) -> list[str]:
    return list(getattr(model, "feature_names_in_", [f"x{index}" for index in range(n_columns)]))
