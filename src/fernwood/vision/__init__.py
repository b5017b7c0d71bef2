"""Models of images. None of them imports scikit-learn."""
