"""Flat targets, and scenes that show them."""

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.spatial.transform import Rotation

# Turned by about 40 degrees, and in perspective.
SLANT = np.array([[0.8, -0.55, 170], [0.62, 0.75, 20], [6e-4, -3e-4, 1]])

# A camera, and the pose of a target whose 240 pixels are 0.3 m wide.
CAMERA = np.array([[420.0, 0, 200], [0, 420, 160], [0, 0, 1]])
TURN, SHIFT = np.array([0.4, -0.3, 0.3]), np.array([-0.1, -0.14, 0.45])
POSED = CAMERA @ np.column_stack([Rotation.from_rotvec(TURN).as_matrix()[:, :2] / 800, SHIFT])


def texture(seed, size=(240, 200)):
    """Sharp-edged blots of two sizes."""
    noise = np.random.default_rng(seed).normal(size=(2, size[1], size[0]))
    fine, coarse = (
        ndimage.gaussian_filter(noise[i], spread) > 0 for i, spread in enumerate([3, 7])
    )
    return (40 + 90 * fine + 80 * coarse).astype(np.uint8)


def scene_of(target, homography=SLANT, size=(400, 320)):
    """The target over another texture, dimmed and noisy. Pillow does the warping."""
    centres = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
    back = centres @ np.linalg.inv(homography) @ np.linalg.inv(centres)
    warp = (
        size,
        Image.Transform.PERSPECTIVE,
        (back / back[2, 2]).flat[:8],
        Image.Resampling.BILINEAR,
    )
    front = Image.fromarray(target).convert("RGBA").transform(*warp)
    scene = Image.alpha_composite(Image.fromarray(texture(99, size)).convert("RGBA"), front)
    noise = np.random.default_rng(0).normal(10, 4, size[::-1])
    return (0.7 * np.asarray(scene)[..., 0] + noise).clip(0, 255).astype(np.uint8)


def projected(homography, points):
    x, y, depth = homography @ np.column_stack([points, np.ones(len(points))]).T
    return np.column_stack([x / depth, y / depth])
