"""Arguments and options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from typer import Argument, Option

_SEPARATORS = {"tab": "\t", r"\t": "\t", "space": " "}
_USES = {
    "table": "a model for tables; use fernwood predict",
    "detector": "a detector; use fernwood detect",
    "target": "the model of a flat target; use fernwood track",
    "segmenter": "a pixel forest; use fernwood segment",
}


class Task(StrEnum):
    CLASSIFICATION = "classification"
    REGRESSION = "regression"


class Conventions(NamedTuple):
    """How a table is written, as far as the user says."""

    separator: str | None
    decimal: str | None
    date_order: str | None
    encoding: str | None
    missing: list[str] | None
    sheet: str | None

    def checked(self) -> "Conventions":
        """As the readers take them."""
        separator = _SEPARATORS.get((self.separator or "").lower(), self.separator)
        if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
            raise ValueError(
                f"--separator takes one character such as ';', or tab or space, not {separator!r}."
            )
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal takes '.' or ',', not {self.decimal!r}.")
        if self.date_order not in (None, "dmy", "mdy"):
            raise ValueError(f"--date-order takes dmy or mdy, not {self.date_order!r}.")
        try:
            "".encode("utf-8" if self.encoding is None else self.encoding)
        except (LookupError, UnicodeError):
            raise ValueError(
                f"--encoding takes a name such as utf-8 or cp1251, not {self.encoding!r}."
            ) from None
        missing = self.missing and [one for listed in self.missing for one in listed.split(",")]
        return self._replace(separator=separator, missing=missing)


def columns(purpose: str) -> Any:
    return Option(metavar="COLUMN", help=f"{purpose} Repeat it, or list several with commas.")


ChosenTask = Annotated[
    Task | None, Option(case_sensitive=False, help="By default the target decides.")
]
Categorical = Annotated[list[str] | None, columns("A column of codes, not quantities.")]
Ignore = Annotated[list[str] | None, columns("A column not to learn from.")]
BoxesImages = Annotated[
    Path | None, Option(metavar="FOLDER", help="Where the boxes' images are, if not found.")
]
BoxesLabel = Annotated[
    str | None, Option(metavar="CLASS", help="The class to find, if the boxes have several.")
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A saved model.")]
TableFile = Annotated[Path, Argument(metavar="TABLE", help="A CSV, Excel or Parquet file.")]
AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Footage = Annotated[list[Path], Argument(metavar="INPUT...", help="Images, folders or videos.")]
RowsFile = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="By default, standard output.")
]
AsJsonLines = Annotated[bool, Option("--json", help="Write JSON Lines, not CSV.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="A parameter, such as max_depth=8. Repeatable."),
]
Separator = Annotated[
    str | None, Option(metavar="CHARACTER", help="Between cells; by default it is detected.")
]
Decimal = Annotated[str | None, Option(metavar="MARK", help="The decimal mark: '.' or ','.")]
DateOrder = Annotated[
    str | None, Option(metavar="ORDER", help="What 01/02/2024 means: dmy or mdy.")
]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="If it is not UTF-8, UTF-16 or Windows-1252.")
]
Missing = Annotated[
    list[str] | None,
    Option(metavar="TEXT", help="What stands for no value, such as NA,-999; '' for nothing."),
]
Sheet = Annotated[
    str | None, Option(metavar="NAME", help="A workbook's sheet; by default, the first.")
]


def check_output(output: Path, *inputs: Path | None, flag: str = "-o") -> None:
    """Refuse at the start an output that cannot be written, or would replace an input."""
    if output.is_dir():
        raise ValueError(f"{output} is a folder; give {flag} the name of a file.")
    if not output.parent.is_dir():
        raise ValueError(f"The folder {output.parent} does not exist; make it, or change {flag}.")
    if output.is_file() and any(
        path and path.exists() and path.samefile(output) for path in inputs
    ):
        raise ValueError(f"{output} is also an input; give {flag} another name.")


def kind_of(model: object) -> str:
    methods = {"detect": "detector", "locate": "target", "joints": "segmenter"}
    return next((kind for method, kind in methods.items() if hasattr(model, method)), "table")


def require_kind(model: object, path: Path, *kinds: str) -> None:
    if (kind := kind_of(model)) not in kinds:
        raise ValueError(f"{path} is {_USES[kind]}.")
