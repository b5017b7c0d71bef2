"""How an ensemble draws each member's training rows, and the record that it keeps of that."""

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

    Weights multiply the counts afterwards. Drawing by weight would put a heavy row in every bag,
    and leave it without an out-of-bag vote.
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
                _group_numbers(groups, data.n_rows)[data.kept], return_inverse=True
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
        """How often each row with weight is in the bag. A fresh stream draws the same bag again."""
        counts = draw_counts(self.n_units, self.n_draws, rng, self.with_replacement)
        return counts if self.unit_of_row is None else counts[self.unit_of_row]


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
    parts = []
    for bags, own in itertools.groupby(samples, lambda sample: sample.sampler):
        arrays = {"kept": bags.kept, "unit_of_row": bags.unit_of_row}
        narrow = {name: narrowed(array) for name, array in arrays.items() if array is not None}
        seeds = np.array([sample.seed for sample in own], np.uint64)
        parts.append(vars(bags) | narrow | {"seeds": seeds})
    return parts


def samples_from_state(parts: list[dict[str, Any]]) -> list[Sample]:
    samples = []
    for part in parts:
        sizes = n_rows, n_units, n_draws = part["n_rows"], part["n_units"], part["n_draws"]
        require(all(type(size) is int and 0 < size < 2**40 for size in sizes), "a bag is empty")
        kept, units = (
            None if array is None else widened(array, np.int64, (array.size,))
            for array in (part["kept"], part["unit_of_row"])
        )
        n_kept = n_rows if kept is None else len(kept)
        is_whole = n_kept == n_units if units is None else n_kept == len(units) > 0
        require(is_whole and (kept is None or kept.max() < n_rows), "a bag's rows are unknown")
        require(units is None or units.max() < n_units, "a bag's groups are unknown")
        bags = BootstrapSampler(
            n_rows, n_units, n_draws, bool(part["with_replacement"]), kept, units
        )
        seeds = widened(part["seeds"], np.uint64, (part["seeds"].size,))
        samples += [Sample(bags, seed) for seed in seeds.tolist()]
    return samples


def _group_numbers(groups: Any, n_rows: int) -> np.ndarray:
    labels = np.asarray(groups, object)
    if labels.shape != (n_rows,):
        raise ValueError(f"groups has shape {labels.shape}, but needs one label for {n_rows} rows.")
    numbers = categorize(labels.tolist()).codes
    if (numbers < 0).any():
        raise ValueError(f"groups has a missing value, in row {numbers.argmin()}.")
    return numbers
