"""The fuzz tests can tell a refusal from an accident."""

import numpy as np
import pytest
from support.damage import maybe_refused

from fernwood._engine.arrays import require


def run_as_ours(code):
    exec(code, {"__name__": "fernwood.example", "np": np, "require": require})


def rewording(attempt, message):
    return f"try: {attempt}\nexcept Exception as error: raise ValueError({message}) from None"


@pytest.mark.parametrize(
    "code",
    [
        "raise ValueError('Too few rows.')",
        "require(False, 'Too few rows.')",
        rewording("require(False, 'too few rows')", "f'It is damaged: {error}.'"),
        rewording("np.ones(2) + np.ones(3)", "'It is damaged.'"),
    ],
)
def test_a_message_of_ours_is_a_refusal(code):
    with maybe_refused() as refusals:
        run_as_ours(code)
    assert len(refusals) == 1


@pytest.mark.parametrize(
    "code",
    [
        "np.ones(2) + np.ones(3)",
        "np.stack([])",
        "one, two = [1]",
        "require(np.ones(2), 'Too few rows.')",
        rewording("np.ones(2) + np.ones(3)", "f'It is damaged: {error}.'"),
        rewording("raise IndexError('index is out of bounds')", "'It is damaged.'"),
    ],
)
def test_an_accident_is_not(code):
    with pytest.raises(ValueError), maybe_refused():
        run_as_ours(code)
