"""Bootstrap samples: each member's training rows, which are kept as just a seed."""

import itertools
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from .._engine.arrays import narrowed, require, widened
from .._runtime.rng import draw_counts, new_rng
from .frames import categorize
from .training_set import TrainingSet


@dataclass(frozen=True, eq=False)
class BootstrapSampler:
    """Draws units, which are rows or groups, evenly.

    Weights multiply the counts afterwards. Drawing by weight would put a heavy row in every
    sample, and leave it without an out-of-bag vote.
    """

    n_rows: int
    n_units: int
    n_draws: int
    with_replacement: bool
    kept: np.ndarray | None  # the rows with weight; None if all have it
    unit_of_row: np.ndarray | None  # for those rows; None where rows are the units

    @classmethod
    def over(
        cls,
        data: TrainingSet,
        groups: Any,
        max_samples: float | None,
        with_replacement: bool = True,
    ) -> "BootstrapSampler":
        n_units, unit_of_row = len(data.kept), None
        if groups is not None:
            units, unit_of_row = np.unique(
                group_numbers(groups, data.n_rows)[data.kept], return_inverse=True
            )
            n_units = len(units)
        n_draws = max(int((max_samples or 1) * n_units), 1)
        if isinstance(max_samples, Integral):
            n_draws = int(max_samples)
        if n_draws > n_units and not with_replacement:
            raise ValueError(
                f"Without bootstrap, max_samples cannot pass the {n_units:,} there are."
            )
        kept = None if len(data.kept) == data.n_rows else data.kept
        return cls(data.n_rows, n_units, n_draws, bool(with_replacement), kept, unit_of_row)

    def draw(self, rng: np.ndarray) -> np.ndarray:
        """How often each row with weight is drawn. The same RNG state draws the same sample."""
        counts = draw_counts(self.n_units, self.n_draws, rng, self.with_replacement)
        return counts if self.unit_of_row is None else counts[self.unit_of_row]

    def to_state(self) -> dict[str, Any]:
        return {
            "n_rows": self.n_rows,
            "n_units": self.n_units,
            "n_draws": self.n_draws,
            "with_replacement": self.with_replacement,
            "kept": None if self.kept is None else narrowed(self.kept),
            "unit_of_row": None if self.unit_of_row is None else narrowed(self.unit_of_row),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "BootstrapSampler":
        sizes = n_rows, n_units, n_draws = state["n_rows"], state["n_units"], state["n_draws"]
        require(all(type(size) is int and 0 < size < 2**40 for size in sizes), "a sample is empty")
        kept, units = (
            None if array is None else widened(array, np.int64, (array.size,))
            for array in (state["kept"], state["unit_of_row"])
        )
        n_kept = n_rows if kept is None else len(kept)
        is_whole = n_kept == n_units if units is None else n_kept == len(units) > 0
        require(is_whole and (kept is None or kept.max() < n_rows), "a sample's rows are unknown")
        require(units is None or units.max() < n_units, "a sample's groups are unknown")
        return cls(n_rows, n_units, n_draws, bool(state["with_replacement"]), kept, units)


class Sample(NamedTuple):
    """One member's rows, which are drawn again when they are wanted."""

    sampler: BootstrapSampler
    seed: int

    def counts(self) -> np.ndarray:
        """How often each of all rows is in it."""
        drawn = self.sampler.draw(new_rng(self.seed))
        if self.sampler.kept is None:
            return drawn
        counts = np.zeros(self.sampler.n_rows, drawn.dtype)
        counts[self.sampler.kept] = drawn
        return counts

    def rows(self) -> np.ndarray:
        return np.repeat(np.arange(self.sampler.n_rows), self.counts())


def samples_to_state(samples: list[Sample]) -> list[dict[str, Any]]:
    """An item for each fit: a warm start may have other rows than the fit before it."""
    return [
        sampler.to_state() | {"seeds": np.array([sample.seed for sample in own], np.uint64)}
        for sampler, own in itertools.groupby(samples, lambda sample: sample.sampler)
    ]


def samples_from_state(states: list[dict[str, Any]]) -> list[Sample]:
    samples = []
    for state in states:
        sampler = BootstrapSampler.from_state(state)
        seeds = widened(state["seeds"], np.uint64, (state["seeds"].size,))
        samples += [Sample(sampler, seed) for seed in seeds.tolist()]
    return samples


def group_numbers(groups: Any, n_rows: int) -> np.ndarray:
    labels = np.asarray(groups, object)
    if labels.shape != (n_rows,):
        raise ValueError(f"groups has shape {labels.shape}, but needs one label for {n_rows} rows.")
    numbers = categorize(labels.tolist()).codes
    if (numbers < 0).any():
        raise ValueError(f"groups has a missing value, in row {numbers.argmin()}.")
    return numbers
