"""An ensemble's score as its members are added one after another."""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._data.member_input import as_members_take_it
from .._data.targets import Targets
from .._engine.arrays import power_of_two_near
from .._estimator import model_of
from .._models.bagging import BaggingModel
from .._models.base import TableModel
from .._models.boosting import BoostingModel
from .._models.ferns import FernsModel
from .._models.tree_ensemble import VOTE_SCALE, TreeEnsemble
from .scored_rows import LabelledRows, Scored, ignore_unseen_categories, some_of

_MOST_POINTS = 60
_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 20_000, 200, 4_000_000


class Curve(NamedTuple):
    counts: list[int]
    scores: list[float]  # accuracy or R², averaged over the outputs
    n_rows: int


def members_of(model: Any) -> tuple[int, str]:
    """How many a model has, and what they are called."""
    sizes = model_of(model, TableModel).sizes()
    for noun in ("rounds", "ferns", "members", "trees"):
        if f"n_{noun}" in sizes:
            return sizes[f"n_{noun}"], noun
    return 1, "members"


def learning_curve(model: Any, scored: Scored) -> Curve | None:
    """On a sample of the rows. None if they have no R²."""
    fitted, n_members = model_of(model, TableModel), members_of(model)[0]
    width = max(fitted.targets.width, len(fitted.schema.kinds), n_members)
    most_rows = np.clip(_MOST_CELLS // width, _FEWEST_ROWS, _MOST_ROWS)
    chosen = scored.chosen[some_of(len(scored.chosen), most_rows)]
    rows, counts = scored.rows.take(chosen), _counts(n_members)
    if scored.source == "out-of-bag":
        stages = _out_of_bag_stages(model, scored.rows, chosen, counts)
    elif isinstance(fitted, BoostingModel | FernsModel):
        stages = ((one, slice(None)) for one in fitted.staged_predict(rows.table, counts))
    else:
        means = _mean_votes(model, rows, counts, np.ones((n_members, len(rows)), bool))
        stages = (_guesses(fitted.targets, votes) for votes in means)
    with warnings.catch_warnings():
        ignore_unseen_categories()
        scores = [_score(fitted.targets, rows.truths.T, *stage) for stage in stages]
    return None if np.isnan(scores).all() else Curve(counts, scores, len(rows))


# The (rows, outputs) predictions, and which rows have one.
Stage = tuple[np.ndarray, np.ndarray | slice]


def _counts(n_members: int) -> list[int]:
    """Closer together at the start, where the score changes most."""
    if n_members <= _MOST_POINTS:
        return list(range(1, n_members + 1))
    steps = np.linspace(1, np.sqrt(n_members), _MOST_POINTS) ** 2
    return np.unique(steps.round()).astype(int).tolist()


def _score(outputs: Targets, truths: np.ndarray, guesses: np.ndarray, known: Any) -> float:
    truths, guesses = truths[known], guesses.reshape(truths.shape)[known]
    if len(truths) == 0:
        return np.nan
    if outputs.classes:
        return float(np.mean(truths == guesses))
    units = [power_of_two_near(size) for size in np.abs(truths).max(axis=0)]
    truths, guesses = truths / units, guesses / units
    if not np.ptp(truths, axis=0).all():
        return np.nan
    return float(1 - np.mean(np.square(guesses - truths).mean(axis=0) / truths.var(axis=0)))


def _guesses(outputs: Targets, votes: np.ndarray) -> Stage:
    guesses = outputs.labels(outputs.likeliest(votes)) if outputs.classes else votes
    return guesses, ~np.isnan(votes[:, 0])


def _out_of_bag_stages(
    model: Any, training: LabelledRows, chosen: np.ndarray, counts: list[int]
) -> Iterator[Stage]:
    fitted = model._model
    is_out = np.array([sample.counts()[chosen] == 0 for sample in fitted.samples])
    for votes in _mean_votes(model, training.take(chosen), counts, is_out):
        yield _guesses(fitted.targets, votes)


def _mean_votes(
    model: Any, rows: LabelledRows, counts: list[int], may_vote: np.ndarray
) -> Iterator[np.ndarray]:
    """Of a forest's or a bag's first members. `may_vote` is (members, rows); NaN if none does."""
    fitted = model_of(model, TableModel)
    totals = np.zeros((len(rows), fitted.targets.width))
    for count, votes in zip(counts, _added_votes(model, rows, counts, may_vote), strict=True):
        totals += votes
        with np.errstate(invalid="ignore"):
            if fitted.targets.classes:
                means = fitted.targets.shares(totals.copy())
            else:
                means = totals / (may_vote[:count].sum(axis=0)[:, None] * VOTE_SCALE)
        yield means


def _added_votes(
    model: Any, rows: LabelledRows, counts: list[int], may_vote: np.ndarray
) -> Iterator[np.ndarray]:
    """The summed votes of the members from each count to the next."""
    fitted = model._model
    batches = map(range, [0, *counts], counts)
    forest = fitted.forest if isinstance(fitted, BaggingModel) else fitted
    if isinstance(forest, TreeEnsemble):
        predictor = forest.predictor()
        binned, abstains = predictor.bin_rows(rows.matrix), ~may_vote
        yield from (predictor.totals_of(binned, trees, abstains) for trees in batches)
        return
    table = as_members_take_it(rows.table, fitted.schema, rows.matrix)
    for members in batches:
        totals = np.zeros((len(rows), fitted.targets.width))
        for one in members:
            totals += fitted.votes(one, table, None) * may_vote[one, :, None] * VOTE_SCALE
        yield totals
