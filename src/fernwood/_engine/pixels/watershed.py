"""Parting touching objects: a watershed of a height map, and then greedy merging of its basins."""

import heapq
import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._runtime.threads import checkpoint


class Contact(NamedTuple):
    """Where two regions touch."""

    saddle: float  # its greatest height
    area: float  # in 2-D, a length


class Region(NamedTuple):
    peak: float
    size: float


# Above 0 if two regions are to stay apart. The lowest are merged first.
Separation = Callable[[Region, Region, Contact], float]


def parted(
    heights: np.ndarray, mask: np.ndarray, spacing: np.ndarray, separation: Separation
) -> tuple[np.ndarray, np.ndarray]:
    """The number of each pixel's region, from 0, in the order of `mask`; and the regions' peaks."""
    padded = np.pad(np.where(mask, heights, np.float32(-np.inf)), 1, constant_values=-np.inf)
    strides, places = np.array(padded.strides) // padded.itemsize, np.flatnonzero(padded > -np.inf)
    flat, numbers = padded.ravel(), np.zeros(padded.size, np.int32)
    numbers[places] = np.arange(len(places))
    tops = numbers[_uphill(flat, places, strides)]
    while not np.array_equal(higher := tops[tops], tops):
        tops = higher
    is_top = tops == np.arange(len(tops))
    numbers[places] = basins = (np.cumsum(is_top, dtype=np.int32) - 1)[tops]
    peaks, sizes = flat[places[is_top]], np.bincount(basins) * spacing.prod()
    regions = list(map(Region, peaks.tolist(), sizes.tolist()))
    contacts = _contacts(flat, numbers, places, strides, spacing.prod() / spacing, len(regions))
    kept, merged = np.unique(_merged(regions, contacts, separation), return_inverse=True)
    return merged.astype(np.int32)[basins], np.array([regions[at].peak for at in kept])


def _uphill(heights: np.ndarray, places: np.ndarray, strides: np.ndarray) -> np.ndarray:
    """The highest of each place and its neighbours. Of equals, it is the last."""
    steps = np.sort(np.dot(list(itertools.product((-1, 0, 1), repeat=len(strides))), strides))
    best, targets = np.full(len(places), -np.inf, np.float32), places.copy()
    for step in steps:
        checkpoint()
        own = heights[others := places + step]
        np.copyto(targets, others, where=own >= best)
        np.maximum(best, own, out=best)
    return targets


def _contacts(
    heights: np.ndarray,
    basins: np.ndarray,
    places: np.ndarray,
    strides: np.ndarray,
    faces: np.ndarray,
    count: int,
) -> list[dict[int, Contact]]:
    """For each basin, those that it touches."""
    keys, levels, areas = [], [], []
    for stride, face in zip(strides, faces, strict=True):
        own = places[
            (heights[places + stride] > -np.inf) & (basins[places + stride] != basins[places])
        ]
        pairs = np.sort([basins[own], basins[own + stride]], axis=0).astype(np.int64)
        keys.append(pairs[0] * count + pairs[1])
        levels.append(np.minimum(heights[own], heights[own + stride]))
        areas.append(np.full(len(own), face))
    pairs, owners = np.unique(np.concatenate(keys), return_inverse=True)
    saddles, totals = np.full(len(pairs), -np.inf), np.bincount(owners, np.concatenate(areas))
    np.maximum.at(saddles, owners, np.concatenate(levels).astype(float))
    contacts: list[dict[int, Contact]] = [{} for _ in range(count)]
    for pair, saddle, area in zip(pairs.tolist(), saddles.tolist(), totals.tolist(), strict=True):
        first, second = divmod(pair, count)
        contacts[first][second] = contacts[second][first] = Contact(saddle, area)
    return contacts


def _merged(
    regions: list[Region], contacts: list[dict[int, Contact]], separation: Separation
) -> np.ndarray:
    """The region that each has joined. `regions` and `contacts` are updated."""

    def entry(first: int, second: int) -> tuple[float, int, int]:
        return separation(regions[first], regions[second], contacts[first][second]), first, second

    owners = np.arange(len(regions))
    heap = sorted(
        entry(at, other) for at, own in enumerate(contacts) for other in own if at < other
    )
    while heap:
        earlier, kept, gone = heapq.heappop(heap)
        if gone not in contacts[kept]:
            continue
        # Entries are renewed only when they come up, or a large region would renew all each time.
        if (present := entry(kept, gone))[0] != earlier:
            heapq.heappush(heap, present)
            continue
        if earlier > 0:
            continue
        if len(contacts[kept]) < len(contacts[gone]):
            kept, gone = gone, kept
        owners[gone], (first, second) = kept, (regions[kept], regions[gone])
        regions[kept] = Region(max(first.peak, second.peak), first.size + second.size)
        del contacts[kept][gone], contacts[gone][kept]
        while contacts[gone]:
            other, contact = contacts[gone].popitem()
            del contacts[other][gone]
            if old := contacts[kept].get(other):
                contact = Contact(max(old.saddle, contact.saddle), old.area + contact.area)
            contacts[kept][other] = contacts[other][kept] = contact
            heapq.heappush(heap, entry(kept, other))
    while not np.array_equal(further := owners[owners], owners):
        owners = further
    return owners
