"""What a PixelForest has learned."""

from typing import Any, NamedTuple, Self

import numpy as np

from .._data.images.profile import Profile
from .._data.images.scaling import Scaling
from .._data.images.volumes import Axes
from .._engine.arrays import require, widened
from .._engine.pixels.families import family_from_state
from .._engine.pixels.forest import DEEPEST, PixelTrees
from .._engine.pixels.prediction import LANES, PixelPredictor, probabilities_of
from .._engine.pixels.training import UNLABELED
from .._warnings import warn

# A usual depth this many times that of training, or so much less.
_FAR, _OTHER_UNIT = 8, 32


class FittedPixels(NamedTuple):
    axes: Axes
    scaling: Scaling
    classes: np.ndarray
    predictor: PixelPredictor
    is_scribbled: bool = False  # 0 was found to mean no label

    def scaled(self, pixels: np.ndarray, name: str) -> np.ndarray:
        pixels = self.scaling.applied(pixels, name)
        if self.scaling.kind == "depth" and (some := pixels[..., ::4, ::4]).any():
            ratio = float(some.sum() / np.count_nonzero(some))
            if (
                0 < ratio < 1 / _OTHER_UNIT or _OTHER_UNIT < ratio < np.inf
            ):  # metres for millimetres, say
                unit = 10.0 ** np.rint(np.log10(ratio))
                pixels, ratio = np.divide(pixels, unit, dtype=np.float32), ratio / unit
            if not 1 / _FAR < ratio < _FAR:
                warn(
                    f"{name} has depths about {ratio:.3g} times those of training; check its unit."
                )
        return pixels

    def labels(self, pixels: np.ndarray, n_threads: int) -> np.ndarray:
        labels = np.zeros(pixels.shape[1:], self.classes.dtype)
        for where, sums in self.predictor.tiles(pixels, n_threads):
            labels[where] = self.classes[sums.argmax(axis=-1)]
        return labels

    def probabilities(self, pixels: np.ndarray, n_threads: int) -> np.ndarray:
        result = np.zeros((*pixels.shape[1:], len(self.classes)), np.float32)
        if self.scaling.kind == "depth":
            result[..., self.classes.searchsorted(0)] = 1
        for where, sums in self.predictor.tiles(pixels, n_threads):
            result[where] = probabilities_of(sums)
        return result

    def to_state(self) -> dict[str, Any]:
        family, trees, votes, n_classes, context_depths = self.predictor
        kind, ranges, profile = self.scaling
        return {
            "axes": list(self.axes),
            "scaling": {"kind": kind, "ranges": ranges, "profile": profile and profile.to_state()},
            "classes": self.classes,
            "family": family._asdict(),
            "trees": trees.to_state(),
            "votes": votes[:, :n_classes].copy(),
            "pauses": list(context_depths),
            "is_scribbled": self.is_scribbled,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        axes, classes, context_depths = (
            Axes(*state["axes"]),
            state["classes"],
            tuple(state["pauses"]),
        )
        require(
            all(type(number) is int for number in (*axes, *context_depths)), "a count is not whole"
        )
        require(axes.n_spatial in (2, 3) and axes.channel in (0, -1), "its axes are wrong")
        require(
            len(context_depths) < 8 and all(0 < one <= DEEPEST for one in context_depths),
            "a level is wrong",
        )
        is_sound = (
            classes.ndim == 1 and classes.dtype.kind in "biu" and 1 < len(classes) <= UNLABELED
        )
        require(is_sound and (classes[1:] > classes[:-1]).all(), "its classes are wrong")
        kind, n_context = state["scaling"]["kind"], len(context_depths) * (len(classes) - 1)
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
        predictor = PixelPredictor(family, trees, votes, len(classes), context_depths)
        stored = state["scaling"].get("profile")
        profile = None if stored is None else Profile.from_state(stored, family.n_inputs)
        scaling, is_scribbled = Scaling(kind, ranges, profile), state.get("is_scribbled") is True
        return cls(axes, scaling, classes.copy(), predictor, is_scribbled)
