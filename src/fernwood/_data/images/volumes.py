"""Images of any channels and dimensions, and their labels, as (channels, depth, height, width)."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..._engine.pixels.families import MOST_CHANNELS
from ..._io.images.disk_arrays import DiskArray
from .planes import MOST_ARRAY_PIXELS, as_array, is_path


class Axes(NamedTuple):
    n_spatial: int
    channel: int  # if there is one more than the spatial ones

    def image(self, image: Any, name: str) -> np.ndarray:
        """A view of an array, or the contents of a file, in their own type."""
        if not is_path(image):
            return self._arranged(image, None, name)
        from ..._io.images.volumes import read_volume

        values, channel, _ = read_volume(image, self.n_spatial, self.channel)
        return self._arranged(values, channel, name)

    def frames(self, image: Any, name: str, scratch: Path | None = None) -> tuple[list[Any], str]:
        """One image, or each frame of a file with an axis of time; and the axes of their labels.

        Those of a large file stay on disk, if need be in the folder `scratch`.
        """
        spatial = "ZYX"[-self.n_spatial :]
        if not is_path(image):
            return [self.image(image, name)], spatial
        from ..._io.images.volumes import read_volume

        values, channel, axes = read_volume(
            image, self.n_spatial, self.channel, True, True, scratch
        )
        own = axes.replace("C", "").replace("S", "")
        if len(own) <= self.n_spatial:
            return [self._arranged(values, channel, name)], own if own == "TYX" else spatial
        return [self._arranged(one, channel and channel - 1, name) for one in values], "T" + spatial

    def _arranged(self, image: Any, channel: int | None, name: str) -> Any:
        channel = self.channel if channel is None else channel
        is_on_disk = isinstance(image, DiskArray)
        pixels = _numbers(image if is_on_disk else as_array(image), name)
        if pixels.ndim - self.n_spatial not in (0, 1):
            raise ValueError(
                f"{name} has the shape {pixels.shape}, but spatial_dims={self.n_spatial} takes "
                f"{self.n_spatial} axes, and one more for channels. Several images go in a list."
            )
        has_channels = pixels.ndim > self.n_spatial
        pixels = np.moveaxis(pixels, channel, 0) if has_channels else pixels[None]
        is_too_large = pixels.size > 4 * MOST_ARRAY_PIXELS and not is_on_disk
        if len(pixels) > MOST_CHANNELS or is_too_large:
            raise ValueError(
                f"{name} has {len(pixels):,} channel(s) of {pixels[0].size:,} pixels, over the "
                f"limit of {MOST_CHANNELS} channels and {4 * MOST_ARRAY_PIXELS:,} values; check "
                "channel_axis and spatial_dims, or cut it up."
            )
        return pixels if self.n_spatial == 3 else pixels[:, None]


def labelled(
    axes: Axes, image: Any, given: Any, index: int, unlabeled: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """An image, and its labels as (depth, height, width)."""
    name, labels_name = name_of(image, "image", index), name_of(given, "label", index)
    pixels, labels = axes.image(image, name), _whole_labels(given, labels_name, unlabeled)
    shape = pixels.shape[-axes.n_spatial :]
    if labels.shape not in (shape, (*shape, 1)):
        hint = " A label is one number; volumes need spatial_dims=3; several images go in a list."
        raise ValueError(
            f"{labels_name} has the shape {labels.shape}, but {name} has {shape} pixels."
            + hint * (labels.ndim > len(shape))
        )
    return pixels, labels.reshape(pixels.shape[1:])


def _whole_labels(labels: Any, name: str, unlabeled: int | None) -> np.ndarray:
    if is_path(labels):
        from ..._io.images.labels import read_labels

        labels = read_labels(labels, unlabeled)
    labels = _numbers(np.asarray(labels), name)
    if labels.dtype.kind != "f":
        return labels
    if not (np.abs(labels) < 2**31).all() or (labels % 1).any():
        raise ValueError(f"{name} must hold whole numbers, one for each class.")
    return labels.astype(np.int32)


def paired(
    images: Any, labels: Any, unlabeled: int | None, instances: bool = False
) -> list[tuple[Any, Any]]:
    """A list is several images, an array is one; or they are two files, or two folders."""
    if is_path(images) and is_path(labels):
        from ..._io.images.pairing import paired_files

        images, labels = zip(*paired_files(images, labels), strict=True)
    images, labels = (one if isinstance(one, list | tuple) else [one] for one in (images, labels))
    if len(images) != len(labels) or not images:
        raise ValueError(
            f"There are {len(images):,} image(s) and {len(labels):,} label image(s); give one of "
            "each, or two lists of one length."
        )
    # The numbers of objects mean nothing from file to file.
    if not instances and (files := [Path(one) for one in labels if is_path(one)]):
        from ..._io.images.labels import check_agreement

        check_agreement(files, unlabeled)
    return list(zip(images, labels, strict=True))


def shape_of(frames: list[Any], axes: str) -> tuple[int, ...]:
    """Of the labels of `Axes.frames`."""
    return (len(frames), *frames[0].shape[1 if "Z" in axes or len(frames) == 1 else 2 :])[
        -len(axes) :
    ]


def by_frame(results: Any, frames: list[Any], axes: str) -> list[Any]:
    """Views of an array that starts with `shape_of`, each (depth, height, width, ...)."""
    own = [results] if len(frames) == 1 else list(results)
    is_flat = len(axes) - (len(frames) > 1) == 2
    return [one[None] if is_flat else one for one in own]


def name_of(given: Any, kind: str, index: int | None = None) -> str:
    if is_path(given):
        return str(given)
    return f"The {kind}" if index is None else f"{kind}s[{index}]"


def with_channels(pixels: np.ndarray, count: int, name: str) -> np.ndarray:
    """Programs add alpha when they save, and save grey as colour; both are undone."""
    if len(pixels) == 4 and count in (1, 3):
        pixels = pixels[:3]
    if len(pixels) == 3 and count == 1 and (pixels[1:] == pixels[0]).all():
        pixels = pixels[:1]
    if len(pixels) != count:
        raise ValueError(
            f"{name} has {len(pixels):,} channel(s) where {count:,} are expected; give all images "
            "the same channels."
            + " Several images go in a list, and a stack of slices needs spatial_dims=3."
            * (len(pixels) > 4)
        )
    return pixels


def fewest_channels(pixels: np.ndarray) -> int:
    """Without an alpha that is all opaque, or colour that is all grey."""
    is_opaque = len(pixels) == 4 and pixels.dtype == np.uint8 and pixels[3].min() == 255
    if len(pixels) != 3 and not is_opaque:
        return len(pixels)
    return 1 if (pixels[1:3] == pixels[0]).all() else 3


def _numbers(array: np.ndarray, name: str) -> np.ndarray:
    advice = "give an array of numbers, or the path of a file."
    if not array.size:
        raise ValueError(f"{name} is empty; {advice}")
    if array.ndim == 0 and array.item() is None:
        raise ValueError(f"{name} is None; {advice}")
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} holds {array.dtype}; {advice}")
    return array
