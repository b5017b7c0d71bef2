"""Sliding-window cascades: Viola-Jones on Haar or LBP features, and a soft cascade on ACF."""
