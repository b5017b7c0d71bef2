import contextlib
import gzip
import re
from pathlib import Path

import cv2
import numpy as np
import pytest
from support import cascade_twins as twins

from fernwood._io.opencv_xml import document, is_xml, read_cascade, write_cascade

HEAD = '<?xml version="1.0"?>\n'
NEW = f"""{HEAD}<opencv_storage>
<cascade>
<stageType>BOOST</stageType><featureType>HAAR</featureType><height>8</height><width>10</width>
<featureParams><maxCatCount>0</maxCatCount></featureParams>
<stages><_><stageThreshold>0.25</stageThreshold><weakClassifiers>
<_><internalNodes>0 -1 0 1.5e-02</internalNodes><leafValues>-1. 0.75</leafValues></_>
</weakClassifiers></_></stages>
<features><_><rects><_>0 0 10 8 -1.</_><_>5 0 5 8 2.</_></rects></_></features>
</cascade>
</opencv_storage>
"""
OLD = f"""{HEAD}<opencv_storage>
<gadget type_id="opencv-haar-classifier"><size>10 8</size>
<stages><_><trees>
<_>
 <_><feature><rects><_>0 0 10 8 -1.</_><_>5 0 5 8 2.</_></rects><tilted>0</tilted></feature>
  <threshold>0.125</threshold><left_node>1</left_node><right_val>0.5</right_val></_>
 <_><feature><rects><_>4 0 4 4 -1.</_><_>4 0 2 4 2.</_></rects><tilted>1</tilted></feature>
  <threshold>-0.0625</threshold><left_val>2.</left_val><right_val>-3.</right_val></_>
</_>
<_>
 <_><feature><rects><_>0 0 8 8 -1.</_><_>0 0 4 4 2.</_><_>4 4 4 4 2.</_></rects>
  <tilted>0</tilted></feature>
  <threshold>0.</threshold><left_val>-0.25</left_val><right_val>0.25</right_val></_>
</_>
</trees><stage_threshold>0.75</stage_threshold><parent>-1</parent><next>-1</next></_></stages>
</gadget>
</opencv_storage>
"""
STOCK = sorted(Path(cv2.data.haarcascades).glob("*.xml"))


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "cascade.xml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def stored(content):
    return f"{HEAD}<opencv_storage>{content}</opencv_storage>"


def hits_as_in_opencv(cascade, path, image, *settings):
    boxes, scores = twins.raw_hits(cascade, twins.grey(image), *settings)
    expected_boxes, expected_scores = twins.opencv_hits(path, image, *settings)
    np.testing.assert_equal(twins.clip(boxes, image), expected_boxes)
    if len(cascade.stage_sizes) > 1:
        np.testing.assert_equal(scores, expected_scores)
    return len(boxes)


@pytest.mark.parametrize("path", STOCK, ids=lambda path: path.stem)
def test_stock_files_survive_a_round_trip(path, tmp_path):
    cascade = read_cascade(path)
    assert cascade.window == cv2.CascadeClassifier(str(path)).getOriginalWindowSize()
    write_cascade(cascade, tmp_path / "copy.xml")
    np.testing.assert_equal(read_cascade(tmp_path / "copy.xml"), cascade)


@pytest.mark.parametrize("name", ["frontalface_default", "frontalface_alt2", "smile"])
def test_stock_files_detect_as_in_opencv(name):
    path = twins.stock(name)
    assert hits_as_in_opencv(read_cascade(path), path, twins.photo(120), 1.2) > 3


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("most_nodes", [1, 5])
@pytest.mark.parametrize("kind", ["haar", "lbp"])
def test_opencv_runs_written_cascades_as_the_twin_does(kind, most_nodes, seed, tmp_path):
    rng = np.random.default_rng(seed)
    window = tuple(rng.integers(5, 20, 2).tolist())
    cascade = twins.random_cascade(kind, rng, window, most_nodes=most_nodes)
    path = tmp_path / ("cascade.xml.gz" if seed % 2 else "cascade.xml")
    write_cascade(cascade, path)
    assert path.read_bytes().startswith(b"\x1f\x8b" if seed % 2 else b"<?xml")
    image, factor = twins.photo(int(rng.integers(50, 90))), rng.uniform(1.1, 1.6)
    assert hits_as_in_opencv(cascade, path, image, factor) > 50
    assert hits_as_in_opencv(read_cascade(path), path, image, factor, (20, 20), (40, 45)) > 0
    hits_as_in_opencv(cascade, path, image, factor, (30, 30), (10, 10))
    assert hits_as_in_opencv(cascade, path, image[:4], factor) == 0
    if most_nodes > 1:
        np.testing.assert_equal(read_cascade(path), cascade)


@pytest.mark.parametrize("min_neighbors", [1, 2, 3, 6])
def test_the_twin_groups_as_opencv_does(min_neighbors, tmp_path):
    cascade = twins.random_cascade("lbp", np.random.default_rng(1), n_stages=8)
    write_cascade(cascade, tmp_path / "cascade.xml")
    image = twins.photo(150)
    hits = twins.raw_hits(cascade, twins.grey(image))
    boxes, counts, scores = twins.group(*hits, min_neighbors)
    assert len(boxes) > 2
    expected = twins.opencv_hits(tmp_path / "cascade.xml", image, min_neighbors=min_neighbors)
    np.testing.assert_equal((twins.clip(boxes, image), scores), expected)
    np.testing.assert_equal(counts, cv2.groupRectangles(hits[0].tolist(), min_neighbors)[1])


def test_opencv_reads_every_bit_of_a_number(tmp_path):
    rng = np.random.default_rng(0)
    cascade = twins.random_cascade("haar", rng, n_stages=30, most_nodes=4)
    cascade.leaves[:] = rng.integers(0, 0x7F800000, len(cascade.leaves), np.uint32).view("f4")
    cascade.leaves[:3] = 1e-45, np.finfo("f4").min, -0.0
    write_cascade(cascade, tmp_path / "cascade.xml")
    storage = cv2.FileStorage(str(tmp_path / "cascade.xml"), cv2.FILE_STORAGE_READ)

    def items(node, name):
        return [node.getNode(name).at(index) for index in range(node.getNode(name).size())]

    stages = items(storage.getFirstTopLevelNode(), "stages")
    trees = [tree for stage in stages for tree in items(stage, "weakClassifiers")]
    leaves = [leaf.real() for tree in trees for leaf in items(tree, "leafValues")]
    assert np.float32(leaves).tobytes() == cascade.leaves.tobytes()
    assert read_cascade(tmp_path / "cascade.xml").leaves.tobytes() == cascade.leaves.tobytes()


def test_the_old_format(saved):
    cascade = read_cascade(saved(OLD))
    assert cascade.window == (10, 8)
    assert cascade.tree_sizes.tolist() == [2, 1]
    assert cascade.children.tolist() == [[1, 0], [-1, -2], [0, -1]]
    assert cascade.leaves.tolist() == [0.5, 2, -3, -0.25, 0.25]
    assert cascade.tests.tolist() == [0.125, -0.0625, 0]
    assert cascade.features.tilted.tolist() == [False, True, False]
    assert cascade.features.weights.tolist() == [[-1, 2, 0], [-1, 2, 0], [-1, 2, 2]]
    assert hits_as_in_opencv(cascade, saved(OLD), twins.photo(60)) > 50


@pytest.mark.parametrize("children", ["-1 0", "7 7"])
def test_children_are_ignored_where_all_trees_are_stumps(children, saved):
    path = saved(NEW.replace("0 -1 0", f"{children} 0"))
    cascade = read_cascade(path)
    assert cascade.children.tolist() == [[0, -1]]
    assert hits_as_in_opencv(cascade, path, twins.photo(60)) > 50


def test_subsets_may_be_unsigned(saved):
    cascade = twins.random_cascade("lbp", np.random.default_rng(0))
    write_cascade(cascade, path := saved(""))
    unsigned = re.sub(r"(?<= )-\d{3,}", lambda word: str(int(word[0]) % 2**32), path.read_text())
    np.testing.assert_equal(read_cascade(saved(unsigned)).tests, cascade.tests)


SAME = {
    "gzip": gzip.compress(NEW.encode()),
    "byte order mark": NEW.encode("utf-8-sig"),
    "UTF-16": NEW.encode("utf-16"),
    "CRLF": NEW.replace("\n", "\r\n"),
    "blank lines first": "\n \n" + NEW,
    "no declaration": NEW.removeprefix(HEAD),
    "dashes in a comment": NEW.replace(HEAD, HEAD + "<!------\n -- A & <B> --\n------->"),
    "Latin-1 comment": NEW.replace(HEAD, HEAD + "<!-- Muñoz -->").encode("latin-1"),
    "comment among numbers": NEW.replace("-1. 0.75", "-1.<!-- right: -->0.75"),
    "quoted word": NEW.replace("HAAR", ' "HAAR"\n'),
    "wrong count": NEW.replace("<stages>", "<stageNum>9</stageNum><stages>"),
    "weightless rectangle": NEW.replace("</rects>", "<_>1 1 2 2 0.</_></rects>"),
}


@pytest.mark.parametrize("form", SAME)
def test_other_ways_to_save_a_file(form, saved):
    clean = read_cascade(saved(NEW))
    assert is_xml(saved(SAME[form]))
    np.testing.assert_equal(read_cascade(saved(SAME[form])), clean)


def test_a_model_file_is_not_xml(saved):
    for header_length in (0, 0x3C, 0x3C20, 0x213C20):
        assert not is_xml(saved(header_length.to_bytes(8, "little") + b'{"__metadata__":'))


REFUSED = [
    ("", "it is empty"),
    ("404: Not Found", "it is not XML"),
    ("%YAML:1.0\n---\ncascade:\n", "YAML or JSON"),
    ('{\n  "cascade": {}\n}', "YAML or JSON"),
    ("\n\n<!DOCTYPE html>\n<html><br></html>", "web page"),
    ("<annotation></annotation>", "does not begin with <opencv_storage>"),
    (stored(""), "holds nothing"),
    (stored("<camera><rows>3</rows></camera>"), "other OpenCV data, <camera>"),
    (stored("<params><stageType>BOOST</stageType></params>"), "training checkpoint"),
    (stored("<stage12><weakClassifiers/></stage12>"), "training checkpoint"),
    (stored("<a>" * 40 + "</a>" * 40), "nested more than 32"),
    ('<!DOCTYPE a [<!ENTITY b "c">]><opencv_storage>&b;</opencv_storage>', "DOCTYPE"),
    ('<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'.encode("utf-16"), "DOCTYPE"),
    (NEW.replace(HEAD, HEAD + "<!--\n-->")[:-20], "cut short or damaged at line 11"),
    (NEW.replace("<stages>", "<!-- <stages>"), "cut short or damaged"),
    (gzip.compress(NEW.encode())[:-9], "gzip data is cut short"),
    (NEW.replace("HAAR", "HOG"), "HOG features"),
    (NEW.replace("HAAR", "SURF"), "neither HAAR nor LBP"),
    (NEW.replace("HAAR", "LBP"), "<maxCatCount> does not suit LBP"),
    (NEW.replace("BOOST", "SVM"), "not BOOST"),
    (NEW.replace("<height>8</height>", ""), "<height> is missing"),
    (NEW.replace("<height>", "<width>9</width><height>"), "<width> is repeated"),
    (NEW.replace("<width>10", "<width>9"), "feature 0 reaches outside the 9x8 window"),
    (NEW.replace("<width>10", "<width>10.5"), "not a 32-bit whole number"),
    (NEW.replace("0.25", "0,25"), "<stageThreshold> holds something that is not a number"),
    (NEW.replace("0.25", "0.25 1"), "does not hold one number"),
    (NEW.replace("0.25", "0.25<_/>1"), "a tag where numbers belong"),
    (NEW.replace("0.75", "1e39"), "not a finite number"),
    (NEW.replace("0.75", "0.75 1."), "one more leaf than nodes"),
    (NEW.replace("0 -1 0", "0 -1"), "4 numbers for each node"),
    (NEW.replace("0 -1 0", "0 -1 1"), "feature that is not there"),
    (NEW.replace("0 -1 0", "0 -1 4294967296"), "not a 32-bit whole number"),
    (NEW.replace("5 0 5 8", "5 0 5"), "does not hold 5 numbers"),
    (NEW.replace("</rects>", "<_>0 0 1 1 1.</_>" * 2 + "</rects>"), "1 to 3 rectangles"),
    (NEW.replace("</rects>", "</rects><tilted>1</tilted>"), "reaches outside"),
    (re.sub("<stages>.*</stages>", "<stages/>", NEW, flags=re.S), "no stages"),
    (re.sub("<_><internalNodes>.*", "", NEW), "a stage has no trees"),
    (re.sub("<features>.*", "<features/>", NEW), "no features"),
    (OLD.replace("<left_node>1", "<left_node>2"), "do not form trees"),
    (OLD.replace("<left_node>1", "<left_node>0"), "do not form trees"),
    (OLD.replace("<left_node>1</left_node>", ""), "one <left_val> or <left_node>"),
    (OLD.replace("<size>10 8", "<size>10"), "<size> does not hold 2 numbers"),
]


@pytest.mark.parametrize(("content", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_refusals_name_the_file_and_the_cause(content, cause, saved):
    path = saved(content)
    with pytest.raises(ValueError, match=f"{re.escape(str(path))} cannot be read .*{cause}"):
        read_cascade(path)


def test_size_limits(saved, monkeypatch):
    monkeypatch.setattr(document, "MAX_BYTES", 1_000_000)
    monkeypatch.setattr(document, "MAX_TAGS", 1000)
    padded = NEW.encode() + b" " * 1_000_000
    for content, cause in [
        (padded, "larger than 1 MB"),
        (gzip.compress(padded), "unpacks to more than 1 MB"),
        (stored("<_/>" * 1000), "more than 1,000 tags"),
    ]:
        with pytest.raises(ValueError, match=cause):
            read_cascade(saved(content))


def test_a_missing_file_is_the_usual_error(tmp_path):
    with pytest.raises(FileNotFoundError):
        read_cascade(tmp_path / "absent.xml")


def test_a_faulty_cascade_is_not_written(saved):
    cascade = read_cascade(path := saved(NEW))
    with pytest.raises(ValueError, match="outside"):
        write_cascade(cascade._replace(window=(5, 5)), path)
    assert path.read_text() == NEW


@pytest.mark.parametrize("kind", ["haar", "lbp", "old"])
def test_a_damaged_file_is_refused_or_can_be_run(kind, saved):
    rng, path, image = np.random.default_rng(0), saved(OLD), twins.grey(twins.photo(20))
    if kind != "old":
        write_cascade(twins.random_cascade(kind, rng, n_stages=1, most_nodes=3), path)
    whole = path.read_bytes()
    patterns = rb"(?<=[ >])[-\d][-+.e\d]*", rb"<(\w+)>[^<]*</\1>", rb"(?s)."
    spans = [[found.span() for found in re.finditer(pattern, whole)] for pattern in patterns]
    junk = b"|0|-1|2|9|-7|1e99|nan|inf|2147483648|.5|1 1|x|<_/>|<|&|\0|\xff|<!--".split(b"|")
    n_run = 0
    for trial in range(600):
        start, end = spans[trial % 3][rng.integers(len(spans[trial % 3]))]
        damaged = whole[:start] + junk[rng.integers(len(junk))] + whole[end:]
        if trial % 20 == 0:
            damaged = bytearray(gzip.compress(whole, mtime=0))
            damaged[rng.integers(len(damaged))] ^= 0x10
        cascade = None
        with contextlib.suppress(ValueError):
            cascade = read_cascade(saved(damaged))
        if cascade is not None:
            twins.raw_hits(cascade, image, 2.0)
            n_run += 1
    assert 20 < n_run < 300
