"""Small drawn images of a few classes, and folders of them."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

ARROW = np.array([(-7, -2), (1, -2), (1, -6), (8, 0), (1, 6), (1, 2), (-7, 2)])
SHAPES = {
    "left": ARROW * (-1, 1),
    "right": ARROW,
    "square": np.array([(-5, -5), (5, -5), (5, 5), (-5, 5)]),
}


def drawn(n_each, seed=0):
    """Colour images of several sizes, and their labels."""
    random, images, labels = np.random.default_rng(seed), [], list(SHAPES) * n_each
    for label in labels:
        side = random.integers(24, 40)
        image = Image.fromarray(random.integers(0, 90, (side, side, 3), np.uint8))
        corners = (
            SHAPES[label] * random.uniform(0.04, 0.05) + random.uniform(0.45, 0.55, 2)
        ) * side
        colour = tuple(random.integers(130, 256, 3).tolist())
        ImageDraw.Draw(image).polygon(corners.ravel().tolist(), colour)
        images.append(np.array(image))
    return images, labels


def write_folders(folder, images, labels):
    for index, (image, label) in enumerate(zip(images, labels, strict=True)):
        Path(folder, label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(Path(folder, label, f"{index}.png"))
