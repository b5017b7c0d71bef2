"""The number that stands for a category in a model's matrix."""

import contextlib
from decimal import Decimal
from typing import Any


def category_numbers(categories: list[Any], *, only_text: bool = False) -> dict[Any, int]:
    """By value. Unless `only_text` will be looked up, also by the numbers that texts spell."""
    numbers = {category: number for number, category in enumerate(categories)}
    if only_text or not any(isinstance(category, str) for category in categories):
        return numbers
    return _by_meaning(categories) | numbers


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
