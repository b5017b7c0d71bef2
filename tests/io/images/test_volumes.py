import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

from fernwood._data.images.volumes import paired
from fernwood._io.images.labels import COLOUR, read_labels
from fernwood._io.images.pairing import paired_files
from fernwood._io.images.volumes import read_volume

STACK = np.arange(3 * 6 * 7, dtype=np.uint16).reshape(3, 6, 7) * 400
LABELS = (STACK[0] % 3).astype(np.uint8)
PALETTE = np.array([[0, 0, 0], [255, 0, 0], [0, 0, 255]], np.uint8)


def page_by_page(path):
    for page in STACK:
        tifffile.imwrite(path, page, append=True)


def with_pillow(path):
    first, *others = map(Image.fromarray, STACK)
    first.save(path, save_all=True, append_images=others, compression="tiff_lzw")


def with_palette(path, labels=LABELS, palette=PALETTE):
    image = Image.fromarray(labels)
    image.putpalette(palette.tobytes())
    image.save(path)


@pytest.mark.parametrize(
    "write",
    [
        lambda path: tifffile.imwrite(path, STACK, photometric="minisblack"),
        lambda path: tifffile.imwrite(path, STACK, imagej=True, metadata={"axes": "ZYX"}),
        lambda path: tifffile.imwrite(
            path, STACK, photometric="minisblack", byteorder=">", bigtiff=True
        ),
        page_by_page,
        with_pillow,
    ],
)
def test_a_stack_is_read_however_it_was_saved(write, tmp_path):
    write(path := tmp_path / "stack.tif")
    assert_array_equal(read_volume(path, 3)[0], STACK)
    assert_array_equal(read_labels(path), STACK)
    assert read_volume(path, 2, channel_axis=0).channel_axis == 0


def test_a_tiff_names_its_axis_of_channels(tmp_path):
    values = np.stack([STACK, STACK // 2], axis=1).astype(np.float32) - 9
    tifffile.imwrite(path := tmp_path / "two.tif", values, imagej=True, metadata={"axes": "ZCYX"})
    found, axis, _ = read_volume(path, 3)
    assert_array_equal(found, values)
    assert axis == 1


def test_labels_are_indices_greys_or_colours(tmp_path):
    for name in ("palette.png", "palette.tif", "palette.bmp"):
        with_palette(path := tmp_path / name)
        assert_array_equal(read_labels(path), LABELS)
    Image.fromarray(np.dstack([LABELS] * 3)).save(path := tmp_path / "grey.png")
    assert_array_equal(read_labels(path), LABELS)
    layer = np.dstack(
        [PALETTE[LABELS] | (LABELS == 0)[..., None] * np.uint8(255), 255 * (LABELS > 0)]
    )
    Image.fromarray(layer.astype(np.uint8)).save(path := tmp_path / "layer.png")
    assert_array_equal(read_labels(path), np.choose(LABELS, [0, COLOUR + 0xFF0000, COLOUR + 0xFF]))
    Image.fromarray(LABELS).save(path := tmp_path / "lossy.jpg")
    with pytest.raises(ValueError, match="is a JPEG"):
        read_labels(path)


def test_damaged_arrays_are_named(tmp_path):
    np.save(path := tmp_path / "cut.npy", STACK)
    path.write_bytes(path.read_bytes()[:-9])
    np.save(tmp_path / "objects.npy", np.array([{}]))
    for name, cause in [("cut.npy", "is damaged"), ("objects.npy", "holds Python objects")]:
        with pytest.raises(ValueError, match=f"{name} {cause}"):
            read_volume(tmp_path / name, 3)


def files(root, *names):
    for name in names:
        (root / name).parent.mkdir(exist_ok=True, parents=True)
        Image.fromarray(LABELS).save(root / name)
    return [root / name for name in names]


@pytest.mark.parametrize(
    ("folders", "names"),
    [
        (("a", "b"), ("a/Cat 2.JPG", "b/cat_02_mask.png", "a/cat10.tif", "b/CAT10.png")),
        (("a", "a"), ("a/image_1.jpg", "a/label_1.png", "a/image_2.jpg", "a/label_2.png")),
        (("a", "a/masks"), ("a/x.png", "a/masks/x.png", "a/y.png", "a/masks/y.png")),
        (("a", "a"), ("a/images/x.png", "a/masks/x.png", "a/images/y.png", "a/masks/y.png")),
        (("a", "b"), ("a/a-1.png", "b/a-1.png", "a/a1.png", "b/a1.png")),
        (("a", "b"), ("a/a-1.png", "b/a-1_mask.png", "a/a1.png", "b/mask_a1.png")),
        (("a", "b"), ("a/1.png", "b/1.png", "a/01.png", "b/01.png")),
        (("a", "b"), ("a/2_test.tif", "b/2_manual1.gif", "a/21_test.tif", "b/21_manual1.gif")),
        (("a", "b"), ("a/x_1.png", "b/x_1_1stHO.png", "a/x_1_1.png", "b/x_1_1_1stHO.png")),
        (("a", "b"), ("a/case_1_0000.png", "b/case_1.png", "a/case_2_0000.png", "b/case_2.png")),
        (("a", "a"), ("a/1_scan.png", "a/1_manual1.png", "a/2_scan.png", "a/2_manual1.png")),
    ],
)
def test_files_pair_up_by_name(folders, names, tmp_path):
    paths = files(tmp_path, *names)
    assert set(paired_files(*(tmp_path / one for one in folders))) == {(*paths[:2],), (*paths[2:],)}


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (("a/1.png", "a/2.png", "b/1.png"), "no labels in .*2.png"),
        (("a/1.png", "b/2.png", "b/1.png"), "no image in .*2.png"),
        (("a/1.png", "a/1.jpg", "b/1.png"), "the same name"),
        (("a/a-1.png", "a/a1.png", "b/a1.png"), "a-1.png has no partner"),
        (("a/a-1.png", "a/a1.png", "b/a_1.png", "b/a 1.png"), "has no partner"),
        (("a/x_day1.png", "a/y_day1.png", "b/x_day2_gt.png", "b/y_day2_gt.png"), "no labels"),
        (("a/x_1_scan.png", "b/x_2_expert.png"), "no labels"),
        (("a/1_scan.png", "a/2_scan.png", "b/1_expert.png", "b/3_expert.png"), "no labels"),
        (("a/1.png", "b/1_manual1.png", "b/1_manual2.png"), "both labels of one image"),
    ],
)
def test_files_that_do_not_pair_up_are_named(names, message, tmp_path):
    files(tmp_path, *names)
    with pytest.raises(ValueError, match=message):
        paired_files(tmp_path / "a", tmp_path / "b")


def test_a_renumbered_palette_is_refused(tmp_path):
    *_, first, second = files(tmp_path, "a/1.png", "a/2.png", "b/1.png", "b/2.png")
    with_palette(first)
    with_palette(second, 2 - LABELS, PALETTE[::-1])
    with pytest.raises(ValueError, match="with one palette"):
        paired(tmp_path / "a", tmp_path / "b", -1)


def test_a_ring_of_pages_is_refused(tmp_path):
    page_by_page(path := tmp_path / "ring.tif")
    with tifffile.TiffFile(path) as file:
        link, first = file.pages.next_page_offset, file.pages.first.offset
    with path.open("r+b") as file:
        file.seek(link)
        file.write(first.to_bytes(4, "little"))
    with pytest.raises(ValueError, match="form a ring"):
        read_volume(path, 3)


def test_cityscapes_pairs_with_its_classes(tmp_path):
    stems = ["bonn/bonn_000001_000019", "ulm/ulm_000002_000019"]
    images = files(tmp_path, *(f"a/{stem}_leftImg8bit.png" for stem in stems))
    kinds = ["labelIds", "color", "instanceIds", "labelTrainIds"]
    masks = files(tmp_path, *(f"b/{stem}_gtFine_{kind}.png" for kind in kinds for stem in stems))
    assert paired_files(tmp_path / "a", tmp_path / "b") == [*zip(images, masks[:2], strict=True)]


@pytest.mark.parametrize(
    "write",
    [
        page_by_page,
        with_pillow,
        lambda path: tifffile.imwrite(path, STACK, photometric="minisblack", compression="zlib"),
        lambda path: tifffile.imwrite(path, STACK, photometric="minisblack", metadata=None),
    ],
)
def test_a_stack_that_is_cut_anywhere_is_whole_or_refused(write, tmp_path):
    write(path := tmp_path / "stack.tif")
    whole, n_refused = path.read_bytes(), 0
    for size in range(8, len(whole), 7):
        path.write_bytes(whole[:size])
        try:
            assert_array_equal(read_volume(path, 3).values, STACK)
        except ValueError as error:
            n_refused += "stack.tif" in str(error)
    assert n_refused > len(whole) // 8


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
def test_an_ome_set_is_read_from_all_its_files(compression, tmp_path):
    ids = [f"urn:uuid:0000000{at}-0000-0000-0000-000000000000" for at in range(3)]
    pixels = '<Pixels DimensionOrder="XYCZT" Type="uint16" SizeX="7" SizeY="6" SizeC="3" SizeZ="1" '
    pixels += 'SizeT="1">' + "".join(
        f'<TiffData FirstC="{at}" PlaneCount="1"><UUID FileName="{at}.tif">{own}</UUID></TiffData>'
        for at, own in enumerate(ids)
    )
    for at, own in enumerate(ids):
        xml = f'<?xml version="1.0"?><OME UUID="{own}"><Image>{pixels}</Pixels></Image></OME>'
        page = Image.fromarray(STACK[at])
        page.save(tmp_path / f"{at}.tif", description=xml, compression=compression)
    assert_array_equal(read_volume(tmp_path / "1.tif", 2).values, STACK)
    for gone in ("2.tif", "0.tif"):
        (tmp_path / gone).unlink()
        with pytest.raises(ValueError, match=r"1\.tif lacks planes"):
            read_volume(tmp_path / "1.tif", 2)


def test_unnamed_pages_are_channels_but_slices_are_not(tmp_path):
    bands = np.zeros((5, 20, 30), np.uint8)
    tifffile.imwrite(path := tmp_path / "a.tif", bands)
    assert read_volume(path, 2).channel_axis == 0
    tifffile.imwrite(path, bands.T, photometric="minisblack")
    assert read_volume(path, 2).channel_axis == 2
    tifffile.imwrite(path, bands, imagej=True, metadata={"axes": "ZYX"})
    with pytest.raises(ValueError, match="needs spatial_dims=3"):
        read_volume(path, 2)
