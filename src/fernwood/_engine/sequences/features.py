"""All features of a sequence: convolutions for the ridge, and quantiles for the trees.

A short case may be a quick gesture or a short recording. So half of the convolutions see a case at
its own pace, and the others, like the quantiles, see it stretched to the usual length.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..._runtime.threads import run_all
from ..arrays import require, widened
from ..stacking.similarity import side_by_side
from .batch import Sequences
from .convolutions import MOST_BANKS, Banks
from .quantiles import Intervals, over_time, plan_intervals, quantiles

MOST_CHANNELS, MOST_VALUES = 1000, 1_000_000  # of one case
_BANKS = 24  # of each half, for one channel
_BLOCK = 30_000  # values
_LEAST_WORK = 64  # a shorter case costs as much as one of this length
_FARTHEST = 1e9  # standard deviations


@dataclass(frozen=True, eq=False)
class SequenceFeatures:
    length: int  # the usual one
    is_ragged: bool  # whether the training cases' lengths differ
    centres: np.ndarray  # of each channel
    spreads: np.ndarray
    unstretched: Banks
    stretched: Banks

    @classmethod
    def fit(cls, sequences: Sequences, random: np.random.Generator) -> "SequenceFeatures":
        lengths, n_channels = sequences.lengths, len(sequences.values)
        length, is_ragged = int(np.percentile(lengths, 60)), bool(np.ptp(lengths))
        centres, spreads = np.array(list(map(_centre_and_spread, sequences.values))).T
        cases = random.permutation(len(lengths))[: 4 * MOST_VALUES // (length * n_channels)]
        sample = _standardised(Sequences.joined(list(map(sequences.case, cases))), centres, spreads)
        n_banks = min(int(_BANKS * n_channels**0.5) * (1 + is_ragged), MOST_BANKS // 2)
        halves = (
            Banks.draw(one, length, n_banks, random) for one in (sample, sample.stretched(length))
        )
        return cls(length, is_ragged, centres, spreads, *halves)

    def blocks(self, sequences: Sequences) -> list[Sequences]:
        """The cases, in the portions that `of` should get."""
        return list(map(sequences.part, sequences.blocks(_BLOCK, max(self.length, _LEAST_WORK))))

    def of(self, sequences: Sequences) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The cases' codes, the edges of the blocks in them, and the cases' rows of the table."""
        own = _standardised(sequences, self.centres, self.spreads)
        even, lengths = own.stretched(self.length), own.lengths
        pools = list(zip(self.unstretched.pooled(own), self.stretched.pooled(even), strict=True))
        blocks = [*pools[0], *pools[1]] if self.is_ragged else list(map(np.hstack, pools))
        columns = quantiles(even.values.reshape(-1, len(lengths), self.length), self._plan)
        table = np.hstack([columns.reshape(len(lengths), -1), lengths[:, None]], dtype=np.float32)
        return *side_by_side(blocks), table

    def of_all(self, sequences: Sequences, n_threads: int) -> tuple[np.ndarray, ...]:
        codes, edges, rows = zip(*run_all(self.of, self.blocks(sequences), n_threads), strict=True)
        return np.concatenate(codes), edges[0], np.concatenate(rows)

    @property
    def shares(self) -> tuple[float, ...]:
        """Of the blocks in a distance: shares of steps count for more than peaks."""
        return (3, 3, 1, 1) if self.is_ragged else (3, 1)

    def by_channel_and_time(self, credits: np.ndarray) -> np.ndarray:
        """Of the table's columns. That of the last, the length, is spread over everything."""
        spread = over_time(credits[:-1].reshape(len(self.centres), -1), self._plan, self.length)
        return spread + credits[-1] / spread.size

    @cached_property
    def _plan(self) -> list[Intervals]:
        return plan_intervals(self.length, len(self.centres))

    def to_state(self) -> dict[str, Any]:
        return {
            "length": self.length,
            "is_ragged": self.is_ragged,
            "centres": self.centres,
            "spreads": self.spreads,
            "unstretched": self.unstretched.to_state(),
            "stretched": self.stretched.to_state(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "SequenceFeatures":
        length, n_channels = state["length"], len(state["centres"])
        is_sound = type(length) is int and 0 < n_channels <= MOST_CHANNELS
        require(is_sound and 0 < length * n_channels <= MOST_VALUES, "its length is impossible")
        scales = [widened(state[key], np.float64, (n_channels,)) for key in ("centres", "spreads")]
        require(np.isfinite(scales).all() and scales[1].min() > 0, "its scales are damaged")
        halves = (
            Banks.from_state(state[key], n_channels, length) for key in ("unstretched", "stretched")
        )
        return cls(length, bool(state["is_ragged"]), scales[0], scales[1], *halves)


def _centre_and_spread(channel: np.ndarray) -> tuple[float, float]:
    """The mean and the mean deviation, with the farthest values pulled in."""
    known = channel[:: len(channel) // 100_000 | 1].astype(np.float64)
    if not len(known := known[~np.isnan(known)]):
        return 0.0, 1.0
    pulled = known.clip(*np.percentile(known, (0.1, 99.9)))
    pulled = pulled if np.ptp(pulled) else known
    centre = pulled.mean() if np.ptp(pulled) else pulled[0]
    return centre, np.abs(pulled - centre).mean() or 1.0


def _standardised(sequences: Sequences, centres: np.ndarray, spreads: np.ndarray) -> Sequences:
    with np.errstate(over="ignore"):
        values = ((sequences.values - centres[:, None]) / spreads[:, None]).clip(
            -_FARTHEST, _FARTHEST
        )
    result = Sequences(values.astype(np.float32), sequences.starts)
    result.fill_gaps()
    return result
