"""Files that say where objects are in images; see `docs/box-files.md`."""

from .lists import read_image_list
from .objects import read_objects
from .reader import read_annotations
from .scenes import Scene, Scenes
from .vec import read_vec, write_vec

__all__ = [
    "Scene",
    "Scenes",
    "read_annotations",
    "read_image_list",
    "read_objects",
    "read_vec",
    "write_vec",
]
