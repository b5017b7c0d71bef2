"""`fw.report`: deciding which rows a model is scored on."""

from typing import Any

from .._estimator import model_of
from .._models.base import TableModel
from .._report.importances import best_importances
from .._report.scored_rows import LabelledRows, ScoredRows
from .layout import Page, render, require_libraries
from .sections import Sections


def report(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    test: Any = None,
    title: str | None = None,
) -> Page:
    """Make a page of HTML on a model of tables: its scores, errors, importances and data.

    Scores come from the test rows, and from out-of-bag votes if the model has `oob_score_`. With
    neither, they come from the training rows, and the page warns of that. It also shows any
    `held_out_score_`. It needs `pip install "fernwood[plot]"`.

    A detector's page has its scores by class, its curves, and the images with the most mistakes.

    Parameters
    ----------
    model : estimator
        A fitted Fernwood model of tables, or a detector.
    X : array-like or data frame of shape (n_samples, n_features), default=None
        The rows that the model was fitted on, in the same order. Can be left out with `test`.
    y : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
        Their targets.
    test : tuple or path, default=None
        `(X_test, y_test)`: rows that the model has not seen. For a detector, a file or folder of
        boxes, `(images, boxes)` or `(images, boxes, labels)`.
    title : str, default=None
        The page's heading. None is the name of the model's class.

    Returns
    -------
    Page
        It shows itself in a notebook. Its `html` is the document, which needs no other file, and
        `save(path)` writes that.

    See Also
    --------
    evaluate : The scores alone, as a dict.

    Examples
    --------
    >>> import fernwood as fw
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> forest = fw.RandomForestClassifier(oob_score=True, random_state=0).fit(X, y)
    >>> "150 out-of-bag rows" in fw.report(forest, X, y).html
    True
    """
    if model_of(model).kind == "detector":
        from .detector import report_on_detector

        return report_on_detector(model, X, y, test, title)
    learned = model_of(model, TableModel)
    if (X is None) != (y is None) or (X is None and test is None):
        raise TypeError("report needs the training rows, X and y, or test=(X_test, y_test).")
    if test is not None and not (isinstance(test, tuple | list) and len(test) == 2):
        raise TypeError("test must be a pair, as in test=(X_test, y_test).")
    require_libraries()
    training = None if X is None else LabelledRows.of(model, X, y)
    tested = None if test is None else LabelledRows.of(model, *test)
    found = [
        tested and ScoredRows.of(model, "test", tested),
        training and ScoredRows.out_of_bag(model, training),
    ]
    evaluations = [one for one in found if one]
    if not evaluations:
        assert training is not None
        evaluations = [ScoredRows.of(model, "training", training)]
    importances = best_importances(model, tested)
    sections = Sections(model, learned, training, tested, evaluations, importances)
    return render(
        heading=sections.heading(title),
        scores=sections.scores(),
        errors=sections.errors(),
        curve=sections.curve(),
        importances=sections.importances(),
        tree=sections.tree(),
        data=sections.data(),
    )
