"""What a column holds, in a few words."""

from typing import Any, NamedTuple

import numpy as np

from .._engine.arrays import power_of_two_near
from .._text import counted, format_number, printable


class Summary(NamedTuple):
    name: str
    kind: str
    missing: float  # a share of the rows
    values: str


def summarise(name: str, kind: str, categories: list[Any], column: np.ndarray) -> Summary:
    """`column` holds numbers, seconds since 1970 or places in `categories`; NaN if missing."""
    present = column[~np.isnan(column)].astype(np.float64)
    if len(present) == 0:
        values = "none"
    elif kind == "category":
        sizes = np.bincount(present.astype(int))
        commonest = f"{printable(categories[sizes.argmax()])} ({sizes.max() / len(column):.0%})"
        values = f"{counted(int(np.count_nonzero(sizes)), 'level')}; commonest {commonest}"
    else:
        unit = power_of_two_near(np.abs(present).max())  # keeps the mean of two in range
        figures = present.min(), np.median(present / unit) * unit, present.max()
        least, median, most = map(_date if kind == "date" else format_number, figures)
        values = (
            f"always {least}" if figures[0] == figures[2] else f"{least} to {most}; median {median}"
        )
    return Summary(name, kind, 1 - len(present) / len(column), values)


def _date(seconds: float) -> str:
    return str(np.datetime_as_string(np.datetime64(round(seconds), "s"), unit="auto"))
