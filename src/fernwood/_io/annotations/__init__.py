"""Files that say where objects are in images; see `docs/reference/box-files.md`."""

from .formats.lists import read_image_list
from .formats.vec import read_vec, write_vec
from .reader import read_annotations, read_objects
from .scenes import Scene, Scenes, class_key

__all__ = [
    "Scene",
    "Scenes",
    "class_key",
    "read_annotations",
    "read_image_list",
    "read_objects",
    "read_vec",
    "write_vec",
]
