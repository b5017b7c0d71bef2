"""Keypoint recognition with random ferns (Özuysal, Calonder, Lepetit and Fua, 2010)."""
