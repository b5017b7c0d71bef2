"""Builds the manual as a site, with Zensical: `make docs`."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def build(site: Path) -> None:
    """The files keep their places, so that a relative link works both here and on a git host.

    They are copied first, since Zensical would otherwise search all of the repository, `.venv` too.
    """
    with tempfile.TemporaryDirectory() as folder:
        pages = Path(folder, "pages")
        for name, unwanted in (("docs", "*.py"), ("examples", ".*")):
            ignored = shutil.ignore_patterns(unwanted, "__pycache__")
            shutil.copytree(ROOT / name, pages / name, ignore=ignored)
        for path in (*ROOT.glob("*.md"), ROOT / "LICENSE"):
            shutil.copy(path, pages)
        shutil.copy(ROOT / "mkdocs.yml", folder)
        subprocess.run([sys.executable, "-m", "zensical", "build"], cwd=folder, check=True)
        shutil.rmtree(site, ignore_errors=True)
        shutil.move(Path(folder, "site"), site)


if __name__ == "__main__":
    build(ROOT / "site")
