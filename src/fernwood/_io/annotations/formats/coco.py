"""COCO JSON."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..base import Annotation, ImageFinder, image_folders, numbers
from ..splits import split_word


def is_coco(content: Any) -> bool:
    """COCO's files of captions, and its lists of test images, have no boxes."""
    objects = content.get("annotations") if isinstance(content, dict) else None
    if not isinstance(objects, list) or "images" not in content:
        return False
    return not objects or any(isinstance(one, dict) and "bbox" in one for one in objects)


def read_coco(content: Any, path: Path, images: Path | None) -> Iterator[Annotation]:
    # COCO itself keeps the images of annotations/instances_val2017.json in val2017/.
    here, split = path.parent, split_word(path.stem) or path.stem.rpartition("_")[2]
    near, above = [here, *image_folders(here)], image_folders(here / "..")
    of_split = [folder / split for folder in (here / "..", *above, *near)]
    finder = ImageFinder(images, [*near, *of_split, *above, here / ".."])
    try:
        yield from _annotations(content, path, finder)
    except (LookupError, TypeError, AttributeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else "its layout differs"
        raise ValueError(
            f"{path} is not COCO or LabelMe JSON with boxes ({cause}); export it as one of them."
        ) from None


def _annotations(content: Any, path: Path, finder: ImageFinder) -> Iterator[Annotation]:
    names = {str(one["id"]): str(one["name"]) for one in content.get("categories", [])}
    image_anns: dict[str, Annotation] = {}
    for image in content["images"]:
        place = f"{path}, image {image['id']!s:.80}"
        file = finder.find(image["file_name"], place)
        width, height = numbers([image.get("width") or 0, image.get("height") or 0], 2, place)
        image_ann = Annotation(file, place, stated_size=(width, height))
        if image_anns.setdefault(str(image["id"]), image_ann).image != file:
            raise ValueError(f"{place}: two images have this id; give each its own.")
        yield image_ann
    for number, one in enumerate(content["annotations"], 1):
        place = f"{path}, annotation {one.get('id', number)!s:.80}"
        category = str(one["category_id"])
        if (image_id := str(one["image_id"])) not in image_anns:
            raise ValueError(f"{place}: no image has the id {image_id:.80}; add it to 'images'.")
        yield image_anns[image_id]._replace(
            place=place,
            box=numbers(one["bbox"], 4, place),
            label=names.get(category, category),
            is_ignored=any(one.get(flag) in (1, "1") for flag in ("iscrowd", "ignore")),
        )
