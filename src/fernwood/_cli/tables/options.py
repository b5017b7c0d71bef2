"""The arguments and options that the commands on tables share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from typer import Argument, Option

_SEPARATORS = {"tab": "\t", r"\t": "\t", "space": " "}


class ModelName(StrEnum):
    GRADIENT_BOOSTING = "gradient-boosting"
    FOREST = "forest"
    EXTRA_TREES = "extra-trees"
    TREE = "tree"
    BAGGING = "bagging"
    FERNS = "ferns"
    BOOSTING = "boosting"
    ADABOOST = "adaboost"
    RANSAC = "ransac"


class Task(StrEnum):
    CLASSIFICATION = "classification"
    REGRESSION = "regression"


class ReadOptions(NamedTuple):
    """How a table is written, as far as the user says."""

    separator: Annotated[
        str | None, Option(metavar="CHARACTER", help="Between cells; by default it is detected.")
    ] = None
    decimal: Annotated[
        str | None,
        Option(metavar="MARK", help="The decimal mark: '.' or ','."),
    ] = None
    date_order: Annotated[
        str | None, Option(metavar="ORDER", help="What 01/02/2024 means: dmy or mdy.")
    ] = None
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="If it is not UTF-8, UTF-16 or Windows-1252.")
    ] = None
    missing: Annotated[
        list[str] | None,
        Option(metavar="TEXT", help="What stands for no value, such as NA,-999; '' for nothing."),
    ] = None
    sheet: Annotated[
        str | None,
        Option(metavar="NAME", help="A workbook's sheet; by default, the first that fits."),
    ] = None

    def checked(self) -> "ReadOptions":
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


ALL_DETECTED = ReadOptions()


def column_list(purpose: str) -> Any:
    return Option(metavar="COLUMN", help=f"{purpose} Repeat it, or list several with commas.")


ChosenTask = Annotated[
    Task | None, Option(case_sensitive=False, help="By default the target decides.")
]
KnownTarget = Annotated[
    list[str] | None,
    Option(metavar="COLUMN", help="The true values, if not under the name seen in training."),
]
Positive = Annotated[
    str | None,
    Option(metavar="CLASS", help="The class to look for; by default 1 or yes, or a rare one."),
]
Goal = Annotated[
    str | None,
    Option(
        metavar="GOAL",
        help="Predict the positive class from this probability up; or choose one for f1, "
        "recall=0.8, or cost=5 (a miss costs 5 false alarms).",
    ),
]
Categorical = Annotated[list[str] | None, column_list("A column of codes, not quantities.")]
Ignore = Annotated[list[str] | None, column_list("A column not to learn from.")]
TableFile = Annotated[Path, Argument(metavar="TABLE", help="A CSV, Excel or Parquet file.")]
ScoredTable = Annotated[
    Path, Argument(metavar="TABLE", help="A CSV, Excel or Parquet file; - is standard input.")
]
ScoresFile = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE", help=".csv, .xlsx or .parquet; else standard output."),
]


class KeepOptions(NamedTuple):
    """The columns of a table that are copied beside its results."""

    keep: Annotated[
        list[str] | None, column_list("A column to copy as written, such as an id.")
    ] = None
    keep_all: Annotated[bool | None, Option("--keep-all", help="Copy every column.")] = None


KEEP_NONE = KeepOptions()
