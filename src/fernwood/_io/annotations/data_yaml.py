"""A YOLO data set's `data.yaml`: the names of its classes, and where its splits are."""

from pathlib import Path
from typing import Any, NamedTuple

from .files import exists, read_text
from .splits import split_named

SUFFIXES = (".yaml", ".yml")
_USUAL_STEMS = ("data", "dataset")
_EMPTY = ("", "~", "null", "Null", "NULL", "None")
_MOST_FOLDERS = 30  # that are kept of a path from another computer


class DataYaml(NamedTuple):
    path: Path
    names: dict[str, str]  # by class number
    has_keypoints: bool = False
    root: str = ""
    splits: tuple[tuple[str, str], ...] = ()  # a split's name, and a folder or list of its images

    def locate(self, entry: str, here: Path) -> Path:
        """Its paths are often those of another computer, or from a trainer's own folder."""
        own = Path(entry.replace("\\", "/"))
        root = Path() if own.drive or entry[1:2] == ":" else Path(self.root.replace("\\", "/"))
        whole = root / own
        # Roboflow writes ../train/images for the train/images beside the file.
        places = [here.joinpath(*whole.parts[1:])] if whole.parts[:1] == ("..",) else []
        places += [here / whole, here / ".." / whole, whole]
        # Leading folders are dropped, but never the one that tells the split.
        parts, n_root = whole.parts, len(whole.parts) - len(own.parts)
        telling = [at for at, part in enumerate(parts) if at >= n_root and split_named(part)]
        starts = range(1, telling[-1] + 1 if telling else len(parts))[-_MOST_FOLDERS:]
        places += [here.joinpath(*parts[start:]) for start in starts]
        if not (found := next(filter(exists, places), None)):
            return places[0]
        if found.resolve() in here.resolve().parents:
            raise ValueError(
                f"{self.path}: {entry[:300]!r} leads above the data set, to {found.resolve()}; "
                "give the folder of that split's images."
            )
        return found.resolve() if ".." in found.parts else found


def read_data_yaml(path: Path) -> DataYaml:
    import yaml

    text = read_text(path)
    try:
        # This loader builds only text, lists and dicts: classes called `no` or `010` stay so.
        content = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        line = f", line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        cause = getattr(error, "problem", None) or "it cannot be parsed"
        raise ValueError(f"{path}{line} is not valid YAML ({cause:.200}); correct it.") from None
    content = content if isinstance(content, dict) else {}
    content = {key.lower(): value for key, value in content.items() if value not in _EMPTY}
    splits = tuple(
        (str(split_named(key)), entry)
        for key, value in content.items()
        if key in ("train", "val", "valid", "validation", "test")
        for entry in _texts(value, path, key)
    )
    root = "".join(_texts(content.get("path", []), path, "path")[:1])
    return DataYaml(
        path, _names(content.get("names", []), path), "kpt_shape" in content, root, splits
    )


def data_yamls_in(folder: Path) -> list[DataYaml]:
    """`data.yaml`; or else the YAML files that name classes, since others are settings."""
    paths = sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in SUFFIXES)
    if usual := [path for path in paths if path.stem.lower() in _USUAL_STEMS]:
        return [read_data_yaml(usual[0])]
    return [read_data_yaml(path) for path in paths if b"\nnames" in b"\n" + path.read_bytes()]


def _names(names: Any, path: Path) -> dict[str, str]:
    numbers = list(names) if isinstance(names, dict) else list(map(str, range(len(names))))
    if isinstance(names, str) or not all(number.isdecimal() for number in numbers):
        raise ValueError(f"{path}: names must list the classes, as in 'names: [cat, dog]'.")
    texts = _texts(list(names.values()) if isinstance(names, dict) else names, path, "names")
    return {number.lstrip("0") or "0": text for number, text in zip(numbers, texts, strict=True)}


def _texts(value: Any, path: Path, key: str) -> list[str]:
    values = value if isinstance(value, list) else [value]
    if not all(isinstance(one, str) for one in values):
        raise ValueError(f"{path}: {key} must be text, or a list of texts; correct it.")
    return [one.strip() for one in values]
