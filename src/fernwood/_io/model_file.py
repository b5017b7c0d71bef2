"""Model files: safetensors, with everything but the arrays in one JSON document.

docs/architecture.md describes the format.
"""

import hashlib
import json
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from .filesystem import write_bytes
from .state import check_version

_KEY = "fernwood"
_MAX_DOCUMENT_BYTES = 90_000_000  # safetensors refuses a header over 100 MB
_MAX_TEXT_BYTES = 1 << 30


def write_state(
    path: str | os.PathLike[str], state: dict[str, Any], to_plain: Callable[[Any, str], Any]
) -> None:
    """`to_plain(value, where)` turns any other object into plain values, or raises."""
    arrays: dict[str, np.ndarray] = {}
    document = {"format": state["format"], "model": _encode(state, "", arrays, to_plain)}
    document["checksum"] = _checksum(document, arrays)
    text = _to_json(document)
    if len(json.dumps(text)) > _MAX_DOCUMENT_BYTES:
        raise ValueError(
            "The model's names and categories pass 90 MB, the limit of a file; use pickle."
        )
    write_bytes(path, safetensors.numpy.save(arrays, {_KEY: text}))


def read_state(path: str | os.PathLike[str], from_plain: Callable[[Any], Any]) -> dict[str, Any]:
    """The state in a file. Any exception but OSError means that the file is not a whole model."""
    with Path(path).open("rb") as file:  # for the usual errors, which name the path
        start = file.read(9)
    if start[8:] != b"{":
        raise ValueError("it does not begin as one")
    try:
        with safetensors.safe_open(os.fspath(path), "numpy") as opened:
            text = (opened.metadata() or {}).get(_KEY)
            if text is None:
                raise ValueError("it holds some other program's tensors")
            document = json.loads(text)
            check_version(document["format"])
            arrays = {name: opened.get_tensor(name) for name in opened.keys()}  # noqa: SIM118
    except safetensors.SafetensorError:
        raise ValueError("it is cut short or damaged") from None
    if document.pop("checksum") != _checksum(document, arrays):
        raise ValueError("its checksum does not match, so it is damaged")
    return _decode(document["model"], arrays, from_plain)


def _to_json(document: Any) -> str:
    return json.dumps(document, sort_keys=True, separators=(",", ":"), allow_nan=False)


def _checksum(document: dict[str, Any], arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(_to_json(document).encode())
    for name, array in sorted(arrays.items()):
        digest.update(_to_json([name, array.dtype.name, array.shape]).encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def _encode(
    value: Any, where: str, arrays: dict[str, np.ndarray], to_plain: Callable[[Any, str], Any]
) -> Any:
    """JSON for a value. What JSON lacks becomes an object whose keys start with `$`."""

    def inner(item: Any, name: Any) -> Any:
        return _encode(item, f"{where}.{name}".lstrip("."), arrays, to_plain)

    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": repr(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [inner(item, index) for index, item in enumerate(value)]
    if isinstance(value, tuple):
        return {"$tuple": inner(list(value), "items")}
    if isinstance(value, dict):
        if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {str(key): inner(item, key) for key, item in value.items()}
        return {"$pairs": inner([list(pair) for pair in value.items()], "pairs")}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        name = f"{where}#{len(arrays)}" if where in arrays else where
        arrays[name] = np.require(value, value.dtype.newbyteorder("="), "C")
        return {"$array": name}
    if isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "OUMm":
        items = value.view(np.int64) if value.dtype.kind in "Mm" else value
        return {"$items": inner(items.tolist(), "items"), "$dtype": value.dtype.str}
    return {"$object": inner(to_plain(value, where), "state")}


def _decode(value: Any, arrays: dict[str, np.ndarray], from_plain: Callable[[Any], Any]) -> Any:
    if isinstance(value, list):
        return [_decode(item, arrays, from_plain) for item in value]
    if not isinstance(value, dict):
        return value
    match {key: _decode(item, arrays, from_plain) for key, item in value.items()}:
        case {"$float": text}:
            return float(text)
        case {"$tuple": items}:
            return tuple(items)
        case {"$pairs": pairs}:
            return dict(pairs)
        case {"$array": name}:
            return arrays[name]
        case {"$items": items, "$dtype": dtype}:
            return _array_of(items, np.dtype(dtype))
        case {"$object": plain}:
            return from_plain(plain)
        case decoded:
            return decoded


def _array_of(items: list[Any], dtype: np.dtype) -> np.ndarray:
    """Text or dates, in an array that is not much larger than the JSON that it came from."""
    are_plain = all(isinstance(one, str | int | float | None) for one in items)
    if dtype.kind not in "OUMm" or not are_plain:
        raise ValueError("an array holds what no model has")
    longest = max((len(str(item)) for item in items), default=0)
    if dtype.itemsize > 4 * (longest + 1024) or dtype.itemsize * len(items) > _MAX_TEXT_BYTES:
        raise ValueError("its labels are too long")
    return np.array(items, dtype)
