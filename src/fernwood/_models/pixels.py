"""A trained pixel forest: labels, probabilities, objects and joints from an image or a volume."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._data.images.planes import is_path
from .._data.images.profile import Profile
from .._data.images.scaling import Scaling
from .._data.images.scribbles import WHITE
from .._data.images.volumes import Axes, by_frame, name_of, shape_of
from .._engine.arrays import require, widened
from .._engine.pixels import shells
from .._engine.pixels.despeckle import Despeckler
from .._engine.pixels.families import family_from_state
from .._engine.pixels.forest import DEEPEST, MOST_CLASSES, PixelTrees
from .._engine.pixels.joints import Camera, propose_joints
from .._engine.pixels.prediction import LANES, PixelPredictor, probabilities_of, strongest
from .._io.images import disk_arrays
from .._parameters import Rule, number
from .._text import counted
from .._warnings import warn
from .model import Description, ImageModel

# Ratios of an image's mean depth to that of training, or their inverses.
_FAR = 8  # draws a warning
_OTHER_UNIT = 32  # is taken for another unit, such as metres for millimetres

SPACING = Rule(
    lambda value: (
        isinstance(value, tuple | list | np.ndarray)
        and all(map(number(1e-12, 1e12).accepts, value))
    ),
    "a positive size for each spatial axis",
)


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
    canvas: int | None = None  # the value around strokes, if it was found to mean no label
    background: int = 0  # the place among the classes of the one that holds no objects
    least_size: float | None = (
        None  # of numbered objects, in pixels. The trees then vote for shells
    )
    spacing: tuple[float, ...] | None = None  # of the training images

    kind = "segmenter"
    noun = "PixelForest"

    @property
    def is_depth(self) -> bool:
        return self.scaling.kind == "depth"

    @property
    def reach(self) -> tuple[int, ...]:
        return self.predictor.family.reach[-self.axes.n_spatial :]

    @property
    def n_scales(self) -> int:
        return len(getattr(self.predictor.family, "steps", ()))

    @property
    def has_instances(self) -> bool:
        return self.least_size is not None

    def predict(self, images: Any, n_threads: int) -> Any:
        """The labels of an array or a file. A list gives a list."""
        return for_each(images, partial(self._labelled, False, n_threads))

    def predict_proba(self, images: Any, n_threads: int) -> Any:
        return for_each(images, partial(self._labelled, True, n_threads))

    def write_labels(self, image: Any, path: Path, n_threads: int) -> None:
        """With no more than some tiles in memory."""
        from .._io.images.volumes import write_volume

        if path.suffix.lower() not in (".npy", ".tif", ".tiff") or not path.parent.is_dir():
            raise ValueError(f"{path} must end in .npy or .tif, and be in a folder that exists.")
        if isinstance(image, list | tuple):
            raise ValueError("One output takes the labels of one image, not those of a list.")
        if is_path(image) and path.exists() and Path(image).exists() and path.samefile(image):
            raise ValueError(f"The labels would replace the image {path}; give another output.")
        frames, axes = self.axes.frames(image, name := name_of(image, "image"), path.parent)
        labels = disk_arrays.zeros(shape_of(frames, axes), self.classes.dtype, path.parent)
        for frame, own in zip(frames, by_frame(labels, frames, axes), strict=True):
            self.fill(frame, name, own, None, n_threads, path.parent)
        write_volume(path, labels, axes)

    def fill(
        self,
        pixels: Any,
        name: str,
        labels: Any,
        shares: Any,
        n_threads: int,
        scratch: Path | None = None,
    ) -> None:
        """Write the labels and the probabilities of a user's values into zeros. Either may be None.

        What is large and only needed for a while goes to a file in the folder `scratch`.
        """
        if self.is_depth and any(
            isinstance(one, disk_arrays.DiskArray) for one in (labels, shares)
        ):
            whole = [None if one is None else np.asarray(one) for one in (labels, shares)]
            self.fill(pixels, name, whole[0], whole[1], n_threads)
            for target, values in zip((labels, shares), whole, strict=True):
                if target is not None:
                    target[:] = values
            return
        if self.is_depth and shares is not None:
            shares[..., self.classes.searchsorted(0)] = 1

        def use(where: Any, sums: np.ndarray) -> None:
            if self.has_instances:
                sums = shells.as_two_classes(sums)
            if shares is not None:
                shares[where] = sums = probabilities_of(sums)
            if labels is not None:
                labels[where] = self.classes[strongest(sums)]

        zeros = partial(disk_arrays.zeros, folder=scratch) if scratch else np.zeros
        self.predictor.visit(self.scaled(pixels, name), use, n_threads, zeros)

    def scaled(self, pixels: Any, name: str) -> Any:
        """A user's values as those that the trees test."""
        if disk_arrays.is_large(pixels.shape, pixels.dtype) and not self.is_depth:
            return self.scaling.deferred(pixels, name)
        pixels = self.scaling.applied(np.asarray(pixels), name)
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

    def _labelled(self, as_shares: bool, n_threads: int, image: Any, name: str) -> np.ndarray:
        frames, axes = self.axes.frames(image, name)
        more, dtype = (self.classes.shape, np.float32) if as_shares else ((), self.classes.dtype)
        result = np.zeros(shape_of(frames, axes) + more, dtype)
        for frame, own in zip(frames, by_frame(result, frames, axes), strict=True):
            labels, shares = (None, own) if as_shares else (own, None)
            self.fill(frame, name, labels, shares, n_threads)
        return result

    def sizes(self) -> dict[str, int]:
        return self.predictor.trees.counts()

    def describe(self) -> Description:
        classes, n_channels = self.classes.tolist(), self.predictor.family.n_inputs
        facts = {"classes": classes, "n_channels": n_channels, "reach": list(self.reach)}
        facts |= {"n_scales": self.n_scales, "instances": self.has_instances}
        tests = f"{counted(n_channels, 'channel')}, up to {max(self.reach)} pixels away"
        tests += f", at {counted(self.n_scales, 'scale')} in any direction" * bool(self.n_scales)
        rows, names = [("Tests", tests)], list(classes)
        if classes[-1] > 255:
            from .._io.images.labels import are_colours, colours_of

            if are_colours(self.classes):
                codes = (bytes(one).hex() for one in colours_of(self.classes).T.tolist())
                names = [f"{one} (#{code})" for one, code in zip(classes, codes, strict=True)]
        if not self.is_depth:
            facts["background"] = classes[self.background]
            how = "at the borders that were learned" if self.has_instances else "by shape"
            rows.append(("Objects", f"all but class {names[self.background]}, parted {how}"))
        return Description(facts | self.sizes(), rows, classes=[names])

    def to_state(self) -> dict[str, Any]:
        family, trees, votes, n_classes, depths, despeckler, is_hasty = self.predictor
        kind, ranges, profile, follows_light = self.scaling
        return {
            "axes": list(self.axes),
            "scaling": {"kind": kind, "ranges": ranges, "profile": profile and profile.to_state()},
            "follows_light": follows_light,
            "classes": self.classes,
            "family": family._asdict(),
            "trees": trees.to_state(),
            "votes": votes[:, :n_classes].copy(),
            "pauses": list(depths),
            "is_scribbled": self.canvas is not None,
            "is_on_white": self.canvas == WHITE,
            "despeckler": despeckler and despeckler._asdict(),
            "is_hasty": is_hasty,
            "background": self.background,
            "least_size": self.least_size,
            "spacing": self.spacing,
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
        background, least_size, spacing = _of_objects(state, axes, len(classes))
        n_voted = len(classes) if least_size is None else shells.N_SHELLS
        kind, n_context = state["scaling"]["kind"], len(depths) * (n_voted - 1)
        require(kind in ("bytes", "each", "fixed", "depth"), "its scaling is of an unknown kind")
        family = family_from_state(state["family"], kind == "depth", n_context)
        ranges = widened(state["scaling"]["ranges"], np.float64, (family.n_inputs, 2))
        require(np.isfinite(ranges).all(), "a range is not a number")
        if kind == "depth":
            require(ranges[0, 1] > 0 and axes.n_spatial == 2 and 0 in classes, "it has no depths")
        trees = PixelTrees.from_state(state["trees"], family, n_context)
        votes = widened(state["votes"], np.uint8, (len(trees.is_split), n_voted))
        require(votes.any(axis=1).all(), "a node has no votes")
        votes = np.pad(votes, ((0, 0), (0, -n_voted % LANES)))
        despeckler = Despeckler.from_state(state["despeckler"]) if state.get("despeckler") else None
        is_hasty = state.get("is_hasty") is True
        predictor = PixelPredictor(family, trees, votes, n_voted, depths, despeckler, is_hasty)
        stored = state["scaling"].get("profile")
        profile = None if stored is None else Profile.from_state(stored, family.n_inputs)
        scaling = Scaling(kind, ranges, profile, state.get("follows_light") is True)
        canvas = WHITE if state.get("is_on_white") is True else 0
        unlabeled = canvas if state.get("is_scribbled") is True else None
        return cls(
            axes, scaling, classes.copy(), predictor, unlabeled, background, least_size, spacing
        )


def _of_objects(state: dict[str, Any], axes: Axes, n_classes: int) -> tuple[int, Any, Any]:
    """Older files have none of these."""
    usual = int(np.argmax(state["classes"] == 0))
    background, least_size = state.get("background", usual), state.get("least_size")
    require(type(background) is int and 0 <= background < n_classes, "its background is lost")
    is_sound = least_size is None or (number(0, 1e18).accepts(least_size) and n_classes == 2)
    require(is_sound, "its objects' size is wrong")
    if (spacing := state.get("spacing")) is not None:
        spacing = tuple(spacing)
        require(len(spacing) == axes.n_spatial and SPACING.accepts(spacing), "its spacing is wrong")
    return background, least_size, spacing


def for_each(images: Any, work: Callable[[Any, str], Any]) -> Any:
    """`work` gets an image and its name. A list gives a list."""
    if not isinstance(images, list | tuple):
        return work(images, name_of(images, "image"))
    return [work(image, name_of(image, "image", index)) for index, image in enumerate(images)]
