"""Drawn images of several kinds of microscopy, with numbered objects; and simulated strokes."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree


def grain(random: np.random.Generator, shape: tuple[int, ...], width: float) -> np.ndarray:
    noise = ndimage.gaussian_filter(random.standard_normal(shape, np.float32), width)
    return noise / noise.std()


def cells(
    random: np.random.Generator,
    shape: tuple[int, ...],
    count: int,
    radius: float,
    spacing: tuple[float, ...] = (1, 1),
) -> np.ndarray:
    """Numbered blobs, some of which touch."""
    size, centres = np.multiply(shape, spacing), []
    while len(centres) < count:
        centre = random.uniform(0.7 * radius, size - 0.7 * radius)
        if all(np.linalg.norm(centre - other) > 1.75 * radius for other in centres):
            centres.append(centre)
    places = np.stack(
        [
            axis * step + radius / 14 * grain(random, shape, radius / 2)
            for axis, step in zip(np.indices(shape), spacing, strict=True)
        ],
        axis=-1,
    )
    distances, nearest = KDTree(centres).query(places)
    return (nearest + 1) * (distances < radius * random.uniform(0.8, 1.15, count)[nearest])


def membranes(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Electron microscopy: cells with organelles, parted by thin membranes that fade in places."""
    random, shape = np.random.default_rng(seed), (384, 384)
    places = np.stack([axis + 4 * grain(random, shape, 12) for axis in np.indices(shape)], axis=-1)
    nearest = KDTree(random.uniform(0, 384, (60, 2))).query(places)[1] + 1
    is_wall = ndimage.maximum_filter(nearest, 3) != ndimage.minimum_filter(nearest, 4)
    walls = is_wall * (55 + 18 * grain(random, shape, 6))
    organelles = 45 * (grain(random, shape, 5) > 1.7) + 50 * (grain(random, shape, 1.5) > 1.9)
    image = ndimage.gaussian_filter(random.normal(150, 10, 61)[nearest] - walls - organelles, 1.2)
    return np.uint8((image + 20 * grain(random, shape, 0.7)).clip(0, 255)), nearest * ~is_wall


def noisy_stack(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """25 dim nuclei, in slices that are two pixels apart."""
    random = np.random.default_rng(seed)
    objects = cells(random, (32, 112, 112), 25, 9, (2, 1, 1))
    glow = ndimage.gaussian_filter((objects > 0) * random.uniform(3, 6, 26)[objects], 1)
    return np.uint16(100 + random.poisson(glow + 10) + random.normal(0, 3, glow.shape)), objects


def bright_field(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Cells as bright as their uneven ground, with a relief and a faint texture."""
    random = np.random.default_rng(seed)
    objects = cells(random, (384, 384), 30, 20)
    height = ndimage.gaussian_filter(
        (objects > 0) * (1 + 0.12 * grain(random, objects.shape, 1)), 1.2
    )
    relief = 70 * sum(np.gradient(height)) - 90 * ndimage.laplace(height)
    light = 130 + 12 * grain(random, objects.shape, 50)
    return np.uint8((light + relief + random.normal(0, 3, light.shape)).clip(0, 255)), objects


def histology(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Haematoxylin in nuclei, on fibres of eosin; each slide is stained a little differently."""
    random = np.random.default_rng(seed)
    objects = cells(random, shape := (320, 320), 150, 7)
    nuclei = (
        (objects > 0)
        * random.uniform(0.25, 0.8, 151)[objects]
        * (1 + 0.35 * grain(random, shape, 1))
    )
    blue = ndimage.gaussian_filter(nuclei, 1) + 0.12 + 0.08 * grain(random, shape, 3)
    pink = (0.45 + 0.2 * grain(random, shape, 2) + 0.2 * grain(random, shape, 15)).clip(0)
    stains = np.array([[0.65, 0.7, 0.29], [0.2, 0.8, 0.3]]) * random.uniform(0.85, 1.15, (2, 3))
    image = 245 * np.exp(-np.dstack([blue, pink]) @ stains) + random.normal(0, 5, (*shape, 3))
    return np.uint8(image.clip(0, 255)), objects


def spots(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Puncta of about 12 pixels."""
    random = np.random.default_rng(seed)
    objects = cells(random, (256, 256), 80, 2)
    glow = (
        ndimage.gaussian_filter(40.0 * (objects > 0), 0.8) + 30 + 4 * grain(random, (256, 256), 20)
    )
    return np.uint16(random.poisson(glow)), objects


DRAWINGS = {
    "Membranes": membranes,
    "Noisy stack": noisy_stack,
    "Bright field": bright_field,
    "Histology": histology,
    "Spots": spots,
}


def strokes_on(objects: np.ndarray, seed: int, count: int = 5) -> np.ndarray:
    """`count` strokes of 1 on the background, and of 2 on objects. Each stops short of a border."""
    random, strokes = np.random.default_rng(seed), np.zeros(objects.shape, np.uint8)
    for label, is_own, length in ((1, objects == 0, 80), (2, objects > 0, 40)):
        inner = ndimage.binary_erosion(is_own)
        starts = np.argwhere(inner)
        for *depth, y, x in starts[random.integers(len(starts), size=count)]:
            angle, path = random.uniform(0, 2 * np.pi), np.zeros(objects.shape[-2:], bool)
            room = np.pad(inner[*depth], (0, 2))
            for _ in range(length):
                path[round(y), round(x)] = True
                # It bends to follow a thin thing.
                turns = angle + random.normal(0, 0.1) + np.array([0, 0.4, -0.4, 0.8, -0.8])
                free = [to for to in turns if room[round(y + np.sin(to)), round(x + np.cos(to))]]
                if not free:
                    break
                angle = free[0]
                y, x = y + np.sin(angle), x + np.cos(angle)
            strokes[*depth][ndimage.binary_dilation(path) & is_own[*depth]] = label
    return strokes
