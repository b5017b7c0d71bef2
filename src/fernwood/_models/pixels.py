"""A trained pixel forest: labels, probabilities and joints from an image or a volume."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._data.images.profile import Profile
from .._data.images.scaling import Scaling
from .._data.images.volumes import Axes, joined, name_of
from .._engine.arrays import require, widened
from .._engine.pixels.families import family_from_state
from .._engine.pixels.forest import DEEPEST, MOST_CLASSES, PixelTrees
from .._engine.pixels.joints import Camera, propose_joints
from .._engine.pixels.prediction import LANES, PixelPredictor, probabilities_of
from .._parameters import number
from .._text import counted
from .._warnings import warn
from .base import Description, ImageModel

# Ratios of an image's mean depth to that of training, or their inverses.
_FAR = 8  # draws a warning
_OTHER_UNIT = 32  # is taken for another unit, such as metres for millimetres


class Joints(NamedTuple):
    """Where each body part is. A part that is not seen has NaN for its place, and confidence 0.

    Attributes
    ----------
    parts : ndarray of shape (n_parts,)
        The labels: every class but 0.
    positions : ndarray of shape (n_parts, 3)
        To the right, down, and away from the camera, in the unit of the depths.
    pixels : ndarray of shape (n_parts, 2)
        The x and y in the image.
    confidences : ndarray of shape (n_parts,)
        The part's mean probability around its position, from 0 to 1.
    """

    parts: NDArray[Any]
    positions: NDArray[np.float64]
    pixels: NDArray[np.float64]
    confidences: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class PixelModel(ImageModel):
    """`pixels` are always (channels, depth, height, width)."""

    axes: Axes
    scaling: Scaling
    classes: np.ndarray
    predictor: PixelPredictor
    is_scribbled: bool = False  # 0 was found to mean no label

    kind = "segmenter"
    noun = "PixelForest"

    @property
    def is_depth(self) -> bool:
        return self.scaling.kind == "depth"

    @property
    def reach(self) -> tuple[int, ...]:
        return self.predictor.family.reach[-self.axes.n_spatial :]

    def predict(self, images: Any, n_threads: int) -> Any:
        """The labels of an array or a file. A list gives a list."""
        return self._for_each(images, self.labels, n_threads)

    def predict_proba(self, images: Any, n_threads: int) -> Any:
        return self._for_each(images, self.probabilities, n_threads)

    def scaled(self, pixels: np.ndarray, name: str) -> np.ndarray:
        """A user's values as those that `labels` and `probabilities` take."""
        pixels = self.scaling.applied(pixels, name)
        if self.is_depth and (some := pixels[..., ::4, ::4]).any():
            ratio = float(some.sum() / np.count_nonzero(some))
            if 0 < ratio < 1 / _OTHER_UNIT or _OTHER_UNIT < ratio < np.inf:
                unit = 10.0 ** np.rint(np.log10(ratio))
                pixels, ratio = np.divide(pixels, unit, dtype=np.float32), ratio / unit
            if not 1 / _FAR < ratio < _FAR:
                warn(
                    f"{name} has depths about {ratio:.3g} times those of training; check its unit."
                )
        return pixels

    def labels(self, pixels: np.ndarray, n_threads: int) -> np.ndarray:
        labels = np.zeros(pixels.shape[1:], self.classes.dtype)

        def use(where: Any, sums: np.ndarray) -> None:
            labels[where] = self.classes[sums.argmax(axis=-1)]

        self.predictor.visit(pixels, use, n_threads)
        return labels

    def probabilities(self, pixels: np.ndarray, n_threads: int) -> np.ndarray:
        result = np.zeros((*pixels.shape[1:], len(self.classes)), np.float32)
        if self.is_depth:
            result[..., self.classes.searchsorted(0)] = 1

        def use(where: Any, sums: np.ndarray) -> None:
            result[where] = probabilities_of(sums)

        self.predictor.visit(pixels, use, n_threads)
        return result

    def joints(
        self,
        image: Any,
        focal_length: Any,
        principal_point: Any,
        bandwidth: float | None,
        push: float,
        n_threads: int,
    ) -> Joints:
        if not self.is_depth:
            raise ValueError("joints needs a forest with features='depth'.")
        depth = self.axes.image(image, name := name_of(image, "depth image"))
        camera = Camera.of(depth.shape[2:], focal_length, principal_point)
        if bandwidth is not None and not number(1e-12, 1e12).accepts(bandwidth):
            raise ValueError(f"bandwidth must be a positive distance, not {bandwidth!r}.")
        if not number(0, 1e12).accepts(push):
            raise ValueError(f"push must be a distance of 0 or more, not {push!r}.")
        tiles = [(np.empty((0, 2), int), np.empty((0, len(self.classes))))]

        def use(where: Any, sums: np.ndarray) -> None:
            tiles.append((np.column_stack(where[:0:-1]), probabilities_of(sums)))

        self.predictor.visit(self.scaled(depth, name), use, n_threads)
        places, probabilities = map(np.concatenate, zip(*tiles, strict=True))
        depths = depth[0, 0, places[:, 1], places[:, 0]].astype(np.float64)
        is_part = self.classes != 0
        positions, confidences = propose_joints(
            places, depths, probabilities.T[is_part], camera, bandwidth
        )
        pixels = positions[:, :2] / positions[:, 2:] * camera.focal_length + camera.principal_point
        positions *= 1 + push / np.linalg.norm(positions, axis=1, keepdims=True)
        return Joints(self.classes[is_part], positions, pixels, confidences)

    def _for_each(self, images: Any, work: Callable[..., np.ndarray], n_threads: int) -> Any:
        is_list, results = isinstance(images, list | tuple), []
        for index, image in enumerate(images if is_list else [images]):
            name = name_of(image, "image", index if is_list else None)
            frames, axes = self.axes.frames(image, name)
            of_frames = [work(self.scaled(frame, name), n_threads) for frame in frames]
            results.append(joined(of_frames, axes))
        return results if is_list else results[0]

    def sizes(self) -> dict[str, int]:
        return self.predictor.trees.counts()

    def describe(self) -> Description:
        classes, n_channels = self.classes.tolist(), self.predictor.family.n_inputs
        facts = {"classes": classes, "n_channels": n_channels, "reach": list(self.reach)}
        tests = f"{counted(n_channels, 'channel')}, up to {max(self.reach)} pixels away"
        return Description(facts | self.sizes(), [("Tests", tests)], classes=[classes])

    def to_state(self) -> dict[str, Any]:
        family, trees, votes, n_classes, depths = self.predictor
        kind, ranges, profile = self.scaling
        return {
            "axes": list(self.axes),
            "scaling": {"kind": kind, "ranges": ranges, "profile": profile and profile.to_state()},
            "classes": self.classes,
            "family": family._asdict(),
            "trees": trees.to_state(),
            "votes": votes[:, :n_classes].copy(),
            "pauses": list(depths),
            "is_scribbled": self.is_scribbled,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        axes, classes = Axes(*state["axes"]), state["classes"]
        depths = tuple(state["pauses"])
        require(all(type(number) is int for number in (*axes, *depths)), "a count is not whole")
        require(axes.n_spatial in (2, 3) and axes.channel in (0, -1), "its axes are wrong")
        are_in_range = len(depths) < 8 and all(0 < one <= DEEPEST for one in depths)
        require(are_in_range, "a context depth is wrong")
        is_sound = classes.ndim == 1 and classes.dtype.kind in "biu"
        is_sound = is_sound and 1 < len(classes) <= MOST_CLASSES
        require(is_sound and (classes[1:] > classes[:-1]).all(), "its classes are wrong")
        kind, n_context = state["scaling"]["kind"], len(depths) * (len(classes) - 1)
        require(kind in ("bytes", "each", "fixed", "depth"), "its scaling is of an unknown kind")
        family = family_from_state(state["family"], kind == "depth", n_context)
        ranges = widened(state["scaling"]["ranges"], np.float64, (family.n_inputs, 2))
        require(np.isfinite(ranges).all(), "a range is not a number")
        if kind == "depth":
            require(ranges[0, 1] > 0 and axes.n_spatial == 2 and 0 in classes, "it has no depths")
        trees = PixelTrees.from_state(state["trees"], family, n_context)
        votes = widened(state["votes"], np.uint8, (len(trees.is_split), len(classes)))
        require(votes.any(axis=1).all(), "a node has no votes")
        votes = np.pad(votes, ((0, 0), (0, -len(classes) % LANES)))
        predictor = PixelPredictor(family, trees, votes, len(classes), depths)
        stored = state["scaling"].get("profile")
        profile = None if stored is None else Profile.from_state(stored, family.n_inputs)
        scaling, is_scribbled = Scaling(kind, ranges, profile), state.get("is_scribbled") is True
        return cls(axes, scaling, classes.copy(), predictor, is_scribbled)
