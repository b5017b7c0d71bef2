"""Plain NumPy versions of the kernels in `_engine/imaging/histograms`."""

import numpy as np


def _bilinear(length, n_cells):
    places = ((np.arange(length) + 0.5) * n_cells / length - 0.5).clip(0, n_cells - 1)
    return (1 - np.abs(places - np.arange(n_cells)[:, None])).clip(0) * n_cells / length


def directions(across, down, grid):
    angles = np.arctan2(down, across)[..., None] - np.arange(16) * np.pi / 8
    reach = np.cos(np.radians(30))
    votes = np.hypot(across, down)[..., None] * (np.cos(angles) - reach).clip(0) / (1 - reach)
    rows, columns = _bilinear(len(votes), grid[1]), _bilinear(votes.shape[1], grid[0])
    return np.einsum("iy,jx,yxb->ijb", rows, columns, votes, optimize=True)


def gradients(grey, grid):
    padded = np.pad(grey.astype(float), 1, "edge")
    across, down = padded[1:-1, 2:] - padded[1:-1, :-2], padded[2:, 1:-1] - padded[:-2, 1:-1]
    return directions(across, down, grid)


def patterns(grey, grid, radius, margin):
    height, width = grey.shape
    padded = np.pad(grey.astype(int), radius, "edge")
    ring = radius * np.array([(0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0)])
    steps = np.array([padded[y : y + height, x : x + width] - grey for y, x in ring])
    codes = np.tensordot(1 << np.arange(8), steps <= margin if margin < 0 else steps >= margin, 1)
    rings = [f"{code:08b}" * 2 for code in range(256)]
    uniform = [code for code, bits in enumerate(rings) if bits[:9].count("01") <= 1]
    cells = np.zeros((grid[1], grid[0], 59))
    for (y, x), code in np.ndenumerate(codes):
        column = np.searchsorted(np.arange(1, grid[0] + 1) * width // grid[0], x, "right")
        cells[y * grid[1] // height, column, uniform.index(code) if code in uniform else 58] += 1
    return cells * grid[0] * grid[1] / grey.size
