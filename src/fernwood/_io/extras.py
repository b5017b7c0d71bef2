"""Libraries that only some users install."""

from collections.abc import Iterator
from contextlib import contextmanager


class MissingExtraError(ImportError):
    """Says how to install what is missing."""


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Goes around the imports that one of Fernwood's extras provides."""
    try:
        yield
    except ModuleNotFoundError as error:
        # Fernwood is on no index, so the hint must not ask one for a package of that name.
        packages = " ".join(f'"{package}"' for package in _requirements(extra) or [str(error.name)])
        raise MissingExtraError(
            f"This needs {error.name}, of the extra '{extra}'; "
            f"install it with: pip install {packages}"
        ) from error


def _requirements(extra: str) -> list[str]:
    from importlib.metadata import distributions

    lines = (line for found in distributions(name="fernwood") for line in found.requires or [])
    pairs = (line.partition("; extra == ") for line in lines)
    return sorted({package for package, _, marker in pairs if marker.strip("'\"") == extra})
