"""Command lines in the style of OpenCV's tools: one dash, and no complaint about unknown flags."""

import math
import re
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ..._warnings import warn

# Typer hands all the words over, since it would read -show as -s -h -o -w.
PASS_THROUGH = {
    "allow_extra_args": True,
    "ignore_unknown_options": True,
    "help_option_names": ["--help"],
}
_FLAG = re.compile(r"--?([A-Za-z]\w*)")


def parse(words: list[str], defaults: dict[str, Any]) -> SimpleNamespace:
    """A default gives its flag's type: `Path` itself for a file, and False for a switch."""
    names = {name.lower(): name for name in defaults}
    values = {name: None if value is Path else value for name, value in defaults.items()}
    waiting, ignored, given = words[::-1], [], set()
    while waiting:
        word = waiting.pop()
        name = names.get(flag[1].lower()) if (flag := _FLAG.fullmatch(word)) else None
        if name is None:
            ignored.append(word)
        elif defaults[name] is False:
            values[name] = True
        elif not waiting or _FLAG.fullmatch(waiting[-1]):
            raise ValueError(f"-{name} needs a value.")
        elif name in given:
            raise ValueError(f"-{name} takes one value, but is given twice.")
        else:
            given.add(name)
            values[name] = _value(name, waiting.pop(), defaults[name])
    if ignored:
        warn(f"Ignored, as OpenCV does: {' '.join(ignored)}")
    return SimpleNamespace(**values)


def listed(defaults: dict[str, Any]) -> str:
    """For the help."""
    shown = {Path: " PATH", "": " NAME", False: ""}
    flags = (
        f"-{name}{shown[value] if value in (Path, '') or value is False else f' {value}'}"
        for name, value in defaults.items()
    )
    return "Flags, with their defaults: " + ", ".join(flags) + "."


def choice(name: str, value: str, meanings: dict[str, str]) -> str:
    if value.upper() not in meanings:
        raise ValueError(f"-{name} must be one of {', '.join(meanings)}, not {value!r}.")
    return meanings[value.upper()]


def _value(name: str, word: str, default: Any) -> Any:
    kind: Any = Path if default is Path else type(default)
    try:
        value = kind(word)
        if kind is not float or math.isfinite(value):
            return value
    except ValueError:
        pass
    raise ValueError(f"-{name} takes a number such as {default}, not {word!r}.")
