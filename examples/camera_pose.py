"""A box stood on a flat target, by the target's pose in three pictures through a wide lens."""

from itertools import combinations, product

import matplotlib.pyplot as plt
import numpy as np
from _pictures import save
from scipy import ndimage
from scipy.spatial.transform import Rotation
from sklearn.datasets import load_sample_image

import fernwood as fw

target = load_sample_image("china.jpg").mean(axis=2)[60:340, 20:380]
background = load_sample_image("flower.jpg").mean(axis=2)
FOCAL, CENTRE, K1, WIDTH = 520, (320, 213), -0.2, 0.36  # the target is 36 cm wide
CAMERA = [[FOCAL, 0, CENTRE[0]], [0, FOCAL, CENTRE[1]], [0, 0, 1]]
POSES = [
    ((-0.8, 0.1, 0.2), (-0.14, -0.1, 0.62)),
    ((-0.3, 0.7, -0.4), (-0.18, -0.03, 0.68)),
    ((-0.5, -0.9, 2.2), (0.2, -0.03, 0.65)),
]


def photograph(rotation: np.ndarray, translation: tuple[float, ...]) -> np.ndarray:
    bent = (np.mgrid[:427, :640][::-1].reshape(2, -1).T - CENTRE) / FOCAL
    rays = bent
    for _ in range(20):
        rays = bent / (1 + K1 * np.square(rays).sum(axis=1, keepdims=True))
    plane = np.c_[rotation[:, :2] * WIDTH / target.shape[1], translation]
    x, y, w = np.linalg.solve(plane, np.insert(rays, 2, 1, axis=1).T)
    front = ndimage.map_coordinates(target, [y / w, x / w], order=1, cval=-1).reshape(427, 640)
    return np.random.default_rng(0).normal(np.where(front < 0, background, front), 3).clip(0, 255)


def pixels_of(points: np.ndarray) -> np.ndarray:
    rays = points[:, :2] / points[:, 2:]
    return CENTRE + FOCAL * rays * (1 + K1 * np.square(rays).sum(axis=1, keepdims=True))


ferns = fw.KeypointFerns(random_state=0).fit(target)
box = np.array(list(product((0.1, 0.26), (0.06, 0.22), (0, -0.1))))  # z points into the target

figure, panels = plt.subplots(1, 3, figsize=(11, 2.8), layout="constrained")
for panel, (turn, translation) in zip(panels, POSES, strict=True):
    truth = Rotation.from_rotvec(turn)
    scene = photograph(truth.as_matrix(), translation)
    found = ferns.locate(scene, camera=CAMERA, distortion=[K1, 0, 0, 0], target_width=WIDTH)
    degrees = np.degrees((Rotation.from_matrix(found.rotation) * truth.inv()).magnitude())
    millimetres = 1000 * np.linalg.norm(found.translation - translation)
    panel.imshow(scene, cmap="gray", vmin=0, vmax=255)
    panel.set(xticks=[], yticks=[], title=f"Off by {degrees:.2f}° and {millimetres:.1f} mm")
    for start, end in combinations(box, 2):
        if np.count_nonzero(start != end) == 1:
            edge = np.linspace(start, end) @ found.rotation.T + found.translation
            panel.plot(*pixels_of(edge).T, color="lime", linewidth=1.5)
save(figure, "camera_pose")
