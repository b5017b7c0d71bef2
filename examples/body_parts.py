"""Body parts and joints from depth, on rendered frames of a puppet made of balls."""

import matplotlib.pyplot as plt
import numpy as np
from _pictures import save

import fernwood as fw

FOCAL_LENGTH, HEIGHT, WIDTH = 160, 160, 140
random = np.random.default_rng(0)


def frame() -> tuple[np.ndarray, np.ndarray]:
    """Depth in millimetres, and the parts: head, trunk, and two for each limb."""
    neck = np.array([random.uniform(-150, 150), -500, random.uniform(2200, 3000)])
    head, trunk = neck + np.outer([[-100, -170], [150, 450]], [0, 1, 0]).reshape(2, 2, 3)
    bones = [(*head, 105), (*trunk, 160)]
    for side in (-1, 1):
        for across, down, length, radius, swing in (
            (190, 70, 280, 50, 2.0),
            (90, 560, 380, 70, 0.5),
        ):
            start, angle = neck + np.array([side * across, down, 0]), 0.0
            for _ in range(2):
                angle += side * random.uniform(0, swing) / 1.5
                end = start + length * np.array(
                    [np.sin(angle), np.cos(angle), random.uniform(-0.4, 0.1)]
                )
                bones.append((start, start := end, radius))
    y, x = np.indices((HEIGHT, WIDTH))
    rays = (
        np.dstack([x - (WIDTH - 1) / 2, y - (HEIGHT - 1) / 2, 0 * x + FOCAL_LENGTH]) / FOCAL_LENGTH
    )
    squares, depths = (rays**2).sum(axis=2, keepdims=True), []
    for start, end, radius in bones:
        balls = np.linspace(start, end, 8)
        along = rays @ balls.T
        room = along**2 - squares * ((balls**2).sum(axis=1) - radius**2)
        depths.append(
            np.where(room > 0, (along - np.sqrt(abs(room))) / squares, np.inf).min(axis=2)
        )
    depth = np.nan_to_num(np.min(depths, axis=0), posinf=0)
    return depth, (1 + np.argmin(depths, axis=0)) * (depth > 0)


forest = fw.PixelForest("depth", n_samples=30_000, random_state=0)
forest.fit(*zip(*(frame() for _ in range(40)), strict=True))

figure, panels = plt.subplots(2, 5, figsize=(10, 4.8), layout="constrained")
for above, below in panels.T:
    depth = frame()[0]
    above.imshow(np.ma.masked_equal(depth, 0), cmap="gray", vmin=1800, vmax=3400)
    parts = np.ma.masked_equal(forest.predict(depth), 0)
    below.imshow(parts, cmap="tab10", vmin=0.5, vmax=10.5, interpolation="nearest")
    below.plot(*forest.joints(depth, focal_length=FOCAL_LENGTH).pixels.T, "k+")
plt.setp(panels, xticks=[], yticks=[])
panels[0, 0].set_ylabel("Rendered depth")
panels[1, 0].set_ylabel("Parts and joints")
save(figure, "body_parts")
