"""The `fernwood describe` command."""

from typing import Annotated

from typer import Option

import fernwood as fw

from .options import AsJson, ModelFile, load_named
from .terminal import show


def describe(
    model: ModelFile,
    max_leaves: Annotated[int, Option(help="Print the rules of a tree up to this size.")] = 32,
    as_json: AsJson = False,
) -> None:
    """Show a model's settings and columns, and a small tree's rules."""
    show(fw.describe(load_named(model), max_leaves=max_leaves), as_json)
