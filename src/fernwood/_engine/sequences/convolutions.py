"""Random dilated convolutions, pooled over time, as in ROCKET and MiniRocket (Dempster et al.).

What they find does not depend on where it is. A *bank* is 16 filters on the same nine taps.
Each filter gives its greatest response, and the shares of the steps at which it passes four biases.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._runtime.kernels import inline, kernel, read_only, unsigned
from ..._runtime.shuffles import join
from ..._runtime.vectors import load, maximum, repeat, select, store
from ..arrays import require, widened
from .batch import Sequences

_TAPS, _FILTERS, _BIASES = 9, 16, 4
_SAMPLED = 64  # steps, which give a bank its biases and its gain
_HALF_PEAK = 2.0  # in the usual responses of a filter; greater ones are squeezed to stay below 1
MOST_BANKS = 256


class Banks(NamedTuple):
    sources: np.ndarray  # (banks, taps): a channel; or after the channels, one's differences
    dilations: np.ndarray
    weights: np.ndarray  # (banks, taps, filters) float32
    biases: np.ndarray  # (banks, biases, filters) float32

    @classmethod
    def draw(
        cls, sequences: Sequences, length: int, n_banks: int, random: np.random.Generator
    ) -> "Banks":
        """With dilations up to those that span `length`. Biases are responses at random steps."""
        (n_channels, n_steps), starts = sequences.values.shape, sequences.starts
        dilations = max((length - 1) / (_TAPS - 1), 1) ** ((np.arange(n_banks) + 0.5) / n_banks)
        # Each channel has its turn. In half of the banks, the taps are shared with another channel.
        own = random.permutation(random.permutation(n_channels)[np.arange(n_banks) % n_channels])
        other = np.where(random.random(n_banks) < 0.5, random.permutation(own), own)
        channels = np.where(np.arange(_TAPS) % 2, other[:, None], own[:, None])
        of_differences = np.arange(n_banks)[:, None] % 3 == 1
        weights = random.normal(size=(n_banks, _TAPS, _FILTERS))
        weights -= weights.mean(axis=1, keepdims=True)

        cases = random.integers(len(starts) - 1, size=(n_banks, _SAMPLED, 1))
        first, end = starts[cases], starts[cases + 1]
        places = random.integers(first, end) + _lags(channels, dilations)[:, None]
        here, following = (
            sequences.values[channels[:, None], (places + step).clip(0, n_steps - 1)]
            for step in (0, 1)
        )
        is_inside = (first <= places) & (places < end - of_differences[:, None])
        responses = (
            np.where(of_differences[:, None], following - here, here) * is_inside
        ) @ weights
        gains = np.sqrt(np.square(responses).mean(axis=1, keepdims=True))
        gains[gains < 1e-12] = 1
        biases = responses[:, :_BIASES] / gains + 1e-3  # so that rounding decides no ties
        weights, biases = (weights / gains).astype(np.float32), biases.astype(np.float32)
        return cls(channels + n_channels * of_differences, dilations.astype(int), weights, biases)

    def pooled(self, sequences: Sequences) -> tuple[np.ndarray, np.ndarray]:
        """Each case's shares of steps above the biases, and its squeezed peaks, all from 0 to 1."""
        lengths, lags = sequences.lengths, _lags(self.sources, self.dilations)
        margin = int(np.abs(lags).max())
        stride = lengths.max() + 2 * margin
        padded = np.zeros(2 * len(sequences.values) * stride, np.float32)
        taps = self.sources * stride + margin + lags
        pools = np.empty((len(lengths), len(taps), _BIASES + 1, _FILTERS), np.float32)
        values, starts = read_only(sequences.values, np.float32), sequences.starts
        _pool(values, starts, taps, self.weights, self.biases, margin, padded, pools)
        counts, peaks = pools[:, :, :-1], pools[:, :, -1].reshape(len(pools), -1)
        shares = counts.reshape(len(pools), -1) / lengths[:, None].astype(np.float32)
        return shares, peaks / (peaks + _HALF_PEAK)

    def to_state(self) -> dict[str, Any]:
        return {
            "sources": self.sources.astype(np.uint16),
            "dilations": self.dilations.astype(np.uint32),
            "weights": self.weights,
            "biases": self.biases,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], n_channels: int, length: int) -> "Banks":
        n_banks = len(state["sources"])
        sources = widened(state["sources"], np.int64, (n_banks, _TAPS))
        dilations = widened(state["dilations"], np.int64, (n_banks,))
        weights = widened(state["weights"], np.float32, (n_banks, _TAPS, _FILTERS))
        biases = widened(state["biases"], np.float32, (n_banks, _BIASES, _FILTERS))
        is_sound = 0 < n_banks <= MOST_BANKS and sources.max() < 2 * n_channels
        is_sound = is_sound and dilations.max() <= length and (np.abs(weights) < 1e20).all()
        require(is_sound, "its convolutions are damaged")
        return cls(sources, dilations, weights, biases)


def _lags(sources: np.ndarray, dilations: np.ndarray) -> np.ndarray:
    """Of each tap. Two channels are read at the same steps, to show how they move together."""
    steps = np.arange(_TAPS) - _TAPS // 2
    is_pair = sources[:, :1] != sources[:, 1:2]
    return dilations.astype(int)[:, None] * np.where(is_pair, steps // 2, steps)


@kernel
def _pool(
    values: np.ndarray,
    starts: np.ndarray,
    taps: np.ndarray,
    weights: np.ndarray,
    biases: np.ndarray,
    margin: int,
    padded: np.ndarray,
    pools: np.ndarray,
) -> None:
    """`taps` are places in `padded`, which holds a case and its differences between zeros."""
    stride = len(padded) // (2 * len(values))
    for case in range(len(pools)):
        length = starts[case + 1] - starts[case]
        for channel in range(len(values)):
            series = values[channel, starts[case] : starts[case + 1]]
            copy = padded[channel * stride + margin :]
            differences = padded[(len(values) + channel) * stride + margin :]
            for step in range(length):
                copy[step] = series[step]
                differences[step] = series[min(step + 1, length - 1)] - series[step]
            for step in range(length, length + margin):
                copy[step] = differences[step] = 0
        for bank in range(len(taps)):
            _pool_bank(padded, length, taps[bank], weights[bank], biases[bank], pools[case, bank])


@inline
def _pool_bank(
    padded: np.ndarray,
    length: int,
    taps: np.ndarray,
    weights: np.ndarray,
    biases: np.ndarray,
    pools: np.ndarray,
) -> None:
    a = b = c = d = peaks = repeat(np.float32(0), _FILTERS)
    for step in range(unsigned(length)):
        responses = load(weights[0], 0, _FILTERS) * padded[unsigned(taps[0]) + step]
        for tap in range(1, _TAPS):
            term = load(weights[tap], 0, _FILTERS) * padded[unsigned(taps[tap]) + step]
            responses = responses + term
        a, b = _counted(a, responses, biases[0]), _counted(b, responses, biases[1])
        c, d = _counted(c, responses, biases[2]), _counted(d, responses, biases[3])
        peaks = maximum(responses, peaks)
    store(pools, 0, join(join(a, b), join(c, d)))
    store(pools[_BIASES], 0, peaks)


@inline
def _counted(counts: Any, responses: Any, biases: np.ndarray) -> Any:
    return select(responses > load(biases, 0, _FILTERS), counts + 1, counts)
