"""The windows that a round learns from. After the first round, half of them are hard ones."""

import numpy as np

from ..._runtime.threads import run_all
from ..detection.backgrounds import Background, Dataset, limited_to
from ..detection.examples import CropShape, Examples
from .voting import Voter

_N_VIEWS, _WINDOWS_A_VIEW = 100, 20  # of the backgrounds; and a view's area
_CHOICE = 2  # windows tried for each one wanted


def positives(
    voter: Voter | None, examples: Examples, count: int, random: np.random.Generator, n_threads: int
) -> np.ndarray:
    """(n, planes, height, width). The hard ones are those with the fewest votes."""
    views = examples.views(count * (_CHOICE if voter else 1), random, n_threads)
    if not voter or len(views) <= count:
        return views
    tried, (width, height) = views[count // 2 :], voter.window
    column = np.ascontiguousarray(tried.swapaxes(0, 1)).reshape(voter.n_planes, -1, width)
    scores = voter.scores(column, n_threads)[height // 2 :: height, width // 2]
    return np.concatenate(
        [views[: count // 2], tried[np.argsort(scores, kind="stable")[: count // 2]]]
    )


def negatives(
    voter: Voter | None, data: Dataset, count: int, random: np.random.Generator, n_threads: int
) -> np.ndarray:
    """The hard ones are the highest peaks of the votes in views of the backgrounds."""
    frame, quota = CropShape(data.examples.crop_shape.window, 1.0), -(-count // _N_VIEWS)
    window, (left, top) = np.array(frame.window), frame.margin

    def search(job: tuple[Background, np.random.Generator]) -> list[tuple[float, np.ndarray]]:
        background, own = job
        part = limited_to(background, _WINDOWS_A_VIEW * window.prod() * own.uniform(1, 4), own)
        view = part.view(
            int(own.integers(16)) // int(own.integers(1, 5)), data.examples.augment, own
        )
        size = np.array(view.planes.shape[:0:-1])
        scale = max(
            np.sqrt(size.prod() / (_WINDOWS_A_VIEW * window.prod())), min(1, *size / window)
        )
        corners = own.random((4 * quota, 2)) * np.maximum(size - scale * window, 0)
        boxes = np.hstack([corners, np.broadcast_to(scale * window, corners.shape)])
        boxes = boxes[view.is_negative(boxes)][: -(-quota // 2) if voter else quota]
        scores = np.full(len(boxes), np.inf)
        if voter:
            peaks, heights = voter.candidates(view.planes, np.array([scale]), 1, 1)
            order = np.argsort(-heights, kind="stable")
            best = order[view.is_negative(peaks[order])][: _CHOICE * quota]
            boxes, scores = np.vstack([boxes, peaks[best]]), np.append(scores, heights[best])
        cuts = [frame.crop(view.planes, box)[:, top:-top, left:-left] for box in boxes]
        return list(zip(scores, cuts, strict=True))

    order = np.resize(random.permutation(len(data.backgrounds)), _N_VIEWS).tolist()
    jobs = list(zip([data.backgrounds[at] for at in order], random.spawn(_N_VIEWS), strict=True))
    found = [one for some in run_all(search, jobs, n_threads) for one in some]
    if not found:
        raise ValueError("The backgrounds are all covered by boxes; give some without the object.")
    return np.array([cut for _, cut in sorted(found, key=lambda one: -one[0])[:count]])
