"""Writing a cascade in OpenCV's new format."""

import gzip
import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import cast

import numpy as np

from ..._engine.cascade.structure import Cascade, HaarFeatures, LbpFeatures, check
from ..filesystem import write_bytes
from .document import THRESHOLD_TAG


def write_cascade(
    cascade: Cascade, path: str | os.PathLike[str], threshold: float | None = None
) -> None:
    """XML that OpenCV reads to the same bits; gzipped if the name ends in .gz."""
    check(cascade)
    lines = _lines(_with_stumps_in_order(cascade), threshold)
    data = "".join(f"{line}\n" for line in lines).encode()
    if Path(path).suffix.lower() == ".gz":
        data = gzip.compress(data, mtime=0)
    write_bytes(path, data)


def _with_stumps_in_order(cascade: Cascade) -> Cascade:
    """In a file of nothing but stumps, OpenCV takes each first leaf for the left one."""
    if (cascade.tree_sizes > 1).any():
        return cascade
    leaves = np.take_along_axis(cascade.leaves.reshape(-1, 2), -cascade.children, axis=1)
    return cascade._replace(children=-np.sort(-cascade.children), leaves=leaves.ravel())


def _lines(cascade: Cascade, threshold: float | None) -> Iterator[str]:
    is_haar = isinstance(cascade.features, HaarFeatures)
    yield '<?xml version="1.0"?>'
    yield "<opencv_storage>"
    yield '<cascade type_id="opencv-cascade-classifier">'
    yield "  <stageType>BOOST</stageType>"
    yield f"  <featureType>{'HAAR' if is_haar else 'LBP'}</featureType>"
    yield f"  <height>{cascade.window[1]}</height>"
    yield f"  <width>{cascade.window[0]}</width>"
    yield f"  <stageParams><maxWeakCount>{cascade.stage_sizes.max()}</maxWeakCount></stageParams>"
    yield f"  <featureParams><maxCatCount>{0 if is_haar else 256}</maxCatCount></featureParams>"
    yield f"  <stageNum>{len(cascade.stage_sizes)}</stageNum>"
    yield "  <stages>"
    yield from _stages(cascade)
    yield "  </stages>"
    yield "  <features>"
    yield from _features(cast(HaarFeatures | LbpFeatures, cascade.features))
    yield "  </features>"
    if threshold is not None:  # OpenCV passes over tags that it does not know
        yield f"  <{THRESHOLD_TAG}>{threshold:.16e}</{THRESHOLD_TAG}>"
    yield "</cascade>"
    yield "</opencv_storage>"


def _stages(cascade: Cascade) -> Iterator[str]:
    tree_sizes, nodes = iter(cascade.tree_sizes.tolist()), _nodes(cascade)
    leaves = map(_real, cascade.leaves.tolist())
    for n_trees, threshold in zip(cascade.stage_sizes, cascade.stage_thresholds, strict=True):
        yield "    <_>"
        yield f"      <maxWeakCount>{n_trees}</maxWeakCount>"
        yield f"      <stageThreshold>{_real(threshold)}</stageThreshold>"
        yield "      <weakClassifiers>"
        for n_nodes in islice(tree_sizes, n_trees):
            yield "        <_>"
            yield _listing("internalNodes", islice(nodes, n_nodes))
            yield _listing("leafValues", islice(leaves, n_nodes + 1))
            yield "        </_>"
        yield "      </weakClassifiers>"
        yield "    </_>"


def _listing(tag: str, items: Iterator[str]) -> str:
    lines = "".join(f"\n            {item}" for item in items)
    return f"          <{tag}>{lines}</{tag}>"


def _nodes(cascade: Cascade) -> Iterator[str]:
    if isinstance(cascade.features, HaarFeatures):
        tests = map(_real, cascade.tests.tolist())
    else:
        tests = map(_integers, cascade.tests.view(np.int32).tolist())
    links = np.column_stack([cascade.children, cascade.node_features]).tolist()
    return (f"{_integers(link)} {test}" for link, test in zip(links, tests, strict=True))


def _features(features: HaarFeatures | LbpFeatures) -> Iterator[str]:
    if isinstance(features, LbpFeatures):
        for cell in features.cells.tolist():
            yield f"    <_><rect>{_integers(cell)}</rect></_>"
        return
    for rects, weights, tilted in zip(*(array.tolist() for array in features), strict=True):
        yield "    <_>"
        yield "      <rects>"
        for index in range(3 if weights[2] else 2):
            yield f"        <_>{_integers(rects[index])} {_real(weights[index])}</_>"
        yield "      </rects>"
        yield f"      <tilted>{tilted:d}</tilted>"
        yield "    </_>"


def _integers(values: list[int]) -> str:
    return " ".join(map(str, values))


def _real(value: float) -> str:
    return f"{value:.8e}"  # nine digits tell all float32 numbers apart
