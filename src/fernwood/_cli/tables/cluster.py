"""`fernwood train --cluster`: training on a folder of Parquet files that only the workers read."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from ..._io.columns import Table, is_missing
from ..._io.extras import needing
from ..._io.tables.parquet_folder import ParquetFolder, open_file
from ..options import check_output
from ..terminal import tell
from . import columns, options
from .options import ModelName
from .training import TrainingOptions, TrainingResult, build_estimator

_SECONDS_TO_CONNECT = 10

_FORESTS = ModelName.FOREST, ModelName.EXTRA_TREES


def train_on_cluster(
    address: str,
    path: Path,
    choices: TrainingOptions,
    output: Path,
    read_options: options.ReadOptions,
) -> TrainingResult:
    with needing("dask"):
        import_module("distributed")

    model = choices.model or ModelName.FOREST
    if model not in (*_FORESTS, ModelName.GRADIENT_BOOSTING, ModelName.FERNS):
        raise ValueError(
            f"--cluster cannot train --model {model}; choose gradient-boosting, forest, "
            "extra-trees or ferns."
        )
    given = read_options.checked()
    folder = ParquetFolder(path, given.decimal, given.date_order, given.missing)
    check_output(output, *folder.files)
    for name in dict.fromkeys(_columns_in_folder_names(folder.files, path)):
        if name not in folder.table.names:
            if name in choices.target:
                raise ValueError(
                    f"The target {name!r} is only in the names of folders; write the files "
                    "without partitioning by it."
                )
            tell(f"Left out {name!r}, which is in the names of folders and not in the files.")
    with _connected(address) as client, columns.naming_options():
        start = time.perf_counter()
        estimator, task, n_rows = _fit(folder, model, choices, client)
        return TrainingResult(estimator, task, n_rows, time.perf_counter() - start, None)


def _fit(
    folder: ParquetFolder, model: ModelName, choices: TrainingOptions, client: Any
) -> tuple[Any, str, int]:
    """The fitted estimator, its task, and the number of rows that had a target."""
    from ...dask._fitting import fit_partitions
    from ...dask._workers import Workers, shipped, task

    file, verbose = folder.table, sys.stderr.isatty()
    targets = columns.find_all(file, choices.target)
    codes = columns.find_all(file, choices.categorical)
    left_out = [*targets, *columns.find_all(file, choices.ignore)]
    used = [name for name in file.names if name in targets or name not in left_out]
    classes = targets if choices.task == options.Task.CLASSIFICATION else []
    folder.scan(used, targets, [*codes, *classes], Workers(client, verbose).starmap)

    y, chosen_task = columns.training_targets(file, targets, choices.task, codes)
    if any(is_missing(column).all() for column in y.columns.values()):
        raise ValueError(f"No row of {folder.path} has a value for the target; check --target.")
    choices.check_decision(y, chosen_task)
    defaults = ["oob_score=False"] if model in _FORESTS else []
    estimator = build_estimator(model, chosen_task, [*defaults, *choices.settings], False)
    X = columns.training_features(file, left_out, codes, has_all_numbers=False)
    for note in file.notes:
        tell(note)

    readings = shipped((folder.read_plan(X), folder.read_plan(y)))
    partitions = [task(_read, file, folder.mark, readings) for file in folder.files]
    estimator.set_params(verbose=estimator.verbose or verbose)
    n_rows = fit_partitions(estimator, partitions, None, client)
    if lacking := folder.n_rows - n_rows:
        tell(f"{folder.path}: left out {lacking:,} of {folder.n_rows:,} rows that have no target.")
    return estimator, chosen_task, n_rows


def _columns_in_folder_names(files: list[Path], folder: Path) -> list[str]:
    """Hive's layout keeps a column in names such as `year=2024`."""
    names = (name for file in files for name in file.parent.relative_to(folder.absolute()).parts)
    return [name.partition("=")[0] for name in names if "=" in name]


def _read(path: Path, mark: str | None, readings: tuple[Any, Any]) -> tuple[Table, Table, None]:
    file = open_file(path, mark, readings[0].notation.get("missing"))
    X, y = (reading.read(file) for reading in readings)
    rows = np.flatnonzero(~y.has_missing())
    return X.take(rows), y.take(rows), None


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    from distributed import Client, KilledWorker
    from distributed.client import FutureCancelledError

    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError):
        raise ValueError(
            f"No Dask scheduler answers at {address!r}; give --cluster the address that it "
            "printed, such as tcp://127.0.0.1:8786."
        ) from None
    with client:
        if not client.nthreads():
            tell("The cluster has no workers yet; waiting for one.")
            client.wait_for_workers(1)
        try:
            yield client
        except KilledWorker:
            raise ValueError(
                "Workers died again and again, most likely for lack of memory; "
                "write smaller files, or give the workers more."
            ) from None
        except FutureCancelledError:
            raise ValueError("The cluster gave up the work; check that it still runs.") from None
