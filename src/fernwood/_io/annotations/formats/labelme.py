"""LabelMe: one JSON file an image, with shapes."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..base import Annotation, bounding_box, image_of, merge_parts, numbers

_WITHOUT_AREA = ("point", "points", "line", "linestrip")


def is_labelme(content: Any) -> bool:
    return isinstance(content, dict) and "shapes" in content


def read_labelme(content: Any, path: Path, images: Path | None) -> Iterator[Annotation]:
    sides = [content.get("imageWidth") or 0, content.get("imageHeight") or 0]
    width, height = numbers(sides, 2, str(path))
    try:
        image = image_of(path, content.get("imagePath") or "", images)
        yield (image_ann := Annotation(image, str(path), stated_size=(width, height)))
        yield from merge_parts(
            _shape(shape, image_ann._replace(place=f"{path}, shape {number}"))
            for number, shape in enumerate(content["shapes"], 1)
        )
    except (LookupError, TypeError, AttributeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else "its layout differs"
        raise ValueError(f"{path} is not LabelMe JSON ({cause}); save it again.") from None


def _shape(shape: Any, ann: Annotation) -> tuple[Annotation, Any]:
    """Its bounding box, and its group."""
    if shape["label"] is None:
        raise ValueError(f"{ann.place} has no label; give it one, or delete it.")
    kind, label = shape.get("shape_type") or "polygon", str(shape["label"]).strip()
    ann = ann._replace(is_ignored=True) if label == "__ignore__" else ann._replace(label=label)
    if kind in _WITHOUT_AREA:
        return ann, None
    points = [numbers(point, 2, ann.place) for point in shape["points"]]
    if kind == "circle":  # its centre, and a point on it
        (x, y), radius = points[0], math.dist(points[0], points[1])
        points = [[x - radius, y - radius], [x + radius, y + radius]]
    box = bounding_box([x for x, _ in points], [y for _, y in points])
    is_part = kind in ("polygon", "mask") and not ann.is_ignored
    return ann._replace(box=box), shape.get("group_id") if is_part else None
