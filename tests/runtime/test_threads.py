import multiprocessing
import os
import signal
import sys
import threading
from concurrent.futures import CancelledError

import pytest

from fernwood._runtime import threads
from fernwood._runtime.threads import checkpoint, run_all, thread_count


def test_results_keep_their_order_and_threads_work_at_once():
    meeting = threading.Barrier(3, timeout=30)
    assert run_all(lambda item: (meeting.wait(), item)[1], range(9), 3) == list(range(9))


@pytest.mark.parametrize(
    ("n_jobs", "limit", "expected"),
    [(None, "", 8), (None, "3", 3), (None, "2,1", 2), (None, "99", 8), (5, "1", 5), (-2, "", 7)],
)
def test_thread_count(n_jobs, limit, expected, monkeypatch):
    monkeypatch.setattr(threads, "_usable_cores", lambda: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    assert thread_count(n_jobs) == expected


def test_members_of_an_ensemble_get_one_thread():
    assert run_all(thread_count, [4, None], 2) == [1, 1]
    assert thread_count(4) == 4


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_an_error_or_ctrl_c_stops_the_other_threads(error):
    meeting, stopped = threading.Barrier(2, timeout=30), threading.Event()

    def work(_):
        meeting.wait()
        if threading.current_thread() is threading.main_thread():
            signal.raise_signal(signal.SIGINT) if error is KeyboardInterrupt else 1 / 0
        try:
            for _ in range(3000):
                stopped.wait(0.01)
                checkpoint()
        except CancelledError:
            stopped.set()
            raise

    with pytest.raises(error):
        run_all(work, range(50), 2)
    assert stopped.is_set()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_the_pool_works_after_a_fork():
    run_all(abs, range(4), 2)
    with multiprocessing.get_context("fork").Pool(1) as child:
        assert child.apply_async(run_all, (abs, [-1, -2], 2)).get(30) == [1, 2]


@pytest.mark.skipif(sys.platform != "linux", reason="control groups are Linux's")
@pytest.mark.parametrize(
    ("files", "n_cores"),
    [
        ({}, 8),
        ({"cpu.max": "max 100000\n"}, 8),
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "1600000 100000\n"}, 8),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 8),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
    ],
)
def test_a_containers_quota_limits_the_cores(tmp_path, monkeypatch, files, n_cores):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(threads, "_CGROUP", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)))
    assert threads._usable_cores.__wrapped__() == n_cores
