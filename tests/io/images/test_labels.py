from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image
from support.fakes import png

import fernwood as fw
from fernwood._cli.images.label_images import Wanted, write_results
from fernwood._data.images.volumes import paired
from fernwood._io.images.labels import COLOUR, read_labels
from fernwood._io.images.pairing import labels_among, paired_files
from fernwood._io.images.pictures import read_image
from fernwood._io.images.volumes import read_volume

LABELS = np.random.default_rng(0).integers(0, 3, (6, 8), np.uint8)


def test_one_bit_masks_agree_in_every_format(tmp_path):
    tifffile.imwrite(tmp_path / "array.tif", LABELS > 0)
    Image.fromarray(LABELS > 0).save(tmp_path / "picture.png")
    Image.fromarray(LABELS > 0).save(tmp_path / "fax.tif", compression="group4")
    for path in tmp_path.iterdir():
        assert_array_equal(read_labels(path), 255 * (LABELS > 0))


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
def test_labels_that_are_shown_inverted_keep_their_numbers(compression, tmp_path):
    shown = Image.fromarray(~LABELS)
    shown.save(path := tmp_path / "mask.tif", compression=compression, tiffinfo={262: 0})
    assert_array_equal(read_labels(path), LABELS)


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_grey_is_turned_as_colour_is(orientation, compression, tmp_path):
    grey, tags = Image.fromarray(LABELS), {274: orientation}
    grey.save(tmp_path / "grey.tif", compression=compression, tiffinfo=tags)
    grey.convert("RGB").save(tmp_path / "colour.tif", tiffinfo=tags)
    colour = read_volume(tmp_path / "colour.tif", 2).values
    assert_array_equal(read_labels(tmp_path / "grey.tif"), colour[..., 0])


@pytest.mark.parametrize("n_slices", [3, 4])
def test_a_few_slices_are_not_colours(n_slices, tmp_path):
    stack = np.array([np.roll(LABELS, step) for step in range(n_slices)])
    tifffile.imwrite(path := tmp_path / "few.tif", stack, photometric="rgb", planarconfig=2)
    assert_array_equal(read_labels(path), stack)
    assert_array_equal(read_volume(path, 3)[0], stack)
    assert read_volume(path, 2)[0].shape == (6, 8, n_slices)


@pytest.mark.parametrize("name", ["layer.png", "layer.tif"])
@pytest.mark.parametrize("n_colours", [1, 3])
def test_translucent_strokes_count(n_colours, name, tmp_path):
    grey, alpha = np.where(LABELS, LABELS, 9), (LABELS > 0) * np.uint8(100)
    Image.fromarray(np.dstack([*[grey] * n_colours, alpha])).save(tmp_path / name)
    assert_array_equal(read_labels(tmp_path / name), LABELS)


def test_lossy_labels_are_refused(tmp_path):
    image = Image.fromarray(LABELS)
    image.save(tmp_path / "lossy.tif", compression="jpeg")
    image.save(tmp_path / "lossy.webp")
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match="changes labels"):
            read_labels(path)
    image.save(path := tmp_path / "exact.webp", lossless=True)
    assert_array_equal(read_labels(path), LABELS)


@pytest.mark.parametrize(
    "names", [("a.ome.tif", "a.png"), ("a.jpg", "a.jpg.png"), ("a.jpg", "a_ground_truth.png")]
)
def test_more_names_pair_up(names, tmp_path):
    pair = tmp_path / "x" / names[0], tmp_path / "y" / names[1]
    for path in pair:
        path.parent.mkdir()
        Image.fromarray(LABELS).save(path)
    assert paired_files(tmp_path / "x", tmp_path / "y") == [pair]


def test_a_colour_with_and_without_a_palette_is_refused(tmp_path):
    mask = (LABELS > 0).astype(np.uint8)
    for name in ("1.png", "2.png", "2_mask.png"):
        Image.fromarray(mask).save(tmp_path / name)
    indexed = Image.fromarray(mask)
    indexed.putpalette([0, 0, 0, 255, 255, 255])
    indexed.save(tmp_path / "1_mask.png")
    assert len(paired(tmp_path, tmp_path, -1)) == 2
    Image.fromarray(mask * 255).save(tmp_path / "2_mask.png")
    with pytest.raises(ValueError, match="without a palette"):
        paired(tmp_path, tmp_path, -1)


def test_large_labels_are_not_written_as_colours(tmp_path):
    Image.fromarray(LABELS * 100).save(path := tmp_path / "in.png")
    labels = np.where(LABELS, 20_000_000, 3000)
    forest = fw.PixelForest(n_estimators=2, n_samples=1000, random_state=0).fit(path, [labels])
    write_results(forest, path, tmp_path / "out", Wanted(overlay=True))
    assert_array_equal(read_labels(tmp_path / "out_labels.tif"), forest.predict(path))


def test_a_stack_that_is_cut_short_is_refused(tmp_path):
    tifffile.imwrite(path := tmp_path / "stack.tif", np.array([LABELS] * 5), imagej=True)
    path.write_bytes(path.read_bytes()[:400])
    with pytest.raises(ValueError, match="copy it again"):
        read_volume(path, 2)


def test_one_index_cannot_stand_for_two_colours(tmp_path):
    for number, colour in enumerate([(255, 0, 0), (0, 0, 255)]):
        Image.fromarray(LABELS).save(tmp_path / f"image{number}.png")
        mask = Image.fromarray(LABELS.clip(0, 1))
        mask.putpalette([0, 0, 0, *colour])
        mask.save(tmp_path / f"mask{number}.png")
    with pytest.raises(ValueError, match="with one palette"):
        paired(tmp_path, tmp_path, -1)


@pytest.mark.parametrize("white", [3, 7, 255, 1023, 65535])
def test_labels_in_pgm_keep_their_numbers(white, tmp_path):
    values = np.arange(4).astype(">u2" if white > 255 else "u1")
    (tmp_path / "raw.pgm").write_bytes(b"P5 4 1 %d\n" % white + values.tobytes())
    (tmp_path / "text.pgm").write_text(f"P2 4 1 {white}\n0 1 2 3\n")
    for name in ("raw.pgm", "text.pgm"):
        assert_array_equal(read_labels(tmp_path / name), [[0, 1, 2, 3]])


def test_a_jpeg_of_several_pictures_is_lossy_too(tmp_path):
    image = Image.new("L", (8, 8))
    image.save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[image])
    with pytest.raises(ValueError, match="is a JPEG"):
        read_labels(tmp_path / "a.jpg")


@pytest.mark.parametrize("dtype", [">f4", ">i2", "i1"])
def test_values_that_pillow_would_misread_are_refused(dtype, tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", np.ones((4, 4), dtype))
    with tifffile.TiffFile(path, mode="r+") as file:
        file.pages[0].tags["Compression"].overwrite(tifffile.COMPRESSION.LZW)
    for read in (read_labels, read_image):
        with pytest.raises(ValueError, match="compression that is not read"):
            read(path)


def test_labels_are_told_from_images_only_by_their_partners():
    names = map(Path, ["image_01.jpg", "mask_1.png", "mask_2.png", "masks/b.png", "images/b.png"])
    assert labels_among({name: name for name in names}) == [Path("mask_1.png"), Path("masks/b.png")]


def indexed(path, values, **options):
    image = Image.fromarray(np.uint8(values))
    image.putpalette([255, 0, 0, 0, 255, 0, 0, 0, 255, 9, 9, 9])
    image.save(path, **options)
    return path


@pytest.mark.parametrize(
    ("name", "transparency"), [("a.png", 3), ("a.png", bytes([200, 200, 200, 0])), ("a.gif", 3)]
)
def test_a_transparent_index_is_zero(name, transparency, tmp_path):
    options = {"transparency": transparency, "optimize": False}
    assert read_labels(indexed(tmp_path / name, [[1, 2, 3]], **options)).tolist() == [[1, 2, 0]]
    assert read_labels(indexed(tmp_path / name, [[0, 1, 2]], **options)).tolist() == [[0, 1, 2]]
    assert read_labels(indexed(tmp_path / name, [[0, 1, 3]], **options)).tolist() == [[256, 1, 0]]
    assert read_labels(tmp_path / name, unlabeled=3).tolist() == [[0, 1, 3]]


@pytest.mark.parametrize("name", ["layer.png", "layer.tif"])
@pytest.mark.parametrize("n_colours", [1, 3])
def test_black_strokes_are_not_transparent(n_colours, name, tmp_path):
    grey, alpha = np.uint8(LABELS == 2) * 200, np.uint8(LABELS > 0) * 255
    Image.fromarray(np.dstack([*[grey] * n_colours, alpha])).save(tmp_path / name)
    assert_array_equal(read_labels(tmp_path / name), np.choose(LABELS, [0, COLOUR, 200]))
    Image.fromarray(grey).save(tmp_path / "flat.png")
    with pytest.raises(ValueError, match=r"but the background in .*flat\.png"):
        paired([grey] * 2, [tmp_path / name, tmp_path / "flat.png"], 0)


def test_black_on_a_transparent_layer_comes_back_so(tmp_path):
    Image.fromarray(LABELS * 100).save(path := tmp_path / "in.png")
    Image.fromarray(np.dstack([0 * LABELS, np.uint8(LABELS > 0) * 255])).save(tmp_path / "ink.png")
    forest = fw.PixelForest(n_estimators=2, n_samples=1000, min_samples_leaf=1, random_state=0)
    write_results(
        forest.fit(path, tmp_path / "ink.png"), path, tmp_path / "out", Wanted(overlay=True)
    )
    assert_array_equal(read_labels(tmp_path / "out_labels.png"), COLOUR * (LABELS > 0))


@pytest.mark.parametrize(("bits", "row"), [(2, b"\x1b"), (4, b"\x01\x23")])
def test_labels_of_few_bits_keep_their_numbers(bits, row, tmp_path):
    (path := tmp_path / "a.png").write_bytes(png(4, 1, bits, 0, b"\0" + row))
    assert read_labels(path).tolist() == [[0, 1, 2, 3]]
    path.write_bytes(png(4, 1, bits, 0, b"\0" + row, b"tRNS\0\3"))
    assert read_labels(path).tolist() == [[COLOUR, 1, 2, 0]]
    for photometric in ("minisblack", "miniswhite"):
        tifffile.imwrite(path := tmp_path / "a.tif", np.uint8([[*row]]), photometric=photometric)
        with tifffile.TiffFile(path, mode="r+") as file:
            file.pages[0].tags["BitsPerSample"].overwrite(bits)
            file.pages[0].tags["ImageWidth"].overwrite(4)
            file.pages[0].tags["ImageDescription"].overwrite("")
        assert read_labels(path).tolist() == [[0, 1, 2, 3]]


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_labels_in_deep_colour(name, tmp_path):
    def saved(*colours):
        cv2.imwrite(tmp_path / name, np.uint16([colours])[..., ::-1])
        return read_labels(tmp_path / name)[0].tolist()

    assert saved([0] * 3, [1] * 3, [300] * 3) == [0, 1, 300]
    assert saved([0] * 3, [65535] * 3, [65535, 0, 0]) == [0, 255, COLOUR + 0xFF0000]
    assert saved([0] * 3, [0, 0, 1]) == [0, COLOUR + 1]
    with pytest.raises(ValueError, match="alike at 8 bits"):
        saved([0, 0, 1], [0, 0, 2], [0, 0, 900])
