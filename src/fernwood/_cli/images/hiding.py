"""What `detect --blur` hides, and how. A region is a left, top, right and bottom, in pixels."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

if TYPE_CHECKING:
    from ..._models.detections import Detections

_OUTWARD = np.array([-1, -1, 1, 1])
_MARGIN = 0.2  # of a box, on each side: boxes are not exact, and hair and ears tell too
_CELLS, _LEVELS = 3, 16  # all that is kept of a region: so many mean colours a side, coarsely
_GROWTH, _MOST_GROWTH = 0.03, 0.4  # of a region on each side, for each frame from a sighting
_FRAMES_PER_SIGHTING = 5  # so that one false detection is not hidden for long
_RECENT = 5  # the sightings that tell an object's velocity


def regions_of(found: "Detections") -> np.ndarray:
    """Around each box, as it is turned, with a margin."""
    sizes, radians = found.boxes[:, 2:], np.radians(found.angles)[:, None]
    reach = np.abs(np.cos(radians)) * sizes + np.abs(np.sin(radians)) * sizes[:, ::-1]
    return np.tile(found.boxes[:, :2] + sizes / 2, 2) + _OUTWARD * np.tile(reach, 2) * (
        0.5 + _MARGIN
    )


def regions_through_gaps(frames: Sequence["Detections"], most_held: int) -> list[list[np.ndarray]]:
    """For each frame, the regions of the tracked objects, whether they were seen in it or not.

    An object is also hidden for up to `most_held` frames before its first sighting and after its
    last, since a detector finds it late and loses it early.
    """
    sightings: dict[int, dict[int, np.ndarray]] = defaultdict(dict)
    for number, found in enumerate(frames):
        for box, region in zip(found, regions_of(found), strict=True):
            sightings[box.id or 0][number] = region
    hidden: list[list[np.ndarray]] = [[] for _ in frames]
    for own in sightings.values():
        seen, held = np.array(list(own)), min(most_held, _FRAMES_PER_SIGHTING * len(own))
        numbers = np.arange(max(seen[0] - held, 0), min(seen[-1] + held + 1, len(frames)))
        regions = _possible_regions(seen, np.array(list(own.values())), numbers)
        for number, region in zip(numbers, regions, strict=True):
            hidden[number].append(region)
    return hidden


def _possible_regions(seen: np.ndarray, regions: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Each covers the straight way between sightings, and the way on from the nearest one."""
    straight = np.column_stack([np.interp(numbers, seen, side) for side in regions.T])
    nearest = np.rint(np.interp(numbers, seen, np.arange(len(seen)))).astype(int)
    steps = numbers - seen[nearest]
    earlier = (nearest - np.sign(steps) * (_RECENT - 1)).clip(0, len(seen) - 1)
    moves = regions[nearest] - regions[earlier]
    shares = np.abs(steps) / np.maximum(np.abs(seen[nearest] - seen[earlier]), 1)
    onward = regions[nearest] + np.tile(moves[:, :2] + moves[:, 2:], 2) / 2 * shares[:, None]
    growths = np.minimum(_GROWTH * np.abs(steps), _MOST_GROWTH)[:, None]
    margins = growths * np.tile(straight[:, 2:] - straight[:, :2], 2)
    return _OUTWARD * (np.maximum(_OUTWARD * straight, _OUTWARD * onward) + margins)


def hide(image: Image.Image, region: np.ndarray) -> None:
    """Paint the region anew from a few of its mean colours. A true blur could be undone."""
    corners = (_OUTWARD * np.ceil(_OUTWARD * region)).clip(0, np.tile(image.size, 2))
    left, top, right, bottom = corners.astype(int).tolist()
    if right > left and bottom > top:
        # A region that the border cuts gets fewer cells, not finer ones.
        shares = np.array([right - left, bottom - top]) / (region[2:] - region[:2])
        across, down = np.rint(_CELLS * shares).clip(1, _CELLS).astype(int).tolist()
        means = image.crop((left, top, right, bottom)).resize((across, down), Image.Resampling.BOX)
        coarse = means.point(lambda value: value * _LEVELS // 256 * 255 // (_LEVELS - 1))
        smooth = coarse.resize((right - left, bottom - top), Image.Resampling.BILINEAR)
        image.paste(smooth, (left, top))
