"""Revisiting earlier members: FloatBoost's backtracking, and KLBoost's coordinate descent."""

import numpy as np

from ..._runtime.kernels import inline, kernel
from ..._runtime.vectors import load, maximum, repeat, sum_lanes

_LANES = 4


class MarginHistory:
    """Each member's (members, rows) agreement with the labels: its output times `y`."""

    def __init__(self, prior: np.ndarray) -> None:
        self.prior, self.size = _padded(prior), 0
        self.agreements = np.zeros((8, len(self.prior)))

    def append(self, agreement: np.ndarray) -> None:
        if self.size == len(self.agreements):
            self.agreements = np.concatenate([self.agreements, np.zeros_like(self.agreements)])
        self.agreements[self.size, : len(agreement)] = agreement
        self.size += 1

    def drop(self, member: int) -> None:
        self.agreements[member : self.size - 1] = self.agreements[member + 1 : self.size]
        self.size -= 1

    def margins(self, steps: np.ndarray) -> np.ndarray:
        """Padded, like the agreements."""
        return np.einsum("m,mr", steps, self.agreements[: self.size])

    def errors_without(self, steps: np.ndarray) -> tuple[float, np.ndarray]:
        """The ensemble's error, and what it would be without each member."""
        errors = np.empty(self.size)
        whole = _errors_without(self.agreements, self.prior, self.margins(steps), steps, errors)
        return round(whole, 12), errors.round(12)

    def refit(self, steps: np.ndarray, moves: np.ndarray) -> float:
        """From the newest member back, make the first move that most lowers the error; give that.

        A step never falls below zero, and only the newest may move for an equal error.
        """
        return _refit(self.agreements, self.prior, self.margins(steps), steps, moves)


def _padded(numbers: np.ndarray) -> np.ndarray:
    return np.pad(numbers, (0, -len(numbers) % _LANES))


@kernel
def _errors_without(
    agreements: np.ndarray,
    prior: np.ndarray,
    margins: np.ndarray,
    steps: np.ndarray,
    errors: np.ndarray,
) -> float:
    for member in range(len(steps)):
        errors[member] = _error_after(margins, agreements[member], -steps[member], prior)
    return _error_after(margins, margins, 0.0, prior)


@kernel
def _refit(
    agreements: np.ndarray,
    prior: np.ndarray,
    margins: np.ndarray,
    steps: np.ndarray,
    moves: np.ndarray,
) -> float:
    error = _error_after(margins, margins, 0.0, prior)
    for member in range(len(steps) - 1, -1, -1):
        best_move = 0.0
        for move in moves:
            if steps[member] + move >= 0:
                tried = _error_after(margins, agreements[member], move, prior)
                is_first_try = steps[member] == best_move == 0 and member == len(steps) - 1
                if tried < error + (1e-12 if is_first_try else -1e-12):
                    error, best_move = tried, move
        steps[member] += best_move
        if best_move:
            for row in range(len(margins)):
                margins[row] += best_move * agreements[member, row]
    return error


@inline
def _error_after(margins: np.ndarray, along: np.ndarray, move: float, prior: np.ndarray) -> float:
    """The weight of the rows whose margin would not be above zero."""
    total, zero, one = repeat(0.0, _LANES), repeat(0.0, _LANES), repeat(1.0, _LANES)
    for row in range(0, len(margins), _LANES):
        moved = load(margins, row, _LANES) + repeat(move, _LANES) * load(along, row, _LANES)
        above = maximum(moved - repeat(1e-9, _LANES), zero)
        is_wrong = maximum(one - above * repeat(1e30, _LANES), zero)
        total = total + is_wrong * load(prior, row, _LANES)
    return sum_lanes(total)
