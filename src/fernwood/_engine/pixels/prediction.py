"""Class votes for every pixel of an image, a tile at a time.

An entangled forest (Montillo et al., 2011) takes several passes. Each stops at one of the context
depths, and its class probabilities become channels that the deeper nodes test.
"""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from ..._runtime.kernels import kernel, unsigned
from ..._runtime.threads import run_all
from ..._runtime.vectors import convert, load, repeat, store
from ..arrays import row_blocks
from ..imaging.bands import BAND
from .depth import DepthFeatures, DepthMaps, foreground_bounds
from .despeckle import Despeckler
from .families import Family, between, maps_of, parts_of, tile_shape
from .forest import DEEPEST, PixelTrees

LANES = 8  # classes that are summed at once
_SUMS_PER_TILE = 8_000_000
_WORTH_HALVING = 40_000  # pixels
_MOST_TILES = 2  # in memory at a time
_FIRST_TREES, _SURE = 3, 0.9  # the mean probability at which those of a hasty forest decide
_SAMPLED = 1_000_000  # pixels of a large image, for the colour context
UseSums = Callable[[Any, np.ndarray], None]


class PixelPredictor(NamedTuple):
    """Trees and the votes of all their nodes. Context has a channel per class but the first."""

    family: Family
    trees: PixelTrees
    votes: np.ndarray  # (nodes, classes up to a multiple of LANES) uint8: 255 times their shares
    n_classes: int
    context_depths: tuple[int, ...]
    despeckler: Despeckler | None = None
    is_hasty: bool = False  # a pixel of which the first trees are sure asks no others

    def visit(self, image: Any, use: UseSums, n_threads: int, zeros: Any = np.zeros) -> None:
        """Call `use` with an index into the image, and the (..., classes) sums of the votes there.

        Threads do that at once, for different pixels; but in a depth image they take turns. The
        context is finished for the whole image before it is used, so tiles leave no seams.
        The image, and the arrays from `zeros`, are only read and written a box at a time.
        """
        n_new, corner = self.n_classes - 1, np.zeros(3, int)
        if is_depth := isinstance(self.family, DepthFeatures):
            corner, end = foreground_bounds(image[0])
            image = image[:, *between(corner, end)]
        context = zeros((len(self.context_depths) * n_new, *image.shape[1:]), np.uint8)

        def set_context(new: np.ndarray, where: Any, sums: np.ndarray) -> None:
            new[:, *where] = context_of(sums)

        def use_uncropped(where: Any, sums: np.ndarray) -> None:
            use(tuple(map(np.add, where, corner)), sums)

        for number, depth in enumerate(self.context_depths):
            known, new = context[: number * n_new], context[number * n_new :][:n_new]
            self._one_pass(image, known, depth, partial(set_context, new), n_threads)
            add_colour_context(image, new, n_threads)
        self._one_pass(image, context, DEEPEST, use_uncropped if is_depth else use, n_threads)

    def sums(
        self, maps: Any, index: int, roots: np.ndarray, depth: int, n_threads: int
    ) -> Iterator[tuple[Any, np.ndarray]]:
        """What `visit` gives, for one image of `maps`, from nodes at most `depth` down."""
        if isinstance(maps, DepthMaps):
            _, height, width = maps.shapes[index]
            n_rows = max(_SUMS_PER_TILE // (4 * self.votes.shape[1] * width), 1)
            for top in range(0, height, n_rows):
                rows = range(top, top + n_rows)
                yield self._shared_sums(maps, index, rows, roots, depth, n_threads)
            return
        grid, own = maps.grid(index), between(np.zeros(3, int), maps.shapes[index])
        sums = np.empty((grid.count, self.votes.shape[1]), np.uint32)
        is_hasty = self.is_hasty and depth == DEEPEST and len(roots) >= 2 * _FIRST_TREES
        self._sum(maps, grid, roots[: _FIRST_TREES if is_hasty else None], depth, sums, n_threads)
        if is_hasty:
            self._add_where_unsure(maps, grid, own, roots[_FIRST_TREES:], depth, sums, n_threads)
        whole = sums.reshape(maps.shapes[index, 0], -1, grid.width, sums.shape[1])
        yield own, whole[*own, : self.n_classes]

    def _add_where_unsure(
        self,
        maps: Any,
        grid: Any,
        own: tuple,
        roots: np.ndarray,
        depth: int,
        sums: np.ndarray,
        n_threads: int,
    ) -> None:
        """Most of a micrograph is plain ground, on which the first trees agree."""
        most = reduce(np.maximum, sums.T[: self.n_classes])
        is_unsure = np.zeros(
            (own[0].stop, len(most) // (own[0].stop * grid.width), grid.width), bool
        )
        is_unsure[own] = most.reshape(is_unsure.shape)[own] < int(_SURE * 255 * _FIRST_TREES)
        # Amid doubt they agree by chance, which would leave speckles. Tiles have room for this.
        for axis in np.flatnonzero(self.despeckler.steps[0] if self.despeckler else ()):
            lines = is_unsure.swapaxes(0, axis)
            lines[1:] |= lines[:-1]
            lines[:-1] |= lines[1:]
        unsure = np.flatnonzero(is_unsure)
        is_most = len(unsure) > grid.count // 3  # whole blocks are then quicker
        pixels = grid if is_most else grid.pixels_at(unsure)
        more = np.empty((pixels.count, sums.shape[1]), np.uint32)
        self._sum(maps, pixels, roots, depth, more, n_threads)
        _add_rows(more, unsure if is_most else np.arange(len(unsure)), unsure, sums)

    def _one_pass(self, image: Any, context: Any, depth: int, use: UseSums, n_threads: int) -> None:
        # Later context has its planes too, since the node where a pass ends may read them.
        family, n_context = self.family, len(self.context_depths) * (self.n_classes - 1)
        if isinstance(family, DepthFeatures):  # not tiled: a near pixel's probes reach anywhere
            whole = family.new_maps(np.array([image.shape[1:]]), n_context)
            whole.set_image(0, image)
            whole.set_context(0, 0, context)
            for where, sums in self.sums(whole, 0, self.trees.roots, depth, n_threads):
                use(where, sums)
            return
        despeckler, size = self.despeckler if depth == DEEPEST else None, np.array(image.shape[1:])
        halo = despeckler.halo if despeckler else 0

        shape = tile_shape(family, size, n_context, _SUMS_PER_TILE // self.votes.shape[1])
        if n_threads > 1 and shape.prod() == size.prod() >= _WORTH_HALVING:
            shape[size.argmax()] = -(-size.max() // 2)

        def prepare(tile: Any) -> tuple[Any, tuple[slice, ...]]:
            start, end = np.maximum(tile[0] - halo, 0), np.minimum(tile[1] + halo, size)
            maps = maps_of(family, image, start, end, n_context, 1)
            maps.set_context(0, 0, *family.around(context, start, end))
            return maps, between(*(tile - start))

        def finish(job: Any) -> None:
            tile, (maps, inner), (_, sums) = job
            sums = despeckler.applied(sums, maps.image(0)) if despeckler else sums
            use(between(*tile), sums[inner])

        def label(tiles: list, n_threads: int) -> None:
            prepared, roots = run_all(prepare, tiles, n_threads), self.trees.roots
            sums = [next(self.sums(maps, 0, roots, depth, n_threads)) for maps, _ in prepared]
            run_all(finish, list(zip(tiles, prepared, sums, strict=True)), n_threads)

        tiles = list(parts_of(size, shape))
        if n_threads <= min(len(tiles), _MOST_TILES):
            run_all(lambda tile: label([tile], 1), tiles, n_threads)
            return
        for first in range(0, len(tiles), _MOST_TILES):  # further threads help with the trees
            label(tiles[first : first + _MOST_TILES], n_threads)

    def _shared_sums(
        self,
        maps: DepthMaps,
        index: int,
        rows: range,
        roots: np.ndarray,
        depth: int,
        n_threads: int,
    ) -> tuple[Any, np.ndarray]:
        """Each pixel of a 2x2 cell uses another quarter of the trees, and neighbours pool votes.

        That is four times as fast as using all the trees everywhere, and more accurate.
        """
        y, x = maps.foreground(index, max(rows.start - 1, 0), rows.stop + 1)
        phases = ((y & 1) << 1 | x & 1).astype(np.uint8)
        order, starts = np.argsort(phases, kind="stable"), np.bincount(phases, None, 4).cumsum()
        y, x = y[order], x[order]
        quarters = np.resize(roots, (4, -(-len(roots) // 4)))
        sums = np.zeros((len(y) + 1, self.votes.shape[1]), np.uint32)  # the last is the background

        def work(phase: int) -> None:
            own = slice(starts[phase - 1] if phase else 0, starts[phase])
            pixels = maps.pixels(index, y[own], x[own])
            self._sum(maps, pixels, quarters[phase], depth, sums[own], 1)

        run_all(work, range(4), n_threads)
        height = min(len(rows), maps.shapes[index, 1])
        numbers = np.full((height + 2, maps.shapes[index, 2] + 2), len(y), np.uint32)
        numbers[y - rows.start + 1, x + 1] = np.arange(len(y))
        if height < maps.shapes[index, 1]:
            is_inner = (y >= rows.start) & (y < rows.stop)
            y, x = y[is_inner], x[is_inner]
        pooled = np.empty((len(y), sums.shape[1]), np.uint32)
        _pool(sums.reshape(-1), numbers, y - rows.start, x, pooled)
        return (0 * y, y, x), pooled[:, : self.n_classes]

    def _sum(
        self,
        maps: Any,
        pixels: Any,
        roots: np.ndarray,
        depth: int,
        sums: np.ndarray,
        n_threads: int,
    ) -> None:
        def add(first: int, nodes: np.ndarray) -> None:
            _add_votes(self.votes.reshape(-1), nodes, sums[first:])

        self.trees.visit(maps, pixels, roots, depth, add, n_threads)


def probabilities_of(sums: np.ndarray) -> np.ndarray:
    shares = sums.astype(np.float32)
    return shares / np.einsum("...i->...", shares)[..., None]


def strongest(sums: np.ndarray) -> np.ndarray:
    """`argmax` along the last axis, which is slow for a short one."""
    if sums.shape[-1] > 2:
        return sums.argmax(axis=-1)
    return (sums[..., 1] > sums[..., 0]).view(np.uint8)


def context_of(sums: np.ndarray) -> np.ndarray:
    """(..., classes) sums as (classes - 1, ...) probabilities from 0 to 255."""
    return np.moveaxis(255 * sums[..., 1:] // np.einsum("...i->...", sums)[..., None], -1, 0)


@kernel
def _add_votes(votes: np.ndarray, nodes: np.ndarray, sums: np.ndarray) -> None:
    """`nodes` is (trees, pixels), and `sums` (pixels, classes up to a multiple of LANES)."""
    width = sums.shape[1]
    for pixel in range(nodes.shape[1]):
        for first in range(0, width, LANES):
            total = repeat(np.uint32(0), LANES)
            for tree in range(len(nodes)):
                own = load(votes, nodes[tree, unsigned(pixel)] * width + first, LANES)
                total = total + convert(own, np.uint32)
            store(sums[pixel], first, total)


@kernel
def _add_rows(
    values: np.ndarray, sources: np.ndarray, targets: np.ndarray, sums: np.ndarray
) -> None:
    for at in range(len(targets)):
        source, target = values[sources[at]], sums[targets[at]]
        for first in range(0, len(target), LANES):
            store(target, first, load(target, first, LANES) + load(source, first, LANES))


@kernel
def _pool(
    sums: np.ndarray, numbers: np.ndarray, y: np.ndarray, x: np.ndarray, pooled: np.ndarray
) -> None:
    """With weights of 1, 2, 1 along both axes, under which the four quarters count alike."""
    width = pooled.shape[1]
    for pixel in range(len(pooled)):
        for first in range(0, width, LANES):
            total = repeat(np.uint32(0), LANES)
            for down in range(3):
                for across in range(3):
                    number = numbers[unsigned(y[pixel] + down), unsigned(x[pixel] + across)]
                    own = load(sums, number * width + first, LANES)
                    total = total + (own << (down & 1) + (across & 1))
            store(pooled[pixel], first, total)


def add_colour_context(image: Any, shares: Any, n_threads: int = 1) -> None:
    """Average each uint8 probability with its mean over the image's pixels of that colour.

    The deeper nodes then know the colours of an object that was not in the training images.
    Fewer than three channels say too little, and are left alone.
    """
    if len(image) < 3:
        return
    depth, height, width = image.shape[1:]
    step = depth * height * width // _SAMPLED | 1
    bands = [(z, rows) for z in range(depth) for rows in row_blocks(height, width, BAND // 2)]

    def colours_in(band: tuple[int, slice]) -> tuple[np.ndarray, np.ndarray]:
        # Of brightness and two tints, or of any first three channels: 4, 6 and 6 bits.
        box = slice(None), slice(band[0], band[0] + 1), band[1]
        first, second, third = np.asarray(image[box])[:3]
        high = (first >> 4).astype(np.uint16) << 12 | (second >> 2).astype(np.uint16) << 6
        return high | third >> 2, np.asarray(shares[box])

    def sample(band: tuple[int, slice]) -> np.ndarray:
        colours, own = colours_in(band)
        some = slice(-(band[0] * height + band[1].start) * width % step, None, step)
        return np.array([one.ravel()[some] for one in (colours, *own)])

    def average(band: tuple[int, slice]) -> None:
        colours, own = colours_in(band)
        shares[:, band[0], band[1]] = ((own >> 1) + halves.take(colours, axis=1))[:, 0]

    colours, *samples = np.hstack(run_all(sample, bands, n_threads))
    counts = 2 * np.bincount(colours, None, 1 << 16).clip(1)
    halves = np.array([np.bincount(colours, one, 1 << 16) / counts for one in samples], np.uint8)
    run_all(average, bands, n_threads)
