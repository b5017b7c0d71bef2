"""How a table writes numbers, dates and missing values."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import filterfalse

from ..columns import Notation
from .cells import Parser, is_missing, settle, tidy
from .dates import HAS_ORDER, ORDERS, parse_date
from .numbers import MARKS, parse_number

_USUAL_MARKS = {",": ".", ";": ","}  # beside each separator
_HAS_MARK = re.compile(r"[.,]")
_MOST_WITNESSES = 50  # columns


@dataclass
class Conventions:
    """The user's word comes first, then what the table shows, then what a model remembers.

    `notation`, `units` and `notes` record what was found in the columns that have been read.
    """

    decimal: str | None = None
    date_order: str | None = None
    missing: list[str] | None = None  # replaces the usual spellings in categories
    remembered: Notation = field(default_factory=Notation)
    separator: str | None = None
    heads: Callable[[], Iterable[list[str]]] = tuple  # the first cells of each column of text
    notation: Notation = field(default_factory=Notation)
    units: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @cached_property
    def shown_mark(self) -> str | None:
        return self.decimal or self._shown(parse_number, MARKS, _HAS_MARK) or self._known_mark

    @cached_property
    def shown_order(self) -> str | None:
        return self.date_order or self._shown(parse_date, ORDERS, HAS_ORDER)

    @property
    def likely_mark(self) -> str | None:
        # Where the comma separates cells, or nothing does, nobody means 1234 by 1.234.
        return self.shown_mark or ("." if self.separator in (",", None) else None)

    @property
    def _known_mark(self) -> str | None:
        """The training table's, unless another separator suggests that the locale has changed."""
        mark = self.remembered.get("decimal")
        is_alike = self.separator == self.remembered.get("separator")
        return mark if is_alike or _USUAL_MARKS.get(self.separator or "", mark) == mark else None

    def _shown(self, parse: Parser, choices: tuple[str, str], sign: re.Pattern[str]) -> str | None:
        """The convention on which all the columns that show one agree."""
        shown = []
        for cells in map(set, self.heads()):
            if not any(map(sign.search, cells)):
                continue
            texts = set(filterfalse(is_missing, map(tidy, cells)))
            choice = settle(texts, parse, choices)
            if choice and all(parse(text, choice) for text in texts):
                shown.append(choice)
                if len(shown) == _MOST_WITNESSES:
                    break
        return shown[0] if len(set(shown)) == 1 else None
