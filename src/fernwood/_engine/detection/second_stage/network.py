"""A perceptron with one hidden layer, and its training by AdamW (Loshchilov and Hutter).

The matrix product is our own: BLAS takes threads that `n_jobs` has not given, and its sums depend
on a row's place in the batch.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...._runtime.kernels import kernel, unsigned
from ...._runtime.vectors import load, repeat, store
from ...arrays import require

_MOST_HIDDEN = 4096
LANES = 16  # layers are a multiple of this wide
_ROWS = 8  # of a product, that are summed in registers
_DEPTH = 256  # terms at a time, so that a strip of the right matrix stays in the cache
_WARM_UP = 50  # steps
_N_MASKS, _DROPOUT = 1024, 0.2
_LEARNING_RATE, _WEIGHT_DECAY = 1.5e-3, 1.0
_MOMENTUM, _MEMORY, _TINY = np.float32(0.9), np.float32(0.99), np.float32(1e-20)


class Network(NamedTuple):
    """All arrays are float32."""

    hidden_weights: np.ndarray  # (inputs, hidden)
    hidden_biases: np.ndarray
    output_weights: np.ndarray  # (hidden, outputs)
    output_biases: np.ndarray

    @classmethod
    def averaged(cls, members: Sequence["Network"]) -> "Network":
        """One wider network that gives the mean of their outputs."""
        weights, biases, outputs, offsets = zip(*members, strict=True)
        shares = np.vstack(outputs) / np.float32(len(members))
        return cls(np.hstack(weights), np.hstack(biases), shares, np.mean(offsets, axis=0))

    def hidden(self, rows: np.ndarray) -> np.ndarray:
        sums = product(rows, self.hidden_weights) + self.hidden_biases
        return np.maximum(sums, 0, out=sums)

    def outputs(self, rows: np.ndarray) -> np.ndarray:
        return product(self.hidden(rows), self.output_weights) + self.output_biases

    def to_state(self) -> dict[str, np.ndarray]:
        """The hidden weights are bytes, in a unit for each column that is a power of two."""
        largest = np.abs(self.hidden_weights).max(axis=0).astype(np.float64) + 1e-20
        units = (2 ** np.ceil(np.log2(largest / 127) - 1e-9)).astype(np.float32)
        codes = np.rint(self.hidden_weights / units).astype(np.int8)
        return self._asdict() | {"hidden_weights": codes, "units": units}

    @classmethod
    def from_state(cls, state: Any, n_inputs: int, n_outputs: int) -> "Network":
        """Raises ValueError if the state is damaged."""
        codes, *arrays, units = (np.asarray(state[name]) for name in (*cls._fields, "units"))
        n_hidden = units.size
        shapes = [
            (n_inputs, n_hidden),
            (n_hidden,),
            (n_hidden, n_outputs),
            (n_outputs,),
            (n_hidden,),
        ]
        require(
            [one.shape for one in (codes, *arrays, units)] == shapes
            and n_hidden in range(LANES, _MOST_HIDDEN + 1, LANES)
            and codes.dtype == np.int8
            and all(one.dtype == np.float32 and (abs(one) < 1e6).all() for one in (*arrays, units)),
            "its second stage's network is damaged",
        )
        return cls(
            np.ascontiguousarray(codes * units), *(np.array(one, order="C") for one in arrays)
        )


class Learner:
    """Trains a network on standardised inputs, some of which it drops at random."""

    def __init__(
        self, sample: np.ndarray, n_hidden: int, n_outputs: int, random: np.random.Generator
    ) -> None:
        n_inputs, self.random, self._step = sample.shape[1], random, 0
        self._means = sample.mean(axis=0).astype(np.float32)
        self._unit = np.float32(1 / max(sample.std(axis=0).mean(), 1))
        is_kept = random.random((_N_MASKS, n_inputs), np.float32) >= _DROPOUT
        self._masks = is_kept * np.float32(self._unit / (1 - _DROPOUT))
        self._network = Network(
            random.normal(0, 0.5 / math.sqrt(n_inputs), (n_inputs, n_hidden)).astype(np.float32),
            np.zeros(n_hidden, np.float32),
            random.normal(0, 0.1 / math.sqrt(n_hidden), (n_hidden, n_outputs)).astype(np.float32),
            np.zeros(n_outputs, np.float32),
        )
        self._moments = [np.zeros((2, part.size), np.float32) for part in self._network]

    def step(
        self, rows: np.ndarray, slopes_of: Callable[[np.ndarray], np.ndarray], share_left: float
    ) -> None:
        """`slopes_of` takes the outputs, and gives the derivatives of the loss by them."""
        network, first = self._network, self.random.integers(_N_MASKS - len(rows) + 1)
        inputs = rows.astype(np.float32)
        inputs -= self._means
        inputs *= self._masks[first : first + len(rows)]
        hidden = network.hidden(inputs)
        slopes = slopes_of(product(hidden, network.output_weights) + network.output_biases)
        back = product(slopes, network.output_weights.T) * (hidden > 0)
        gradients = (
            product(inputs, back, True),
            back.sum(0),
            product(hidden, slopes, True),
            slopes.sum(0),
        )
        self._step += 1
        rate = _LEARNING_RATE * min(self._step / _WARM_UP, 1) * share_left
        unbiased = math.sqrt(1 - float(_MEMORY) ** self._step) / (
            1 - float(_MOMENTUM) ** self._step
        )
        for part, gradient, moments in zip(network, gradients, self._moments, strict=True):
            _adam(
                part.reshape(-1),
                gradient.reshape(-1),
                moments,
                rate * unbiased,
                1 - rate * _WEIGHT_DECAY,
            )

    def network(self) -> Network:
        """For the inputs as they are given, and rounded as a file holds it."""
        scaled = self._network._replace(hidden_weights=self._network.hidden_weights * self._unit)
        network = Network.from_state(scaled.to_state(), len(self._means), len(scaled.output_biases))
        network.hidden_biases[:] -= product(self._means[None], network.hidden_weights)[0]
        return network


def product(left: np.ndarray, right: np.ndarray, is_transposed: bool = False) -> np.ndarray:
    """`left @ right`, or `left.T @ right`, in float32. `right` is a multiple of LANES wide."""
    left, right = np.ascontiguousarray(left, np.float32), np.ascontiguousarray(right, np.float32)
    n_rows, steps = (
        (left.shape[1], (1, left.shape[1])) if is_transposed else (len(left), (left.shape[1], 1))
    )
    result = np.zeros((-(-n_rows // _ROWS) * _ROWS, right.shape[1]), np.float32)
    _multiply(left.reshape(-1), steps, n_rows, right, result)
    return result[:n_rows]


@kernel
def _multiply(
    left: np.ndarray, steps: tuple[int, int], n_rows: int, right: np.ndarray, result: np.ndarray
) -> None:
    """`steps` lead in the flat `left` from row to row, and from term to term."""
    last, (down, along) = n_rows - 1, steps
    for first in range(0, len(right), _DEPTH):
        for column in range(0, right.shape[1], LANES):
            for row in range(0, n_rows, _ROWS):
                r0, r1 = unsigned(row * down), unsigned(min(row + 1, last) * down)
                r2, r3 = unsigned(min(row + 2, last) * down), unsigned(min(row + 3, last) * down)
                r4, r5 = unsigned(min(row + 4, last) * down), unsigned(min(row + 5, last) * down)
                r6, r7 = unsigned(min(row + 6, last) * down), unsigned(min(row + 7, last) * down)
                s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = repeat(np.float32(0), LANES)
                for term in range(first, min(first + _DEPTH, len(right))):
                    at, part = unsigned(term * along), load(right[unsigned(term)], column, LANES)
                    s0, s1 = s0 + part * left[r0 + at], s1 + part * left[r1 + at]
                    s2, s3 = s2 + part * left[r2 + at], s3 + part * left[r3 + at]
                    s4, s5 = s4 + part * left[r4 + at], s5 + part * left[r5 + at]
                    s6, s7 = s6 + part * left[r6 + at], s7 + part * left[r7 + at]
                for index, sums in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
                    out = result[row + index]
                    store(out, column, load(out, column, LANES) + sums)


@kernel
def _adam(
    weights: np.ndarray, gradient: np.ndarray, moments: np.ndarray, rate: float, decay: float
) -> None:
    """`_TINY` keeps the moments of dead units from becoming denormal, which is slow."""
    means, squares, one = moments[0], moments[1], np.float32(1)
    step, kept = np.float32(rate), np.float32(decay)
    for at in range(len(weights)):
        slope = gradient[at]
        means[at] = _MOMENTUM * means[at] + (one - _MOMENTUM) * slope + _TINY
        squares[at] = _MEMORY * squares[at] + (one - _MEMORY) * slope * slope + _TINY
        weights[at] = kept * weights[at] - step * means[at] / (
            np.sqrt(squares[at]) + np.float32(1e-6)
        )
