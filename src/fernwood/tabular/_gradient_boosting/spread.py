"""Learning how large a regressor's errors are, from its held-out predictions."""

import numpy as np

from ..._data.targets import Targets
from ..._data.training_set import TrainingSet
from ..._engine.gradient_boosting.losses import Tweedie
from ..._engine.gradient_boosting.workspace import NO_CONSTRAINTS, Params
from ..._models.gradient_boosting import Spread, numeric_schema, with_prediction
from .._sklearn.callbacks import Watch
from .folds import held_out_rows
from .members import Member, Stopping, fit_members, held_out_scores
from .problem import Problem

_FEWEST_ROWS, _MOST_ROWS, _N_QUANTILES, _N_FOLDS = 20, 20_000, 1001, 4
_PARAMS = Params(0.15, 8, min_samples_leaf=30, l2=10.0, max_features=0.5)
_FLOOR = 0.05  # of the mean error, so that no predicted size is 0


def learn_spread(problem: Problem, members: list[Member], seed: int) -> Spread | None:
    """None if too few rows were held out."""
    rows, (scores,) = held_out_scores(members)
    if len(rows) < _FEWEST_ROWS:
        return None
    chosen = np.unique(np.linspace(0, len(rows) - 1, _MOST_ROWS).astype(np.intp))
    rows, predicted = rows[chosen], problem.predictions(scores[chosen])
    y, groups = problem.data.y[:, 0], None
    if problem.validation:
        X = problem.encoder.extend(problem.validation.X[rows - problem.n_rows])
        errors = problem.validation.y[rows - problem.n_rows] - predicted
    else:
        X, errors = problem.held_out_matrix(rows), problem.data.of_kept(y)[rows] - predicted
        if problem.groups is not None:
            groups = np.unique(problem.groups[rows], return_inverse=True)[1]
    sizes, weights = np.abs(errors), np.maximum(problem.weights[rows], 1e-30)
    sizes += _FLOOR * (sizes / len(sizes)).sum() or 1.0
    X = with_prediction(X, predicted)
    schema = numeric_schema(list(map(str, range(X.shape[1]))))
    targets, kept = Targets([None], []), np.arange(len(rows))
    data = TrainingSet(schema, targets, X, sizes[:, None], weights, kept)
    of_sizes = Problem(data, None, Tweedie(2.0), NO_CONSTRAINTS, groups, 64, problem.n_threads)
    folds = held_out_rows(of_sizes, 1 / _N_FOLDS, _N_FOLDS, seed)
    plans = [(_PARAMS._replace(seed=seed + index), fold) for index, fold in enumerate(folds)]
    fitted = fit_members(of_sizes, plans, Stopping(100, 10), Watch(), 0)
    rows, (scores,) = held_out_scores(fitted)
    if len(rows) < _FEWEST_ROWS:
        return None
    ratios = errors[rows] / of_sizes.predictions(scores)
    # A new row may fall beyond all of these, so each quantile is taken a little further out.
    shares = np.clip((np.linspace(0, 1, _N_QUANTILES) - 0.5) * (1 + 1 / len(rows)) + 0.5, 0, 1)
    quantiles = np.quantile(ratios, shares, weights=weights[rows], method="inverted_cdf")
    rounds = of_sizes.model([one.forest for one in fitted]).rounds
    return Spread(rounds, quantiles, np.array([y.min(), y.max()]))
