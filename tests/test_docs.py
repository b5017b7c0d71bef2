"""The examples in the docs and docstrings run, and the pages of reference are current."""

import doctest
import importlib
import re
from pathlib import Path

import make_api
import pytest
import typer.main

from fernwood._cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
# The page on clusters runs with their tests, and `py` blocks with those of the commands.
WITH_PYTHON = [one for one in PAGES if "```python" in one.read_text() and one.stem != "clusters"]
PROMPT = re.compile(r"^ *>>> ", re.MULTILINE)
MODULES = {
    ".".join(path.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted(ROOT.glob("src/**/*.py"))
    if PROMPT.search(path.read_text())
}


@pytest.mark.parametrize("page", WITH_PYTHON, ids=lambda page: page.stem)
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


def test_the_api_page_is_what_the_docstrings_give():
    assert make_api.PAGE.read_text(encoding="utf-8") == make_api.page(), "Run `make docs`."


def test_the_api_page_names_all_that_the_interface_pins():
    page = make_api.PAGE.read_text(encoding="utf-8")
    named = set(re.findall(r"\w+", " ".join(re.findall(r"`(.*?)`", page))))
    python = Path(__file__).with_name("interface.txt").read_text().partition("$")[0]
    pinned = re.findall(r"[A-Za-z]\w*", re.sub(r"^fw|=(\(.*?\)|[^,)]*)", "", python, flags=re.M))
    assert set(pinned) - named == set()


def test_the_page_of_commands_has_the_options_of_each_and_no_others():
    page = (ROOT / "docs/reference/commands.md").read_text()
    for_tables = set(re.findall(r"--[\w-]+", page.rpartition("read a table")[2]))
    for name, command in typer.main.get_command(app).commands.items():
        rows = " ".join(re.findall(rf"^\|.*`fernwood {name}[ `].*", page, re.MULTILINE))
        listed = set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", rows))
        spellings = [{*one.opts, *one.secondary_opts} for one in command.params]
        options = [one for one in spellings if min(one).startswith("-")]
        assert rows and listed <= set().union(*options), name
        assert [one for one in options if not one & (listed | for_tables)] == [], name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
