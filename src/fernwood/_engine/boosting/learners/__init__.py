"""Weak learners for tables: stumps, trees, intervals of a column, projections and shapes."""
