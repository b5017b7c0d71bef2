"""A column of text as its distinct cells, so that Python looks at each spelling only once."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...._text import quoted

MISSING = ("", "?", "na", "n/a", "nan", "null", "#n/a")
_QUOTED_AFTER_SPACES = re.compile(r' +"(.*)" *')

# Reads a cell under a convention (a decimal mark, a date order); None if that makes no sense of it.
Parser = Callable[[str, str], Any]


def normalize(text: str) -> str:
    """Remove the differences that nobody sees: spacing, padding and how accents are stored."""
    if inside := _QUOTED_AFTER_SPACES.fullmatch(text):  # DuckDB leaves these quotes on
        text = inside[1].replace('""', '"')
    return " ".join(unicodedata.normalize("NFC", text).replace("\0", "").split())


def fold(text: str) -> str:
    """What spellings of one name share, whatever their letter case, width or final full stop."""
    return unicodedata.normalize("NFKC", normalize(text)).casefold().removesuffix(".")


class Headers:
    """A table's column names, to be found by others that are spelled a little differently."""

    def __init__(self, names: Iterable[str]) -> None:
        self.by_key: dict[str, list[str]] = defaultdict(list)
        for name in names:
            self.by_key[self.key(name)].append(name)

    @staticmethod
    def key(name: str) -> str:
        return fold(name).replace(" ", "_")  # as LightGBM stores names

    def alike(self, name: str) -> list[str]:
        """The headers that fit best: the same, but for letter case, or also for underscores."""
        found = self.by_key.get(self.key(name), [])
        if name in found:
            return [name]
        return [one for one in found if len(found) > 1 and fold(one) == fold(name)] or found


def error_with_option(message: str, option: str) -> ValueError:
    """An error that an option can cure. Only commands that have the option add it to `message`."""
    error = ValueError(message)
    error.option = option  # type: ignore[attr-defined]
    return error


def is_missing(text: str) -> bool:
    return text.lower() in MISSING


def best_convention(texts: set[str], parse: Parser, conventions: Sequence[str]) -> str | None:
    """The convention, of two, that reads more of `texts`; None if they read as many."""
    return reads_more({one: [parse(text, one) for text in texts] for one in conventions})


def reads_more(readings: dict[str, list[Any]]) -> str | None:
    """The same, from what each convention makes of the texts."""
    first, second = readings
    lead = readings[first].count(None) - readings[second].count(None)
    return None if lead == 0 else first if lead < 0 else second


@dataclass(frozen=True)
class Cells:
    """A column's distinct texts, and how many rows hold each."""

    name: str
    texts: list[str]
    counts: np.ndarray
    place: Callable[[np.ndarray], tuple[int, str]]  # the first of some marked texts, and where
    is_private: bool = False  # then no message quotes a cell, since it may end up in a server's log

    @cached_property
    def present(self) -> np.ndarray:
        return np.array([not is_missing(text) for text in self.texts], bool)

    def error(self, faulty: np.ndarray, complaint: str, option: str = "") -> ValueError:
        """An error about the first row whose text is marked in `faulty`."""
        index, place = self.place(faulty)
        text = "a cell" if self.is_private else quoted(self.texts[index])
        cell = f"{text} in column {quoted(self.name)}"
        return error_with_option(f"{place}: {cell} {complaint}.", option)
