"""What partitioning costs in accuracy, and the client's memory at ten times the rows.

Starts a cluster of two processes on this machine. Needs Linux.
"""

import argparse
import functools
import multiprocessing
from pathlib import Path
from statistics import mean
from typing import Any

import dask.array as da
import numpy as np
import tables
from distributed import Client, LocalCluster
from forests import seconds
from resources import megabytes, peak_added

import fernwood as fw

SEEDS = range(2)
N_PARTITIONS, N_COLUMNS = 16, 28


def accuracy(model: Any, split: tables.Split, n_shards: int | None) -> float:
    """Without `n_shards`, on one machine. Else the rows are sorted by class, and partitioned."""
    order, n_rows = np.argsort(split.y_train, kind="stable"), len(split.y_train)
    X = da.from_array(split.X_train[order], (-(-n_rows // N_PARTITIONS), -1))
    y, scores = da.from_array(split.y_train[order]), []
    for seed in SEEDS:
        model.set_params(random_state=seed)
        if n_shards is None:
            model.fit(split.X_train, split.y_train)
        else:
            fw.dask.fit(model, X, y, shard_rows=-(-n_rows // n_shards))
        scores.append(model.score(split.X_test, split.y_test))
    return mean(scores)


def print_accuracy(split: tables.Split) -> None:
    print("\n### Accuracy on covertype sorted by class, %\n")
    print("| Shards | Rows in each | Forest | Ferns |\n|---|---:|---:|---:|")
    for n_shards in (None, 2, 4, 16):
        forest, ferns = (
            100 * accuracy(model, split, n_shards)
            for model in (fw.RandomForestClassifier(), fw.RandomFernsClassifier())
        )
        n_rows = len(split.y_train) // (n_shards or 1)
        print(f"| {n_shards or 'one machine'} | {n_rows:,} | {forest:.2f} | {ferns:.2f} |")


def print_boosting(split: tables.Split, n_rounds: int) -> None:
    """Both fits get the same rows in the same order."""
    print(f"\n### {n_rounds} rounds of gradient boosting on {len(split.y_train):,} of those rows\n")
    print("| Fitted on | Accuracy, % | Seconds |\n|---|---:|---:|")
    order = np.argsort(split.y_train, kind="stable")
    X, y = split.X_train[order], split.y_train[order]
    parts = da.from_array(X, (-(-len(X) // N_PARTITIONS), -1)), da.from_array(y)
    fits = {
        "One machine": (fw.GradientBoostingClassifier.fit, X, y),
        f"{N_PARTITIONS} partitions": (fw.dask.fit, *parts),
    }
    shares = []
    for name, (fit, *data) in fits.items():
        fit(fw.GradientBoostingClassifier(n_estimators=1), *data)  # loads the kernels
        model = fw.GradientBoostingClassifier(n_estimators=n_rounds, random_state=0)
        taken = seconds(fit, model, *data)
        shares.append(model.predict_proba(split.X_test))
        right = model.classes_[shares[-1].argmax(axis=1)] == split.y_test
        print(f"| {name} | {100 * right.mean():.2f} | {taken:.1f} |")
    print(f"\nThe probabilities differ by up to {np.abs(shares[0] - shares[1]).max():g}.")


def generated(n_rows: int, partition_rows: int) -> tuple[da.Array, da.Array]:
    """A table that comes to exist only on the workers."""
    X = da.random.default_rng(0).normal(size=(n_rows, N_COLUMNS), chunks=(partition_rows, -1))
    return X, X[:, 0] * X[:, 1] + X[:, 2] > 0


def fit_as_client(address: str, model: Any, n_rows: int, shard_rows: int) -> str:
    """Three cells of a table: the peak MB of this process, what the fit added, and seconds."""
    has_shards = not isinstance(model, fw.GradientBoostingClassifier)
    with Client(address):
        # This loads the kernels.
        fw.dask.fit(model, *generated(400, 200), shard_rows=200 if has_shards else None)
        data = generated(n_rows, shard_rows)
        fit = functools.partial(fw.dask.fit, shard_rows=shard_rows if has_shards else None)
        taken, added = peak_added(lambda: seconds(fit, model, *data))
        return f"{megabytes('VmHWM'):.0f} | {added:.0f} | {taken:.1f}"


def print_memory(address: str, fewest_rows: int) -> None:
    shard_rows = fewest_rows // 4
    print(f"\n### The client's memory, with shards of {shard_rows:,} rows\n")
    print("| Model | Rows | Table, MB | Client's peak, MB | Added by fit, MB | Seconds |")
    print("|---|---:|---:|---:|---:|---:|")
    models = {"Forest": fw.RandomForestClassifier(), "Ferns": fw.RandomFernsClassifier()}
    models["Gradient boosting"] = fw.GradientBoostingClassifier(n_estimators=20)
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as fresh_processes:
        for name, model in models.items():
            for n_rows in (fewest_rows, 10 * fewest_rows):
                job = address, model.set_params(random_state=0), n_rows, shard_rows
                cells = fresh_processes.apply(fit_as_client, job)
                print(f"| {name} | {n_rows:,} | {n_rows * N_COLUMNS * 8 / 1e6:,.0f} | {cells} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds a folder for each table")
    parser.add_argument("--rows", type=int, default=200_000, help="of the smaller table")
    parser.add_argument("--rounds", type=int, default=150, help="of gradient boosting")
    arguments = parser.parse_args()
    X, y, *test = tables.load(arguments.folder, "covertype")
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster),
    ):
        split = tables.Split(X[: arguments.rows], y[: arguments.rows], *test)
        print_accuracy(split)
        print_boosting(split, arguments.rounds)
        print_memory(cluster.scheduler_address, arguments.rows)


if __name__ == "__main__":
    main()
