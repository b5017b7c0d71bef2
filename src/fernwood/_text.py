"""Values as text for people: in messages, in reports and on plots."""

from collections.abc import Iterable, Sequence
from typing import Any

LONGEST_QUOTE = 100


class Report(dict[str, Any]):
    """A dict of plain values, ready for `json.dumps`, that prints as text for people."""

    def __init__(self, facts: Any = (), text: str = "") -> None:
        super().__init__(facts)
        self._text = text

    def __repr__(self) -> str:
        return self._text


def shorten(text: str, width: int) -> str:
    """At most `width` characters. The middle goes, as the ends tell names and paths apart."""
    if len(text) <= width:
        return text
    return f"{text[: width // 2]}…{text[len(text) - (width - 1) // 2 :]}"


def quoted(value: Any, width: int = LONGEST_QUOTE) -> str:
    """A cell, a name or a path for a message, shortened if it would bury the rest."""
    return repr(shorten(str(value), width))


def printable(value: Any, width: int | None = None) -> str:
    """A name or a label on one line, with nothing in it that a terminal would obey."""
    text = str(value)
    text = text if text.isprintable() else repr(text)
    return shorten(text, width) if width else text


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Such as "1 row" or "1,200 rows"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def format_number(number: float) -> str:
    """Five significant digits, or all those before the point."""
    return f"{number:,.0f}" if 1e4 <= abs(number) < 1e15 else f"{number:,.5g}"


def format_share(value: float | None) -> str:
    """Only none is 0%, and only all is 100%."""
    if value is None:
        return "-"
    if value in (0, 1):
        return f"{value:.0%}"
    return "<0.1%" if value < 0.0005 else ">99.9%" if value >= 0.9995 else f"{value:.1%}"


def format_cell(value: Any) -> str:
    """A cell of a table: a score to four decimals, and a dash for None."""
    if isinstance(value, float):
        return f"{value:.4f}" if 1e-3 <= abs(value) < 100 or value == 0 else f"{value:.6g}"
    return "-" if value is None else printable(value)


def format_table(rows: Iterable[Sequence[Any]], n_left: int = 1) -> str:
    """Aligned columns: the first `n_left` to the left, the others to the right."""
    cells = [list(map(format_cell, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    aligns = [str.ljust] * n_left + [str.rjust] * len(widths)
    return "\n".join(
        "  ".join(
            align(cell, width) for align, cell, width in zip(aligns, row, widths, strict=False)
        ).rstrip()
        for row in cells
    )
