"""Scenes of the demo's warning signs, to train small detectors on."""

import functools

import numpy as np
from sklearn.datasets import load_sample_images

from fernwood._cli.demo_data import scene

QUICK = {"n_stages": 3, "n_positives": 400, "n_negatives": 400, "random_state": 0}
PHOTOS = load_sample_images().images


@functools.cache
def scenes(count=10, seed=0):
    random = np.random.default_rng(seed)
    made = [scene(PHOTOS[number % 2], random) for number in range(count)]
    return [np.array(image) for image, _ in made], [boxes for _, boxes in made]


def crops():
    pairs = zip(*scenes(), strict=True)
    return [image[y : y + h, x : x + w] for image, boxes in pairs for x, y, w, h in boxes]
