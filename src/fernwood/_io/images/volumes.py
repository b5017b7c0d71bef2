"""Files of images with any number of axes, and of their labels; see `docs/image-files.md`."""

import os
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ..filesystem import replacing
from .deep_colour import is_deep_colour, read_deep_colour
from .pictures import (
    IMAGE_SUFFIXES,
    UNREAD_COMPRESSION,
    UnreadableImage,
    check_for_pillow,
    is_tiff,
    opened,
    opened_tiff,
    plain_errors,
    read_image,
    turns_of,
    upright,
)

VOLUME_SUFFIXES = IMAGE_SUFFIXES | {".npy"}
MAX_VALUES = 4_000_000_000


class Volume(NamedTuple):
    values: np.ndarray  # in their own type
    channel_axis: int | None  # if the file tells
    axes: str  # tifffile's names; none for .npy


def read_volume(
    path: str | os.PathLike[str], n_spatial: int, channel_axis: int = -1, may_be_film: bool = False
) -> Volume:
    """Pages too many for `n_spatial` are channels, if unnamed or, with `channel_axis` 0, slices.

    If it `may_be_film`, a first axis of time may be left over.
    """
    values, axes = stored_values(path := Path(path), may_be_stack=n_spatial == 3)
    if values is None:
        values = read_image(path)
        axes = "YXS"[: values.ndim]
    if not axes:
        return Volume(values, None, axes)
    channels = [at for at, axis in enumerate(axes) if axis in "CS"]
    n_spare = values.ndim - len(channels) - n_spatial
    if n_spare == 1 and not channels and axes[0] in ("IQZ" if channel_axis == 0 else "IQ"):
        # tifffile saves an array with its channels last as many narrow pages.
        is_last = axes[0] == "Q" and channel_axis != 0 and values.shape[-1] <= len(values)
        if is_last:
            return Volume(values, values.ndim - 1, "ZYXC"[-values.ndim :])
        return Volume(values, 0, "C" + axes[1:])
    if len(channels) > 1 or n_spare not in (0, may_be_film and axes[0] == "T"):
        raise ValueError(
            f"{path} has the axes {axes}, of sizes {values.shape}, but the model takes {n_spatial} "
            "spatial axes and one of channels (C or S); a stack of slices (Z) needs "
            "spatial_dims=3, and one of channels needs channel_axis=0."
        )
    return Volume(values, channels[0] if channels else None, axes)


def write_volume(path: Path, values: np.ndarray, axes: str, palette: Any = None) -> None:
    """As .npy, .png or .tif. `axes` are among TZYX, then S for colours or C for other channels."""
    with replacing(path) as file:
        if path.suffix == ".npy":
            np.save(file, values)
        elif path.suffix == ".png":
            image = Image.fromarray(values)
            if palette is not None:
                image.putpalette(palette.tobytes())
            image.save(file, "PNG")
        else:
            import tifffile

            kind = "rgb" if "S" in axes else "minisblack"
            # ImageJ tells time from depth only in its own format, which has few types and orders.
            for_imagej = "T" in axes and "C" not in axes and values.dtype.char in "BHf"
            tifffile.imwrite(
                file,
                values,
                photometric=kind,
                metadata={"axes": axes},
                compression="zlib",
                imagej=for_imagej,
            )


def stored_values(path: Path, may_be_stack: bool, are_labels: bool = False) -> tuple[Any, str]:
    """The values and tifffile's names for their axes; None for what is an ordinary picture."""
    with plain_errors(path):
        if not is_tiff(path):
            return (_read_npy(path) if path.suffix.lower() == ".npy" else None), ""
        from tifffile import COMPRESSION, PHOTOMETRIC

        with opened_tiff(path) as file:
            all_series = [one for one in file.series if not one.keyframe.is_reduced] or file.series
            series, page = all_series[0], all_series[0].keyframe
            if len({(one.shape, one.dtype) for one in all_series}) > 1:
                raise UnreadableImage("has pages of several sizes; save each as a file of its own")
            if not series.size:
                raise UnreadableImage("holds no values; copy it again")
            if series.size * len(all_series) > MAX_VALUES:
                raise UnreadableImage(f"has over {MAX_VALUES:,} values; cut it up")
            if (file.imagej_metadata or {}).get("images", 1) * page.size > series.size:
                raise UnreadableImage("holds fewer slices than it says; copy it again")
            if file.is_ome and (
                series.kind != "ome" or any(None in one.pages for one in all_series)
            ):
                raise UnreadableImage(
                    "lacks planes that its OME header lists; put all its files beside it"
                )
            if are_labels and page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG):
                raise UnreadableImage("has JPEG compression, which changes labels; use ZIP or none")
            # Unless told otherwise, tifffile saves three or four slices as planes of colour.
            are_slices = may_be_stack and file.is_shaped and series.axes == "SYX"
            # Labels are the stored numbers, whatever shade or colour they are shown in.
            is_indexed = page.photometric in (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.PALETTE)
            is_grey = page.photometric == PHOTOMETRIC.MINISBLACK
            is_picture = len(all_series) == 1 and series.size == page.size and not are_slices
            if is_picture and not (is_grey or (is_indexed and are_labels)):
                return None, ""
            values = np.array([_decoded(one) for one in all_series])
            axes = "I" + ("ZYX" if are_slices else series.axes)
            values = upright(values, page, axes)
            kept = [at for at, size in enumerate(values.shape) if size > 1 or axes[at] in "YX"]
            shape = [values.shape[at] for at in kept]
            return values.reshape(shape), "".join(axes[at] for at in kept)


def _decoded(series: Any) -> np.ndarray:
    """As stored: neither turned, inverted nor stretched."""
    from tifffile import PHOTOMETRIC, TIFF

    first = series.keyframe
    is_packed = first.bitspersample in (2, 4, 12)
    if first.compression in TIFF.DECOMPRESSORS and first.predictor in (1, 2) and not is_packed:
        return series.asarray()
    check_for_pillow(first)
    pages = []  # LZW, JPEG and packed bits are left to Pillow; an OME set has several files
    for name, own in groupby(series.pages, lambda page: page.parent.filehandle.path):
        with opened(path := Path(name)) as image:
            for page in own:
                image.seek(page.index)
                is_deep, reopened = is_deep_colour(image), partial(opened, path)
                pages.append(read_deep_colour(image, reopened) if is_deep else np.array(image))
    values = np.array(pages)
    if values.dtype.itemsize < series.dtype.itemsize or first.planarconfig == 2:
        raise UnreadableImage(UNREAD_COMPRESSION)
    is_mirrored, turns = turns_of(first)
    values = np.rot90(values, -turns, (1, 2))  # Pillow has turned them
    values = values[:, :, ::-1] if is_mirrored else values
    if first.photometric == PHOTOMETRIC.MINISWHITE and values.itemsize == 1:
        values = np.invert(values)
    if first.bitspersample in (2, 4) and first.photometric != PHOTOMETRIC.PALETTE:
        values = values // (255 // (2**first.bitspersample - 1))
    return values.reshape(series.shape)


def _read_npy(path: Path) -> np.ndarray:
    """Mapped, so that a damaged header cannot ask for memory."""
    try:
        values = np.lib.format.open_memmap(path, "r")
    except ValueError as error:
        if "Python objects" not in str(error):
            raise
        raise UnreadableImage(
            "holds Python objects, as Cellpose's _seg.npy or a list of unequal arrays does, and "
            "opening those could run code; save each array of numbers as a file of its own"
        ) from None
    if not values.size:
        raise UnreadableImage(f"holds no values: its shape is {values.shape}")
    return np.asarray(values)
