"""Outlines on a copy of a picture."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from .._data.images.planes import as_bytes

_GREEN, _BLACK = (0, 255, 80), (0, 0, 0)
_CORNERS = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])

Outline = tuple[np.ndarray, str]  # the (x, y) of a polygon's corners, and a caption


def box_corners(box: Sequence[float], angle: float) -> np.ndarray:
    """Of a box that is turned about its centre, counter-clockwise on the screen."""
    start, span = np.array(box[:2]), np.array(box[2:]) - 1  # between the centres of edge pixels
    cosine, sine = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    return start + span / 2 + (_CORNERS * span) @ [[cosine, -sine], [sine, cosine]]


def draw_outlines(pixels: np.ndarray, outlines: Sequence[Outline]) -> np.ndarray:
    """The picture as 8-bit RGB, with the first outline on top."""
    image = Image.fromarray(as_bytes(pixels[..., :3] if pixels.ndim == 3 else pixels))
    image = image if image.mode == "RGB" else image.convert("RGB")
    thickness = max(2, round(max(image.size) / 600))
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(6 * thickness)
    for corners, caption in reversed(outlines):
        points = [(round(x), round(y)) for x, y in corners.tolist()]
        pen.line(points + points[:2], _GREEN, thickness, joint="curve")
        x, y = min(points, key=lambda point: point[::-1])
        place = (max(x, 0), max(y - thickness, 7 * thickness))
        pen.text(place, caption, _GREEN, font, "ld", stroke_width=1, stroke_fill=_BLACK)
    return np.asarray(image)
