import struct
import sys
from fractions import Fraction

import av
import numpy as np
import pytest
from support.fakes import picture

from fernwood._io.images.video import read_frames, writing_video

RATE = Fraction(30_000, 1001)


def record(path, pixels, times):
    with writing_video(path, RATE) as add:
        for time in times:
            add(pixels, time)


@pytest.mark.parametrize("suffix", ["mp4", "mov", "mkv", "webm"])
def test_times_colours_and_odd_sizes(tmp_path, suffix):
    times, path = [0, 0.04, 0.08, 0.5, 0.54], tmp_path / f"a:b.{suffix}"
    record(path, np.full((33, 47, 3), (200, 30, 90), np.uint8), times)
    frames = list(read_frames(path))
    assert [frame.time for frame in frames] == pytest.approx(times, abs=1e-3)
    assert frames[4].pixels.shape == (34, 48, 3)
    np.testing.assert_allclose(frames[4].pixels[9, 9], (200, 30, 90), atol=4)


def test_rate(tmp_path):
    record(tmp_path / "a.mp4", picture(), [float(number / RATE) for number in range(10)])
    *_, last = read_frames(tmp_path / "a.mp4")
    assert (last.number, last.rate, last.n_frames) == (9, RATE, 10)


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [
        ((0, 1, -1, 0), lambda pixels: np.rot90(pixels, -1)),  # as phones write it
        ((-1, 0, 0, 1), np.fliplr),
        ((1, 0, 0, -1), np.flipud),
        ((0, 1, 1, 0), lambda pixels: pixels.swapaxes(0, 1)),
    ],
)
def test_turns_and_mirrors(tmp_path, matrix, shown):
    path, pixels = tmp_path / "a.mp4", picture((0, 0, 32, 16, 255))
    record(path, pixels, [0])
    content, (a, b, c, d) = path.read_bytes(), 65536 * np.array(matrix)
    at = content.index(b"tkhd") + 44
    stored = struct.pack(">9i", a, b, 0, c, d, 0, 0, 0, 1 << 30)
    path.write_bytes(content[:at] + stored + content[at + 36 :])
    (frame,) = read_frames(path)
    np.testing.assert_array_equal(frame.pixels > 128, shown(pixels) > 128)


@pytest.mark.parametrize(("suffix", "codec"), [("mkv", "ffv1"), ("avi", "mjpeg")])
def test_a_cut_file_gives_its_frames_and_then_an_error(tmp_path, suffix, codec):
    path, numbers = tmp_path / f"a.{suffix}", []
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, 10, width=96, height=64)
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p10le"
        for pixels in np.random.default_rng(0).integers(0, 256, (50, 64, 96, 3), dtype=np.uint8):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        container.mux(stream.encode())
    depths = [frame.pixels.itemsize for frame in read_frames(path)]
    assert depths == [1 if codec == "mjpeg" else 2] * 50
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ValueError, match="copy it again"):
        numbers.extend(frame.number for frame in read_frames(path))
    assert 15 < len(numbers) < 27


def test_only_the_named_file_is_opened(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    record("a.mp4", picture(), [0])
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile a.mp4\n")
    with pytest.raises(ValueError, match="cannot be read as a video"):
        next(read_frames("list.mp4"))
    with pytest.raises(ValueError, match="not a file"):
        next(read_frames("concat:a.mp4|a.mp4"))


def test_an_interruption_leaves_the_old_file(tmp_path):
    (path := tmp_path / "a.mp4").write_text("old")
    with pytest.raises(KeyboardInterrupt), writing_video(path, RATE) as add:
        add(picture(), 0)
        raise KeyboardInterrupt
    assert [one.read_text() for one in tmp_path.iterdir()] == ["old"]


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(ImportError, match=r'pip install "av>=\d+"$'):
        next(read_frames("a.mp4"))


def test_a_title_in_another_encoding_does_no_harm(tmp_path):
    record(path := tmp_path / "a.mp4", picture(), [0])
    path.write_bytes(path.read_bytes().replace(b"VideoHandler", b"Vid\xe9oHandler"))
    assert len(list(read_frames(path))) == 1


@pytest.mark.parametrize("suffix", ["mp4", "mov", "mkv", "webm"])
def test_wide_pixels_stay_wide(tmp_path, suffix):
    with writing_video(path := tmp_path / f"a.{suffix}", RATE, Fraction(4, 3)) as add:
        add(picture(), 0)
    (frame,) = read_frames(path)
    assert frame.pixels.shape[1] * frame.pixel_aspect == 128
