"""Delimited text as arrays of bytes: cutting it into cells, reading them, and writing them."""
