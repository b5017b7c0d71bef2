"""Cameras are mocks here, which show only that the calls to PyAV are the intended ones."""

import errno
import itertools
import sys
import threading
from fractions import Fraction
from queue import Queue
from types import SimpleNamespace

import av
import numpy as np
import pytest
from support.fakes import picture

import fernwood as fw
from fernwood._io.images import camera
from fernwood._io.images.video import writing_video


class MockCamera:
    """Decodes what is put into `events`: a shade of red, an error, or None for the end."""

    def __init__(self):
        self.events, self.closed, self.opened = Queue(), threading.Event(), []

    def open(self, name, *, format, options):
        self.opened.append((name, format, options))
        return self

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.closed.set()

    def decode(self, video):
        while (event := self.events.get()) is not None:
            try:
                if isinstance(event, Exception):
                    raise event
                pixels = picture((0, 0, 96, 64, (0, 0, event)))
                yield av.VideoFrame.from_ndarray(pixels, "bgr24")
            finally:
                self.events.task_done()

    def send(self, *events):
        for event in events:
            self.events.put(event)


@pytest.fixture
def mock(monkeypatch):
    mock = MockCamera()
    monkeypatch.setattr(av, "open", mock.open)
    yield mock
    mock.send(None)


def test_a_file_gives_rgb_arrays_that_can_be_drawn_on(tmp_path):
    with writing_video(tmp_path / "a.mp4", Fraction(10)) as add:
        for number in range(3):
            add(picture((0, 0, 70, 30, (200, 50 * number, 0)), size=(70, 30)), number / 10)
    frames = list(fw.read_video(tmp_path / "a.mp4"))
    colours = [frame[9, 9] for frame in frames]
    np.testing.assert_allclose(colours, [[200, 0, 0], [200, 50, 0], [200, 100, 0]], atol=4)
    assert all(one.dtype == np.uint8 and one.flags.carray for one in frames)
    with pytest.raises(ValueError, match="not a file"):
        next(fw.read_video("0"))


@pytest.mark.parametrize("source", [-1, True, 0.0, None])
def test_what_is_neither_a_path_nor_a_number(mock, source):
    with pytest.raises(ValueError, match="a camera's number"):
        fw.read_video(source)


@pytest.mark.parametrize(
    ("platform", "opened"),
    [
        ("linux", ("/dev/video1", "v4l2", {})),
        ("darwin", ("1:none", "avfoundation", {"framerate": "30"})),
        ("win32", ("video=second", "dshow", {})),
    ],
)
def test_each_system_names_its_cameras(mock, monkeypatch, platform, opened):
    kinds = {"first": "video", "microphone": "audio", "second": "video"}
    devices = [SimpleNamespace(name=name, media_types=[kind]) for name, kind in kinds.items()]
    monkeypatch.setattr(av, "enumerate_input_devices", lambda _: devices)
    monkeypatch.setattr(sys, "platform", platform)
    mock.send(7)
    frames = fw.read_video(np.int64(1))
    assert next(frames)[0, 0].tolist() == [7, 0, 0] and mock.opened == [opened]
    mock.send(None)
    if platform == "win32":
        with pytest.raises(ValueError, match="no camera 2; this computer has 2"):
            next(fw.read_video(2))


def test_a_slow_loop_gets_the_newest_frame_and_waits_out_a_busy_camera(mock):
    mock.send(av.BlockingIOError(errno.EAGAIN, "busy"), 1)
    frames = fw.read_video(0)
    first = next(frames)
    mock.send(2, av.InvalidDataError(1, "torn"), 3, 4)
    mock.events.join()
    assert (first[0, 0, 0], next(frames)[0, 0, 0]) == (1, 4)
    mock.send(av.FFmpegError(errno.ENODEV, "No such device"))
    with pytest.raises(ValueError, match=r"Camera 0 has stopped \(No such device\)"):
        next(frames)
    assert mock.closed.is_set()


def test_leaving_the_loop_frees_the_camera(mock):
    mock.decode = lambda video: itertools.repeat(av.VideoFrame(8, 8, "rgb24"))
    for _ in fw.read_video(0):
        break
    assert mock.closed.wait(30)


def test_a_silent_or_missing_camera(mock, monkeypatch):
    def refuse(*_, **__):
        raise av.FileNotFoundError(errno.ENOENT, "No such file or directory")

    monkeypatch.setattr(camera, "_PATIENCE", 0.1)
    with pytest.raises(ValueError, match="no frame for"):
        next(fw.read_video(0))
    monkeypatch.setattr(av, "open", refuse)
    with pytest.raises(ValueError, match=r"Camera 3 cannot be opened \(No such file"):
        next(fw.read_video(3))
