"""The arguments, options and checks that commands on both tables and images share."""

import ast
import difflib
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Argument, Option

import fernwood as fw

if TYPE_CHECKING:
    from .._models.model import Kind

_USES: "dict[Kind, str]" = {
    "table": "a model for tables; use fernwood predict",
    "detector": "a detector; use fernwood detect",
    "keypoints": "the model of a flat target; use fernwood track",
    "segmenter": "a pixel forest; use fernwood segment",
    "image classifier": "a classifier of images; use fernwood classify",
    "sequence classifier": "a classifier of sequences; use it in Python, with fw.load",
}


ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A saved model.")]
AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]
OutputFile = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="By default, standard output.")
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="A parameter, such as random_state=0. Repeatable."),
]


def parse_numbers(text: str, kind: type, flag: str, example: str) -> list[Any]:
    try:
        values = [kind(part) for part in text.split(",")]
        if all(map(math.isfinite, values)):
            return values
    except (ValueError, OverflowError):
        pass
    raise ValueError(f"{flag} takes numbers such as {example}, not {text!r}.")


def parse_settings(settings: list[str] | None) -> dict[str, Any]:
    """The values of `--set`, by the names that `set_params` takes."""
    return dict(map(_parse_setting, settings or ()))


def _parse_setting(setting: str) -> tuple[str, Any]:
    name, equals, text = (part.strip() for part in setting.partition("="))
    name = name.lower().replace("-", "_").replace(".", "__")
    if not equals:
        raise ValueError(f"--set takes NAME=VALUE, such as max_depth=8, and not {setting!r}.")
    try:
        return name, ast.literal_eval(text.title() if text.isalpha() else text)  # true, none
    except (ValueError, SyntaxError, TypeError):
        return name, text.lower()


def set_parameters(estimator: Any, parameters: dict[str, Any]) -> None:
    """`set_params`, with the closest names suggested for an unknown one."""
    names = list(estimator.get_params())
    for name in parameters:
        if name not in names:
            closest = ", ".join(difflib.get_close_matches(name, names, cutoff=0))
            message = f"This model has no parameter {name!r}; the closest names are {closest}."
            raise ValueError(message.replace("__", "."))
    estimator.set_params(**parameters)


def check_output(output: Path, *inputs: Path | None, flag: str = "-o") -> None:
    """Refuse at the start an output that cannot be written, or would replace an input."""
    if output.is_dir():
        raise ValueError(f"{output} is a folder; give {flag} the name of a file.")
    if not output.parent.is_dir():
        raise ValueError(f"The folder {output.parent} does not exist; make it, or change {flag}.")
    existing = (path for path in inputs if path and path.exists())
    if output.is_file() and any(map(output.samefile, existing)):
        raise ValueError(f"{output} is also an input; give {flag} another name.")


class PageFile(NamedTuple):
    """Where a report goes, and the flag that said so."""

    path: Path
    flag: str
    title: str | None = None

    def check(self, *inputs: Path | None) -> None:
        from .._page.layout import require_libraries

        check_output(self.path, *inputs, flag=self.flag)
        if self.path.suffix.lower() in (".pdf", ".png", ".docx", ".md", ".txt", ".json"):
            raise ValueError(f"The report is a page of HTML; end {self.path} in .html.")
        require_libraries()


def refuse_flags(cause: str, others: dict[str, Any]) -> None:
    flags = [f"--{name.replace('_', '-')}" for name, value in others.items() if value is not None]
    if flags:
        raise ValueError(f"{cause}; leave out {' and '.join(flags)}.")


def require_kind(kind: "Kind", path: Path, *wanted: "Kind") -> None:
    if kind not in wanted:
        raise ValueError(f"{path} is {_USES[kind]}.")


def load_named(path: Path) -> Any:
    """The estimator in a file. If no file is called `faces`, that names the bundled detector."""
    return fw.face_detector() if path == Path("faces") and not path.is_file() else fw.load(path)


def load_estimator(path: Path, *kinds: "Kind") -> Any:
    """The estimator in a file, which must be of one of these kinds."""
    from .._estimator import model_of

    estimator = load_named(path)
    require_kind(model_of(estimator).kind, path, *kinds)
    return estimator
