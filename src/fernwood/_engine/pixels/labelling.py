"""Class probabilities for every pixel of an image, a tile at a time."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..._runtime.kernels import kernel, unsigned
from ..._runtime.vectors import convert, load, repeat, store
from .depth import Depth
from .families import between, tiles_of
from .forest import DEEPEST, PixelTrees
from .intensity import Intensity

LANES = 8  # classes that are summed at once
_SUMS_A_TILE = 8_000_000


class Labeller(NamedTuple):
    """At each of `pauses`, the shares of all classes but the first become channels of context."""

    family: Intensity | Depth
    trees: PixelTrees
    votes: np.ndarray  # (nodes, classes up to a multiple of LANES) uint8: 255 times their shares
    n_classes: int
    pauses: tuple[int, ...]

    def sums(self, canvas: Any, pixels: Any, depth: int, n_threads: int) -> np.ndarray:
        """(pixels, classes) uint32: the votes of the nodes at most `depth` down."""
        sums, votes = np.empty((pixels.count, self.votes.shape[1]), np.uint32), self.votes.ravel()
        self.trees.visit(
            canvas,
            pixels,
            depth,
            lambda first, nodes: _add_votes(votes, nodes, sums[first:]),
            n_threads,
        )
        return sums[:, : self.n_classes]

    def sums_of_all(self, canvas: Any, index: int, depth: int, n_threads: int) -> tuple[Any, Any]:
        """An index into those pixels of one image that need a label; and their sums."""
        if isinstance(canvas.family, Depth):
            where = canvas.foreground(index)
            return where, self.sums(canvas, canvas.pixels(index, *where), depth, n_threads)
        grid, own = canvas.grid(index), between(np.zeros(3, int), canvas.shapes[index])
        sums = self.sums(canvas, grid, depth, n_threads)
        return own, sums.reshape(canvas.shapes[index, 0], -1, grid.width, self.n_classes)[own]

    def context_of(self, sums: np.ndarray) -> np.ndarray:
        return np.moveaxis(sums[..., 1:] // len(self.trees.sizes), -1, 0)

    def tiles(self, image: np.ndarray, n_threads: int) -> Iterator[tuple[Any, np.ndarray]]:
        """An index into the image's pixels, and their sums, until all that need a label have one.

        The context is finished for the whole image before it is used, so tiles leave no seams.
        """
        n_new = self.n_classes - 1
        context = np.zeros((len(self.pauses) * n_new, *image.shape[1:]), np.uint8)
        for number, depth in enumerate(self.pauses):
            known, new = context[: number * n_new], context[number * n_new :][:n_new]
            for where, sums in self._one_pass(image, known, depth, n_threads):
                new[:, *where] = self.context_of(sums)
        yield from self._one_pass(image, context, DEEPEST, n_threads)

    def _one_pass(
        self, image: np.ndarray, context: np.ndarray, depth: int, n_threads: int
    ) -> Iterator[tuple[Any, np.ndarray]]:
        family, size = self.family, np.array(image.shape[1:])
        most_pixels = _SUMS_A_TILE // self.votes.shape[1]
        if isinstance(family, Depth):  # a near pixel's probes reach anywhere, so it is one canvas
            canvas: Any = family.canvas(size[None], len(context))
            canvas.paint(0, image)
            canvas.paint_context(0, 0, context)
            places = np.flatnonzero(image > 0)
            for first in range(0, len(places), most_pixels):
                where = np.unravel_index(places[first : first + most_pixels], size)
                yield where, self.sums(canvas, canvas.pixels(0, *where), depth, n_threads)
            return
        for start, end, canvas in tiles_of(family, image, context, most_pixels, n_threads):
            yield between(start, end), self.sums_of_all(canvas, 0, depth, n_threads)[1]


def shares_of(sums: np.ndarray) -> np.ndarray:
    shares = sums.astype(np.float32)
    return shares / np.einsum("...i->...", shares)[..., None]


@kernel
def _add_votes(votes: np.ndarray, nodes: np.ndarray, sums: np.ndarray) -> None:
    width = sums.shape[1]
    for pixel in range(nodes.shape[1]):
        for first in range(0, width, LANES):
            total = repeat(np.uint32(0), LANES)
            for tree in range(len(nodes)):
                own = load(votes, nodes[tree, unsigned(pixel)] * width + first, LANES)
                total = total + convert(own, np.uint32)
            store(sums[pixel], first, total)
