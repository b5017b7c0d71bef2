"""Ensembles of simple tests that train in seconds on a CPU."""

import lazy_loader

# The names are in __init__.pyi. Each loads on first use, so importing Fernwood costs nothing.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
