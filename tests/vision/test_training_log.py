"""The time left that a detector's training prints."""

import pytest

from fernwood.vision import _training_log


@pytest.fixture
def seconds_left(monkeypatch, capsys):
    def after(seconds, work_done, work_left):
        monkeypatch.setattr(_training_log, "working_time", lambda: 0.0)
        log = _training_log.TrainingLog(1, None, n_threads=2)
        log.add(work_done)
        monkeypatch.setattr(_training_log, "working_time", lambda: seconds)
        log.step("", work_left)
        minutes, rest = capsys.readouterr().err.split(":")
        return 60 * int(minutes) + int(rest)

    return after


def test_a_slow_first_stage_does_not_set_the_pace(seconds_left):
    assert 45 < seconds_left(1.0, 0.5, 80) < 60


def test_a_slow_machine_soon_does(seconds_left):
    assert 135 < seconds_left(90.0, 30, 50) <= 150
