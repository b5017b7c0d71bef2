"""Which cells are one category: spellings within a file, and the categories that a model knows."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

from .cells import Cells, fold, normalize
from .numbers import MARKS, parse_number

_WORD = re.compile(r"[^\W\d_]+")


def merge_spellings(cells: Cells, labels: set[str]) -> tuple[dict[str, str], str | None]:
    """The commonest spelling of each of `labels` that has several, and a note if there are any."""
    if not (variants := _variants(labels)):
        return {}, None
    counts: Counter[str] = Counter()
    for text, count in zip(cells.texts, cells.counts.tolist(), strict=True):
        counts[text] += count
    groups = [sorted(group, key=lambda text: (-counts[text], text)) for group in variants]
    usual, other = min(groups)[:2]
    more = f", and likewise for {len(groups) - 1} more" if len(groups) > 1 else ""
    where = f"in column {cells.name!r}{more}."
    if case_matters(labels):
        return {}, f"Kept {other!r} and {usual!r} apart {where}"
    merged = {text: group[0] for group in groups for text in group}
    return merged, f"Read {other!r} as {usual!r} {where}"


def match_categories(
    texts: list[str], labels: set[str], categories: Sequence[Any], mark: str | None
) -> list[Any]:
    """The known category that each text means; else itself if among `labels`, and else None."""
    exact = spellings_of(categories)
    matches = {text: exact[text] for text in texts if text in exact}
    unknown = labels - exact.keys()
    if not unknown:
        return [matches.get(text) for text in texts]

    by_case, by_value = _by_case_and_value(exact)
    values = {text: _value(text, mark or ".") for text in texts}
    spellings_of_value = Counter(values.values())
    keeps_case = case_matters(labels)
    for text in unknown:
        found = [one for one in by_case[fold(text)] if not (keeps_case and one in values)]
        if not found and (value := values[text]) is not None:
            # Text codes that the file itself tells apart, such as 007 and 7, stay apart.
            alone = spellings_of_value[value] == 1
            found = [one for one in by_value[value] if alone or not isinstance(one, str)]
        matches[text] = found[0] if len(found) == 1 else text
    return [matches.get(text) for text in texts]


def spellings_of(categories: Sequence[Any]) -> dict[str, Any]:
    return {normalize(str(category)): category for category in categories}


def resemblance(categories: Sequence[Any]) -> Callable[[str, str | None], bool]:
    """Tells whether a text, under a decimal mark, could match one of these by case or by value."""
    indexes = functools.cache(lambda: _by_case_and_value(spellings_of(categories)))

    def resembles(text: str, mark: str | None) -> bool:
        by_case, by_value = indexes()
        return fold(text) in by_case or (bool(by_value) and _value(text, mark or ".") in by_value)

    return resembles


def _by_case_and_value(exact: dict[str, Any]) -> tuple[dict[str, list[Any]], dict[Any, list[Any]]]:
    by_case, by_value = defaultdict(list), defaultdict(list)
    for spelling, category in exact.items():
        by_case[fold(spelling)].append(category)
        number = str(int(category)) if isinstance(category, bool) else spelling
        by_value[_value(number, ".")].append(category)
    by_value.pop(None, None)
    return by_case, by_value


def _variants(labels: set[str]) -> list[list[str]]:
    """The groups of labels that differ only by letter case, width or a final full stop."""
    groups = defaultdict(list)
    for text in labels:
        groups[fold(text)].append(text)
    return [group for group in groups.values() if len(group) > 1]


def case_matters(labels: set[str]) -> bool:
    """It does among short codes (Aa, Co, CO), and where variants are not plain ones (AaBb)."""
    if all(len(word) <= 2 for text in labels for word in _WORD.findall(text)):
        return True
    words = (word for group in _variants(labels) for text in group for word in _WORD.findall(text))
    return any(word not in (word.lower(), word.upper(), word.capitalize()) for word in words)


def _value(text: str, mark: str) -> Decimal | None:
    """The exact number that `text` spells, by `mark` if possible: long codes must not round."""
    for candidate in (mark, *MARKS):
        if (number := parse_number(text, candidate)) and not number.unit:
            # Beyond this size an "exponent" is part of a code, and Decimal refuses it.
            return Decimal(number.literal) if len(text.lower().partition("e")[2]) < 5 else None
    return None
