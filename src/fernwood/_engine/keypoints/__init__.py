"""Recognising the corners of a flat target with ferns of pixel comparisons."""
