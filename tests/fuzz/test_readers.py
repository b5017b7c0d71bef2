"""A damaged file is read into something sound, or refused in a short message that names it.

For a long run: FERNWOOD_FUZZ=10000 pytest -s tests/fuzz/test_readers.py
"""

import faulthandler
import gzip
import io
import json
import random
import sys
import zipfile
from datetime import datetime, timedelta
from fractions import Fraction
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tifffile
from PIL import Image
from support import cascade_twins as twins
from support.damage import damaged, n_inputs

import fernwood as fw
from fernwood._data.images.planes import UnreadableFile
from fernwood._io.annotations import read_annotations, read_image_list, read_vec, write_vec
from fernwood._io.images.labels import read_labels
from fernwood._io.images.pictures import image_size, read_image
from fernwood._io.images.spacing import read_spacing
from fernwood._io.images.video import writing_video
from fernwood._io.images.volumes import read_volume
from fernwood._io.opencv_xml import write_cascade
from fernwood._io.tables.reader import open_table, plain_errors
from fernwood._io.tables.stream import stream_table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

PHOTO = np.ascontiguousarray(twins.photo(40)[:24, :32])
GREY = twins.grey(PHOTO)
SECONDS_OF_A_HANG = 240  # a first input may have to compile kernels

OLD_CASCADE = b"""<opencv_storage><a><size>10 8</size><stages><_><trees><_>
<_><feature><rects><_>0 0 10 8 -1.</_><_>5 0 5 8 2.</_></rects><tilted>0</tilted></feature>
<threshold>0.125</threshold><left_node>1</left_node><right_val>0.5</right_val></_>
<_><feature><rects><_>4 0 4 4 -1.</_><_>4 0 2 4 2.</_></rects><tilted>1</tilted></feature>
<threshold>-0.0625</threshold><left_val>2.</left_val><right_val>-3.</right_val></_>
</_></trees><stage_threshold>0.75</stage_threshold></_></stages></a></opencv_storage>"""
VOC = b"""<?xml version="1.0" encoding="utf-8"?><annotation><filename>a.png</filename>
<size><width>32</width><height>24</height></size><object><name>cat</name><difficult>0</difficult>
<bndbox><xmin>2</xmin><ymin>3</ymin><xmax>20</xmax><ymax>15</ymax></bndbox></object></annotation>"""
COCO = {
    "images": [{"id": 1, "file_name": "a.png", "width": 32, "height": 24}],
    "categories": [{"id": 7, "name": "cat"}],
    "annotations": [{"id": 1, "image_id": 1, "category_id": 7, "bbox": [1, 2, 9, 8], "iscrowd": 0}],
}
CVAT = b"""<annotations><version>1.1</version><image id="0" name="a.png" width="64" height="48"
subset="Test"><box label="cat" xtl="2" ytl="3" xbr="20" ybr="15" rotation="30"><attribute
name="difficult">false</attribute></box><polygon label="cat" points="1,1;9,2;5,8" group_id="1"/>
<mask label="cat" left="1" top="2" width="3" height="4" group_id="1"/></image><image id="1"
name="b 1" subset="Train"><ellipse label="cat" cx="9" cy="9" rx="4" ry="2"/></image>
</annotations>"""
LABELME = {
    "imagePath": "a.png",
    "imageWidth": 64,
    "imageHeight": 48,
    "shapes": [
        {"label": "cat", "shape_type": kind, "points": [[9, 8], [12, 14]], "group_id": 1}
        for kind in ("rectangle", "circle", "polygon", "mask", "line")
    ],
}
ODS = b"""<office:document-content><office:body><office:spreadsheet><table:table table:name="a">
<table:table-row><table:table-cell office:value-type="string"><text:p>size</text:p>
</table:table-cell></table:table-row><table:table-row table:number-rows-repeated="2">
<table:table-cell office:value-type="float" office:value="1.5"/><table:table-cell
table:number-columns-repeated="9"/></table:table-row></table:table></office:spreadsheet>
</office:body></office:document-content>""".replace(b">\n<", b"><")
TABLES = [
    b'size,day,city\n1.5,2024-01-31,Paris\n-2e3,2024-02-01 09:30:00,"New York"\n?,,paris\n',
    b"Sales\r\n\r\nprice;day\r\n1.200,5 kg;31.01.2024\r\n3 kg;1 Feb 24 9:30 pm\r\n1203,5;Total\r\n",
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.png", "b 1.png"):
        Image.fromarray(PHOTO).save(name)
    yield
    faulthandler.cancel_dump_traceback_later()


def fuzz(name, samples, read, quick=200):
    """The last input stays in the test's folder, so a failure can be looked at."""
    path, n_read, total = Path(name), 0, n_inputs(quick)
    for sample in samples:
        path.write_bytes(sample)
        read(path)
    for seed in range(total):
        path.write_bytes(damaged(samples[seed % len(samples)], random.Random(seed)))
        faulthandler.dump_traceback_later(SECONDS_OF_A_HANG, exit=True, file=sys.__stderr__)
        try:
            read(path)
            n_read += 1
        except ValueError as error:
            assert type(error) in (ValueError, UnreadableFile) and name in str(error), seed
            assert len(str(error)) < 1000 and "\n" not in str(error), seed
    print(f"{name}: {total:,} inputs, {n_read:,} read, {total - n_read:,} refused")
    assert 0 < n_read < total


def written(write, *arguments, **options):
    file = io.BytesIO()
    write(file, *arguments, **options)
    return file.getvalue()


def read_boxes(path):
    for scene in read_annotations(path):
        boxes = np.vstack([scene.boxes, scene.ignored])
        assert scene.path.is_file() and np.isfinite(boxes).all() and (boxes[:, 2:] > 0).all()


def read_columns(path):
    sheet = open_table(path, every_row=path.stat().st_size % 2 == 1)
    for name in sheet.names:
        assert len(sheet.column(name)) == sheet.n_rows


def stream_columns(path):
    known = ["Paris", 1]
    with stream_table(path) as stream:
        for batch in stream.batches(dict.fromkeys(stream.first.names, ("category", known))):
            for name, index in batch.source.fields.items():
                assert len(batch.column(name, "category", known)) == batch.n_rows
                assert len(batch.written(index).tolist()) == batch.n_rows
                with plain_errors(path):
                    values = batch.plain(name, None, None)
                assert values is None or len(values) == batch.n_rows


def test_cascades():
    def scan(path):
        found = fw.load(path).detect(GREY, threshold=-np.inf)
        assert np.isfinite(found.boxes).all() and not np.isnan(found.scores).any()
        fw.opencv.CascadeClassifier(str(path)).detectMultiScale(GREY, 1.3)

    samples, path = [OLD_CASCADE], Path("cascade.xml")
    for kind, most_nodes in [("haar", 1), ("haar", 3), ("lbp", 1), ("lbp", 3)]:
        rng = np.random.default_rng(0)
        write_cascade(twins.random_cascade(kind, rng, n_stages=2, most_nodes=most_nodes), path)
        samples.append(path.read_bytes())
    fuzz(path.name, [*samples * 3, gzip.compress(OLD_CASCADE, mtime=0)], scan, quick=400)


def test_vec_files():
    def read(path):
        assert read_vec(path).dtype == np.uint8

    write_vec(path := Path("samples.vec"), np.array([GREY, GREY[::-1], GREY[:, ::-1]]))
    fuzz(path.name, [path.read_bytes()], read)


def test_lists_of_boxes():
    info, corners = b'a.png 2 1 2 9 8 3 4 5 6\n"b 1.png" 0\n', b"a.png 1 2 9 8\n# b\nb 1.png\n"
    fuzz("boxes.txt", [info, corners], read_boxes)


def test_lists_of_images():
    def read(path):
        assert all(image.is_file() for image in read_image_list(path))

    fuzz("backgrounds.txt", [b"a.png\r\n\r\n# note\r\nC:\\old\\b 1.png\r\n"], read)


def test_tables_of_boxes():
    sample = b"file,xmin,ymin,xmax,ymax,difficult\na.png,1,2,9,8,0\nb 1.png,,,,,\n"
    other = b"image_id,width,height,kind,x,y,w,h,split\na,64,48,cat,1,2,9,8,val\nb 1,,,,,,,,train\n"
    fuzz("boxes.csv", [sample, other], read_boxes, quick=30)


def test_coco():
    fuzz("coco.json", [json.dumps(COCO).encode()], read_boxes)


def test_voc():
    fuzz("voc.xml", [VOC], read_boxes)


def test_yolo():
    def read(path):
        try:
            assert all(np.isfinite(scene.boxes).all() for scene in read_annotations(path.parent))
        except ValueError as error:
            if "several classes" not in str(error):  # which is said of the folder
                raise

    fuzz("a.txt", [b"0 0.5 0.5 0.25 0.25\n0 .1 .2 .1 .2\n"], read)


def test_yolo_polygons_and_keypoints():
    def read(path):
        try:
            read_boxes(path.parent)
        except ValueError as error:
            if not any(words in str(error) for words in ("several classes", "holds no")):
                raise

    rows = b"0 .1 .1 .5 .1 .3 .6\n0 .5 .5 .2 .2 .9\n0 .5 .5 .2 .2 .4 .4 2 0 0 0\n"
    fuzz("a.txt", [rows], read)


def test_data_yaml():
    Path("a.txt").write_text("0 .5 .5 .2 .2")
    Path("val.txt").write_text("a.png")
    samples = [
        b"path: ../old/set\ntrain: [val.txt]\nval: val.txt # few\ntest:\nnames:\n  0: cat\n  1: no",
        b"train: C:\\set\\val.txt\nval: ../val.txt\n\nnc: 2\nnames: ['cat', \"dog\"]\n",
    ]
    fuzz("data.yaml", samples, read_boxes)


def test_voc_image_sets():
    for folder in ("Annotations", "ImageSets/Main"):
        Path(folder).mkdir(parents=True)
    for name in ("a", "b 1"):
        Path(f"Annotations/{name}.xml").write_bytes(VOC)
    fuzz("ImageSets/Main/val.txt", [b"a\r\nb 1\r\n", b"a  1\nb 1 -1\n"], read_boxes)


def test_labelme():
    fuzz("labelme.json", [json.dumps(LABELME).encode()], read_boxes)


def test_cvat():
    fuzz("cvat.xml", [CVAT], read_boxes)


@pytest.fixture(params=["in memory", "in DuckDB"])
def each_store(request, monkeypatch):
    if request.param == "in DuckDB":
        for reader in ("csv_file", "parquet_file"):
            monkeypatch.setattr(
                f"fernwood._io.tables.formats.{reader}.min_rows_for_duckdb", lambda width: 0
            )


def test_csv(each_store):
    others = [gzip.compress(TABLES[0], mtime=0), TABLES[0].decode().encode("utf-16")]
    fuzz("table.csv", [*TABLES * 3, *others], read_columns, quick=60)


def test_streamed_csv():
    others = [gzip.compress(TABLES[0], mtime=0), TABLES[0].decode().encode("utf-16")]
    fuzz("table.csv", [*TABLES * 3, *others], stream_columns)


@pytest.mark.parametrize("read", [read_columns, stream_columns])
def test_parquet(each_store, read):
    waits = pa.array([1, 2], pa.duration("s"))
    table = pa.table({"n": [1, None], "x": [0.5, 2], "city": ["Paris", "Rome"], "wait": waits})
    samples = [
        written(lambda file, kept=kept: pq.write_table(table, file, store_schema=kept))
        for kept in (False, True)
    ]
    fuzz("table.parquet", samples, read, quick=30)


@pytest.mark.parametrize("part", ["archive", "xl/worksheets/sheet1.xml", "xl/workbook.xml"])
def test_workbooks(part):
    """Damage to the archive rarely passes its checksums, so its parts are damaged too."""
    book = openpyxl.Workbook()
    book.active.append(["size", "day", "city", "wait"])
    book.active.append([1.5, datetime(2024, 1, 31, 9), "Paris", timedelta(hours=30)])
    book.active.append([-2, datetime(1955, 3, 24), None, timedelta(0)])
    book.active.merge_cells("C2:C3")
    whole = zipfile.ZipFile(io.BytesIO(written(book.save)))

    def pack(file, changed):
        with zipfile.ZipFile(file, "w") as archive:
            for name in whole.namelist():
                if not name.startswith("docProps"):  # which hold the time of day
                    content = changed if name == part else whole.read(name)
                    archive.writestr(zipfile.ZipInfo(name), content)

    def read_packed(path):
        path.write_bytes(written(pack, path.read_bytes()))
        read_columns(path)

    if part == "archive":
        fuzz("table.xlsx", [written(pack, None)], read_columns)
    else:
        fuzz("table.xlsx", [whole.read(part)], read_packed)


def test_open_document_sheets():
    def read(path):
        content = path.read_bytes()
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
            archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
            archive.writestr("content.xml", content)
        read_columns(path)

    fuzz("table.ods", [ODS], read, quick=100)


def test_images():
    def read(path):
        pixels = read_image(path)
        assert pixels.size and pixels.shape[1::-1] == image_size(path)

    colour, exif = Image.fromarray(PHOTO), Image.Exif()
    exif[274] = 6
    samples = [written(colour.save, kind, exif=exif) for kind in ("JPEG", "PNG", "WEBP", "TIFF")]
    samples += [written(colour.convert("P").save, kind) for kind in ("PNG", "GIF", "BMP", "TIFF")]
    samples += [written(colour.save, "PPM"), written(colour.save, "TIFF", compression="tiff_lzw")]
    samples += [
        written(tifffile.imwrite, PHOTO * np.uint16(257), compression="zlib", tile=(16, 16))
    ]
    fuzz("picture", samples, read, quick=500)


def test_volumes_and_labels():
    def read(path):
        assert read_labels(path).size and read_volume(path, 3)[0].size

    stack, (first, *others) = np.array([GREY[:8, :8]] * 5), [Image.fromarray(GREY)] * 5
    samples = [written(np.save, stack), written(tifffile.imwrite, stack, compression="zlib")]
    samples += [written(tifffile.imwrite, stack, imagej=True, metadata={"axes": "ZYX"})]
    samples += [
        written(first.save, "TIFF", save_all=True, append_images=others, compression="tiff_lzw")
    ]
    fuzz("volume.npy", samples, read, quick=300)


def test_volumes_that_stay_on_disk_and_their_spacing(monkeypatch):
    def read(path):
        values = read_volume(path, 3, may_stay_on_disk=True).values
        assert values.size and np.asarray(values[-1, :9, -9:]).size
        assert min((read_spacing(path, 3) or [[1]])[0]) > 0

    monkeypatch.setattr("fernwood._io.images.disk_arrays.MOST_BYTES_IN_MEMORY", 0)
    stack, sizes = np.array([GREY] * 5), {f"PhysicalSize{axis}": 0.5 for axis in "XYZ"}
    samples = [written(np.save, stack), written(np.save, np.asfortranarray(stack))]
    for options in (
        {"compression": "zlib", "tile": (16, 16)},
        {"imagej": True, "resolution": (2, 2), "metadata": {"axes": "ZYX", "unit": "um"}},
        {"ome": True, "metadata": {"axes": "ZYX", "UUID": "0", **sizes}},
    ):
        samples.append(written(tifffile.imwrite, stack, **options))
    fuzz("volume.npy", samples, read, quick=300)


def test_videos():
    def read(path):
        frames = list(fw.read_video(path))
        assert frames and all(frame.size and frame.shape[2] == 3 for frame in frames)

    samples = [b"YUV4MPEG2 W32 H24 F25:1 A1:1 Cmono\n" + (b"FRAME\n" + GREY.tobytes()) * 2]
    for name in ("clip.mp4", "clip.mkv", "clip.webm"):
        with writing_video(name, Fraction(25)) as add:
            for number in range(3):
                add(np.roll(PHOTO, number, 0), number / 25)
        samples.append(Path(name).read_bytes())
    fuzz("clip", samples, read)


def test_class_folders():
    def read(path):
        assert 0 <= model.score("set") <= 1

    model = fw.load(Path(__file__).parents[1] / "saved" / "v2" / "ImageClassifier.fw")
    for label in "ab":
        Path("set", label).mkdir(parents=True)
    Image.fromarray(GREY).save("set/a/0.png")
    samples = [written(Image.fromarray(PHOTO).save, kind) for kind in ("JPEG", "PNG", "GIF")]
    fuzz("set/b/0.jpg", samples, read, quick=60)
