"""Files of images with any number of axes, and of their labels; see `docs/pixel-forests.md`."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from .atomic import replacing
from .images import (
    _TO_UPRIGHT,
    IMAGE_SUFFIXES,
    Refusal,
    _orientation,
    is_tiff,
    opened,
    plain_errors,
    read_image,
)

VOLUME_SUFFIXES = IMAGE_SUFFIXES | {".npy"}
COLOUR = 1 << 24  # added to 0xRRGGBB, to keep a colour's label apart from a grey's
MOST_VALUES = 4_000_000_000
_LOSSY = "is {}, whose compression changes labels; save them as PNG"


def read_volume(path: str | os.PathLike[str], n_spatial: int) -> tuple[np.ndarray, int | None]:
    """The values in their own type; and the axis of channels, if the file names one."""
    values, axes = _read(path := Path(path), may_be_stack=n_spatial == 3)
    if values is None:
        values = read_image(path)
        axes = "YXS"[: values.ndim]
    channels = [at for at, axis in enumerate(axes) if axis in "CS"]
    n_named = values.ndim - len(channels)
    is_wrong = n_named < n_spatial or (
        n_named > n_spatial and bool(channels or {*axes} & {*"ZTIQ"})
    )
    if axes and (is_wrong or len(channels) > 1):
        raise ValueError(
            f"{path} has the axes {axes}, of sizes {values.shape}, but the model takes {n_spatial} "
            "spatial axes and one of channels; a stack of slices needs spatial_dims=3."
        )
    return values, channels[0] if channels else None


def read_labels(path: str | os.PathLike[str]) -> np.ndarray:
    """A palette's indices, grey values, or a number for each colour. Transparent pixels are 0."""
    values, axes = _read(path := Path(path), may_be_stack=True, are_labels=True)
    if values is None:
        with plain_errors(path), opened(path) as image:
            if image.format == "JPEG":
                raise Refusal(_LOSSY.format("a JPEG"))
            if image.format == "WEBP" and _is_lossy_webp(path):
                raise Refusal(_LOSSY.format("a lossy WebP"))
            if image.mode == "P":
                return np.array(ImageOps.exif_transpose(image))
        values = read_image(path)
        axes = "YXS"[: values.ndim]
    if axes and values.dtype == bool:
        values = values * np.uint8(255)  # as from a 1-bit PNG
    if axes == "YXS" and values.shape[2] == 2:  # grey and alpha
        return values[..., 0] * _is_painted(values[..., 1])
    if "S" not in axes or values.dtype != np.uint8 or values.shape[axes.index("S")] not in (3, 4):
        return values
    red, green, blue, *alpha = np.moveaxis(values, axes.index("S"), 0).astype(np.int32)
    labels = np.where((red == green) & (red == blue), red, COLOUR | red << 16 | green << 8 | blue)
    return labels * _is_painted(alpha[0]) if alpha else labels


def _is_painted(alpha: np.ndarray) -> np.ndarray:
    """A brush's soft edge is left out, but not a layer that is translucent all over."""
    return alpha > alpha.max() // 2


def _is_lossy_webp(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(12)
        while (chunk := file.read(4)) not in (b"VP8 ", b"VP8L", b""):
            size = int.from_bytes(file.read(4), "little")
            file.seek(size + size % 2, os.SEEK_CUR)
    return chunk == b"VP8 "


def palette_of(path: Path) -> dict[int, tuple[int, ...]] | None:
    """The colour of each index that a picture with a palette uses."""
    if path.suffix.lower() == ".npy":
        return None
    with plain_errors(path):
        if is_tiff(path):
            return None
        with opened(path) as image:
            if image.mode != "P":
                return None
            table = image.getpalette()
            return {index: tuple(table[3 * index :][:3]) for _, index in image.getcolors()}


def write_volume(path: Path, values: np.ndarray, axes: str, palette: Any = None) -> None:
    """As .npy, .png or .tif. `axes` are among ZYX, then S for colours or C for other channels."""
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
            tifffile.imwrite(
                file, values, photometric=kind, metadata={"axes": axes}, compression="zlib"
            )


def _read(path: Path, may_be_stack: bool, are_labels: bool = False) -> tuple[Any, str]:
    """The values and tifffile's names for their axes; None for what is an ordinary picture."""
    with plain_errors(path):
        if not is_tiff(path):
            return (_read_npy(path) if path.suffix.lower() == ".npy" else None), ""
        from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile

        with TiffFile(path) as file:
            all_series = [one for one in file.series if not one.keyframe.is_reduced] or file.series
            series, page = all_series[0], all_series[0].keyframe
            if len({(one.shape, one.dtype) for one in all_series}) > 1:
                raise Refusal("has pages of several sizes; save each as a file of its own")
            if series.size * len(all_series) > MOST_VALUES:
                raise Refusal(f"has over {MOST_VALUES:,} values; cut it up")
            if are_labels and page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG):
                raise Refusal(_LOSSY.format("a JPEG in a TIFF"))
            # Unless told otherwise, tifffile saves three or four slices as planes of colour.
            are_slices = may_be_stack and file.is_shaped and series.axes == "SYX"
            # Labels are the stored numbers, whatever shade or colour they are shown in.
            is_indexed = page.photometric in (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.PALETTE)
            is_grey = page.photometric == PHOTOMETRIC.MINISBLACK
            is_picture = len(all_series) == 1 and series.size == page.size and not are_slices
            if is_picture and not (is_grey or (is_indexed and are_labels)):
                return None, ""
            values = np.array([_decoded(path, one) for one in all_series])
            axes = "I" + ("ZYX" if are_slices else series.axes)
            values = _upright(values, page, axes)
            kept = [at for at, size in enumerate(values.shape) if size > 1 or axes[at] in "YX"]
            shape = [values.shape[at] for at in kept]
            return values.reshape(shape), "".join(axes[at] for at in kept)


def _upright(values: np.ndarray, page: Any, axes: str) -> np.ndarray:
    """As `read_image` turns pictures, or a grey mask would not lie on its colour image."""
    is_mirrored, turns = _TO_UPRIGHT.get(_orientation(page), (0, 0))
    values = np.flip(values, axes.index("X")) if is_mirrored else values
    return np.rot90(values, turns, (axes.index("Y"), axes.index("X"))) if turns else values


def _decoded(path: Path, series: Any) -> np.ndarray:
    """As stored: neither turned nor inverted."""
    from tifffile import PHOTOMETRIC, TIFF

    if series.keyframe.compression in TIFF.DECOMPRESSORS and series.keyframe.predictor in (1, 2):
        return series.asarray()
    with opened(path) as image:  # LZW and JPEG compression are left to Pillow
        pages = [(image.seek(page.index), np.array(image))[1] for page in series.pages]
    values = np.array(pages)
    if values.dtype.itemsize < series.dtype.itemsize or series.keyframe.planarconfig == 2:
        raise Refusal("has a compression that is not read; save it with ZIP compression or none")
    is_mirrored, turns = _TO_UPRIGHT.get(_orientation(series.keyframe), (0, 0))
    values = np.rot90(values, -turns, (1, 2))  # Pillow has turned them
    values = values[:, :, ::-1] if is_mirrored else values
    if series.keyframe.photometric == PHOTOMETRIC.MINISWHITE and values.itemsize == 1:
        values = np.invert(values)
    return values.reshape(series.shape)


def _read_npy(path: Path) -> np.ndarray:
    """Mapped, so that a damaged header cannot ask for memory."""
    return np.asarray(np.lib.format.open_memmap(path, "r"))
