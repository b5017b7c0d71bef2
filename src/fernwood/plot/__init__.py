"""Pictures of models. Each function draws on `ax`, or on a new figure, and returns the Axes.

They need Matplotlib: the extra `plot`.
"""

from ._charts import error_curve, importances
from ._regions import decision_regions
from ._tree import tree

__all__ = ["decision_regions", "error_curve", "importances", "tree"]
