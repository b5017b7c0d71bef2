"""Run as a script: prints the errors for input past each limit, with little memory to spare."""

import gzip
import importlib
import re
import resource
import struct
import zlib
from pathlib import Path

import numpy as np
import openpyxl
import tifffile

import fernwood as fw
from fernwood._io.images.volumes import read_volume
from fernwood._io.tables.reader import open_table
from fernwood._io.tables.stream import stream_table

SPARE_BYTES = 600_000_000


def file_of(name, content):
    Path(name).write_bytes(content)
    return name


def png_header(width, height):
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0), b"IDAT"]
    framed = (struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def blank(*shape):
    return np.broadcast_to(np.uint8(0), shape)


def vast_sheet():
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save("a.xlsx")
    return Path("a.xlsx")


def vast_tiff():
    tifffile.imwrite("a.tif", blank(16, 16), tile=(16, 16), compression="zlib", metadata=None)
    with tifffile.TiffFile("a.tif", mode="r+b") as file:
        for tag in ("ImageWidth", "ImageLength"):
            file.pages[0].tags[tag].overwrite(2_000_000, dtype=4)
    return "a.tif"


def stream(content):
    with stream_table(Path(file_of("a.csv", content))) as table:
        return list(table.batches({}))


X, ROWS = np.zeros((300_000, 1)), np.arange(300_000)
XML, MEGABYTE = b"<?xml version='1.0'?><opencv_storage>", gzip.compress(b" " * 10**6)
Y4M = b"YUV4MPEG2 W15000 H15000 F25:1 Cmono\nFRAME\n"
FACES, PIXELS = fw.face_detector(), fw.PixelForest()
# By the words that name the limit.
CALLS = {
    "175 megapixels": lambda: FACES.detect(file_of("a.png", png_header(60_000, 60_000))),
    "1,000,000,000 pixels": lambda: FACES.detect(blank(50_000, 50_000)),
    "10,000": lambda: FACES.detect(blank(500, 500), scale_factor=1 + 1e-9),
    "65,536 pixels": lambda: fw.CascadeDetector(window=(1000, 1000)).fit([blank(9, 9)]),
    "512 channels": lambda: PIXELS.fit(blank(999, 999, 9999), blank(999, 999)),
    "255 classes": lambda: PIXELS.fit(blank(600, 500), ROWS.reshape(600, 500)),
    "limit of 100,000": lambda: fw.RandomForestClassifier().fit(X, ROWS // 2),
    "1,000 classes": lambda: fw.GradientBoostingClassifier().fit(X, ROWS % 2000),
    "rows times classes": lambda: fw.HistGradientBoostingClassifier().fit(
        blank(600_000, 1), np.arange(600_000) % 1000
    ),
    "can learn 1,000": lambda: fw.CascadeDetector().fit(
        [blank(99, 99)] * 1001, [[[1, 1, 30, 30]]] * 1001, labels=ROWS[:1001, None].tolist()
    ),
    "limit of 1,000.": lambda: fw.ImageClassifier().fit([blank(9, 9)] * 2002, ROWS[:2002] // 2),
    "limit of 1,000;": lambda: fw.SequenceClassifier().fit(blank(2, 1001, 9), [0, 1]),
    "4 to 1,000": lambda: fw.SequenceClassifier(n_estimators=1001).fit(blank(2, 9), [0, 1]),
    "frames of over 175": lambda: next(fw.read_video(file_of("a.y4m", Y4M))),
    "1,000,000,000,000": lambda: read_volume(vast_tiff(), 2, may_stay_on_disk=True),
    "100 million cells": lambda: open_table(vast_sheet()),
    "2,000,000 characters": lambda: stream(b"a,b\n1,2\n1," + b"x" * 3_000_000),
    "1,000,000": lambda: fw.RandomForestClassifier(10**9).fit(X, ROWS % 2),
    "1,000,000; cut": lambda: fw.SequenceClassifier().fit(np.zeros((2, 2_000_000)), [0, 1]),
    "16 to 512": lambda: fw.ImageClassifier(size=50_000).fit([blank(9, 9)] * 2, [0, 1]),
    "memory_limit": lambda: fw.RandomFernsClassifier(n_tests=24).fit(X, ROWS % 100),
    "limit of 1 GB": lambda: fw.KeypointFerns(n_keypoints=10_000, n_tests=14).fit(blank(99, 99)),
    "larger than 64 MB": lambda: fw.load(file_of("a.xml", XML.ljust(65_000_000))),
    "more than 64 MB": lambda: fw.load(file_of("a.xml.gz", gzip.compress(XML) + MEGABYTE * 9999)),
    "32 deep": lambda: fw.load(file_of("b.xml", XML + b"<a>" * 10**6)),
    "2,500,000 tags": lambda: fw.load(file_of("c.xml", XML + b"<a/>" * 10**7)),
}

if __name__ == "__main__":
    # Imports come before the cap.
    fw.RandomForestClassifier(), fw.RandomFernsClassifier(), fw.GradientBoostingClassifier()
    importlib.import_module("av")
    in_use = 1024 * int(re.findall(r"VmData:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    resource.setrlimit(resource.RLIMIT_DATA, (in_use + SPARE_BYTES,) * 2)
    for words, call in CALLS.items():
        try:
            print(words, call(), sep="\t")
        except ValueError as error:
            print(words, error, sep="\t")
