"""OpenCV's cascade detection in plain NumPy, to the bit; and cascades and a picture to test on."""

from pathlib import Path

import cv2
import matplotlib
import numpy as np
from scipy.sparse.csgraph import connected_components

from fernwood._engine.cascade.structure import Cascade, HaarFeatures, LbpFeatures

# The column and row of the cell that sets each bit of an LBP code, from the lowest bit up.
RING = [(0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0), (0, 0)]


def grey(image):
    """From grey, BGR or BGRA."""
    if image.ndim == 2:
        return image
    return ((image[..., :3] @ np.array([3735, 19235, 9798]) + 16384) >> 15).astype(np.uint8)


def scales(window, size, scale_factor=1.1, min_size=(0, 0), max_size=(0, 0)):
    """The float32 factors by which an image of this (width, height) is shrunk."""
    ladder, factor = [], 1.0
    while round(window[0] * factor) <= size[0] and round(window[1] * factor) <= size[1]:
        ladder.append(factor)
        factor *= scale_factor
    ladder = np.array(ladder, np.float32)
    boxes = np.rint(ladder[:, None] * np.float32(window)).astype(int)
    fits = ((boxes >= min_size) & (boxes <= (max_size if all(max_size) else size))).all(axis=1)
    if len(ladder) and not fits.any():
        fits[((boxes - min_size) ** 2).sum(axis=1).argmin()] = True
    return ladder[fits]


def resize(image, size):
    """cv2.INTER_LINEAR_EXACT, to (width, height)."""

    def along_rows(values, length):
        last = values.shape[1] - 1
        place = 1 / (length / (last + 1)) * (np.arange(length) + 0.5) - 0.5
        left = np.floor(place).astype(int)
        share = np.rint(256 * (place - left)).astype(int)
        before, after = values[:, left.clip(0, last)], values[:, (left + 1).clip(0, last)]
        return before * (256 - share) + after * share

    sums = along_rows(along_rows(image, size[0]).T, size[1]).T
    return ((sums + 32768) >> 16).astype(np.uint8, order="C")


def integral(values):
    return np.pad(values.astype(np.int64).cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0)))


def tilted_integral(values):
    """[Y, X] sums the triangle that has its tip at pixel (X - 1, Y - 1) and widens upwards."""
    height, width = values.shape
    rows = np.pad(values.astype(np.int64).cumsum(axis=1), ((0, 0), (1, 0)))
    table, x = np.zeros((height + 1, width + 1), np.int64), np.arange(width + 1)
    for y, row in enumerate(rows):
        reach = np.arange(height - y)[:, None]
        table[y + 1 :] += row[(x + reach).clip(0, width)] - row[(x - 1 - reach).clip(0, width)]
    return table


class Layer:
    """One level of the pyramid. Methods take windows' corners and give a row for each window."""

    def __init__(self, cascade, image):
        self.cascade, self.is_haar = cascade, isinstance(cascade.features, HaarFeatures)
        self.sums, self.squares = integral(image), integral(image.astype(np.int64) ** 2)
        if self.is_haar and cascade.features.tilted.any():
            self.tilted = tilted_integral(image)

    @staticmethod
    def upright_sums(table, x, y, rects):
        left, top, a, b = rects.T
        x, y = x[:, None] + left, y[:, None] + top
        return table[y, x] - table[y, x + a] - table[y + b, x] + table[y + b, x + a]

    def tilted_sums(self, x, y, rects):
        table, (left, top, a, b) = self.tilted, rects.T
        x, y = x[:, None] + left, y[:, None] + top
        return table[y, x] - table[y + b, x - b] - table[y + a, x + a] + table[y + a + b, x + a - b]

    def contrast(self, x, y):
        """The factor that normalises Haar features, and whether a window is examined at all."""
        width, height = self.cascade.window
        inner, area = np.array([[1, 1, width - 2, height - 2]]), (width - 2) * (height - 2)
        total, squares = (self.upright_sums(one, x, y, inner) for one in (self.sums, self.squares))
        spread = (area * squares - total**2)[:, 0]
        factor = (1 / np.sqrt(np.maximum(spread, 1))).astype(np.float32)
        return factor, (area * factor.astype(float) < 0.1) | (not self.is_haar)

    def haar_values(self, x, y, features):
        rects, weights, tilted = (array[features] for array in self.cascade.features)
        values = np.zeros((len(x), len(features)), np.float32)
        for index in range(3):
            sums = self.upright_sums(self.sums, x, y, rects[:, index])
            if tilted.any():
                sums[:, tilted] = self.tilted_sums(x, y, rects[tilted, index])
            values += weights[:, index] * sums.astype(np.float32)
        return values * self.contrast(x, y)[0][:, None]

    def lbp_codes(self, x, y, features):
        cells = self.cascade.features.cells[features]

        def cell(column, row):
            moved = np.hstack([cells[:, :2] + cells[:, 2:] * (column, row), cells[:, 2:]])
            return self.upright_sums(self.sums, x, y, moved)

        centre = cell(1, 1)
        return sum((cell(*place) >= centre) << bit for bit, place in enumerate(RING))

    def goes_left(self, x, y, nodes):
        features = self.cascade.node_features[nodes]
        if self.is_haar:
            return self.haar_values(x, y, features) < self.cascade.tests[nodes]
        codes = self.lbp_codes(x, y, features)
        return self.cascade.tests[nodes, codes // 32] >> codes % 32 & 1 == 1

    def stage_sums(self, x, y, stage):
        cascade = self.cascade
        trees = cascade.stage_sizes[:stage].sum() + np.arange(cascade.stage_sizes[stage])
        roots = (cascade.tree_sizes.cumsum() - cascade.tree_sizes)[trees]
        left = self.goes_left(x, y, roots[0] + np.arange(cascade.tree_sizes[trees].sum()))
        at = np.zeros((len(x), len(trees)), int)
        is_inner = np.ones(at.shape, bool)
        while is_inner.any():
            nodes = roots + at * is_inner
            side = 1 - np.take_along_axis(left, nodes - roots[0], axis=1)
            at = np.where(is_inner, cascade.children[nodes, side], at)
            is_inner = at > 0
        return cascade.leaves[roots + trees - at].cumsum(axis=1, dtype=float)[:, -1]  # in order

    def hits(self, x, y):
        """The corners and last sums of the windows, out of a grid, that pass every stage."""
        needed = self.cascade.stage_thresholds - np.float32(1e-5)
        is_examined = self.contrast(x.ravel(), y.ravel())[1].reshape(x.shape)
        sums = self.stage_sums(x.ravel(), y.ravel(), 0).reshape(x.shape)
        passes = sums >= needed[0]
        for column in range(1, x.shape[1]):  # a rejection by the first stage skips a window
            is_examined[:, column] &= passes[:, column - 1] | ~is_examined[:, column - 1]
        x, y, sums = (array[is_examined & passes] for array in (x, y, sums))
        for stage in range(1, len(needed)):
            if len(x):
                sums = self.stage_sums(x, y, stage)
                x, y, sums = (array[sums >= needed[stage]] for array in (x, y, sums))
        return x, y, sums


def raw_hits(cascade, grey, scale_factor=1.1, min_size=(0, 0), max_size=(0, 0)):
    """Boxes, not yet clipped, and their last stage's sums: by scale, then row, then column."""
    size, n_stripes = grey.shape[::-1], None
    boxes, scores = [np.empty((0, 4))], [np.empty(0)]
    for scale in scales(cascade.window, size, scale_factor, min_size, max_size):
        shrunk = np.rint(np.float32(size) / scale).astype(int)
        n_columns, n_rows = np.maximum(shrunk - cascade.window + 1, 0)
        step = 2 if scale < 2 else 1
        # OpenCV deals the rows into stripes, and its rounding can lose the last row.
        n_stripes = -(-n_columns // 32) if n_stripes is None else n_stripes
        if n_stripes and n_columns and n_rows:
            n_rows = min(n_rows, n_stripes * step * max(1, -(-(n_rows // step) // n_stripes)))
            grid = np.meshgrid(np.arange(0, n_columns, step), np.arange(0, n_rows, step))
            x, y, sums = Layer(cascade, resize(grey, shrunk)).hits(*grid)
            windows = np.column_stack([x, y, np.tile(cascade.window, (len(x), 1))])
            boxes.append(np.rint(windows.astype(np.float32) * scale))
            scores.append(sums)
    return np.concatenate(boxes).astype(np.int32), np.concatenate(scores)


def group(boxes, scores, min_neighbors=3, eps=0.2):
    """Each cluster's box, count and best score."""
    if min_neighbors <= 0 or not len(boxes):
        return boxes, np.ones(len(boxes), np.int32), scores
    edges = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])
    slack = eps * np.minimum(boxes[:, None, 2:], boxes[:, 2:]).sum(axis=2) * 0.5
    n_clusters, labels = connected_components(abs(edges[:, None] - edges).max(axis=2) <= slack)
    members = labels == np.arange(n_clusters)[:, None]
    members = members[members.sum(axis=1) > min_neighbors]
    counts, best = members.sum(axis=1), np.where(members, scores, -np.inf).max(axis=1)
    means = np.rint((members @ boxes).astype(np.float32) * (1 / counts.astype(np.float32))[:, None])
    low, high, margin = means[:, :2], means[:, :2] + means[:, 2:], np.rint(eps * np.float64(means))
    is_inside = (low[:, None] >= low - margin[:, 2:]) & (high[:, None] <= high + margin[:, 2:])
    is_weaker = (counts > np.maximum(3, counts[:, None])) | (counts[:, None] < 3)
    stays = ~(is_inside.all(axis=2) & is_weaker & ~np.eye(len(counts), dtype=bool)).any(axis=1)
    return means[stays].astype(np.int32), counts[stays].astype(np.int32), best[stays]


def clip(boxes, image):
    """OpenCV's last step, after grouping."""
    room = image.shape[1::-1] - boxes[:, :2]
    return np.hstack([boxes[:, :2], np.minimum(boxes[:, 2:], room)]).astype(np.int32)


def opencv_hits(path, image, scale_factor=1.1, min_size=(0, 0), max_size=(0, 0), min_neighbors=0):
    """The oracle's boxes and scores. It keeps its order only on one thread.

    The scores of a one-stage Haar cascade are of no use: detectMultiScale3 then takes flat
    windows for hits, which detectMultiScale does not.
    """
    oracle, n_threads = cv2.CascadeClassifier(str(path)), cv2.getNumThreads()
    arguments = image, scale_factor, min_neighbors, 0, min_size, max_size
    cv2.setNumThreads(1)
    try:
        boxes = oracle.detectMultiScale(*arguments)
        scores = oracle.detectMultiScale3(*arguments, outputRejectLevels=True)[2]
    finally:
        cv2.setNumThreads(n_threads)
    return np.array(boxes, np.int32).reshape(-1, 4), np.array(scores, float).ravel()


def stock(name):
    """The path of one of OpenCV's own files, such as "frontalface_alt"."""
    return Path(cv2.data.haarcascades) / f"haarcascade_{name}.xml"


def photo(width=512):
    """Matplotlib's portrait of Grace Hopper, in BGR; 512 by 600 at full size."""
    image = cv2.imread(str(Path(matplotlib.get_data_path()) / "sample_data" / "grace_hopper.jpg"))
    return cv2.resize(image, (width, round(width * 600 / 512)), interpolation=cv2.INTER_AREA)


def random_cascade(kind, rng, window=(14, 11), n_stages=3, most_nodes=1, tilted=True, share=0.6):
    """A "haar" or "lbp" cascade, each stage of which passes about `share` of a photo's windows.

    Trees have from 1 to `most_nodes` nodes. Stage thresholds are sums that windows attain.
    """
    stage_sizes = rng.integers(3, 8, n_stages, np.int32)
    tree_sizes = rng.integers(1, most_nodes + 1, stage_sizes.sum(), np.int32)
    n_nodes = int(tree_sizes.sum())
    if kind == "haar":
        features, tests = _random_haar(rng, window, n_nodes, tilted), np.zeros(n_nodes, np.float32)
    else:
        cells = rng.integers(1, np.array(window) // 3 + 1, (n_nodes, 2))
        corners = rng.integers(0, window - 3 * cells + 1)
        features = LbpFeatures(np.hstack([corners, cells]).astype(np.int32))
        tests = rng.integers(0, 2**32, (n_nodes, 8), np.uint32)
    cascade = Cascade(
        window,
        features,
        stage_sizes,
        np.zeros(n_stages, np.float32),
        tree_sizes,
        rng.integers(0, n_nodes, n_nodes, np.int32),
        tests,
        np.concatenate([_random_children(rng, size) for size in tree_sizes]),
        rng.normal(size=n_nodes + len(tree_sizes)).astype(np.float32),
    )
    image = grey(photo(max(128, 2 * max(window))))
    layer = Layer(cascade, image)
    x, y = rng.integers(0, np.subtract(image.shape[::-1], window), (1000, 2)).T
    x, y = np.array([x, y])[:, layer.contrast(x, y)[1]]
    if kind == "haar":
        values = layer.haar_values(x, y, cascade.node_features)
        tests[:] = np.quantile(values, 0.5, axis=0, method="lower")
    for stage in range(n_stages):
        sums = layer.stage_sums(x, y, stage)
        cascade.stage_thresholds[stage] = lowest = np.quantile(sums, 1 - share, method="lower")
        x, y = x[sums >= lowest], y[sums >= lowest]
    return cascade


def _random_haar(rng, window, count, may_tilt):
    (width, height), rects = window, np.zeros((count, 3, 4), np.int32)
    tilted = (rng.random(count) < 0.4) & may_tilt
    for feature, index in np.ndindex(count, 3):
        if tilted[feature]:
            a = rng.integers(1, min(window))
            b = rng.integers(1, min(window) - a + 1)
            x, y = rng.integers(b, width - a + 1), rng.integers(height - a - b + 1)
        else:
            a, b = rng.integers(1, width + 1), rng.integers(1, height + 1)
            x, y = rng.integers(width - a + 1), rng.integers(height - b + 1)
        rects[feature, index] = x, y, a, b
    weights = rng.normal(size=(count, 3)).astype(np.float32)
    has_two = rng.random(count) < 0.6
    rects[has_two, 2], weights[has_two, 2] = 0, 0
    return HaarFeatures(rects, weights, tilted)


def _random_children(rng, n_nodes):
    children, free = np.zeros(2 * n_nodes, np.int32), [0, 1]
    for node in range(1, n_nodes):
        children[free.pop(rng.integers(len(free)))] = node
        free += [2 * node, 2 * node + 1]
    children[free] = -rng.permutation(n_nodes + 1)
    return children.reshape(-1, 2)
