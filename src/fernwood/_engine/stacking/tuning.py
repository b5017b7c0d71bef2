"""Choices that leave-one-out makes on a sample: the weights of the blocks, and the augmentation.

A default gives way only to a significant gain, so that the choices hardly flatter held-out scores.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..._runtime.threads import run_all
from .ridge import LeaveOneOut, indicators, turns_of
from .similarity import Similarity, distances, similarities_at

_MOST_SAMPLED = 800
_FEWEST_OF_A_CLASS = 8  # in a sample, which therefore may leave out some of very many classes
_USUAL_DISTANCE, _USUAL_PENALTY = 0.5, 0.01
_STEP, _MOST_STEPS = 4.0, 5
_SIGNIFICANT = 2.0  # standard errors
_LEAST_GAIN = 4.0  # in log likelihood; among few examples, standard errors mislead
_SLOPES = np.geomspace(1, 32, 16)
_ROUNDING = 1.0  # a column's variance from so little is not worth enlarging


class Settings(NamedTuple):
    similarity: Similarity
    penalty: float


def sample_of(labels: np.ndarray) -> np.ndarray:
    """Rows that are in random order give about as many of each class as they can."""
    return np.lexsort((labels, turns_of(labels) // _FEWEST_OF_A_CLASS))[:_MOST_SAMPLED]


def tuned(
    codes: np.ndarray,
    labels: np.ndarray,
    edges: np.ndarray,
    shares: Sequence[float],
    n_threads: int,
) -> Settings:
    """By coordinate search, from these `shares` of the blocks in the usual distance."""
    rows = sample_of(labels)
    sample, labels = codes[rows], np.unique(labels[rows], return_inverse=True)[1]
    blocks = np.array([distances(sample, sample, pair, [1], n_threads) for pair in pairwise(edges)])
    means, targets = blocks.mean(axis=(1, 2)), indicators(labels, labels.max() + 1)
    units = (means > 0) / (means + _ROUNDING * np.diff(edges))

    def settings(point: np.ndarray) -> Settings:
        *weights, width, penalty = _STEP**point
        own = np.multiply(shares, weights) * (means > 0)
        scales = units * own * (_USUAL_DISTANCE * width / (own.sum() or 1))
        return Settings(Similarity(edges, scales), _USUAL_PENALTY * penalty**2)

    def losses(point: np.ndarray) -> np.ndarray:
        (_, scales), penalty = settings(point)
        fit = LeaveOneOut.fit(similarities_at(np.tensordot(scales, blocks, 1)), targets, penalty)
        return _log_losses(targets - fit.residuals(), labels)

    axes = np.eye(len(means) + 2)
    of_blocks = axes[: len(means)][means > 0]
    # Of two blocks, less of one is more of the other.
    moves = [*of_blocks, *-of_blocks[: len(means) * (len(of_blocks) > 2)], *axes[-2:], -axes[-1]]
    best = np.zeros(len(axes))
    least = losses(best)
    for _ in range(_MOST_STEPS):
        points = [best + move for move in moves if (best + move)[-1] >= -1]
        tried = np.array(run_all(losses, points, n_threads if len(rows) > 150 else 1))
        gains = (least - tried).mean(axis=1)
        gains *= gains * len(rows) ** 0.5 > _SIGNIFICANT * (least - tried).std(axis=1)
        if gains.max() * len(rows) < _LEAST_GAIN:
            break
        best, least = points[gains.argmax()], tried[gains.argmax()]
    return settings(best)


def _log_losses(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each row's, at the temperature that suits all."""
    leads = scores.T - scores[np.arange(len(labels)), labels]
    losses = np.log([np.exp(slope * leads.clip(max=2)).sum(axis=0) for slope in _SLOPES])
    return losses[losses.sum(axis=1).argmin()]


def margins_of_views(
    views: np.ndarray, labels: np.ndarray, settings: Settings, n_threads: int
) -> np.ndarray:
    """By how much each of (examples, views) is taken for its class rather than for another.

    The regression that scores them has learned the first views of the other examples.
    """
    own, labels = views[:, 0], np.unique(labels, return_inverse=True)[1]
    targets, (similarity, penalty) = indicators(labels, labels.max() + 1), settings
    fit = LeaveOneOut.fit(similarity.between(own, own, n_threads), targets, penalty)
    by_view = [fit.scores(similarity.between(one, own, n_threads)) for one in views.swapaxes(0, 1)]
    scores = np.array(by_view)
    return ((scores * targets).sum(axis=2) - np.where(targets, -1, scores).max(axis=2)).T
