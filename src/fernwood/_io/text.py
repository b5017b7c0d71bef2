"""Bytes to text."""

from charset_normalizer import from_bytes

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def decode(data: bytes, encoding: str | None = None) -> str:
    """The text, without a byte-order mark. Raises `UnicodeError` if the bytes do not fit.

    Without `encoding`, they are UTF-8, Windows-1252, or UTF-16 or UTF-32 with a byte-order mark.
    """
    if encoding is not None:
        return data.decode(encoding).removeprefix("\ufeff")
    # The library scores how much a sample looks like prose, and so misjudges tables: it took
    # "12€" in UTF-8 for Windows-1252. With a sample of one byte, the first valid encoding wins.
    best = from_bytes(
        data,
        steps=1,
        chunk_size=1,
        threshold=100,
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,
    ).best()
    if best is None:
        raise UnicodeError("it is not UTF-8, UTF-16 or Windows-1252 text")
    return str(best).removeprefix("\ufeff")
