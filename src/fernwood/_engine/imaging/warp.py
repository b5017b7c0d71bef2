"""Perspective warps of images and of points."""

import numpy as np

from ..._runtime.kernels import kernel, read_only, unsigned


def warped(grey: np.ndarray, matrix: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """A bilinear view of (width, height). The border is repeated.

    The 3x3 `matrix` takes (x, y, 1) of a pixel of the view to its place in `grey`.
    """
    return warped_views(grey[None], np.asarray(matrix)[None], size)[0, 0]


def warped_views(planes: np.ndarray, matrices: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """`warped` for each matrix and plane, as (n, planes, height, width)."""
    views = np.empty((len(matrices), len(planes), size[1], size[0]), np.uint8)
    _warp(read_only(planes, np.uint8), read_only(matrices, np.float64), views)
    return views


def turning(
    size: np.ndarray, degrees: float, is_whole: bool = True
) -> tuple[np.ndarray, tuple[int, int]]:
    """The matrix and size of a view in which what leans counter-clockwise stands upright.

    It shows the whole image, or else is a square that shows most of it.
    """
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    turn, matrix = np.array([[cosine, sine], [-sine, cosine]]), np.eye(3)
    view = np.ceil(np.abs(turn) @ size - 1e-6 if is_whole else [np.sqrt(size.prod())] * 2)
    matrix[:2, :2], matrix[:2, 2] = turn, (size - 1) / 2 - turn @ (view - 1) / 2
    return matrix, (int(view[0]), int(view[1]))


def mapped(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Where a 3x3 matrix takes each (x, y)."""
    rays = points @ matrix[:, :2].T + matrix[:, 2]
    return rays[:, :2] / rays[:, 2:]


def outline_of(size: tuple[int, int]) -> np.ndarray:
    """The centres of the corner pixels of a (width, height), clockwise from the top left."""
    return np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * (np.array(size) - 1.0)


@kernel
def _warp(planes: np.ndarray, matrices: np.ndarray, views: np.ndarray) -> None:
    """Bilinear sampling in fixed point. `views` is (matrices, planes, height, width)."""
    n_planes, height, width = planes.shape
    for view in range(len(views)):
        m = matrices[view]
        for y in range(views.shape[2]):
            for x in range(views.shape[3]):
                scale = 256 / (m[2, 0] * x + m[2, 1] * y + m[2, 2])
                across = (m[0, 0] * x + m[0, 1] * y + m[0, 2]) * scale + 0.5
                down = (m[1, 0] * x + m[1, 1] * y + m[1, 2]) * scale + 0.5
                # In 256ths of a pixel. The comparisons send NaN to 0.
                u = int(min(across, 256.0 * (width - 1))) if across > 0 else 0
                v = int(min(down, 256.0 * (height - 1))) if down > 0 else 0
                left, right = unsigned(u >> 8), unsigned((u + 255) >> 8)
                top, bottom = unsigned(v >> 8), unsigned((v + 255) >> 8)
                u, v = u & 255, v & 255
                for plane in range(n_planes):
                    upper = planes[plane, top, left] * (256 - u) + planes[plane, top, right] * u
                    lower = (
                        planes[plane, bottom, left] * (256 - u) + planes[plane, bottom, right] * u
                    )
                    views[view, plane, y, x] = (upper * (256 - v) + lower * v + 32768) >> 16
