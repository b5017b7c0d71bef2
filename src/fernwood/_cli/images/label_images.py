"""The files that `segment` writes for one input. Large ones are made on disk, piece by piece."""

import colorsys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..._data.images.scaling import for_display
from ..._data.images.volumes import by_frame, shape_of
from ..._estimator import model_of
from ..._io.images.disk_arrays import pieces_of, zeros
from ..._io.images.labels import COLOUR, are_colours
from ..._io.images.pictures import MAX_PIXELS
from ..._io.images.volumes import write_volume
from ..._models.objects import ObjectFinder, ObjectOptions, Objects
from ..._models.pixels import PixelModel
from ..._runtime.threads import thread_count

_GOLDEN = 0.618034  # steps of hue that keep any number of classes apart
_OPACITY = np.float32(0.45)


class Wanted(NamedTuple):
    """What is written beside the labels."""

    probabilities: bool = False
    overlay: bool = False
    objects: ObjectOptions | None = None


def write_results(
    forest: Any, path: Path, stem: Path, wanted: Wanted
) -> tuple[Objects | None, int]:
    """Gives any objects, and the number of frames.

    Arrays give .npy, volumes TIFF, and pictures PNG wherever that can hold the values.
    """
    model, n_threads = model_of(forest, PixelModel), thread_count(forest.n_jobs)
    (folder := stem.parent).mkdir(parents=True, exist_ok=True)
    (frames, axes), classes = model.axes.frames(path, name := str(path), folder), model.classes
    labels = zeros(shape := shape_of(frames, axes), classes.dtype, folder)
    shares = zeros((*shape, len(classes)), np.float32, folder) if wanted.probabilities else None
    objects = None
    if wanted.objects:
        finder = ObjectFinder.of(model, wanted.objects, path, n_threads, folder)
        objects = finder.objects(frames, axes, name, labels)
    if wanted.probabilities or not wanted.objects:
        all_shares = [None] * len(frames) if shares is None else by_frame(shares, frames, axes)
        for frame, own, own_shares in zip(
            frames, by_frame(labels, frames, axes), all_shares, strict=True
        ):
            model.fill(frame, name, own, own_shares, n_threads, folder)
    is_array = path.suffix.lower() == ".npy"
    picture = ".png" if axes == "YX" and labels.size <= MAX_PIXELS else ".tif"

    def write(ending: str, values: Any, more_axes: str = "", palette: Any = None) -> None:
        write_volume(stem.with_name(stem.name + ending), values, axes + more_axes, palette)

    def converted(
        convert: Callable[[np.ndarray], Any], dtype: Any, *more: int, values: Any = labels
    ) -> Any:
        result = zeros((*shape, *more), dtype, folder)
        for box in pieces_of(shape):
            result[box] = convert(np.asarray(values[box]))
        return result

    is_painted = are_colours(classes)
    colours = np.array([_colour_of(int(one), is_painted) for one in classes], np.uint8)
    palette = np.array([*map(_colour_of, range(256))], np.uint8)
    if is_array:
        write("_labels.npy", labels)
    elif is_painted:
        has_black_paint = 0 in classes and COLOUR in classes  # on a transparent layer
        paints = np.column_stack([colours, 255 * (classes != 0)]) if has_black_paint else colours
        write(
            "_labels" + picture,
            converted(lambda own: paints[classes.searchsorted(own)], np.uint8, paints.shape[1]),
            "S",
        )
    elif classes[0] >= 0 and classes[-1] < 256:
        write("_labels" + picture, converted(np.asarray, np.uint8), palette=palette)
    elif classes[0] >= 0 and classes[-1] < 65536:
        write("_labels" + picture, converted(np.asarray, np.uint16))
    else:
        write("_labels.tif", labels)
    if shares is not None:
        write("_probabilities" + (".npy" if is_array else ".tif"), shares, "C")
    if objects is not None:
        dtype = np.uint16 if len(objects) < 65536 else np.uint32
        write(
            "_objects" + (".npy" if is_array else ".tif"),
            converted(np.asarray, dtype, values=objects.labels),
        )
    if wanted.overlay:
        shown = zeros((*shape, 3), np.uint8, folder)
        # All frames on one range, or the film would flicker.
        display, tinted = for_display(frames), labels if objects is None else objects.labels
        views = (by_frame(one, frames, axes) for one in (tinted, shown))
        for frame, own, target in zip(frames, *views, strict=True):
            for box in pieces_of(own.shape):
                pixels, numbers = display(np.asarray(frame[:, *box])), np.asarray(own[box])
                some = numbers[is_tinted := numbers != 0]
                tints = (
                    colours[classes.searchsorted(some)]
                    if objects is None
                    else palette[1 + some % 255]
                )
                # A tint alone does not show on its own colour, or between like tints.
                opacity = np.where(_outlines(numbers)[is_tinted, None], 1, _OPACITY)
                pixels[is_tinted] = pixels[is_tinted] * (1 - opacity) + tints * opacity
                target[box] = pixels
        write("_overlay" + picture, shown, "S")
    return objects, len(frames)


def _outlines(numbers: np.ndarray) -> np.ndarray:
    """The pixels beside another number, within each slice."""
    is_edge = np.zeros(numbers.shape, bool)
    for axis in (-1, -2):
        lines, edges = numbers.swapaxes(0, axis), is_edge.swapaxes(0, axis)
        edges[1:] |= (differs := lines[1:] != lines[:-1])
        edges[:-1] |= differs
    return is_edge


def _colour_of(label: int, is_painted: bool = False) -> tuple[float, ...]:
    if label >= COLOUR:
        return tuple((label % COLOUR).to_bytes(3))
    if is_painted or not label:
        return (label % 256,) * 3
    return tuple(255 * part for part in colorsys.hsv_to_rgb((label - 1) * _GOLDEN % 1, 0.85, 1))
