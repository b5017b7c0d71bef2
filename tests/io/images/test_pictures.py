import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image
from support.fakes import png

from fernwood._io.images.pictures import image_paths, image_size, read_image, write_image
from fernwood._io.images.volumes import read_volume

RGB = np.random.default_rng(0).integers(0, 256, (6, 8, 3), dtype=np.uint8)
RGBA, GREY, DEEP = np.dstack([RGB, RGB[..., 0]]), RGB[..., 0], RGB.astype(np.uint16) * 255


@pytest.mark.parametrize(
    ("suffix", "pixels"),
    [(suffix, pixels) for suffix in ("png", "TIF") for pixels in (RGB, RGBA, GREY, DEEP[..., 0])]
    + [("tif", DEEP), ("tif", np.float32(RGB / 7)), ("tif", GREY / 7), ("pgm", GREY), ("bmp", RGB)],
)
def test_round_trip(tmp_path, suffix, pixels):
    write_image(tmp_path / f"a.{suffix}", pixels)
    np.testing.assert_array_equal(read_image(tmp_path / f"a.{suffix}"), pixels, strict=True)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["png", "tif", "lzw"])
def test_orientation(tmp_path, orientation, kind):
    flipped = [RGB, RGB[:, ::-1], RGB[::-1, ::-1], RGB[::-1]][(orientation - 1) % 4]
    stored = flipped.swapaxes(0, 1) if orientation > 4 else flipped
    exif, path = Image.Exif(), tmp_path / ("a.png" if kind == "png" else "a.tif")
    exif[274] = orientation
    Image.fromarray(stored).save(path, exif=exif, compression="tiff_lzw" if kind == "lzw" else None)
    np.testing.assert_array_equal(read_image(path), RGB)
    assert image_size(path) == (8, 6)


@pytest.mark.parametrize(
    ("mode", "suffix", "read_as"),
    [("P", "png", "RGB"), ("P", "tif", "RGB"), ("P", "gif", "RGB"), ("CMYK", "tif", "RGB")]
    + [(mode, end, to) for mode, to in [("1", "L"), ("LA", "RGBA")] for end in ("png", "tif")],
)
def test_modes(tmp_path, mode, suffix, read_as):
    image = Image.fromarray(RGB).convert(mode)
    image.save(tmp_path / f"a.{suffix}")
    np.testing.assert_array_equal(read_image(tmp_path / f"a.{suffix}"), image.convert(read_as))


def test_cmyk_jpeg(tmp_path):
    Image.new("RGB", (8, 8), (200, 30, 90)).convert("CMYK").save(tmp_path / "a.jpg")
    np.testing.assert_allclose(read_image(tmp_path / "a.jpg")[0, 0], (200, 30, 90), atol=2)


def test_deep_files_of_other_makers(tmp_path):
    path, grey = tmp_path / "a", DEEP[..., 0]
    tifffile.imwrite(path, np.moveaxis(DEEP, 2, 0), photometric="rgb", planarconfig="separate")
    np.testing.assert_array_equal(read_image(path), DEEP)
    tifffile.imwrite(path, ~grey, photometric="miniswhite")
    np.testing.assert_array_equal(read_image(path), grey)
    Image.fromarray(grey).save(path, "TIFF", compression="tiff_lzw")
    np.testing.assert_array_equal(read_image(path), grey, strict=True)
    path.write_bytes(b"P5 8 6 65535\n" + grey.astype(">u2").tobytes())
    np.testing.assert_array_equal(read_image(path), grey, strict=True)


@pytest.mark.parametrize("suffix", ["png", "ppm", "tif"])
def test_deep_colour_keeps_its_depth(tmp_path, suffix):
    cv2.imwrite(path := tmp_path / f"a.{suffix}", DEEP[..., ::-1])  # its TIFF has LZW compression
    np.testing.assert_array_equal(read_image(path), DEEP, strict=True)
    np.testing.assert_array_equal(read_volume(path, 2).values, DEEP, strict=True)


def test_deep_alpha_and_plain_text(tmp_path):
    layer, path = np.dstack([DEEP, ~DEEP[..., 0]]), tmp_path / "a.png"
    cv2.imwrite(path, layer[..., [2, 1, 0, 3]])
    np.testing.assert_array_equal(read_image(path), layer, strict=True)
    path.write_bytes(png(1, 1, 16, 4, b"\0\x01\x02\x03\x04"))
    assert read_image(path).tolist() == [[[258, 258, 258, 772]]]
    path.write_text("P3 1 1 1023\n0 # red\n341 1023\n")
    assert read_image(path).tolist() == [[[0, 21845, 65535]]]


def test_a_deep_png_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in np.rot90(DEEP))
    (path := tmp_path / "a.png").write_bytes(png(6, 8, 16, 2, rows, b"eXIf" + exif.tobytes()[6:]))
    np.testing.assert_array_equal(read_image(path), DEEP)


@pytest.mark.parametrize("values", [np.int16([[-9999, 7]]), np.uint32([[2**24 + 1, 7]])])
def test_wide_integers_become_floats(tmp_path, values):
    tifffile.imwrite(tmp_path / "a.tif", values)
    assert read_image(tmp_path / "a.tif").tolist() == values.tolist()


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "bmp", "webp"])
def test_truncated(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    write_image(path, np.random.default_rng(0).integers(0, 256, (64, 64, 3), dtype=np.uint8))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ValueError, match=f"a.{suffix} is damaged or incomplete"):
        read_image(path)


def test_refusals(tmp_path):
    (tmp_path / "text.jpg").write_text("<html>")
    (tmp_path / "huge.png").write_bytes(png(20_000, 20_000, 8, 0, b""))
    tifffile.imwrite(tmp_path / "stack.tif", np.zeros((5, 6, 8), np.uint8))
    causes = {"text.jpg": "not an image", "huge.png": "175 megapixels", "stack.tif": "a stack"}
    for name, cause in (causes | {"gone.png": "not exist"}).items():
        with pytest.raises(ValueError, match=f"{name}.*{cause}"):
            read_image(tmp_path / name)
    with pytest.raises(ValueError, match="would lose"):
        write_image(tmp_path / "a.png", DEEP)


def test_listing(tmp_path):
    wanted = ["a2.JPG", "A10.png", "b/1.tif"]
    for name in [*wanted, "._a2.JPG", ".cache/1.png", "notes.txt", "c.heic"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "b" / "back").symlink_to(tmp_path)
    with pytest.warns(UserWarning, match="c.heic"):
        assert image_paths(tmp_path) == [tmp_path / name for name in wanted]
