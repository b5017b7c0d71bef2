"""Files of images with any number of axes, and of their labels; see `docs/pixel-forests.md`."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from .atomic import replacing
from .images import IMAGE_SUFFIXES, Refusal, is_tiff, opened, plain_errors, read_image

VOLUME_SUFFIXES = IMAGE_SUFFIXES | {".npy"}
COLOUR = 1 << 24  # added to 0xRRGGBB, to keep a colour's label apart from a grey's
MOST_VALUES = 4_000_000_000


def read_volume(path: str | os.PathLike[str], n_spatial: int) -> tuple[np.ndarray, int | None]:
    """The values in their own type; and the axis of channels, if the file names one."""
    values, axes = _read(path := Path(path))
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
    values, axes = _read(path := Path(path), are_labels=True)
    if values is None:
        with plain_errors(path), opened(path) as image:
            if image.format == "JPEG":
                raise Refusal("is a JPEG, whose compression changes labels; save them as PNG")
            if image.mode == "P":
                return np.array(ImageOps.exif_transpose(image))
        values = read_image(path)
        axes = "YXS"[: values.ndim]
    if "S" not in axes or values.dtype != np.uint8 or values.shape[axes.index("S")] not in (3, 4):
        return values
    red, green, blue, *alpha = np.moveaxis(values, axes.index("S"), 0).astype(np.int32)
    labels = np.where((red == green) & (red == blue), red, COLOUR | red << 16 | green << 8 | blue)
    return labels * (alpha[0] > 127) if alpha else labels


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


def _read(path: Path, are_labels: bool = False) -> tuple[Any, str]:
    """The values and tifffile's names for their axes; None for what is an ordinary picture."""
    with plain_errors(path):
        if not is_tiff(path):
            return (_read_npy(path) if path.suffix.lower() == ".npy" else None), ""
        import tifffile

        with tifffile.TiffFile(path) as file:
            all_series = [one for one in file.series if not one.keyframe.is_reduced] or file.series
            series, page = all_series[0], all_series[0].keyframe
            if len({(one.shape, one.dtype) for one in all_series}) > 1:
                raise Refusal("has pages of several sizes; save each as a file of its own")
            if series.size * len(all_series) > MOST_VALUES:
                raise Refusal(f"has over {MOST_VALUES:,} values; cut it up")
            is_indexed = page.photometric == tifffile.PHOTOMETRIC.PALETTE
            is_grey = page.photometric == tifffile.PHOTOMETRIC.MINISBLACK
            is_picture = len(all_series) == 1 and series.size == page.size and not is_grey
            if is_picture and not (is_indexed and are_labels):
                return None, ""
            values = np.array([_decoded(path, one) for one in all_series])
            axes = "I" + series.axes
            kept = [at for at, size in enumerate(values.shape) if size > 1 or axes[at] in "YX"]
            shape = [values.shape[at] for at in kept]
            return values.reshape(shape), "".join(axes[at] for at in kept)


def _decoded(path: Path, series: Any) -> np.ndarray:
    from tifffile import TIFF

    if series.keyframe.compression in TIFF.DECOMPRESSORS and series.keyframe.predictor in (1, 2):
        return series.asarray()
    with opened(path) as image:  # LZW and JPEG compression are left to Pillow
        pages = [(image.seek(page.index), np.array(image))[1] for page in series.pages]
    values = np.array(pages)
    if values.dtype.itemsize < series.dtype.itemsize or series.keyframe.planarconfig == 2:
        raise Refusal("has a compression that is not read; save it with ZIP compression or none")
    return values.reshape(series.shape)


def _read_npy(path: Path) -> np.ndarray:
    """Mapped, so that a damaged header cannot ask for memory."""
    return np.asarray(np.lib.format.open_memmap(path, "r"))
