"""Windows that suit a set of objects, and the sizes at which to look for them.

Sizes are (n, 2): widths and heights. A side is the root of an area.
"""

import numpy as np

MOST_WINDOWS = 5
_MOST_SQUARES = 4.2  # a window's area, in squares of its longest allowed short side
_SMALLEST_SIDE = 16
_NEAR = np.log(1.5)  # aspect ratios so far apart overlap by about 0.7
_LEAST_GAIN, _FEWEST_OBJECTS = 0.06, 8  # that a further window must bring near
_SMALL = 0.1  # the quantile of the objects that counts as small
_ENLARGED = 1.3  # the most by which a window is larger than a small object
_MARGINS = (1.25, 2.0)  # below and above the sizes seen; small ones cost time, large ones none


def window_for(sizes: np.ndarray, most: int, suits_small: bool) -> tuple[int, int]:
    """Of the objects' usual shape, with even sides, the short one at most `most`."""
    usual = np.exp(np.median(np.log(sizes), axis=0))
    shape = usual / usual.min()
    short_side = min(max(usual.min(), 16), most, most * np.sqrt(_MOST_SQUARES / shape.max()))
    if suits_small:
        side = max(_ENLARGED * np.quantile(sides_of(sizes), _SMALL), _SMALLEST_SIDE)
        short_side = min(short_side, side / np.sqrt(shape.max()))
    width, height = (2 * np.rint(shape * short_side / 2)).clip(8, 300).astype(int).tolist()
    return width, height


def shape_groups(sizes: np.ndarray, classes: np.ndarray, most: int) -> np.ndarray:
    """A group for each object, by k-medians on aspect ratios, in which all classes weigh the same.

    Groups are added while they bring enough objects near a window's shape. The largest is 0.
    """
    aspects, counts = np.log(sizes[:, 0] / sizes[:, 1]), np.bincount(classes)
    weights = 1 / (counts[classes] * np.count_nonzero(counts))
    best, was_near = np.zeros(len(sizes), np.int64), np.zeros(len(sizes), bool)
    for count in range(1, most + 1):
        groups, distances = _k_medians(aspects, weights, count)
        is_near = distances < _NEAR
        gains = is_near.astype(float) - was_near
        n_more = count - 1 - best.max()
        is_better = gains @ weights >= n_more * _LEAST_GAIN and gains.sum() >= _FEWEST_OBJECTS
        if count == 1 or (is_better and np.bincount(groups).min() >= _FEWEST_OBJECTS):
            best, was_near = groups, is_near
    return np.argsort(np.argsort(-np.bincount(best), kind="stable"))[best]


def side_span(sizes: np.ndarray) -> tuple[float, float]:
    """The least and the greatest side to look for. Few examples get a wider margin."""
    sides, doubt = sides_of(sizes), 1 + 2 / np.sqrt(len(sizes))
    low, high = np.quantile(sides, 0.005), sides.max()
    return float(low / _MARGINS[0] / doubt), float(high * _MARGINS[1] * doubt)


def sides_of(sizes: np.ndarray) -> np.ndarray:
    return np.sqrt(sizes[:, 0] * sizes[:, 1])


def _k_medians(
    values: np.ndarray, weights: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each value's group, and its distance from that group's centre."""

    def quantile(chosen: np.ndarray | slice, share: float) -> float:
        return np.quantile(values[chosen], share, weights=weights[chosen], method="inverted_cdf")

    low, high = quantile(slice(None), 0.02), quantile(slice(None), 0.98)
    centres = low + (high - low) * (np.arange(count) + 0.5) / count
    for _ in range(10):
        groups = np.unique(np.abs(values[:, None] - centres).argmin(axis=1), False, True)[1]
        centres = np.array([quantile(groups == at, 0.5) for at in range(groups.max() + 1)])
    return groups, np.abs(values - centres[groups])
