"""Fitting and predicting on a Dask cluster."""

from typing import Any, TypeVar

from .._io.extras import needing

__all__ = ["fit", "predict", "predict_proba"]

_Model = TypeVar("_Model")


def fit(
    model: _Model,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    groups: Any = None,
    shard_rows: int | None = None,
    client: Any = None,
) -> _Model:
    """Fit gradient boosting, a random forest, extra trees or ferns on a Dask cluster.

    With data in memory, the result is that of `model.fit`, bit for bit; for gradient boosting,
    with any data. The client never holds a Dask array or frame: a forest's tree grows on one
    random shard of its rows, and ferns count all of them. Partitioned data cannot be sparse, and
    rules out `warm_start`, and a forest's `oob_score`, `oob_importance` and `quantiles`.

    Parameters
    ----------
    model : estimator
        Any of Fernwood's estimators of gradient boosting, random forests or extra trees, or a
        `RandomFernsClassifier`.
    X : array-like, data frame, Dask array or Dask frame of shape (n_samples, n_features)
        The rows. A Dask collection is read more than once, so persist it if it is costly to
        compute or may come out differently.
    y : array-like or Dask collection of shape (n_samples,) or (n_samples, n_outputs)
        The class labels or target values. If `X` is partitioned, `y` must be too, with the same
        rows in each partition; arrays of known size are rechunked to match.
    sample_weight : array-like or Dask collection of shape (n_samples,), default=None
        The weight of each row, in memory or partitioned as `y` is. None weighs all alike.
    groups : array-like of shape (n_samples,), default=None
        A label for each row, so that groups are drawn or held out whole. Only for data in memory,
        and for models whose `fit` takes it.
    shard_rows : int, default=None
        The rows in a shard of partitioned data. None is a million, or fewer if that would not
        fit in a thread's share of the smallest worker's memory. Gradient boosting has no shards.
    client : distributed.Client, default=None
        The cluster's client. None is the current one.

    Returns
    -------
    estimator
        `model` itself, fitted. It saves, loads and predicts without Dask.

    Examples
    --------
    >>> import dask.array as da
    >>> from distributed import Client
    >>> from sklearn.datasets import load_iris
    >>> import fernwood as fw
    >>> X, y = load_iris(return_X_y=True)
    >>> X, y = da.from_array(X, chunks=(50, 4)), da.from_array(y, chunks=50)
    >>> with Client(processes=False, host="tcp://127.0.0.1", dashboard_address="127.0.0.1:0"):
    ...     forest = fw.dask.fit(fw.RandomForestClassifier(10, random_state=0), X, y)
    >>> forest.predict([[5.0, 3.4, 1.5, 0.2]])
    array([0])
    """
    with needing("dask"):
        from ._fitting import fit_on_cluster
    fit_on_cluster(model, X, y, sample_weight, groups, shard_rows, client)
    return model


def predict(model: Any, X: Any) -> Any:
    """Predict the rows of each partition, lazily.

    Parameters
    ----------
    model : estimator
        Any of Fernwood's fitted models of tables, wherever it was fitted.
    X : Dask array or Dask frame of shape (n_samples, n_features)
        The rows. Data in memory is predicted at once, in this process.

    Returns
    -------
    Dask array, series or frame of shape (n_samples,) or (n_samples, n_outputs)
        The labels or values. An array gives an array. A frame gives a series with its index, or
        for several outputs a frame.

    Examples
    --------
    >>> import dask.array as da
    >>> from sklearn.datasets import load_iris
    >>> import fernwood as fw
    >>> X, y = load_iris(return_X_y=True)
    >>> forest = fw.RandomForestClassifier(10, random_state=0).fit(X, y)
    >>> fw.dask.predict(forest, da.from_array(X, chunks=(50, 4)))[::50].compute()
    array([0, 1, 2])
    """
    with needing("dask"):
        from ._prediction import predictions
    return predictions(model, X)


def predict_proba(model: Any, X: Any) -> Any:
    """Predict the class probabilities of the rows of each partition, lazily.

    Parameters
    ----------
    model : estimator
        Any of Fernwood's fitted classifiers of tables that has `predict_proba`.
    X : Dask array or Dask frame of shape (n_samples, n_features)
        The rows. Data in memory is predicted at once, in this process.

    Returns
    -------
    Dask array or frame of shape (n_samples, n_classes)
        A column for each of `model.classes_`. An array gives an array, and a frame gives a frame
        with its index. For several outputs, a list of them.

    Examples
    --------
    >>> import dask.array as da
    >>> from sklearn.datasets import load_iris
    >>> import fernwood as fw
    >>> X, y = load_iris(return_X_y=True)
    >>> forest = fw.RandomForestClassifier(10, random_state=0).fit(X, y)
    >>> fw.dask.predict_proba(forest, da.from_array(X, chunks=(50, 4)))[0].compute()
    array([1., 0., 0.])
    """
    with needing("dask"):
        from ._prediction import probabilities
    return probabilities(model, X)
