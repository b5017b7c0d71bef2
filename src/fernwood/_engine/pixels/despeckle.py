"""Removing speckle from class probabilities, by diffusion that stops at the image's edges.

This is Perona and Malik's diffusion (1990), guided by the image, in a few steps of growing length.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ..._runtime.threads import checkpoint, run_all
from ..arrays import require
from .forest import MOST_CLASSES
from .multiscale import MultiscaleFeatures
from .scale_space import smooth

_LONGEST_STEP = 64
_MOST_GUIDES = 4  # channels; of more, the mean guides
_MOST_WEAR = 0.12  # the share of its probability that a class may lose at its own labels
_OF_NOISE = 2.5  # an edge is this many times the usual difference within a class


class Despeckler(NamedTuple):
    """The field names are keys in model files."""

    steps: tuple[tuple[int, ...], ...]  # z, y and x to the neighbours, in each round
    edge: float  # the difference between neighbours at which the flow is halved

    @classmethod
    def of(
        cls, crops: Sequence[tuple[np.ndarray, ...]], spacing: np.ndarray, n_threads: int
    ) -> Self:
        """From some training crops: a forest's sums of votes, the image, and the uint8 labels.

        It gets as many rounds as it takes to start wearing away a class, such as a thin one.
        """
        short, long = MultiscaleFeatures.of(1, 2, None, spacing).steps
        guides = [_guide(image, short) for _, image, _ in crops]
        edge = max(_OF_NOISE * _roughness(guides, [labels for *_, labels in crops]), 1.0)
        most = cls((short, short, long, long, long), edge)

        def own_shares(index: int) -> np.ndarray:
            """(rounds + 1, classes): the sums of the labelled pixels' shares of their own class."""
            (sums, _, labels), totals = crops[index], []
            known = np.flatnonzero(labels < MOST_CLASSES)
            owners, shares = labels.ravel()[known], _shares(sums)
            for _ in itertools.chain([None], most._diffuse(shares, guides[index])):
                own = shares.reshape(len(shares), -1)[:, known]
                own[0] = 1 - own[1:].sum(axis=0)
                totals.append(np.bincount(owners, own[owners, np.arange(len(known))], len(own)))
            return np.array(totals)

        totals = np.sum(run_all(own_shares, range(len(crops)), n_threads), axis=0)
        are_harmless = (totals[1:] >= (1 - _MOST_WEAR) * totals[0]).all(axis=1)
        return most._replace(steps=most.steps[: max(are_harmless.cumprod().sum(), 1)])

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        steps, edge = tuple(map(tuple, state["steps"])), state["edge"]
        is_sound = 0 < len(steps) < 8 and {*map(len, steps)} == {3}
        is_sound &= all(type(n) is int and 0 <= n <= _LONGEST_STEP for one in steps for n in one)
        require(is_sound and type(edge) is float and 1 <= edge < 1e4, "its smoothing is wrong")
        return cls(steps, edge)

    @property
    def halo(self) -> np.ndarray:
        return np.sum(self.steps, axis=0) + 2 * np.array(self.steps[0])

    def applied(self, sums: np.ndarray, image: np.ndarray) -> np.ndarray:
        """(..., classes) sums of votes as smoothed probabilities. `image` has the same pixels."""
        given = _shares(sums)
        shares = given.copy()
        for _ in self._diffuse(shares, _guide(image, self.steps[0])):
            checkpoint()
        # Speckles are uncertain. A sure pixel keeps half of its own say, so thin things survive.
        sureness = np.maximum(2 * given.max(axis=0) - 1, 0)
        shares[1:] += (given[1:] - shares[1:]) * (sureness * sureness / 2)
        shares[0] = 1 - shares[1:].sum(axis=0)
        return np.moveaxis(np.clip(shares, 0, 1, out=shares), 0, -1)

    def _diffuse(self, shares: np.ndarray, guide: np.ndarray) -> Iterator[None]:
        """In place, pausing after each round. The first class, which is the rest, is left out."""
        guide = guide * np.float32(2**0.5 / self.edge)
        for step, rounds in itertools.groupby(self.steps):
            links = []
            for axis in np.flatnonzero(step):
                before = (slice(None),) * (axis + 1)
                ahead, back = (*before, slice(step[axis], None)), (*before, slice(-step[axis]))
                rates = 1 / (np.square(_squared_distances(guide[ahead], guide[back])) + 4)
                links.append((shares[1:][ahead], shares[1:][back], rates))
            for _ in rounds:
                for first, second, rates in links:
                    flow = first - second
                    flow *= rates
                    first -= flow
                    second += flow
                yield


def _shares(sums: np.ndarray) -> np.ndarray:
    shares = np.array(np.moveaxis(sums, -1, 0), np.float32, order="C")
    return np.divide(shares, shares.sum(axis=0), out=shares)


def _roughness(guides: list[np.ndarray], labels: list[np.ndarray]) -> float:
    """The usual difference between near pixels of one class, averaged over the classes."""
    sizes, owners = [], []
    for guide, own in zip(guides, labels, strict=True):
        is_within = (own[..., 2:] == own[..., :-2]) & (own[..., 2:] < MOST_CLASSES)
        sizes.append(_squared_distances(guide[..., 2:], guide[..., :-2])[is_within])
        owners.append(own[..., 2:][is_within])
    all_sizes, all_owners = np.concatenate(sizes), np.concatenate(owners)
    usual = [np.median(all_sizes[all_owners == label]) for label in np.unique(all_owners)]
    return float(np.sqrt(usual or 0).mean())


def _guide(image: np.ndarray, step: tuple[int, ...]) -> np.ndarray:
    channels = image if len(image) <= _MOST_GUIDES else image.mean(axis=0)[None]
    guide = np.array(channels, np.float32, order="C")
    for channel in guide:
        smooth(channel, step)
    return guide


def _squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    squares = np.square(first - second)
    return squares[0] if len(squares) == 1 else squares.sum(axis=0)
