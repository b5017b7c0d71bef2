"""Samples made from one picture of an object, as opencv_createsamples makes them."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ..imaging.resize import halved, resized
from ..imaging.warp import warped


class Distortion(NamedTuple):
    most_angles: tuple[float, float, float]  # radians, about x, y and z
    most_offset: int  # of the brightness
    inversion_chance: float

    def pasted(
        self, cutout: np.ndarray, scene: np.ndarray, box: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
        """A copy of `scene` with the object turned about the centre of `box`, which it would fill.

        `cutout` is (2, height, width) uint8: brightness and opacity.
        """
        offset = random.integers(-self.most_offset, self.most_offset + 1, size=1)
        grey = (cutout[0] + offset).clip(0, 255)
        grey = 255 - grey if random.random() < self.inversion_chance else grey
        # Brightness is weighted by opacity, so that what is transparent cannot bleed into the rim.
        planes = np.array([np.rint(grey * (cutout[1] / 255)), cutout[1]], np.uint8)
        while np.greater_equal(planes.shape[:0:-1], 2 * box[2:]).all():
            planes = halved(planes)
        size = np.array(planes.shape[:0:-1])
        to_scene = _placing(box, size) @ self._perspective(size[0], random)
        to_padded = _placing(np.append([1, 1], size), size) @ np.linalg.inv(to_scene)
        light, opacity = (warped(np.pad(one, 1), to_padded, scene.shape[::-1]) for one in planes)
        return np.rint(light + scene * (1 - opacity / 255)).clip(0, 255).astype(np.uint8)

    def _perspective(self, width: int, random: np.random.Generator) -> np.ndarray:
        x, y, z = random.uniform(-1, 1, 3)
        about_x = x * self.most_angles[0]
        vector = about_x, y * (self.most_angles[1] - abs(about_x)), z * self.most_angles[2]
        matrix = Rotation.from_rotvec(np.array(vector)).as_matrix()
        matrix[2] /= random.uniform(2, 4) * width
        matrix[:, 2] = 0, 0, 1
        return matrix


def shrunk(grey: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """`resized`, with fine detail averaged rather than skipped."""
    while (is_large := np.greater_equal(grey.shape[::-1], 2 * np.array(size))).any():
        width, height = np.where(is_large, np.array(grey.shape[::-1]) // 2, grey.shape[::-1])
        grey = resized(grey, (width, height))
    return resized(grey, size)


def _placing(box: np.ndarray, size: np.ndarray) -> np.ndarray:
    """From an object of that size, with its centre at the origin, into a box."""
    matrix = np.diag([*(box[2:] / size), 1])
    matrix[:2, 2] = box[:2] + (box[2:] - 1) / 2
    return matrix
