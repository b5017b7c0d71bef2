"""The parameters and attributes that the estimators of gradient boosting share."""

from ..._docstrings import CLASSIFIER, TABLE

VALIDATION = """
Parameters
----------
X_val : array-like or data frame of shape (n_val, n_features) or None
    Rows on which to stop early, in place of held-out training rows.
y_val : array-like of shape (n_val,) or None
    Their targets.
"""

_BOOSTER = """
Parameters
----------
max_depth : int or None
    The most splits on a path. None is no limit.
max_bins : int
    The most bins of a column, up to 255. Missing values have one more.
monotonic_cst : array-like of int, dict or None
    For each column, or by name: 1 if predictions may only rise with it, -1 if only fall, or 0.
    Not for more than two classes.
interaction_cst : {"pairwise", "no_interactions"}, list of sets or None
    The sets of columns, by position or name, that may share a path. Those in no set make one more.
warm_start : bool
    Add rounds to those of the last fit. With categories, the rows must be the same.

Attributes
----------
feature_importances_ : ndarray of shape (n_features_in_,)
    Each column's share of the fall in loss.
n_trees_per_iteration_ : int
    How many trees a booster adds in a round: one for each class, if there are more than two.
"""

_OWN_LOSS = """Or a function of `(y, scores)` that returns each row's gradient and hessian and, for
    early stopping, its loss. A model with one can be pickled, but not saved."""

_CLASSES = f"""
Parameters
----------
loss : "log_loss" or callable
    {_OWN_LOSS} It gets class numbers, and log odds or a score for each class.
class_weight : dict, "balanced" or None
    Factors for the rows' weights, by class. "balanced" gives all classes the same total.
"""

_NUMBERS = f"""
Parameters
----------
loss : str or callable
    "squared_error", "absolute_error", "huber" or "quantile"; or "poisson", "gamma" or "tweedie",
    whose trees add up to the logarithm of the prediction.
    {_OWN_LOSS}
power : float
    Of the Tweedie loss, from 1 to 2.
"""

_AUTO = f"""{_BOOSTER}
Parameters
----------
learning_rate : float or "auto"
    The factor of each tree. "auto" rises with the number of rows.
n_estimators : int or "auto"
    The number of rounds. "auto" stops early. A number makes one booster on all rows the default.
n_members : int or "auto"
    How many boosters are averaged. "auto" is six, and fewer on large tables.
max_leaf_nodes : int, None or "auto"
    The most leaves of a tree, which grows best first. "auto" differs among the members, or is no
    limit if `max_depth` is given.
min_samples_split : int or float
    The fewest rows of a node that is split, or their share of all.
min_samples_leaf : int, float or "auto"
    The fewest rows of a leaf, or their share of all.
min_impurity_decrease : float
    The least fall in the mean squared error, or twice that in another loss, that a split needs.
l2_regularization : float or "auto"
    Added to each leaf's sum of hessians, in which a row of average weight has the weight 1.
subsample : float or "auto"
    The share of the rows that each round learns from.
max_features : int, float, {{"sqrt", "log2", "auto"}} or None
    How many columns each node tries, or their share. None is all.
validation_fraction : float or "auto"
    The share of the rows that each member holds out, if it stops early and there is no `X_val`.
n_iter_no_change : int, None or "auto"
    Stop after so many rounds without a better held-out loss, and keep the best round. None never
    stops early. "auto" waits longer as rounds add up; given `n_estimators`, only with `X_val`.
tol : float
    What counts as better, as a share of the first held-out loss.

Attributes
----------
n_estimators_ : int
    The number of rounds, of the member that has most.
held_out_score_ : float
    Accuracy or R² on the rows that members held out, each predicted by its member alone; or on
    `X_val`. Present only if the fit had such rows.
"""
AUTO_CLASSIFIER = CLASSIFIER + _AUTO + _CLASSES
AUTO_REGRESSOR = f"""{TABLE}{_AUTO}{_NUMBERS}
alpha : float
    The quantile of the quantile loss; for the Huber loss, the share of errors that are squared.
quantiles : bool or None
    Whether to learn what `predict_interval` and `predict_quantiles` need. None does if rows are
    held out anyway. True otherwise takes a second fit.
"""

_HIST = f"""{_BOOSTER}
Parameters
----------
learning_rate : float
    The factor of each tree.
max_iter : int
    The most rounds.
max_leaf_nodes : int or None
    The most leaves of a tree, which grows best first. None is no limit.
min_samples_leaf : int
    The fewest rows of a leaf.
l2_regularization : float
    Added to each leaf's sum of hessians.
max_features : float
    The share of the columns that each node tries.
early_stopping : bool or "auto"
    "auto" stops early on more than 10,000 rows, or if there is an `X_val`.
scoring : str, callable or None
    What early stopping watches: "loss", the name of a scorer of scikit-learn's, None for `score`,
    or a function of `(estimator, X, y)`, which is slow.
validation_fraction : int, float or None
    How many rows are held out for early stopping, or their share. None watches the training rows.
n_iter_no_change : int
    Stop when so many rounds have not beaten the score before them.
tol : float
    By how much a score must be better. The default applies to the loss of the rescaled target.

Attributes
----------
n_iter_ : int
    The number of rounds.
do_early_stopping_ : bool
    Whether the fit could stop early.
train_score_ : ndarray of shape (n_iter_ + 1,)
    The score of up to 10,000 training rows before each round and after the last; for "loss", its
    negative. Empty without early stopping.
validation_score_ : ndarray of shape (n_iter_ + 1,)
    The same of the held-out rows; empty if there are none.
seed_ : int
    What `random_state` gave. A warm start uses it again, and so holds out the same rows.
"""
HIST_CLASSIFIER = CLASSIFIER + _HIST + _CLASSES
HIST_REGRESSOR = f"""{TABLE}{_HIST}{_NUMBERS}
quantile : float or None
    The quantile of the quantile loss; for the Huber loss, the share of errors that are squared.
"""
