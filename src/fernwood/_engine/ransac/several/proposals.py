"""Candidates for one more structure: samples of neighbours (NAPSAC; Myatt et al.), then growth."""

from typing import NamedTuple

import numpy as np

from ...._runtime.threads import checkpoint
from ..thresholds.a_contrario import ThresholdScan, scan_trials
from .mixture import Mixture, Structure, errors_of
from .sample import calculator

_NEIGHBOURHOODS = 3, 5, 10, 30  # in minimal samples
_CLEAN = 0.5  # the share of a neighbourhood that its trials expect one structure to have
_MOST_TRIALS = 200
_ANY_POINT = 0.5  # the share of proposals that may start within a known structure, to split it
_MOST_STEPS = 15
_PROGRESS = 1.0  # nats


class Proposal(NamedTuple):
    gain: float  # in the mixture's score, if its other structures stayed as they are
    structure: Structure
    memberships: np.ndarray


def from_neighbours(mixture: Mixture, random: np.random.Generator) -> Proposal | None:
    """The best model in the neighbourhood of a random point, at whichever threshold suits it."""
    sample, size = mixture.sample, mixture.sample.task.sample_size
    rows = np.flatnonzero(mixture.memberships[0] > 0.5)
    if random.random() < _ANY_POINT or len(rows) < 2 * size:
        rows = np.arange(len(sample.rows))
    places = sample.places.take(rows, axis=1)
    squares = np.square(places - places[:, [random.integers(len(rows))]]).sum(axis=0)
    rows = rows[np.argsort(squares)[: max(size, 3) * random.choice(_NEIGHBOURHOODS)]]
    run = calculator(sample.task, sample.rows[rows])
    scan = ThresholdScan.blank(sample.traits.least, np.ones(len(rows), np.int64), run.models)
    run.run_until(max(min(run.trials_for(_CLEAN), _MOST_TRIALS), 1), scan_trials, scan)
    sample.task.n_trials += run.n_trials
    half, narrow, is_significant = scan.best_bins(run.n_trials, size, sample.traits.n_axes, 0.0)
    if (bin_ := narrow if is_significant else half) < 0:
        return None
    return _started(mixture, scan.models[bin_], scan.threshold(bin_), rows)


def from_outliers(mixture: Mixture) -> Proposal | None:
    """The ordinary search among the points that are left, for a structure that is spread thinly."""
    sample, rows = mixture.sample, np.flatnonzero(mixture.memberships[0] > 0.5)
    if len(rows) < 2 * sample.task.sample_size:
        return None
    run = sample.task.search(sample.rows[rows])
    sample.task.n_trials += run.n_trials
    return _started(mixture, run.model, run.options.threshold / 2, rows) if run.has_model else None


def _started(
    mixture: Mixture, model: np.ndarray, scale: float, rows: np.ndarray
) -> Proposal | None:
    sample = mixture.sample
    sample.run.adopt(model)
    structure = Structure(model.copy(), sample.scale(model, scale), errors_of(sample.run.errors))
    memberships = np.zeros(len(sample.rows))
    memberships[rows] = structure.errors[rows] <= (2 * structure.scale) ** 2
    return grown(mixture, structure, memberships)


def grown(mixture: Mixture, start: Structure, memberships: np.ndarray) -> Proposal | None:
    """EM on one structure, against the rest of the mixture."""
    sample, best = mixture.sample, None
    structure: Structure | None = start
    for _ in range(_MOST_STEPS):
        checkpoint()
        if not (structure := structure and structure.refitted(sample, memberships)):
            break
        local, overall = mixture.priors(memberships[None], sample.neighbours)
        prior = local[0] + overall[0]
        odds = prior * structure.density(sample) / mixture.densities
        ratios = odds + (1 - prior)
        memberships, gain = odds / ratios, float(np.log(ratios).sum()) - structure.cost(sample)
        if best and not gain > best.gain + _PROGRESS:
            break
        best = Proposal(gain, structure, memberships)
    return best
