"""Finding all the models in a set of points.

As in Progressive-X (Barath and Matas), proposals and a joint fit take turns. That happens on a
sample. All the points are then assigned, and if few are left, those are sampled in turn.
"""

from typing import NamedTuple

import numpy as np

from ...._runtime.threads import checkpoint
from ..runs import RansacRun
from .evidence import are_one_layer, finished, is_real
from .mixture import Mixture, Structure, errors_of
from .proposals import Proposal, from_neighbours, from_outliers, grown
from .sample import Sample, Task, calculator

MOST_MODELS = 100
_SAMPLE_SIZE = 3000
_PROPOSALS_A_ROUND, _BARREN_ROUNDS, _MOST_ROUNDS = 16, 3, 60
_EM_STEPS, _SMOOTHING_STEPS = 4, 12
_WORTH_A_SPLIT = 0.3  # nats for each point that changes its structure; no real plane is exact
_WITHIN_REACH = 0.1  # nats a point, under another structure; with less, no merge is tried
_MOST_TO_REFIT = 50_000
_TAIL, _BEYOND_THE_TAIL = 3.0, 8.0  # in thresholds: of a known structure's noise


class Found(NamedTuple):
    model: np.ndarray
    scale: float  # of its noise
    threshold: float
    alternative: np.ndarray | None = None


def find_structures(
    task: Task, max_models: int, min_inliers: int
) -> tuple[list[Found], list[np.ndarray]]:
    """The models and the rows of each, the largest first."""
    random = np.random.default_rng(task.options.rng)
    pool, everything = np.arange(task.size), calculator(task, slice(None))
    found: list[Found] = []
    first, clearance = None, np.full(task.size, np.inf)
    while len(found) < MOST_MODELS:
        rows = pool[random.choice(len(pool), min(len(pool), _SAMPLE_SIZE), replace=False)]
        if task.traits(rows).is_counted.sum() < 2 * task.sample_size:
            break
        sample = Sample(task, rows)
        first = first or sample
        if not sample.extent > sample.traits.least:
            break
        mixture = _explain(sample, random, MOST_MODELS - len(found))
        if not (new := _summaries(mixture, clearance[sample.rows])):
            break
        found = _refitted(task, found + new, _assign(first, everything, found + new))
        if len(pool) <= _SAMPLE_SIZE:
            break
        clearance = _clearance(everything, found)
        n_before, pool = len(pool), np.flatnonzero(clearance > _TAIL**2)
        if not 0 < 2 * len(pool) <= n_before:
            break
    while first and found:
        owned = _assign(first, everything, found)
        order = sorted(range(len(found)), key=lambda place: -len(owned[place]))
        found, owned = [found[place] for place in order], [owned[place] for place in order]
        if len(found) <= max_models and len(owned[-1]) >= max(min_inliers, task.sample_size + 1):
            return found, owned
        found = found[: min(max_models, len(found) - 1)]
    return [], []


def _explain(sample: Sample, random: np.random.Generator, most: int) -> Mixture:
    # Whatever is near a shape has neighbours on it, so they would draw clutter into its noise.
    mixture, n_barren = Mixture.empty(sample, 0.5 if sample.traits.n_src else 0.0), 0
    for _ in range(_MOST_ROUNDS):
        proposals = [from_neighbours(mixture, random) for _ in range(_PROPOSALS_A_ROUND)]
        if n_barren == _BARREN_ROUNDS - 1:
            proposals.append(from_outliers(mixture))
        before = mixture
        for proposal in sorted(filter(None, proposals), key=lambda one: -one.gain):
            if proposal.gain > 0 and len(mixture.structures) < most:
                mixture = _admitted(mixture, proposal)
        if mixture is not before:
            mixture = _pruned(mixture)
        n_barren += 1
        if mixture.score > before.score + sample.task.sample_size:
            n_barren = 0
        if n_barren == _BARREN_ROUNDS:
            break
    return _pruned(mixture.refitted(_EM_STEPS))


def _admitted(mixture: Mixture, old: Proposal) -> Mixture:
    """The mixture with a proposal, if that is still a gain."""
    proposal = grown(mixture, old.structure, old.memberships)
    if not proposal or proposal.gain <= 0:
        return mixture
    larger = mixture.added(proposal.structure, proposal.memberships).refitted(_EM_STEPS)
    is_gain = larger.structures and larger.score > mixture.score
    return larger if is_gain and is_real(larger, len(larger.structures) - 1) else mixture


def _pruned(mixture: Mixture) -> Mixture:
    """Without the structures that are not real, or that another could take over."""
    for place in reversed(range(len(mixture.structures))):
        if place >= len(mixture.structures):
            continue
        if not is_real(mixture, place):
            mixture = mixture.removed(place).reassigned(2).refitted(_EM_STEPS)
            continue
        own = mixture.memberships[1 + place]
        fits = [own @ np.log1p(one.density(mixture.sample)) for one in mixture.structures]
        fits[place] = 0.0
        if max(fits) > _WITHIN_REACH * own.sum():
            heir = int(np.argmax(fits))
            smaller = mixture.removed(place, heir).refitted(_EM_STEPS)
            n_moved = min(own.sum(), mixture.memberships[1 + heir].sum())
            is_as_good = smaller.score + _WORTH_A_SPLIT * n_moved > mixture.score
            if is_as_good or are_one_layer(mixture, (place, heir)):
                mixture = smaller
    return mixture


def _summaries(mixture: Mixture, clearance: np.ndarray) -> list[Found]:
    """The structures, but for those that are only the outskirts of known ones."""
    sample, counts, found = mixture.sample, mixture.memberships.sum(axis=1), []
    for structure, own in zip(mixture.structures, mixture.memberships[1:], strict=True):
        threshold = sample.task.options.threshold
        if not threshold > 0:
            threshold = structure.threshold(sample, own.sum() / (counts[0] + 1))
        if own @ (clearance > _BEYOND_THE_TAIL**2) > own.sum() / 2:
            found.append(Found(structure.model, structure.scale, threshold))
    return found


def _refitted(task: Task, found: list[Found], owned: list[np.ndarray]) -> list[Found]:
    kept = []
    for one, rows in zip(found, owned, strict=True):
        if len(rows) > task.sample_size:
            run = finished(task, one.model, one.scale, rows[:: 1 + len(rows) // _MOST_TO_REFIT])
            if run.has_model:
                kept.append(one._replace(model=run.model.copy(), alternative=run.alternative))
    return kept


def _clearance(everything: RansacRun, found: list[Found]) -> np.ndarray:
    """Each point's least squared error, in squared thresholds."""
    clearance = np.full(len(everything.errors), np.inf)
    for one in found:
        checkpoint()
        everything.start_from(one.model, one.threshold)
        np.fmin(clearance, everything.errors / everything.limit, out=clearance)
    return clearance


def _assign(sample: Sample, everything: RansacRun, found: list[Found]) -> list[np.ndarray]:
    """Each model's rows.

    A point within several thresholds goes to the likeliest model, by its errors and its neighbours.
    """
    size = sample.task.size
    claims, structures, n_claims = [], [], np.zeros(size, np.uint8)
    for one in found:
        checkpoint()
        everything.start_from(one.model, one.threshold)
        rows, errors = np.flatnonzero(everything.inliers()), everything.errors
        claims.append((rows, errors[rows]))
        structures.append(Structure(one.model, one.scale, errors_of(errors[sample.rows])))
        n_claims[rows] += 1
    even = np.full((1 + len(found), len(sample.rows)), 1 / (1 + len(found)))
    mixture = (
        Mixture.empty(sample)
        ._replace(structures=structures, memberships=even)
        .reassigned(_SMOOTHING_STEPS)
    )
    contested = np.flatnonzero(n_claims > 1)
    neighbours = sample.neighbours_of(contested)
    owners, best = np.zeros(size, np.uint8), np.full(len(contested), -1.0)
    for place, (rows, errors) in enumerate(claims):
        is_shared = n_claims[rows] > 1
        owners[rows[~is_shared]] = place
        at = contested.searchsorted(rows[is_shared])
        local, overall = mixture.priors(mixture.memberships[[1 + place]], neighbours[at])
        odds = (local[0] + overall[0]) * structures[place].density(sample, errors[is_shared])
        owners[contested[at[odds > best[at]]]] = place
        best[at] = np.maximum(best[at], odds)
    return [rows[owners[rows] == place] for place, (rows, _) in enumerate(claims)]
