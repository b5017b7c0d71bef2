"""Random numbers in kernels: the SplitMix64 generator, and sampling with it.

An `rng` is the generator's state, a uint64 array of one item. Each member of an ensemble owns
one, so its draws do not depend on which thread runs it.
"""

import numpy as np

from .kernels import inline, kernel, signed, unsigned


def new_rng(seed: int) -> np.ndarray:
    return np.array([seed], np.uint64)


def seed_of(random_state: int | np.random.RandomState | None) -> int:
    """A seed from a user's `random_state`. Seeding a RandomState takes longer than a small fit."""
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int((random_state or np.random).random_sample() * 2**53)
    return int(random_state)


@inline
def scramble(bits: int) -> int:
    """SplitMix64's finalizer: a 64-bit hash of `bits`."""
    mixed = unsigned(bits)
    mixed = (mixed ^ (mixed >> unsigned(30))) * unsigned(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> unsigned(27))) * unsigned(0x94D049BB133111EB)
    return mixed ^ (mixed >> unsigned(31))


@inline
def random_bits(rng: np.ndarray) -> int:
    rng[0] += unsigned(0x9E3779B97F4A7C15)
    return scramble(rng[0])


@inline
def random_fraction(rng: np.ndarray) -> float:
    """Uniform in [0, 1)."""
    return signed(random_bits(rng) >> unsigned(11)) * 2.0**-53


@inline
def random_below(rng: np.ndarray, bound: int) -> int:
    """Uniform in `range(bound)`."""
    return signed(random_fraction(rng) * bound)


def draw_counts(
    n_units: int, n_draws: int, rng: np.ndarray, with_replacement: bool = True
) -> np.ndarray:
    """A sample of rows, groups or columns, as the (n_units,) number of times that each is drawn."""
    counts = np.zeros(n_units, np.uint32)
    (_draw if with_replacement else _choose)(counts, n_draws, rng)
    return counts


@kernel
def _draw(counts: np.ndarray, n_draws: int, rng: np.ndarray) -> None:
    """Sampling with replacement."""
    for _ in range(n_draws):
        counts[unsigned(random_below(rng, len(counts)))] += 1


@kernel
def _choose(counts: np.ndarray, n_draws: int, rng: np.ndarray) -> None:
    """Selection sampling without replacement (Knuth's Algorithm S)."""
    for unit in range(len(counts)):
        is_chosen = random_below(rng, len(counts) - unit) < n_draws
        counts[unit] = is_chosen
        n_draws -= is_chosen
