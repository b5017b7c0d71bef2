"""The number that stands for a category in a model's matrix."""

import contextlib
import math
from collections import Counter
from decimal import Decimal
from functools import cached_property
from typing import Any

from .._io.columns import Notation
from .._io.tables.parsing.categories import case_matters
from .._io.tables.parsing.cells import fold, is_missing, normalize

UNSEEN = -math.inf  # for a category that training did not see


class CategoryNumbers(dict[Any, float]):
    """By value. Unless `only_text` will be looked up, also by the numbers that texts spell."""

    def __init__(self, categories: list[Any], notation: Notation, only_text: bool = False) -> None:
        self._texts = [one for one in categories if isinstance(one, str)]
        self._is_from_file = "separator" in notation
        if self._texts and not only_text:
            self.update(_by_meaning(categories))
        self.update((category, number) for number, category in enumerate(categories))

    def __missing__(self, value: Any) -> float:
        """Reading a training file tidied its spellings, so the same ones must be found again."""
        if not (self._is_from_file and isinstance(value, str)):
            return UNSEEN
        if (text := normalize(value)) in self:
            return self[text]
        return math.nan if is_missing(text) else self._by_case.get(fold(text), UNSEEN)

    @cached_property
    def _by_case(self) -> dict[str, float]:
        if case_matters(set(self._texts)):
            return {}
        counts = Counter(keys := list(map(fold, self._texts)))
        pairs = zip(keys, self._texts, strict=True)
        return {key: self[text] for key, text in pairs if counts[key] == 1}


def _by_meaning(categories: list[Any]) -> dict[Any, int]:
    """A file's categories "7" and "true" are 7 and True in a data frame, unless "07" is one too."""
    numbers_of: dict[Any, list[int]] = {}
    for number, text in enumerate(map(str, categories)):
        with contextlib.suppress(ValueError, ArithmeticError):
            meaning = text.lower() == "true" if text.lower() in ("true", "false") else Decimal(text)
            key = int(meaning) if meaning % 1 == 0 else float(meaning)
            numbers_of.setdefault(key, []).append(number)
    return {key: numbers[0] for key, numbers in numbers_of.items() if len(numbers) == 1}


def unseen_warning(name: str, count: int, n_rows: int, example: str = "") -> str:
    """Only commands give an `example`: in Python, warnings end up in a server's log."""
    return (
        f"Column {name!r} has a category that training did not see, {example}in {count:,} of "
        f"{n_rows:,} rows; these count as missing."
    )
