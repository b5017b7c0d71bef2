"""scikit-learn's base classes. Estimators inherit them from here, so that mypy can check calls.

scikit-learn ships no types, and mypy accepts any parameter and any attribute of a class with an
untyped base. So mypy, which takes `MYPY` for true, reads declarations of them instead. Pyright
reads scikit-learn's source.
"""

MYPY = False
if MYPY:
    from .declared_bases import *  # noqa: F403
else:
    from sklearn.base import (
        BaseEstimator,
        ClassifierMixin,
        MetaEstimatorMixin,
        MultiOutputMixin,
        RegressorMixin,
    )

    try:
        from sklearn.callback import CallbackSupportMixin
    except ImportError:

        class CallbackSupportMixin:
            """Before scikit-learn 1.9 there is no `set_callbacks`, so no fit is ever watched."""


__all__ = [
    "BaseEstimator",
    "CallbackSupportMixin",
    "ClassifierMixin",
    "MetaEstimatorMixin",
    "MultiOutputMixin",
    "RegressorMixin",
]
