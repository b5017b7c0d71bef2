"""Whether a structure is real. Clutter is seldom even, so a good likelihood does not prove that."""

import math

import numpy as np

from ..chance import chance_of_a_match, log_samples, surprise
from ..degeneracy import many_to_one_matches
from ..geometry import settle, traits_of
from ..problems.epipolar import Epipolar
from ..runs import RansacRun
from ..thresholds.search import extent_of
from .mixture import Mixture, Structure
from .sample import Sample, Task, calculator

_BANDS = 1.0, 2.0, 4.0  # in scales of the noise
_SURROUNDINGS, _BESIDE = (2, 4, 8, 32), 4  # in bands
_EDGE = 2.0  # a band along the edge of the clutter has this much more than its surroundings
_PEAK, _BAND = 1.25, 2.0  # points within the densest scale, and in the band, for each one beside it
_WIDE, _LOPSIDED = 0.08, 4.0  # a scale, as a share of the extent; the ratio of the two sides
_RELIEF, _MOST_RELIEF = 0.01, 0.03  # a wall's median residual, as shares of the extent
_SLANTED = 2.5  # in median residuals
_ACROSS, _OFF_THE_LINES = 0.25, 0.3  # an epipolar threshold, in median residuals; the share past it
_MOST_IN_DEPTH, _FIT_ANYHOW, _DEPTH_TRIALS = 200, 14, 50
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
        if not sample.task.options.threshold > 0 and _is_a_flank(sample, structure, free):
            return False
        evidence *= (len(own) / _clump_size(mixture, place, own) - size) / (len(own) - size)
    if evidence < log_samples(len(free), size) - log_samples(len(own), size) + _SURE:
        return False
    if _is_parallax(mixture, place, own):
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


def _is_a_flank(sample: Sample, structure: Structure, rows: np.ndarray) -> bool:
    """Whether a shape is only the densest part of a skewed cloud, which thins out behind it.

    One that is very wide, or has its clutter on one side as a floor does, needs a sharp peak.
    """
    moved, scale = structure.model.copy(), structure.scale
    moved[sample.traits.n_rows] += scale  # the offset, or the radius; that shows each point's side
    sample.run.adopt(moved)
    rows = rows[structure.errors[rows] <= (_BESIDE * _BANDS[1] * scale) ** 2]
    misses = np.sort((sample.run.errors[rows] - structure.errors[rows]) / scale**2 - 1) / 2
    sides = [np.count_nonzero(side > _BANDS[1]) for side in (misses, -misses)]
    peak = (misses.searchsorted(misses + 1) - np.arange(len(misses))).max(initial=0)
    is_suspect = scale > _WIDE * sample.extent or max(sides) > _LOPSIDED * min(sides)
    stands_out = peak >= _PEAK * sum(sides) and len(misses) - sum(sides) >= _BAND * sum(sides)
    return bool(is_suspect and not stands_out)


def _is_parallax(mixture: Mixture, place: int, own: np.ndarray) -> bool:
    """Whether a rough map between two pictures only averages a scene's depths.

    What it leaves then lies along epipolar lines. So does the relief of a real wall, but that is
    slight, or at least small beside the wall's foreshortening.
    """
    sample, median = mixture.sample, math.sqrt(np.median(mixture.structures[place].errors[own]))
    is_map = sample.traits.n_src == sample.traits.n_axes == 2
    if not is_map or sample.task.options.threshold > 0 or median < _RELIEF * sample.extent:
        return False
    points = sample.coordinates.take(own[:_MOST_IN_DEPTH], axis=1)
    if median < _MOST_RELIEF * sample.extent and _foreshortening(points) > _SLANTED * median:
        return False
    options = sample.task.options._replace(threshold=_ACROSS * median, max_trials=_DEPTH_TRIALS)
    views = RansacRun(Epipolar.of(points), 7, np.arange(points.shape[1]), options).complete(0)
    n_off = points.shape[1] - np.count_nonzero(views.inliers())
    return bool(views.has_model and n_off <= _OFF_THE_LINES * (points.shape[1] - _FIT_ANYHOW))


def _foreshortening(matches: np.ndarray) -> float:
    """The median residual of the closest similarity."""
    centred = matches - matches.mean(axis=1, keepdims=True)
    src, dst = centred[::2] + 1j * centred[1::2]
    return float(np.median(abs(dst - src * np.vdot(src, dst) / np.vdot(src, src))))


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
