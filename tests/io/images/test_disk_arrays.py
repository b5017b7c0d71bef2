"""Files that stay on disk. The limit is lowered, so that small ones do."""

import functools
import tracemalloc

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image
from support.pixel_twins import QUICK, blobs

import fernwood as fw
from fernwood._engine.pixels import prediction
from fernwood._io.images import disk_arrays, volumes
from fernwood._io.images.disk_arrays import DiskArray

VOLUME, LABELS = blobs((10, 40, 50))
VOLUME = VOLUME * np.uint16(9) + 100


@pytest.fixture(autouse=True)
def small_limits(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(disk_arrays, "MOST_BYTES_IN_MEMORY", 1000)
    monkeypatch.setattr(disk_arrays, "_LEAST_READ", 512)


def test_views_read_and_write_as_numpys_do():
    random, shape = np.random.default_rng(0), (5, 6, 70, 3)
    ours, twin = disk_arrays.zeros(shape, np.int16), np.zeros(shape, np.int16)
    for _ in range(60):
        order = random.permutation(4)
        ends = np.sort(random.integers(np.take(shape, order) + 2, size=(2, 4)), axis=0)
        box = (int(random.integers(shape[order[0]])), None, *map(slice, *ends[:, 1:]))
        values = random.integers(999, size=twin.transpose(order)[box].shape)
        ours.transpose(order)[box] = twin.transpose(order)[box] = values
        assert_array_equal(ours.transpose(order)[box], values)
    assert_array_equal(ours, twin)
    assert_array_equal(ours[:, :, :, 1].flat[1::7], twin[..., 1].flat[1::7])


def by_pillow(path, volume):
    first, *others = map(Image.fromarray, volume)
    first.save(path, save_all=True, append_images=others, compression="tiff_lzw")


def page_by_page(path, volume):
    for page in volume:
        tifffile.imwrite(path, page, append=True)


WRITERS = {
    "plain.npy": np.save,
    "fortran.npy": lambda path, volume: np.save(path, np.asfortranarray(volume.astype(">u2"))),
    "plain.tif": tifffile.imwrite,
    "imagej.tif": functools.partial(
        tifffile.imwrite, imagej=True, byteorder=">", metadata={"axes": "ZYX"}
    ),
    "strips.tif": functools.partial(
        tifffile.imwrite, compression="zlib", predictor=True, rowsperstrip=7
    ),
    "tiles.tif": functools.partial(tifffile.imwrite, tile=(16, 32), bigtiff=True),
    "lzw.tif": by_pillow,
    "pages.tif": page_by_page,
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_stack_stays_on_disk(name, tmp_path):
    WRITERS[name](name, VOLUME)
    values = volumes.read_volume(name, 3, may_stay_on_disk=True, scratch=tmp_path).values
    assert isinstance(values, DiskArray)
    assert_array_equal(values, VOLUME)
    assert [path.name for path in tmp_path.iterdir()] == [name]
    (path := tmp_path / name).write_bytes(path.read_bytes()[:-3000])
    with pytest.raises(ValueError, match=name):
        volumes.read_volume(name, 3, may_stay_on_disk=True)


@pytest.mark.parametrize("entangled", [False, True])
@pytest.mark.parametrize("kind", ["volume", "colours", "bytes as floats"])
def test_labels_from_disk_equal_those_from_memory(kind, entangled, monkeypatch):
    image, labels = (VOLUME, LABELS) if kind == "volume" else blobs((60, 70))
    image = np.dstack([image, image // 2, image[::-1]]) if kind == "colours" else image
    monkeypatch.setattr(disk_arrays, "MOST_BYTES_IN_MEMORY", 10**9)
    forest = fw.PixelForest(**QUICK, spatial_dims=labels.ndim, entangled=entangled).fit(
        image, labels
    )
    expected = forest.predict(image := image / 255 if kind == "bytes as floats" else image)
    tifffile.imwrite("image.tif", image, compression="zlib")
    monkeypatch.setattr(disk_arrays, "MOST_BYTES_IN_MEMORY", 1000)
    monkeypatch.setattr(prediction, "_SUMS_PER_TILE", 20_000)
    monkeypatch.setattr(volumes, "_MOST_PAGE_BYTES", 20_000)
    for output, read in (("labels.npy", np.load), ("labels.tif", tifffile.imread)):
        assert forest.predict("image.tif", output=output) is None
        assert_array_equal(read(output), expected)
    assert_array_equal(forest.predict("image.tif"), expected)


def test_memory_does_not_grow_with_the_file(monkeypatch):
    image, labels = blobs((50, 60))
    forest = fw.PixelForest(**QUICK, n_scales=2).fit(image * 1.0, labels)
    np.save("image.npy", large := np.tile(image * 1.0, (40, 30)))
    monkeypatch.setattr(prediction, "_SUMS_PER_TILE", 200_000)
    monkeypatch.setattr(disk_arrays, "_PIECE", 50_000)
    tracemalloc.start()
    forest.predict("image.npy", output="labels.npy")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < large.nbytes / 2


@pytest.mark.parametrize(
    ("output", "message"),
    [("a.npy", "would replace"), ("a.png", "must end in"), ("no/b.npy", "folder that exists")],
)
def test_a_wrong_output_is_refused(output, message):
    np.save("a.npy", VOLUME[5])
    with pytest.raises(ValueError, match=message):
        fw.PixelForest(**QUICK).fit(VOLUME[5], LABELS[5]).predict("a.npy", output=output)
