"""Makes the bundled face detector anew: python benchmarks/train_faces.py DATA"""

import argparse
from pathlib import Path

from scenes import face_training

import fernwood as fw

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    faces, backgrounds = face_training(parser.parse_args().data)
    detector = fw.CascadeDetector(random_state=0, verbose=1)
    detector.fit(faces, backgrounds=backgrounds, labels=["face"] * len(faces))
    fw.save(detector.set_params(verbose=0), Path(fw.__file__).parent / "vision" / "faces.fw")
    print(fw.describe(detector))
