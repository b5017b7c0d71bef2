"""Synthetic matches between two pictures, and the errors of models on them, in plain NumPy."""

import numpy as np
from scipy.spatial.transform import Rotation

CAMERA = np.array([[800.0, 0, 400], [0, 800, 300], [0, 0, 1]])


def lifted(points):
    return np.column_stack([points, np.ones(len(points))])


def mapped(matrix, points):
    image = lifted(points) @ matrix.T
    return image[:, :2] / image[:, 2:]


def transfer_errors(matrix, src, dst):
    return np.linalg.norm(mapped(matrix, src) - dst, axis=1)


def sampson_errors(matrix, src, dst):
    there, here = lifted(src) @ matrix.T, lifted(dst) @ matrix
    steepness = np.linalg.norm(np.hstack([there[:, :2], here[:, :2]]), axis=1)
    return abs((there * lifted(dst)).sum(axis=1)) / steepness


def views(random, n_points, share_on_plane):
    """Exact matches of a scene; those on its plane come first."""
    src, points, turn, shift = posed_scene(random, n_points, share_on_plane)
    return src, pictured(points @ turn.T + 1.2 * shift)


def pictured(points, camera=CAMERA):
    seen = points @ camera.T
    return seen[:, :2] / seen[:, 2:]


def degrees_between(first, second):
    """Of two rotations, or of two directions."""
    if np.ndim(first) == 2:
        return np.degrees(Rotation.from_matrix(first @ second.T).magnitude())
    return np.degrees(np.arctan2(np.linalg.norm(np.cross(first, second)), first @ second))


def posed_scene(random, n_points, share_on_plane=0):
    """Pixels, their points in space, and a second camera's rotation and unit translation."""
    src = random.uniform(0, (800, 600), (n_points, 2))
    rays = lifted(src) @ np.linalg.inv(CAMERA).T
    depths = 6 / (rays @ [*random.uniform(-0.6, 0.6, 2), 1])
    n_on = round(share_on_plane * n_points)
    depths[n_on:] *= random.uniform(0.55, 0.9, n_points - n_on) ** random.choice(
        [-1, 1], n_points - n_on
    )
    turn = Rotation.from_rotvec(random.normal(0, 0.12, 3)).as_matrix()
    shift = random.normal(size=3) * (1, 1, 0.4)
    return src, rays * depths[:, None], turn, shift / np.linalg.norm(shift)


def spoiled(random, src, dst, noise, n_wrong):
    """With noise in both pictures, and wrong matches at the end."""
    return [
        np.vstack([points + noise * random.normal(size=points.shape), wrong])
        for points in (src, dst)
        for wrong in [random.uniform(points.min(0), points.max(0), (n_wrong, 2))]
    ]
