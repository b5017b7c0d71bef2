"""Boosted members as plain values and a few arrays; and back, with every index checked."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._data.schema import Schema
from .._engine.arrays import joined, narrowed, require, separated, widened
from .._engine.boosting.additive_model import AdditiveModel, Member
from .._engine.boosting.inputs import Standardizer
from .._engine.boosting.learners.shapes import LARGEST, SIGNED, ShapePartition, Shapes
from .._engine.boosting.partitions import MAX_FERN_PARTS, FernPartition, Partition, TreePartition
from .._engine.trees.tree import trees_from_state, trees_to_state
from ..flavors import Flavor, Reweight
from ._members import EstimatorPartition


def parts_of_chains(additive_models: Sequence[AdditiveModel]) -> dict[str, Any]:
    members = [member for additive_model in additive_models for member in additive_model.members]
    partitions: list[Any] = [member.partition for member in members]
    parts: dict[str, Any] = {
        "n_members": narrowed(
            np.array([len(additive_model.members) for additive_model in additive_models])
        ),
        "steps": np.concatenate([additive_model.steps for additive_model in additive_models]),
        "errors": np.array([member.error for member in members]),
        "values": joined([np.empty(0) if one.values is None else one.values for one in members]),
    }
    if isinstance(partitions[0], FernPartition):  # each stores only its newest part
        parts["keys"] = joined([fern.keys for fern in partitions])
        partitions = [fern.parts[-1] for fern in partitions]
    if isinstance(partitions[0], TreePartition):
        return parts | {"trees": trees_to_state([leaves.tree for leaves in partitions])}
    if isinstance(partitions[0], EstimatorPartition):
        return parts | {"models": [list(leaves) for leaves in partitions]}
    shapes = {
        name: joined([getattr(leaves.shape, name) for leaves in partitions])
        for name in ("axes", "centres", "matrices")
    }
    edges = joined([leaves.edges for leaves in partitions])
    return parts | {"shapes": shapes | {"edges": edges, "norm": partitions[0].shape.norm}}


def chains_from(
    parts: dict[str, Any],
    schema: Schema,
    standardizer: Standardizer | None,
    n_votes: int,
    flavor: Flavor | None,
) -> list[AdditiveModel]:
    """`n_votes` is the number of classes that a member chooses among; 0 for quantities."""
    sizes = widened(parts["n_members"], np.int32, (parts["n_members"].size,)).tolist()
    require(sizes and min(sizes) > 0, "it has no members")
    count = sum(sizes)
    steps, errors = (widened(parts[name], np.float64, (count,)) for name in ("steps", "errors"))
    require(np.isfinite([steps, errors]).all(), "a step is not a number")
    partitions = _partitions(parts, schema, standardizer, n_votes, count)
    require(len(partitions) == count, "a member is missing")
    if "keys" in parts:
        require(isinstance(flavor, Reweight) and len(sizes) == 1, "its members do not suit it")
        partitions = _ferns(partitions, parts["keys"], getattr(flavor, "n_reused", MAX_FERN_PARTS))
    all_values = separated(parts["values"], np.int64 if n_votes > 2 else np.float64, count)
    members = []
    for partition, values, error in zip(partitions, all_values, errors.tolist(), strict=True):
        require(len(values) == partition.n_leaves, "a member's values do not suit its cells")
        require(len(values) or not n_votes, "a member has no cells")
        require(n_votes <= 2 or values.max() < n_votes, "a member votes for an unknown class")
        members.append(Member(partition, values if len(values) else None, error))
    ends = np.cumsum(sizes)
    spans = [slice(end - size, end) for end, size in zip(ends, sizes, strict=True)]
    return [AdditiveModel(members[span], steps[span]) for span in spans]


def _partitions(
    parts: dict[str, Any],
    schema: Schema,
    standardizer: Standardizer | None,
    n_votes: int,
    count: int,
) -> list[Partition]:
    if "trees" in parts:
        class_starts = np.array([0, n_votes] if "classes" in parts["trees"] else [], np.int64)
        return list(
            map(
                TreePartition,
                trees_from_state(parts["trees"], schema.n_categories, class_starts, 1),
            )
        )
    if "models" in parts:
        models = [EstimatorPartition(*fields) for fields in parts["models"]]
        require(all(hasattr(leaves.model, "predict") for leaves in models), "a member is no model")
        return list(models)
    shapes, found = parts["shapes"], []
    require(
        standardizer is not None and shapes["norm"] in range(LARGEST + 1), "its shapes are unknown"
    )
    assert standardizer is not None
    numbers = [
        separated(shapes[name], np.float64, count) for name in ("centres", "matrices", "edges")
    ]
    for axes, centre, matrix, edges in zip(
        separated(shapes["axes"], np.int64, count), *numbers, strict=True
    ):
        n_lines = 1 if shapes["norm"] == SIGNED else len(axes)
        require((axes < len(standardizer.column)).all(), "a shape reads an axis that is not there")
        require(len(centre) == len(axes), "a shape's centre is of the wrong size")
        require(len(matrix) == n_lines * len(axes), "a shape's matrix is of the wrong size")
        matrices = matrix.reshape(1, n_lines, len(axes))
        found.append(
            ShapePartition(Shapes(axes[None], centre[None], matrices, int(shapes["norm"])), edges)
        )
    return list(found)


def _ferns(newest: list[Partition], keys: dict[str, np.ndarray], n_reused: int) -> list[Partition]:
    ferns: list[Partition] = []
    for last, own in enumerate(separated(keys, np.int64, len(newest))):
        require(len(own), "a member has no cells")
        ferns.append(FernPartition(newest[max(0, last + 1 - n_reused) : last + 1], own))
    return ferns
