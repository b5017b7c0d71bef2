"""Whether a structure is real. Clutter is seldom even, so a good likelihood does not prove that."""

import math

import numpy as np

from ..chance import chance_of_a_match, log_samples, surprise
from ..degeneracy import many_to_one_matches
from ..geometry import settle, traits_of
from ..runs import RansacRun
from ..thresholds.search import extent_of
from .mixture import Mixture, Structure
from .sample import Task, calculator

_BANDS = 1.0, 2.0, 4.0  # in scales of the noise
_SURROUNDINGS, _BESIDE = (2, 4, 8, 32), 4  # in bands
_EDGE = 2.0  # a band along the edge of the clutter has this much more than its surroundings
_THIN, _THIN_SHAPE = 0.4, 0.25  # of the median residual that shapeless points leave
_ROUGHER, _THIN_IF_ROUGH = 5.0, 0.05  # more is asked of one with this much more noise than most
_N_PARTS, _FEWEST_IN_A_PART = 4, 10
_CLUMPS, _N_CENTRES = (6.0, 3.0), 100  # reaches that may span a round clump, in median residuals
_GAP = 2.6  # between two structures, in the sum of their median residuals; even slices have 2
_DENSER = 3.0  # a structure this much denser than the layer around it is one of its own
_SHAPELESS_IN_PYTHON = 0.25
_SURE = 4.0  # nats


def is_real(mixture: Mixture, place: int) -> bool:
    sample, structure = mixture.sample, mixture.structures[place]
    traits, size = sample.traits, sample.task.sample_size
    own = np.flatnonzero(mixture.memberships[1 + place] > 0.5)
    if len(own) < max(2 * size, size + 3) or not _is_thin(mixture, place, own):
        return False
    free = np.flatnonzero(mixture.memberships[0] + mixture.memberships[1 + place] > 0.5)
    if _is_a_slice(structure, free):
        return False
    evidence = (_against_mismatches if traits.n_src else _against_surroundings)(
        mixture, place, free
    )
    if not traits.n_src and not sample.run.is_python:
        evidence *= (len(own) / _clump_size(mixture, place, own) - size) / (len(own) - size)
    if evidence < log_samples(len(free), size) - log_samples(len(own), size) + _SURE:
        return False
    return finished(sample.task, structure.model, structure.scale, sample.rows[own]).has_model


def _is_thin(mixture: Mixture, place: int, own: np.ndarray) -> bool:
    """Whether its residuals are small beside its own size: a band through clumps is no line."""
    sample, structure = mixture.sample, mixture.structures[place]
    traits, median = sample.traits, math.sqrt(np.median(structure.errors[own]))
    if sample.run.is_python:
        return median < _THIN * _SHAPELESS_IN_PYTHON * sample.extent
    points = sample.coordinates[traits.measured, own]
    extent = extent_of(points)
    if not traits.n_src and len(own) >= _N_PARTS * _FEWEST_IN_A_PART:
        order = points[points.std(axis=1).argmax()].argsort()
        parts = [extent_of(points[:, part]) for part in np.array_split(order, _N_PARTS)]
        extent = min(extent, _N_PARTS * sorted(parts)[1])
    is_rough = structure.scale > _ROUGHER * np.median([one.scale for one in mixture.structures])
    thin = _THIN if traits.n_src else _THIN_SHAPE
    return median < (_THIN_IF_ROUGH if is_rough else thin) * traits.shapeless * extent


def _is_a_slice(structure: Structure, rows: np.ndarray) -> bool:
    """Whether these points go on beside it, whatever the emptiness further out may suggest."""
    errors, band = structure.errors[rows], _BANDS[1] * structure.scale
    inner, outer = (np.count_nonzero(errors <= one**2) for one in (band, _BESIDE * band))
    return bool(inner * (_BESIDE - 1) < _EDGE * (outer - inner))


def _clump_size(mixture: Mixture, place: int, own: np.ndarray) -> float:
    """How many of a shape's points make one witness. Any three round clumps lie on a plane.

    Along a real line or surface, a wider reach finds many more neighbours, and the answer is 1.
    """
    points = mixture.sample.coordinates[:, own]
    median = math.sqrt(np.median(mixture.structures[place].errors[own]))
    squares = sum(np.square(axis - axis[:_N_CENTRES, None]) for axis in points)
    for reach in median * np.array(_CLUMPS):
        near, wide = ((squares <= one**2).sum(axis=1).mean() - 1 for one in (reach, 3 * reach))
        if wide < near * math.sqrt(3 ** (len(points) - 1)):
            return float(1 + near)
    return 1.0


def are_one_layer(mixture: Mixture, places: tuple[int, int]) -> bool:
    """Whether two structures are slices of one, with no gap between them.

    Slices are likelier than the whole if its noise is even, or if neighbours share their slice.
    """
    owns = [mixture.memberships[1 + place] > 0.5 for place in places]
    if not all(own.any() for own in owns):
        return False
    errors = [mixture.structures[place].errors for place in places]
    medians = np.sqrt([[np.median(one[own]) for own in owns] for one in errors])
    widths = medians.diagonal()
    spacings = widths / [np.count_nonzero(own) for own in owns]
    return bool(spacings.max() < _DENSER * spacings.min() and medians.max() < _GAP * widths.sum())


def _against_mismatches(mixture: Mixture, place: int, rows: np.ndarray) -> float:
    sample, structure = mixture.sample, mixture.structures[place]
    sample.run.model[:], size, most = structure.model, sample.task.sample_size, 0.0
    for band in _BANDS:
        limit = (band * structure.scale) ** 2
        chance = chance_of_a_match(sample.run, sample.traits, rows, limit)
        count = int(np.count_nonzero(structure.errors[rows] <= limit))
        most = max(most, surprise(count - size, len(rows) - size, chance))
    return most - 2 * size


def _against_surroundings(mixture: Mixture, place: int, rows: np.ndarray) -> float:
    """Other structures' points count around the band, lest they carve it out of the clutter."""
    sample, structure = mixture.sample, mixture.structures[place]
    misses, size, most = np.sqrt(np.sort(structure.errors)), sample.task.sample_size, 0.0
    for band in structure.scale * np.array(_BANDS):
        count = int(np.count_nonzero(structure.errors[rows] <= band**2)) - size
        for factor in _SURROUNDINGS:
            if band * factor <= sample.extent:
                inner, outer = misses.searchsorted([band, band * factor], "right")
                chance = _EDGE / (_EDGE + factor - 1)
                most = max(most, surprise(count, count + outer - inner, chance))
    return most


def finished(task: Task, model: np.ndarray, scale: float, rows: np.ndarray) -> RansacRun:
    """A model refined on its own points; the run has none if they do not determine it."""
    run = calculator(task, rows, 3 * scale)
    run.adopt(model)
    run.polish(0)
    if run.has_model and not run.is_python:
        traits = traits_of(run.problem, task.sample_size)
        if traits.n_src and many_to_one_matches(run, traits) is not None:
            run.drop_model()
        settle(run)
    return run
