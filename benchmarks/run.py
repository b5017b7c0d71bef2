"""Runs every benchmark in turn, for `make bench`. One that fails does not stop the others."""

import argparse
import subprocess
import sys
import time
from pathlib import Path

# Each script, and its folder under DATA.
SCRIPTS = {
    **dict.fromkeys(["whole_process", "serving", "gradient_boosting", "forests"], "tables"),
    **dict.fromkeys(["large_forests", "converted", "defaults", "resources"], "tables"),
    **dict.fromkeys(["other_models", "options", "boosting", "clusters"], "tables"),
    **dict.fromkeys(["decisions", "detection", "detector_training", "hough", "tracking"], "."),
    **dict.fromkeys(["pixel_microscopy", "pixel_forests", "image_classes", "keypoints"], "."),
    **dict.fromkeys(["ransac", "poses"], "matches"),
    "sequences": "classes/sequences",
    **dict.fromkeys(["wide_tables", "large_tables", "large_jobs"]),
    **dict.fromkeys(["large_images", "serial_share"], "."),
}
# Peers that cannot be installed beside Fernwood: the script that takes each, and what it is.
PEERS = {
    "aeon": ("sequences", "a Python that has aeon and torch"),
    "lleaves": ("converted", "a Python that has lleaves, pandas and pyarrow"),
    "traincascade": ("detector_training", "opencv_traincascade, from OpenCV 3.4"),
    "trackers": ("tracking", "a folder in which pip has installed trackers, with --target"),
    "lbp": ("detection", "the folder of OpenCV's LBP cascades"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    for peer, (_, what) in PEERS.items():
        parser.add_argument(f"--{peer}", help=what)
    given = vars(parser.parse_args())
    if not (given["data"] / "tables").is_dir():
        parser.error("give DATA=folder; docs/benchmarks.md says what it holds")
    subprocess.run([sys.executable, "-m", "fernwood", "compile"], check=True)
    failed = []
    for name, folder in SCRIPTS.items():
        command = [sys.executable, Path(__file__).with_name(f"{name}.py")]
        command += [given["data"] / folder] if folder else []
        for peer, (script, _) in PEERS.items():
            command += [f"--{peer}", given[peer]] if script == name and given[peer] else []
        print(f"\n## {name}.py\n", flush=True)
        start = time.perf_counter()
        if subprocess.run(command).returncode:
            failed.append(name)
        print(f"\n({time.perf_counter() - start:.0f} s)", flush=True)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
