"""The four modes of `createsamples`. Each takes its flags."""

import functools
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..._data.images.planes import as_bytes, grey_pixels
from ..._engine.detection.distortion import Distortion, shrunk
from ..._io.annotations import read_annotations, read_image_list, read_vec, write_vec
from ..._io.filesystem import write_bytes
from ..._io.images.pictures import read_image, write_image
from ..._text import quoted, shorten
from ..images.options import errors_in_flags
from ..options import check_output
from ..terminal import tell

_MOST_VEC_PIXELS = 1_000_000_000
_MOST_SHOWN = 400


def write_distorted(flags: Any) -> None:
    check_output(flags.vec, flags.img, flags.bg, flag="-vec")
    if flags.num * flags.w * flags.h > _MOST_VEC_PIXELS:
        raise ValueError(f"That is over {_MOST_VEC_PIXELS:,} pixels; lower -num, -w or -h.")
    random, window = np.random.default_rng(flags.rngseed), np.array([flags.w, flags.h])
    paste, box = _paster(flags, random), np.append([0, 0], window)
    if flags.bg:
        patches = _patches(read_image_list(flags.bg), flags.num, window, random)
    else:
        patches = itertools.repeat(np.full(window[::-1], flags.bgcolor, np.uint8), flags.num)
    _write(flags.vec, [paste(patch, box) for patch in patches])


def write_scenes(flags: Any) -> None:
    flags.info.parent.mkdir(parents=True, exist_ok=True)
    check_output(flags.info, flags.img, flags.bg, flag="-info")
    random, window = np.random.default_rng(flags.rngseed), np.array([flags.w, flags.h])
    paste, lines = _paster(flags, random), []
    for number, path in zip(range(1, flags.num + 1), itertools.cycle(read_image_list(flags.bg))):
        scene = grey_pixels(path)
        largest = min(scene.shape[::-1] / window)
        if largest < 1:
            raise ValueError(f"{path} is smaller than {flags.w}x{flags.h}; take it out of -bg.")
        most = np.clip(flags.maxscale if flags.maxscale > 0 else 0.7 * largest, 1, largest)
        size = (window * random.uniform(1, most)).astype(int)
        corner = (random.uniform(0.1, 0.8, 2) * (scene.shape[::-1] - size)).astype(int)
        box = np.append(corner, size)
        name = "_".join(f"{value:04}" for value in (number, *box)) + ".jpg"
        write_image(flags.info.parent / name, paste(scene, box))
        lines.append(f"{name} 1 {' '.join(map(str, box))}\n")
    write_bytes(flags.info, "".join(lines).encode())
    tell(f"Wrote {len(lines):,} scene(s), and their boxes to {flags.info}.")


def write_crops(flags: Any) -> None:
    check_output(flags.vec, flags.info, flag="-vec")
    label, split = flags.label or None, flags.split or None
    with errors_in_flags():
        scenes = read_annotations(
            flags.info, images=flags.images, label=label, split=split, is_training=True
        )
    if len(scenes.classes) > 1:
        listed = shorten(", ".join(map(quoted, scenes.classes)), 1000)
        raise ValueError(f"{flags.info} has several classes; choose with --label among {listed}.")
    if scenes.split:
        tell(f"Cutting the samples from the split {scenes.split}.")

    def crops() -> Iterator[np.ndarray]:
        for scene in scenes:
            grey = grey_pixels(scene.path) if len(scene.boxes) else np.empty((0, 0))
            for x, y, width, height in np.rint(scene.boxes).astype(int).tolist():
                crop = grey[max(y, 0) : max(y + height, 0), max(x, 0) : max(x + width, 0)]
                if 2 * crop.size <= width * height:
                    raise ValueError(f"The box at {x}, {y} lies mostly outside {scene.path}.")
                yield shrunk(crop, (flags.w, flags.h))

    _write(flags.vec, list(itertools.islice(crops(), flags.num)))


def write_overview(flags: Any) -> Path:
    """A picture of the first samples, in place of OpenCV's viewer."""
    samples = read_vec(flags.vec, (flags.w, flags.h))[:_MOST_SHOWN]
    n_columns = int(np.ceil(np.sqrt(len(samples))))
    cells = np.pad(samples, ((0, -len(samples) % n_columns), (1, 1), (1, 1)), constant_values=255)
    path = flags.vec.with_name(flags.vec.name + ".png")
    write_image(path, np.block(list(map(list, cells.reshape(-1, n_columns, *cells.shape[1:])))))
    return path


def _paster(flags: Any, random: np.random.Generator) -> Callable[..., np.ndarray]:
    pixels = read_image(flags.img)
    grey = grey_pixels(pixels)
    opacity = 255 * (np.abs(grey.astype(int) - flags.bgcolor) > flags.bgthresh)
    if pixels.shape[2:] == (4,):
        opacity = np.minimum(opacity, as_bytes(pixels[..., 3]))
    if not opacity.any():
        raise ValueError(f"All of {flags.img} counts as transparent; change -bgcolor or -bgthresh.")
    angles = flags.maxxangle, flags.maxyangle, flags.maxzangle
    distortion = Distortion(angles, flags.maxidev, 0.5 if flags.randinv else flags.inv)
    return functools.partial(distortion.pasted, np.array([grey, opacity], np.uint8), random=random)


def _patches(
    paths: list[Path], count: int, window: np.ndarray, random: np.random.Generator
) -> Iterator[np.ndarray]:
    """Random parts of random images, each of which is read once."""
    drawn = np.unique(random.integers(len(paths), size=count), return_counts=True)
    for number, times in zip(*drawn, strict=True):
        grey = grey_pixels(paths[number])
        largest = min(grey.shape[::-1] / window)
        for _ in range(times):
            scale = min(largest, largest ** random.random())
            width, height = np.maximum(window * scale, 1).astype(int)
            y, x = random.integers(np.subtract(grey.shape, (height, width)) + 1)
            yield shrunk(grey[y : y + height, x : x + width], (window[0], window[1]))


def _write(path: Path, samples: list[np.ndarray]) -> None:
    write_vec(path, np.array(samples))
    tell(f"Wrote {len(samples):,} sample(s) to {path}.")
