"""`fw.report`: deciding which rows a model is scored on."""

from typing import Any

from .._estimator import Estimator, model_of
from .._models.base import TableModel
from .._models.stacked import StackedModel
from .._report.importances import best_importances
from .._report.scored_rows import LabelledRows, ScoredRows
from .._report.table_scores import overruled
from .._report.wrappers import WrappedModel, table_estimator, unwrapped
from . import decisions
from .layout import Page, render, require_libraries
from .sections import Sections


def report(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    test: Any = None,
    title: str | None = None,
    threshold: float | None = None,
    positive: Any = None,
) -> Page:
    """Make a page of HTML on a model of tables: its scores, errors, importances and data.

    Scores come from the test rows, and from any out-of-bag or held-out rows of the fit. With
    neither, they come from the training rows, and the page warns of that. It needs
    the extra `plot`.

    A detector's page has its scores by class, its curves, and the images with the most mistakes.
    That of a classifier of images or sequences has its confusion matrix and its worst mistakes.

    Parameters
    ----------
    model : estimator
        A fitted Fernwood model of tables or classifier of images or sequences, or a scikit-learn
        pipeline, search or other wrapper around one; or a detector.
    X : array-like or data frame of shape (n_samples, n_features), default=None
        The rows that the model was fitted on, in the same order. Can be left out with `test`.
    y : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
        Their targets.
    test : tuple or path, default=None
        `(X_test, y_test)`: rows that the model has not seen. For a detector, a file or folder of
        boxes, `(images, boxes)` or `(images, boxes, labels)`. For a classifier of images, also a
        folder of class folders.
    title : str, default=None
        The page's heading. None is the name of the model's class.
    threshold : float, default=None
        A probability or a score, to overrule a classifier's or a detector's own threshold.
    positive : label, default=None
        A class, to overrule its `positive_class_`.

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
    if isinstance(model, Estimator) and model_of(model).kind == "detector":
        from .detector import report_on_detector

        if positive is not None:
            raise TypeError("positive= is for classifiers; leave it out with a detector.")
        return report_on_detector(model, X, y, test, title, threshold)
    model, transform = unwrapped(model)
    if isinstance(model, Estimator) and isinstance(model_of(model), StackedModel):
        from .classifier import report_on_classifier

        if threshold is not None or positive is not None:
            raise TypeError(f"A {model_of(model).noun} has no threshold or positive class.")
        return report_on_classifier(model, transform, X, y, test, title)
    if (X is None) != (y is None) or (X is None and test is None):
        raise TypeError("report needs the training rows, X and y, or test=(X_test, y_test).")
    if test is not None and not (isinstance(test, tuple | list) and len(test) == 2):
        raise TypeError("test must be a pair, as in test=(X_test, y_test).")
    require_libraries()
    given = [pair for pair in ((X, y), test) if pair and pair[0] is not None]
    estimator = table_estimator(model, given[0][1], [table for table, _ in given])
    estimator = overruled(estimator, threshold, positive)
    learned = model_of(estimator, TableModel)
    training = None if X is None else LabelledRows.of(estimator, X, y)
    tested = None if test is None else LabelledRows.of(estimator, *test)
    on_test = ScoredRows.of(estimator, "test", tested) if tested else None
    on_own = staged = ScoredRows.out_of_bag(estimator, training) if training else None
    if not (training and hasattr(estimator, "oob_score_") and learned.decision.is_plain):
        on_own = ScoredRows.held_out(estimator)
    on_training = None
    if training and (learned.is_boosted or not (on_test or on_own)):  # the gap shows overfitting
        on_training = ScoredRows.of(estimator, "training", training)
    evaluations = list(filter(None, [on_test, on_own])) or list(filter(None, [on_training]))
    reads_table = not isinstance(learned, WrappedModel) or learned.reads_table
    importances = best_importances(estimator, tested) if reads_table else None
    sections = Sections(estimator, learned, training, tested, evaluations, importances)
    return render(
        heading=sections.heading(model, title),
        scores=sections.scores(reads_table),
        ranking=decisions.ranking(learned, evaluations[0]),
        thresholds=decisions.thresholds(learned, evaluations[0]),
        errors=sections.errors(),
        curve=sections.curve(list(filter(None, [on_test, staged, on_training]))),
        importances=sections.importances(),
        dependence=sections.dependence(),
        tree=sections.tree(),
        data=sections.data() if reads_table else None,
    )
