"""Geometry from points of which many are wrong, by random sample consensus.

Every function returns a `Result`, which is false if nothing fits. Too few points, NaN, infinity or
a wrong shape raise `ValueError`.
"""

from ._cameras import essential, pose
from ._result import Result
from ._several import find_all
from ._shapes import circle, line, plane
from ._transforms import affine, fundamental, homography, rigid, similarity
from ._user_models import fit

__all__ = [
    "Result",
    "affine",
    "circle",
    "essential",
    "find_all",
    "fit",
    "fundamental",
    "homography",
    "line",
    "plane",
    "pose",
    "rigid",
    "similarity",
]
