"""Whole runs of a detector's training: a first stage for each window, and what follows them."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .._data.images.detection_set import DetectionSet
from .._engine.cascade.scanner import Scanner
from .._engine.cascade.structure import Cascade
from .._engine.cascade.training.assembly import relax_thresholds, shortened
from .._engine.cascade.training.params import DEFAULT_PARAMS, CascadeParams, within_memory
from .._engine.cascade.training.trainer import CascadeTrainer, Finished, StageRecord
from .._engine.detection.calibration import proposal_recall
from .._engine.detection.scenes import scanned_pixels, within
from .._engine.detection.search import InTurn
from .._engine.hough.training import HoughParams, next_round
from .._engine.hough.voting import HoughForest
from .._models.cascade import CascadeModel
from .._models.detector import STOP_REASONS
from .._models.hough import HoughModel
from .._runtime.progress import progress
from .._warnings import warn
from ..flavors import BY_NAME
from ._training_run import Allowance, TrainingRun

if TYPE_CHECKING:
    from .cascade import CascadeDetector
    from .hough import HoughForestDetector

_CASCADE_PIXELS, _HOUGH_PIXELS = 320e6, 24e6  # to scan for the second stage
_RECALL_PIXELS = 30e6  # of held-out scenes, that are scanned after a stage
_MOST_HITS = 200_000  # a weak cascade would be slow on all those pixels
_TOLERANCE, _PATIENCE = 0.01, 2  # of the held-out recall; stages in a row that fall short of it
_LENIENT_RATE = 1e-3  # of the background windows, that reach the last stage
_LEAST_HIT_RATE_OF_CROPS = 0.993  # new scenes will be harder than the crops, and none can say so
_FEW_PIXELS = 1e6  # of background; more than this also run out, but only for a good detector
_CASCADE_SETTINGS = (
    *("n_stages", "stage_size", "max_depth", "learning_rate", "n_positives", "n_negatives"),
    *("hit_rate", "false_alarm_rate", "min_acceptance", "haar_shapes"),
)
_FAILURES = {
    "positives": "The examples are too flat for Haar features; check them, or use other features.",
    "backgrounds": "The backgrounds have no window to learn from: they are flat, or all covered "
    "by boxes. Give some photographs that show no such object.",
}


def train_cascade(
    settings: "CascadeDetector", given: DetectionSet, checkpoint: Path | None
) -> CascadeModel:
    params = _cascade_params(settings, given)
    run = TrainingRun(settings, given, params.kind, params.kind == "channels", checkpoint)
    effort = min(params.n_positives / DEFAULT_PARAMS[params.kind].n_positives, 1)
    allowance = Allowance(effort, effort * _CASCADE_PIXELS, 6e-8)
    windows = _train_windows(run, settings, params, run.work_after(allowance))
    (first, *others), endings = zip(*(one.result() for one in windows), strict=True)
    n_pixels = sum(scene.planes[0].size for scene in run.training.scenes)
    _warn_if_cut_short(endings[0]["stop_reason"], len(endings[0]["stages"]), n_pixels)
    pass_rate, teacher = max(one.pass_rate for one in windows), None
    if given.are_crops and params.kind == "channels":
        lenient, *more = (one.lenient() for one in windows)
        teacher = Scanner(lenient, others=more, finds_cut=True)
    scanner = Scanner(first, others=others, finds_cut=given.has_second_stage)
    allowance = allowance._replace(pixels=min(allowance.pixels, 20 * _MOST_HITS / pass_rate))
    return CascadeModel(first, tuple(others), **run.finish(scanner, allowance, endings, teacher))


def train_hough_forest(
    settings: "HoughForestDetector", given: DetectionSet, checkpoint: Path | None
) -> HoughModel:
    run = TrainingRun(settings, given, "patch", True, checkpoint)
    params = HoughParams(*(getattr(settings, name) for name in HoughParams._fields))
    datasets, n_trees = run.training.datasets, params.n_estimators
    forests = [run.resumed(at, HoughForest.from_state) for at in range(len(datasets))]
    counts = [len(forest.trees.sizes) if forest else 0 for forest in forests]
    with progress(
        "Growing trees", n_trees * len(counts) - sum(counts), settings.verbose
    ) as advance:
        while (n_done := min(counts)) < n_trees and not (n_done and run.is_late()):
            at, seed = counts.index(n_done), run.seed_for(counts.index(n_done))
            random = np.random.default_rng([seed, n_done])
            forest = next_round(forests[at], datasets[at], params, random, run.n_threads, advance)
            forests[at], counts[at] = forest, len(forest.trees.sizes)
            run.save([one and one.to_state() for one in forests])
            run.log.add((counts[at] - n_done) * params.n_samples * 3e-5)
    first, *others = grown = [forest for forest in forests if forest]
    endings = [{"stop_reason": "trees" if count >= n_trees else "time"} for count in counts]
    effort = min(params.n_samples / 60_000, 1)
    allowance = Allowance(effort, effort * _HOUGH_PIXELS, 5e-7)
    return HoughModel(first, tuple(others), **run.finish(InTurn(grown), allowance, endings))


class _WindowRun:
    """The cascade of one window, while it is trained."""

    def __init__(self, run: TrainingRun, at: int, params: CascadeParams, space: np.ndarray) -> None:
        def check_time() -> None:
            if self.state.cascade and run.is_late():
                raise Finished("time")

        self._run, self.reason, dataset = run, "", run.training.datasets[at]
        self.window, held_out = dataset.examples.crop_shape.window, run.held_out.datasets[at]
        self.trainer = CascadeTrainer(
            dataset, held_out.examples, params, run.seed_for(at), run.n_threads, check_time, space
        )
        self.state = run.resumed(at, self.trainer.resume) or self.trainer.first_state()
        self._scenes, self._span, self._n_pixels = [], np.array(dataset.scale_span), 0.0
        if params.kind == "channels" and run.held_out.has_boxes:
            scenes = within(run.held_out.scenes, self._span, _RECALL_PIXELS)
            self._is_own = [run.given.windows_of(one.objects[:, 2:]) == at for one in scenes]
            if any(own.any() for own in self._is_own):
                self._scenes, self._n_pixels = scenes, scanned_pixels(scenes, self._span).sum()

    @property
    def pass_rate(self) -> float:
        last = self.state.records[-1]
        return max(last.acceptance * last.false_alarm_rate, 1e-9)

    def work(self) -> tuple[float, float]:
        """Done, and left."""
        done, left = self.trainer.work(self.state.records)
        n_checks = sum(one.held_out_recall is not None for one in self.state.records)
        check = self._n_pixels * 4e-8
        return done + n_checks * check, 0.0 if self.reason else left + max(4 - n_checks, 1) * check

    def advance(self) -> None:
        """One more stage, or else a `reason`."""
        try:
            if len(self.state.records) - _n_best(self.state.records) >= _PATIENCE:
                raise Finished("held_out")
            self.state = self.trainer.advance(self.state)
        except Finished as finished:
            self.reason = finished.args[0]
            if self.state.cascade is None:
                raise ValueError(_FAILURES[self.reason]) from None
            return
        if self._scenes and self.pass_rate * self._n_pixels < _MOST_HITS:
            scanner = Scanner(self._cascade(len(self.state.records)), finds_cut=True)
            n_threads, (*earlier, last) = self._run.n_threads, self.state.records
            recall = proposal_recall(scanner, self._span, self._scenes, self._is_own, n_threads)
            self.state = self.state._replace(
                records=(*earlier, last._replace(held_out_recall=recall))
            )

    def result(self) -> tuple[Cascade, dict[str, Any]]:
        """Up to the best stage."""
        count, records = _n_best(self.state.records), self.state.records
        reason = self.reason if count == len(records) else "held_out"
        stages = [record._asdict() for record in records[:count]]
        return self._cascade(count), {"stages": stages, "stop_reason": reason}

    def lenient(self) -> Cascade:
        """The first stages, which still make many mistakes in backgrounds that are all learned."""
        count = sum(one.acceptance > _LENIENT_RATE for one in self.state.records)
        return self._cascade(max(count, 1))

    def _cascade(self, n_stages: int) -> Cascade:
        assert self.state.cascade
        n_trees = sum(record.n_trees for record in self.state.records[:n_stages])
        return relax_thresholds(shortened(self.state.cascade, n_trees))


def _train_windows(
    run: TrainingRun, settings: "CascadeDetector", params: CascadeParams, work_after: float
) -> list[_WindowRun]:
    """A stage of each in turn, so that all are usable if time runs out."""
    examples = [one.examples for one in run.training.datasets]
    sizes = sorted(len(one.crops) * math.prod(one.crop_shape.window) for one in examples)
    # The windows that wait keep some of their negatives.
    params = within_memory(params, sizes[-1] + sum(sizes[:-1]) // 8, settings.memory_limit)
    space = np.empty(params.pool_size * params.most_rows, np.uint8)
    windows = [_WindowRun(run, at, params, space) for at in range(len(examples))]
    if n_done := max(len(one.state.records) for one in windows):
        run.log.say(f"Going on from the checkpoint, after stage {n_done}.")
    run.log.heading()
    while going := [one for one in windows if not one.reason]:
        window = min(going, key=lambda one: len(one.state.records))
        before = window.work()[0]
        window.advance()
        if not window.reason:
            run.save([one.state.cascade and one.state.to_state() for one in windows])
            run.log.add(window.work()[0] - before)
            records, left = window.state.records, sum(one.work()[1] for one in windows) + work_after
            run.log.stage(window.window, f"{len(records)}/{params.n_stages}", records[-1], left)
    return windows


def _n_best(records: tuple[StageRecord, ...]) -> int:
    """The most stages that are about as good as the best. More stages make a quicker detector."""
    recalls = np.array([one.held_out_recall or 0 for one in records])
    return int(np.flatnonzero(recalls >= recalls.max() - _TOLERANCE)[-1]) + 1 if records else 0


def _cascade_params(settings: "CascadeDetector", given: DetectionSet) -> CascadeParams:
    """The defaults of the features, for the settings that are None."""
    chosen = {name: getattr(settings, name) for name in _CASCADE_SETTINGS}
    defaults = DEFAULT_PARAMS["channels" if settings.features == "auto" else settings.features]
    if defaults.kind == "channels":  # many objects need more views to show them all
        count = int(np.clip(3 * len(given.sizes), defaults.n_positives, 2 * defaults.n_positives))
        defaults = defaults._replace(n_positives=count, n_negatives=count)
        if (
            count == 2 * DEFAULT_PARAMS["channels"].n_positives
        ):  # and can choose among more features
            defaults = defaults._replace(features_per_depth=2 * defaults.features_per_depth)
    changes = {name: value for name, value in chosen.items() if value is not None}
    if settings.hit_rate or given.are_crops:
        changes["least_hit_rate"] = settings.hit_rate or _LEAST_HIT_RATE_OF_CROPS
    if defaults.kind == "channels":
        del changes["false_alarm_rate"]
    return defaults._replace(**changes, rules=BY_NAME[settings.flavor]())


def _warn_if_cut_short(reason: str, n_stages: int, n_pixels: int) -> None:
    if (reason == "backgrounds" and n_pixels < _FEW_PIXELS) or reason in ("positives", "features"):
        warn(
            f"Training ended after {n_stages} stage(s), with a usable detector: "
            f"{STOP_REASONS[reason]}."
        )
