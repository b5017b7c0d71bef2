"""Hatchling, with a hook that compiles kernels into a wheel, as an extension would be.

FERNWOOD_PREBUILD chooses which: `common` (the default) for this processor, `all` for its family's
baseline, or `none`. An editable install has none, since its sources change.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

from hatchling import build
from hatchling.build import *  # noqa: F403
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

ROOT = Path(__file__).parent
CHOICE = os.environ.get("FERNWOOD_PREBUILD", "common")
# Cores that the common jobs leave idle start on the others, for so many seconds.
ARGUMENTS = {"common": "seconds=20", "all": "portable=True", "none": None}[CHOICE]


def get_requires_for_build_wheel(config_settings: Any = None) -> list[str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    to_run_jobs = project["dependencies"] if ARGUMENTS else []
    return [*build.get_requires_for_build_wheel(config_settings), *to_run_jobs]


class Prebuild(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable" or not ARGUMENTS:
            return
        self._folder = tempfile.TemporaryDirectory()
        kernels = Path(self._folder.name, "kernels")
        kernels.mkdir()
        # A copy, since pip hides the source itself from a build if it is installed as editable.
        source = shutil.copytree(ROOT / "src", Path(self._folder.name, "src"))
        # pip keeps the build's requirements on PYTHONPATH.
        path = os.pathsep.join(filter(None, [str(source), os.environ.get("PYTHONPATH")]))
        environment = os.environ | {"PYTHONPATH": path, "FERNWOOD_CACHE_DIR": str(kernels)}
        script = f"from fernwood._compile import compile_kernels; compile_kernels({ARGUMENTS})"
        # A source install goes on if this fails: what is missing compiles on first use.
        subprocess.run([sys.executable, "-c", script], env=environment, check=CHOICE == "all")
        build_data["force_include"][str(kernels)] = "fernwood/_prebuilt"
        build_data.update(pure_python=False, infer_tag=True)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        if hasattr(self, "_folder"):
            self._folder.cleanup()
