"""Describing, scoring and comparing models, as plain values and as text."""
