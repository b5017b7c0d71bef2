"""Several models in one set of points."""
