"""Writes api.md from the docstrings: `make docs`.

A section documents a family of names in a few tables. A row that several names share is written
once, and so is one that several sections share.
"""

import inspect
import re
from collections import Counter
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from numpydoc.docscrape import NumpyDocString, Parameter

import fernwood as fw
from fernwood._docstrings import spelled

DOCS = Path(__file__).parent
PAGE = DOCS / "reference" / "api.md"
INTRODUCTION = """\
<!-- Written by `make docs` from the docstrings. Change those, not this page. -->
# API

What this page lists is public, as `fernwood.NAME`, and keeps working in later releases. The rest
is not. `help()` shows the same texts, with examples. For the command line, see
[Commands](commands.md).

Parameters that a signature leaves to `...` are keyword-only. A *share* is a float; a whole number
is a count. Input past the [limits](limits.md) is refused. As a type, a shape such as
(n, 2) stands for an array."""
INHERITED = """\
Each section below says which of these it has. From scikit-learn, every model of tables also has
`get_params`, `set_params`, `score(X, y)`, which is the accuracy or R², and from its version 1.9
[`set_callbacks`](compatibility.md#callbacks)."""

# Each section's title, its names as patterns, and the pages that explain them.
SECTIONS = [
    (
        "Trees and forests",
        "DecisionTree* ExtraTree[CR]* RandomForest* ExtraTrees*",
        "tables forests",
    ),
    ("Bagging", "Bagging*", "bagging"),
    ("Gradient boosting", "GradientBoosting* HistGradientBoosting*", "gradient-boosting"),
    ("Boosting", "BoostingClassifier", "boosting"),
    ("AdaBoost", "AdaBoost*", "boosting"),
    ("Flavours", "flavors.*", "boosting"),
    ("Pools of weak learners", "learners.*", "boosting"),
    ("Random ferns", "RandomFernsClassifier", "ferns"),
    ("RANSAC", "ransac.*", "ransac"),
    ("Robust regression", "RANSACRegressor", "ransac"),
    (
        "Object detectors",
        "CascadeDetector face_detector",
        "detection train-a-detector face-detector",
    ),
    ("Hough forests", "HoughForestDetector", "hough-forests"),
    ("Video", "read_video Tracker", "video"),
    ("OpenCV's interface", "opencv.*", "opencv"),
    ("Pixel forests", "PixelForest", "pixel-forests"),
    ("Classifying images", "ImageClassifier", "image-classifier"),
    ("Classifying sequences", "SequenceClassifier", "sequences"),
    ("Keypoint ferns", "KeypointFerns", "keypoints"),
    ("Saving and loading", "save load", "saving"),
    ("Descriptions and scores", "describe evaluate report", "report"),
    ("Export and explanations", "export.* explain", "export"),
    ("Converted models", "convert Converted*", "convert"),
    ("Plots", "plot.*", "plots"),
    ("Clusters", "dask.*", "clusters"),
]
SHARED, LEAST_SHARING = "Shared", 3  # the first section has the rows of at least so many others
MARKS = {"Returns": "→", "Yields": "Yields", "Raises": "Raises", "Warns": "Warns"}
HEADINGS = {
    "Parameter": ("Type", "Default", "Meaning"),
    "Attribute": ("Type", "Meaning"),
    "Method": ("Meaning",),
    "Argument": ("Type", "Meaning"),
}


class Row(NamedTuple):
    table: str  # a key of HEADINGS
    cells: tuple[str, ...]


def public_names(module: Any = fw, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every public class and function, by its name under `fernwood`."""
    for name in sorted(module.__all__):
        public = getattr(module, name)
        if inspect.ismodule(public):
            yield from public_names(public, f"{name}.")
        elif callable(public):
            yield prefix + name, public


def methods_of(public: Any) -> Iterator[tuple[str, Any]]:
    """Fernwood's own. As in `help`, an override without a docstring gives way to its parent."""
    for name, method in inspect.getmembers(public, inspect.isfunction):
        if not name.startswith("_") and method.__module__.startswith("fernwood"):
            arguments = list(inspect.signature(method).parameters)
            for one in (getattr(base, name, None) for base in public.__mro__):
                if one and one.__doc__ and list(inspect.signature(one).parameters) == arguments:
                    method = one
                    break
            yield name, method


def results_of(family: dict[str, Any]) -> dict[str, type]:
    """The classes that a family's functions and methods return, and that have no public name."""
    functions = [one for one in family.values() if inspect.isfunction(one)]
    functions += [method for one in family.values() for _, method in methods_of(one)]
    kinds = [inspect.signature(one).return_annotation for one in functions]
    named = [one for _, one in public_names()]
    return {
        kind.__name__: kind
        for kind in kinds
        if inspect.isclass(kind) and kind.__module__.startswith("fernwood") and kind not in named
    }


def parsed(public: Any) -> NumpyDocString:
    return NumpyDocString(inspect.cleandoc(public.__doc__ or ""))


def cell(*lines: str) -> str:
    """Lines of a docstring on one line, which breaks only before the items of a list."""
    words = " ".join(re.sub(r"^\s*[-*] ", "<br>• ", line) for line in lines).split()
    return " ".join(words).replace("|", r"\|").replace(" <br>", "<br>")


def short(kind: str) -> str:
    """A type, with the shape alone in place of "ndarray of shape"."""
    kind = re.sub(r"\b(ndarray|array-like) of shape ", "", kind)
    return cell(re.sub(r"\b(ndarray|array-like) of (\w+) of shape", r"\2", kind))


def call(name: str, public: Any) -> str:
    """A signature without annotations. A class's stops before the keyword-only parameters."""
    if inspect.isclass(public) and issubclass(public, Exception):
        return f"`{name}`"
    words = []
    for one in inspect.signature(public).parameters.values():
        if one.kind is one.KEYWORD_ONLY and inspect.isclass(public):
            words.append("...")
            break
        if one.kind is one.KEYWORD_ONLY and "*" not in words:
            words.append("*")
        if one.name != "self":
            bare = str(one.replace(annotation=one.empty, default=one.empty))
            words.append(bare if one.default is one.empty else f"{bare}={spelled(one.default)}")
    return f"`{name}({', '.join(words)})`"


def meaning(public: Any) -> str:
    """All that a docstring says but for its parameters, attributes, notes and examples."""
    doc = parsed(public)
    lines = doc["Summary"] + doc["Extended Summary"]
    for section in MARKS:
        entries = [one for one in doc[section] if "self" not in (one.name, one.type.lower())]
        for place, one in enumerate(entries):
            lines += ["<br>" + MARKS[section] * (place == 0), f"`{one.name}`," * bool(one.name)]
            lines += [f"*{short(one.type)}*:", *one.desc]
    return cell(*lines)


def entries(listed: list[Parameter]) -> Iterator[tuple[str, str, str, str]]:
    """Name, type, default and meaning. The keywords that are listed inside `**name` come singly."""
    for one in listed:
        starts = [place for place, line in enumerate(one.desc) if re.match(r"\w+ : ", line)]
        if one.name.startswith("**") and starts:
            inner = "\n".join(["Keywords.", "", "Parameters", "-" * 10, *one.desc[starts[0] :]])
            yield from entries(NumpyDocString(inner)["Parameters"])
        else:
            kind, _, default = one.type.partition(", default=")
            kind = re.sub(",? or None$", "", kind) if default == "None" else kind
            yield f"`{one.name}`", short(kind), default and f"`{default}`", cell(*one.desc)


def rows_of(family: dict[str, Any]) -> dict[Row, list[str]]:
    """Each row, and the names that have it. Parameters that differ only by default share one."""
    found: dict[Row, dict[str, str]] = {}

    def add(owner: str, table: str, *cells: str, default: str = "") -> None:
        found.setdefault(Row(table, cells), {})[owner] = default

    for owner, public in family.items():
        doc = parsed(public)
        for name, kind, default, text in entries(doc["Parameters"]):
            add(owner, "Parameter", name, kind, text, default=default)
        for name, kind, _, text in entries(doc["Attributes"]):
            add(owner, "Attribute", name, kind, text)
        for name, method in sorted(methods_of(public), key=lambda item: item[0] != "fit"):
            add(owner, "Method", call(name, method), meaning(method))
            for argument, kind, _, text in entries(parsed(method)["Parameters"]):
                add(owner, "Argument", argument, kind, text)

    rows = {}
    for row, defaults in found.items():
        if row.table == "Parameter":
            usual, *others = [one for one, _ in Counter(defaults.values()).most_common()]
            for other in others:
                owners = [owner for owner in defaults if defaults[owner] == other]
                usual += f"; {other or 'none'} in {label(owners, list(defaults))}"
            row = Row(row.table, (*row.cells[:2], usual, row.cells[2]))
        rows[row] = list(defaults)
    return rows


def label(owners: list[str], family: list[str]) -> str:
    """Some names of a family, shortened by patterns such as `*Classifier` where those are exact."""
    if len(owners) > 3 and len(others := [name for name in family if name not in owners]) == 1:
        return f"all but {label(others, family)}"
    stems = [re.sub("Classifier|Regressor", "*", name) for name in owners]
    left, words = set(owners), []
    for pattern in ["*Classifier", "*Regressor", *stems, *owners]:
        matches = {name for name in family if re.fullmatch(_expression(pattern), name)}
        if matches and matches <= left and (len(matches) > 1 or "*" not in pattern):
            left -= matches
            words.append(f"`{pattern.rpartition('.')[2]}`")
    return ", ".join(words)


def _expression(pattern: str) -> str:
    return re.escape(pattern).replace(r"\*", r"\w+" if pattern[0] == "*" else "[A-Z][a-z]+")


def table(headings: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
    lines = [" | ".join(["", *cells, ""]) for cells in rows]
    head = ["| " + " | ".join(headings) + " |", "|" + "---|" * len(headings)]
    return "\n".join(head + [re.sub(" +", " ", line).strip() for line in lines])


def link(title: str) -> str:
    return f"[{title}](#{re.sub(r'[^a-z -]', '', title.lower()).replace(' ', '-')})"


def tables(rows: dict[Row, list[str]], family: list[str]) -> Iterator[str]:
    """Rows that only some of the family have say so; three or more get a heading for that."""
    for name, headings in HEADINGS.items():
        groups: dict[str, list[tuple[str, ...]]] = {}
        for row, owners in sorted(rows.items(), key=lambda item: -len(item[1])):
            if row.table == name:
                is_plain = name == "Argument" or owners == family
                groups.setdefault("" if is_plain else label(owners, family), []).append(row.cells)
        first: list[tuple[str, ...]] = []
        headed: list[tuple[str, ...]] = []
        for owners, lines in groups.items():
            if owners and len(lines) > 2:
                headed += [(f"**Of {owners}**", *[""] * len(headings)), *lines]
            else:
                first += [(*one[:-1], f"Of {owners}: " * bool(owners) + one[-1]) for one in lines]
        if groups:
            yield table((name, *headings), first + headed)


def references(rows: dict[Row, list[str]], family: list[str], written: dict[Row, str]) -> str:
    """The names of rows that were written before. Methods' arguments show in their signatures."""
    places: dict[str, dict[str, list[str]]] = {}
    for row, owners in sorted(rows.items(), key=lambda item: -len(item[1])):
        if row in written and row.table != "Argument":
            whose = "" if owners == family else f"for {label(owners, family)}: "
            name = re.sub(r"\(.*\)", "()", row.cells[0])
            places.setdefault(written[row], {}).setdefault(whose, []).append(name)
    return " ".join(
        f"As under {link(place)}: "
        + "; ".join(whose + ", ".join(names) for whose, names in groups.items())
        + "."
        for place, groups in places.items()
    )


def introduction(family: dict[str, Any], guides: str) -> Iterator[str]:
    modules = [getattr(fw, name.partition(".")[0]) for name in family if "." in name]
    yield from (inspect.cleandoc(module.__doc__) for module in dict.fromkeys(modules))
    texts = {name: (DOCS / f"guides/{name}.md").read_text("utf-8") for name in guides.split()}
    links = [f"[{text.splitlines()[0][2:]}](../guides/{name}.md)" for name, text in texts.items()]
    yield f"See also: {'; '.join(links)}."
    yield table(("Name", "Meaning"), [(call(*one), meaning(one[1])) for one in family.items()])


def section(title: str, family: dict[str, Any], written: dict[Row, str]) -> Iterator[str]:
    """The tables and notes of a family and its results. `written` gains their rows."""
    results = {name: {name: kind} for name, kind in results_of(family).items()}
    for result, names in ({"": family} | results).items():
        rows = rows_of(names)
        new = {row: owners for row, owners in rows.items() if row not in written}
        with_rows = [one for one in names if any(one in owners for owners in rows.values())]
        if not result:
            yield references(rows, with_rows, written)
        elif new:
            yield f"**{result}.** {meaning(names[result])}"
        yield from tables(new, with_rows)
        written |= dict.fromkeys(new, title)
    for name, public in family.items():
        if notes := parsed(public)["Notes"]:
            yield f"**Notes on `{name}`.** " + "\n".join(notes).strip()


def page() -> str:
    public = dict(public_names())
    families = [
        {name: public[name] for one in names.split() for name in public if fnmatchcase(name, one)}
        for _, names, _ in SECTIONS
    ]
    if homeless := public.keys() - {name for family in families for name in family}:
        raise ValueError(f"Give {', '.join(sorted(homeless))} a place in SECTIONS.")
    counts = Counter(row for family in families for row in rows_of(family))
    shared = {row: [SHARED] for row, count in counts.items() if count >= LEAST_SHARING}

    parts = [INTRODUCTION, " · ".join(link(title) for title, _, _ in SECTIONS), f"## {SHARED}"]
    parts += [INHERITED, *tables(shared, [SHARED])]
    written = dict.fromkeys(shared, SHARED)
    for (title, _, guides), family in zip(SECTIONS, families, strict=True):
        parts += [f"## {title}", *introduction(family, guides), *section(title, family, written)]
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
