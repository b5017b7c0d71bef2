"""Forests with other criteria, constraints and sparse input beside scikit-learn."""

import argparse
from pathlib import Path
from statistics import median

import numpy as np
import sklearn.ensemble
import tables
from forests import seconds
from libraries import THREADS
from scipy.sparse import csr_array
from sklearn.preprocessing import OneHotEncoder

import fernwood as fw


def word_counts(n_train: int = 10_000, n_words: int = 100_000) -> tables.Split:
    """Texts of 150 words by Zipf's law, a fifth of them from the own words of one of 20 topics."""
    random, n_rows = np.random.default_rng(0), n_train + 5000
    topics, chances = random.integers(20, size=n_rows), 1 / np.arange(10, n_words + 10)
    words = random.choice(n_words, (n_rows, 150), p=chances / chances.sum())
    words[:, :30] = (words[:, :30] + 997 * (1 + topics[:, None])) % n_words
    places = np.arange(n_rows, dtype=np.int32).repeat(150), words.ravel().astype(np.int32)
    X = csr_array((np.ones(words.size), places), (n_rows, n_words))
    return tables.Split(X[:n_train], topics[:n_train], X[n_train:], topics[n_train:])


def one_hot(data: tables.Split) -> tables.Split:
    """A column for each value of each column, with the rare values of a column together."""
    encoder = OneHotEncoder(min_frequency=3, handle_unknown="infrequent_if_exist")
    X_train = encoder.fit_transform(data.X_train)
    return data._replace(X_train=X_train, X_test=encoder.transform(data.X_test))


def compare(name: str, data: tables.Split, **settings: object) -> None:
    kind, cells = "RandomForest" + ("Regressor" if data.is_regression else "Classifier"), []
    for home in (fw, sklearn.ensemble):
        model = getattr(home, kind)(20, n_jobs=THREADS, random_state=0, **settings)
        fit = median(seconds(model.fit, data.X_train, data.y_train) for _ in range(3))
        predict = median(seconds(model.predict, data.X_test) for _ in range(3))
        cells.append((f"{fit:.2f}", f"{1e3 * predict:.0f}", f"{model.score(*data[2:]):.3f}"))
    print(f"| {name} |", *(" / ".join(pair) + " |" for pair in zip(*cells, strict=True)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds a folder for each table")
    folder = parser.parse_args().folder
    houses, adult = tables.load(folder, "california_housing"), tables.load(folder, "adult")
    print("\n### Other criteria and sparse input: Fernwood / scikit-learn\n")
    print("| 20 trees | Fit, s | Predict, ms | R² or accuracy |\n|---|---:|---:|---:|")
    compare("`absolute_error`", houses, criterion="absolute_error")
    compare("`poisson`", houses, criterion="poisson")
    compare("`monotonic_cst`", houses, monotonic_cst=(np.arange(9) == 7).astype(int))
    rising = np.isin(np.arange(14), [4, 10, 12]).astype(int)  # schooling, capital gain and hours
    compare("`monotonic_cst`, two classes", adult, monotonic_cst=rising)
    compare("Sparse word counts", word_counts())
    compare("Sparse one-hot codes", one_hot(adult))
