"""What a whole table shows of how its columns are written, gathered a part at a time.

A cell's meaning can depend on rows far below it: `01/02/2024` on a later `13/02/2024`. So each
column has an observer, which says when a part cannot be read until more has been seen.
"""

from collections.abc import Sequence
from typing import Any

from .parsing.categories import match_categories, resemblance, spellings_of
from .parsing.cells import best_convention, fold, normalize
from .parsing.dates import HAS_ORDER, ORDERS, parse_date, short_years
from .parsing.inference import HAS_MARK
from .parsing.numbers import MARKS, parse_number
from .reader import TableReader

_MOST_STRANGERS = 10_000  # unknown categories that are kept, to tell whether letter case matters


class Observer:
    """Of a column whose reading is settled, such as one of Parquet's numbers."""

    def __init__(self, name: str) -> None:
        self.name, self.is_in_doubt = name, False

    def observe(self, part: TableReader) -> None:
        """Notes what the part shows in its `conventions`, which all parts share."""


class NumberObserver(Observer):
    """Waits for a cell that only one decimal mark explains."""

    def observe(self, part: TableReader) -> None:
        name, source, conventions = self.name, part.source, part.conventions
        if conventions.decimal or name in conventions.settled:
            return
        if source.plain_numbers(name, None) is not None:  # it has no marks
            return
        if source.plain_numbers(name, conventions.likely_mark) is not None:
            # No cell speaks against that mark, so a quick look for one that proves it will do.
            head = map(normalize, source.store.head(source.fields[name]))
            marks = (best_convention({text}, parse_number, MARKS) for text in head)
            mark, has_marks = next(filter(None, marks), None), True
        else:
            marked = set(filter(HAS_MARK.search, part.cells(name)[0].texts))
            mark, has_marks = best_convention(marked, parse_number, MARKS), bool(marked)
        if mark:
            conventions.settled[name] = mark
        self.is_in_doubt = not mark and (self.is_in_doubt or has_marks)


class DateObserver(Observer):
    """Waits for a day past the twelfth, and for all two-digit years that the model lacks."""

    has_orders = False

    def observe(self, part: TableReader) -> None:
        name, conventions = self.name, part.conventions
        needs_order = not (conventions.date_order or name in conventions.settled)
        needs_years = fold(name) not in conventions.remembered.get("last_years", {})
        if not (needs_order or needs_years) or part.source.plain_dates(name) is not None:
            return
        texts = part.cells(name)[0].texts
        if needs_order and (ordered := set(filter(HAS_ORDER.match, texts))):
            self.has_orders = True
            if order := best_convention(ordered, parse_date, ORDERS):
                conventions.settled[name] = order
        if needs_years and (years := short_years(texts)):
            conventions.years.setdefault(name, set()).update(years)
        lacks_order = self.has_orders and name not in conventions.settled
        self.is_in_doubt = lacks_order or name in conventions.years


class CategoryObserver(Observer):
    """Whether `007` is the known `7`, or `A` the known `a`, depends on the column's other cells."""

    def __init__(self, name: str, known: Sequence[Any]) -> None:
        super().__init__(name)
        self._known, self._exact = known, spellings_of(known)
        self._resembles = resemblance(known)
        self._has_text = any(isinstance(category, str) for category in known)
        self._seen: set[str] = set()
        self._labels: set[str] = set()  # of those seen, the ones that are not missing values
        self._matches: dict[str, Any] | None = self._exact
        self._mark: str | None = None

    def observe(self, part: TableReader) -> None:
        cells, _ = part.cells(self.name)
        if not (new := set(cells.texts) - self._seen):
            return
        labels, self._mark = part.labels(cells) & new, part.mark_of_categories(self.name)
        unknown = labels - self._exact.keys()
        alike = {text for text in unknown if self._resembles(text, self._mark)}
        if len(self._labels) > len(self._exact) + _MOST_STRANGERS:
            new -= unknown - alike
        self._seen |= new
        self._labels |= labels & new
        if alike:
            self._matches, self.is_in_doubt = None, self._has_text

    def meanings(self, texts: list[str], labels: set[str]) -> list[Any]:
        """As `match_categories` would give them for the whole table."""
        if self._matches is None:
            seen = list(self._seen)
            found = match_categories(seen, self._labels, self._known, self._mark)
            self._matches = self._exact | dict(zip(seen, found, strict=True))
        matches = self._matches
        return [matches.get(text, text if text in labels else None) for text in texts]
