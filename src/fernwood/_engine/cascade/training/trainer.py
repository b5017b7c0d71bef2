"""Training a cascade's next stage.

A stage depends only on the state, the data and the seed, so a resumed run equals an unbroken one.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...arrays import require
from ...detection.backgrounds import Dataset, near_misses
from ...detection.examples import ExampleCrops
from ..structure import MOST_NODES, MOST_STAGES, Cascade, joined
from . import pools
from .assembly import accept_all, shortened, stage_of
from .learner import CascadeTreeLearner
from .mining import NegativeMiner
from .params import CascadeParams
from .patches import BLOCK, bin_features, evaluate_patches
from .stage import NEGATIVE, POSITIVE, StageBooster

_FIRST_SOFT_STAGE, _GROWTH = 4, 1.7  # trees; and from one stage to the next
_SMALL_SOFT_STAGES = 5  # may reject nothing yet, and still add to the sum
_FIRST_WARY_STAGE = 4  # from which a negative that outscores most positives is not learned
_NEAR_MISSES = 0.15  # mosaics of examples for each background
_VIEWS_OF_HELD_OUT = 8
_FEWEST_NEGATIVES = 0.03  # as a share of those wanted
_FEWEST_POSITIVES = 0.1  # as a share of those drawn


class StageRecord(NamedTuple):
    """Of one stage. Rates are its own, on its training rows, unless they say otherwise.

    Checkpoints hold the fields in this order, and model files by these names.
    """

    n_trees: int
    n_positives: int
    n_negatives: int
    hit_rate: float
    false_alarm_rate: float
    acceptance: float  # the share of background windows that passed the stages before
    held_out_hit_rate: float | None  # through all stages so far
    held_out_recall: float | None = None  # of their proposals in held-out scenes


class TrainingState(NamedTuple):
    cascade: Cascade | None
    negatives: np.ndarray  # patches that are still worth learning from
    records: tuple[StageRecord, ...] = ()

    def to_state(self) -> list[Any]:
        cascade = self.cascade and self.cascade.to_state()
        return [cascade, self.negatives, list(map(list, self.records))]


class Finished(Exception):
    """No further stage can be trained. The argument is the reason's name."""


class CascadeTrainer:
    def __init__(
        self,
        training: Dataset,
        held_out: ExampleCrops,
        params: CascadeParams,
        seed: int,
        n_threads: int,
        check_time: Callable[[], None],
        space: np.ndarray,
    ) -> None:
        """`space` holds the coded features. It is reused, since fresh memory is slow to clear."""
        self._examples, self._held_out, self._params = training.examples, held_out, params
        self._seed, self._n_threads, self._check_time = seed, n_threads, check_time
        self._window, self._n_planes = held_out.crop_shape.window, len(held_out.crops)
        n_mosaics = math.ceil(_NEAR_MISSES * len(training.backgrounds)) * held_out.augment
        random = np.random.default_rng([seed, 2**32 + 1])
        backgrounds = [*training.backgrounds, *near_misses(training.examples, n_mosaics, random)]
        most_windows = params.n_negatives * params.windows_per_negative
        self._miner = NegativeMiner(
            backgrounds,
            held_out.augment,
            most_windows,
            n_threads,
            check_time,
            training.scale_span,
            held_out.are_cut,
            held_out.are_hard,
        )
        self._space = space
        self._has_boxes = any(len(one.objects) for one in training.backgrounds)

    def first_state(self) -> TrainingState:
        return TrainingState(None, np.empty((0, self._n_planes, *self._window[::-1]), np.uint8))

    def resume(self, stored: Any) -> TrainingState:
        """A stored state, which may be damaged, without any stages beyond `n_stages`."""
        cascade, negatives = Cascade.from_state(stored[0]), np.array(stored[1])
        records = tuple(StageRecord(*one) for one in stored[2])
        shape = self._n_planes, *self._window[::-1]
        require(negatives.dtype == np.uint8 and negatives.shape[1:] == shape, "it is damaged")
        totals = np.cumsum([record.n_trees for record in records])
        is_whole = cascade.window == self._window and totals[-1] == len(cascade.tree_sizes)
        require(is_whole, "it is damaged")
        records = records[: self._params.n_stages]
        return TrainingState(shortened(cascade, totals[len(records) - 1]), negatives, records)

    def advance(self, state: TrainingState) -> TrainingState:
        """The state after one more stage. Raises Finished if there can be none."""
        params, number = self._params, len(state.records)
        self._check_room(state)
        random = np.random.default_rng([self._seed, number])
        pool = self._pool(random)
        one_feature = pools.picked(pool.features, np.arange(1))
        so_far = state.cascade or accept_all(self._window, one_feature)
        positives, share = self._passing(so_far, self._examples, params.n_positives, random)
        if share < (_FEWEST_POSITIVES if number else 1e-9):
            raise Finished("positives")
        n_held_out = min(_VIEWS_OF_HELD_OUT * self._held_out.n_objects, params.n_positives // 4)
        held_out, held_out_share = self._passing(so_far, self._held_out, n_held_out, random)
        negatives, acceptance = self._negatives(so_far, state, random)

        if pool.is_soft and self._has_boxes and number >= _FIRST_WARY_STAGE:
            negatives = self._without_unboxed(so_far, positives, negatives)

        groups = positives, held_out, negatives
        patches, roles = np.concatenate(groups), np.repeat(range(3), list(map(len, groups)))
        codes = bin_features(pool, patches, self._space, self._n_threads)
        depth = min(params.max_depth, 2 + number // 3) if pool.is_soft else params.max_depth
        sampling = params.rows_per_tree, params.features_per_depth, self._n_threads
        learner, seed = CascadeTreeLearner(codes, depth, *sampling), int(random.integers(2**63))
        booster = StageBooster(learner, roles, params, seed, self._check_time)
        if pool.is_soft:
            _, scores = evaluate_patches(so_far, patches, self._n_threads)
            run, thresholds, passes = booster.soft_stage(scores, self._n_trees(number))
        else:
            run, thresholds, passes = booster.hard_stage()

        rates = booster.pass_rate(POSITIVE, passes), booster.pass_rate(NEGATIVE, passes), acceptance
        if rates[1] == 1 and number >= (_SMALL_SOFT_STAGES if pool.is_soft else 1):
            raise Finished("features")
        n_kept = passes[len(positives) :][: len(held_out)].sum()
        kept_share = float(held_out_share * n_kept / max(len(held_out), 1)) if n_held_out else None
        record = StageRecord(len(run.members), len(positives), len(negatives), *rates, kept_share)
        stage = stage_of(pool, codes, run.additive_model(), thresholds)
        if pool.is_soft:  # a sum goes on, so the hardest negatives still count if they fail
            kept = np.argsort(-run.scores[-len(negatives) :])[: params.n_negatives // 2]
        else:
            kept = np.flatnonzero(passes[-len(negatives) :])[-params.n_negatives * 3 // 4 :]
        cascade = joined(state.cascade, stage) if state.cascade else stage
        return TrainingState(cascade, negatives[np.sort(kept)], (*state.records, record))

    def work(self, records: Sequence[StageRecord]) -> tuple[float, float]:
        """The cost of these stages, and of those likely to follow, in rough seconds."""
        params, rates = self._params, [1.0, *(one.acceptance for one in records)]
        most_windows, is_soft = (
            params.n_negatives * params.windows_per_negative,
            params.kind == "channels",
        )

        def cost(n_trees: float, rate: float) -> float:
            searching = params.rows_per_tree * params.features_per_depth * params.max_depth * 6e-10
            mining = min(3 * params.n_negatives / max(rate, 1e-12), most_windows) * 2.5e-8
            return (
                params.most_rows * (params.pool_size * 2e-9 + 1e-5) + n_trees * searching + mining
            )

        rate, n_trees, left = rates[-1], records[-1].n_trees if records else 3.0, 0.0
        fall = np.clip(rates[-1] / max(rates[-2:][0], 1e-12), 0.05, 0.3 if is_soft else 0.6)
        for number in range(len(records), params.n_stages):
            n_trees = (
                self._n_trees(number) if is_soft else min(1.15 * n_trees + 1, params.stage_size)
            )
            rate *= fall
            left += cost(n_trees, rate)
            if rate * most_windows < _FEWEST_NEGATIVES * params.n_negatives:
                break
        return sum(cost(one.n_trees, one.acceptance) for one in records), left

    def _n_trees(self, number: int) -> int:
        return min(round(_FIRST_SOFT_STAGE * _GROWTH ** min(number, 30)), self._params.stage_size)

    def _without_unboxed(
        self, so_far: Cascade, positives: np.ndarray, negatives: np.ndarray
    ) -> np.ndarray:
        """Annotators miss objects. Those would be the hardest negatives, and spoil the cascade."""
        usual = np.median(evaluate_patches(so_far, positives[:2000], self._n_threads)[1])
        scores = evaluate_patches(so_far, negatives, self._n_threads)[1]
        return negatives[scores <= max(usual, np.median(scores))]

    def _check_room(self, state: TrainingState) -> None:
        params, cascade = self._params, state.cascade
        if len(state.records) >= params.n_stages:
            raise Finished("stages")
        if cascade and (
            len(cascade.tests) + params.stage_size * 2**params.max_depth > MOST_NODES
            or len(cascade.stage_sizes) + params.stage_size > MOST_STAGES
        ):
            raise Finished("size")

    def _pool(self, random: np.random.Generator) -> Cascade:
        params, window = self._params, self._window
        features: Any
        if params.kind == "haar":
            features = pools.haar_pool(window, params.pool_size, params.haar_shapes, random)
        elif params.kind == "lbp":
            features = pools.lbp_pool(window, params.pool_size, random)
        else:
            features = pools.channel_pool(window, params.pool_size, self._n_planes, random)
        count = len(features[0])
        whole_blocks = np.arange(-(-count // BLOCK) * BLOCK) % count
        return accept_all(window, pools.picked(features, whole_blocks))

    def _passing(
        self, so_far: Cascade, examples: ExampleCrops, count: int, random: np.random.Generator
    ) -> tuple[np.ndarray, float]:
        """Views that pass, and their share. New ones in each stage prevent overfitting."""
        patches = examples.views(count, random, self._n_threads)
        passes = evaluate_patches(so_far, patches, self._n_threads)[0]
        return patches[passes], passes.sum() / max(len(passes), 1)

    def _negatives(
        self, so_far: Cascade, state: TrainingState, random: np.random.Generator
    ) -> tuple[np.ndarray, float]:
        last, wanted = state.records[-1:], self._params.n_negatives
        guess = max(last[0].acceptance * last[0].false_alarm_rate, 1e-12) if last else 1.0
        n_new = wanted - len(state.negatives)
        mined = self._miner.mine(so_far, n_new, state.negatives, guess, random)
        if len(mined.patches) < (max(_FEWEST_NEGATIVES * wanted, 1) if last else 1):
            raise Finished("backgrounds")
        if mined.rate < self._params.min_acceptance:
            raise Finished("acceptance")
        return np.concatenate([state.negatives, mined.patches]), mined.rate
