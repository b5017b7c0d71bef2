"""A training set, made ready for boosters: binned, its categories encoded, its target rescaled."""

import copy
import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._data.targets import class_weights, row_weights, target_matrix
from ..._data.training_set import TrainingSet
from ..._engine.arrays import require
from ..._engine.gradient_boosting.binning import Feature, bin_table, binned
from ..._engine.gradient_boosting.booster import MOST_ROWS, Booster
from ..._engine.gradient_boosting.encoding import Encoder, Keys, draw_folds, telling_pairs
from ..._engine.gradient_boosting.forest import Forest, averaged
from ..._engine.gradient_boosting.losses import GIVEN, Loss
from ..._engine.gradient_boosting.workspace import Constraints, Params
from ..._engine.ranks import Matrix
from ..._io.columns import positions_in
from ..._models.gradient_boosting import MOST_ENCODED_CLASSES, GradientBoostingModel, Rounds

_MEAN_BINS = 128
_PILOT, _PILOT_ROUNDS = Params(0.2, 8, l2=5.0), 25
_MOST_CLASSES, _MOST_SCORES = 1000, 500_000_000  # a score and its derivatives take 16 bytes
_FARTHEST = 1e12  # units. Only an outlier of a robust loss, or of `y_val`, can be further out


class Validation(NamedTuple):
    """Rows that the user has set aside."""

    X: Matrix
    y: np.ndarray
    weights: np.ndarray

    @classmethod
    def read(
        cls, data: TrainingSet, X: Any, y: Any, weights: Any, class_weight: Any
    ) -> "Validation | None":
        if X is None and y is None:
            return None
        require(X is not None, "y_val is provided, but X_val was not provided.")
        require(y is not None, "X_val is provided, but y_val was not provided.")
        matrix, classes = data.schema.encode(X), data.targets.classes
        require(matrix.shape[0] > 0, "X_val has no rows.")
        values = target_matrix(y, matrix.shape[0], bool(classes))
        require(values.shape[1] == 1, "y_val must have one column.")
        weights = row_weights(weights, len(values))
        require(weights.any(), "Every row of X_val has a weight of zero.")
        if classes:
            labels = positions_in(classes[0].tolist(), values[:, 0].tolist())
            odd = values[:, 0].tolist()[labels.argmin()]
            require(labels.min() >= 0, f"y_val has the class {odd!r}, which y lacks.")
            values = labels[:, None]
            if class_weight is not None:
                weights = weights * class_weights(class_weight, data.targets, values, weights)
        return cls(matrix, values[:, 0], weights)


class Problem:
    """Its rows are the training rows that have weight, and then any for validation."""

    # What `DistantProblem` does otherwise, since it has no table at hand.
    _bin_table: Any = staticmethod(bin_table)
    _new_booster: Any = Booster

    def __init__(
        self,
        data: TrainingSet,
        validation: Validation | None,
        loss: Loss,
        constraints: Constraints,
        groups: np.ndarray | None,
        max_bins: int,
        n_threads: int,
        earlier: GradientBoostingModel | None = None,
    ) -> None:
        self.data, self.loss, self.constraints, self.groups = data, loss, constraints, groups
        self.validation, self.earlier, self.n_threads = validation, earlier, n_threads
        self.X, self.n_rows, self._max_bins = data.kept_rows, len(data.kept), max_bins
        require(self.n_rows <= MOST_ROWS, f"Gradient boosting takes up to {MOST_ROWS:,} rows.")
        require(
            loss.n_scores <= _MOST_CLASSES and loss.n_scores * self.n_rows <= _MOST_SCORES,
            f"Gradient boosting takes up to {_MOST_CLASSES:,} classes, and {_MOST_SCORES:,} rows "
            "times classes, as it grows trees for each class. A random forest takes more.",
        )
        y, weights = data.of_kept(data.y)[:, 0], data.of_kept(data.weights)
        self.origin, self.unit = loss.origin_and_unit(y)
        self.weight_unit = float((weights / weights.max()).mean() * weights.max())
        if self.weight_unit != 1:
            weights = np.maximum(weights / self.weight_unit, 1e-30)
        self.weights, X = np.require(weights, requirements=["C", "A", "W"]), self.X
        if validation:
            require(loss.takes(validation.y), "y_val has a value that the loss does not take.")
            X, y = _stacked(X, validation.X), np.r_[y, validation.y]
            self.weights = np.r_[weights, validation.weights / validation.weights.max()]
        with np.errstate(over="ignore"):
            self.y = (y / 2 - self.origin / 2) / self.unit * 2
        if loss.kind != GIVEN:
            self.y.clip(-_FARTHEST, _FARTHEST, out=self.y)
        self.intercept = loss.intercept(self.y[: self.n_rows], weights)
        first_scores = np.broadcast_to(self.intercept[:, None], (loss.n_scores, self.n_rows))
        loss.prepare(self.y[: self.n_rows], weights, first_scores)  # so all boosters measure alike
        self.features = self._bin_table(X, weights, max_bins, n_threads)
        self._learn_encoding()

    def booster(self, params: Params, held_out: np.ndarray, n_threads: int) -> Booster:
        """It learns from all training rows but the `held_out` ones."""
        weights = self.weights
        if len(held_out) or self.validation:
            weights = weights.copy()
            weights[held_out] = weights[self.n_rows :] = 0.0
        derived = functools.partial(self._derived_columns, weights[: self.n_rows], params.seed)
        features = self.features + [
            self._binned(*own) for own in enumerate(derived(), self.X.shape[1])
        ]
        scores, n_earlier = np.repeat(self.intercept[:, None], len(self.y), axis=1), 0
        if self.earlier:
            scores, n_earlier = self._earlier_scores(list(derived())), self.earlier.n_stages
        constraints, loss = self._all_constraints, copy.copy(self.loss)
        return self._new_booster(
            features, self.y, weights, scores, loss, params, constraints, n_threads, n_earlier
        )

    def held_out_matrix(self, rows: np.ndarray) -> Matrix:
        """Some training rows with their derived columns, which do not know their targets."""
        derived = self._derived_columns(self.weights[: self.n_rows], 0)
        return self._extended(self.X, derived, rows)

    def loss_of(self, booster: Booster, rows: np.ndarray | slice) -> float:
        values = booster.loss.values(self.y[rows], booster.scores[:, rows])
        return float((values * self.weights[rows]).sum() / self.weights[rows].sum())

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        """A regressor's, in the target's own unit."""
        return (np.exp(scores) if self.loss.link == "log" else scores) * self.unit + self.origin

    def model(self, forests: Sequence[Forest]) -> GradientBoostingModel:
        """The mean of some boosters."""
        factor, shift = self._factor_and_shift()
        trees, sizes = averaged(forests, len(self.intercept), factor)
        rounds = Rounds(trees, sizes, self.intercept * factor + shift)
        if self.earlier:
            before = self.earlier.rounds
            rounds = Rounds(before.trees + trees, np.r_[before.sizes, sizes], before.intercept)
        return GradientBoostingModel(
            self.data.schema, self.data.targets, self.encoder, rounds, self.loss.link
        )

    def _binned(self, column: int, values: np.ndarray) -> Feature:
        """A derived column."""
        return binned(column, values, values[: self.n_rows], min(self._max_bins, _MEAN_BINS))

    def _make_missing(self, feature: Feature, rows: np.ndarray) -> None:
        feature.bins[rows] = len(feature.thresholds) + 1

    def _keys_of(self, first: int, second: int = -1) -> Keys:
        return Keys.of(self.X, first, second)

    def _factor_and_shift(self) -> tuple[float, float]:
        """From a booster's scores to a model's."""
        return (1.0, np.log(self.unit)) if self.loss.link == "log" else (self.unit, self.origin)

    def _learn_encoding(self) -> None:
        n_categories, weights = self.data.schema.n_categories, self.weights[: self.n_rows]
        self._targets = self._encoded_targets() if n_categories.any() else np.empty((1, 0))
        if self.earlier:
            before = self.earlier.encoder
            keys = [self._keys_of(*pair) for pair in before.columns.tolist()]
            values = Encoder.learn(keys, self._targets, weights).values
            require(
                values.shape == before.values.shape and np.allclose(values, before.values),
                "With categories, warm_start needs the rows, weights and loss of the first fit.",
            )
            self._use(keys, before)
            return
        singles = [self._keys_of(column) for column in np.flatnonzero(n_categories > 2).tolist()]
        self._use(singles, Encoder.learn(singles, self._targets, weights))
        flags = [self._keys_of(column) for column in np.flatnonzero(n_categories == 2).tolist()]
        if singles and len(singles + flags) > 1 and not len(self.constraints.interactions):
            pilot = self.booster(_PILOT, np.empty(0, np.intp), self.n_threads)
            with pilot.running():
                pilot.add_rounds(_PILOT_ROUNDS)
            residuals = pilot.gradients()[:, : self.n_rows]
            chosen = singles + telling_pairs(self._keys_of, singles + flags, residuals)
            self._use(chosen, Encoder.learn(chosen, self._targets, weights))

    def _use(self, keys: list[Keys], encoder: Encoder) -> None:
        self._keys, self.encoder, (signs, sets) = keys, encoder, self.constraints
        self._counts = self._counts_of(keys)
        self._derived_validation = np.empty((0, 0))
        # A new row that is like no other has no code, so its place among the names must not count.
        self._strangers = {
            own.columns[0]: np.flatnonzero(counts == 0)
            for own, counts in zip(keys, self._counts, strict=True)
            if own.columns[1] < 0
        }
        for column, rows in self._strangers.items():
            self._make_missing(self.features[column], rows)
        if self.validation and keys:
            self._derived_validation = encoder.extend(self.validation.X)[:, self.X.shape[1] :].T
        sources = encoder.sources[:, 0]
        self._all_constraints = Constraints(
            np.r_[signs, np.zeros_like(sources)] if len(signs) else signs,
            np.ascontiguousarray(np.c_[sets, sets[:, sources]]) if len(sets) else sets,
        )

    def _counts_of(self, keys: list[Keys]) -> Iterable[np.ndarray]:
        return [own.counts_of_others(self.groups) for own in keys]

    def _encoded_targets(self) -> np.ndarray:
        """(outputs, rows), centred."""
        y, weights = self.y[: self.n_rows], self.weights[: self.n_rows]
        targets = y[None]
        if self.data.targets.width > 2:
            counts = np.bincount(y.astype(np.intp), minlength=self.data.targets.width)
            commonest = np.sort(np.argsort(-counts, kind="stable")[:MOST_ENCODED_CLASSES])
            targets = y == commonest[:, None]
        elif self.loss.searches_leaves:  # which outliers must not sway
            targets = np.clip(targets, *np.quantile(y, [0.02, 0.98]))
        return targets - np.average(targets, 1, weights, keepdims=True)

    def _derived_columns(self, weights: np.ndarray, seed: int) -> Iterator[np.ndarray]:
        if not self._keys:
            return
        groups = np.arange(self.n_rows) if self.groups is None else self.groups
        folds = draw_folds(groups, np.random.default_rng(seed))
        beyond = iter(self._derived_validation)
        for keys, counts, width in zip(self._keys, self._counts, self.encoder.widths, strict=True):
            columns = [keys.out_of_fold_means(own, weights, folds) for own in self._targets]
            columns += [counts] * (width - len(self._targets))
            yield from map(np.append, columns, beyond) if self.validation else columns

    def _extended(self, X: Matrix, derived: Iterable[np.ndarray], rows: Any) -> Matrix:
        """These rows as the boosters see them."""
        if not self._keys:
            return X[rows]
        extended = np.column_stack([X[rows], *(own[rows] for own in derived)])
        for column, strangers in self._strangers.items():
            extended[np.isin(np.arange(len(self.y))[rows], strangers), column] = np.nan
        return extended

    def _earlier_scores(self, derived: list[np.ndarray]) -> np.ndarray:
        assert self.earlier is not None
        X = _stacked(self.X, self.validation.X) if self.validation else self.X
        X = self._extended(X, derived, slice(None))
        factor, shift = self._factor_and_shift()
        return np.ascontiguousarray((self.earlier.tree_ensemble().scores(X).T - shift) / factor)


def _stacked(first: Matrix, second: Matrix) -> Matrix:
    if isinstance(first, np.ndarray):
        return np.r_[first, second if isinstance(second, np.ndarray) else second.toarray()]
    from scipy.sparse import vstack

    has_gaps = isinstance(second, np.ndarray) and np.isnan(second).any()
    require(not has_gaps, "With a sparse X, X_val cannot have missing values.")
    return vstack([first, type(first)(second)], "csr")
