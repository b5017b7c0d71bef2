"""Cascades: stages of small boosted trees, each of which may reject a window of an image."""
