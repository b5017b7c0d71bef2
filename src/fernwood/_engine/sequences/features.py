"""All features of a sequence: convolutions for the ridge, and quantiles for the trees.

A case's length, level and gain may tell its class, or may be accidents. So half of the convolutions
see a case as it is, and half see only its shape. The quantiles see it at the usual length.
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
SHARES = (3, 1, 3, 1)  # in a distance, of each half's shares of steps and of its peaks
_BANKS = 24  # of each half, for one channel
_BLOCK = 30_000  # values
_LEAST_WORK = 64  # a shorter case costs as much as one of this length
_FARTHEST, _FAINTEST = 1e9, 1e-4  # in a channel's usual deviations


@dataclass(frozen=True, eq=False)
class SequenceFeatures:
    length: int  # the usual one
    is_ragged: bool  # whether the training cases' lengths differ
    centres: np.ndarray  # of each channel
    spreads: np.ndarray
    of_signal: Banks
    of_shape: Banks

    @classmethod
    def fit(cls, sequences: Sequences, random: np.random.Generator) -> "SequenceFeatures":
        lengths, n_channels = sequences.lengths, len(sequences.values)
        length, is_ragged = int(np.percentile(lengths, 60)), bool(np.ptp(lengths))
        centres, spreads = np.array(list(map(_centre_and_spread, sequences.values))).T
        cases = random.permutation(len(lengths))[: 4 * MOST_VALUES // (length * n_channels)]
        sample = _standardised(Sequences.joined(list(map(sequences.case, cases))), centres, spreads)
        n_banks = min(int(_BANKS * n_channels**0.5) * (1 + is_ragged), MOST_BANKS // 2)
        halves = (
            Banks.draw(one, length, n_banks, random)
            for one in (sample, _shapes(sample.stretched(length)))
        )
        return cls(length, is_ragged, centres, spreads, *halves)

    def blocks(self, sequences: Sequences) -> list[Sequences]:
        """The cases, in the portions that `of` should get."""
        return list(map(sequences.part, sequences.blocks(_BLOCK, max(self.length, _LEAST_WORK))))

    def of(self, sequences: Sequences) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The cases' codes, the edges of the blocks in them, and the cases' rows of the table."""
        own = _standardised(sequences, self.centres, self.spreads)
        even, lengths = own.stretched(self.length), own.lengths
        blocks = [*self.of_signal.pooled(own), *self.of_shape.pooled(_shapes(even))]
        columns = quantiles(even.values.reshape(-1, len(lengths), self.length), self._plan)
        table = np.hstack([columns.reshape(len(lengths), -1), lengths[:, None]], dtype=np.float32)
        return *side_by_side(blocks), table

    def of_all(self, sequences: Sequences, n_threads: int) -> tuple[np.ndarray, ...]:
        codes, edges, rows = zip(*run_all(self.of, self.blocks(sequences), n_threads), strict=True)
        return np.concatenate(codes), edges[0], np.concatenate(rows)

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
            "of_signal": self.of_signal.to_state(),
            "of_shape": self.of_shape.to_state(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "SequenceFeatures":
        length, n_channels = state["length"], len(state["centres"])
        is_sound = type(length) is int and 0 < n_channels <= MOST_CHANNELS
        require(is_sound and 0 < length * n_channels <= MOST_VALUES, "its length is impossible")
        scales = [widened(state[key], np.float64, (n_channels,)) for key in ("centres", "spreads")]
        require(np.isfinite(scales).all() and scales[1].min() > 0, "its scales are damaged")
        halves = (
            Banks.from_state(state[key], n_channels, length) for key in ("of_signal", "of_shape")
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


def _shapes(even: Sequences) -> Sequences:
    """Cases of one length, each without its channels' means, and with a common gain of 1."""
    values = even.values.reshape(len(even.values), len(even.lengths), -1)
    # In float64 a flat case leaves exact zeros, and the order of the sums, which depends on the
    # batch's layout, does not show.
    values = (values - values.mean(axis=2, keepdims=True, dtype=np.float64)).astype(np.float32, "C")
    gains = np.sqrt(np.square(values).mean(axis=2).T.copy().mean(axis=1))[:, None]
    return Sequences((values / (gains + _FAINTEST)).reshape(len(values), -1), even.starts)
