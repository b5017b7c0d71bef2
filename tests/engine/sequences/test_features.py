import numpy as np
import pytest

from fernwood._engine.sequences.batch import Sequences
from fernwood._engine.sequences.convolutions import Banks
from fernwood._engine.sequences.quantiles import over_time, plan_intervals, quantiles

RANDOM = np.random.default_rng(0)
CASES = [RANDOM.normal(size=(3, length)).astype(np.float32) for length in (90, 1, 40, 2, 17)]


def pooled_twin(banks, case):
    series = np.vstack([case, np.diff(case, append=case[:, -1:])])
    padded, steps = np.pad(series, [(0, 0), (99, 99)]), np.arange(case.shape[1])[:, None, None]
    paired = [-2, -2, -1, -1, 0, 0, 1, 1, 2]
    lags = [paired if len(set(own)) > 1 else range(-4, 5) for own in banks.sources]
    taps = padded[banks.sources, 99 + steps + banks.dilations[:, None] * np.array(lags)]
    responses = np.einsum("sbt,btf->sbf", taps, banks.weights)
    peaks = responses.max(axis=0).clip(0).ravel()
    return (responses[:, :, None] > banks.biases).mean(axis=0).ravel(), peaks / (peaks + 2)


def test_pooled_convolutions_equal_their_twin():
    sequences = Sequences.joined(CASES)
    banks = Banks.draw(sequences, 60, 12, np.random.default_rng(0))
    assert set(banks.sources.ravel() % 3) == {0, 1, 2} and banks.dilations.max() == 6
    expected = zip(*(pooled_twin(banks, case) for case in CASES), strict=True)
    for found, wanted in zip(banks.pooled(sequences), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-5)


@pytest.mark.parametrize("length", [1, 2, 3, 24, 90])
def test_quantiles_are_numpys_and_their_credit_is_kept(length):
    signal, plan, expected = CASES[0][0, :length], plan_intervals(length, 1), []
    steps = np.diff(signal)
    smoothed = np.convolve(np.pad(steps, 2, "edge"), np.ones(5), "valid") if length > 1 else steps
    series = signal, smoothed, np.diff(steps), np.abs(np.fft.rfft(signal))
    for which, places, ranks, _ in plan:
        assert set(places.ravel()) == set(range(len(series[which])))
        for values in series[which][places]:
            shares = np.linspace(0, 1, len(ranks)) if len(ranks) > 1 else [0.5]
            found = np.quantile(values, shares, method="midpoint")
            expected += list(found - values.mean() * (np.arange(len(found)) % 2))
    np.testing.assert_allclose(quantiles(signal[None, None], plan)[0, 0], expected, atol=1e-4)
    credits = RANDOM.random((2, len(expected)))
    np.testing.assert_allclose(over_time(credits, plan, length).sum(axis=1), credits.sum(axis=1))


def test_stretching_interpolates_within_each_case():
    stretched = Sequences.joined(CASES).stretched(30)
    for index, case in enumerate(CASES):
        places = np.linspace(0, case.shape[1] - 1, 30)
        expected = [np.interp(places, np.arange(len(one)), one) for one in case]
        np.testing.assert_allclose(stretched.case(index), expected, atol=1e-5)


def test_gaps_are_bridged_within_each_case():
    nan = np.nan
    sequences = Sequences.joined(
        [np.array([[1, nan, 3, nan]]), np.array([[nan, 7]]), np.array([[nan]])]
    )
    sequences.fill_gaps()
    assert sequences.values.tolist() == [[1, 2, 3, 3, 7, 7, 0]]
