"""The files that `segment` writes for one input."""

import colorsys
from pathlib import Path
from typing import Any

import numpy as np

from ..._data.images.scaling import for_display
from ..._data.images.volumes import joined
from ..._estimator import model_of
from ..._io.images.labels import COLOUR
from ..._io.images.volumes import write_volume
from ..._models.pixels import PixelModel
from ..._runtime.threads import thread_count

_GOLDEN = 0.618034  # steps of hue that keep any number of classes apart
_OPACITY = np.float32(0.45)


def write_results(forest: Any, path: Path, stem: Path, probabilities: bool, overlay: bool) -> None:
    """Arrays give .npy, volumes TIFF, and pictures PNG wherever that can hold the values."""
    model, n_threads = model_of(forest, PixelModel), thread_count(forest.n_jobs)
    (frames, axes), classes = model.axes.frames(path, str(path)), model.classes
    work = model.probabilities if probabilities else model.labels
    result = joined([work(model.scaled(one, str(path)), n_threads) for one in frames], axes)
    labels = classes[result.argmax(axis=-1)] if probabilities else result
    is_array, picture = path.suffix.lower() == ".npy", ".png" if axes == "YX" else ".tif"
    stem.parent.mkdir(parents=True, exist_ok=True)

    def write(ending: str, values: np.ndarray, more_axes: str = "", palette: Any = None) -> None:
        write_volume(stem.with_name(stem.name + ending), values, axes + more_axes, palette)

    # Among labels that were painted in colour, a small one stands for its grey.
    is_painted = all(0 <= one < 256 or COLOUR <= one < 2 * COLOUR for one in classes.tolist())
    is_painted &= bool(classes[-1] >= COLOUR)
    colours = np.array([_colour_of(int(one), is_painted) for one in classes], np.uint8)
    if is_array:
        write("_labels.npy", labels)
    elif is_painted:
        has_black_paint = 0 in classes and COLOUR in classes  # on a transparent layer
        paints = np.column_stack([colours, 255 * (classes != 0)]) if has_black_paint else colours
        write("_labels" + picture, paints.astype(np.uint8)[classes.searchsorted(labels)], "S")
    elif classes[0] >= 0 and classes[-1] < 256:
        palette = np.array([*map(_colour_of, range(256))], np.uint8)
        write("_labels" + picture, labels.astype(np.uint8), palette=palette)
    elif classes[0] >= 0 and classes[-1] < 65536:
        write("_labels" + picture, labels.astype(np.uint16))
    else:
        write("_labels.tif", labels)
    if probabilities:
        write("_probabilities" + (".npy" if is_array else ".tif"), result, "C")
    if overlay:
        # All frames on one range, or the film would flicker.
        whole = frames[0] if len(frames) == 1 else np.concatenate(frames, axis=1)
        shown, is_tinted = for_display(whole).reshape(*labels.shape, 3), labels != 0
        tints = colours[classes.searchsorted(labels[is_tinted])]
        shown[is_tinted] = shown[is_tinted] * (1 - _OPACITY) + tints * _OPACITY
        write("_overlay" + picture, shown, "S")


def _colour_of(label: int, is_painted: bool = False) -> tuple[float, ...]:
    if label >= COLOUR:
        return tuple((label % COLOUR).to_bytes(3))
    if is_painted or not label:
        return (label % 256,) * 3
    return tuple(255 * part for part in colorsys.hsv_to_rgb((label - 1) * _GOLDEN % 1, 0.85, 1))
