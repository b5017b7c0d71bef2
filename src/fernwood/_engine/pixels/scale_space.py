"""Measures of an image at several scales, none of which depends on direction.

Each scale smooths the last with a B3 spline whose taps lie twice as far apart (the à trous
algorithm). That is close to Gaussians of 1, 2.2, 4.6, 9.2 and 18.5 pixels, costs the same at every
scale, and ends at a known distance, so tiles leave no seams. The image's border is a mirror.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..._runtime.kernels import inline, kernel, unsigned
from ..._runtime.threads import checkpoint
from ..._runtime.vectors import (
    absolute,
    convert,
    load,
    maximum,
    minimum,
    repeat,
    select,
    square_root,
    store,
)

# Their order and their gains, in `_measure`, are part of the model format.
MEASURES = (
    "value",
    "gradient",  # its size
    "valley",  # the Hessian's greatest eigenvalue: high on dark lines and blobs
    "ridge",  # its least: low on bright ones
    "deviation",  # the root of the local variance
    "texture",  # the mean size of the finest details
    "contrast",  # the pixel above its surroundings, in deviations, which no gain changes
    "relative valley",  # likewise
    "relative ridge",
)
_LANES = 16


def halo_of(steps: Sequence[Sequence[int]]) -> np.ndarray:
    """How far along each axis a pixel affects the measures."""
    return 2 * np.sum(steps, axis=0) + 2 * np.max(steps[:2], axis=0) + steps[-1]


def measures_of(
    volume: np.ndarray, steps: Sequence[Sequence[int]], start: np.ndarray, end: np.ndarray
) -> Iterator[np.ndarray]:
    """For each scale's `steps`, the uint8 (measures, depth, height, width) between two corners.

    The last column is repeated up to a whole vector. The next scale overwrites the array.
    """
    flat = np.zeros((5, volume.size + _LANES), np.float32)
    value, square, texture, fine, spare = (one[:-_LANES].reshape(volume.shape) for one in flat)
    value[:] = fine[:] = volume
    np.square(value, out=square)
    shape = end - start
    result = np.empty((len(MEASURES), *shape[:2], shape[2] + -shape[2] % _LANES), np.uint8)
    for scale, step in enumerate(map(np.array, steps)):
        checkpoint()
        smooth(value, step, spare)
        if scale < 2:
            np.abs(np.subtract(fine, value, out=texture), out=texture)
        smooth(square, step, spare)
        smooth(texture, step, spare)
        low, high = np.maximum(start - step, 0), np.minimum(end + step, volume.shape)
        widths = np.column_stack([low - start + step, end + step - high + (0, 0, _LANES)])
        padded = np.pad(value[*map(slice, low, high)], widths, "symmetric")
        _measure(padded, tuple(step), flat, volume.shape, tuple(start), result)
        result[..., shape[2] :] = result[..., shape[2] - 1, None]
        yield result
        if scale == 0:
            fine[:] = value


def smooth(volume: np.ndarray, step: Any, spare: np.ndarray | None = None) -> None:
    """In place, with weights of 1, 4, 6, 4, 1 that are `step` apart. `volume` is float32."""
    source, target, n_lines = volume, np.empty_like(volume) if spare is None else spare, 1
    for length, gap in zip(volume.shape, map(int, step), strict=True):
        if gap and length > 1:
            _smooth(source.reshape(n_lines, -1), length, gap, target.reshape(n_lines, -1))
            source, target = target, source
        n_lines *= length
    if source is not volume:
        volume[:] = source


@kernel
def _smooth(lines: np.ndarray, length: int, gap: int, result: np.ndarray) -> None:
    """A line is `length` runs of pixels, end to end."""
    run, n_edges = lines.shape[1] // length, min(4 * gap, length)
    for edge in range(-1, n_edges):
        place = edge if edge < 2 * gap else length - n_edges + edge
        start, end = place * run, (place + 1) * run
        taps = (
            (_mirrored(place - 2 * gap, length) - place) * run,
            (_mirrored(place - gap, length) - place) * run,
            (_mirrored(place + gap, length) - place) * run,
            (_mirrored(place + 2 * gap, length) - place) * run,
        )
        if edge < 0:  # all that lies between the edges
            start, end = 2 * gap * run, (length - 2 * gap) * run
            taps = (-2 * gap * run, -gap * run, gap * run, 2 * gap * run)
        for index in range(len(lines)):
            line, out = lines[index], result[index]
            for at in range(start, end):
                far = line[unsigned(at + taps[0])] + line[unsigned(at + taps[3])]
                near = line[unsigned(at + taps[1])] + line[unsigned(at + taps[2])]
                total = far + np.float32(4) * near + np.float32(6) * line[unsigned(at)]
                out[unsigned(at)] = total * np.float32(1 / 16)


@inline
def _mirrored(place: int, length: int) -> int:
    place %= 2 * length
    return min(place, 2 * length - 1 - place)


@kernel
def _measure(
    padded: np.ndarray, step: tuple, flat: np.ndarray, shape: tuple, corner: tuple, result: Any
) -> None:
    """`padded` is the smoothed part with a margin of `step`; `flat` is that of `measures_of`."""
    _, depth, height, width = result.shape
    deeper, down = step[0] * padded.shape[1] * padded.shape[2], step[1] * padded.shape[2]
    across, size = step[2], depth * height * width
    for z in range(depth):
        for y in range(height):
            inner = (z * padded.shape[1] + y) * padded.shape[2] + deeper + down + across
            outer = ((z + corner[0]) * shape[1] + y + corner[1]) * shape[2] + corner[2]
            for x in range(0, width, _LANES):
                at, to = inner + x, (z * height + y) * width + x
                value = load(padded, at, _LANES)
                gradient, valley, ridge = _derivatives(padded, at, deeper, down, across)
                variance = load(flat[1], outer + x, _LANES) - value * value
                deviation = square_root(maximum(variance, repeat(np.float32(0), _LANES)))
                per_deviation = repeat(np.float32(1), _LANES) / (deviation + 1)
                contrast = (load(flat[3], outer + x, _LANES) - value) * per_deviation
                _put(result, to, value)
                _put(result, to + size, square_root(gradient) * 18)
                _put(result, to + 2 * size, _signed_root(valley) * 12 + 128)
                _put(result, to + 3 * size, _signed_root(ridge) * 12 + 128)
                _put(result, to + 4 * size, square_root(deviation) * 22)
                _put(result, to + 5 * size, square_root(load(flat[2], outer + x, _LANES)) * 36)
                _put(result, to + 6 * size, contrast * 48 + 128)
                _put(result, to + 7 * size, valley * per_deviation * 100 + 128)
                _put(result, to + 8 * size, ridge * per_deviation * 100 + 128)


@inline
def _derivatives(values: np.ndarray, at: int, deeper: int, down: int, across: int) -> Any:
    """The gradient's size, and the Hessian's greatest and least eigenvalue."""
    (y, yy), (x, xx) = _along(values, at, down), _along(values, at, across)
    xy = _twist(values, at, down, across)
    if deeper == 0:
        mean, half = (xx + yy) * 0.5, (xx - yy) * 0.5
        spread = square_root(half * half + xy * xy)
        return square_root(x * x + y * y), mean + spread, mean - spread
    z, zz = _along(values, at, deeper)
    xz, yz = _twist(values, at, deeper, across), _twist(values, at, deeper, down)
    # Smith's closed form (1961), with a polynomial for its cosine.
    mean = (xx + yy + zz) * (1 / 3)
    xx, yy, zz = xx - mean, yy - mean, zz - mean
    squares = (xx * xx + yy * yy + zz * zz) * (1 / 6) + (xy * xy + xz * xz + yz * yz) * (1 / 3)
    spread = square_root(squares)
    determinant = xx * (yy * zz - yz * yz) - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz)
    skew = determinant / (squares * spread * 2 + 1e-20)
    gradient = square_root(x * x + y * y + z * z)
    return gradient, mean + spread * _root_at(skew), mean - spread * _root_at(skew * -1)


@inline
def _root_at(skew: Any) -> Any:
    """2 cos(arccos(skew) / 3), to 0.002."""
    root = square_root(absolute(skew + 1))
    return (root * -0.0684 + 0.8036) * root + 1


@inline
def _along(values: np.ndarray, at: int, step: int) -> Any:
    """The first and the second difference."""
    ahead, back = load(values, at + step, _LANES), load(values, at - step, _LANES)
    return ahead - back, ahead + back - load(values, at, _LANES) * 2


@inline
def _twist(values: np.ndarray, at: int, first: int, second: int) -> Any:
    return (_along(values, at + first, second)[0] - _along(values, at - first, second)[0]) * 0.25


@inline
def _signed_root(values: Any) -> Any:
    """Bytes then tell faint structures apart, and still hold strong ones."""
    root = square_root(absolute(values))
    return select(values < 0, root * -1, root)


@inline
def _put(result: np.ndarray, at: int, values: Any) -> None:
    least, most = repeat(np.float32(0), _LANES), repeat(np.float32(255), _LANES)
    rounded = convert(minimum(maximum(values + 0.5, least), most), np.int32)
    store(result, at, convert(rounded, np.uint8))
