"""Run as a script: prints the errors for input past each limit, with little memory to spare."""

import gzip
import re
import resource
import struct
import zlib
from pathlib import Path

import numpy as np

import fernwood as fw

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


X, ROWS = np.zeros((300_000, 1)), np.arange(300_000)
XML, MEGABYTE = b"<?xml version='1.0'?><opencv_storage>", gzip.compress(b" " * 10**6)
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
    in_use = 1024 * int(re.findall(r"VmData:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    resource.setrlimit(resource.RLIMIT_DATA, (in_use + SPARE_BYTES,) * 2)
    for words, call in CALLS.items():
        try:
            print(words, call(), sep="\t")
        except ValueError as error:
            print(words, error, sep="\t")
