"""A `TreeEnsemble` as a Treelite model."""

import os
from typing import TYPE_CHECKING, Any

import numpy as np

from .._engine.arrays import starts_of
from .._engine.trees.structure import Splits
from .._estimator import model_of
from .._io.extras import needing
from .._io.filesystem import write_bytes
from .._models.base import TableModel
from .._models.decision import SMALLEST
from .._models.links import Link
from .._models.tree_ensemble import Term, TreeEnsemble
from ._inputs import legend_with_lookups, tree_ensemble_of

if TYPE_CHECKING:
    import treelite

_POSTPROCESSORS = {
    Link.IDENTITY: "identity",
    Link.EXP: "exponential",
    Link.MEAN: "identity_multiclass",
    Link.SIGMOID: "sigmoid",
    Link.SOFTMAX: "softmax",
}
_ASK_FOR_SCORES = "export to ONNX, or ask for the classes' scores (scores=True, or --scores)"
_UNSUPPORTED_LINKS = {
    Link.NORMALIZE: f"it cannot turn voting='weighted' into probabilities; {_ASK_FOR_SCORES}",
    Link.ONE_VS_REST: (
        f"it cannot scale each class's chance against the rest to add up to 1; {_ASK_FOR_SCORES}"
    ),
    Link.MEDIAN: "it has no weighted median; export to ONNX",
}


def to_treelite(
    model: Any, path: str | os.PathLike[str] | None = None, *, scores: bool = False
) -> "treelite.Model":
    """Convert a model of trees to Treelite.

    It needs the extra `export`.

    Parameters
    ----------
    model : estimator
        A fitted Fernwood tree or forest, or bagged or boosted Fernwood trees.
    path : str or path, default=None
        A file to write the result to, which `treelite.Model.deserialize` reads.
    scores : bool, default=False
        Stop before the step that makes a classifier's probabilities. Treelite lacks that step for
        `voting="weighted"`, and for boosting of each class against the rest. Under a Poisson, gamma
        or Tweedie loss, the scores are the logarithms of the predictions.

    Returns
    -------
    treelite.Model
        It takes what `to_matrix` gives, and predicts an array of shape
        (n_samples, n_outputs, n_classes). Its attribute "fernwood" names the columns and classes.
        It gives no labels, so a threshold and its positive class are only named there.

    Raises
    ------
    ValueError
        If the model is not a sum of trees, or Treelite lacks its last step or its calibration. The
        message says why.

    Examples
    --------
    >>> import treelite
    >>> import fernwood as fw
    >>> tree = fw.DecisionTreeRegressor().fit([[1], [2]], [10, 20])
    >>> exported = fw.export.to_treelite(tree)
    >>> treelite.gtil.predict(exported, fw.export.to_matrix(tree, [[2]])).tolist()
    [[[20.0]]]
    """
    trees = tree_ensemble_of(model, "Treelite cannot hold")
    if trees.link is Link.MEDIAN or (trees.link in _UNSUPPORTED_LINKS and not scores):
        raise ValueError(
            f"Treelite cannot hold this {type(model).__name__}: {_UNSUPPORTED_LINKS[trees.link]}."
        )
    learned, factor, base_scores = model_of(model, TableModel), trees.scale, None
    if learned.decision.calibration:
        slope, floor, biases = learned.decision.calibration
        if not learned.has_logits or floor > SMALLEST:
            raise ValueError(
                f"Treelite cannot hold this {type(model).__name__}: it has no step for the "
                "calibration of votes; export to ONNX, or a model that is not calibrated."
            )
        factor, base_scores = factor * slope, np.diff(biases) if trees.n_scores == 1 else biases
    terms, n_classes = trees.terms(), [len(classes) for classes in trees.targets.classes]
    if not n_classes or trees.link is Link.SIGMOID:
        n_classes = [1] * trees.n_scores
    # A boosted tree that serves one class has a number in each leaf; others have them all.
    is_joint = trees.n_scores > 1 and not trees.link.takes_log_odds
    has_vectors = is_joint or any(np.ptp(term.votes.columns) for term in terms)
    legend = legend_with_lookups(learned)
    builder = _builder(trees, terms, n_classes, has_vectors, scores, legend, base_scores)
    for term in terms:
        values = _vectors(term, n_classes) if has_vectors else term.votes.amounts
        _add_tree(builder, term.splits, (values * factor).tolist())
    exported = builder.commit()
    if path is not None:
        write_bytes(path, exported.serialize_bytes())
    return exported


def _builder(
    trees: TreeEnsemble,
    terms: list[Term],
    n_classes: list[int],
    has_vectors: bool,
    scores: bool,
    legend: dict[str, Any],
    base_scores: np.ndarray | None,
) -> Any:
    with needing("export"):
        from treelite import model_builder

    n_trees, n_targets, most_classes = len(terms), len(n_classes), max(n_classes)
    task = "kBinaryClf" if trees.link is Link.SIGMOID else "kRegressor"
    postprocessor = "identity" if scores else _POSTPROCESSORS[trees.link]
    if most_classes > 1:
        task, postprocessor = "kMultiClf", "identity_multiclass" if scores else postprocessor
    every = -1
    class_of_tree = [int(term.votes.columns[0]) for term in terms]
    if has_vectors:
        class_of_tree = [every if most_classes > 1 else 0] * n_trees
    return model_builder.ModelBuilder(
        threshold_type="float64",
        leaf_output_type="float64",
        metadata=model_builder.Metadata(
            num_feature=len(trees.schema.kinds),
            task_type=task,
            average_tree_output=trees.link is Link.MEAN,
            num_target=n_targets,
            num_class=n_classes,
            leaf_vector_shape=(n_targets, most_classes) if has_vectors else (1, 1),
        ),
        tree_annotation=model_builder.TreeAnnotation(
            n_trees, [every if n_targets > 1 else 0] * n_trees, class_of_tree
        ),
        postprocessor=model_builder.PostProcessorFunc(postprocessor),
        base_scores=[0.0] * (n_targets * most_classes)
        if base_scores is None
        else base_scores.tolist(),
        attributes={"fernwood": legend},
    )


def _vectors(term: Term, n_classes: list[int]) -> np.ndarray:
    """Each leaf's votes, padded for every target to the most classes that one has."""
    sizes, columns, amounts = term.votes
    positions = np.flatnonzero(np.arange(max(n_classes)) < np.array(n_classes)[:, None])
    vectors = np.zeros((len(sizes), len(n_classes) * max(n_classes)))
    vectors[np.repeat(np.arange(len(sizes)), sizes), positions[columns]] = amounts
    return vectors


def _add_tree(builder: Any, splits: Splits, leaf_values: list[Any]) -> None:
    category_starts, split = starts_of(splits.n_categories), 0
    builder.start_tree()
    for node, is_split in enumerate(splits.is_split):
        builder.start_node(node)
        if is_split:
            _add_test(builder, splits, split, category_starts[split])
            split += 1
        else:
            builder.leaf(leaf_values[node - split])
        builder.end_node()
    builder.end_tree()


def _add_test(builder: Any, splits: Splits, split: int, first_category: int) -> None:
    column, missing_left = int(splits.column[split]), bool(splits.missing_left[split])
    children = {
        "default_left": missing_left,
        "left_child_key": 2 * split + 1,
        "right_child_key": 2 * split + 2,
    }
    if n_categories := splits.n_categories[split]:
        categories = splits.categories[first_category : first_category + n_categories].tolist()
        builder.categorical_test(
            column, category_list=categories, category_list_right_child=missing_left, **children
        )
    else:
        builder.numerical_test(column, float(splits.threshold[split]), opname="<=", **children)
