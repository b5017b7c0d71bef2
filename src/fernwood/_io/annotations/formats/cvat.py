"""CVAT for images 1.1: one XML file, with shapes for each image."""

import math
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from ..base import Annotation, ImageFinder, bounding_box, image_folders, merge_parts

_IGNORED = ("difficult", "iscrowd", "is_crowd", "ignore")


def read_cvat(root: Element, path: Path, images: Path | None) -> Iterator[Annotation]:
    if root.find("track") is not None:
        raise ValueError(f"{path} has the tracks of a video; export it as 'CVAT for images'.")
    folders = [images] if images else [*image_folders(path.parent), path.parent]
    finders: dict[str, ImageFinder] = {}
    for number, image in enumerate(root.findall("image")):
        place, subset = f"{path}, image {image.get('id', number)!s:.80}", image.get("subset", "")
        if subset not in finders:  # a project keeps the images of each subset in a folder
            own = [folder / subset for folder in folders]
            finders[subset] = ImageFinder(None, [*own, *folders], is_moved=bool(images))
        file = finders[subset].find(image.get("name", ""), place)
        width, height = (_number(image, side, place, "0") for side in ("width", "height"))
        yield (image_ann := Annotation(file, place, stated_size=(width, height), split=subset))
        yield from merge_parts(
            _shape(shape, image_ann._replace(place=f"{place}, shape {count}"))
            for count, shape in enumerate(image, 1)
            if shape.tag != "tag" and shape.get("outside") != "1"
        )


def _shape(shape: Element, ann: Annotation) -> tuple[Annotation, str | None]:
    """Its bounding box, and its group."""
    is_ignored = any(
        one.get("name", "").lower() in _IGNORED
        and (one.text or "").strip().lower() in ("1", "true")
        for one in shape.findall("attribute")
    )
    box, label = _box(shape, ann.place), shape.get("label", "").strip()
    is_part = shape.tag in ("polygon", "mask") and shape.get("group_id", "0") != "0"
    ann = ann._replace(box=box, label=label, is_ignored=is_ignored)
    return ann, shape.get("group_id") if is_part else None


def _box(shape: Element, place: str) -> list[float] | None:
    def values(*names: str) -> list[float]:
        return [_number(shape, name, place) for name in names]

    if shape.tag == "mask":
        return values("left", "top", "width", "height")
    if shape.tag == "polygon":
        try:
            pairs = (point.split(",") for point in shape.get("points", "").split(";"))
            points = [(float(x), float(y)) for x, y in pairs]
        except ValueError:
            raise ValueError(f"{place}: points must be 'x,y;x,y;...'; correct them.") from None
        return bounding_box([x for x, _ in points], [y for _, y in points])
    angle = math.radians(_number(shape, "rotation", place, "0") % 360)  # about the centre
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    if shape.tag == "box":
        left, top, right, bottom = values("xtl", "ytl", "xbr", "ybr")
        x, y = (left + right) / 2, (top + bottom) / 2
        rx, ry = abs(right - left) / 2, abs(bottom - top) / 2
        across, down = rx * cos + ry * sin, rx * sin + ry * cos
    elif shape.tag == "ellipse":
        x, y, rx, ry = values("cx", "cy", "rx", "ry")
        across, down = math.hypot(rx * cos, ry * sin), math.hypot(rx * sin, ry * cos)
    else:
        return None
    return [x - across, y - down, 2 * across, 2 * down]


def _number(element: Element, name: str, place: str, default: str = "") -> float:
    try:
        return float(element.get(name) or default)
    except ValueError:
        raise ValueError(f"{place}: {name} is missing or not a number; correct it.") from None
