"""Numbering the objects of a large image block by block, and joining them across the seams."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .families import between, parts_of

_MOST_WHOLE = 1 << 23  # pixels
_MOST_IN_BLOCK = {2: 1 << 22, 3: 1 << 21}
_MARGINS = {2: 128, 3: 24}  # pixels that are seen around a block

Block = tuple[np.ndarray, np.ndarray]


def blocks_of(shape: tuple[int, ...]) -> list[Block]:
    sides = np.array(shape)
    while np.prod(shape) > _MOST_WHOLE and sides.prod() > _MOST_IN_BLOCK[len(shape)]:
        sides[sides.argmax()] = -(-sides.max() // 2)
    return list(parts_of(np.array(shape), sides))


def stitched(
    numbers: Any, number: Callable[[tuple[slice, ...]], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Fill `numbers` with pieces of objects. Gives each piece's object and size; 0 is none.

    `number` gives the numbered objects in a box. Two pieces are one object if the blocks of both
    see them run on into each other.
    """
    sizes, links = [np.zeros(1, int)], [np.zeros((2, 1), int)]
    faces: dict[tuple, np.ndarray] = {}
    count, margin = 0, _MARGINS[numbers.ndim]
    for start, end in blocks_of(numbers.shape):
        low = np.maximum(start - margin, 0)
        seen, inner = number(between(low, end + margin)), between(start - low, end - low)
        sizes.append(np.bincount(seen[inner].ravel(), minlength=seen.max() + 1)[1:])
        seen[seen > 0] += count
        numbers[between(start, end)], count = seen[inner], count + len(sizes[-1])
        for axis, side in enumerate(inner):
            if start[axis]:
                before = faces.pop((axis, *start))
                links.append(_links(before, _crossing(seen, inner, axis, side.start)))
            if end[axis] < numbers.shape[axis]:
                beyond = np.where(np.arange(len(start)) == axis, end, start)
                faces[axis, *beyond] = _crossing(seen, inner, axis, side.stop)
    if len(links) == 1:
        return np.arange(count + 1), np.concatenate(sizes)
    from scipy.sparse import coo_array, csgraph

    pairs = np.hstack(links)
    graph = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), (count + 1, count + 1))
    return csgraph.connected_components(graph, directed=False)[1], np.concatenate(sizes)


def _crossing(seen: Any, inner: tuple[slice, ...], axis: int, seam: int) -> np.ndarray:
    """On a block's face, the numbers of the objects that cross it."""
    before, after = (seen[*inner[:axis], at, *inner[axis + 1 :]] for at in (seam - 1, seam))
    return np.where(before == after, before, 0)


def _links(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The (2, n) pairs that make up most of the face of one of the two."""
    is_both = (first > 0) & (second > 0)
    pairs, areas = np.unique([first[is_both], second[is_both]], axis=1, return_counts=True)
    owners = (np.unique(side, return_inverse=True)[1] for side in pairs)
    return pairs[:, 2 * areas > np.minimum(*(np.bincount(own, areas)[own] for own in owners))]
