"""Files of images with any number of axes, and labels; see `docs/reference/image-files.md`."""

import math
import os
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ..filesystem import replacing
from .deep_colour import is_deep_colour, read_deep_colour
from .disk_arrays import DiskArray, is_large, pieces_of, zeros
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
MAX_DISK_VALUES = 10**12
_TILE = 512  # the side of a large page's tiles
_MOST_PAGE_BYTES = 1 << 24
_MOST_PLAIN_BYTES = 4_000_000_000  # a larger file is a BigTIFF


class Volume(NamedTuple):
    values: Any  # in their own type; an array, or a DiskArray
    channel_axis: int | None  # if the file tells
    axes: str  # tifffile's names; none for .npy


def read_volume(
    path: str | os.PathLike[str],
    n_spatial: int,
    channel_axis: int = -1,
    may_be_film: bool = False,
    may_stay_on_disk: bool = False,
    scratch: Path | None = None,
) -> Volume:
    """Pages too many for `n_spatial` are channels, if unnamed or, with `channel_axis` 0, slices.

    If it `may_be_film`, a first axis of time may be left over. If it `may_stay_on_disk`, a large
    file gives a DiskArray; a compressed one is first unpacked into the folder `scratch`.
    """
    values, axes = stored_values(
        path := Path(path), n_spatial == 3, False, may_stay_on_disk, scratch
    )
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


def write_volume(path: Path, values: Any, axes: str, palette: Any = None) -> None:
    """As .npy, .png or .tif. `axes` are among TZYX, then S for colours or C for other channels.

    Except for PNG, `values` are read a piece at a time.
    """
    with replacing(path) as file:
        if path.suffix.lower() == ".npy":
            header = {"descr": values.dtype.str, "fortran_order": False, "shape": values.shape}
            np.lib.format.write_array_header_1_0(file, header)
            for box in pieces_of(values.shape):
                file.write(np.asarray(values[box]).tobytes())
        elif path.suffix.lower() == ".png":
            image = Image.fromarray(np.asarray(values))
            if palette is not None:
                image.putpalette(palette.tobytes())
            image.save(file, "PNG")
        else:
            _write_tiff(file, values, axes)


def _write_tiff(file: Any, values: Any, axes: str) -> None:
    import tifffile

    first = axes.index("Y")
    page, item = values.shape[first:], values.dtype.itemsize
    is_tiled, is_big = (
        math.prod(page) * item > _MOST_PAGE_BYTES,
        values.size * item > _MOST_PLAIN_BYTES,
    )
    height, width = (_TILE, _TILE) if is_tiled else page[:2]
    pieces = (
        np.asarray(values[*index, y : y + height, x : x + width])
        for index in np.ndindex(values.shape[:first])
        for y in range(0, page[0], height)
        for x in range(0, page[1], width)
    )
    tifffile.imwrite(
        file,
        pieces,
        shape=values.shape,
        dtype=values.dtype,
        photometric="rgb" if "S" in axes else "minisblack",
        planarconfig="contig" if "C" in axes else None,
        tile=(height, width) if is_tiled else None,
        metadata={"axes": axes},
        compression="zlib",
        buffersize=_MOST_PAGE_BYTES,
        bigtiff=is_big,
        # ImageJ tells time from depth only in its own format, which has few types and orders.
        imagej="T" in axes and "C" not in axes and values.dtype.char in "BHf" and not is_big,
    )


def stored_values(
    path: Path,
    may_be_stack: bool,
    are_labels: bool = False,
    may_stay_on_disk: bool = False,
    scratch: Path | None = None,
) -> tuple[Any, str]:
    """The values and tifffile's names for their axes; None for what is an ordinary picture."""
    with plain_errors(path):
        if not is_tiff(path):
            return (
                _read_npy(path, may_stay_on_disk) if path.suffix.lower() == ".npy" else None
            ), ""
        from tifffile import COMPRESSION, PHOTOMETRIC

        with opened_tiff(path) as file:
            all_series = [one for one in file.series if not one.keyframe.is_reduced] or file.series
            series, page = all_series[0], all_series[0].keyframe
            if len({(one.shape, one.dtype) for one in all_series}) > 1:
                raise UnreadableImage("has pages of several sizes; save each as a file of its own")
            if not series.size:
                raise UnreadableImage("holds no values; copy it again")
            shape = (len(all_series), *series.shape)
            stays = may_stay_on_disk and is_large(shape, series.dtype) and turns_of(page) == (0, 0)
            if math.prod(shape) > (most := MAX_DISK_VALUES if stays else MAX_VALUES):
                raise UnreadableImage(f"has over {most:,} values; cut it up")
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
            is_rgb = page.photometric == PHOTOMETRIC.RGB and _is_decodable(page)
            if is_picture and not (is_grey or (is_indexed and are_labels) or (stays and is_rgb)):
                return None, ""
            axes = "I" + ("ZYX" if are_slices else series.axes)
            if stays:
                values: Any = _on_disk(path, all_series, scratch)
            else:
                values = upright(np.array([_decoded(one) for one in all_series]), page, axes)
            kept = [at for at, size in enumerate(values.shape) if size > 1 or axes[at] in "YX"]
            index = tuple(slice(None) if at in kept else 0 for at in range(values.ndim))
            return values[index], "".join(axes[at] for at in kept)


def _is_decodable(page: Any) -> bool:
    """By tifffile. LZW, JPEG and packed bits are left to Pillow."""
    from tifffile import TIFF

    is_packed = page.bitspersample in (2, 4, 12)
    return page.compression in TIFF.DECOMPRESSORS and page.predictor in (1, 2) and not is_packed


def _decoded(series: Any) -> np.ndarray:
    """As stored: neither turned, inverted nor stretched."""
    if _is_decodable(series.keyframe):
        return series.asarray()
    return np.array(list(_pages_by_pillow(series))).reshape(series.shape)


def _on_disk(path: Path, all_series: list[Any], scratch: Path | None) -> DiskArray:
    first = all_series[0]
    shape, offset = (len(all_series), *first.shape), first.dataoffset
    if len(all_series) == 1 and offset is not None and not first.is_multifile:
        if offset + first.nbytes > path.stat().st_size:
            raise UnreadableImage("holds fewer slices than it says; copy it again")
        dtype = first.dtype.newbyteorder(first.parent.byteorder)
        return DiskArray.within(path.open("rb"), offset, shape, dtype)
    layout = first.keyframe.shaped  # planes of colour, depth, height, width and samples
    pages = zeros((math.prod(shape) // math.prod(layout), *layout), first.dtype, scratch)
    if _is_decodable(first.keyframe):
        sources = (page for series in all_series for page in series.pages)
        for target, page in zip(pages, sources, strict=True):
            for values, corner, _ in page.segments(maxworkers=1, buffersize=_MOST_PAGE_BYTES):
                if values is not None:
                    part = target[corner[0]][
                        *map(slice, corner[1:4], np.add(corner[1:4], values.shape[:3]))
                    ]
                    part[:] = values[*map(slice, part.shape)]
    else:
        decoded = (values for series in all_series for values in _pages_by_pillow(series))
        for target, values in zip(pages, decoded, strict=True):
            target[:] = values.reshape(layout)
    return pages.reshaped(shape)


def _pages_by_pillow(series: Any) -> Iterator[np.ndarray]:
    from tifffile import PHOTOMETRIC

    check_for_pillow(first := series.keyframe)
    is_mirrored, turns = turns_of(first)
    # An OME set has several files.
    for name, own in groupby(series.pages, lambda page: page.parent.filehandle.path):
        with opened(path := Path(name)) as image:
            for page in own:
                image.seek(page.index)
                is_deep, reopened = is_deep_colour(image), partial(opened, path)
                values = read_deep_colour(image, reopened) if is_deep else np.array(image)
                if values.dtype.itemsize < series.dtype.itemsize or first.planarconfig == 2:
                    raise UnreadableImage(UNREAD_COMPRESSION)
                values = np.rot90(values, -turns)  # Pillow has turned them
                values = values[:, ::-1] if is_mirrored else values
                if first.photometric == PHOTOMETRIC.MINISWHITE and values.itemsize == 1:
                    values = np.invert(values)
                if first.bitspersample in (2, 4) and first.photometric != PHOTOMETRIC.PALETTE:
                    values = values // (255 // (2**first.bitspersample - 1))
                yield values


def _read_npy(path: Path, may_stay_on_disk: bool) -> Any:
    """Mapped, so that a damaged header cannot ask for memory."""
    if may_stay_on_disk and is_large((path.stat().st_size,), np.uint8):
        with path.open("rb") as file:
            is_short = np.lib.format.read_magic(file) == (1, 0)
            read = (
                np.lib.format.read_array_header_1_0
                if is_short
                else np.lib.format.read_array_header_2_0
            )
            (shape, is_fortran, dtype), offset = read(file), file.tell()
        if (
            dtype.kind in "biuf"
            and 0 < math.prod(shape) * dtype.itemsize <= path.stat().st_size - offset
        ):
            step = -1 if is_fortran else 1
            stored = DiskArray.within(path.open("rb"), offset, shape[::step], dtype)
            return stored.transpose(range(len(shape))[::step])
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
