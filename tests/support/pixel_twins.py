"""Pixel forests in plain NumPy, and things for them to label."""

from itertools import accumulate

import numpy as np
from scipy import ndimage

from fernwood._engine.pixels import scale_space
from fernwood._engine.pixels.depth import FAR, NEAREST, DepthFeatures
from fernwood._engine.pixels.multiscale import MultiscaleFeatures

QUICK = {
    "n_estimators": 3,
    "max_depth": 10,
    "n_samples": 3000,
    "n_candidates": 20,
    "random_state": 0,
}


def shifted(volume, offset):
    places = [
        np.clip(np.arange(n) + by, 0, n - 1) for n, by in zip(volume.shape, offset, strict=True)
    ]
    return volume[np.ix_(*places)].astype(int)


def blurred(volume, gaps):
    for step in np.diag(gaps):
        volume = (shifted(volume, -step) + volume + shifted(volume, step) + 1) // 3
    return volume


def smoothed(volume, step):
    for axis in np.flatnonzero(step):
        taps = np.zeros(4 * step[axis] + 1)
        taps[:: step[axis]] = np.array([1, 4, 6, 4, 1]) / 16
        volume = ndimage.correlate1d(volume, taps, axis, mode="reflect")
    return volume


def measures_of(volume, steps):
    """(scales, measures, ...), before they are rounded."""
    values, square, result = [volume.astype(float)], volume.astype(float) ** 2, []
    for scale, step in enumerate(map(np.array, steps)):
        values.append(value := smoothed(values[-1], step))
        if scale < 2:
            texture = abs(values[-2] - value)
        square, texture = smoothed(square, step), smoothed(texture, step)
        padded, axes = np.pad(value, np.c_[step, step], "symmetric"), np.diag(step)[step > 0]

        def at(offset, padded=padded, step=step):
            return padded[*map(slice, step + offset, step + offset + volume.shape)]

        hessian = np.array(
            [
                [
                    (at(a + b) + at(-a - b) - at(a - b) - at(b - a)) / 4
                    if (a != b).any()
                    else at(a) + at(-a) - 2 * value
                    for a in axes
                ]
                for b in axes
            ]
        )
        eigenvalues = np.linalg.eigvalsh(np.moveaxis(hessian, (0, 1), (-2, -1)))
        extremes = eigenvalues[..., -1], eigenvalues[..., 0]
        gradient = np.linalg.norm([at(a) - at(-a) for a in axes], axis=0)
        deviation = np.sqrt((square - value**2).clip(0))
        result.append(
            [
                value,
                18 * gradient**0.5,
                *(128 + 12 * np.sign(one) * abs(one) ** 0.5 for one in extremes),
                22 * deviation**0.5,
                36 * texture**0.5,
                128 + 48 * (values[min(scale, 1)] - value) / (deviation + 1),
                *(128 + 100 * one / (deviation + 1) for one in extremes),
            ]
        )
    return np.clip(result, 0, 255)


def despeckled(despeckler, given, image):
    """`given` is (..., classes)."""
    channels = image if len(image) <= 4 else image.mean(axis=0)[None]
    guide = np.stack([smoothed(1.0 * one, despeckler.steps[0]) for one in channels], axis=-1)
    shares = given.copy()
    for step in despeckler.steps:
        for axis in np.flatnonzero(step):
            own, seen, gap = shares.swapaxes(0, axis), guide.swapaxes(0, axis), step[axis]
            distances = np.linalg.norm(seen[gap:] - seen[:-gap], axis=-1, keepdims=True)
            flow = (own[gap:] - own[:-gap]) / 4 / (1 + (distances / despeckler.edge) ** 4)
            own[gap:] -= flow
            own[:-gap] += flow
    kept = (2 * given.max(axis=-1, keepdims=True) - 1).clip(0) ** 2 / 2
    return kept * given + (1 - kept) * shares


def planes_of(family, image, context):
    if isinstance(family, DepthFeatures):
        depth = np.where(image[0] > 0, image[0].clip(NEAREST, FAR / 2), FAR)
        return np.array([depth, *(blurred(one, (0, 1, 1)) / 255 for one in context)], np.float32)
    grey = image[0] if len(image) in (1, 3) else image.mean(axis=0).astype(int)
    steps = np.array(
        [(0, 0, 1), (0, 1, 0), *([(1, 0, 0)] if family.reach[0] else [(0, 1, 1), (0, 1, -1)])]
    )
    edges = [np.minimum(2 * abs(shifted(grey, step) - shifted(grey, -step)), 255) for step in steps]

    def boxes(channels):
        return [box for one in channels for box in [*accumulate(family.gaps, blurred, initial=one)]]

    if not isinstance(family, MultiscaleFeatures):
        return np.array(boxes([*image, *edges, sum(edges) // len(edges), *context]))
    # Rounding would differ from that of `measures_of`, which has a test of its own.
    measured, ends = (
        image if len(image) <= 4 else [image.mean(axis=0)],
        (np.zeros(3, int), np.array(grey.shape)),
    )
    own = [
        [
            one[..., : grey.shape[2]].copy()
            for one in scale_space.measures_of(channel, family.steps, *ends)
        ]
        for channel in measured
    ]
    return np.array(
        [*boxes(image), *np.swapaxes(own, 0, 1).reshape(-1, *grey.shape), *boxes(context)], int
    )


def nodes_of(family, trees, planes, depth=64):
    """(trees, pixels)."""
    size, places = np.array(planes.shape[1:]), np.indices(planes.shape[1:]).reshape(3, -1).T
    nodes = np.repeat(trees.roots[:, None], len(places), axis=1)

    def read(probe):
        if not isinstance(family, DepthFeatures):
            at = places + probe[..., 1:]
            is_seen = ((at >= 0) & (at < size)).all(axis=-1) | (not family.marks_border)
            return planes[probe[..., 0], *np.moveaxis(at.clip(0, size - 1), -1, 0)] * is_seen
        reached = probe[..., 1:].astype("f4") * (1 / planes[0].reshape(-1, 1))
        at = np.floor((places + 8192.5).astype("f4") + reached).astype(int) - 8192
        values = planes[probe[..., 0], *np.moveaxis(at.clip(0, size - 1), -1, 0)]
        return np.where(((at >= 0) & (at < size)).all(axis=-1), values, FAR * (probe[..., 0] == 0))

    for _ in range(min(depth, trees.depths.max())):
        tests = trees.tests[nodes]
        values = read(tests[..., :4]) + tests[..., 8] * read(tests[..., 4:8])
        nodes = trees.children[nodes] + (values > trees.thresholds[nodes])
    return nodes


def shared(votes, is_foreground):
    (_, y, x), count = np.indices(is_foreground.shape), -(-len(votes) // 4)
    asked = [((y % 2 * 2 + x % 2) * count + turn) % len(votes) for turn in range(count)]
    sums = sum(votes[trees, 0, y, x] for trees in asked) * is_foreground[..., None]
    return ndimage.convolve(sums, np.outer([1, 2, 1], [1, 2, 1])[None, ..., None], mode="constant")


def with_lookalikes(pixels, share):
    colours = np.ravel_multi_index((pixels[0] // 16, pixels[1] // 4, pixels[2] // 4), (16, 64, 64))
    return share // 2 + (ndimage.mean(share, colours, colours) / 2).astype(int)


def probabilities(forest, image):
    fitted = forest._model
    (family, trees, votes, n_classes, context_depths, despeckler, is_hasty), pixels = (
        fitted.predictor,
        fitted.scaled(fitted.axes.image(image, ""), ""),
    )
    context, needs_label = [], pixels[0] > 0 if isinstance(family, DepthFeatures) else np.True_
    for depth in (*context_depths, 64):
        nodes = nodes_of(family, trees, planes_of(family, pixels, context), depth)
        own = votes[nodes, :n_classes].reshape(len(nodes), *pixels.shape[1:], -1).astype(int)
        sums = shared(own, needs_label) if isinstance(family, DepthFeatures) else own.sum(axis=0)
        if is_hasty and depth == 64 and len(own) >= 6:
            first = own[:3].sum(axis=0)
            least = ndimage.minimum_filter(
                first.max(axis=-1), 2 * np.array(despeckler.steps[0]) + 1
            )
            sums = np.where(least[..., None] >= 688, first, sums)
        totals = np.maximum(sums.sum(axis=-1, keepdims=True), 1)
        new = np.moveaxis(255 * sums[..., 1:] // totals, -1, 0) * needs_label
        context += [with_lookalikes(pixels, one) if len(pixels) > 2 else one for one in new]
    shares = np.where(needs_label[..., None], sums / totals, np.eye(n_classes)[0])
    shares = despeckled(despeckler, shares, pixels) if despeckler else shares
    return shares[0] if forest.spatial_dims == 2 else shares


def blobs(shape, seed=0, noise=25):
    """A ball in noise. Its halves look alike, so only their surroundings tell 1 from 2."""
    random = np.random.default_rng(seed)
    places = np.moveaxis(np.indices(shape), 0, -1) / shape - random.uniform(0.35, 0.65, len(shape))
    labels = (np.linalg.norm(places, axis=-1) < 0.27) * (1 + (places[..., -1] > 0))
    return random.normal(90 + 70 * (labels > 0), noise).clip(0, 255).astype(np.uint8), labels


JOINTS = np.array([[0, -260, 0], [0, 0, 0], [230, -60, -120]])  # millimetres
RADII, FOCAL_LENGTH = (90, 180, 60), 100


def snowman(position):
    """The depth and labels of three balls, seen in 96 rows of 128 pixels."""
    y, x = np.indices((96, 128))
    rays = np.dstack([x - 63.5, y - 47.5, np.full(x.shape, FOCAL_LENGTH)]) / FOCAL_LENGTH
    depths = []
    for middle, radius in zip(JOINTS + position, RADII, strict=True):
        squares, along = (rays**2).sum(axis=2), rays @ middle
        room = along**2 - squares * (middle @ middle - radius**2)
        depths.append(np.where(room > 0, (along - np.sqrt(abs(room))) / squares, np.inf))
    depth = np.nan_to_num(np.min(depths, axis=0), posinf=0).astype(np.uint16)
    return depth, (1 + np.argmin(depths, axis=0)) * (depth > 0)


def balls(shape, centres, radius, spacing=None, seed=0, noise=12):
    """An image of numbered balls, which share out what they have in common; and their numbers."""
    places = np.moveaxis(np.indices(shape), 0, -1) * (1 if spacing is None else np.array(spacing))
    distances = np.array([np.linalg.norm(places - centre, axis=-1) for centre in centres])
    objects = (1 + distances.argmin(axis=0)) * (distances.min(axis=0) < radius)
    image = np.random.default_rng(seed).normal(60 + 100 * (objects > 0), noise)
    return image.clip(0, 255).astype(np.uint8), objects


def are_the_same_objects(found, truth, least=0.8):
    """Whether each has one partner, with at least this intersection over union."""
    shared = np.zeros((found.max() + 1, truth.max() + 1))
    np.add.at(shared, (found, truth), 1)
    overlaps = (shared / (shared.sum(axis=0) + shared.sum(axis=1)[:, None] - shared).clip(1))[
        1:, 1:
    ]
    return found.max() == truth.max() and bool((overlaps.max(axis=0) >= least).all())
