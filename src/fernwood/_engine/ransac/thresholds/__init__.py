"""Choosing the inlier threshold when the user gives none."""
