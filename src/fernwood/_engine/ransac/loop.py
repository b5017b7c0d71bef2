"""The loop: draw, solve, score, and refine each new leader.

These kernels reach a problem only through its roles. For a problem written in Python their own
Python functions run instead, so there is one algorithm. They stop and resume at any trial.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._runtime.kernels import inline, kernel
from .roles import measure, refine, solve
from .sampling import Sampler, draw, trials_needed
from .scoring import Scorer, choose_rows, count_within, rejection_line, thin_rows, total_gain

BEST, IN_HAND, FIRST_SOLUTION = 0, 1, 2  # rows of `models`

_WIDER = 4.0  # a first refinement looks this much further, in squared error
_HANDFUL = 3  # minimal samples
_LOCAL_STEPS, _FINAL_STEPS = 4, 12
_LOCAL_PROGRESS, _FINAL_PROGRESS = 1.01, 1 + 1e-5
_SAME_SUMMIT = 0.002  # gains that differ by less than this share are taken for one model's
_ENOUGH_RETURNS = 2  # restarts in a row that come back to the best model

FIELDS = np.dtype(
    [
        ("limit", "f8"),  # the squared threshold
        ("reach", "f8"),  # the squared error at which a point's gain ends
        ("confidence", "f8"),
        ("block", "i8"),  # points measured between chances to reject a model
        ("local_rows", "i8"),  # the most to refine on, but for the last time
        ("counts_points", "i8"),  # whether all points weigh 1, so that a count bounds a gain
        ("refines_leaders", "i8"),
        ("n_trials", "i8"),
        ("needed", "f8"),  # trials, given the best model
        ("best_gain", "f8"),
        ("n_leaders", "i8"),  # a leader is the best solution of a sample, before refinement
        ("leader_gain", "f8"),
        ("slope", "f8"),  # these two are the leader's `rejection_line`
        ("margin", "f8"),
    ]
)
STATE = np.dtype((np.record, FIELDS))  # whose fields are attributes in Python too


class Search(NamedTuple):
    state: np.ndarray  # one STATE
    sampler: Sampler
    scorer: Scorer


@kernel
def advance(problem: Any, search: Search, models: np.ndarray, last_trial: int) -> bool:
    """Run trials up to `last_trial`; True once no more are needed."""
    state, sampler, scorer = search.state[0], search.sampler, search.scorer
    while state.n_trials < min(last_trial, state.needed):
        state.n_trials += 1
        draw(sampler, state.n_trials)
        for solution in range(solve(problem, sampler.sample, models[FIRST_SOLUTION:])):
            model = models[FIRST_SOLUTION + solution]
            if not _takes_the_lead(problem, search, model):
                continue
            if state.leader_gain > state.best_gain:
                _keep(search, models, model, state.leader_gain)
            if state.refines_leaders:
                _copy(model, models[IN_HAND])
                n_rows = choose_rows(scorer, state.reach * _WIDER, state.local_rows)
                _climb(problem, search, models, n_rows, False)
    return state.n_trials >= state.needed


@kernel
def polish(problem: Any, search: Search, models: np.ndarray, n_restarts: int) -> None:
    """Restart from random handfuls of the best model's points, then refine it on them all.

    The scorer is left with the best model's errors.
    """
    state, scorer = search.state[0], search.scorer
    n_returns, is_final = 0, False
    measure(problem, models[BEST], 0, scorer.errors)
    while not is_final:
        is_final = n_restarts == 0 or n_returns == _ENOUGH_RETURNS
        _copy(models[BEST], models[IN_HAND])
        n_rows = choose_rows(scorer, state.reach, len(scorer.rows))
        if not is_final:
            n_kept = min(n_rows // 2, _HANDFUL * len(search.sampler.sample))
            thin_rows(scorer, n_rows, n_kept, search.sampler.rng)
            n_rows, n_restarts = n_kept, n_restarts - 1
        n_returns = n_returns + 1 if _climb(problem, search, models, n_rows, is_final) else 0
        measure(problem, models[BEST], 0, scorer.errors)


@kernel
def review(problem: Any, search: Search, models: np.ndarray, refits: bool) -> None:
    """Score the best model afresh. With `refits`, first fit it to the points whose errors are
    within reach, for better or worse."""
    state, scorer = search.state[0], search.scorer
    _copy(models[BEST], models[IN_HAND])
    n_rows = choose_rows(scorer, state.reach, len(scorer.rows)) if refits else 0
    if n_rows and not refine(
        problem, models[IN_HAND], scorer.rows[:n_rows], scorer.row_weights[:n_rows]
    ):
        _copy(models[BEST], models[IN_HAND])
    measure(problem, models[IN_HAND], 0, scorer.errors)
    _keep(search, models, models[IN_HAND], total_gain(scorer, state.reach))


@inline
def _takes_the_lead(problem: Any, search: Search, model: np.ndarray) -> bool:
    state, errors, count = search.state[0], search.scorer.errors, 0
    for start in range(0, len(errors), state.block):
        block = errors[start : start + state.block]
        measure(problem, model, start, block)
        count += count_within(block, state.reach)
        seen = start + len(block)
        if state.counts_points and (
            count < state.slope * seen - state.margin
            or count + len(errors) - seen <= state.leader_gain
        ):
            return False
    gain = total_gain(search.scorer, state.reach)
    if gain <= state.leader_gain:
        return False
    state.n_leaders += 1
    state.leader_gain = gain
    state.slope, state.margin = rejection_line(count / len(errors))
    return True


@inline
def _climb(problem: Any, search: Search, models: np.ndarray, n_rows: int, is_final: bool) -> bool:
    """Reweighted least squares from the model in hand and the rows listed, while that helps.

    True if it only came back to the best model so far.
    """
    state, scorer, model, before = search.state[0], search.scorer, models[IN_HAND], 0.0
    summit = state.best_gain
    for _ in range(_FINAL_STEPS if is_final else _LOCAL_STEPS):
        if n_rows <= len(search.sampler.sample):
            break
        if not refine(problem, model, scorer.rows[:n_rows], scorer.row_weights[:n_rows]):
            break
        measure(problem, model, 0, scorer.errors)
        gain = total_gain(scorer, state.reach)
        if gain >= state.best_gain:
            _keep(search, models, model, gain)
        if not is_final and abs(gain - summit) <= _SAME_SUMMIT * summit:
            return True
        if gain <= before * (_FINAL_PROGRESS if is_final else _LOCAL_PROGRESS):
            break
        before = gain
        n_rows = choose_rows(
            scorer, state.reach, len(scorer.rows) if is_final else state.local_rows
        )
    return False


@inline
def _keep(search: Search, models: np.ndarray, model: np.ndarray, gain: float) -> None:
    """Make the model whose errors the scorer holds the best one."""
    state, scorer = search.state[0], search.scorer
    _copy(model, models[BEST])
    state.best_gain = gain
    state.needed = trials_needed(
        search.sampler, scorer.errors, scorer.point_weights, state.limit, state.confidence
    )


@inline
def _copy(model: np.ndarray, place: np.ndarray) -> None:
    for one in range(len(model)):
        place[one] = model[one]
