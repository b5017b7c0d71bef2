"""Feature values and cascade scores of window-sized patches, from the scanner's own kernels.

The tables of sixteen patches are interleaved, so that they look like sixteen neighbouring windows.
Patches are (n, planes, height, width) uint8.
"""

import copy
from typing import Any, NamedTuple

import numpy as np

from ...._runtime.kernels import inline, kernel, signed, unsigned
from ...._runtime.threads import run_all
from ...._runtime.vectors import convert, lane_bits, load, maximum, repeat, select, store, unpack
from ..roles import Tile, WindowGroups, evaluate_stage, fill_table, norm_factors_of, values_of
from ..scanner import prepare, stages_of
from ..structure import Cascade

BLOCK = 32  # features whose codes lie side by side
N_BINS = 64
_LANES = 16
_ROWS_PER_JOB = 256
_DEVIATIONS = 2.5  # the bins cover this many on each side of a feature's mean


class BinnedFeatures(NamedTuple):
    """A feature's code is `(value - low) * scale`, rounded down into the bins; or its LBP code."""

    bytes: np.ndarray  # (blocks, rows, BLOCK) uint8
    lows: np.ndarray  # float32 for each feature
    scales: np.ndarray
    n_bins: int


class _PatchTables:
    def __init__(self, cascade: Cascade) -> None:
        setup, self._tile = prepare(cascade, cascade.window, 2)
        self._used, ranks = np.unique(np.append(np.uint32(0), setup.tests.corners), False, True)
        self.tests = setup.tests._replace(corners=(ranks[1:] * _LANES).astype(np.uint32))
        self._filling = setup.tests._replace(corners=self._used)

    def tables(self, patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A table for each group of sixteen, and each patch's normalisation factor."""
        n_groups = -(-len(patches) // _LANES)
        tests, tile = copy.deepcopy((self._filling, self._tile))  # both hold working space
        tables = np.ones((n_groups, len(self._used) * _LANES), tile.table.dtype)
        norm_factors = np.zeros(n_groups * _LANES, np.float32)
        _interleave(tests, tile, np.array(patches, order="C"), tables, norm_factors)
        return tables, norm_factors


def evaluate_patches(
    cascade: Cascade, patches: np.ndarray, n_threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """Whether each patch passes, and its score even if it does not."""
    prepared, stages = _PatchTables(cascade), stages_of(cascade)
    passes, scores = np.zeros(len(patches) + _LANES, bool), np.zeros(len(patches) + _LANES, "f4")

    def work(first: int) -> None:
        tables = prepared.tables(patches[first : first + _ROWS_PER_JOB])
        _evaluate_all(prepared.tests, stages, *tables, passes[first:], scores[first:])

    run_all(work, range(0, len(patches), _ROWS_PER_JOB), n_threads)
    return passes[: len(patches)], scores[: len(patches)].astype(np.float64)


def bin_features(
    pool: Cascade, patches: np.ndarray, space: np.ndarray, n_threads: int
) -> BinnedFeatures:
    """The codes of the nodes of `pool`, a multiple of BLOCK, written into the bytes of `space`."""
    prepared, n_features = _PatchTables(pool), len(pool.node_features)
    n_bins = 256 if pool.kind == "lbp" else N_BINS
    lows, scales = np.zeros(n_features, np.float32), np.ones(n_features, np.float32)
    if pool.kind != "lbp":
        lows[:], scales[:] = _ranges(prepared, patches, n_features)
    n_rows = -(-len(patches) // _LANES) * _LANES
    room = space[: n_features * n_rows].reshape(-1, n_rows, BLOCK)
    codes = BinnedFeatures(room, lows, scales, n_bins)
    words = codes.bytes.view(np.uint32).reshape(len(codes.bytes), -1)

    def work(first: int) -> None:
        tables = prepared.tables(patches[first : first + _ROWS_PER_JOB])
        _code(prepared.tests, *tables, codes, words, first)

    run_all(work, range(0, len(patches), _ROWS_PER_JOB), n_threads)
    return codes


def _ranges(prepared: _PatchTables, patches: np.ndarray, n_features: int) -> tuple[Any, Any]:
    sample = patches[np.linspace(0, len(patches) - 1, _ROWS_PER_JOB).astype(int)]
    moments = np.zeros((n_features, 2, _LANES), np.float32)
    _add_moments(prepared.tests, *prepared.tables(sample), moments.reshape(-1))
    means, squares = moments.sum(axis=2, dtype=np.float64).T / len(sample)
    reach = _DEVIATIONS * np.sqrt(np.maximum(squares - means**2, 1e-10))
    return means - reach, N_BINS / (2 * reach)


@kernel
def _interleave(
    tests: Any, tile: Tile, patches: np.ndarray, tables: np.ndarray, norm_factors: np.ndarray
) -> None:
    count, _, height, width = patches.shape
    for index in range(count):
        for plane in range(len(tile.pixels)):
            for y in range(height):
                source, target = patches[index, plane, y], tile.pixels[plane, y]
                for x in range(unsigned(width)):
                    target[x] = source[x]
        fill_table(tests, tile, (width, height))
        norm_factors[index] = unpack(norm_factors_of(tests, tile.table, signed(0)))[0]
        table, lane = tables[index // _LANES], index % _LANES
        for rank in range(len(tests.corners)):
            table[unsigned(rank * _LANES + lane)] = tile.table[tests.corners[rank]]


@inline
def _group(norm_factors: np.ndarray, group: int) -> WindowGroups:
    return WindowGroups(signed(0), signed(8), load(norm_factors, group * _LANES, 16))


@kernel
def _evaluate_all(
    tests: Any,
    stages: Any,
    tables: np.ndarray,
    norm_factors: np.ndarray,
    passes: np.ndarray,
    scores: np.ndarray,
) -> None:
    for group in range(len(tables)):
        pair = _group(norm_factors, group)
        so_far = lane_bits(pair.norm_factors > 0), repeat(np.float32(0), 16)
        for stage in range(len(stages.starts) - 1):
            so_far = evaluate_stage(stages, tests, stage, tables[group], pair, so_far)
        store(scores, group * _LANES, so_far[1])
        for lane in range(_LANES):
            passes[group * _LANES + lane] = so_far[0] >> lane & 1


@kernel
def _add_moments(
    tests: Any, tables: np.ndarray, norm_factors: np.ndarray, sums: np.ndarray
) -> None:
    for group in range(len(tables)):
        for feature in range(len(sums) // (2 * _LANES)):
            values = values_of(tests, feature, tables[group], _group(norm_factors, group))
            at = 2 * _LANES * feature
            store(sums, at, load(sums, at, 16) + values)
            store(sums, at + _LANES, load(sums, at + _LANES, 16) + values * values)


@kernel
def _code(
    tests: Any,
    tables: np.ndarray,
    norm_factors: np.ndarray,
    codes: BinnedFeatures,
    words: np.ndarray,
    first_row: int,
) -> None:
    """Four features' codes make a word, which quarters the cost of turning columns into rows."""
    last_bin, words_per_row = np.float32(codes.n_bins - 1), BLOCK // 4
    for group in range(len(tables)):
        table, pair, row = tables[group], _group(norm_factors, group), first_row + group * _LANES
        for word in range(len(codes.lows) // 4):
            packed = repeat(np.uint32(0), 16)
            for byte in range(4):
                feature = 4 * word + byte
                values = values_of(tests, feature, table, pair) - codes.lows[unsigned(feature)]
                bins = maximum(values * codes.scales[unsigned(feature)], repeat(np.float32(0), 16))
                bins = convert(select(bins < last_bin, bins, last_bin), np.int32)
                packed = packed | convert(bins, np.uint32) << 8 * byte
            block, lanes = words[word // words_per_row], unpack(packed)
            for lane in range(_LANES):
                block[unsigned((row + lane) * words_per_row + word % words_per_row)] = lanes[lane]
