"""Reading the files of opencv_traincascade (the new format) and opencv_haartraining (the old)."""

import os
import re
from xml.etree.ElementTree import Element

import numpy as np

from ..._engine.arrays import require
from ..._engine.cascade.structure import Cascade, HaarFeatures, LbpFeatures, check
from ..._text import shorten
from .document import THRESHOLD_TAG, child, column, numbers, read_root, table


def read_cascade(path: str | os.PathLike[str]) -> Cascade:
    """A checked cascade. Raises OSError if the file cannot be read, and otherwise ValueError."""
    return read_detector(path)[0]


def read_detector(path: str | os.PathLike[str]) -> tuple[Cascade, float | None]:
    """As `read_cascade`, with the threshold of its scores if Fernwood wrote one."""
    try:
        model = _model(read_root(path))
        cascade = _read_new(model) if model.find("size") is None else _read_old(model)
        check(cascade)
        threshold = None
        if model.find(THRESHOLD_TAG) is not None:
            threshold = float(column([model], THRESHOLD_TAG)[0])
            require(np.isfinite(threshold), f"its <{THRESHOLD_TAG}> is not a finite number")
    except ValueError as error:
        raise ValueError(
            f"{os.fspath(path)} cannot be read as an OpenCV cascade: {error}."
        ) from None
    return cascade, threshold


def _model(root: Element) -> Element:
    require(root.tag == "opencv_storage", "it is XML, but does not begin with <opencv_storage>")
    require(len(root) > 0, "it holds nothing")
    model = root[0]
    if model.find("stages") is None:
        require(
            not re.fullmatch(r"params|stage\d+", model.tag),
            "it is a training checkpoint; use the cascade.xml that opencv_traincascade writes last",
        )
        raise ValueError(
            f"it holds other OpenCV data, <{shorten(model.tag, 40)}>, with no <stages>"
        )
    return model


def _read_new(model: Element) -> Cascade:
    require(_word(model, "stageType") == "BOOST", "its <stageType> is not BOOST")
    kind = _word(model, "featureType")
    require(kind != "HOG", "it has HOG features, which OpenCV 3 dropped; train it with HAAR or LBP")
    require(kind in ("HAAR", "LBP"), "its <featureType> is neither HAAR nor LBP")
    is_haar = kind == "HAAR"
    n_codes = column([child(model, "featureParams")], "maxCatCount")[0]
    require(n_codes == (0 if is_haar else 256), f"its <maxCatCount> does not suit {kind} features")

    stages = child(model, "stages")
    trees_by_stage = [child(stage, "weakClassifiers") for stage in stages]
    trees = [tree for trees in trees_by_stage for tree in trees]
    nodes, tree_sizes = _new_nodes(trees, 4 if is_haar else 11)
    leaves, n_leaves = numbers((child(tree, "leafValues") for tree in trees), "a <leafValues>")
    require((n_leaves == tree_sizes + 1).all(), "a tree does not have one more leaf than nodes")
    if (tree_sizes == 1).all():
        nodes[:, :2] = 0, -1  # OpenCV ignores the children in a file of nothing but stumps
    features = list(child(model, "features"))
    return Cascade(
        _window(np.append(column([model], "width"), column([model], "height"))),
        _haar(features) if is_haar else _lbp(features),
        np.array([len(trees) for trees in trees_by_stage], np.int32),
        _reals(column(stages, "stageThreshold")),
        tree_sizes,
        _integers(nodes[:, 2], "a feature number"),
        _reals(nodes[:, 3]) if is_haar else _subsets(nodes[:, 3:]),
        _integers(nodes[:, :2], "a child number"),
        _reals(leaves),
    )


def _new_nodes(trees: list[Element], length: int) -> tuple[np.ndarray, np.ndarray]:
    values, counts = numbers((child(tree, "internalNodes") for tree in trees), "an <internalNodes>")
    require((counts % length == 0).all(), f"a tree does not have {length} numbers for each node")
    return values.reshape(-1, length), counts // length


def _read_old(model: Element) -> Cascade:
    """As in OpenCV, <parent> and <next> are ignored: a branching cascade runs as one chain."""
    stages = child(model, "stages")
    trees_by_stage = [child(stage, "trees") for stage in stages]
    trees = [tree for trees in trees_by_stage for tree in trees]
    nodes = [node for tree in trees for node in tree]
    tree_sizes = np.array([len(tree) for tree in trees], np.int32)
    return Cascade(
        _window(table([child(model, "size")], "its <size>", 2)[0]),
        _haar([child(node, "feature") for node in nodes]),
        np.array([len(trees) for trees in trees_by_stage], np.int32),
        _reals(column(stages, "stage_threshold")),
        tree_sizes,
        np.arange(len(nodes), dtype=np.int32),
        _reals(column(nodes, "threshold")),
        *_old_branches(trees),
    )


def _old_branches(trees: list[Element]) -> tuple[np.ndarray, np.ndarray]:
    """The children and the leaves."""
    branches, leaf_numbers = [], []
    for tree in trees:
        n_leaves = 0
        for node in tree:
            for side in ("left", "right"):
                leaves = node.findall(f"{side}_val")
                branches += (found := leaves + node.findall(f"{side}_node"))
                require(len(found) == 1, f"a node does not have one <{side}_val> or <{side}_node>")
                leaf_numbers.append(n_leaves if leaves else -1)
                n_leaves += len(leaves)
    values = table(branches, "a node's branch", 1)[:, 0]
    leaf_number = np.array(leaf_numbers, np.int32)
    is_leaf = leaf_number >= 0
    require((values[~is_leaf] > 0).all(), "its nodes do not form trees")
    children = _integers(np.where(is_leaf, -leaf_number, values), "a child number")
    return children.reshape(-1, 2), _reals(values[is_leaf])


def _haar(features: list[Element]) -> HaarFeatures:
    lists = [child(feature, "rects") for feature in features]
    counts = np.array([len(rects) for rects in lists], np.int32)
    require(((counts >= 1) & (counts <= 3)).all(), "a feature does not have 1 to 3 rectangles")
    rows = np.zeros((len(features), 3, 5))
    is_given = np.arange(3) < counts[:, None]
    rows[is_given] = table((rect for rects in lists for rect in rects), "a rectangle", 5)
    weights = _reals(rows[..., 4])
    rows[weights == 0] = 0
    flagged = [index for index, one in enumerate(features) if one.find("tilted") is not None]
    tilted = np.zeros(len(features), bool)
    tilted[flagged] = _integers(column((features[i] for i in flagged), "tilted"), "a <tilted>")
    return HaarFeatures(_integers(rows[..., :4], "a rectangle's place or size"), weights, tilted)


def _lbp(features: list[Element]) -> LbpFeatures:
    cells = table((child(feature, "rect") for feature in features), "a <rect>", 4)
    return LbpFeatures(_integers(cells, "a rectangle's place or size"))


def _word(parent: Element, tag: str) -> str:
    return (child(parent, tag).text or "").strip().strip('"')


def _window(sides: np.ndarray) -> tuple[int, int]:
    width, height = _integers(sides, "a side of its window").tolist()
    return width, height


def _subsets(words: np.ndarray) -> np.ndarray:
    """OpenCV writes the words signed, and some other programs unsigned."""
    signed = np.where((words >= 2**31) & (words < 2**32), words - 2**32, words)
    return _integers(signed, "a subset").view(np.uint32)


def _integers(values: np.ndarray, name: str) -> np.ndarray:
    is_whole = (values == np.rint(values)) & (values >= -(2**31)) & (values < 2**31)
    require(is_whole.all(), f"{name} is not a 32-bit whole number")
    return values.astype(np.int32, order="C")


def _reals(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):  # `check` refuses the infinities
        return values.astype(np.float32, order="C")
