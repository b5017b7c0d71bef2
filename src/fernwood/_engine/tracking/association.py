"""Global nearest neighbour tracking: each frame's likeliest pairing of boxes and known objects."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

from ..detection.nms import areas, best_ious, most_covered
from .motion import Filters, boxes_of, points_of, units_of

_RECORD = np.dtype(
    [
        ("id", "i8"),
        ("class", "i8"),
        ("n_seen", "i8"),
        ("n_missed", "i8"),  # frames since it was last seen
        ("run", "i8"),  # frames in a row in which it was seen
        ("last", "f8", (2, 4)),  # its last two points
    ]
)
_NEIGHBOURS = 8  # the nearest boxes of its class, which an object may pair with
_CLASSES_APART = 1e12  # pixels, in the search for neighbours
_NEW_DENSITY = 0.01  # of new and false objects' points, against which a pair must win
_FADING = 4  # how fast the odds of a sighting fall with each miss
_DOUBT = 2  # sightings; an object with fewer is likely false
_MOST_GROWTH = 2.5  # of an object's size, from one sighting to the next
_FIRST_NOISE, _LEAST_NOISE, _NOISE_MEMORY = 0.05, 0.02, 300  # sizes, sizes and samples
_BLENDING = 6  # how much noisier a box is that a hidden object fills
_SHAKE = 3.75  # three standard errors of a median, in those of a mean
_SAME_BOX, _JUST_MISSED = 0.6, 2  # IoU and frames, for an object to be given another class
_SETTLED = 3  # sightings, after which an object's velocity is known


class Tracks:
    """The objects that were seen lately."""

    def __init__(self) -> None:
        self._records, self._n_ids = np.zeros(0, _RECORD), 0
        self._noise, self._n_noise_samples = np.full(4, _FIRST_NOISE), 5
        self._filters = Filters.at(np.empty((0, 4)), self._noise, np.zeros(2))

    def update(self, boxes: np.ndarray, classes: np.ndarray, max_missed: int) -> np.ndarray:
        """The id of each of a frame's boxes."""
        points, noise = points_of(boxes), np.maximum(self._noise, _LEAST_NOISE)
        filters, records = self._filters.predicted(), self._records.copy()
        rows, columns = _pairs(filters, records, points, classes, noise)
        if (shift := _camera_shift(filters.take(rows), points[columns], noise)).any():
            filters = filters._replace(values=filters.values + shift)
            records["last"] += shift
            rows, columns = _pairs(filters, records, points, classes, noise)
        rows, columns = _with_renamed(filters, records, boxes, rows, columns)
        records["class"][rows] = classes[columns]
        records["n_missed"] += 1
        records[rows] = self._seen(records[rows], points[columns])
        is_settled, is_missed = records["n_seen"] >= _SETTLED, records["n_missed"] > 0

        # Where an object has gone behind another, the one box may be a blend of both.
        hidden = boxes_of(filters.mean(filters.values)[is_settled & is_missed])
        covered = most_covered(boxes[columns], hidden) / areas(boxes[columns])
        own_noise = noise * (1 + _BLENDING * covered)[:, None, None]
        corrected = filters.take(rows).corrected(points[columns], own_noise)
        for part, own in zip(filters, corrected, strict=True):
            part[rows] = own

        ids = np.zeros(len(boxes), np.int64)
        ids[columns] = records["id"][rows]
        is_new = ids == 0
        new = np.zeros(is_new.sum(), _RECORD)
        new["id"] = ids[is_new] = self._n_ids + 1 + np.arange(len(new))
        new["class"], self._n_ids = classes[is_new], self._n_ids + len(new)
        # On a conveyor belt or in a pan, a new object moves as the others do.
        velocities = filters.mean(filters.velocities)[is_settled & ~is_missed, :2]
        flow = np.median(velocities, axis=0) if len(velocities) > 2 else np.zeros(2)
        is_kept = records["n_missed"] <= max_missed
        parts = zip(filters.take(is_kept), Filters.at(points[is_new], noise, flow), strict=True)
        self._filters = Filters(*map(np.concatenate, parts))
        self._records = np.concatenate([records[is_kept], self._seen(new, points[is_new])])
        return ids

    def _seen(self, records: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Counts a sighting, and learns the detector's jitter from runs of three."""
        records["run"] = np.where(records["n_missed"] > 1, 1, records["run"] + 1)
        bends = (points - 2 * records["last"][:, 1] + records["last"][:, 0]) / units_of(points)
        # The mean absolute second difference of Gaussian noise is 1.95 deviations.
        samples = np.minimum(np.abs(bends[records["run"] > 2]) / 1.95, 4 * self._noise + 0.01)
        count = self._n_noise_samples + len(samples)
        self._noise = (self._n_noise_samples * self._noise + samples.sum(axis=0)) / count
        self._n_noise_samples = min(count, _NOISE_MEMORY)
        records["last"] = np.stack([records["last"][:, 1], points], axis=1)
        records["n_seen"], records["n_missed"] = records["n_seen"] + 1, 0
        return records


def _pairs(
    filters: Filters,
    records: np.ndarray,
    points: np.ndarray,
    classes: np.ndarray,
    noise: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Objects and their points. A pair must be likelier than a missed object and a new one."""
    n_objects, n_points = len(records), len(points)
    if not (n_objects and n_points):
        return np.empty(0, int), np.empty(0, int)
    seen = np.column_stack([points[:, :2], _CLASSES_APART * classes])
    expected = filters.mean(filters.values)[:, :2]
    expected = np.column_stack([expected, _CLASSES_APART * records["class"]])
    _, near = KDTree(seen).query(expected, _NEIGHBOURS, distance_upper_bound=_CLASSES_APART / 2)
    rows, columns = np.nonzero(near < n_points)[0], near[near < n_points]
    odds = 1 / (1 + _FADING * records["n_missed"]) / (1 + (_DOUBT / records["n_seen"]) ** 2)
    ratios = filters.take(rows).densities(points[columns], noise).sum(axis=1) * odds[rows]
    growths = units_of(points)[columns, 0] / filters.units[rows, 0, 0]
    is_likely = (ratios > _NEW_DENSITY) & (np.maximum(growths, 1 / growths) < _MOST_GROWTH)
    # Each object has a column of its own, for being missed. Whole weights leave no rounding.
    gains = np.rint(1000 * np.log(ratios[is_likely] / _NEW_DENSITY))
    everyone = np.arange(n_objects)
    places = (
        np.append(rows[is_likely], everyone),
        np.append(columns[is_likely], n_points + everyone),
    )
    graph = csr_array((1 + np.append(gains, np.zeros(n_objects)), np.array(places, np.int32)))
    rows, columns = min_weight_full_bipartite_matching(graph, maximize=True)
    return rows[columns < n_points], columns[columns < n_points]


def _with_renamed(
    filters: Filters, records: np.ndarray, boxes: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Adds the pairs of a free object and a free box in its very place, whatever their classes.

    A detector wavers between classes that look alike, and each change would be a new object.
    """
    objects = np.setdiff1d(np.flatnonzero(records["n_missed"] <= _JUST_MISSED), rows)
    free = np.setdiff1d(np.arange(len(boxes)), columns)
    ious, owners = best_ious(boxes[free], boxes_of(filters.mean(filters.values)[objects]))
    order = np.argsort(-ious, kind="stable")[: np.count_nonzero(ious >= _SAME_BOX)]
    best = order[np.unique(owners[order], return_index=True)[1]]
    return np.append(rows, objects[owners[best]]), np.append(columns, free[best])


def _camera_shift(filters: Filters, points: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """What three or more objects' errors have in common, where chance does not explain it."""
    shift = np.zeros(4)
    if len(points) > 2:
        errors = (points - filters.mean(filters.values))[:, :2]
        middle = np.median(errors, axis=0)
        jitter = noise[:2] * np.median(filters.units[:, 0, 0])
        spread = np.maximum(1.48 * np.median(np.abs(errors - middle), axis=0), jitter)
        shift[:2] = middle * (np.abs(middle) > _SHAKE * spread / np.sqrt(len(points)))
    return shift
