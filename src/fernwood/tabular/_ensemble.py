"""What scikit-learn's ensembles have in common."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags

from .._data.training_set import TrainingSet
from .._models.base import TableModel
from .._warnings import warn
from ._sklearn.bases import MetaEstimatorMixin


class Ensemble(MetaEstimatorMixin):
    """A sequence of its `estimators_`."""

    estimator_params: tuple[str, ...] = ()  # those of its own parameters that members get
    n_estimators: int

    @property
    def estimators_(self) -> list[Any]:
        raise NotImplementedError

    def __len__(self) -> int:
        return len(self.estimators_)

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.estimators_)

    def __bool__(self) -> bool:
        return True  # before it is fitted too

    def _most_tasks(self) -> int | None:
        return int(self.n_estimators)


def seeded_clone(template: Any, random: np.random.RandomState) -> Any:
    member = clone(template)
    seeded = [name for name in member.get_params() if name.split("__")[-1] == "random_state"]
    return member.set_params(**{name: int(random.randint(2**31)) for name in sorted(seeded)})


def with_input_of(member: Any, tags: Any) -> Any:
    """An ensemble's tags, saying that it takes what its members take."""
    if hasattr(member, "__sklearn_tags__") and not isinstance(member, type):
        own = get_tags(member).input_tags
        tags.input_tags.allow_nan, tags.input_tags.sparse = own.allow_nan, own.sparse
    return tags


def check_warm_start(model: TableModel, n_members: int, n_wanted: int, data: TrainingSet) -> None:
    if n_wanted < n_members:
        raise ValueError(f"warm_start needs n_estimators of {n_members} or more.")
    first, own = model.schema, data.schema
    for name, before, now in zip(own.labels, first.categories, own.categories, strict=False):
        if first.labels == own.labels and (odd := set(before) ^ set(now)):
            raise ValueError(
                f"warm_start needs the categories of the first fit, but only one of the two tables "
                f"has {min(odd, key=str)!r} in column {name!r}; fit on the same rows, or afresh."
            )
    if not (
        first == own
        and model.targets.width == data.targets.width
        and all(map(np.array_equal, model.targets.classes, data.targets.classes))
    ):
        raise ValueError("warm_start needs the columns, categories and classes of the first fit.")
    if n_wanted == n_members:
        warn("warm_start adds no members unless n_estimators rises.")
