"""Tables with a header, and a box in each row."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np

from ...._text import quoted
from ...._warnings import warn
from ...images.video import VIDEO_SUFFIXES
from ...tables.reader import TableReader, open_table
from ..base import Annotation, ImageFinder, image_folders, is_image_name
from ..splits import are_splits, grouped_by_split, split_named, split_word

# Headers are compared in lower case, by their letters and digits, without a leading "bbox".
_FILE = (
    "file filename filepath path image imagename imagepath imagefile imagefilename img imgname "
    "imgpath imageid name"
)
_LABEL = "label class classname labelname category categoryname classid categoryid name"
_LEFT, _TOP = "x xmin left x1 minx", "y ymin top y1 miny"
_RIGHT, _BOTTOM = "xmax right x2 maxx", "ymax bottom y2 maxy"
_IMAGE_WIDTH, _IMAGE_HEIGHT = "imagewidth imgwidth imagew imgw", "imageheight imgheight imageh imgh"
_IGNORED = "iscrowd difficult ignore ignored"
_SPLIT = "split subset set partition"
_FLAGS = dict.fromkeys(["true", "t", "yes", "y", "1", "1.0"], True)
_FLAGS |= dict.fromkeys(["false", "f", "no", "n", "0", "0.0", ""], False)
_OF_FLAGS = re.compile(
    r"(?:is|in|for)?[\W_]*((?:train|val|test)[a-z]*)(?:[\W_]set)?", re.IGNORECASE
)
# Words in the header of a column that holds classes, and of one that does not.
_OF_CLASSES = re.compile("class|cls|label(?!l?e[dr])|categor|type|kind|species", re.IGNORECASE)
_OF_OTHERS = re.compile(
    "file|path|url|folder|image|source|annotator|author|user|label+e[dr]|note|comment|remark|date|"
    r"time|conf|score|prob|occlu|truncat|pose|split|(\b|_)(uu)?id$",
    re.IGNORECASE,
)
# Numbers and dates, answers, gaps, and lists or records.
_NOT_A_WORD = re.compile(
    r"[-+]?[.\d][-+\d\s.,:/%eTZ]*|true|false|yes|no|nan?|n/a|[\[{(].*", re.IGNORECASE
)


def read_table(path: Path, images: Path | None) -> Iterator[Annotation]:
    table, folders = open_table(path), [path.parent, *image_folders(path.parent)]
    if word := split_word(path.stem):  # train_labels.csv, with images/train/
        folders += [folder / word for folder in folders]
    finder = ImageFinder(images, folders)
    if not (file_header := _header(table, _FILE)):
        raise ValueError(f"{path} has no column that names the images; call it 'file'.")
    (boxes, sizes, used), files = _geometry(table), table.texts(file_header)
    ignored_header, known = _header(table, _IGNORED), _header(table, _LABEL, [file_header])
    others = [file_header, ignored_header, known, *used]
    splits, split_headers = _splits(table, files, others)
    others += split_headers
    guessed = None if known else _class_column(table, others)
    labels = _texts(table, known or guessed)
    is_ignored = _numbers(table, ignored_header) > 0
    for row, (name, box) in enumerate(zip(files, boxes, strict=True)):
        place = f"{path}, row {row + 1}"  # a line's number costs a pass over the file
        has_box = not np.isnan(box).all()
        if not (has_box or name.strip()):
            continue
        name = re.sub(r"^'(?=[=+\-@])", "", name)  # as written for spreadsheets
        try:
            image = finder.find(name, place)
        except ValueError:
            image = finder.find(name, f"{path}, {table.locate(row)}")
        if image.suffix.lower() in VIDEO_SUFFIXES:
            raise ValueError(f"{place}: {image} is a video; only boxes on images can be used.")
        ann = Annotation(image, place, split=splits[row].strip(), class_column=guessed)
        if has_box:
            size, label = tuple(sizes[row].tolist()), labels[row].strip()
            ann = ann._replace(box=box.tolist(), label=label, stated_size=size)
        yield ann._replace(is_ignored=bool(is_ignored[row]))
    for note in table.notes:
        warn(note)


def _header(table: TableReader, spellings: str, taken: Collection[str | None] = ()) -> str | None:
    plain = {name: re.sub(r"[\W_]", "", name.lower()) for name in table.names if name not in taken}
    wanted = (prefix + word for prefix in ("bbox", "box", "") for word in spellings.split())
    return next((name for word in wanted for name in plain if plain[name] == word), None)


def _splits(
    table: TableReader, files: list[str], taken: Collection[str | None]
) -> tuple[list[str], list[str]]:
    """Each row's split, and the headers of the columns that tell it."""
    if header := _header(table, _SPLIT):
        return table.texts(header), [header]
    flags = {}
    for header in (name for name in table.names if name not in taken):
        texts = table.texts(header)
        words = {text.strip().lower() for text in set(texts)}
        # A column such as `dataset` counts only if all its cells name splits.
        groups = grouped_by_split(words - {""}, lambda word: [word])
        if None not in groups and are_splits(groups):
            return texts, [header]
        found = _OF_FLAGS.fullmatch(header.strip())
        if found and (split := split_named(found[1])) and words <= _FLAGS.keys():
            is_set = [_FLAGS[text.strip().lower()] for text in texts]
            if len(set(zip(files, is_set, strict=True))) > len(set(files)):
                warn(f"{table.path}: {quoted(header)} differs within an image, so it is no split.")
            elif any(is_set) and not all(is_set):
                flags[split] = header, is_set
    if not flags:
        return _texts(table, None), []
    rest = next((name for name in ("train", "val", "test") if name not in flags), "")
    splits = np.select([is_set for _, is_set in flags.values()], list(flags), rest)
    return splits.tolist(), [header for header, _ in flags.values()]


def _geometry(table: TableReader) -> tuple[np.ndarray, np.ndarray, list[str | None]]:
    """The boxes; the stated sizes of their images, or zeros; and the headers of both."""
    near = [_header(table, _LEFT), _header(table, _TOP)]
    far = [_header(table, _RIGHT), _header(table, _BOTTOM)]
    first = [_header(table, "w width"), _header(table, "h height")]
    second = [_header(table, "w width", first), _header(table, "h height", first)]
    stated = [_header(table, _IMAGE_WIDTH), _header(table, _IMAGE_HEIGHT)]
    if not all([*near, *(far if any(far) else first)]):
        raise ValueError(
            f"{table.path} needs the columns x, y, width, height or xmin, ymin, xmax, ymax; "
            f"it has {', '.join(map(quoted, table.names[:20]))}."
        )
    corners, ends = _pairs(table, near), _pairs(table, far if any(far) else first)
    if 0 < np.nan_to_num([corners, ends]).max() <= 1:
        raise ValueError(f"{table.path} has boxes in shares of the image; give them in pixels.")
    sides = ends - corners if any(far) else ends
    sizes = _pairs(table, stated) if all(stated) else np.zeros_like(sides)
    # Any further width and height is the box's again, or else the larger is the image's.
    for headers in (first, second) if any(far) else (second,):
        if all(headers) and (abs((other := _pairs(table, headers)) - sides) > 1.5).any():
            if not any(far) and not (other > sides).any():
                sides, other = other, sides
            sizes = sizes if all(stated) else np.where(other > 1, other, 0)
    used = [*near, *far, *first, *second, *stated]
    return np.hstack([corners, sides]), np.nan_to_num(sizes), used


def _class_column(table: TableReader, taken: Collection[str | None]) -> str | None:
    """One with a header such as `cell_type`, or else with words that could be classes."""
    names = [name for name in table.names if name not in taken]
    columns = {name: {text.strip() for text in table.texts(name)} - {""} for name in names}
    likely = [name for name in names if _OF_CLASSES.search(name) and not _is_about_other(name)]
    worded = [
        name
        for name in names
        if (name in likely or not _OF_OTHERS.search(name))
        and not all(_NOT_A_WORD.fullmatch(text) or is_image_name(text) for text in columns[name])
    ]
    for some in ([name for name in likely if name in worded], likely, worded):
        varied = [name for name in some if len(columns[name]) > 1]
        if len(varied) > 1:
            raise ValueError(
                f"{table.path} may have its classes in {quoted(varied[0])} or in "
                f"{quoted(varied[1])}; call the right column 'class', or add one of that name."
            )
        if varied:
            return varied[0]
    return next(iter(likely + worded), None)


def _is_about_other(header: str) -> bool:
    """`file_type` and `class_score` hold no classes, but `type_id` does."""
    return bool(_OF_OTHERS.search(re.sub("(?i)id$", "", header)))


def _texts(table: TableReader, header: str | None) -> list[str]:
    return table.texts(header) if header else [""] * table.n_rows


def _pairs(table: TableReader, headers: list[str | None]) -> np.ndarray:
    return np.column_stack([_numbers(table, header) for header in headers])


def _numbers(table: TableReader, header: str | None) -> np.ndarray:
    try:
        return np.asarray(table.column(header, "number")) if header else np.zeros(table.n_rows)
    except ValueError as error:  # there is no option here to say what the mark in 1.250 is
        remedy = "; save the table with commas between its cells, and numbers such as 1250.5."
        raise ValueError(re.sub("(?<=thousands separator).*", remedy, str(error))) from None
