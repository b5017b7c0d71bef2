"""From a file to XML elements, within limits; and from elements to numbers, in bulk."""

import gzip
import os
import re
import zlib
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import numpy as np

from ..._engine.arrays import require

MAX_BYTES = 64_000_000  # also once unzipped; OpenCV's largest cascade has 2.7 MB
MAX_TAGS = 2_500_000
MAX_DEPTH = 32
THRESHOLD_TAG = "fernwoodThreshold"

_GZIP = b"\x1f\x8b"
# Enough of a tag that the length at the start of a Fernwood model file cannot look like it.
_XML = re.compile(rb"(\xef\xbb\xbf)?\s*<[\s -~]{4}|\xff\xfe<\0|\xfe\xff\0<")
# OpenCV takes "--" and any encoding in a comment, and space before the declaration. Expat does not.
_REMARK = re.compile(rb"<!--.*?(?:-->|\Z)|<\?.*?(?:\?>|\Z)", re.DOTALL)
_WEB_PAGE = re.compile(rb"<!doctype html|<html", re.IGNORECASE)


def is_xml(path: str | os.PathLike[str]) -> bool:
    """Whether the file begins as XML or gzip does."""
    with Path(path).open("rb") as file:
        start = file.read(1024)
    return start.startswith(_GZIP) or _XML.match(start) is not None


def read_root(path: str | os.PathLike[str]) -> Element:
    data = _read_bytes(path)
    require(data, "it is empty")
    require(
        not data.removeprefix(b"\xef\xbb\xbf").lstrip().startswith((b"%YAML", b"{")),
        "it is YAML or JSON; save the cascade as XML",
    )
    require(_XML.match(data), "it is not XML")
    require(data.count(b"<") <= MAX_TAGS, f"it has more than {MAX_TAGS:,} tags")
    data = _REMARK.sub(lambda remark: b" " + b"\n" * remark[0].count(b"\n"), data)
    require(not _WEB_PAGE.match(data.lstrip()), "it is a web page; download the raw file instead")
    return _parse(data)


def child(parent: Element, tag: str) -> Element:
    found = parent.findall(tag)
    if len(found) != 1:
        raise ValueError(f"a <{tag}> is {'repeated' if found else 'missing'}")
    return found[0]


def numbers(elements: Iterable[Element], name: str) -> tuple[np.ndarray, np.ndarray]:
    """The elements' numbers end to end, as float64, and how many each element has."""
    rows = []
    for element in elements:
        require(len(element) == 0, f"{name} holds a tag where numbers belong")
        rows.append((element.text or "").split())
    try:
        values = np.fromiter(map(float, chain.from_iterable(rows)), np.float64)
    except ValueError:
        raise ValueError(f"{name} holds something that is not a number") from None
    return values, np.fromiter(map(len, rows), np.int32)


def table(elements: Iterable[Element], name: str, n_columns: int) -> np.ndarray:
    """A row of numbers from each element."""
    values, counts = numbers(elements, name)
    wanted = "one number" if n_columns == 1 else f"{n_columns} numbers"
    require((counts == n_columns).all(), f"{name} does not hold {wanted}")
    return values.reshape(-1, n_columns)


def column(parents: Iterable[Element], tag: str) -> np.ndarray:
    """The one number that each parent has under this tag."""
    return table((child(parent, tag) for parent in parents), f"a <{tag}>", 1)[:, 0]


def _read_bytes(path: str | os.PathLike[str]) -> bytes:
    limit = f"{MAX_BYTES // 1_000_000} MB"
    require(Path(path).stat().st_size <= MAX_BYTES, f"it is larger than {limit}")
    with Path(path).open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP) else file
        try:
            data = stream.read(MAX_BYTES + 1)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise ValueError("its gzip data is cut short or damaged") from None
    require(len(data) <= MAX_BYTES, f"it unpacks to more than {limit}")
    return data


def _parse(data: bytes) -> Element:
    builder, depth = TreeBuilder(), 0

    def start(tag: str, _attributes: object) -> None:
        nonlocal depth
        depth += 1
        if depth > MAX_DEPTH:
            raise ValueError(f"its tags are nested more than {MAX_DEPTH} deep")
        builder.start(tag, {})

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag)

    def refuse_doctype(*_: object) -> None:
        raise ValueError("it has a DOCTYPE, which no cascade has")  # and so no entities

    parser = expat.ParserCreate("utf-8")  # a byte order mark overrules this
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = builder.data
    parser.StartDoctypeDeclHandler = refuse_doctype
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        raise ValueError(
            f"its XML is cut short or damaged at line {error.lineno} "
            f"({expat.ErrorString(error.code)})"
        ) from None
    return builder.close()
