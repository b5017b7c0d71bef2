"""From one state of training to the next. A stage depends only on the state, the data and the seed,
so a run that is resumed equals one that was never broken."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...arrays import require
from ...detection.backgrounds import Dataset, near_misses
from ...detection.examples import Examples
from ..structure import MOST_NODES, MOST_STAGES, Cascade
from . import pools
from .assembly import joined, open_gate, shortened, stage_of
from .learner import TreeLearner
from .mining import Miner
from .params import Recipe
from .patches import BLOCK, coded, evaluate_patches
from .stage import NEGATIVE, POSITIVE, Rows, boost_softly, boost_to_goals, new_run

_FIRST_SOFT_STAGE = 4  # trees; each stage has half as many again as the last
_SMALL_SOFT_STAGES = 5  # may reject nothing yet, and still add to the sum
_NEAR_MISSES = 0.15  # sheets of examples for each background
_VIEWS_OF_HELD_OUT = 8
_FEWEST_NEGATIVES = 0.03  # as a share of those wanted
_FEWEST_POSITIVES = 0.1  # as a share of those drawn


class Record(NamedTuple):
    """Of one stage. Rates are the stage's own, on its training rows, unless they say otherwise."""

    n_trees: int
    n_positives: int
    n_negatives: int
    hit_rate: float
    false_alarm_rate: float
    acceptance: float  # the share of background windows that passed the stages before
    held_out_hit_rate: float | None  # through all stages so far


class State(NamedTuple):
    cascade: Cascade | None
    negatives: np.ndarray  # patches that are still worth learning from
    records: tuple[Record, ...] = ()

    def stored(self) -> list[Any]:
        return [
            self.cascade and self.cascade.to_state(),
            self.negatives,
            list(map(list, self.records)),
        ]


class Finished(Exception):
    """No further stage can be trained. The argument is the reason's name."""


class Trainer:
    def __init__(
        self,
        training: Dataset,
        held_out: Examples,
        recipe: Recipe,
        seed: int,
        n_threads: int,
        keep_time: Callable[[], None],
    ) -> None:
        self._examples, self._held_out, self._recipe = training.examples, held_out, recipe
        self._seed, self._n_threads, self._keep_time = seed, n_threads, keep_time
        self._window, self._n_planes = held_out.crop_shape.window, len(held_out.crops)
        n_sheets = math.ceil(_NEAR_MISSES * len(training.backgrounds)) * held_out.augment
        sheets = near_misses(training.examples, n_sheets, np.random.default_rng([seed, 2**32 + 1]))
        backgrounds, most_windows = (
            [*training.backgrounds, *sheets],
            recipe.n_negatives * recipe.patience,
        )
        self._miner = Miner(backgrounds, held_out.augment, most_windows, n_threads, keep_time)
        # One buffer for all stages: the system takes long to clear fresh memory.
        self._space = np.empty(recipe.pool_size * recipe.most_rows, np.uint8)

    def first_state(self) -> State:
        return State(None, np.empty((0, self._n_planes, *self._window[::-1]), np.uint8))

    def restored(self, stored: Any) -> State:
        """A stored state, which may be damaged, without any stages beyond the recipe's."""
        cascade, negatives = Cascade.from_state(stored[0]), np.array(stored[1])
        records, shape = (
            tuple(Record(*one) for one in stored[2]),
            self.first_state().negatives.shape,
        )
        require(negatives.dtype == np.uint8 and negatives.shape[1:] == shape[1:], "it is damaged")
        totals = np.cumsum([record.n_trees for record in records])
        require(
            cascade.window == self._window and totals[-1] == len(cascade.tree_sizes),
            "it is damaged",
        )
        records = records[: self._recipe.n_stages]
        return State(shortened(cascade, totals[len(records) - 1]), negatives, records)

    def advance(self, state: State) -> State:
        """The state after one more stage. Raises Finished if there can be none."""
        recipe, number = self._recipe, len(state.records)
        self._check_room(state)
        random = np.random.default_rng([self._seed, number])
        pool = self._pool(random)
        gate = state.cascade or open_gate(self._window, pools.picked(pool.features, np.arange(1)))
        positives, share = self._passing(gate, self._examples, recipe.n_positives, random)
        if share < (_FEWEST_POSITIVES if number else 1e-9):
            raise Finished("positives")
        n_held_out = min(_VIEWS_OF_HELD_OUT * self._held_out.n_objects, recipe.n_positives // 4)
        held_out, held_out_share = self._passing(gate, self._held_out, n_held_out, random)
        negatives, acceptance = self._negatives(gate, state, random)

        groups = positives, held_out, negatives
        patches, roles = np.concatenate(groups), np.repeat(range(3), list(map(len, groups)))
        rows = Rows(roles, evaluate_patches(gate, patches, self._n_threads)[1])
        codes = coded(pool, patches, self._space, self._n_threads)
        depth = min(recipe.max_depth, 2 + number // 3) if pool.is_soft else recipe.max_depth
        sampling = recipe.rows_a_tree, recipe.features_a_level, self._n_threads
        run = new_run(
            TreeLearner(codes, depth, *sampling), rows, recipe, int(random.integers(2**63))
        )
        if pool.is_soft:
            n_trees = min(round(_FIRST_SOFT_STAGE * 1.5 ** min(number, 30)), recipe.stage_size)
            _, floors, passes = boost_softly(run, rows, recipe, n_trees, self._keep_time)
        else:
            _, floors, passes = boost_to_goals(run, rows, recipe, self._keep_time)

        rates = rows.share(POSITIVE, passes), rows.share(NEGATIVE, passes), acceptance
        if rates[1] == 1 and number >= (_SMALL_SOFT_STAGES if pool.is_soft else 1):
            raise Finished("features")
        n_kept = passes[len(positives) :][: len(held_out)].sum()
        kept_share = float(held_out_share * n_kept / max(len(held_out), 1)) if n_held_out else None
        record = Record(len(run.members), len(positives), len(negatives), *rates, kept_share)
        stage = stage_of(pool, codes, run.additive_model(), floors)
        if pool.is_soft:  # a sum goes on, so the hardest negatives still count if they fail
            kept = np.argsort(-run.scores[-len(negatives) :])[: recipe.n_negatives // 2]
        else:
            kept = np.flatnonzero(passes[-len(negatives) :])[-recipe.n_negatives * 3 // 4 :]
        cascade = joined(state.cascade, stage) if state.cascade else stage
        return State(cascade, negatives[np.sort(kept)], (*state.records, record))

    def _check_room(self, state: State) -> None:
        recipe, cascade = self._recipe, state.cascade
        if len(state.records) >= recipe.n_stages:
            raise Finished("stages")
        if cascade and (
            len(cascade.tests) + recipe.stage_size * 2**recipe.max_depth > MOST_NODES
            or len(cascade.stage_sizes) + recipe.stage_size > MOST_STAGES
        ):
            raise Finished("size")

    def _pool(self, random: np.random.Generator) -> Cascade:
        recipe, window = self._recipe, self._window
        features: Any
        if recipe.kind == "haar":
            features = pools.haar_pool(window, recipe.pool_size, recipe.haar_shapes, random)
        elif recipe.kind == "lbp":
            features = pools.lbp_pool(window, recipe.pool_size, random)
        else:
            features = pools.channel_pool(window, recipe.pool_size, self._n_planes, random)
        count = len(features[0])
        whole_blocks = np.arange(-(-count // BLOCK) * BLOCK) % count
        return open_gate(window, pools.picked(features, whole_blocks))

    def _passing(
        self, gate: Cascade, examples: Examples, count: int, random: np.random.Generator
    ) -> tuple[np.ndarray, float]:
        """Views that pass, and their share. New ones each stage prevent learning by rote."""
        patches = examples.views(count, random, self._n_threads)
        passes = evaluate_patches(gate, patches, self._n_threads)[0]
        return patches[passes], passes.sum() / max(len(passes), 1)

    def _negatives(
        self, gate: Cascade, state: State, random: np.random.Generator
    ) -> tuple[np.ndarray, float]:
        last, wanted = state.records[-1:], self._recipe.n_negatives
        guess = max(last[0].acceptance * last[0].false_alarm_rate, 1e-12) if last else 1.0
        haul = self._miner.mine(gate, wanted - len(state.negatives), state.negatives, guess, random)
        if len(haul.patches) < (max(_FEWEST_NEGATIVES * wanted, 1) if last else 1):
            raise Finished("backgrounds")
        if haul.rate < self._recipe.min_acceptance:
            raise Finished("acceptance")
        return np.concatenate([state.negatives, haul.patches]), haul.rate
