"""A classifier of whole images."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from .._data.images.class_folders import image_list
from .._data.images.planes import flattened_planes
from .._data.images.value_range import ValueRange
from .._engine.arrays import require, row_blocks
from .._engine.imaging.colour import NO_TINT
from .._engine.imaging.crops import crops_of
from .._engine.imaging.pyramids import N_COARSE, pyramid_blocks
from .._engine.stacking.similarity import side_by_side
from .._runtime.progress import progress
from .._runtime.threads import checkpoint, run_all
from .model import Description
from .stacked import StackedModel

SHORTEST_SIDE, LONGEST_SIDE = 16, 512
AUGMENTATIONS = ("shift", "mirror", "turn")
BATCH = 16
_SPARE = 4  # pixels a side for each framed one, which a first, coarse shrinking leaves


class Framing(NamedTuple):
    """How a user's images are brought to one size and one range of values."""

    size: tuple[int, int]
    value_range: ValueRange | None

    def of(self, images: Sequence[Any], channel_order: str) -> np.ndarray:
        """As (n, planes, height, width), with one plane if all are grey."""
        framed = np.full((len(images), 3, *self.size[::-1]), NO_TINT, np.uint8)
        n_planes, least = 1, (_SPARE * self.size[0], _SPARE * self.size[1])
        for index, image in enumerate(images):
            checkpoint()
            planes = flattened_planes(image, channel_order, self.value_range, least)
            whole = np.array([0, 0, planes.shape[2], planes.shape[1]])
            is_sized = planes.shape[1:] == framed.shape[2:]
            framed[index, : len(planes)] = (
                planes if is_sized else crops_of(planes, whole, self.size)
            )
            n_planes = max(n_planes, len(planes))
        return framed[:, :n_planes]


def codes_of(framed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The images' features, and the edges of the blocks in them."""
    return side_by_side(pyramid_blocks(framed))


def table_of(codes: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """What the trees read."""
    return codes[:, : edges[N_COARSE]].astype(np.float32)


@dataclass(frozen=True, eq=False)
class ImageClassifierModel(StackedModel):
    framing: Framing
    augmented: np.ndarray  # (classes, AUGMENTATIONS) flags

    kind = "image classifier"
    noun = "classifier of images"

    def predict_proba(
        self, images: Any, channel_order: str, n_threads: int, verbose: int = 0
    ) -> np.ndarray:
        def of_batch(some: slice) -> np.ndarray:
            codes, edges = codes_of(self.framing.of(images[some], channel_order))
            advance()
            return self.probabilities_of(codes, table_of(codes, edges))

        if not len(images := image_list(images)):
            return np.empty((0, len(self.classes)))
        batches = row_blocks(len(images), 1, BATCH)
        with progress("Classifying", len(batches), verbose) as advance:
            return np.concatenate(run_all(of_batch, batches, n_threads))

    def codes(self, images: Sequence[Any], channel_order: str) -> np.ndarray:
        return codes_of(self.framing.of(images, channel_order))[0]

    def describe(self) -> Description:
        common, (width, height) = super().describe(), self.framing.size
        labels = np.array(common.facts["classes"], object)
        flags = zip(AUGMENTATIONS, self.augmented.T, strict=True)
        augmented = {name: labels[own].tolist() for name, own in flags}
        counts = [f"{name} {len(own):,}" for name, own in augmented.items()]
        rows = [("Image size", f"{width}x{height}"), ("Classes augmented", ", ".join(counts))]
        facts = common.facts | {"size": [width, height], "augmented": augmented}
        return common._replace(facts=facts, rows=[*rows, *common.rows])

    def to_state(self) -> dict[str, Any]:
        size, value_range = self.framing
        return super().to_state() | {
            "size": size,
            "value_range": value_range and tuple(value_range),
            "augmented": self.augmented,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        (width, height), augmented = state["size"], state["augmented"]
        fits = [
            type(one) is int and SHORTEST_SIDE <= one <= LONGEST_SIDE for one in (width, height)
        ]
        require(all(fits), "its size is impossible")
        _, edges = codes_of(np.zeros((1, 1, SHORTEST_SIDE, SHORTEST_SIDE), np.uint8))
        classes, stack, repeats = cls.shared_fields(state, edges, int(edges[N_COARSE]))
        is_sound = augmented.dtype == bool and augmented.shape == (len(classes), len(AUGMENTATIONS))
        require(is_sound, "its augmentation is damaged")
        framing = Framing((width, height), ValueRange.from_state(state))
        return cls(classes, stack, repeats, framing, augmented)
