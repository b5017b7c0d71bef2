"""The SHAP values of a model of tables, on its own columns and in the units of its answer."""

import numpy as np

from .._data.schema import Schema
from .._engine.trees.predict.shapley import ShapTree, expected_totals, shapley_values
from .._runtime.threads import thread_count
from .base import NoTreeEnsembleError, TableModel
from .links import Link

_NOT_SUMS = {
    Link.NORMALIZE: "voting='weighted' divides one sum by another; set voting='average'",
    Link.MEDIAN: "its prediction is a median, not a sum; shap.Explainer can sample its predict",
}


class Explainer:
    """Its *answers* are the targets, or the classes; boosting of two has one, for the second."""

    def __init__(self, model: TableModel) -> None:
        try:
            trees = model.tree_ensemble()
            if trees.link in _NOT_SUMS:
                raise NoTreeEnsembleError(_NOT_SUMS[trees.link])
        except NoTreeEnsembleError as error:
            refusal = f"There are no exact SHAP values for this {model.name}: {error}."
            raise ValueError(refusal) from None
        self.model, self.link, self._trees = model, trees.link, trees
        self._terms = [ShapTree.of(*term) for term in trees.terms()]
        self.base_values = self._as_answers(expected_totals(self._terms, trees.n_scores))

    def values(self, matrix: np.ndarray) -> np.ndarray:
        """The (rows, columns, answers) values, for what the model's `extended` gives."""
        arguments = self._trees.n_scores, thread_count(self._trees.n_jobs)
        values = shapley_values(self._terms, matrix, *arguments)
        return self._as_answers(self.model.on_own_columns(values))

    def _as_answers(self, scores: np.ndarray) -> np.ndarray:
        if self.link.takes_log_odds:  # decisions are linear in the scores, so their parts are too
            return self.model.decisions(scores.reshape(-1, scores.shape[-1])).reshape(scores.shape)
        return scores / len(self._trees.trees) if self.link is Link.MEAN else scores


def shown_values(schema: Schema, matrix: np.ndarray) -> np.ndarray:
    """An encoded table as objects: numbers, categories and dates, and None for a missing one."""
    shown = np.full(matrix.shape, None)
    for index, (kind, categories) in enumerate(zip(schema.kinds, schema.categories, strict=True)):
        is_known = ~np.isnan(matrix[:, index])
        values = matrix[is_known, index]
        if kind == "category":
            values = np.array(list(map(str, categories)), object)[values.astype(int)]
        elif kind == "date":
            times = np.round(values * 1e6).astype("datetime64[us]")
            days = times.astype("datetime64[D]")
            values = days if (days == times).all() else times
        shown[is_known, index] = values.astype(object)
    return shown
