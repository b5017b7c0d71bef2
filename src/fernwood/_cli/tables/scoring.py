"""Writing a row of results for each row of a table, as `predict` and `explain` do."""

import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from ..._io.columns import Table
from ..._io.csv_writer import write_csv
from ..._io.filesystem import replacing
from ..._models.base import TableModel
from . import columns
from .options import KeepOptions, ReadOptions

# From a batch of rows, which the model's methods take, to named columns with a value for each row.
Scorer = Callable[[Table], Sequence[tuple[str, np.ndarray]]]


def score_table(
    model: TableModel,
    table: Path,
    output: Path | None,
    read_options: ReadOptions,
    keep_options: KeepOptions,
    score: Scorer,
) -> None:
    """`score` must give every batch the same names and types."""
    with columns.open_table_file(table, read_options, model.schema, every_row=True) as opened:
        header, results = zip(*score(columns.features(model.schema, opened)), strict=True)
    with replacing(output) if output else nullcontext(sys.stdout.buffer) as file:
        write_csv(file, header, results)
