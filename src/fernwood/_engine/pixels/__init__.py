"""Forests that draw their tests from images. An image is (channels, depth, height, width)."""
