"""Several models at once."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from .._docstrings import documented
from .._engine.ransac.several.search import MOST_MODELS, find_structures
from .._parameters import NONE, whole
from . import _cameras, _shapes, _transforms, _user_models
from ._result import Result
from ._tasks import Task

# A task takes its function's parameters, by the same names.
_TASKS: dict[Callable[..., Result], Callable[..., Task]] = {
    _shapes.line: _shapes.LineTask,
    _shapes.circle: _shapes.CircleTask,
    _shapes.plane: _shapes.PlaneTask,
    _transforms.rigid: _transforms.RigidTask,
    _transforms.similarity: _transforms.SimilarityTask,
    _transforms.affine: _transforms.AffineTask,
    _transforms.homography: _transforms.HomographyTask,
    _transforms.fundamental: _transforms.FundamentalTask,
    _cameras.essential: _cameras.EssentialTask,
    _cameras.pose: _cameras.PoseTask,
    _user_models.fit: _user_models.PythonTask,
}


@documented()
def find_all(
    function: Callable[..., Result],
    *arguments: Any,
    max_models: int | None = None,
    min_inliers: int | None = None,
    **keywords: Any,
) -> list[Result]:
    """Find every model that the points hold, and give each point to at most one.

    Parameters
    ----------
    function : callable
        Any other function of this module, such as `plane`.
    *arguments
        Its points, and its cameras if it has any.
    max_models : int or None
        Keep only so many of the largest, up to 100.
    min_inliers : int or None
        Leave out the models with fewer points.
    **keywords
        The function's own. Without a `threshold`, each model gets one that suits its noise.

    Returns
    -------
    list of Result
        From the most inliers to the fewest; empty if the points have no structure.

    Examples
    --------
    >>> import fernwood as fw
    >>> x = np.random.default_rng(0).uniform(0, 100, 50)
    >>> points = np.c_[x, np.where(np.arange(50) < 30, x, 80 - x / 2)]
    >>> [int(found.inliers.sum()) for found in find_all(fw.ransac.line, points, random_state=0)]
    [30, 20]
    """
    if not any(function is known for known in _TASKS):
        names = ", ".join(known.__name__ for known in _TASKS)
        raise TypeError(f"find_all first takes one of these functions of fw.ransac: {names}.")
    for name, value, rule in (
        ("max_models", max_models, whole(1, MOST_MODELS) | NONE),
        ("min_inliers", min_inliers, whole(1) | NONE),
    ):
        if not rule.accepts(value):
            raise ValueError(f"{name} must be {rule.wording}; got {value!r}.")
    call = inspect.signature(function).bind(*arguments, **keywords)
    call.apply_defaults()
    task, results = _TASKS[function](**call.arguments), []
    with np.errstate(over="ignore", invalid="ignore"):  # wild points are outliers
        found, owned = find_structures(task, max_models or MOST_MODELS, min_inliers or 0)
    for one, rows in zip(found, owned, strict=True):
        inliers = np.zeros(task.size, bool)
        inliers[rows if task.order is None else task.order[rows]] = True
        results.append(task.result(one.model, inliers, one.threshold, one.alternative))
    return results
