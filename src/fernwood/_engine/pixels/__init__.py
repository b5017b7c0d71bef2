"""Forests that classify pixels by tests on their surroundings. An image is (channels, z, y, x)."""
