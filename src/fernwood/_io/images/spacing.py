"""The size of a pixel, as a TIFF file states it."""

import math
import os
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from .pictures import is_tiff, opened_tiff, plain_errors, turns_of

_MICROMETRES = {
    **dict.fromkeys(["µm", "μm", "um", "micron", "microns", "micrometer", "\\u00b5m"], 1.0),
    **{"pm": 1e-6, "å": 1e-4, "\\u00c5": 1e-4, "nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6},
    **{"meter": 1e6, "inch": 25_400.0, "in": 25_400.0},
}
_TAG_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "um"}
_COARSEST = 10.0  # µm. A plain tag with larger pixels, such as 300 dpi, is meant for a printer


class Spacing(NamedTuple):
    sizes: tuple[float, ...]  # along z, y and x; or y and x
    unit: str


def read_spacing(path: str | os.PathLike[str], n_spatial: int) -> Spacing | None:
    """In micrometres, from OME's, ImageJ's or TIFF's own tags. None unless every axis has one."""
    with plain_errors(path := Path(path)):
        if not is_tiff(path):
            return None
        with opened_tiff(path) as file:
            try:
                z, y, x = _of_ome(file.ome_metadata) if file.is_ome else _of_tags(file)
            except (ArithmeticError, ElementTree.ParseError, TypeError, ValueError):
                return None  # the pixels may still be sound
            sizes = (z, x, y) if turns_of(file.pages.first)[1] % 2 else (z, y, x)
    own = sizes[-n_spatial:]
    return Spacing(own, "µm") if all(1e-12 < size < 1e12 for size in own) else None


def _of_ome(text: str) -> list[float]:
    pixels = ElementTree.fromstring(text).find(".//{*}Pixels")
    stated = {} if pixels is None else pixels.attrib
    names = [f"PhysicalSize{axis}" for axis in "ZYX"]
    return [
        float(stated.get(one, "nan")) * _length(stated.get(one + "Unit", "µm")) for one in names
    ]


def _of_tags(file: Any) -> list[float]:
    tags, imagej = file.pages.first.tags, file.imagej_metadata or {}
    y, x = (1 / _ratio(*tags.valueof(axis + "Resolution")) for axis in "YX")
    if unit := imagej.get("unit"):
        sizes = {"zunit": float(imagej.get("spacing", 1)), "yunit": y, "unit": x}
        return [size * _length(imagej.get(key, unit)) for key, size in sizes.items()]
    length = _length(_TAG_UNITS.get(tags.valueof("ResolutionUnit", 2)))
    return [math.nan, y * length, x * length] if x * length < _COARSEST else [math.nan] * 3


def _ratio(pixels: int, units: int) -> float:
    return pixels / units


def _length(unit: Any) -> float:
    return _MICROMETRES.get(str(unit).strip().lower(), math.nan)
