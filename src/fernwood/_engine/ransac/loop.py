"""LO-RANSAC (Chum, Matas and Kittler): draw a minimal sample, solve it, score the solutions, and
locally optimise each one that beats all earlier minimal solutions.

These kernels reach a problem only through its roles. For a problem written in Python their own
Python functions run instead, so there is one algorithm. They stop and resume at any trial.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._runtime.kernels import inline, kernel
from .problems.roles import refine, solve, squared_residuals
from .sampling import Sampler, draw, trials_needed
from .scoring import Scorer, choose_rows, count_within, sprt_boundary, thin_rows, total_score

BEST, CURRENT, FIRST_SOLUTION = 0, 1, 2  # rows of `models`

_WIDER = 4.0  # a first refinement looks this much further, in squared error
_INNER_SAMPLE = 3  # the size of an inner sample, in minimal samples
_LOCAL_STEPS, _FINAL_STEPS = 4, 12
_LOCAL_PROGRESS, _FINAL_PROGRESS = 1.01, 1 + 1e-5
_SAME_OPTIMUM = 0.002  # scores that differ by less than this share are taken for one model's
_ENOUGH_RETURNS = 2  # restarts in a row that come back to the best model

FIELDS = np.dtype(
    [
        ("limit", "f8"),  # the squared threshold
        ("cutoff", "f8"),  # the squared error at which a point's score ends
        ("confidence", "f8"),
        ("block", "i8"),  # points measured between chances to reject a model
        ("local_rows", "i8"),  # the most to refine on, but for the last time
        ("counts_points", "i8"),  # whether all points weigh 1, so that a count bounds a score
        ("optimizes_locally", "i8"),
        ("n_trials", "i8"),
        ("needed", "f8"),  # trials, given the best model
        ("best_score", "f8"),
        ("n_improvements", "i8"),  # of the best minimal solution, before any refinement
        ("best_minimal_score", "f8"),
        ("slope", "f8"),  # these two are that solution's `sprt_boundary`
        ("margin", "f8"),
    ]
)
STATE = np.dtype((np.record, FIELDS))  # whose fields are attributes in Python too


class Workspace(NamedTuple):
    """All that the kernels keep between calls, but for the models."""

    state: np.ndarray  # one STATE
    sampler: Sampler
    scorer: Scorer


@kernel
def advance(problem: Any, workspace: Workspace, models: np.ndarray, last_trial: int) -> bool:
    """Run trials up to `last_trial`; True once no more are needed."""
    state, sampler, scorer = workspace.state[0], workspace.sampler, workspace.scorer
    while state.n_trials < min(last_trial, state.needed):
        state.n_trials += 1
        draw(sampler, state.n_trials)
        for solution in range(solve(problem, sampler.sample, models[FIRST_SOLUTION:])):
            model = models[FIRST_SOLUTION + solution]
            if not _beats_best_minimal(problem, workspace, model):
                continue
            if state.best_minimal_score > state.best_score:
                _keep(workspace, models, model, state.best_minimal_score)
            if state.optimizes_locally:
                _copy(model, models[CURRENT])
                n_rows = choose_rows(scorer, state.cutoff * _WIDER, state.local_rows)
                _optimize_locally(problem, workspace, models, n_rows, False)
    return state.n_trials >= state.needed


@kernel
def polish(problem: Any, workspace: Workspace, models: np.ndarray, n_restarts: int) -> None:
    """Inner RANSAC on small non-minimal samples of the best model's inliers; then refine on all.

    The scorer is left with the best model's errors.
    """
    state, scorer = workspace.state[0], workspace.scorer
    n_returns, is_final = 0, False
    squared_residuals(problem, models[BEST], 0, scorer.errors)
    while not is_final:
        is_final = n_restarts == 0 or n_returns == _ENOUGH_RETURNS
        _copy(models[BEST], models[CURRENT])
        n_rows = choose_rows(scorer, state.cutoff, len(scorer.rows))
        if not is_final:
            n_kept = min(n_rows // 2, _INNER_SAMPLE * len(workspace.sampler.sample))
            thin_rows(scorer, n_rows, n_kept, workspace.sampler.rng)
            n_rows, n_restarts = n_kept, n_restarts - 1
        has_returned = _optimize_locally(problem, workspace, models, n_rows, is_final)
        n_returns = n_returns + 1 if has_returned else 0
        squared_residuals(problem, models[BEST], 0, scorer.errors)


@kernel
def rescore(problem: Any, workspace: Workspace, models: np.ndarray, refits: bool) -> None:
    """Score the best model afresh. With `refits`, first fit it to the points whose errors are
    within the cutoff, for better or worse."""
    state, scorer = workspace.state[0], workspace.scorer
    _copy(models[BEST], models[CURRENT])
    n_rows = choose_rows(scorer, state.cutoff, len(scorer.rows)) if refits else 0
    rows, weights = scorer.rows[:n_rows], scorer.row_weights[:n_rows]
    if n_rows and not refine(problem, models[CURRENT], rows, weights):
        _copy(models[BEST], models[CURRENT])
    squared_residuals(problem, models[CURRENT], 0, scorer.errors)
    _keep(workspace, models, models[CURRENT], total_score(scorer, state.cutoff))


@inline
def _beats_best_minimal(problem: Any, workspace: Workspace, model: np.ndarray) -> bool:
    """Score a minimal solution a block of points at a time, giving up once the SPRT rejects it."""
    state, errors, count = workspace.state[0], workspace.scorer.errors, 0
    for start in range(0, len(errors), state.block):
        block = errors[start : start + state.block]
        squared_residuals(problem, model, start, block)
        count += count_within(block, state.cutoff)
        seen = start + len(block)
        if state.counts_points and (
            count < state.slope * seen - state.margin
            or count + len(errors) - seen <= state.best_minimal_score
        ):
            return False
    score = total_score(workspace.scorer, state.cutoff)
    if score <= state.best_minimal_score:
        return False
    state.n_improvements += 1
    state.best_minimal_score = score
    state.slope, state.margin = sprt_boundary(count / len(errors))
    return True


@inline
def _optimize_locally(
    problem: Any, workspace: Workspace, models: np.ndarray, n_rows: int, is_final: bool
) -> bool:
    """Iteratively reweighted least squares from the current model and the scorer's listed rows.

    True if it only came back to the best model so far.
    """
    state, scorer, model, before = workspace.state[0], workspace.scorer, models[CURRENT], 0.0
    incumbent = state.best_score
    for _ in range(_FINAL_STEPS if is_final else _LOCAL_STEPS):
        if n_rows <= len(workspace.sampler.sample):
            break
        if not refine(problem, model, scorer.rows[:n_rows], scorer.row_weights[:n_rows]):
            break
        squared_residuals(problem, model, 0, scorer.errors)
        score = total_score(scorer, state.cutoff)
        if score >= state.best_score:
            _keep(workspace, models, model, score)
        if not is_final and abs(score - incumbent) <= _SAME_OPTIMUM * incumbent:
            return True
        if score <= before * (_FINAL_PROGRESS if is_final else _LOCAL_PROGRESS):
            break
        before = score
        most_rows = len(scorer.rows) if is_final else state.local_rows
        n_rows = choose_rows(scorer, state.cutoff, most_rows)
    return False


@inline
def _keep(workspace: Workspace, models: np.ndarray, model: np.ndarray, score: float) -> None:
    """Make the model whose errors the scorer holds the best one."""
    state, scorer = workspace.state[0], workspace.scorer
    _copy(model, models[BEST])
    state.best_score = score
    state.needed = trials_needed(
        workspace.sampler, scorer.errors, scorer.point_weights, state.limit, state.confidence
    )


@inline
def _copy(model: np.ndarray, place: np.ndarray) -> None:
    for one in range(len(model)):
        place[one] = model[one]
