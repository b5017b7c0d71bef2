"""Files of labels, as painting programs save them; see `docs/reference/image-files.md`."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import ImageOps

from .deep_colour import raw_mode, stated_white
from .pictures import UnreadableImage, is_tiff, opened, opened_tiff, plain_errors, read_image
from .volumes import stored_values

COLOUR = 1 << 24  # added to 0xRRGGBB, to keep a colour's label apart from a grey's
_PAST_PALETTE = 256
_ROUNDING = 3  # levels
_LOSSY = "is {}, whose compression changes labels; save them as PNG"


class _Layer(NamedTuple):
    values: np.ndarray
    is_transparent: np.ndarray | None = None  # None if nothing is transparent
    instead_of_zero: int = COLOUR  # the label of an opaque 0, since transparency takes that number

    @property
    def has_opaque_zero(self) -> bool:
        is_zero = self.values == 0
        is_opaque = True if self.is_transparent is None else ~self.is_transparent
        return bool((is_zero & is_opaque).any())

    def labels(self) -> np.ndarray:
        if self.is_transparent is None:
            return self.values
        if not self.has_opaque_zero:
            return self.values * ~self.is_transparent
        painted = np.where(self.values == 0, np.int32(self.instead_of_zero), self.values)
        return painted * ~self.is_transparent


def read_labels(path: str | os.PathLike[str], unlabeled: int | None = None) -> np.ndarray:
    """A palette's indices, grey values, or a number for each colour. Transparent pixels are 0.

    A palette's transparent index keeps its number if that is `unlabeled`.
    """
    return _read_layer(Path(path), unlabeled).labels()


def _read_layer(path: Path, unlabeled: int | None) -> _Layer:
    values, axes = stored_values(path, may_be_stack=True, are_labels=True)
    if values is None and not is_tiff(path):
        with plain_errors(path), opened(path) as image:
            if image.format in ("JPEG", "MPO"):
                raise UnreadableImage(_LOSSY.format("a JPEG"))
            if image.format == "WEBP" and _is_lossy_webp(path):
                raise UnreadableImage(_LOSSY.format("a lossy WebP"))
            if image.mode == "P":
                return _indices(image, unlabeled)
            if image.mode in ("L", "I", "I;16"):
                return _greys(image)
    if values is None:
        values = read_image(path)
        axes = "YXS"[: values.ndim]
    if axes and values.dtype == bool:
        values = values * np.uint8(255)  # as from a 1-bit PNG
    if axes == "YXS" and values.shape[2] == 2:  # grey and alpha
        return _Layer(values[..., 0], _transparent(values[..., 1]))
    is_colour = "S" in axes and values.shape[axes.index("S")] in (3, 4)
    if not is_colour or values.dtype not in (np.uint8, np.uint16):
        return _Layer(values)
    channels = np.moveaxis(values, axes.index("S"), 0)
    is_transparent = _transparent(channels[3]) if len(channels) == 4 else None
    with plain_errors(path):
        labels = _colours(channels[:3], is_transparent)
    if is_transparent is not None and are_colours(labels):
        is_sheer = channels[3] < np.iinfo(values.dtype).max
        labels[~is_transparent] = _unrounded(labels[~is_transparent], is_sheer[~is_transparent])
    return _Layer(labels, is_transparent)


def are_colours(labels: np.ndarray) -> bool:
    """Whether they were painted in colour. A small one then stands for its grey."""
    if not COLOUR <= int(labels.max()) < 2 * COLOUR:
        return False
    return bool((((labels >= 0) & (labels < 256)) | (labels >= COLOUR)).all())


def colours_of(labels: np.ndarray) -> np.ndarray:
    """The red, green and blue of such labels, along a first axis."""
    codes = np.where(labels < COLOUR, labels * 0x010101, labels)
    return np.array([codes >> shift & 255 for shift in (16, 8, 0)], np.int16)


def _unrounded(labels: np.ndarray, is_sheer: np.ndarray) -> np.ndarray:
    """Many programs hold colours multiplied by their opacity, so sheer paint is a little off."""
    values, places, counts = np.unique(labels, return_inverse=True, return_counts=True)
    colours, meant = colours_of(values), values.copy()
    for at in np.argsort(counts, kind="stable")[-255:]:  # the most common has the last word
        meant[(abs(colours - colours[:, at, None]) <= _ROUNDING).all(axis=0)] = values[at]
    return np.where(is_sheer, meant[places], labels)


def _indices(image: Any, unlabeled: int | None) -> _Layer:
    has_alpha, image = image.has_transparency_data, ImageOps.exif_transpose(image)
    values = np.array(image)
    is_transparent = (
        _transparent(np.array(image.convert("RGBA").getchannel("A"))) if has_alpha else None
    )
    if is_transparent is None or (unlabeled and (values[is_transparent] == unlabeled).all()):
        return _Layer(values)
    return _Layer(values, is_transparent, _PAST_PALETTE)


def _greys(image: Any) -> _Layer:
    # Pillow stretches them to a full range, and each file may state another white.
    white = {"L;2": 3, "L;4": 15}.get(raw_mode(image)) or stated_white(image)
    values, key = np.array(ImageOps.exif_transpose(image)), image.info.get("transparency")
    if white:
        scale = white / (255 if image.mode == "L" else 65535)
        values = np.rint(values * scale).astype(values.dtype)
    return _Layer(values, None if key is None else _transparent(values != key))


def _colours(channels: np.ndarray, is_transparent: np.ndarray | None) -> np.ndarray:
    channels = channels.astype(np.int32) * (True if is_transparent is None else ~is_transparent)
    is_grey = (channels[1:] == channels[0]).all(axis=0)
    # Colours of 16 bits get the labels of their 8-bit equivalents, as do greys that have one.
    if channels.max() > 255 and not (is_grey.all() and (channels[0] % 257).any()):
        deep, channels = np.ravel_multi_index(channels, (65536,) * 3), channels >> 8
        if len(np.unique(deep)) > len(np.unique(np.ravel_multi_index(channels, (256,) * 3))):
            raise UnreadableImage(
                "has 16-bit colours that are alike at 8 bits; save the labels as grey"
            )
        is_grey = (channels[1:] == channels[0]).all(axis=0)
    red, green, blue = channels
    return np.where(is_grey, red, COLOUR | red << 16 | green << 8 | blue)


def _transparent(alpha: np.ndarray) -> np.ndarray | None:
    """A brush's soft edge counts as transparent, but not a layer that is translucent all over."""
    is_transparent = alpha <= alpha.max() // 2
    return is_transparent if is_transparent.any() else None


def _is_lossy_webp(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(12)
        while (chunk := file.read(4)) not in (b"VP8 ", b"VP8L", b""):
            size = int.from_bytes(file.read(4), "little")
            file.seek(size + size % 2, os.SEEK_CUR)
    return chunk == b"VP8 "


def check_agreement(masks: list[Path], unlabeled: int | None = None) -> None:
    """Refuse files in which one colour would become two classes, or two colours one."""
    if len(masks) < 2:
        return
    _check_palettes(masks)
    if not any(map(_may_be_transparent, masks)):
        return
    kinds: dict[bool, Path] = {}
    for path in masks:
        if (layer := _read_layer(path, unlabeled)).has_opaque_zero:
            kinds.setdefault(layer.is_transparent is None, path)
    if len(kinds) > 1:
        raise ValueError(
            "Black, or a palette's first colour, is paint on a transparent layer in "
            f"{kinds[False]}, but the background in {kinds[True]}; save all labels with "
            "transparency, or all without."
        )


def _may_be_transparent(path: Path) -> bool:
    if path.suffix.lower() == ".npy":
        return False
    with plain_errors(path):
        if is_tiff(path):
            with opened_tiff(path) as file:
                return bool(file.pages.first.extrasamples)
        with opened(path) as image:
            return image.has_transparency_data


def _palette_of(path: Path) -> dict[int, tuple[int, ...]] | None:
    """The colour of each index that a picture with a palette uses."""
    if path.suffix.lower() == ".npy":
        return None
    with plain_errors(path):
        if is_tiff(path):
            return None
        with opened(path) as image:
            if image.mode != "P":
                return None
            table, used = image.getpalette(), [index for _, index in image.getcolors()]
            # The colour that hides behind transparency means nothing.
            alphas = image.info.get("transparency", b"")
            clear = (
                [alphas]
                if type(alphas) is int
                else [at for at, one in enumerate(alphas) if not one]
            )
            return {at: tuple(table[3 * at :][:3]) for at in used if at not in clear}


def _check_palettes(masks: list[Path]) -> None:
    """Programs that shrink PNG files renumber the colours of each, which would swap classes."""
    seen: dict[tuple[int, ...], tuple[int, Path]] = {}
    found = {path: _palette_of(path) for path in masks}
    palettes = {path: palette or {} for path, palette in found.items()}
    for path, palette in palettes.items():
        for index, colour in palette.items():
            first_index, first = seen.setdefault(colour, (index, path))
            if first_index != index and list(palette.values()).count(colour) == 1:
                raise ValueError(
                    f"The colour {colour} is index {first_index} in {first}, but {index} in "
                    f"{path}; save the labels with one palette, or as RGB."
                )
    colours: dict[int, tuple[tuple[int, ...], Path]] = {}
    for path, palette in palettes.items():
        for index, colour in palette.items():
            if (other := colours.setdefault(index, (colour, path)))[0] != colour:
                raise ValueError(
                    f"Index {index} is the colour {other[0]} in {other[1]}, but {colour} in "
                    f"{path}; save the labels with one palette, or as RGB."
                )
    # They also give only some files a palette, which would make two classes of one colour.
    indices = {index for palette in palettes.values() for index in palette}
    for path in (path for path in masks if seen and found[path] is None):
        strangers = set(np.unique(read_labels(path)).tolist()) - indices
        for colour, (index, first) in seen.items():
            if (colour[0] if len({*colour}) == 1 else COLOUR + int.from_bytes(colour)) in strangers:
                raise ValueError(
                    f"The colour {colour} is index {index} in {first}, but {path} has it without "
                    "a palette; save all labels with one palette, or all without."
                )
