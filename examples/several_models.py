"""Circles, planes and motions, each found by `find_all` with no settings."""

import matplotlib.pyplot as plt
import numpy as np
from _pictures import save
from matplotlib.patches import Circle
from scipy.spatial.transform import Rotation

import fernwood as fw

random = np.random.default_rng(0)
figure = plt.figure(figsize=(11, 4.1), layout="constrained")


def colours_of(results: list[fw.ransac.Result]) -> np.ndarray:
    names = [f"C{place}" for place in range(len(results))]
    return np.select([found.inliers for found in results], names, "lightgrey")


parts = [random.uniform(0, 100, (300, 2))]
for x, y, radius, arc in (30, 35, 24, 6.3), (55, 55, 30, 6.3), (80, 20, 11, 6.3), (25, 70, 18, 3.5):
    angles = random.uniform(0, arc, round(radius * arc))
    parts.append(random.normal((x, y) + radius * np.c_[np.cos(angles), np.sin(angles)], 0.4))
points = np.vstack(parts)
circles = fw.ransac.find_all(fw.ransac.circle, points, random_state=0)
panel = figure.add_subplot(131, aspect=1, xticks=[], yticks=[], title=f"{len(circles)} circles")
panel.scatter(*points.T, c=colours_of(circles), s=6)
for found in circles:
    panel.add_patch(Circle(found.model[:2], found.model[2], fill=False, linewidth=0.4))

faces = [  # a corner and two edges of the floor, two walls, a table and a ramp
    [(0, 0, 0), (5, 0, 0), (0, 4, 0)],
    [(0, 4, 0), (5, 0, 0), (0, 0, 2.5)],
    [(0, 0, 0), (0, 4, 0), (0, 0, 2.5)],
    [(0.6, 0.6, 0.9), (1.6, 0, 0), (0, 1.6, 0)],
    [(3.4, 1.5, 0), (1.4, 0, 0), (0, 2.5, 1.4)],
]
parts = [random.uniform(0, (5, 4, 2.5), (500, 3))]
for corner, *edges in faces:
    count = round(300 * np.linalg.norm(np.cross(*edges)))
    parts.append(random.normal(corner + random.random((count, 2)) @ edges, 0.008))
cloud = np.vstack(parts)
planes = fw.ransac.find_all(fw.ransac.plane, cloud, random_state=0)
panel = figure.add_subplot(132, projection="3d", title=f"{len(planes)} planes")
panel.scatter(*cloud.T, c=colours_of(planes), s=1, depthshade=False)
panel.set_box_aspect((5, 4, 2.5), zoom=1.25)
panel.set_axis_off()

wrong = random.uniform(0, 600, (60, 2))
parts = [np.c_[wrong, random.normal(wrong, 40)]]
for centre in (-1.3, -1.1, 6), (1.2, -0.6, 6), (-0.2, 1.3, 6):
    body = random.uniform(-0.8, 0.8, (70, 3))
    moved = Rotation.from_rotvec(random.normal(0, 0.15, 3)).apply(body) + random.normal(0, 0.25, 3)
    views = [700 * (side + centre)[:, :2] / (side + centre)[:, 2:] + 300 for side in (body, moved)]
    parts.append(random.normal(np.hstack(views), 0.3))
src, dst = np.hsplit(np.vstack(parts), 2)
motions = fw.ransac.find_all(fw.ransac.fundamental, src, dst, random_state=0)
panel = figure.add_subplot(133, aspect=1, xticks=[], yticks=[], title=f"{len(motions)} motions")
panel.quiver(
    *src.T, *(dst - src).T, color=colours_of(motions), angles="xy", scale_units="xy", scale=1
)
save(figure, "several_models")
