"""What an importer finds out about a model, and how the libraries' comparisons become ours."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..._io.extras import needing


class Source(NamedTuple):
    """A model as Treelite has read it, with all else that is needed to predict as it did."""

    library: str
    trees: Any  # a treelite.Model
    thresholds: Callable[[np.ndarray], np.ndarray]  # gives ours: a float64 at most that goes left
    names: list[str] | None = None
    categories: dict[int, Any] | None = None  # by column: a list, or a dict by the trees' codes
    classes: list[np.ndarray] | None = None  # of each output; empty for a regressor; None: unknown
    columns: np.ndarray | None = None  # the table's column for each of Treelite's, if they differ
    scale: float = 1.0  # of the scores, before the link


def treelite() -> Any:
    with needing("export"):
        import treelite
        import treelite.sklearn

    return treelite


def refusal(library: str, what: str) -> ValueError:
    return ValueError(f"This {library} model cannot be converted: {what}.")


def at_most_in_float32(thresholds: np.ndarray) -> np.ndarray:
    """The greatest float64 values that, rounded to float32, are at most these."""
    with np.errstate(over="ignore"):
        last = thresholds.astype(np.float32)
        last = np.where(last > thresholds, np.nextafter(last, np.float32(-np.inf)), last)
        middle = (last.astype(np.float64) + np.nextafter(last, np.float32(np.inf))) / 2
        return np.where(middle.astype(np.float32) > last, np.nextafter(middle, -np.inf), middle)


def categories_in(X: Any) -> dict[int, list[Any]]:
    """By position, the categories of a data frame's categorical columns, in their coded order."""
    return {
        index: dtype.categories.tolist()
        for index, dtype in enumerate(X.dtypes)
        if dtype.name == "category"
    }
