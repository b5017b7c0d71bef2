"""Filling in the page's template, and the `Page` that shows or saves the result."""

import html
import os
from dataclasses import dataclass
from importlib import import_module, resources
from typing import Any

from .._io.extras import needing
from .._io.filesystem import write_bytes
from .._text import counted, format_cell, format_number, format_share, printable, shorten


@dataclass(frozen=True, repr=False)
class Page:
    """A report as one document of HTML, which needs no other file.

    Attributes
    ----------
    html : str
        The document.
    """

    html: str

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page, replacing any file there only once the new one is whole.

        Parameters
        ----------
        path : str or path
            The file to write.
        """
        write_bytes(path, self.html.encode())

    def _repr_html_(self) -> str:
        """In a frame, so that its styles and the notebook's stay apart."""
        style = "width:100%;height:720px;border:1px solid #ccc;resize:vertical"
        source = html.escape(self.html)
        return f'<iframe sandbox title="Model report" style="{style}" srcdoc="{source}"></iframe>'

    def __repr__(self) -> str:
        return "<Fernwood report: show it in a notebook, or call save('report.html')>"


def require_libraries() -> None:
    with needing("plot"):
        import_module("jinja2")
        import_module("matplotlib")


def render(template: str = "page.html", /, **sections: Any) -> Page:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_read),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "text": printable,
        "shorten": shorten,
        "literal": repr,
        "count": "{:,}".format,
        "counted": counted,
        "share": format_share,
        "score": format_cell,
        "number": format_number,
    }
    return Page(environment.get_template(template).render(sections))


def _read(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")
