"""Files of single pictures as arrays, through Pillow and tifffile."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from ..._warnings import warn
from ..filesystem import files_in, replacing
from .deep_colour import is_deep_colour, read_deep_colour

MAX_PIXELS = 175_000_000  # Pillow itself stops at 179 million
_FORMATS = {
    **dict.fromkeys([".jpg", ".jpeg", ".jfif"], "JPEG"),
    **dict.fromkeys([".pgm", ".ppm", ".pbm", ".pnm"], "PPM"),
    **dict.fromkeys([".tif", ".tiff"], "TIFF"),
    **{".png": "PNG", ".bmp": "BMP", ".webp": "WEBP", ".gif": "GIF"},
}
IMAGE_SUFFIXES = frozenset(_FORMATS)
_FOREIGN_SUFFIXES = frozenset([".heic", ".heif", ".avif", ".jxl", ".jp2"])
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# By EXIF orientation: whether to mirror, and then how many quarter turns to make.
_TO_UPRIGHT = {2: (1, 0), 3: (0, 2), 4: (1, 2), 5: (1, 1), 6: (0, 3), 7: (1, 3), 8: (0, 1)}
_SIDEWAYS = (5, 6, 7, 8)
UNREAD_COMPRESSION = "has a compression that is not read; save it with ZIP compression or none"


class UnreadableImage(ValueError):
    """Its message continues a sentence that `plain_errors` begins with the file's name."""


def read_image(path: str | os.PathLike[str], least: tuple[int, int] | None = None) -> np.ndarray:
    """The upright picture: grey (H, W), RGB or RGBA; uint8, uint16 or float.

    With `least`, a plain photograph comes `reduced`, which saves most of the copying.
    """
    path = Path(path)
    with plain_errors(path):
        return _read_tiff(path) if is_tiff(path) else _read_with_pillow(path, least)


def reduced(image: Any, least: tuple[int, int]) -> Any:
    """The means of the largest squares of pixels that leave this width and height."""
    factor = min(image.width // least[0], image.height // least[1])
    return image.reduce(factor) if factor > 1 else image


def image_size(path: str | os.PathLike[str]) -> tuple[int, int]:
    """The width and height that `read_image` would give."""
    path = Path(path)
    with plain_errors(path):
        if is_tiff(path):
            with _tiff_page(path) as page:
                width, height, orientation = page.imagewidth, page.imagelength, _orientation(page)
        else:
            with opened(path) as image:
                width, height = image.size
                orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    return (height, width) if orientation in _SIDEWAYS else (width, height)


def write_image(path: str | os.PathLike[str], pixels: np.ndarray) -> None:
    """Write in the format that the suffix names, if that format can hold these pixels."""
    kind = _FORMATS.get(Path(path).suffix.lower())
    if kind is None:
        raise ValueError(f"{path} does not name an image format; end it in .png, .jpg or .tif.")
    is_plain = pixels.dtype == np.uint8 and pixels.shape[2:] in ((), (3,))
    fits_png = pixels.dtype == np.uint8 or (pixels.dtype == np.uint16 and pixels.ndim == 2)
    if not (is_plain or kind == "TIFF" or (kind == "PNG" and fits_png)):
        raise ValueError(f"{path} would lose this image's depth or alpha; end it in .tif.")
    with replacing(path) as file:
        if kind == "TIFF":
            import tifffile

            tifffile.imwrite(file, pixels, photometric="rgb" if pixels.ndim == 3 else "minisblack")
        else:
            Image.fromarray(pixels).save(file, kind, quality=92)


def image_paths(
    folder: str | os.PathLike[str], suffixes: frozenset[str] = IMAGE_SUFFIXES
) -> list[Path]:
    """The images at any depth, in natural order."""
    paths = files_in(folder, suffixes | _FOREIGN_SUFFIXES)
    if foreign := [path for path in paths if path.suffix.lower() not in suffixes]:
        warn(
            f"Left out {len(foreign):,} image(s) in a format that is not read, such as "
            f"{foreign[0]}; save them as JPEG or PNG."
        )
    return [path for path in paths if path.suffix.lower() in suffixes]


def is_tiff(path: Path) -> bool:
    if path.exists() and not path.is_file():
        raise UnreadableImage("is a folder, a pipe or a device; give the path of an image file")
    with path.open("rb") as file:
        return file.read(4) in _TIFF_SIGNATURES


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    with path.open("rb") as file, Image.open(file, formats=sorted({*_FORMATS.values()})) as image:
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        yield image


def _read_with_pillow(path: Path, least: tuple[int, int] | None = None) -> np.ndarray:
    with opened(path) as image:
        if image.format in ("GIF", "PNG", "WEBP") and image.is_animated:
            warn(f"{path} is animated; only its first frame is read.")
        if is_deep_colour(image):
            return read_deep_colour(image, lambda: opened(path))
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode[0] in "IF":
            return _in_a_usual_type(np.array(image))
        is_grey = image.mode in ("1", "L")
        mode = "RGBA" if image.has_transparency_data else "L" if is_grey else "RGB"
        image = image if image.mode == mode else image.convert(mode)
        return np.array(reduced(image, least) if least and mode != "RGBA" else image)


def check_for_pillow(page: Any) -> None:
    """Pillow reads int8 as unsigned, and swaps the bytes of big-endian signed values twice.

    Of colours in planes, it gives only the high bytes.
    """
    is_swapped = page.parent.byteorder == ">" and page.dtype.kind in "if"
    is_deep_planes = page.planarconfig == 2 and page.samplesperpixel > 1 and page.bitspersample > 8
    if is_swapped or is_deep_planes or page.dtype == np.int8:
        raise UnreadableImage(UNREAD_COMPRESSION)


@contextmanager
def opened_tiff(path: Path) -> Iterator[Any]:
    import tifffile

    with tifffile.TiffFile(path) as file:
        # tifffile would follow a ring of pages for ever, and end a cut stack without a word.
        layout, handle, seen = file.tiff, file.filehandle, set()
        order: Any = "little" if layout.byteorder == "<" else "big"
        offset = file.pages.first.offset
        while offset:
            if offset in seen:
                raise UnreadableImage("is damaged: its pages form a ring; copy it again")
            seen.add(offset)
            handle.seek(min(offset, handle.size))
            n_tags = int.from_bytes(handle.read(layout.tagnosize), order)
            link = offset + layout.tagnosize + n_tags * layout.tagsize
            if link + layout.offsetsize > handle.size:
                raise UnreadableImage(
                    f"is damaged or incomplete at page {len(seen):,}; copy it again"
                )
            handle.seek(link)
            offset = int.from_bytes(handle.read(layout.offsetsize), order)
        yield file


@contextmanager
def _tiff_page(path: Path) -> Iterator[Any]:
    with opened_tiff(path) as file:
        series = file.series[0]
        page = series.keyframe
        if (len(series.levels) == 1 and series.size > page.size) or page.imagedepth > 1:
            raise UnreadableImage("is a stack of images; save each as a file of its own")
        if sum(not one.keyframe.is_reduced for one in file.series) > 1:
            raise UnreadableImage("has several pages; save each as a file of its own")
        if page.imagewidth * page.imagelength > MAX_PIXELS:
            raise Image.DecompressionBombError
        yield page


def _read_tiff(path: Path) -> np.ndarray:
    from tifffile import PHOTOMETRIC, TIFF

    with _tiff_page(path) as page:
        layouts = [(PHOTOMETRIC.MINISBLACK, 1), (PHOTOMETRIC.RGB, 3), (PHOTOMETRIC.RGB, 4)]
        is_direct = (page.photometric, page.samplesperpixel) in layouts
        if page.photometric == PHOTOMETRIC.MINISBLACK and page.samplesperpixel > 2:
            raise UnreadableImage(f"has {page.samplesperpixel} bands; save it as grey or RGB")
        if page.photometric == PHOTOMETRIC.MINISWHITE and page.dtype == np.uint16:
            return np.invert(_read_with_pillow(path))  # Pillow inverts only up to 8 bits
        # Palettes, inks, packed bits, and LZW or JPEG compression are left to Pillow.
        is_decodable = page.compression in TIFF.DECOMPRESSORS and page.predictor in (1, 2)
        if not (is_direct and is_decodable and page.bitspersample in (8, 16, 32, 64)):
            check_for_pillow(page)
            return _read_with_pillow(path)
        pixels = np.moveaxis(page.asarray(), 0, -1) if page.axes[0] == "S" else page.asarray()
        return _in_a_usual_type(upright(pixels, page, "YX"))


def upright(values: np.ndarray, page: Any, axes: str) -> np.ndarray:
    """The values of a TIFF page, turned as its tag says."""
    is_mirrored, turns = turns_of(page)
    values = np.flip(values, axes.index("X")) if is_mirrored else values
    return np.rot90(values, turns, (axes.index("Y"), axes.index("X")))


def turns_of(page: Any) -> tuple[int, int]:
    return _TO_UPRIGHT.get(_orientation(page), (0, 0))


def _orientation(page: Any) -> int:
    return page.tags.valueof("Orientation", 1)


def _in_a_usual_type(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype.kind == "f":
        return np.ascontiguousarray(pixels, np.float64 if pixels.itemsize == 8 else np.float32)
    if pixels.dtype.kind not in "iu":
        raise UnreadableImage(f"holds {pixels.dtype}; save it as integers or floats")
    if pixels.min() < 0 or pixels.max() > 65535:
        return np.ascontiguousarray(pixels, np.result_type(pixels.dtype, np.float32))
    return np.ascontiguousarray(pixels, np.uint8 if pixels.itemsize == 1 else np.uint16)


@contextmanager
def plain_errors(path: Path) -> Iterator[None]:
    """Turns whatever a decoder raises into a ValueError that names the file and a remedy."""
    try:
        yield
    except UnreadableImage as refusal:
        raise ValueError(f"{path} {refusal}.") from None
    except FileNotFoundError:
        raise ValueError(f"{path} does not exist; check the name and the folder.") from None
    except PermissionError as error:
        raise ValueError(f"{path} cannot be read: {error.strerror}.") from None
    except Image.DecompressionBombError:
        limit = MAX_PIXELS // 10**6
        raise ValueError(f"{path} has over {limit} megapixels; shrink it or cut it up.") from None
    except UnidentifiedImageError:
        raise ValueError(
            f"{path} is not an image of a kind that is read; save it as JPEG, PNG or TIFF."
        ) from None
    except (MemoryError, Warning):
        raise
    except Exception as error:  # decoders meet damage with errors of every class
        raise ValueError(f"{path} is damaged or incomplete ({error}); copy it again.") from error
