'''Parameters and attributes that several docstrings share, written once.

`documented` completes a numpydoc docstring from one of the texts below. On a class, it completes
those of the public methods too. `_parameters.estimator` calls it::

    @estimator(FOREST_CLASSIFIER)
    class RandomForestClassifier(Forest):
        """Summary.

        Parameters
        ----------
        voting : str
            Only what is this class's own, or differs from the shared text.

        Examples
        --------
        ...
        """

Every parameter of the signature gets an entry, in the signature's order: the docstring's own, or
else the shared one. Leave out `default=`, which is taken from the signature. All attributes of the
shared text are added to the docstring's own. `documented()` only adds the defaults.

A shared text is a plain string of numpydoc sections, so texts are joined with `+`, and a later
entry replaces an earlier one of its name. One that a single module needs can live in that module.

`pytest tests/test_docstrings.py -k NAME` checks the result.
'''

import functools
import inspect
import re
import sys
from collections.abc import Callable
from typing import Any, TypeVar

Documented = TypeVar("Documented")

_HEADING = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)
_ENTRY = re.compile(r"^([^\s:]+)(.*)((?:\n+ .*)*)", re.MULTILINE)  # name, type, description
_Entries = dict[str, tuple[str, str]]


def documented(shared: str = "") -> Callable[[Documented], Documented]:
    """Complete the Parameters and Attributes of a function, or of a class and its methods."""

    def complete(public: Any) -> Any:
        if sys.flags.optimize < 2:  # -OO drops docstrings
            public.__doc__ = _completed(public, shared)
            for name, member in vars(public).items():
                if inspect.isfunction(member) and member.__doc__ and not name.startswith("_"):
                    member.__doc__ = _completed(member, shared)
        return public

    return complete


def _completed(public: Any, shared: str) -> str:
    own = inspect.cleandoc(public.__doc__ or "") + "\n"
    known = _entries(shared, "Parameters") | _entries(own, "Parameters")
    parameters: _Entries = {}
    for one in inspect.signature(public).parameters.values():
        name = "*" * (one.kind is one.VAR_POSITIONAL) + "**" * (one.kind is one.VAR_KEYWORD)
        if (name := name + one.name) in known:
            kind, description = known[name]
            if one.default is not one.empty and "default" not in kind:
                kind += f", default={spelled(one.default)}"
            parameters[name] = kind, description
    # An entry for no parameter is kept, so that numpydoc's validation reports it.
    parameters = parameters | _entries(own, "Parameters") | parameters
    attributes = _entries(own, "Attributes")
    if inspect.isclass(public):
        attributes = attributes | _entries(shared, "Attributes") | attributes

    summary, *rest = _HEADING.split(own)
    sections = {"Parameters": _listed(parameters), "Attributes": _listed(attributes)}
    sections = sections | dict(zip(rest[::2], rest[1::2], strict=True)) | sections
    parts = [
        f"{title}\n{'-' * len(title)}\n{body.rstrip()}" for title, body in sections.items() if body
    ]
    return "\n\n".join([summary.rstrip(), *parts]) + "\n"


def spelled(default: Any) -> str:
    """A default as it would be typed."""
    if isinstance(default, float) and default >= 1e6:
        return f"{default:g}".replace("e+0", "e")
    return repr(default).replace("'", '"')


@functools.lru_cache(maxsize=16)
def _entries(text: str, section: str) -> _Entries:
    _, *rest = _HEADING.split(text)
    return {
        name: (kind, description)
        for title, body in zip(rest[::2], rest[1::2], strict=True)
        if title == section
        for name, kind, description in _ENTRY.findall(body)
    }


def _listed(entries: _Entries) -> str:
    return "\n".join(name + kind + description for name, (kind, description) in entries.items())


COMMON = """
Parameters
----------
random_state : int, RandomState or None
    The seed. It gives the same model, to the bit, at any number of threads.
n_jobs : int or None
    Threads. None: all cores, within `OMP_NUM_THREADS`; -1: all; -2: all but one.
verbose : int
    Show progress on standard error.
"""

# For the methods of table estimators.
ROWS = """
Parameters
----------
X : array-like or data frame of shape (n_samples, n_features)
    The rows. A data frame may hold text, categories and dates. Infinite values are refused.
    Trees, forests, bagging, AdaBoost and RANSAC also take a sparse matrix. A fitted model also
    takes a record (a dict), a list of records, or a dict of columns.
y : array-like of shape (n_samples,) or (n_samples, n_outputs)
    The class labels or target values. Trees, forests, `BaggingRegressor` and `RANSACRegressor`
    take several outputs.
sample_weight : array-like of shape (n_samples,) or None
    The weight of each row; none may be negative. None weighs all alike.
groups : array-like of shape (n_samples,) or None
    A label for each row. Samples then draw whole groups, so that out-of-bag figures tell how the
    model does on groups that it has not seen.
check_input : bool
    Accepted as in scikit-learn, and ignored: input is always checked.
"""

TABLE = f"""{ROWS}{COMMON}
categorical_features : array-like of str, int or bool, or None
    Names, positions or flags of further columns to treat as categories. Text and category columns
    of a data frame always are. scikit-learn's "from_dtype" is the same as None.

Attributes
----------
n_features_in_ : int
    The number of columns seen in `fit`.
feature_names_in_ : ndarray of shape (n_features_in_,)
    Their names. Present only if all of them were text.
is_categorical_ : ndarray of shape (n_features_in_,) or None
    A flag for each column, or None if no column is categorical.
n_outputs_ : int
    The number of targets.
"""

_CLASSES = """
Attributes
----------
classes_ : ndarray of shape (n_classes,)
    The class labels, sorted. For several outputs, a list of such arrays.
n_classes_ : int
    The number of classes. For several outputs, a list of them.
positive_class_ : label or None
    The class that a threshold and the measures of ranking refer to. Of two numbers, or no and yes,
    it is the second. Else it is the rarest of up to 10 classes, if that has at most half the rows
    of the commonest; else the second of two, or None. `set_threshold` can name another.
threshold_ : float or None
    The least probability of `positive_class_` at which `predict` gives that class. None, as after
    a fit, predicts the likeliest class.
"""

CLASSIFIER = TABLE + _CLASSES

_TREES = f"""{TABLE}
Parameters
----------
max_depth : int or None
    The most splits from the root to a leaf. None sets no limit.
min_samples_split : int or float
    The fewest rows in a node that is split. A float is a share of all rows.
min_samples_leaf : int or float
    The fewest rows in a leaf. A float is a share of all rows.
min_weight_fraction_leaf : float
    The least share of the total weight in a leaf.
max_features : int, float, {{"sqrt", "log2"}} or None
    The columns that a node tries: a count, a share, or that function of their number. None is all.
    Constant ones count only in a large, very sparse table.
max_leaf_nodes : int or None
    Grow the best splits first, up to this many leaves. None sets no limit.
min_impurity_decrease : float
    The least fall in impurity that a split must bring, times the node's share of the weight.
ccp_alpha : float
    Cost-complexity pruning: a subtree is kept only if it lowers the impurity by more than this
    for each split.
monotonic_cst : array-like of shape (n_features,), dict or None
    1 or -1 for each column with which predictions must rise or fall, else 0; or a dict by column
    name. A classifier must have two classes, and constrains the probability of the second.

Attributes
----------
feature_importances_ : ndarray of shape (n_features_in_,)
    Each column's share of the fall in impurity. It favours columns with many values.
"""

_CLASSIFICATION_TREES = f"""{_CLASSES}
Parameters
----------
criterion : {{"gini", "entropy", "log_loss"}}
    The impurity that splits lower. "log_loss" is another name of "entropy".
class_weight : dict, list of dict, "balanced" or None
    A weight for each class label, or one such dict for each output. "balanced" gives every class
    the same total weight.
"""

_REGRESSION_TREES = """
Parameters
----------
criterion : {"squared_error", "absolute_error", "poisson"}
    The loss that splits lower. With "absolute_error" leaves predict medians; "poisson" suits
    counts. "friedman_mse" is another name of "squared_error".
"""

_SINGLE_TREE = f"""{_TREES}
Parameters
----------
splitter : {{"best", "random"}}
    Try every cut of a column, or one drawn at random, as in extra trees.
max_p_value : float or None
    Stop at splits that are not significant at this level, such as 0.05.
mdl_pruning : bool
    Prune by minimum description length.

Attributes
----------
max_features_ : int
    The number of columns that a node tried.
tree_ : object
    The nodes as read-only arrays, under the names that scikit-learn gives them.
"""

TREE_CLASSIFIER = _SINGLE_TREE + _CLASSIFICATION_TREES
TREE_REGRESSOR = _SINGLE_TREE + _REGRESSION_TREES

_BAGS = """
Parameters
----------
oob_score : bool or callable
    Score each training row by the members whose sample lacked it. True uses accuracy or R²; a
    function gets `(y_true, y_predicted)`.
warm_start : bool
    Keep the members of the last fit, and add to them up to `n_estimators`.

Attributes
----------
estimator_ : estimator
    The unfitted estimator that members are made from.
estimators_ : list of estimators
    The fitted members. The ensemble is also a sequence of them.
estimators_samples_ : list of ndarray
    The positions of each member's training rows, as often as each was drawn.
oob_score_ : float
    The out-of-bag score. Present only if it was asked for.
"""

_OOB_CLASSES = """
Attributes
----------
oob_decision_function_ : ndarray of shape (n_samples, n_classes)
    The out-of-bag probabilities of the training rows, NaN for a row without a vote. For several
    outputs there is a last axis of them. Present with `oob_score_`.
"""

_OOB_VALUES = """
Attributes
----------
oob_prediction_ : ndarray of shape (n_samples,) or (n_samples, n_outputs)
    The out-of-bag predictions of the training rows, NaN for a row without a vote. Present with
    `oob_score_`.
"""

_FOREST = f"""{_TREES}{_BAGS}
Parameters
----------
n_estimators : int
    The number of trees.
bootstrap : bool
    Give each tree a sample drawn with replacement. Otherwise every tree sees all rows.
max_samples : int, float or None
    The size of that sample: a count or a share, of rows or of groups. None is as many as there are.
oob_importance : bool or None
    Compute `oob_importances_`. None: with `oob_score`, from a sample of the rows.

Attributes
----------
oob_importances_ : ndarray of shape (n_features_in_,)
    The accuracy or R² that a tree loses on its out-of-bag rows when a column is shuffled, averaged
    over the trees. Present with `oob_importance` or `oob_score`.
"""

FOREST_CLASSIFIER = f"""{_FOREST}{_CLASSIFICATION_TREES}{_OOB_CLASSES}
Parameters
----------
class_weight : dict, list of dict, {{"balanced", "balanced_subsample"}} or None
    A weight for each class label, or one such dict for each output. "balanced" gives every class
    the same total weight, and "balanced_subsample" does so in each tree's sample.
voting : {{"average", "majority", "weighted"}}
    What a tree adds: its leaf's class shares, one vote, or its leaf's training weight in each
    class. It can be changed without a new fit.
"""

FOREST_REGRESSOR = f"""{_FOREST}{_REGRESSION_TREES}{_OOB_VALUES}
Parameters
----------
quantiles : bool
    Keep the training targets, for `predict_quantiles` and `predict_interval`.
"""

BAGGING_ROWS = f"""{ROWS}**params : dict
    Passed to the members, unless they are Fernwood's trees.
"""

_BAGGING = f"""{BAGGING_ROWS}{TABLE}{_BAGS}
Parameters
----------
estimator : estimator or None
    Any scikit-learn estimator of the same task. None is Fernwood's decision tree. Only Fernwood's
    trees use `categorical_features`.
n_estimators : int
    The number of members; with `oob_step`, the most.
max_samples : int, float or None
    The rows or groups of a member, as a count or a share. None is as many as there are.
max_features : int or float
    The columns of a member, as a count or a share.
bootstrap : bool
    Draw rows with replacement.
bootstrap_features : bool
    Draw columns with replacement.
oob_step : int or None
    Add this many members at a time, and stop once two steps in a row leave the out-of-bag score
    within `oob_tol`.
oob_tol : float
    The change in score that `oob_step` takes for none.

Attributes
----------
estimators_features_ : list of ndarray
    The positions of each member's columns.
oob_importances_ : ndarray of shape (n_features_in_,)
    As in a forest. Present with `oob_score_`, if the members are Fernwood's trees.
"""

BAGGING_CLASSIFIER = _BAGGING + _CLASSES + _OOB_CLASSES
BAGGING_REGRESSOR = _BAGGING + _OOB_VALUES

BOOSTING = f"""{TABLE}
Parameters
----------
n_estimators : int
    The most rounds of boosting.
learning_rate : float
    Multiplies every step. A rate that overshoots becomes 1, with a warning.

Attributes
----------
feature_importances_ : ndarray of shape (n_features_in_,)
    Each column's share of the members' importance. Absent if the members are estimators without it.
"""

ADABOOST_REGRESSOR = f"""{BOOSTING}
Parameters
----------
estimator : estimator or None
    The weak learner: any scikit-learn estimator of the same task. None is Fernwood's tree, of
    depth 1 for classes and 3 for numbers.

Attributes
----------
estimator_ : estimator
    The unfitted estimator that members are made from.
estimators_ : list of estimators
    The fitted members. The ensemble is also a sequence of them.
estimator_weights_ : ndarray of shape (n_estimators,)
    Each member's vote; 0 for the rounds after boosting stopped.
estimator_errors_ : ndarray of shape (n_estimators,)
    Each member's weighted error; 1 for the rounds after boosting stopped.
"""

ADABOOST_CLASSIFIER = ADABOOST_REGRESSOR + _CLASSES
BOOSTING_CLASSIFIER = BOOSTING + _CLASSES

# For the methods of image estimators.
IMAGES = """
Parameters
----------
image : array-like or path
    An image file, or a grey, RGB or RGBA array.
min_size : int, (int, int) or None
    The smallest object, as a width or (width, height). None goes by the sizes in
    training and by the image's resolution; after training on crops, it is the window.
max_size : int, (int, int) or None
    The largest object, in the same way. None sets no limit.
scale_factor : float
    The ratio of one size to the next.
channel_order : {"rgb", "bgr"}
    The order of the colours in arrays. OpenCV's is "bgr".
"""

DETECTOR = f"""{IMAGES}{COMMON}
augment : bool
    Shift, scale, turn and relight the examples, and turn and relight the backgrounds.
mirror : bool
    Learn the examples' mirror images too.
validation_fraction : float
    The share of the images that is held out to choose the last stage and the thresholds.
    A data set's val split takes its place, unless it is 0.
memory_limit : float
    Bytes for images, patches and coded features.
time_budget : float or None
    Seconds, not counting compiling. Training ends with the stages or trees done by then, and at
    least one.

Attributes
----------
classes_ : ndarray of shape (n_classes,)
    The classes that it finds, in order. Objects without labels are of the class "object".
window_ : (int, int)
    The width and height at which most objects were learned.
windows_ : list of (int, int)
    That window, and those of other shapes.
threshold_ : float
    The least score that `detect` keeps by default. With a second stage it is 0.5: each class's
    scores are shifted so that its best threshold lies there.
"""

STACKED = f"""{COMMON}
n_estimators : int
    The number of extra trees, from 4 to 1,000.
class_weight : dict, "balanced" or None
    A factor for each class's probability. "balanced" predicts as if all classes were equally
    common, which finds more of the rare ones.
sample_weight : array-like or None
    The weight of each example; none may be negative. One of 0 is left out. None weighs all alike.

Attributes
----------
classes_ : ndarray of shape (n_classes,)
    The labels, sorted.
held_out_score_ : float or None
    The accuracy on training examples, each predicted without itself and its copies. A class of
    one example does not count; if all are such, it is None.
"""
