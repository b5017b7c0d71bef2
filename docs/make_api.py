"""Writes the API's pages from the docstrings: `make docs`.

A page needs no other. Names that have most of their parameters in common share their tables.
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
INDEX, FOLDER = DOCS / "reference" / "api.md", DOCS / "reference" / "api"
NOTICE = "<!-- Written by `make docs` from the docstrings. Change those, not this page. -->"
INTRODUCTION = """\
# Python API

What these pages list is public, as `fernwood.NAME`, and keeps working in later releases. The rest
is not. `help()` shows the same texts. For the command line, see [Commands](commands.md).

Parameters that a signature leaves to `...` are keyword-only. A *share* is a float; a whole number
is a count. Input past the [limits](limits.md) is refused. As a type, a shape such as
(n, 2) stands for an array. An example may use NumPy as `np`, and the name that it shows
without its module."""
INHERITED = """\
From scikit-learn come `get_params`, `set_params`, `score(X, y)`, which is the accuracy or R², and
from its version 1.9 [`set_callbacks`](../compatibility.md#callbacks)."""


class Page(NamedTuple):
    stem: str
    title: str
    patterns: str  # of its names
    guides: str
    is_family: bool = False  # its names share their tables


PAGES = [
    Page("trees", "Decision trees", "DecisionTree* ExtraTree[CR]*", "tables forests", True),
    Page("forests", "Forests", "RandomForest* ExtraTrees*", "tables forests", True),
    Page("gradient-boosting", "Gradient boosting", "GradientBoosting*", "gradient-boosting", True),
    Page("histogram-boosting", "Histogram boosting", "HistGradient*", "gradient-boosting", True),
    Page("bagging", "Bagging", "Bagging*", "bagging", True),
    Page("boosting", "Boosting", "BoostingClassifier", "boosting"),
    Page("adaboost", "AdaBoost", "AdaBoost*", "boosting", True),
    Page("flavors", "Flavours", "flavors.*", "boosting", True),
    Page("learners", "Pools of weak learners", "learners.*", "boosting", True),
    Page("ferns", "Random ferns", "RandomFernsClassifier", "ferns"),
    Page("ransac", "RANSAC", "ransac.*", "ransac", True),
    Page("ransac-regressor", "Robust regression", "RANSACRegressor", "ransac"),
    Page("cascades", "Object detectors", "Cascade* face_detector", "detection train-a-detector"),
    Page("hough-forests", "Hough forests", "HoughForestDetector", "hough-forests"),
    Page("video", "Video", "read_video Tracker", "video"),
    Page("opencv", "OpenCV's interface", "opencv.*", "opencv"),
    Page("pixel-forests", "Pixel forests", "PixelForest", "pixel-forests"),
    Page("image-classifier", "Image classifier", "ImageClassifier", "image-classifier"),
    Page("sequences", "Sequence classifier", "SequenceClassifier", "sequences"),
    Page("keypoints", "Keypoint ferns", "KeypointFerns", "keypoints"),
    Page("saving", "Saving and loading", "save load", "saving"),
    Page("scores", "Scores and decisions", "describe evaluate report", "decisions report"),
    Page("export", "Export and explanations", "export.* explain", "export explanations"),
    Page("convert", "Converted models", "convert Converted*", "convert"),
    Page("plots", "Plots", "plot.*", "plots"),
    Page("dask", "Clusters", "dask.*", "clusters"),
]
# Every classifier of tables has these. On each page, they would fill the results of a search.
DECISIONS, DECISIONS_PAGE = ("calibrate", "set_threshold"), "scores"
OUTCOMES = ("Returns", "Yields", "Raises", "Warns")
Family = dict[str, Any]  # classes and functions, by name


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


def results_of(family: Family) -> dict[str, type]:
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
        return name
    words = []
    for one in inspect.signature(public).parameters.values():
        if one.kind is one.KEYWORD_ONLY and inspect.isclass(public):
            words.append("...")
            break
        if one.kind is one.KEYWORD_ONLY and not any(word[0] == "*" for word in words):
            words.append("*")
        if one.name != "self":
            bare = str(one.replace(annotation=one.empty, default=one.empty))
            words.append(bare if one.default is one.empty else f"{bare}={spelled(one.default)}")
    return f"{name}({', '.join(words)})"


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


def tables(family: Family, section: str) -> Iterator[str]:
    """Parameters or attributes. Those that all names have come first, and the others say whose."""
    found: dict[tuple[str, str, str], dict[str, str]] = {}
    for owner, public in family.items():
        for name, kind, default, text in entries(parsed(public)[section]):
            found.setdefault((name, kind, text), {})[owner] = default
    everyone = [name for name in family if any(name in owners for owners in found.values())]
    rows = []
    for (name, kind, text), defaults in sorted(found.items(), key=lambda item: -len(item[1])):
        usual, *others = [one for one, _ in Counter(defaults.values()).most_common()]
        for other in others:
            owners = [owner for owner in defaults if defaults[owner] == other]
            usual += f"; {other or 'none'} in {label(owners, list(defaults))}"
        whose = f"Of {label(list(defaults), everyone)}: " * (list(defaults) != everyone)
        rows.append((name, kind + f"<br>default {usual}" * bool(usual), whose + text))
    if rows:
        yield table((section[:-1], "Type", "Meaning"), rows)


def summary(name: str, public: Any) -> Iterator[str]:
    doc = parsed(public)
    yield f"```python3\n{call(name, public)}\n```"
    yield "\n".join([*doc["Summary"], "", *doc["Extended Summary"]]).strip()


def details(public: Any) -> Iterator[str]:
    """What a docstring says after its tables."""
    doc = parsed(public)
    for section in OUTCOMES:
        for one in doc[section]:
            if "self" not in (one.name, one.type.lower()):
                name = f"`{one.name}`, " * bool(one.name)
                yield f"**{section}** {name}*{short(one.type)}*: {' '.join(one.desc)}"
    yield "\n".join(doc["Notes"]).strip()
    for paragraph in "\n".join(doc["Examples"]).strip().split("\n\n"):
        yield f"```pycon\n{paragraph}\n```" if paragraph.startswith(">>>") else paragraph


def method_text(name: str, method: Any) -> str:
    parts = [*summary(name, method), *tables({name: method}, "Parameters"), *details(method)]
    return "\n\n".join(filter(None, parts))


def methods(family: Family) -> Iterator[str]:
    """`fit` comes first. A method that differs within the family is given once for each form."""
    found: dict[str, dict[str, list[str]]] = {}
    for owner, public in family.items():
        for name, method in methods_of(public) if inspect.isclass(public) else ():
            found.setdefault(name, {}).setdefault(method_text(name, method), []).append(owner)
    for name in sorted(found.keys() - DECISIONS, key=lambda name: (name != "fit", name)):
        yield f"### `{name}`"
        for text, owners in found[name].items():
            yield f"Of {label(owners, list(family))}:" * (owners != list(family))
            yield text
    if any(hasattr(one, "set_callbacks") for one in family.values()):
        yield f"### Inherited\n\n{INHERITED}"
    if linked := [f"[`{one}`]({DECISIONS_PAGE}.md#{one})" for one in DECISIONS if one in found]:
        yield f"A classifier also has {' and '.join(linked)}."


def sections(family: Family, is_shared: bool) -> Iterator[str]:
    """A lone class among functions, or the reverse, keeps its own tables."""
    usual = Counter(map(inspect.isclass, family.values())).most_common()[0][0]
    sharing = {name: one for name, one in family.items() if inspect.isclass(one) == usual}
    for name, public in family.items():
        own = {} if is_shared and name in sharing else {name: public}
        yield from (f"## `{name}`", *summary(name, public))
        yield from (*tables(own, "Parameters"), *tables(own, "Attributes"))
        yield from (*details(public), *methods(own))
    for title in ("Parameters", "Attributes", "Methods") * is_shared:
        if parts := list(methods(sharing) if title == "Methods" else tables(sharing, title)):
            yield from (f"## {title}", *parts)


def links(guides: str, folder: str) -> str:
    """To some guides, under their titles."""
    texts = {name: (DOCS / f"guides/{name}.md").read_text("utf-8") for name in guides.split()}
    return "; ".join(f"[{texts[one].splitlines()[0][2:]}]({folder}/{one}.md)" for one in texts)


def text_of(page: Page, family: Family) -> str:
    modules = dict.fromkeys(getattr(fw, name.partition(".")[0]) for name in family if "." in name)
    parts = [f"{NOTICE}\n# API: {page.title}", *(inspect.cleandoc(one.__doc__) for one in modules)]
    parts += [f"See also: {links(page.guides, '../../guides')}.", *sections(family, page.is_family)]
    for name, kind in results_of(family).items():  # users get these, and never make them
        _, text = summary(name, kind)
        parts += [f"## `{name}`", text, *tables({name: kind}, "Attributes"), *methods({name: kind})]
    if page.stem == DECISIONS_PAGE:
        for name, method in methods_of(fw.RandomForestClassifier):
            if name in DECISIONS:
                text = method_text(name, method)
                parts += [f"## `{name}`", "A method of every classifier of tables.", text]
    return "\n\n".join(filter(None, parts)) + "\n"


def pages() -> dict[Path, str]:
    public, texts, rows = dict(public_names()), {}, []
    for page in PAGES:
        names = [name for one in page.patterns.split() for name in public if fnmatchcase(name, one)]
        path = FOLDER / f"{page.stem}.md"
        texts[path] = text_of(page, {name: public.pop(name) for name in names})
        listed = [f"[`{one}`](api/{path.name}#{one.lower().replace('.', '')})" for one in names]
        rows.append((f"[{page.title}](api/{path.name})", ", ".join(listed)))
    if public:
        raise ValueError(f"Give {', '.join(public)} a place in PAGES.")
    return texts | {INDEX: f"{NOTICE}\n{INTRODUCTION}\n\n{table(('Page', 'Names'), rows)}\n"}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
