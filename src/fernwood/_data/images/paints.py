"""Values of painted labels that are not classes: soft edges, and the picture beneath the paint."""

import numpy as np

from ..._io.images.labels import COLOUR, are_colours, colours_of

_FEWEST_BLENDS = 8  # values, for edges to count as soft
_SOLID = 0.25  # the share of a class's pixels that start a 2x2 block of it
_FEWEST_SHADES = 32  # of a picture that shows through
_UNCHANGED = 8  # levels, by which decoders of one JPEG differ
_SAME_PAINT = 24  # levels
_FEWEST_PIXELS, _MOST_PAINTS = 10, 32


def known_labels(
    labels: np.ndarray, pixels: np.ndarray, unlabeled: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """The labels as they were meant, and which are usable: not `unlabeled`, and not blends."""
    is_painted = are_colours(labels)
    is_on_picture = is_painted and bool((is_bare := _bare_pixels(labels, pixels)).any())
    if is_on_picture:  # as if the paint were on a transparent layer
        labels = np.where(labels == 0, COLOUR, labels) * ~is_bare
    solid = _solid_values(labels, 1 if is_on_picture else _FEWEST_BLENDS)
    if solid is None or (len(solid) < 2 and not is_painted):
        return labels, labels != unlabeled
    if is_painted:
        labels, solid = _as_paints(labels, solid, is_on_picture)
    return labels, (labels != unlabeled) & np.isin(labels, solid)


def _bare_pixels(labels: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Where labels that were painted on a copy of their picture still show it."""
    if pixels.dtype != np.uint8 or len(pixels) not in (1, 3, 4):
        return np.zeros(1, bool)
    is_bare = (abs(colours_of(labels) - pixels[:3]) <= _UNCHANGED).all(axis=0)
    return is_bare & (is_bare.mean() > 0.25 and len(np.unique(labels[is_bare])) >= _FEWEST_SHADES)


def _solid_values(labels: np.ndarray, fewest_blends: int) -> np.ndarray | None:
    """Those that fill areas, if there are soft edges: many other values, where two classes meet."""
    if int(labels.max()) - int(labels.min()) < fewest_blends:
        return None
    corner = labels[:, :-1, :-1]
    is_block = (corner == labels[:, 1:, :-1]) & (corner == labels[:, :-1, 1:])
    is_block &= corner == labels[:, 1:, 1:]
    values, n_edges = np.unique(corner[~is_block], return_counts=True)
    if len(values) < _FEWEST_BLENDS:
        return None
    solid, n_blocks = np.unique(corner[is_block], return_counts=True)
    edges = dict(zip(values.tolist(), n_edges.tolist(), strict=True))
    is_solid = n_blocks >= _SOLID * (n_blocks + [edges.get(one, 0) for one in solid.tolist()])
    solid = solid[is_solid][np.argsort(-n_blocks[is_solid], kind="stable")]
    if not len(solid) or len(np.setdiff1d(values, solid)) < fewest_blends:
        return None
    # A blend lies between two other values, and a thin class of its own within one.
    middle, is_between = labels[:, 1:-1, 1:-1], False
    for one, other in (
        (labels[:, :-2, 1:-1], labels[:, 2:, 1:-1]),
        (labels[:, 1:-1, :-2], labels[:, 1:-1, 2:]),
    ):
        is_between = is_between | ((one != other) & (one != middle) & (other != middle))
    is_blend = ~np.isin(middle, solid)
    return solid if 2 * np.count_nonzero(is_blend & is_between) > is_blend.sum() else None


def _as_paints(
    labels: np.ndarray, solid: np.ndarray, is_on_picture: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The labels with near colours joined, and the paints. `solid` has the most common first."""
    values, places, counts = np.unique(labels, return_inverse=True, return_counts=True)
    colours, paints = colours_of(values).T, list[int]()
    nearest, gaps = np.zeros(len(values), int), np.full(len(values), np.inf)

    def add(at: int) -> None:
        own = abs(colours - colours[at]).max(axis=1)
        nearest[own < gaps], gaps[:] = at, np.minimum(gaps, own)
        nearest[at] = at
        paints.append(at)

    for at in values.searchsorted(solid):
        if gaps[at] > _SAME_PAINT or values[at] == COLOUR:  # black paint is not the bare 0
            add(at)
    # A fine brush fills no area, but no mix of the other paints gives its colour.
    is_on_canvas = not is_on_picture and 2 * counts[paints].sum() > labels.size
    while is_on_canvas and len(paints) < _MOST_PAINTS:
        is_new = gaps > _SAME_PAINT
        for at in paints:
            first, second = colours[at], colours[paints, None]
            beyond = np.maximum(np.minimum(first, second) - colours, colours - first.clip(second))
            is_new &= (beyond.max(axis=2) > _UNCHANGED).all(axis=0)
        if counts[is_new].sum() < _FEWEST_PIXELS:
            break
        add(int(np.argmax(gaps * is_new)))
    joined = np.where(gaps <= _SAME_PAINT, values[nearest], values)
    return joined[places].reshape(labels.shape), values[paints]
