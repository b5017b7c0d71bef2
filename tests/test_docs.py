"""The examples in the docs and docstrings run, and the pages of reference are current."""

import doctest
import importlib
import re
from pathlib import Path

import make_api
import make_commands
import make_site
import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
# The page on clusters runs with their tests, and `py` blocks with those of the commands.
WITH_PYTHON = [one for one in PAGES if "```python\n" in one.read_text() and one.stem != "clusters"]
PROMPT = re.compile(r"^ *>>> ", re.MULTILINE)
MODULES = {
    ".".join(path.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted(ROOT.glob("src/**/*.py"))
    if PROMPT.search(path.read_text())
}


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", WITH_PYTHON, ids=name_of)
def test_the_python_of_a_page_runs(page, tmp_path, monkeypatch):
    blocks = re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    assert blocks
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks), {})


@pytest.mark.parametrize("name", MODULES)
def test_the_examples_in_a_module_run(name, tmp_path, monkeypatch):
    module = importlib.import_module(name)
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(module, verbose=False)
    assert not failed
    # doctest passes over the docstrings that it cannot reach, and says nothing.
    assert attempted == len(PROMPT.findall(MODULES[name].read_text()))


def test_the_reference_is_what_the_docstrings_and_the_help_give():
    paths = [make_api.INDEX, *make_api.FOLDER.iterdir(), make_commands.PAGE]
    wanted = make_api.pages() | {make_commands.PAGE: make_commands.page()}
    assert set(paths) == set(wanted)
    assert [one.name for one in paths if one.read_text("utf-8") != wanted[one]] == [], "make docs"


def test_the_api_names_all_that_the_interface_pins():
    text = "".join(path.read_text("utf-8") for path in make_api.FOLDER.iterdir())
    page = re.sub(r"```python3\n(.*)\n```", r"`\1`", re.sub(r"(?s)```pycon.*?```", "", text))
    named = set(re.findall(r"\w+", " ".join(re.findall(r"`(.*?)`", page))))
    python = Path(__file__).with_name("interface.txt").read_text().partition("$")[0]
    pinned = re.findall(r"[A-Za-z]\w*", re.sub(r"^fw|=(\(.*?\)|[^,)]*)", "", python, flags=re.M))
    assert set(pinned) - named == set()


def test_every_page_is_in_the_menu_and_the_contents():
    pages = {page for page in PAGES if page.is_relative_to(make_api.DOCS)}
    menu = {
        ROOT / name for name in re.findall(r"\S+\.md$", (ROOT / "mkdocs.yml").read_text(), re.M)
    }
    assert pages - menu == set()
    contents = make_api.DOCS / "index.md"
    linked = {
        page.parent / name
        for page in (contents, make_api.INDEX)
        for name in re.findall(r"\]\(([^)#]*)", page.read_text())
    }
    assert pages - linked == {contents}


def test_the_site_builds_and_needs_no_other_host(tmp_path):
    make_site.build(tmp_path / "site")
    built = sorted(set(tmp_path.glob("site/**/*.html")) - {tmp_path / "site" / "404.html"})
    assert len(built) == len(PAGES)
    for page in built:
        html = page.read_text("utf-8")
        assert re.findall(r'<(?:link|script|img)[^>]*="(?:https?:)?//[^"]*', html) == []
        names = re.findall(r'(?:href|src)="(?!http)([^"#]+)', html)
        assert [name for name in names if not (page.parent / name).exists()] == [], page.name


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
