"""Fitting a head's kernel machine, by Nyström's method on the rows' principal components.

Sides, IoU and classes are kernel ridge regressions on the boxes that show an object. Object or
background is a kernel logistic regression, on a sample in which mistakes are likeliest to be
(Fithian and Hastie, 2014). Each fit stretches the directions along which the outputs of the last
one changed most: their average gradient outer product (Radhakrishnan and others, 2024).
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...._runtime.threads import checkpoint, run_all
from ...arrays import row_blocks
from .heads import CLASSES, IOU, OBJECT, Targets, n_outputs
from .machine import KernelMachine, Landmarks
from .products import LANES, Matrix

# At full effort. A draft is a fit that only guides the next.
_N_COMPONENTS, _N_LANDMARKS, _N_DRAFT_LANDMARKS = 384, 1024, 384
_INPUTS_PER_COMPONENT = 4  # at least
_N_FOR_COMPONENTS, _N_FOR_METRIC = 8000, 4000  # rows
_N_FOR_LOGISTIC, _N_FOR_RIDGE, _DRAFT_SHARE = 20_000, 50_000, 0.35

_WHITENING, _STRETCHING = 0.4, 0.25  # powers of the eigenvalues
_USUAL_DISTANCE = 1.8  # squared, between two rows
_LOGISTIC_PENALTY, _RIDGE_PENALTY = 0.03, 0.15
_NEWTON_STEPS, _STEP_SIZES = 4, (0, 0.1, 0.25, 0.5, 0.75, 1, 1.5, 2)
_CLASS_SLOPES = np.geomspace(4, 16, 7)  # from a ridge regression's scores to logits
_ROUNDING = 1e-5  # of sums in float32
_BLOCK = 4096  # rows; fixed, so that the result does not depend on the threads


class Learner:
    """Gathers rows, and fits them anew whenever it is asked. BLAS must be on one thread."""

    def __init__(
        self,
        sample: np.ndarray,
        n_classes: int,
        effort: float,
        random: np.random.Generator,
        n_threads: int,
    ) -> None:
        self._n_classes, self._effort = n_classes, effort
        self._random, self._n_threads = random, n_threads
        width = self._width(min(_N_COMPONENTS, sample.shape[1] // _INPUTS_PER_COMPONENT))
        sample = sample[self._some(np.arange(len(sample)), _N_FOR_COMPONENTS)]
        self._means = sample.mean(axis=0).astype(np.float32)
        self._axes = _principal_axes(sample - self._means, width, random)
        self._rows = np.empty((0, self._axes.shape[1]), np.float32)  # along those axes
        self._targets: list[Targets] = []
        self._last: KernelMachine | None = None  # of such rows

    def add(self, rows: np.ndarray, targets: Targets) -> None:
        parts = self._in_blocks(lambda some: (some - self._means) @ self._axes, rows)
        self._rows = np.vstack([self._rows, *parts])
        self._targets.append(targets)

    def fit(self, is_draft: bool) -> KernelMachine:
        rows, targets, last = self._rows, Targets.joined(self._targets), self._last
        logits, shares = np.zeros(len(rows)), targets.shares
        if last:
            logits[:] = np.hstack(self._in_blocks(lambda some: last.outputs(some)[:, OBJECT], rows))
        chances = _expit(logits)
        needs = np.abs(shares - chances) + chances * (1 - chances) + 0.01
        odds = needs / needs.sum() + shares / max(shares.sum(), 1)

        def drawn(count: int) -> np.ndarray:
            return rows[self._random.choice(len(rows), count, count > len(rows), odds / odds.sum())]

        metric = np.eye(rows.shape[1], dtype=np.float32)
        if last:
            metric = self._metric(last, drawn(min(_N_FOR_METRIC, len(rows))))
        spread = 2 * np.square(rows[:: len(rows) // _BLOCK + 1] @ metric).sum(axis=1).mean()
        metric *= math.sqrt(_USUAL_DISTANCE / max(spread, 1))
        count = self._width(_N_DRAFT_LANDMARKS if is_draft else _N_LANDMARKS)
        landmarks = Landmarks.at(Matrix.rounded((drawn(count) @ metric).T))

        # Centred similarities lose less in float32.
        among = landmarks.terms(np.ascontiguousarray(landmarks.points.array.T))[:, :count]
        centres, penalties = among.mean(axis=0), np.eye(count + len(metric) + 1)
        penalties[:count, :count] = among + 0.01 * np.eye(count)

        def terms_of(chosen: np.ndarray) -> np.ndarray:
            terms = landmarks.terms(rows[chosen] @ metric)
            terms[:, :count] -= centres
            return terms

        share = _DRAFT_SHARE if is_draft else 1
        weights = np.zeros((len(penalties), n_outputs(self._n_classes)))
        objects = self._some(np.flatnonzero(shares), share * _N_FOR_RIDGE)
        weights[:, :OBJECT], weights[:, CLASSES : CLASSES + self._n_classes] = self._ridge(
            terms_of, objects, targets, _RIDGE_PENALTY * penalties
        )
        for _ in range(5):  # what the certain rows cannot use goes to the others
            needs = np.minimum(needs * self._count(share * _N_FOR_LOGISTIC) / needs.sum(), 1)
        chosen = np.flatnonzero(self._random.random(len(rows)) < needs)
        weights[:, OBJECT] = self._logistic(
            self._in_blocks(terms_of, chosen),
            shares[chosen],
            1 / needs[chosen],
            logits[chosen],
            _LOGISTIC_PENALTY * penalties,
        )
        weights[-1] -= centres @ weights[:count]
        no_means, matrix = np.zeros(len(metric), np.float32), Matrix.of(weights.astype(np.float32))
        self._last = KernelMachine(no_means, Matrix.of(metric), landmarks, matrix)
        return KernelMachine(self._means, Matrix.rounded(self._axes @ metric), landmarks, matrix)

    def _ridge(
        self,
        terms_of: Callable[[np.ndarray], np.ndarray],
        objects: np.ndarray,
        targets: Targets,
        penalties: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The weights of the box, and of the classes. Boxes that fit well count most."""
        labels = np.arange(self._n_classes)

        def sums(chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            own, terms = targets.take(chosen), terms_of(chosen)
            roots = (own.ious[:, None] ** 1.5).astype(np.float32)
            wanted = np.hstack([own.box_outputs, own.classes[:, None] == labels], dtype=np.float32)
            terms *= roots
            return terms.T @ terms, terms.T @ (wanted * roots)

        normal, moments, solved = penalties.copy(), np.zeros((len(penalties), 1)), []
        upright = objects[~targets.is_mirrored[objects]]
        for chosen in (upright, objects[targets.is_mirrored[objects]]):
            for products, own in self._in_blocks(sums, chosen):
                normal, moments = normal + products, moments + own
            solved.append(_solved(normal, moments))
        of_classes, some = solved[0][:, OBJECT:], upright[:_BLOCK]
        scores = terms_of(some) @ of_classes
        leads = scores - scores[np.arange(len(some)), targets.classes[some], None]
        losses = [np.logaddexp.reduce(slope * leads, axis=1).sum() for slope in _CLASS_SLOPES]
        return solved[1][:, :OBJECT], of_classes * _CLASS_SLOPES[np.argmin(losses)]

    def _logistic(
        self,
        blocks: list[np.ndarray],
        shares: np.ndarray,
        counts: np.ndarray,
        guesses: np.ndarray,
        penalties: np.ndarray,
    ) -> np.ndarray:
        """Newton's method, from the guessed logits. Each row of terms stands for `counts` rows."""
        weights, logits = np.zeros(len(penalties)), np.zeros(len(shares))
        guesses, jobs = guesses.clip(-6, 6), list(zip(blocks, _blocks(len(shares)), strict=True))

        def sums(job: tuple[np.ndarray, slice]) -> tuple[np.ndarray, np.ndarray]:
            terms, own = job
            chances = _expit(guesses[own])
            curvatures = np.maximum(chances * (1 - chances), 2e-3)
            pulls = curvatures * (guesses[own] - logits[own]) + shares[own] - chances
            scaled = terms * np.sqrt(counts[own] * curvatures, dtype=np.float32)[:, None]
            return scaled.T @ scaled, (counts[own] * pulls).astype(np.float32) @ terms

        def loss(weights: np.ndarray, logits: np.ndarray) -> float:
            errors = np.logaddexp(0, logits) - shares * logits
            return counts @ errors + weights @ penalties @ weights / 2

        for _ in range(_NEWTON_STEPS):
            products, pulls = zip(*run_all(sums, jobs, self._n_threads), strict=True)
            step = _solved(sum(products, penalties), sum(pulls, -penalties @ weights))
            moves = np.hstack([terms @ step.astype(np.float32) for terms in blocks])
            losses = [loss(weights + size * step, logits + size * moves) for size in _STEP_SIZES]
            size = _STEP_SIZES[np.argmin(losses)]
            weights += size * step
            guesses = logits = logits + size * moves
        return weights

    def _metric(self, machine: KernelMachine, rows: np.ndarray) -> np.ndarray:
        """Each row gives the gradient of a random sum of a task's outputs."""
        projection, landmarks = machine.projection.array, machine.landmarks.points.array
        points, count = rows @ projection, landmarks.shape[1]
        outer = np.zeros((len(landmarks), len(landmarks)))
        near = machine.landmarks.terms(points)[:, :count]
        for first, end, say in (
            (0, IOU, 1.5),
            (IOU, OBJECT, 0.5),
            (OBJECT, CLASSES, 1.5),
            (CLASSES, CLASSES + self._n_classes, math.log2(self._n_classes) / 2),
        ):
            signs = self._random.choice(np.array([-1, 1], np.float32), (len(rows), end - first))
            weights = signs @ machine.weights.array[:, first:end].T
            pulls = 2 * near * weights[:, :count]
            slopes = pulls @ landmarks.T - pulls.sum(axis=1)[:, None] * points
            slopes = (slopes + weights[:, count:-1]) @ projection.T
            outer += slopes.T @ slopes * (say / (np.square(slopes).sum() + 1e-20))
        values, vectors = np.linalg.eigh(outer)
        stretches = (values.clip(0) / (values.mean() + 1e-20) + 0.03) ** _STRETCHING
        return np.ascontiguousarray(vectors * stretches, np.float32)

    def _width(self, usual: int) -> int:
        """An odd number of vectors, so that a matrix's rows do not compete for the cache."""
        return LANES * (max(round(usual * math.sqrt(self._effort) / LANES), 2) | 1)

    def _count(self, usual: float) -> int:
        return max(int(usual * self._effort), 2000)

    def _some(self, chosen: np.ndarray, usual: float) -> np.ndarray:
        return self._random.permutation(chosen)[: self._count(usual)]

    def _in_blocks(self, work: Callable[[np.ndarray], Any], rows: np.ndarray) -> list[Any]:
        return run_all(work, [rows[part] for part in _blocks(len(rows))], self._n_threads)


def _principal_axes(centred: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Partly whitened, by subspace iteration (Halko, Martinsson and Tropp)."""
    axes = random.standard_normal((centred.shape[1], count + LANES), np.float32)
    for _ in range(2):
        checkpoint()
        axes = np.linalg.qr(centred.T @ (centred @ axes))[0]
    along = centred @ axes
    variances, turns = np.linalg.eigh((along.T @ along).astype(np.float64) / len(along))
    scales = (variances[-count:].clip(0) + 1) ** -_WHITENING  # 1 is the rounding of a byte
    return (axes @ (turns[:, -count:] * scales)).astype(np.float32)


def _blocks(n_rows: int) -> list[slice]:
    return row_blocks(n_rows, 1, _BLOCK)


def _solved(normal: np.ndarray, moments: np.ndarray) -> np.ndarray:
    return np.linalg.solve(normal + np.diag(_ROUNDING * normal.diagonal()), moments)


def _expit(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)
